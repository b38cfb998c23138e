"""The engine's one rule: whatever fails or is in doubt on the cached way goes to the real library.

Every open and every read runs through `cached_else_real`. So the cached way need only raise, and
the errors that a program sees are the real library's.
"""

import logging
from collections.abc import Callable
from typing import TypeVar

from .. import _core
from .._errors import raise_if_foreign, status_of
from .._reporting import reason_for

T = TypeVar("T")

_log = logging.getLogger("h5cclient.xarray")
_OUR_LIMITS = _core.ERR_NOT_HDF5, _core.ERR_BUSY, _core.ERR_NO_DAEMON, _core.ERR_TIMEOUT


class Doubt(OSError):
    """The cached way might not give what the netcdf4 engine does."""


def cached_else_real(cached: Callable[[], T], find_real: Callable[[], Callable[[], T] | None],
                     path: bytes | None = None, is_open: bool = False) -> T:
    """`find_real` gives None if nothing that is installed can take over.

    With `path`, a handover counts as that file's going native. With `is_open`, the call also
    counts as the program's open of it.
    """
    try:
        result = cached()
    except Exception as error:
        raise_if_foreign(error)
        real = find_real()
        if real is not None:
            _log.debug("handing over: %s", repr(error))  # a record must not keep frames alive
            if path is not None:
                _core.count_open(path, reason_for(error), not is_open)
        elif isinstance(error, Doubt) or status_of(error) in _OUR_LIMITS:
            raise OSError(f"{error}; no other engine can take over: install netCDF4") from error
        else:
            raise
    else:
        if is_open and path is not None:
            _core.count_open(path, 0, False)
        return result
    return real()
