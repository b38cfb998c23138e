"""Slices that take blocks of indices at regular distances."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._values import Array


@dataclass(frozen=True)
class MultiBlockSlice:
    """`count` blocks of `block` indices, `stride` apart. With no count, as many as fit."""

    start: int = 0
    stride: int = 1
    count: int | None = None
    block: int = 1

    def __post_init__(self) -> None:
        if self.start < 0:
            raise ValueError("the start cannot be negative")
        if min(self.stride, self.block, 1 if self.count is None else self.count) < 1:
            raise ValueError("the stride, count and block must be positive")
        if self.block > self.stride:
            raise ValueError("the blocks would overlap, as they are longer than the stride")

    def indices(self, length: int) -> tuple[int, int, int, int]:
        """The start, stride, count and block along an axis of this length."""
        n_fitting = (length - self.start - self.block) // self.stride + 1
        count = n_fitting if self.count is None else self.count
        if not 0 < count <= n_fitting:
            raise ValueError(f"{self} does not fit an axis of length {length}")
        return self.start, self.stride, count, self.block


def is_multiblock(item: object) -> bool:
    """Also true of h5py's MultiBlockSlice. A program that has one has imported h5py."""
    theirs = getattr(sys.modules.get("h5py"), "MultiBlockSlice", MultiBlockSlice)
    return isinstance(item, (MultiBlockSlice, theirs))


def block_indices(blocks: Any, length: int) -> Array:
    start, stride, count, block = blocks.indices(length)
    indices: Array = np.add.outer(start + stride * np.arange(count), np.arange(block)).ravel()
    return indices
