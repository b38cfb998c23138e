"""The one way from the cache to the real h5py.

An object is handed over when something asks for its id, or for what h5py keeps beside that. libhdf5
then borrows the handle's descriptor, so this works whatever has become of the path. An object with
an id may still be answered for, but libhdf5 alone decides how long it is open.
"""

import contextlib
import functools
import io
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from h5py import h5d, h5f, h5g, h5i, h5o, h5r, h5s, h5t

from .. import _core
from .._errors import raise_if_foreign
from . import classes
from .classes import phil
from .handles import ALL_SOURCES, Handle, Sources, libhdf5_locks, siblings
from .references import address_in, reference_to

_ID_CLASSES = ((classes.File, h5f.FileID), (classes.Group, h5g.GroupID),
               (classes.Dataset, h5d.DatasetID), (classes.Datatype, h5t.TypeID))
# Meanwhile libhdf5 may have opened the file for somebody else, and then insists on their flags.
_OTHER_OPTIONS: list[dict[str, Any]] = [
    {}, {"locking": None}, {"locking": False}, {"locking": True}, {"locking": "best-effort"},
    {"swmr": True},
]

_real_init = classes.File.__init__
_by_real_id: "weakref.WeakValueDictionary[int, Handle]" = weakref.WeakValueDictionary()
_is_borrowing = False
_all_modules = sys.modules
_h5py_modules = {name: each for name, each in sys.modules.items() if name.startswith("h5py")}


class Borrowed:
    """Replaces the handle in the place of an object that has its real id.

    This object keeps nothing open. The handle's name works for as long as libhdf5 has the
    descriptor.
    """

    __slots__ = "_name", "_id", "_handle", "filename", "options"
    are_trusted = True

    def __init__(self, handle: Handle, real_id: Any) -> None:
        self._name, self._id, self._handle = handle.name, real_id, weakref.ref(handle)
        self.filename, self.options = handle.filename, handle.options

    @property
    def name(self) -> bytes | None:
        return self._name if self._id.valid and self.are_trusted else None

    def distrust(self) -> None:
        self._name = None

    def make(self, cls: type, name: bytes) -> Any:
        """A new object has no id, and so needs a handle to keep the file open."""
        handle = self._handle()
        if handle is None or handle.name is None:
            with phil:
                file_id = h5i.get_file_id(self._id)
                if (handle := handle_behind(file_id)) is None:
                    handle = Handle(self._name, False).set_up(self.filename, self.options)
                    _note_real(handle, file_id)
            self._handle = weakref.ref(handle)
        return handle.make(cls, name)


def _note_real(handle: Handle, file_id: Any) -> None:
    handle.real = file_id
    _by_real_id[file_id.id] = handle


def _open_within(handle: Handle, cls: Any, name: bytes) -> dict[str, Any]:
    """Opens the real h5py object, and returns its instance attributes."""
    if cls is classes.File:
        bounds = {"_libver": (handle.options.get("libver"), "latest")}
        return {**vars(closed_samples()[0]), **bounds, **vars(classes.File(handle.real))}
    address, below = address_in(name)
    found = handle.real if address is None else h5r.dereference(reference_to(address), handle.real)
    found = h5o.open(found, below) if below else found
    return dict(vars(cls(found, readonly=True) if cls is classes.Dataset else cls(found)))


def _attempt(action: Callable[..., object], *arguments: Any) -> None:
    """Ignores a failure of the action, which will recur if the program needs the result."""
    try:
        action(*arguments)
    except Exception as error:
        raise_if_foreign(error)


def _borrow(handle: Handle) -> Any:
    global _is_borrowing
    real, failures = object.__new__(classes.File), []
    _is_borrowing = True
    try:
        for other in _OTHER_OPTIONS:
            try:
                options = handle.options | other
                handle.lend(functools.partial(_real_init, real, handle.filename, "r", **options))
                return real.id
            except (OSError, ValueError) as error:
                raise_if_foreign(error)
                failures.append(error)
    finally:
        _is_borrowing = False
    try:
        raise failures[0]
    finally:
        failures.clear()  # their tracebacks would keep the handle open


def _open_real(handle: Handle) -> None:
    if handle.real:
        return
    _note_real(handle, _borrow(handle))
    _core.count_open(handle.filename, _core.NATIVE_FOR_CALL, True)
    # From now on libhdf5 may open the file's virtual datasets, and must find their sources open.
    for each in siblings(handle.device, handle.inode):
        for dataset in each.living_objects() if each.sources else ():
            if "_h5c_sources" in vars(dataset):
                _attempt(give_id, dataset)


def _first_selected(space: Any) -> tuple[int, ...]:
    if space.get_select_type() == h5s.SEL_HYPERSLABS and not space.is_regular_hyperslab():
        return tuple(space.get_select_hyper_blocklist()[0][0])
    return tuple(space.get_select_bounds()[0]) if space.shape else ()


