"""A netCDF variable's values, read when they are indexed."""

from typing import Any

from xarray.backends import BackendArray
from xarray.core import indexing

from .._dtypes import Dtype
from .._tree import Shape
from .._values import Array
from .managed_file import ManagedFile


def _descends(part: int | slice) -> bool:
    return isinstance(part, slice) and (part.step or 1) < 0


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
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        return self.file.read(self.group, self.name, self.shape, self.dtype, key)
