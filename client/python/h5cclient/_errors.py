"""The library's statuses, as the exceptions that h5py raises for the same causes."""

import errno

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


def make_error(status: int, message: bytes) -> Exception:
    text = message.decode(errors="backslashreplace")
    if status in _ERRNOS:
        return OSError(_ERRNOS[status], text)
    return _CLASSES.get(status, OSError)(text)
