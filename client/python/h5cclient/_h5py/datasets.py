"""Datasets."""

from collections.abc import Callable
from typing import Any

import h5py
import numpy as np

from .. import _core
from .._dataset import Dataset
from .._dtypes import Class, type_of
from .._values import Array
from .objects import info, twin, where
from .patches import FAILURES, answers, raise_if_final, replaces
from .values import adopt

_FLAGS = _core.FILL_MISSING
_UNLIMITED = 2**64 - 1
_DEFLATE = 1
_FILTER_NAMES = {_DEFLATE: "gzip", 2: "shuffle", 3: "fletcher32", 32000: "lzf"}
_read = _core.read


def _check_key(key: Any) -> None:
    """The package takes more than h5py does: steps back, and lists in any order."""
    for item in key if type(key) is tuple else (key,):
        if type(item) is slice:
            is_known = item.step is None or item.step > 0
        elif isinstance(item, (list, np.ndarray)):
            listed = np.asarray(item)
            is_known = listed.size > 0 and (
                listed.dtype == bool and listed is item or
                listed.ndim == 1 and listed.dtype.kind in "iu" and listed[0] >= 0
                and bool((listed[1:] > listed[:-1]).all()))
        else:
            is_known = type(item) in (int, str) or item is ... or isinstance(item, np.integer)
        if not is_known:
            raise NotImplementedError


def _check_conversion(self: Any, dtype: Any) -> None:
    stored = type_of(info(self).datatype)
    own = stored.dtype
    if info(self).shape is None or (stored.kind == Class.BITFIELD and own != dtype):
        raise NotImplementedError
    is_subset = own.names and dtype.names and all(
        name in own.names and own[name] == dtype[name] for name in dtype.names)
    is_plain = own.kind in "iuf" and dtype.kind in "iuf" and not (own.metadata or dtype.metadata)
    if not (is_plain or dtype.kind == "T" or not own.hasobject and (is_subset or own == dtype)):
        raise NotImplementedError


def _select(self: Any, key: Any, dtype: Any) -> Any:
    _check_key(key)
    file, name = where(self)
    if dtype is None:
        value = _read(file, name, key, _FLAGS)
        return adopt(twin(Dataset, self)[key] if value is NotImplemented else value, file)
    _check_conversion(self, np.dtype(dtype))
    return adopt(twin(Dataset, self).astype(dtype)[key], file)


@replaces(h5py.Dataset, "__getitem__")
def _getitem(original: Callable[..., Any]) -> Callable[..., Any]:
    def getitem(self: Any, args: Any, new_dtype: Any = None) -> Any:
        place = self._place
        if place is not None and (file := place[0].name) is not None:
            try:
                if new_dtype is not None or not (args is ... or type(args) is int):
                    return _select(self, args, new_dtype)
                value = _read(file, place[1], args, _FLAGS)
                is_plain = type(value) is np.ndarray and value.dtype.kind in "fiu"
                return value if is_plain else adopt(value, file)
            except FAILURES as error:
                raise_if_final(error)
                if isinstance(error, OSError):  # as for a filter that only this process has
                    self._id, self._dxpl  # which needs the place
                    self._place = None
        return original(self, args, new_dtype)

    return getitem


@answers(h5py.Dataset, "read_direct")
def _read_direct(self: Any, dest: Array, source_sel: Any = None, dest_sel: Any = None) -> None:
    for key in source_sel, dest_sel:
        if key is not None:
            _check_key(key)
    if type(dest) is not np.ndarray or not _core.is_basic(() if dest_sel is None else dest_sel):
        raise NotImplementedError
    if dest.dtype.hasobject and dest.dtype is self.dtype and source_sel is dest_sel is None:
        if dest.shape != self.shape:
            raise NotImplementedError
        dest[...] = self[...]
        return
    _check_conversion(self, dest.dtype)
    twin(Dataset, self).read_direct(dest, source_sel, dest_sel)


answers(h5py.Dataset, "shape")(lambda self: info(self).shape)
answers(h5py.Dataset, "ndim")(lambda self: len(info(self).shape or ()))
answers(h5py.Dataset, "is_virtual")(lambda self: info(self).is_virtual)
answers(h5py.Dataset, "_is_empty")(lambda self: info(self).shape is None)
answers(h5py.Dataset, "filter_ids")(lambda self: tuple(info(self).filters))
answers(h5py.Dataset, "is_scale")(lambda self: twin(Dataset, self).is_scale)


@answers(h5py.Dataset, "chunks")
def _chunks(self: Any) -> tuple[int, ...] | None:
    return info(self).chunk_shape if info(self).is_chunked else None


@answers(h5py.Dataset, "maxshape")
def _maxshape(self: Any) -> tuple[int | None, ...] | None:
    lengths = tuple(None if length == _UNLIMITED else length for length in info(self).max_shape)
    return None if info(self).shape is None else lengths


@answers(h5py.Dataset, "fillvalue")
def _fillvalue(self: Any) -> Any:
    if type_of(info(self).datatype).dtype.kind not in "iuf":
        raise NotImplementedError
    return twin(Dataset, self).fillvalue


@answers(h5py.Dataset, "_filters")
def _filters(self: Any) -> dict[str, Any]:
    """What `compression`, `shuffle` and their kin go by."""
    return {
        _FILTER_NAMES[number]: memoryview(parameters).cast("I")[0] if number == _DEFLATE else None
        for number, parameters in info(self).filters.items()
    }
