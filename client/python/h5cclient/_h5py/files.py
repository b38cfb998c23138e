"""Opening and closing files, and the low-level calls that must know of every open one."""

import functools
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

from h5py import h5f
from h5py._objects import ObjectID

from .. import _core
from . import classes
from .classes import phil
from .datasets import remember_creation
from .handles import Handle, libhdf5_locks, open_handle
from .handover import (
    Borrowed, closed_samples, hand_all_over, hand_over, handle_behind, tell_libhdf5_of,
)
from .patches import answers, replaces

_ENCODING = sys.getfilesystemencoding()
_ref = weakref.ref


@functools.cache
def _are_unwrapped(*methods: Any) -> bool:
    """False if the program has wrapped a method: the patch would bypass its wrapper."""
    for method in methods:
        while method is not None:
            source = getattr(getattr(method, "__code__", None), "co_filename", "")
            if not {"h5py", "_h5py"} & set(source.split("/")):
                return False
            method = getattr(method, "__wrapped__", None)
    return True


@functools.cache
def _has_connector() -> bool:
    """If so, that counts the opens."""
    return libhdf5_locks() is None and "h5cached" in "".join(
        os.environ.get(name, "") for name in ("LD_PRELOAD", "HDF5_VOL_CONNECTOR"))


@replaces(classes.File, "__init__")
def _init(original: Callable[..., None]) -> Callable[..., None]:
    def init(self: Any, name: Any, mode: Any = "r", *more: Any, **options: Any) -> None:
        handle: Handle | int = _core.NATIVE_FOR_ACCESS if mode == "r" else _core.NATIVE_FOR_WRITING
        # A subclass may count on h5py's methods calling its own, and a File may be opened twice.
        if (type(self) is classes.File and mode == "r" and not more and not self.__dict__
                and _are_unwrapped(classes.Dataset.__init__, classes.Group.__init__,
                                   classes.Group.__getitem__)):
            if type(name) is str:
                handle = open_handle(name.encode(_ENCODING, "surrogateescape"), options)
            elif isinstance(name, (str, bytes, os.PathLike)) and not hasattr(name, "seek"):
                handle = open_handle(os.fsencode(name), options)
        if not isinstance(handle, int):
            _core.count_open(handle.filename, 0, False)
            self._h5c_place = handle, b"/"
            handle.objects.append(_ref(self))
            if not handle.is_leaving:
                return
        original(self, name, mode, *more, **options)
        vars(self).pop("_h5c_place", None)
        if isinstance(handle, int) and not isinstance(name, ObjectID) and not _has_connector():
            _core.count_open(os.fsencode(h5f.get_name(self.id)), handle, False)

    return init


@functools.cache
def _datasets_keep_creation() -> bool:
    """Older releases get a dataset's creation property list as they open it."""
    return "_dcpl" in vars(closed_samples()[1])


@replaces(classes.File, "close")
def _close(original: Callable[..., None]) -> Callable[..., None]:
    def close(self: Any) -> None:
        holder = self._h5c_place and self._h5c_place[0]
        is_cached = type(holder) is Handle
        if is_cached and _datasets_keep_creation():
            for each in holder.living_objects():
                remember_creation(each)
        if is_cached and holder.real is None and holder.sources is None:
            holder.close()
            return
        with phil:
            handle = holder if is_cached else handle_behind(self.id)
            real = self if not is_cached else classes.File(holder.real) if holder.real else None
            if handle is not None:
                handle.release()
            if real is not None:
                original(real)

    return close


@replaces(classes.File, "__exit__")
def _exit(original: Callable[..., None]) -> Callable[..., None]:
    def leave(self: Any, *exception: Any) -> None:
        if self._h5c_place is None:
            original(self, *exception)
        else:
            self.close()

    return leave


replaces(classes.File, "__enter__")(lambda original: lambda self: self)  # it needs no lock


@answers(classes.File, "filename")
def _filename(self: Any) -> str:
    return os.fsdecode(self._h5c_place[0].filename)


@answers(classes.File, "__repr__")
def _repr(self: Any) -> str:
    return f'<HDF5 file "{os.path.basename(self.filename)}" (mode r)>'


answers(classes.File, "mode")(lambda self: "r")
answers(classes.File, "driver")(lambda self: "sec2")
answers(classes.File, "swmr_mode")(lambda self: False)
answers(classes.File, "flush")(lambda self: None)


def _opening(original: Callable[..., Any]) -> Callable[..., Any]:
    def open_real(name: bytes, *arguments: Any, **options: Any) -> Any:
        with phil:
            tell_libhdf5_of(name)
            return original(name, *arguments, **options)

    return open_real


def _counting(original: Callable[..., Any]) -> Callable[..., Any]:
    def count(where: Any = h5f.OBJ_ALL, *arguments: Any, **options: Any) -> Any:
        with phil:
            if not isinstance(where, h5f.FileID):
                hand_all_over()
            elif (handle := handle_behind(where)) is not None:
                hand_over(handle)
            return original(where, *arguments, **options)

    return count


@replaces(h5f, "mount")
def _mount(original: Callable[..., Any]) -> Callable[..., Any]:
    def mount(*arguments: Any, **options: Any) -> Any:
        with phil:
            hand_all_over()
            Borrowed.are_trusted = False  # only libhdf5 knows where a name leads now
            return original(*arguments, **options)

    return mount


replaces(h5f, "open")(_opening)
replaces(h5f, "create")(_opening)
replaces(h5f, "get_obj_ids")(_counting)
replaces(h5f, "get_obj_count")(_counting)
