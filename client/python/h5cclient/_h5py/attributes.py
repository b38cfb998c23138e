"""Attributes."""

from collections.abc import Callable, Iterator
from typing import Any

import h5py

from .._attributes import AttributeManager
from .._info import ATTRIBUTES, list_names
from .._object import Object
from .._values import decode
from .failures import Missing
from .objects import twin, where
from .patches import answers, replaces
from .values import adopt


@replaces(h5py.AttributeManager, "__init__")
def _init(original: Callable[..., None]) -> Callable[..., None]:
    def init(self: Any, parent: Any) -> None:
        if type(self) is h5py.AttributeManager and isinstance(parent, h5py.HLObject) and (
            parent._h5c_place is not None
        ):
            self._h5c_owner = parent
        else:
            original(self, parent)

    return init


def _names(self: Any) -> dict[bytes, None]:
    """Kept, since programs ask for many names that are not there."""
    owner = self._h5c_owner
    if "_h5c_attribute_names" not in vars(owner):
        owner._h5c_attribute_names = dict.fromkeys(list_names(*where(owner), ATTRIBUTES))
    names: dict[bytes, None] = owner._h5c_attribute_names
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
        raise Missing("attribute", f"can't locate attribute: '{decode(encoded)}'")
    owner = self._h5c_owner
    return adopt(AttributeManager(twin(Object, owner))[encoded], where(owner)[0])


@answers(h5py.AttributeManager, "__iter__")
def _iterate(self: Any) -> Iterator[Any]:
    return map(decode, _names(self))


answers(h5py.AttributeManager, "__len__")(lambda self: len(_names(self)))
answers(h5py.AttributeManager, "__contains__")(lambda self, name: _encode(name) in _names(self))
