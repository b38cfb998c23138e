"""An object's attributes."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _core
from ._conversion import convert
from ._dtypes import Class, Dtype, Type, check_string_dtype, type_of
from ._info import ATTRIBUTES, Info, list_names
from ._object import Object
from ._spaces import Space
from ._values import Array, Empty, Names, decode, encode

# The sizes of stored pointers, in a file with addresses of the usual 8 bytes.
_HEAP_POINTER_BYTES, _REGION_REFERENCE_BYTES, _OBJECT_REFERENCE_BYTES = 16, 12, 8


def _size_in_file(kind: Type) -> int:
    if not kind.has_pointers:
        return int(kind.size)
    if kind.kind in (Class.COMPOUND, Class.ARRAY):
        n_items = math.prod(kind.shape) if kind.kind == Class.ARRAY else 1
        return int(n_items * sum(map(_size_in_file, kind.parts)))
    if kind.kind == Class.REFERENCE:
        return _REGION_REFERENCE_BYTES if kind.is_region else _OBJECT_REFERENCE_BYTES
    return _HEAP_POINTER_BYTES


class AttrID:
    """Describes an attribute without making its value."""

    def __init__(self, owner: Object, name: bytes) -> None:
        self._owner, self.name = owner, name
        self._info()  # raises if there is none

    def _info(self) -> Info:
        return Info(*_core.describe(*self._owner._where(), self.name))

    @property
    def shape(self) -> tuple[int, ...] | None:
        return self._info().shape

    @property
    def dtype(self) -> Dtype:
        return type_of(self._info().datatype).dtype

    def get_name(self) -> bytes:
        return self.name

    def get_space(self) -> Space:
        return Space(self.shape)

    def get_storage_size(self) -> int:
        info = self._info()
        count = 0 if info.shape is None else math.prod(info.shape)
        return count * _size_in_file(type_of(info.datatype))

    def read(self, arr: Array) -> None:
        """Fills an array of the attribute's shape, converting to its dtype."""
        path, name = self._owner._where()
        value = _core.read(path, name, ..., 0, self.name)
        if isinstance(value, Empty) or value.shape != arr.shape:
            raise TypeError(f"the attribute has the shape {value.shape}, not {arr.shape}")
        arr[...] = convert(path, type_of(self._info().datatype), value, arr.dtype)


class AttributeManager(Mapping[str, Any]):
    def __init__(self, owner: Object) -> None:
        self._owner = owner

    def __getitem__(self, name: str | bytes) -> Any:
        value = _core.read(*self._owner._where(), ..., 0, encode(name))
        if isinstance(value, Empty):
            return value
        # As in h5py, variable-length strings are str here, though they are bytes in a dataset.
        if value.dtype.kind == "O" and check_string_dtype(value.dtype):
            texts = [text.decode("utf-8", "surrogateescape") for text in value.flat]
            value = np.array(texts, value.dtype).reshape(value.shape)
        return value if value.ndim else value[()]

    def get_id(self, name: str | bytes) -> AttrID:
        return AttrID(self._owner, encode(name))

    def _names(self) -> list[bytes]:
        return list_names(*self._owner._where(), ATTRIBUTES)

    def __iter__(self) -> Iterator[Any]:
        return map(decode, self._names())

    def keys(self) -> Names:
        return Names(self)

    def __len__(self) -> int:
        return len(self._names())

    def __contains__(self, name: Any) -> bool:
        try:
            _core.describe(*self._owner._where(), encode(name))
        except KeyError:
            return False
        except OSError:  # perhaps only its type cannot be read
            return encode(name) in self._names()
        return True

    def __repr__(self) -> str:
        return f"<Attributes of {self._owner!r}>"

    def __setitem__(self, *arguments: object, **options: object) -> None:
        self._owner._refuse_to_write()

    __delitem__ = create = modify = __setitem__
