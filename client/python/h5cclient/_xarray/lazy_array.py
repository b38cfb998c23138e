"""A netCDF variable's values, read when they are indexed."""

from collections.abc import Callable
from typing import Any

from xarray.backends import BackendArray
from xarray.core import indexing

from .._dtypes import Dtype
from .._tree import Shape
from .._values import Array
from .managed_file import ManagedFile


def _descends(part: int | slice) -> bool:
    return isinstance(part, slice) and (part.step or 1) < 0


def read_any_key(key: Any, shape: Shape, read: Callable[[tuple[Any, ...]], Array]) -> Any:
    """`read` takes integers, ascending slices, and at most one ascending array."""
    # xarray's adapter fails on an empty slice that runs backwards.
    parts = [slice(0) if _descends(part) and not range(length)[part] else part
             for part, length in zip(key.tuple, shape)]
    return indexing.explicit_indexing_adapter(
        type(key)(tuple(parts)), shape, indexing.IndexingSupport.OUTER_1VECTOR, read)


class LazyArray(BackendArray):  # type: ignore[misc]
    __slots__ = "file", "group", "name", "shape", "dtype"

    def __init__(self, file: ManagedFile, group: tuple[str, ...], name: str, shape: Shape,
                 dtype: Dtype) -> None:
        self.file, self.group, self.name = file, group, name
        self.shape, self.dtype = shape, dtype

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyArray, tuple(getattr(self, name) for name in LazyArray.__slots__)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is indexing.BasicIndexer and not any(map(_descends, key.tuple)):
            return self._read(key.tuple)  # the adapter would take longer than the read
        return read_any_key(key, self.shape, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        return self.file.read(self.group, self.name, self.shape, self.dtype, key)
