"""Has h5py's own classes read through h5cached.

The classes are changed in place, so their objects have exactly h5py's types, however and whenever
those were imported. Such an object has a `_place`, which is a handle and a name, and no id. The
methods that are patched answer from the place. All else asks for the id, which opens the real one.
"""

from h5py._hl.base import phil

from . import attributes, datasets, groups, handles, late_ids, objects  # noqa: F401
from .patches import PATCHES


def install() -> bool:
    """False if it was installed already."""
    with phil:
        if PATCHES.are_applied:
            return False
        late_ids.install()
        handles.note_real_files()
        PATCHES.apply()
        return True


def uninstall() -> None:
    with phil:
        handles.hand_all_over()
        PATCHES.revert()
