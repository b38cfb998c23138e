"""Keys that are more than integers and slices: field names, lists, masks and regions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._dtypes import Dtype
from ._info import Info, Kind, describe
from ._values import Array, Empty, Reference, RegionReference, encode

_REGION_ALL, _REGION_BLOCKS = 1, 2


def _is_list(item: object) -> bool:
    return isinstance(item, (list, tuple, range, np.ndarray)) or (
        hasattr(item, "__array__") and not isinstance(item, np.generic)
    )


def count_axes(key: tuple[Any, ...]) -> int:
    return sum(item is not Ellipsis for item in key)


def shape_after(shape: tuple[int, ...], key: Any) -> tuple[int, ...]:
    """What a basic key leaves of a shape."""
    return np.shape(np.broadcast_to(np.empty((), bool), shape)[key])


@dataclass
class Selection:
    """One read of the dataset at `path` and `name`, with what remains to be done to its result."""

    path: bytes
    name: bytes
    key: tuple[Any, ...] = ()
    fields: tuple[str, ...] | None = None
    lone_field: bool = False
    indices: Array | None = None  # for the axis where the key has None, or else rows of points
    thinnings: tuple[tuple[int, Array], ...] = ()  # axes of the result, and what to keep of each

    def arguments(self, flags: int, number_type: int = 0) -> tuple[Any, ...]:
        fields = tuple(map(encode, self.fields)) if self.fields else None
        indices, rank = None, 0
        if self.indices is not None:
            indices = self.indices.astype(np.int64, copy=False).tobytes()
            rank = self.indices.shape[1] if self.indices.ndim == 2 else 0
        return self.path, self.name, self.key, flags, None, fields, number_type, indices, rank

    def finish(self, value: Any) -> Any:
        for axis, kept in self.thinnings:
            value = value.take(kept, axis)
        if self.lone_field and self.fields:
            if isinstance(value, Empty):
                return Empty(fields_dtype(value.dtype, self.fields, True))
            return value[self.fields[0]]
        return value

    def read(self, flags: int, number_type: int = 0) -> Any:
        try:
            return self.finish(_core.read(*self.arguments(flags, number_type)))
        except (KeyError, IndexError, TypeError) as error:
            raise self.explain(error) from None

    def explain(self, error: Exception) -> Exception:
        """One status of the library's can be several of h5py's exceptions."""
        if not isinstance(error, (KeyError, IndexError, TypeError)):
            return error
        try:
            info = self._info()
        except (KeyError, OSError, ValueError):
            return error
        if info.kind != Kind.DATASET:
            return error
        if isinstance(error, TypeError):
            return ValueError(*error.args) if self.fields else error
        if count_axes(self.key) > len(info.shape or ()):
            return ValueError(*error.args)
        # It is a virtual source that lacks something, and a loop must not take that for its end.
        is_about_source = isinstance(error, KeyError) or (info.is_virtual and self._fits(info))
        return OSError(*error.args) if is_about_source else error

    def _fits(self, info: Info) -> bool:
        key = self.key
        if self.indices is not None and self.indices.ndim == 2:
            key = tuple(self.indices.T)
        try:
            shape_after(info.shape or (), tuple(self.indices if i is None else i for i in key))
        except IndexError:
            return False
        return True

    def _info(self) -> Info:
        return describe(self.path, self.name)

    def take_fields(self, names: str | tuple[str, ...] | list[str]) -> None:
        self.lone_field = isinstance(names, str)
        self.fields = (names,) if isinstance(names, str) else tuple(names)
        if not self.fields or len(set(self.fields)) < len(self.fields):
            raise ValueError("name at least one field, and each only once")

    def take_key(self, key: object) -> None:
        items = key if isinstance(key, tuple) else (key,)
        names = tuple(item for item in items if isinstance(item, str))
        if names:
            self.take_fields(names[0] if len(names) == 1 else names)
        self.key = tuple(self._plain(item) for item in items if not isinstance(item, str))
        if len(self.key) == 1 and isinstance(self.key[0], RegionReference):
            self._take_region(self.key[0])
            return
        lists = [at for at, item in enumerate(self.key) if isinstance(item, np.ndarray)]
        if len(lists) > 1:
            raise TypeError("only one axis can have a list or a mask")
        for item in self.key:
            if not isinstance(item, np.ndarray) and (
                isinstance(item, tuple) or not _core.is_basic(item)
            ):
                raise TypeError(f"a dataset cannot be indexed with {item!r}")
        if lists:
            self._take_list(lists[0])

    @staticmethod
    def _plain(item: Any) -> Any:
        if not _is_list(item):
            return item
        array = np.asarray(item)
        return array[()] if array.ndim == 0 else array

    def _take_list(self, at: int) -> None:
        before, listed, after = self.key[:at], self.key[at], self.key[at + 1:]
        if listed.dtype == bool:
            shape = self._info().shape or ()
            if listed.ndim > 1 and listed.shape == shape and len(self.key) == 1:
                self.key, self.indices = (), np.argwhere(listed)
                return
            if count_axes(self.key) > len(shape):
                raise ValueError(f"too many indices for a dataset of rank {len(shape)}")
            axis = at if count_axes(before) == at else -1 - count_axes(after)
            if listed.shape != (shape[axis],):
                raise TypeError(f"a mask of shape {listed.shape} does not fit the shape {shape}")
            listed = np.flatnonzero(listed)
        elif listed.ndim > 1 or (listed.dtype.kind not in "iu" and listed.size > 0):
            raise TypeError("a list of indices must be flat, and hold integers")
        elif listed.dtype.kind == "u" and listed.itemsize == 8:
            listed = np.minimum(listed, np.uint64(2**63 - 1))  # or it would count from the end
        self.key, self.indices = (*before, None, *after), listed

    def _take_region(self, reference: Reference) -> None:
        info = self._info()
        if not reference._name or describe(self.path, reference._name).identity != info.identity:
            raise ValueError("the region reference does not point to this dataset")
        self.key = ()
        rank = len(info.shape or ())
        if reference.region == _REGION_ALL or rank == 0:
            return
        corners = np.frombuffer(reference.coordinates, np.int64).reshape(-1, rank)
        if corners.size == 0:
            self.key = (slice(0, 0),) * rank
        elif reference.region != _REGION_BLOCKS:
            self.indices = corners
        elif (corners >= np.array(info.shape)).any() or (corners < 0).any():
            raise IndexError(f"the region lies outside the shape {info.shape}")
        else:
            self._take_blocks(corners[::2], corners[1::2] + 1)

    def _take_blocks(self, starts: Array, stops: Array) -> None:
        axes = [_covered(*bounds) for bounds in zip(starts.T, stops.T)]
        if math.prod(map(len, axes)) != (stops - starts).prod(axis=1).sum():
            points = np.concatenate([
                np.indices(stop - start).reshape(len(axes), -1).T + start
                for start, stop in zip(starts, stops)
            ])
            self.indices = points[np.lexsort(points.T[::-1])]
            return
        # As in h5py, a region that is a grid keeps its axes.
        for axis, indices in enumerate(axes):
            steps = np.diff(indices)
            step = int(np.gcd.reduce(steps)) or 1
            is_regular = (steps == step).all()
            if not is_regular and self.indices is None:
                self.key, self.indices = (*self.key, None), indices
                continue
            self.key += (slice(indices[0], indices[-1] + 1, step),)
            if not is_regular:
                self.thinnings += ((axis, (indices - indices[0]) // step),)


def select(path: bytes, name: bytes, key: object) -> Selection:
    selection = Selection(path, name)
    selection.take_key(key)
    return selection


def _covered(starts: Array, stops: Array) -> Array:
    """The indices that lie in any of the ranges, in order."""
    ranges = np.unique(np.column_stack([starts, stops]), axis=0)
    covered: Array = np.unique(np.concatenate([np.arange(*bounds) for bounds in ranges]))
    return covered


def assign(array: Array, key: Any, value: Any, stored: Dtype) -> None:
    """array[key] = value, but a list's axis stays where it is, as do fields that `stored` lacks."""
    items = key if isinstance(key, tuple) else (key,)
    if array.dtype.names and stored.names:
        for name in set(array.dtype.names) & set(stored.names):
            inner = (slice(None),) * len(array.dtype[name].shape)
            assign(array[name], (*items, *inner), value[name], stored[name].base)
        return
    lists = [at for at, item in enumerate(items) if _is_list(item) and np.ndim(item) == 1]
    if len(lists) == 1:
        before, listed, after = items[:lists[0]], items[lists[0]], items[lists[0] + 1:]
        array = array[(*before, slice(None), *after)]
        before, after = (
            tuple(i if i is ... else slice(None) for i in part if i is ... or isinstance(i, slice))
            for part in (before, after)
        )
        key = (*before, listed, *after)
    array[key] = value


def fields_dtype(dtype: Dtype, names: Sequence[str], lone_field: bool) -> Dtype:
    for name in names:
        if name not in (dtype.names or ()):
            raise ValueError(f"the type has no field {name!r}")
    return dtype[names[0]] if lone_field else np.dtype([(name, dtype[name]) for name in names])
