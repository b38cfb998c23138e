"""Keys that are more than integers and slices: field names, lists, masks, blocks and regions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._dtypes import Dtype
from ._info import Info, Kind, describe
from ._multiblock import block_indices, is_multiblock
from ._values import Array, Empty, Reference, RegionReference, encode

REGION_ALL, REGION_BLOCKS, REGION_POINTS = 1, 2, 3  # of h5c_region


def _is_list(item: object) -> bool:
    return isinstance(item, (list, tuple, range, np.ndarray)) or (
        hasattr(item, "__array__") and not isinstance(item, np.generic)
    )


def count_axes(key: tuple[Any, ...]) -> int:
    return sum(item is not Ellipsis for item in key)


def _spell_out(key: tuple[Any, ...], rank: int) -> list[Any]:
    """The same key, with one item for each axis."""
    if count_axes(key) > rank:
        raise ValueError(f"too many indices for a dataset of rank {rank}")
    if len(key) - count_axes(key) > 1:
        raise ValueError("a key can have only one ellipsis")
    at = next((at for at, item in enumerate(key) if item is ...), len(key))
    return [*key[:at], *[slice(None)] * (rank - count_axes(key)), *key[at + 1:]]


def _keeps_axis(item: object) -> bool:
    return item is None or isinstance(item, slice) or is_multiblock(item)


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
        """Picks h5py's exception for an error, since one status can stand for several."""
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
        # A virtual source's error becomes OSError, or a loop would take IndexError for its end.
        is_about_source = isinstance(error, KeyError) or (info.is_virtual and self._fits(info))
        return OSError(*error.args) if is_about_source else error

    def _fits(self, info: Info) -> bool:
        key = self.key
        if self.points is not None:
            key = tuple(self.points.T)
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
            if not (isinstance(item, np.ndarray) or is_multiblock(item)) and (
                isinstance(item, tuple) or not _core.is_basic(item)
            ):
                raise TypeError(f"a dataset cannot be indexed with {item!r}")
        if lists:
            self._take_list(lists[0])
        if any(map(is_multiblock, self.key)):
            self._take_multiblocks()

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
            listed = np.minimum(listed, np.uint64(2**63 - 1))  # a larger one would turn negative
        self.key, self.indices = (*before, None, *after), listed

    def _take_region(self, reference: Reference) -> None:
        info = self._info()
        if not reference._name or describe(self.path, reference._name).identity != info.identity:
            raise ValueError("the region reference does not point to this dataset")
        self.key = ()
        rank = len(info.shape or ())
        if reference.region == REGION_ALL or rank == 0:
            self.key = (...,)
            return
        corners = np.frombuffer(reference.coordinates, np.int64).reshape(-1, rank)
        if corners.size == 0:
            self.key = (slice(0, 0),) * rank
        elif reference.region != REGION_BLOCKS:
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
        self.key = tuple(self._take_axis(axis, indices) for axis, indices in enumerate(axes))

    def _take_multiblocks(self) -> None:
        shape = self._info().shape or ()
        key = _spell_out(self.key, len(shape))
        for at, item in enumerate(key):
            if is_multiblock(item):
                axis = sum(map(_keeps_axis, key[:at]))
                key[at] = self._take_axis(axis, block_indices(item, shape[at]))
        self.key = tuple(key)

    def _take_axis(self, axis: int, indices: Array) -> slice | None:
        """The key's item for rising indices along an axis of the result. A read takes one list."""
        steps = np.diff(indices)
        step = int(np.gcd.reduce(steps)) or 1
        if (steps != step).any():
            if self.indices is None:
                self.indices = indices
                return None
            self.thinnings += ((axis, (indices - indices[0]) // step),)
        return slice(indices[0], indices[-1] + 1, step)

    @property
    def points(self) -> Array | None:
        return self.indices if self.indices is not None and self.indices.ndim == 2 else None

    def grid(self, shape: tuple[int, ...]) -> list[range | Array]:
        """The indices along each axis of the dataset. The selection must not be of points."""
        key, thinnings = _spell_out(self.key, len(shape)), dict(self.thinnings)
        axes: list[range | Array] = []
        for at, (item, length) in enumerate(zip(key, shape)):
            if isinstance(item, slice):
                span, kept = range(length)[item], thinnings.get(sum(map(_keeps_axis, key[:at])))
                axes.append(span if kept is None else span.start + span.step * kept)
                continue
            listed = np.array(self.indices if item is None else item, ndmin=1)
            if ((listed < -length) | (listed >= length)).any():
                raise IndexError(f"an index is out of range for an axis of length {length}")
            axes.append(listed.astype(np.int64) % max(length, 1))
        return axes


def select(path: bytes, name: bytes, key: object) -> Selection:
    selection = Selection(path, name)
    selection.take_key(key)
    return selection


def _covered(starts: Array, stops: Array) -> Array:
    """The indices that lie in any of the ranges, in order."""
    ranges = np.unique(np.column_stack([starts, stops]), axis=0)
    covered: Array = np.unique(np.concatenate([np.arange(*bounds) for bounds in ranges]))
    return covered


def _assign_blocks(array: Array, key: list[Any], value: Any) -> None:
    axes = [
        block_indices(item, length) if is_multiblock(item) else np.arange(length)[item]
        for item, length in zip(key, array.shape)
    ]
    value = np.broadcast_to(value, [len(indices) for indices in axes if indices.ndim])
    array[np.ix_(*map(np.ravel, axes))] = value.reshape([indices.size for indices in axes])


def assign(array: Array, key: Any, value: Any, stored: Dtype) -> None:
    """array[key] = value, but a list's axis stays where it is, as do fields that `stored` lacks."""
    items = key if isinstance(key, tuple) else (key,)
    if array.dtype.names and stored.names:
        for name in set(array.dtype.names) & set(stored.names):
            inner = (slice(None),) * len(array.dtype[name].shape)
            assign(array[name], (*items, *inner), value[name], stored[name].base)
        return
    if any(map(is_multiblock, items)):
        _assign_blocks(array, _spell_out(items, array.ndim), value)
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
