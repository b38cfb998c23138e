"""A netCDF variable's values, read when they are indexed. It holds no descriptor and no lock."""

from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from .. import _core
from .._dtypes import Dtype
from .._survey import Shape, Version, require_version
from .._values import Array, Empty
from .netcdf_types import as_netcdf


class StoredArray(BackendArray):  # type: ignore[misc]
    """`padding` is needed only if `shape` is not the stored one."""

    __slots__ = "path", "version", "name", "shape", "dtype", "stored_shape", "padding"

    def __init__(self, path: bytes, version: Version, name: bytes, shape: Shape, dtype: Dtype,
                 stored_shape: Shape | None, padding: Array | None) -> None:
        self.path, self.version, self.name = path, version, name
        self.shape, self.dtype = shape, dtype
        self.stored_shape, self.padding = stored_shape, padding

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredArray, tuple(getattr(self, name) for name in StoredArray.__slots__)

    def __getitem__(self, key: Any) -> Any:
        if self.padding is None and type(key) is indexing.BasicIndexer:
            return self._read(key.tuple)
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR,
            self._read if self.padding is None else self._read_padded)

    def _read(self, key: tuple[Any, ...]) -> Array:
        indices = None
        for axis, part in enumerate(key):
            if isinstance(part, np.ndarray):
                indices = part.astype(np.int64).tobytes()
                key = (*key[:axis], None if indices else slice(0), *key[axis + 1:])
        # The library reads whichever version is there, so ours must be, before and after.
        require_version(self.path, self.version)
        try:
            values = _core.read(self.path, self.name, key or ..., _core.FILL_MISSING, None, None, 0,
                                indices or None)
        finally:
            require_version(self.path, self.version)
        if isinstance(values, Empty):
            raise ValueError(f"{self.name!r} has a null dataspace")
        return self._convert(values, key)

    def _convert(self, values: Any, key: tuple[Any, ...]) -> Array:
        is_element = len(key) == len(self.shape) > 0 and all(
            part is not None and not isinstance(part, slice) for part in key)
        if is_element and isinstance(values, np.ndarray):  # of a sequence
            element, values = values, np.empty((), object)
            values[()] = element
        return as_netcdf(np.asarray(values), self.dtype)

    def _read_padded(self, key: tuple[Any, ...]) -> Array:
        """Its indices ascend, so what is stored comes first along each axis."""
        assert self.padding is not None
        stored_key: list[Any] = []
        shape, stored_counts = [], []
        has_stored = self.stored_shape is not None
        for part, length, stored in zip(key, self.shape, self.stored_shape or ()):
            if isinstance(part, slice):
                wanted = range(length)[part]
                inside = range(wanted.start, min(wanted.stop, stored), wanted.step)
                stored_key.append(slice(inside.start, inside.stop, inside.step))
                shape.append(len(wanted))
                stored_counts.append(len(inside))
            elif isinstance(part, np.ndarray):
                stored_key.append(part[part < stored])
                shape.append(len(part))
                stored_counts.append(np.count_nonzero(part < stored))
            else:
                stored_key.append(range(length)[part])
                has_stored &= range(length)[part] < stored
        values: Array = np.broadcast_to(self.padding, shape).copy()
        if has_stored and all(stored_counts):
            values[(*map(slice, stored_counts), ...)] = self._read(tuple(stored_key))
        return values
