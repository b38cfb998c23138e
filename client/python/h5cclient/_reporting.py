"""Tells the daemon's figures, the job's summary and `h5cctl trace` why a file went to libhdf5."""

from . import _core
from ._errors import status_of

_REASONS = {
    _core.ERR_NO_DAEMON: _core.NATIVE_FOR_NO_DAEMON, _core.ERR_TIMEOUT: _core.NATIVE_FOR_NO_DAEMON,
    _core.ERR_PROTOCOL: _core.NATIVE_FOR_NO_DAEMON, _core.ERR_BUSY: _core.NATIVE_FOR_WRITER,
    _core.ERR_CHANGED: _core.NATIVE_FOR_WRITER, _core.ERR_REWRITTEN: _core.NATIVE_FOR_WRITER,
}


def reason_for(error: Exception) -> int:
    return _REASONS.get(status_of(error) or 0, _core.NATIVE_FOR_OBJECT)
