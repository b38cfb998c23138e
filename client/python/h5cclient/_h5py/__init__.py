"""Has h5py's own classes read through h5cached.

The classes are changed in place, so their objects have exactly h5py's types, however and whenever
those were imported. Such an object has a *place*, which is a handle and a name, and no id. The
methods that are patched answer from the place. All else asks for the id, and handover.py then gives
the object to the real h5py.
"""

from . import attributes, datasets, files, groups, handover, objects, patches  # noqa: F401
from .classes import phil


def install() -> bool:
    """False if the patch was installed already."""
    with phil:
        if patches.are_applied():
            return False
        handover.install()
        patches.apply()
        return True


def uninstall() -> None:
    with phil:
        handover.hand_all_over()
        patches.revert()
