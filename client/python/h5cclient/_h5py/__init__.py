"""Has h5py's own classes read through h5cached.

The classes are changed in place, so their objects have exactly h5py's types, however and whenever
those were imported. Such an object has a *place*, which is a handle and a name, and no id. The
methods that are patched answer from the place. All else asks for the id, and handover.py then gives
the object to the real h5py.
"""

from . import attributes, datasets, files, groups, handover, objects  # noqa: F401
from .classes import phil
from .patches import PATCHES


def install() -> bool:
    """False if it was installed already."""
    with phil:
        if PATCHES.are_applied:
            return False
        handover.install()
        PATCHES.apply()
        return True


def uninstall() -> None:
    with phil:
        handover.hand_all_over()
        PATCHES.revert()
