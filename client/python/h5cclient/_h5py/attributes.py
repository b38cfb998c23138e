"""The patch's replacements for the methods of h5py's AttributeManager."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .. import _core
from .._attributes import AttributeManager
from .._dtypes import type_of, unshared
from .._info import ATTRIBUTES, Info, list_names
from .._object import Object
from .._values import decode
from . import classes
from .failures import Missing
from .objects import as_package_object, where
from .patches import answers, replaces
from .values import adopt, adopt_dtype

# These modules get the id of every attribute that they read, only to learn its type and shape, so
# they are given a substitute. Any other caller might pass it to h5py's compiled code.
_ASK_ONLY_FOR_TYPES = "anndata.compat", "h5netcdf.attrs", "silx.io.utils"

_real_get_id = classes.AttributeManager.get_id


class _AttributeFacts:
    """A substitute for an attribute's id. It opens the real id for all but shape and dtype."""

    def __init__(self, attributes: Any, name: bytes) -> None:
        described = Info(*_core.describe(*where(attributes), name))
        self.shape = described.shape
        self.dtype = unshared(adopt_dtype(type_of(described.datatype).dtype))
        self._attributes, self._name = attributes, name

    def __getattr__(self, name: str) -> Any:
        return getattr(_real_get_id(self._attributes, self._name), name)


@replaces(classes.AttributeManager, "__init__")
def _init(original: Callable[..., None]) -> Callable[..., None]:
    def init(self: Any, parent: Any) -> None:
        if type(self) is classes.AttributeManager and isinstance(parent, classes.HLObject) and (
            parent._h5c_place is not None
        ):
            self._h5c_owner = parent
        else:
            original(self, parent)

    return init


@functools.lru_cache(maxsize=64)
def _listing_at(file: bytes, name: bytes) -> list[dict[bytes, None]]:
    """Holds the names once listed, by path, since each `f[name].attrs` makes a new owner."""
    return []


def _names(self: Any) -> dict[bytes, None]:
    place = where(self._h5c_owner)
    if not (listing := _listing_at(*place)):
        listing.append(dict.fromkeys(list_names(*place, ATTRIBUTES)))
    return listing[0]


def _encode(name: Any) -> bytes:
    encoded = name.encode() if isinstance(name, str) else name
    if type(encoded) is not bytes or not encoded or b"\0" in encoded:
        raise NotImplementedError
    return encoded


@answers(classes.AttributeManager, "__getitem__")
def _getitem(self: Any, name: Any) -> Any:
    encoded, owner = _encode(name), self._h5c_owner
    place = where(owner)
    # The name is mostly there, and listing first would cost a new file one more question.
    if not _listing_at(*place) or encoded in _names(self):
        try:
            return adopt(AttributeManager(as_package_object(Object, owner))[encoded], place[0])
        except KeyError:
            if encoded in _names(self):
                raise
    raise Missing("attribute", f"can't locate attribute: '{decode(encoded)}'")


@answers(classes.AttributeManager, "__iter__")
def _iterate(self: Any) -> Iterator[Any]:
    return map(decode, _names(self))


answers(classes.AttributeManager, "__len__")(lambda self: len(_names(self)))
answers(classes.AttributeManager, "__contains__")(lambda self, name: _encode(name) in _names(self))


@answers(classes.AttributeManager, "get_id")
def _get_id(self: Any, name: Any) -> Any:
    caller = sys._getframe(2)  # skip the wrapper that `answers` adds
    if caller.f_globals.get("__name__") not in _ASK_ONLY_FOR_TYPES:
        raise NotImplementedError
    return _AttributeFacts(self, _encode(name))
