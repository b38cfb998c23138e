"""Turns what the compiled module has read into arrays.

The module returns a *column* of elements. A column is a buffer if the type has no pointers.
Otherwise it is a tuple: of bytes for strings, of fields for references, of (length, column) for
sequences, and of each member's column for a compound. An array's column is that of all its items.
"""

from typing import Any

import numpy as np

from ._dtypes import Class, Dtype, Type, type_of, unshared
from ._object import absolute
from ._values import Array, Empty, Reference, RegionReference


def _objects(kind: Type, column: Any, origin: bytes) -> Any:
    if kind.kind == Class.REFERENCE:
        origin = absolute(origin)
        return (
            (RegionReference if kind.is_region or fields[3] else Reference)(*fields, origin=origin)
            for fields in column
        )
    return (_sequence(kind.parts[0], length, items, origin) for length, items in column)


def _sequence(kind: Type, length: int, column: Any, origin: bytes) -> Array:
    items = make_array(kind, (length,), column, origin)
    return owning(items) if items.dtype.isnative else items.astype(items.dtype.newbyteorder("="))


def owning(array: Array) -> Array:
    """The array or a copy of it that owns its memory, as NumPy's `resize` demands."""
    if array.base is None:
        return array
    if not array.dtype.names:
        return array.copy()
    copy = np.zeros(array.shape, array.dtype)
    raw = array.dtype if array.dtype.hasobject else np.dtype(f"V{array.itemsize}")  # with padding
    copy.view(raw)[...] = array.view(raw)
    return copy


def make_array(kind: Type, shape: tuple[int, ...], column: Any, origin: bytes = b"") -> Array:
    """`origin` is the file that the column was read from."""
    if kind.is_as_stored:
        return np.ndarray(shape, unshared(kind.dtype), column)
    if not kind.has_pointers:
        return _recast(np.ndarray(shape, kind.stored, column), kind.dtype)
    if kind.kind == Class.ARRAY:
        return make_array(kind.parts[0], shape + kind.shape, column, origin)
    array = np.zeros(shape, unshared(kind.dtype))
    if kind.kind == Class.COMPOUND:
        for name, part, member in zip(kind.dtype.names or (), kind.parts, column):
            array[name] = make_array(part, shape, member, origin)
    elif kind.kind == Class.STRING:
        array.reshape(-1)[:] = column
    else:
        flat = array.reshape(-1)
        for i, item in enumerate(_objects(kind, column, origin)):
            flat[i] = item
    return array


def make_column(description: Any, count: int) -> Array:
    """Room for elements with no pointers, which can become their array."""
    kind = type_of(description)
    return np.empty(count, unshared(kind.dtype) if kind.is_as_stored else kind.stored)


def make_value(description: Any, shape: Any, column: Any, keeps_axes: bool, origin: bytes) -> Any:
    kind = type_of(description)
    if shape is None:
        return Empty(kind.dtype)
    if kind.is_as_stored and isinstance(column, np.ndarray):
        array = column
        array.resize(shape + column.shape[1:], refcheck=False)  # to the same size, so in place
    else:
        array = make_array(kind, shape, column, origin)
    return array if array.ndim or keeps_axes else array[()]


def _recast(array: Array, dtype: Dtype) -> Array:
    """Makes booleans and complex numbers of the enums and compounds that stand for them."""
    while dtype.subdtype:
        dtype = dtype.subdtype[0]
    if not array.dtype.names:
        return array.astype(dtype, copy=False)
    result = np.zeros(array.shape, unshared(dtype))
    if dtype.kind == "c":
        result.real, result.imag = array["r"], array["i"]
    for name in dtype.names or ():
        result[name] = _recast(array[name], dtype[name])
    return result
