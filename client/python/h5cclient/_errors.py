"""The library's statuses, as the exceptions that h5py raises for the same causes."""

import errno
import sys
import traceback

from . import _core

_CLASSES: dict[int, type[Exception]] = {
    _core.ERR_INVALID: ValueError,
    _core.ERR_NO_DATASET: KeyError,
    _core.ERR_RANGE: IndexError,
    _core.ERR_TYPE: TypeError,
    _core.ERR_NO_MEMORY: MemoryError,
}
# OSError picks its subclass by these.
_ERRNOS = {
    _core.ERR_NO_FILE: errno.ENOENT,
    _core.ERR_PERMISSION: errno.EACCES,
    _core.ERR_BUSY: errno.EAGAIN,
    _core.ERR_NO_DAEMON: errno.ECONNREFUSED,
    _core.ERR_TIMEOUT: errno.ETIMEDOUT,
}
# Links that cannot be followed. Only the message tells them from others of the same status.
_DEAD_ENDS = {_core.ERR_LIMIT: "from file to file", _core.ERR_UNSUPPORTED: "user-defined link"}
# The packages that the patch and the engine call. Any other code is the program's own.
_LIBRARIES = {"h5cclient", "h5py", "numpy", "xarray", "pandas", "cftime", *sys.stdlib_module_names}


def make_error(status: int, message: bytes) -> Exception:
    text = message.decode(errors="backslashreplace")
    if status in _ERRNOS:
        error: Exception = OSError(_ERRNOS[status], text)
    else:
        error = _CLASSES.get(status, OSError)(text)
    setattr(error, "_status", status)
    return error


def status_of(error: Exception) -> int | None:
    return getattr(error, "_status", None)


def raise_if_foreign(error: Exception) -> None:
    """Raises again an error from the program's own code, such as a signal handler."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            try:
                raise error
            finally:
                del error  # or this frame and the error would keep each other, and a file, open


def is_plainly_missing(error: KeyError) -> bool:
    """Whether the name is simply absent, and not behind a loop of links, say."""
    return str(error.args[0]).endswith("nothing in the file has that name")


def leads_nowhere(error: OSError) -> bool:
    """Whether a lookup has met a file that does not open, or a link that cannot be followed."""
    status = status_of(error)
    if status in _DEAD_ENDS:
        return _DEAD_ENDS[status] in str(error)
    return status in (_core.ERR_NO_FILE, _core.ERR_PERMISSION, _core.ERR_NOT_HDF5)
