"""Decides which failures of the patch are tried again with the real h5py."""

from typing import Any

import h5py

from .. import _core
from .._errors import raise_if_foreign, status_of

_LASTING = _core.ERR_INVALID, _core.ERR_REWRITTEN, _core.ERR_NO_DAEMON, _core.ERR_TIMEOUT
_OPEN = "synchronously open" if h5py.version.hdf5_version_tuple >= (1, 13) else "open"


class Missing(KeyError):
    """A name that is plainly absent, which is too common to open the real file for."""

    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(f"Unable to {_OPEN} {kind} ({cause})")


def raise_if_final(error: Exception, place: Any) -> None:
    """Raises a plainly missing name or the program's own error. Others go to the real h5py."""
    if isinstance(error, Missing):
        raise KeyError(*error.args) from None
    try:
        raise_if_foreign(error)
        is_lasting = status_of(error) in _LASTING
    finally:
        del error  # as in raise_if_foreign
    if is_lasting and place and hasattr(place[0], "distrust"):
        place[0].distrust()
