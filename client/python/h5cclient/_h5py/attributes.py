"""Attributes."""

from collections.abc import Callable, Iterator
from typing import Any

import h5py

from .. import _core
from .._attributes import AttributeManager
from .._dtypes import type_of
from .._info import ATTRIBUTES, Info, list_names
from .._object import Object
from .._values import decode
from .objects import twin, where
from .patches import Missing, answers, replaces
from .values import adopt, adopt_dtype

_real_get_id = h5py.AttributeManager.get_id


class _LateAttrID:
    """Libraries ask for an attribute's id mostly to learn its type."""

    def __init__(self, attributes: Any, name: bytes) -> None:
        described = Info(*_core.describe(*where(attributes), name))
        self.name, self.shape = name, described.shape
        self.dtype = adopt_dtype(type_of(described.datatype).dtype)
        self._attributes, self._real = attributes, None

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return h5py.h5a.AttrID

    def __getattr__(self, name: str) -> Any:
        if self._real is None:
            self._real = _real_get_id(self._attributes, self.name)
        return getattr(self._real, name)


@replaces(h5py.AttributeManager, "__init__")
def _init(original: Callable[..., None]) -> Callable[..., None]:
    def init(self: Any, parent: Any) -> None:
        if (place := getattr(parent, "_place", None)) is None:
            original(self, parent)
        else:
            self._place, self._owner = place, parent

    return init


def _names(self: Any) -> dict[bytes, None]:
    """Kept, since programs ask for many names that are not there."""
    owner = self._owner
    if "_attribute_names" not in vars(owner):
        owner._attribute_names = dict.fromkeys(list_names(*where(self), ATTRIBUTES))
    names: dict[bytes, None] = owner._attribute_names
    return names


def _encode(name: Any) -> bytes:
    encoded = name.encode() if isinstance(name, str) else name
    if type(encoded) is not bytes or not encoded or b"\0" in encoded:
        raise NotImplementedError
    return encoded


@answers(h5py.AttributeManager, "__getitem__")
def _getitem(self: Any, name: Any) -> Any:
    encoded = _encode(name)
    if encoded not in _names(self):
        raise Missing(f"Unable to open attribute (can't locate attribute: {name!r})")
    return adopt(AttributeManager(twin(Object, self))[encoded], self._place[0].name)


@answers(h5py.AttributeManager, "__iter__")
def _iterate(self: Any) -> Iterator[Any]:
    return map(decode, _names(self))


answers(h5py.AttributeManager, "__len__")(lambda self: len(_names(self)))
answers(h5py.AttributeManager, "__contains__")(lambda self, name: _encode(name) in _names(self))
answers(h5py.AttributeManager, "get_id")(lambda self, name: _LateAttrID(self, _encode(name)))
