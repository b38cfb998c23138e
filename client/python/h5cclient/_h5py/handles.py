"""The files that patched objects belong to, and what each keeps for its handover."""

import functools
import os
import weakref
from typing import Any

import h5py
from h5py import defs

from .. import _core
from .._errors import raise_if_foreign
from .._info import describe
from .._reporting import reason_for
from .classes import base

_FEW_OBJECTS = 64
# Whether libhdf5 opens linked files and virtual sources with their parent's options.
_PASSES_OPTIONS_ON = base.dlapl is None and h5py.version.hdf5_version_tuple >= (1, 14, 4)
# With any other option or value, the file is the real h5py's.
_HARMLESS = {
    "driver": (None, "sec2"), "libver": (None, "earliest", "latest"), "swmr": (False, None),
    "locking": (None, True, False, "true", "false", "best-effort"),
    "track_order": (None, True, False), "userblock_size": (None,), "page_buf_size": (None,),
}
_CACHE_OPTIONS = "rdcc_nslots", "rdcc_nbytes", "rdcc_w0"

ALL_SOURCES: "weakref.WeakSet[Sources]" = weakref.WeakSet()
_new = object.__new__
_ref = weakref.ref


class Handle(_core.Handle):
    """One call of File(), or one file behind an external link."""

    __slots__ = ("filename", "options", "real", "objects", "most_objects", "sources", "is_leaving",
                 "__weakref__")
    filename: bytes
    options: dict[str, Any]
    real: Any  # the real file's id, once there is one
    objects: list[Any]  # weak references to the objects that were made from this handle
    most_objects: int  # dead references are dropped when `objects` grows past this
    sources: "weakref.WeakValueDictionary[int, Sources] | None"  # by their datasets' addresses
    is_leaving: bool  # its objects are being handed over, and a new one would be overlooked

    def set_up(self, filename: bytes, options: dict[str, Any]) -> "Handle":
        self.filename, self.options, self.objects = filename, options, []
        self.real = self.sources = None
        self.most_objects, self.is_leaving = _FEW_OBJECTS, False
        return self

    def make(self, cls: type, name: bytes) -> Any:
        made: Any = _new(cls)
        made._h5c_place = self, name
        objects = self.objects
        objects.append(_ref(made))
        if self.is_leaving:
            raise NotImplementedError
        if len(objects) > self.most_objects:
            with base.phil:
                n_seen = len(objects)  # other threads may add to it
                objects[:n_seen] = [each for each in objects[:n_seen] if each() is not None]
            self.most_objects = 2 * len(objects) + _FEW_OBJECTS
        return made

    def make_virtual(self, cls: type, name: bytes) -> Any:
        # libhdf5 shares a dataset's sources among all opens of its file.
        if not self.is_alone():
            raise NotImplementedError
        options_for_others(self.options)
        address = describe(self.name, name).identity[2]
        if self.sources is None:
            self.sources = weakref.WeakValueDictionary()
        made = self.make(cls, name)
        made._h5c_sources = self.sources.get(address) or Sources(self, address)
        self.sources[address] = made._h5c_sources
        return made

    def living_objects(self) -> list[Any]:
        return [found for each in self.objects[:] if (found := each()) is not None]

    def release(self) -> None:
        for sources in list(self.sources.values()) if self.sources else ():
            sources.release()
        self.close()
        self.real = None


class Sources:
    """The files that one virtual dataset has read from. They stay open for as long as it does."""

    def __init__(self, handle: Handle, address: int) -> None:
        self.handle, self._address = handle, address
        ALL_SOURCES.add(self)

    def take(self) -> tuple[int, bytes, _core.Handle] | None:
        """Takes one source: the index of its mapping, its path and its handle."""
        return self.handle.take_source(self._address) if self.handle.name else None

    def release(self) -> None:
        while self.take():
            pass

    __del__ = release


@functools.cache
def libhdf5_locks() -> bool | None:
    """None if h5py's libhdf5 cannot be watched, and so must open every file itself."""
    try:
        return _core.watch(os.fsencode(defs.__file__))  # the module that calls libhdf5
    except OSError:
        return None


def _is_harmless(name: str, value: Any) -> bool:
    if name in _CACHE_OPTIONS:
        return value is None or (type(value) is int and value >= 0 and name != "rdcc_w0") or (
            type(value) is float and name == "rdcc_w0" and 0 <= value <= 1)
    return isinstance(value, (bool, str, type(None))) and value in _HARMLESS.get(name, ())


def _locks_with(options: dict[str, Any]) -> bool | None:
    """Whether libhdf5 would lock. None if in doubt, as when environment and option disagree."""
    if not all(_is_harmless(*option) for option in options.items()):
        return None
    if (locking := options.get("locking")) is None:
        return libhdf5_locks()
    if locking not in (False, "false"):
        return libhdf5_locks() or None
    is_forced = os.environ.get("HDF5_USE_FILE_LOCKING") not in (None, "FALSE", "0")
    return None if is_forced or libhdf5_locks() is None else False


def options_for_others(options: dict[str, Any]) -> dict[str, Any]:
    """The options for the files that a file with these options links to."""
    if options.get("locking") is not None and not _PASSES_OPTIONS_ON:
        raise NotImplementedError
    return options


def siblings(device: int, inode: int) -> list[Handle]:
    return [each for each in _core.open_handles(device, inode) if isinstance(each, Handle)]


def open_handle(path: bytes, options: dict[str, Any]) -> Handle | int:
    """If the real h5py must open the file, or refuse it, this gives the NATIVE_FOR_ reason."""
    locks = _locks_with(options) if options else libhdf5_locks()
    if locks is None:
        return _core.NATIVE_FOR_ACCESS
    try:
        handle = Handle(path, locks).set_up(path, options)
    except (OSError, ValueError, KeyError) as error:
        raise_if_foreign(error)
        return reason_for(error)
    # libhdf5 shares a file among its opens, with the path and the options of the first.
    if handle.is_alone() or not handle.is_in_doubt and all(
        getattr(each, "options", None) == options for each in siblings(handle.device, handle.inode)
    ):
        return handle
    handle.give_up()
    return _core.NATIVE_FOR_SECOND_OPEN
