"""Reads a netCDF variable through the library. A key has at most one array, and it ascends."""

from typing import Any

import numpy as np

from .. import _core
from .._dtypes import Dtype
from .._values import Array
from .dimensions import Variable
from .handover import Doubt
from .netcdf_types import as_netcdf, enum_number, is_sequence, padding_of, variable_dtype


def read_variable(file: bytes, name: bytes, variable: Variable, key: tuple[Any, ...],
                  flags: int = 0) -> Array:
    item, shape = variable.item, variable.shape
    known_dtype = variable_dtype(item.type)
    if known_dtype is None or item.shape is None or len(key) != len(shape):
        raise Doubt(f"{variable.path} has no values of that shape")
    dtype: Dtype = known_dtype

    def read_stored(key: tuple[Any, ...]) -> Array:
        return as_netcdf(_read(file, name, key, flags, enum_number(item.type)), dtype)

    if shape == item.shape:
        values = read_stored(key)
    else:
        stored_key, counts, wanted_shape = _split(key, shape, item.shape)
        values = np.broadcast_to(padding_of(item, dtype), wanted_shape).copy()
        if stored_key is not None and all(counts):
            values[(*map(slice, counts), ...)] = read_stored(stored_key)
    if values.ndim == 0 and is_sequence(item.type):  # netCDF4 gives the items of one sequence
        values = values[()]
    return values


def read_arguments(file: bytes, name: bytes, key: tuple[Any, ...], flags: int = 0,
                   number_type: int = 0) -> tuple[Any, ...]:
    """For `_core.read` and `_core.read_many`."""
    indices = None
    for axis, part in enumerate(key):
        if isinstance(part, np.ndarray):
            indices = part.astype(np.int64).tobytes()
            key = (*key[:axis], None if indices else slice(0), *key[axis + 1:])
    return (file, name, key or ..., flags | _core.FILL_STRINGS, None, None, number_type,
            indices or None)


def _read(file: bytes, name: bytes, key: tuple[Any, ...], flags: int, number_type: int) -> Array:
    values = _core.read(*read_arguments(file, name, key, flags, number_type))
    is_element = key and not any([isinstance(part, (slice, np.ndarray)) for part in key])
    if is_element and isinstance(values, np.ndarray):  # of a sequence
        element, values = values, np.empty((), object)
        values[()] = element
    return np.asarray(values)


def _split(key: tuple[Any, ...], shape: tuple[int, ...], stored_shape: tuple[int, ...]
           ) -> tuple[tuple[Any, ...] | None, list[int], list[int]]:
    """The key and shape of the stored part, which starts each axis; and the result's shape."""
    stored_key: list[Any] = []
    counts, wanted_shape, has_stored = [], [], True
    for part, length, stored in zip(key, shape, stored_shape):
        if isinstance(part, slice):
            wanted = range(length)[part]
            inside = range(wanted.start, min(wanted.stop, stored), wanted.step)
            stored_key.append(slice(inside.start, inside.stop, inside.step))
            wanted_shape.append(len(wanted))
            counts.append(len(inside))
        elif isinstance(part, np.ndarray):
            if (part >= length).any():
                raise IndexError(f"an index is past the end of an axis of length {length}")
            stored_key.append(part[part < stored])
            wanted_shape.append(len(part))
            counts.append(np.count_nonzero(part < stored))
        else:
            stored_key.append(range(length)[part])
            has_stored &= range(length)[part] < stored
    return tuple(stored_key) if has_stored else None, counts, wanted_shape
