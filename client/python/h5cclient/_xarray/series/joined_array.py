"""A variable that runs through all the files of a series, read when it is indexed."""

import bisect
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from xarray.backends import BackendArray

from ..._dtypes import Dtype
from ..._tree import Shape
from ..._values import Array
from ..lazy_array import read_any_key
from .batches import Key, read_stored
from .coding import Coding, Decoder
from .members import Member

_BATCH_ELEMENTS = 1 << 22
_MOST_FILES_IN_BATCH = 1024
_JOINED_ELEMENTS = 1 << 12  # below this, a call of the decoder costs more than its work


def _n_selected(part: Any, length: int) -> int:
    return len(range(length)[part] if isinstance(part, slice) else part)


class JoinedArray(BackendArray):  # type: ignore[misc]
    """`model` is the first file's decoded variable, and gives the dtype until that is replaced."""

    def __init__(self, members: list[Member], group: str | None, decoder: Decoder, model: Any,
                 axis: int) -> None:
        self._members, self._group, self._decoder, self._axis = members, group, decoder, axis
        self.lengths = [each.contents.variables[decoder.name].shape[axis] for each in members]
        self._starts = [0, *itertools.accumulate(self.lengths)]
        self.shape: Shape = (*model.shape[:axis], self._starts[-1], *model.shape[axis + 1:])
        self.dtype: Dtype = model.dtype

    def __getitem__(self, key: Any) -> Any:
        return read_any_key(key, self.shape, self._read)

    def _split(self, part: Any) -> Iterator[tuple[Member, Any]]:
        """The files that an ascending selection along the series meets, and its part in each."""
        wanted = range(self.shape[self._axis])[part] if isinstance(part, slice) else part
        done = 0
        while done < len(wanted):
            number = bisect.bisect_right(self._starts, wanted[done]) - 1
            start, end = self._starts[number:number + 2]
            inside = wanted[done:bisect.bisect_left(wanted, end, done)]
            done += len(inside)
            yield self._members[number], (
                slice(inside[0] - start, inside[-1] - start + 1, inside.step)
                if isinstance(inside, range) else inside - start)

    def _decode(self, stored: list[tuple[Array, Coding]], axis: int) -> Iterator[Array]:
        for _, group in itertools.groupby(stored, lambda each: each[1].key):
            arrays, (coding, *_) = zip(*group)
            if len(arrays) > 1 and arrays[0].size < _JOINED_ELEMENTS:
                decoded = self._decoder.decode(np.concatenate(arrays, axis), coding)
                # Dates turn into objects if any is out of range, which each file decides alone.
                if decoded.dtype.kind != "O" or not coding.has_dates:
                    yield decoded
                    continue
            yield from (self._decoder.decode(array, coding) for array in arrays)

    def pieces(self, key: Key | None = None) -> Iterator[Array]:
        """The decoded values in order, with each file's own dtype. The key has no integer."""
        key, axis = key or (slice(None),) * len(self.shape), self._axis
        before, after = key[:axis], key[axis + 1:] + (slice(None),) * self._decoder.joins_characters
        size = math.prod(map(_n_selected, key, self.shape))
        parts = list(self._split(key[axis]))
        n = max(1, min(_MOST_FILES_IN_BATCH, _BATCH_ELEMENTS * len(parts) // max(size, 1)))
        for start in range(0, len(parts), n):
            members, insides = zip(*parts[start:start + n])
            keys = [(*before, inside, *after) for inside in insides]
            stored = read_stored(members, self._group, self._decoder.name, keys)
            yield from self._decode(stored, axis)

    def _read(self, key: Key) -> Array:
        is_axis = [isinstance(part, (slice, np.ndarray)) for part in key]
        kept = tuple([part if stays else slice(index := range(length)[part], index + 1)
                      for part, stays, length in zip(key, is_axis, self.shape)])
        values = np.empty(list(map(_n_selected, kept, self.shape)), self.dtype)
        along, done = values.swapaxes(0, self._axis), 0
        for piece in self.pieces(kept) if values.size else ():
            if not np.can_cast(piece.dtype, self.dtype):
                raise ValueError(f"a file has {self._decoder.name!r} as {piece.dtype}, which does "
                                 f"not fit the dataset's {self.dtype}")
            length = piece.shape[self._axis]
            along[done:done + length] = piece.swapaxes(0, self._axis)
            done += length
        return values.reshape(tuple(itertools.compress(values.shape, is_axis)))