def _lend_sources(sources: Sources, dataset: Any) -> None:
    """libhdf5 opens a mapping's source when it reads an element of that mapping."""
    mappings = dataset.get_create_plist()
    for index, path, source in iter(sources.take, None):
        selection = dataset.get_space()
        if first := _first_selected(mappings.get_virtual_vspace(index)):
            selection.select_hyperslab(first, (1,) * len(first))
        read = functools.partial(dataset.read, h5s.create_simple((1,)), selection,
                                 np.zeros(1, dataset.dtype), h5t.py_create(dataset.dtype))
        _attempt(source.lend, read, path)


def give_id(instance: Any) -> None:
    """Gives an object its real id, which is a closed id if the object's handle is closed."""
    with phil:
        own = vars(instance)
        if "_id" in own:
            return
        if sys.is_finalizing():  # h5py imports as it opens a file, which a `__del__` may need
            _all_modules.update(_h5py_modules)
        handle, name = instance._h5c_place
        cls, id_class = next(each for each in _ID_CLASSES if isinstance(instance, each[0]))
        if handle.name is None:
            own["_id"] = id_class(0)
            return
        _open_real(handle)
        if "_id" in own:  # _open_real gives virtual datasets their ids
            return
        own.update(_open_within(handle, cls, name) | own)
        if sources := own.pop("_h5c_sources", None):
            _lend_sources(sources, own["_id"])
        instance._h5c_place = None if sources else (Borrowed(handle, own["_id"]), name)


def leave_to_h5py(instance: Any) -> None:
    """Gives an object its id, and stops the patch from answering for it."""
    give_id(instance)
    instance._h5c_place = None


def hand_over(handle: Handle) -> None:
    """Gives all of a handle's objects their ids, and releases the handle."""
    with phil:
        if handle.name is None:
            return
        _open_real(handle)
        handle.is_leaving = True
        for each in handle.living_objects():
            _attempt(give_id, each)
        handle.release()


def hand_all_over() -> None:
    for handle in _core.open_handles():
        if isinstance(handle, Handle):
            _attempt(hand_over, handle)


def handle_behind(file_id: Any) -> Handle | None:
    """The handle whose real File has this id."""
    handle = _by_real_id.get(file_id.id) if _by_real_id else None
    return handle if handle is not None and handle.real is not None else None


def tell_libhdf5_of(name: Any) -> None:
    """Opens a held file in libhdf5, which can then share or refuse h5py's next open of it."""
    with contextlib.suppress(OSError, TypeError, ValueError):
        status = None if _is_borrowing else os.stat(name)
        for handle in siblings(status.st_dev, status.st_ino) if status else ():
            _attempt(_open_real, handle)


def share_sources() -> None:
    """libhdf5 may have followed a link to a virtual dataset whose sources are held here."""
    with phil:
        for handle in {each.handle for each in ALL_SOURCES}:
            if handle.name is not None and handle.real is None and not handle.is_alone():
                _attempt(_open_real, handle)


class _Late:
    """An attribute that an object gets with its id. A real object's own value hides it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        own = {} if instance is None else vars(instance)
        if "_h5c_owner" in own:
            return own.setdefault("_id", own["_h5c_owner"].id)
        if "_h5c_place" in own and self._name in ("_cache_props", "_readonly"):
            return own.setdefault(self._name, True if self._name == "_readonly" else {})
        if "_h5c_place" in own:
            give_id(instance)
        if self._name in own:
            return own[self._name]
        if "_h5c_place" in own and isinstance(instance, classes.Dataset):  # it was closed
            return vars(classes.Dataset(own["_id"]))[self._name]
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")


@functools.cache
def closed_samples() -> tuple[Any, Any, Any]:
    """Samples of h5py's objects, all closed: a File, a dataset that was read, and attributes."""
    with classes.File(io.BytesIO(), "w") as file:
        dataset = classes.Dataset(file.create_dataset("sample", (1,), "u1").id, readonly=True)
        dataset[...]
        return file, dataset, file.attrs


@functools.cache
def install() -> None:
    """These attributes stay after the patch is undone, for closed objects that still exist."""
    libhdf5_locks()
    samples = closed_samples()
    classes.HLObject._h5c_place = None
    classes.AttributeManager._h5c_owner = None
    classes.AttributeManager._h5c_place = property(
        lambda self: None if self._h5c_owner is None else self._h5c_owner._h5c_place)
    classes.HLObject._id = _Late("_id")
    for sample in samples:
        for name in vars(sample):
            if not any(name in vars(cls) for cls in type(sample).__mro__):
                setattr(type(sample), name, _Late(name))
