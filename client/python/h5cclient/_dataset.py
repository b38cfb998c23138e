"""Datasets."""

import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core, _views
from ._dimensions import DimensionManager, is_scale
from ._dtypes import Dtype, check_string_dtype, number_type, type_of
from ._elements import make_array
from ._info import UNLIMITED, describe_storage
from ._object import Object, closed_error
from ._selection import assign, fields_dtype, select, shape_after
from ._spaces import VDSmap, make_mapping
from ._values import Array, Empty

_ALL_ROWS = 2**64 - 1
_DEFLATE, _SHUFFLE, _FLETCHER32, _SZIP, _SCALE_OFFSET, _LZF = 1, 2, 3, 4, 6, 32000
_FILTERS_OF_H5PY = {_DEFLATE, _SHUFFLE, _FLETCHER32, _SZIP, _SCALE_OFFSET, _LZF}
_SZIP_ENTROPY_CODING = 4
_ITERATION_BYTES = 1 << 14  # small, since a row that is kept keeps its whole block alive


def _length(shape: tuple[int, ...] | None) -> int:
    if not shape:
        raise TypeError("a scalar or empty dataset has no length")
    return shape[0]


class Dataset(Object):
    """An array in a file, which indexing reads."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        opening = self._opening
        if opening.is_closed:
            raise closed_error()
        path, name = self._resolve() if self._links else (self._path, self._name)
        try:
            value = _core.read(path, name, key, opening.flags)
        except (KeyError, IndexError) as error:
            raise select(path, name, key).explain(error) from None
        return select(path, name, key).read(opening.flags) if value is NotImplemented else value

    @property
    def shape(self) -> Any:
        """A tuple, or None if the dataset is empty."""
        return self._info().shape

    @property
    def dtype(self) -> Dtype:
        return type_of(self._info().datatype).dtype

    @property
    def ndim(self) -> int:
        return len(self.shape or ())

    @property
    def size(self) -> Any:
        shape = self.shape
        return None if shape is None else math.prod(shape)

    @property
    def nbytes(self) -> int:
        return (self.size or 0) * self.dtype.itemsize

    @property
    def maxshape(self) -> tuple[int | None, ...] | None:
        info = self._info()
        lengths = tuple(None if length == UNLIMITED else length for length in info.max_shape)
        return None if info.shape is None else lengths

    @property
    def chunks(self) -> tuple[int, ...] | None:
        info = self._info()
        return info.chunk_shape if info.is_chunked else None

    @property
    def fillvalue(self) -> Any:
        info = self._info()
        return make_array(type_of(info.datatype), (1,), info.fill_value)[0]

    @property
    def is_virtual(self) -> bool:
        return self._info().is_virtual

    def virtual_sources(self) -> list[VDSmap]:
        storage = describe_storage(*self._where())
        if not storage.info.is_virtual:
            raise RuntimeError("the dataset is not virtual")
        return [make_mapping(storage.info, *mapping) for mapping in storage.mappings]

    @property
    def external(self) -> list[tuple[str, int, int]] | None:
        """The file, offset and size of each stretch of external storage."""
        stretches = describe_storage(*self._where()).stretches
        return [(os.fsdecode(file), offset, size) for file, offset, size in stretches] or None

    @property
    def dims(self) -> DimensionManager:
        return DimensionManager(self)

    @property
    def is_scale(self) -> bool:
        return is_scale(self)

    @property
    def filter_ids(self) -> tuple[int, ...]:
        return tuple(number for number, _ in describe_storage(*self._where()).filters)

    @property
    def filter_names(self) -> tuple[str, ...]:
        filters = describe_storage(*self._where()).filters
        return tuple(name.decode("utf-8", "surrogateescape") for _, name in filters)

    def _parameters(self, filter_id: int) -> list[int]:
        return memoryview(self._info().filters.get(filter_id, b"")).cast("I").tolist()

    @property
    def compression(self) -> str | None:
        names = {_DEFLATE: "gzip", _LZF: "lzf", _SZIP: "szip"}
        filters = self._info().filters
        other = "unknown" if filters.keys() - _FILTERS_OF_H5PY else None
        return next((name for number, name in names.items() if number in filters), other)

    @property
    def compression_opts(self) -> Any:
        level, szip = self._parameters(_DEFLATE), self._parameters(_SZIP)
        if szip and not level:
            return "ec" if szip[0] & _SZIP_ENTROPY_CODING else "nn", szip[1]
        return level[0] if level else None

    @property
    def shuffle(self) -> bool:
        return _SHUFFLE in self._info().filters

    @property
    def fletcher32(self) -> bool:
        return _FLETCHER32 in self._info().filters

    @property
    def scaleoffset(self) -> int | None:
        parameters = self._parameters(_SCALE_OFFSET)
        return parameters[1] if parameters else None

    def __len__(self) -> int:
        return _length(self.shape)

    len = __len__

    def __iter__(self) -> Iterator[Any]:
        info = self._info()
        length = _length(info.shape)
        row_bytes = math.prod((info.shape or ())[1:]) * type_of(info.datatype).dtype.itemsize
        step = max(_ITERATION_BYTES // max(row_bytes, 1), 1)
        blocks = (self._rows(at, min(at + step, length)) for at in range(0, length, step))
        return itertools.chain.from_iterable(blocks)

    def _rows(self, start: int, stop: int) -> Any:
        try:
            return self[start:stop]
        except OSError:  # a file that is being written may have only the first rows
            return (self[at] for at in range(start, stop))

    def __array__(self, dtype: npt.DTypeLike = None, copy: bool | None = None) -> Array:
        _views.refuse_no_copy(copy)
        value: Array | Empty = self[...] if dtype is None else self.astype(dtype)[...]
        if isinstance(value, Empty):
            raise TypeError("an empty dataset has no array")
        return value

    def astype(self, dtype: npt.DTypeLike) -> _views.View:
        """Indexing the result converts as h5py does: numbers out of range are clamped."""
        wanted = np.dtype(dtype)
        if wanted.kind == "T" and not check_string_dtype(self.dtype):
            raise TypeError(f"astype({wanted}) takes a dataset of strings")
        return _views.View(self, wanted, functools.partial(_views.read_converted, self, wanted))

    def asstr(self, encoding: str | None = None, errors: str = "strict") -> _views.View:
        """Indexing the result gives str instead of bytes."""
        string = check_string_dtype(self.dtype)
        if not string:
            raise TypeError("asstr() takes a dataset of strings")
        read = functools.partial(_views.read_text, self, encoding or string.encoding, errors)
        return _views.View(self, np.dtype(object), read)

    def fields(self, names: str | Iterable[str]) -> _views.View:
        """Indexing the result reads only these fields, or the values of one."""
        chosen = names if isinstance(names, str) else tuple(names)
        is_lone = isinstance(chosen, str)
        dtype = fields_dtype(self.dtype, (chosen,) if isinstance(chosen, str) else chosen, is_lone)
        return _views.View(self, dtype, functools.partial(_views.read_fields, self, chosen))

    def read_direct(self, dest: Array, source_sel: Any = None, dest_sel: Any = None) -> None:
        """Reads into an array of the caller's, converting to its dtype."""
        if not (dest.flags.c_contiguous and dest.flags.writeable):
            raise TypeError("the array must be C-contiguous and writable")
        source = ... if source_sel is None else source_sel
        target = ... if dest_sel is None else dest_sel
        if _core.is_basic(source) and _core.is_basic(target) and self._fill(dest[target], source):
            return
        value = self.astype(dest.dtype)[source]
        if isinstance(value, Empty):
            raise TypeError("an empty dataset has no array")
        try:
            assign(dest, target, value, self.dtype)
        except ValueError as error:
            raise TypeError(*error.args) from None

    def _fill(self, target: Any, key: Any) -> bool:
        """Reads with no copy, if the target has the very layout of the result."""
        info = self._info()
        kind = type_of(info.datatype)
        if not (isinstance(target, np.ndarray) and target.flags.c_contiguous and info.shape):
            return False
        number = number_type(target.dtype) if kind.number and target.dtype.isnative else 0
        if not number and not (kind.is_as_stored and kind.dtype == target.dtype):
            return False
        try:
            if shape_after(info.shape, key) != target.shape:
                return False
            out = target.reshape(-1).view(np.uint8)
            shape, datatype = _core.read(
                *self._where(), key, self._opening.flags, None, None, number, None, 0, out
            )
        except (KeyError, IndexError):
            return False
        # The file may have been replaced since it was described.
        return bool(shape == target.shape and (number or type_of(datatype).dtype == target.dtype))

    def iter_chunks(self, sel: Any = None) -> Iterator[tuple[slice, ...]]:
        """The part of each chunk that lies in a box of slices, by default the whole dataset."""
        info = self._info()
        shape, chunks = info.shape, info.chunk_shape
        if not (info.is_chunked and shape):
            raise TypeError("the dataset is not chunked")
        box = (sel,) if isinstance(sel, slice) else sel or (slice(None),) * len(shape)
        axes = []
        for part, length, step in zip(box, shape, chunks, strict=True):
            start, stop, _ = part.indices(length)
            if start >= stop:
                return iter(())
            firsts = range(start - start % step, stop, step)
            axes.append([slice(max(at, start), min(at + step, stop), 1) for at in firsts])
        return itertools.product(*axes)

    def map(self, rows: slice | None = None) -> Array:
        """A read-only array over the file itself, for a contiguous dataset or some of its rows.

        The array shows later writes, and touching it after the file was truncated raises SIGBUS.
        Ask `h5cclient.is_current` after using it.
        """
        whole = self.shape
        if whole is None:
            raise TypeError("an empty dataset has no array")
        first, count = 0, _ALL_ROWS
        if rows is not None:
            chosen = range(_length(whole))[rows]
            if chosen.step != 1:
                raise ValueError("the rows of a mapping must be adjacent")
            first, count = chosen.start, len(chosen)
        datatype, shape, block = _core.map(*self._where(), first, count)
        kind = type_of(datatype)
        is_bool = kind.dtype == bool and kind.size == 1
        return np.ndarray(shape, kind.dtype if kind.is_as_stored or is_bool else kind.stored, block)

    def refresh(self) -> None:
        """Does nothing, since every read and every property is current."""

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 dataset>"
        return f'<HDF5 dataset {self._last_name()}: shape {self.shape}, type "{self.dtype.str}">'

    __setitem__ = resize = write_direct = make_scale = Object._refuse_to_write


def is_current(mapped: Array) -> bool:
    """Whether the path still names the version of the file that `Dataset.map` mapped."""
    owner: object = mapped
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return _core.is_current(owner)
