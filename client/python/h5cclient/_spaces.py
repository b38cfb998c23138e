"""Dataspaces, as `virtual_sources` and an attribute's `get_space` show them."""

import math
import os
from typing import Any, NamedTuple

import numpy as np

from ._info import UNLIMITED, Info, Region
from ._values import Array, decode

_ALL, _REGULAR, _BLOCKS = range(3)  # of enum region_kind
_SEL_NONE, _SEL_HYPERSLABS, _SEL_ALL = 0, 2, 3  # as in h5py.h5s
Shape = tuple[int, ...]


class Space:
    """A shape and a selection in it, with the methods of h5py's SpaceID that only look."""

    def __init__(
        self, shape: Shape | None, region: Region = (_ALL, 0, b""), max_shape: Shape | None = None
    ) -> None:
        self.shape, self._max_shape = shape, max_shape
        self._kind, self._rank, numbers = region
        self._numbers: Array = np.frombuffer(numbers, np.uint64)

    def get_simple_extent_dims(self, maxdims: bool = False) -> Shape | None:
        return self._max_shape if maxdims and self._max_shape else self.shape

    def get_simple_extent_ndims(self) -> int:
        return len(self.shape or ())

    def get_simple_extent_npoints(self) -> int:
        return 0 if self.shape is None else math.prod(self.shape)

    def get_select_type(self) -> int:
        if self._kind == _ALL or self._kind == _REGULAR and not self._rank:
            return _SEL_ALL
        return _SEL_HYPERSLABS if self._numbers.size else _SEL_NONE

    def _patterns(self) -> Any:
        """The start, stride, count and block of each axis of a regular selection."""
        return self._numbers.reshape(-1, 4).tolist()

    def _is_unlimited(self) -> bool:
        return self._kind == _REGULAR and UNLIMITED in self._numbers.tolist()

    def get_select_npoints(self) -> int:
        """-1 if the selection is unlimited."""
        if self._kind == _ALL:
            return self.get_simple_extent_npoints()
        if self._is_unlimited():
            return -1
        if self._kind == _REGULAR:
            return int(math.prod(count * block for _, _, count, block in self._patterns()))
        if not self._numbers.size:
            return 0
        blocks = self.get_select_hyper_blocklist()
        return int((blocks[:, 1] - blocks[:, 0] + 1).prod(axis=1).sum())

    def get_select_bounds(self) -> tuple[Shape, Shape] | None:
        """The first and last corner of the selection's bounding box; None if it is empty."""
        if not self.get_select_npoints():
            return None
        if self._kind == _BLOCKS:
            corners = self._numbers.reshape(-1, self._rank)
            return tuple(corners.min(axis=0).tolist()), tuple(corners.max(axis=0).tolist())
        axes = self._patterns() or [(0, 1, 1, length) for length in self.shape or ()]
        return tuple(axis[0] for axis in axes), tuple(
            UNLIMITED if UNLIMITED in (count, block) else start + (count - 1) * stride + block - 1
            for start, stride, count, block in axes
        )

    def is_regular_hyperslab(self) -> bool:
        if self.get_select_type() != _SEL_HYPERSLABS:
            raise ValueError("the selection is not a hyperslab")
        return self._kind == _REGULAR

    def get_regular_hyperslab(self) -> tuple[Shape, ...]:
        """The starts, strides, counts and blocks."""
        if not self.is_regular_hyperslab():
            raise ValueError("the hyperslab is not regular")
        return tuple(zip(*self._patterns()))

    def get_select_hyper_nblocks(self) -> int:
        if not self.is_regular_hyperslab():
            return self._numbers.size // (2 * self._rank)
        if self._is_unlimited():
            raise ValueError("an unlimited selection has no list of blocks")
        return math.prod(self.get_regular_hyperslab()[2])

    def get_select_hyper_blocklist(self) -> Array:
        """For each block, its first corner and its last."""
        n_blocks = self.get_select_hyper_nblocks()
        if self._kind == _BLOCKS:
            return self._numbers.reshape(n_blocks, 2, self._rank).copy()
        start, stride, count, block = self._numbers.reshape(-1, 4).T
        firsts = start + stride * np.indices(count.tolist(), np.uint64).reshape(self._rank, -1).T
        return np.stack([firsts, firsts + block - 1], axis=1)


class VDSmap(NamedTuple):
    """A part of a virtual dataset, and where it comes from."""

    vspace: Space
    file_name: str
    dset_name: Any
    src_space: Space


def make_mapping(info: Info, target: Region, file: bytes, name: bytes, source: Region) -> VDSmap:
    # A file does not keep the shapes of its sources, so use the selection's bounds, as libhdf5
    # does.
    bounds = Space((), source).get_select_bounds()
    shape = tuple((last + 1) % 2**64 for last in bounds[1]) if bounds else (0,) * source[1]
    return VDSmap(
        Space(info.shape, target, info.max_shape), os.fsdecode(file), decode(name),
        Space(shape, source)
    )
