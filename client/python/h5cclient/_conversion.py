"""Converts arrays as h5py's reads do. This module pairs members, and the library converts them."""

import numpy as np

from . import _core
from ._dtypes import Class, Dtype, Type, check_string_dtype, number_type
from ._values import Array

_NUL_PADDED = 1  # of h5c_padding


def refusal(source: Dtype, dtype: Dtype) -> OSError:
    return OSError(f"elements of type {source} cannot be converted to {dtype}")


def _with_parts(array: Array) -> Array:
    """In HDF5, h5py's complex numbers are compounds."""
    if array.dtype.kind != "c":
        return array
    return array.view([("r", array.real.dtype), ("i", array.real.dtype)])


def _describe(dtype: Dtype, padding: int) -> tuple[int, int, bool, int]:
    return number_type(dtype), dtype.itemsize, dtype.str[0] == ">", padding


def _convert_members(path: bytes, kind: Type, array: Array, result: Array) -> None:
    for name in set(array.dtype.names or ()) & set(result.dtype.names or ()):
        source, dtype = array.dtype[name], result.dtype[name]
        if source.shape != dtype.shape:
            raise refusal(source, dtype)
        result[name] = convert(path, kind.member(name), array[name], dtype)


def convert(path: bytes, kind: Type, array: Array, dtype: Dtype) -> Array:
    """Converts an array that was read from the file at `path`, where it is stored as `kind`."""
    while dtype.subdtype:
        dtype = dtype.subdtype[0]
    while kind.kind == Class.ARRAY:
        kind = kind.parts[0]
    source = array.dtype
    if source == dtype:
        return array
    result = np.zeros(array.shape, dtype)
    if _with_parts(array).dtype.names and _with_parts(result).dtype.names:
        _convert_members(path, kind, _with_parts(array), _with_parts(result))
    elif (source.kind in "biuf" and dtype.kind in "iuf") or source.kind == dtype.kind == "S":
        elements = np.ascontiguousarray(array, "i1" if source.kind == "b" else source)
        _core.convert(
            path, _describe(elements.dtype, kind.padding), elements.reshape(-1).view(np.uint8),
            _describe(result.dtype, _NUL_PADDED), result.reshape(-1).view(np.uint8)
        )
    elif (dtype.kind == "b" and kind.kind in (Class.INTEGER, Class.BITFIELD)) or (
        dtype.kind in "OS" and check_string_dtype(source)
    ):
        return array.astype(dtype)  # nothing is rounded or clamped here
    elif dtype.kind == "T" and check_string_dtype(source):
        result.reshape(-1)[:] = [text.partition(b"\0")[0].decode() for text in array.flat]
    else:
        raise refusal(source, dtype)
    return result
