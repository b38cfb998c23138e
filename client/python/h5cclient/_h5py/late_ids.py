"""Gives an object its real id, and what h5py keeps beside that, when they are first wanted.

These stay on the classes after the patch is undone, for the objects that are still about. A real
object has its own attributes of the same names, and never meets them.
"""

import functools
import io
from typing import Any

import h5py
from h5py import h5d, h5f, h5g, h5o, h5r, h5t
from h5py._hl.base import phil

from .references import address_in, reference_to

_ID_CLASSES = ((h5py.File, h5f.FileID), (h5py.Group, h5g.GroupID), (h5py.Dataset, h5d.DatasetID),
               (h5py.Datatype, h5t.TypeID))


def _open_id(self: Any) -> Any:
    if isinstance(self, h5py.AttributeManager):
        return self._owner.id
    handle, name = self._place
    if handle.name is None and not handle.real:
        return next(ids for objects, ids in _ID_CLASSES if isinstance(self, objects))(0)
    found = handle.open_real().id
    if isinstance(self, h5py.File):
        return found
    address, below = address_in(name)
    if address is not None:
        found = h5r.dereference(reference_to(address), found)
    return h5o.open(found, below) if below else found


class _Late:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None or instance._place is None:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        own = vars(instance)
        if self._name in ("_cache_props", "_readonly"):
            return own.setdefault(self._name, True if self._name == "_readonly" else {})
        with phil:
            if self._name == "_id":
                return own["_id"] if "_id" in own else own.setdefault("_id", _open_id(instance))
            real = (instance._place[0].open_real() if isinstance(instance, h5py.File)
                    else h5py.Dataset(instance.id, readonly=True))
            own.update({**vars(real), **own})
            if self._name == "_local":  # older releases keep the type of `with astype` there
                instance._place = None
            return own[self._name]


@functools.cache
def install() -> None:
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = h5py.Dataset(file.create_dataset("sample", (1,), "u1").id)
        samples = file, dataset, file.attrs
    h5py.HLObject._place = h5py.AttributeManager._place = None
    h5py.HLObject._id = _Late("_id")
    for sample in samples:
        for name in vars(sample):
            if not any(name in vars(cls) for cls in type(sample).__mro__):
                setattr(type(sample), name, _Late(name))
