"""`regionref`: makes region references, and tells what they select."""

from typing import Any

import numpy as np

from ._dataset import Dataset
from ._object import Object
from ._selection import REGION_ALL, REGION_BLOCKS, REGION_POINTS, select
from ._values import Array, RegionReference


def _runs(indices: range | Array) -> Array:
    """The first and the last of each run of adjacent indices, as two rows."""
    if isinstance(indices, range):
        if indices.step < 0:
            raise ValueError("a region has no order, so its steps must be positive")
        if indices.step == 1 and indices:
            return np.array([[indices[0]], [indices[-1]]])
        indices = np.arange(indices.start, indices.stop, indices.step)
    if (np.diff(indices) < 1).any():
        raise TypeError("a region has no order, so its lists must rise")
    firsts, lasts = np.diff(indices, prepend=-2) > 1, np.diff(indices, append=-2) != 1
    return np.array([indices[firsts], indices[lasts]])


def _blocks(grid: list[range | Array]) -> Array:
    """For each block, its first corner and its last."""
    runs = [_runs(indices) for indices in grid]
    choices = np.indices([along.shape[1] for along in runs]).reshape(len(runs), -1)
    return np.stack([along.T[chosen] for along, chosen in zip(runs, choices)], axis=-1)


class RegionProxy:
    def __init__(self, owner: Object) -> None:
        self._owner = owner

    def __getitem__(self, key: Any) -> RegionReference:
        if not isinstance(self._owner, Dataset):
            raise TypeError("only a dataset has regions")
        path, name = self._owner._where()
        selection = select(path, name, key)
        if selection.fields:
            raise TypeError("a region cannot choose fields")
        if selection.points is not None:
            region, numbers = REGION_POINTS, selection.points
        elif grid := selection.grid(self._owner.shape or ()):
            region, numbers = REGION_BLOCKS, _blocks(grid)
        else:
            region, numbers = REGION_ALL, np.empty(0)
        coordinates = numbers.astype(np.int64).tobytes()
        return RegionReference(name, region=region, coordinates=coordinates, origin=path)

    def _target(self, ref: RegionReference) -> Any:
        if not isinstance(ref, RegionReference):
            raise TypeError(f"{ref!r} is not a region reference")
        return self._owner.file[ref]

    def shape(self, ref: RegionReference) -> Any:
        """The shape of the whole dataset that the reference points into."""
        return self._target(ref).shape

    def selection(self, ref: RegionReference) -> tuple[int, ...] | None:
        """The shape of what the reference selects."""
        dataset = self._target(ref)
        if (shape := dataset.shape) is None:
            return None
        path, name = dataset._where()
        selection = select(path, name, ref)
        if selection.points is not None:
            return (len(selection.points),)
        return tuple(map(len, selection.grid(shape)))
