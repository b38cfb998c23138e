"""Opening and closing files, and keeping in step with what the real h5py has open."""

import contextlib
import os
import sys
import time
import weakref
from collections.abc import Callable
from typing import Any

import h5py
from h5py import h5f
from h5py._hl.base import phil

from .. import _core
from .._errors import status_of
from .patches import FAILURES, replaces

Identity = tuple[int, int]

_ENCODING = sys.getfilesystemencoding()
_REST_WITHOUT_DAEMON = 5.0  # seconds
_MOST_REAL_FILES_UNCHECKED = 4096
_OPEN_OBJECTS = h5f.OBJ_FILE | h5f.OBJ_DATASET | h5f.OBJ_GROUP | h5f.OBJ_ATTR
# With any other option or value, the file is the real h5py's.
_HARMLESS = {
    "driver": (None, "sec2"), "libver": (None, "earliest", "latest"), "swmr": (False, None),
    "locking": (None, True, False, "true", "false", "best-effort"),
    "track_order": (None, True, False), "userblock_size": (None,), "page_buf_size": (None,),
}
_CACHE_OPTIONS = "rdcc_nslots", "rdcc_nbytes", "rdcc_w0"

_new = object.__new__
_real_init = h5py.File.__init__
# libhdf5 shares a file among its opens in a process, with all that a writer has not flushed.
_real_files: dict[Identity, tuple[bytes, Callable[[], Any]]] = {}
_picky_handles: "weakref.WeakSet[Handle]" = weakref.WeakSet()
_is_opening_late = False
_resting_until = 0.0


class Handle(_core.Handle):
    """One call of File(), or one file behind an external link."""

    __slots__ = "filename", "options", "real", "__weakref__"
    filename: bytes
    options: dict[str, Any]
    real: Any  # the real File, once there is one

    def open_real(self) -> Any:
        """The real File, on the very same file."""
        global _is_opening_late
        with phil:
            while self.real is None:
                path, options, real = self.path(), self.options, _new(h5py.File)
                if path.startswith(b"/proc/self/fd/"):
                    options = {**options, "driver": "stdio"}  # sec2 refuses a file with no name
                is_as_named = _identify(self.filename) == (self.device, self.inode)
                _is_opening_late = True
                try:
                    _real_init(real, self.filename if is_as_named else path, "r", **options)
                finally:
                    _is_opening_late = False
                if self.path() == path:
                    self.real = real
            return self.real


