"""Turns what the compiled module has read into arrays.

It hands over a *column* of elements. That is a buffer if the type has no pointers. Otherwise it is
a tuple: of bytes for strings, of fields for references, of (length, column) for sequences, and of
each member's column for a compound. An array's column is that of all its items.
"""

from typing import Any

import numpy as np

from ._dtypes import Class, Dtype, Type, type_of
from ._values import Array, Empty, Reference, RegionReference

_CASTS = "cc", "SS", "OS", "SO"  # from and to, as kinds of dtype


def _objects(kind: Type, column: Any) -> Any:
    if kind.kind == Class.REFERENCE:
        return (
            (RegionReference if kind.is_region or fields[3] else Reference)(*fields)
            for fields in column
        )
    return (_sequence(kind.parts[0], *item) for item in column)


def _sequence(kind: Type, length: int, column: Any) -> Array:
    items = make_array(kind, (length,), column)
    return items if items.dtype.isnative else items.astype(items.dtype.newbyteorder("="))


def make_array(kind: Type, shape: tuple[int, ...], column: Any) -> Array:
    if kind.is_as_stored:
        return np.ndarray(shape, kind.dtype, column)
    if not kind.has_pointers:
        return convert(np.ndarray(shape, kind.stored, column), kind.dtype)
    if kind.kind == Class.ARRAY:
        return make_array(kind.parts[0], shape + kind.shape, column)
    array = np.zeros(shape, kind.dtype)
    if kind.kind == Class.COMPOUND:
        for name, part, member in zip(kind.dtype.names or (), kind.parts, column):
            array[name] = make_array(part, shape, member)
    elif kind.kind == Class.STRING:
        array.reshape(-1)[:] = column
    else:
        flat = array.reshape(-1)
        for i, item in enumerate(_objects(kind, column)):
            flat[i] = item
    return array


def make_value(description: Any, shape: Any, column: Any, keeps_axes: bool) -> Any:
    kind = type_of(description)
    if shape is None:
        return Empty(kind.dtype)
    array = make_array(kind, shape, column)
    return array if array.ndim or keeps_axes else array[()]


def _saturate(array: Array, dtype: Dtype) -> Array:
    """Where NumPy would wrap around, libhdf5 gives the nearest integer that there is."""
    bounds = np.iinfo(dtype)
    if array.dtype.kind == "f":
        clamped = np.nan_to_num(array.astype(np.longdouble)).clip(
            np.longdouble(bounds.min), np.longdouble(bounds.max)
        )
    else:
        own = np.iinfo(array.dtype)
        limits = np.array([max(bounds.min, own.min), min(bounds.max, own.max)], array.dtype)
        clamped = array.clip(*limits)
    return np.asarray(clamped).astype(dtype)


def convert(array: Array, dtype: Dtype) -> Array:
    """As libhdf5 would, for what the library does not convert by itself."""
    while dtype.subdtype:
        dtype = dtype.subdtype[0]
    source = array.dtype
    if source == dtype:
        return array
    if source.names and dtype.names:
        result = np.zeros(array.shape, dtype)
        for name in set(source.names) & set(dtype.names):
            result[name] = convert(array[name], dtype[name])
        return result
    if source.names == ("r", "i") and dtype.kind == "c":
        result = np.zeros(array.shape, dtype)
        result.real, result.imag = array["r"], array["i"]
        return result
    if source.kind in "iuf" and dtype.kind in "iu":
        return _saturate(array, dtype)
    if (source.kind in "biuf" and dtype.kind in "biuf") or source.kind + dtype.kind in _CASTS:
        return array.astype(dtype)
    raise OSError(f"elements of type {source} cannot be converted to {dtype}")