def _identify(path: Any) -> Identity | None:
    try:
        status = os.stat(path)
    except (OSError, TypeError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _real_names() -> set[bytes]:
    names = set()
    for each in h5f.get_obj_ids(types=_OPEN_OBJECTS):
        with contextlib.suppress(*FAILURES, RuntimeError):
            names.add(h5f.get_name(each))
    return names


def note_real_files() -> None:
    for name in _real_names():
        if identity := _identify(name):
            _real_files[identity] = name, lambda: None


def _forget_closed_files() -> None:
    names = _real_names()  # a dataset keeps its file open, with no File left
    for identity in [key for key, (name, _) in _real_files.items() if name not in names]:
        del _real_files[identity]


def _is_open_for_real(identity: Identity) -> bool:
    with phil:
        if identity in _real_files and not _real_files[identity][1]():
            _forget_closed_files()
        return identity in _real_files


def _telling_handles(original: Callable[..., Any]) -> Callable[..., Any]:
    def open_real(name: bytes, *arguments: Any, **options: Any) -> Any:
        with phil:
            if _is_opening_late:
                return original(name, *arguments, **options)
            # libhdf5 empties a file before it meets the lock, unless it has that file open itself.
            for handle in _core.open_handles(*(_identify(name) or (0, 0))):
                if isinstance(handle, Handle):
                    with contextlib.suppress(OSError):
                        handle.open_real()
            file_id = original(name, *arguments, **options)
            if len(_real_files) % _MOST_REAL_FILES_UNCHECKED == _MOST_REAL_FILES_UNCHECKED - 1:
                _forget_closed_files()
            if identity := _identify(name):
                _real_files[identity] = h5f.get_name(file_id), weakref.ref(file_id)
            return file_id

    return open_real


replaces(h5f, "open")(_telling_handles)
replaces(h5f, "create")(_telling_handles)


def _is_harmless(name: str, value: Any) -> bool:
    if name in _CACHE_OPTIONS:
        return value is None or (type(value) is int and value >= 0 and name != "rdcc_w0") or (
            type(value) is float and name == "rdcc_w0" and 0 <= value <= 1)
    return isinstance(value, (bool, str, type(None))) and value in _HARMLESS.get(name, ())


def _disagrees(handle: Handle) -> bool:
    """libhdf5 refuses a second open with other locking, and must get the chance to."""
    return any(
        isinstance(other, Handle) and other.options.get("locking") != handle.options.get("locking")
        for other in _core.open_handles(handle.device, handle.inode)
    )


def open_handle(path: bytes, options: dict[str, Any]) -> Handle | None:
    """None if it is for the real h5py to open, or to refuse."""
    global _resting_until
    locks = True
    if options:
        locks = options.get("locking") not in (False, "false")
        if not all(_is_harmless(*option) for option in options.items()) or (
            not locks and os.environ.get("HDF5_USE_FILE_LOCKING") not in (None, "FALSE", "0")
        ):
            return None
    if _resting_until and time.monotonic() < _resting_until:
        return None
    try:
        handle = Handle(path, locks)
    except FAILURES as error:
        if status_of(error) in (_core.ERR_NO_DAEMON, _core.ERR_TIMEOUT, _core.ERR_PROTOCOL):
            _resting_until = time.monotonic() + _REST_WITHOUT_DAEMON
        return None
    handle.filename, handle.options, handle.real = path, options, None
    if options and options.get("locking") is not None:
        _picky_handles.add(handle)
    if (_real_files and _is_open_for_real((handle.device, handle.inode))) or (
        _picky_handles.data and _disagrees(handle)  # type: ignore[attr-defined]
    ):
        handle.close()
        return None
    return handle


@replaces(h5py.File, "__init__")
def _init(original: Callable[..., None]) -> Callable[..., None]:
    def init(self: Any, name: Any, mode: Any = "r", *more: Any, **options: Any) -> None:
        handle = None
        if mode == "r" and not more:
            if type(name) is str:
                handle = open_handle(name.encode(_ENCODING, "surrogateescape"), options)
            elif isinstance(name, (str, bytes, os.PathLike)) and not hasattr(name, "seek"):
                handle = open_handle(os.fsencode(name), options)
        if handle is None:
            original(self, name, mode, *more, **options)
        else:
            self._place = handle, b"/"

    return init


@replaces(h5py.File, "close")
def _close(original: Callable[..., None]) -> Callable[..., None]:
    def close(self: Any) -> None:
        if self._place is None:
            _close_handle_of(self)
            original(self)
            return
        handle = self._place[0]
        handle.close()
        if handle.real is not None:
            original(handle.real)

    return close


def _close_handle_of(file: Any) -> None:
    """A real object's `file` can be a handle's real File, whose id it then closes."""
    if file.id.valid and (identity := _identify(h5f.get_name(file.id))):
        for handle in _core.open_handles(*identity):
            if isinstance(handle, Handle) and handle.real and handle.real.id.id == file.id.id:
                handle.close()


@replaces(h5py.File, "__exit__")
def _exit(original: Callable[..., None]) -> Callable[..., None]:
    def leave(self: Any, *exception: Any) -> None:
        if self._place is None or self._place[0].name is None:
            original(self, *exception)
        else:
            self.close()

    return leave


replaces(h5py.File, "__enter__")(lambda original: lambda self: self)  # it needs no lock


def hand_all_over() -> None:
    for handle in _core.open_handles():
        if isinstance(handle, Handle):
            with contextlib.suppress(OSError):
                handle.open_real()
            handle.close()
