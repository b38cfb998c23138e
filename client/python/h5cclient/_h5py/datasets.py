"""Datasets."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from h5py import h5s

from .. import _core
from .._dataset import Dataset
from .._dtypes import Class, type_of
from .._elements import make_array
from .._info import UNLIMITED, Info
from .._values import Array
from . import classes
from .classes import dataset
from .failures import raise_if_final
from .handles import ALL_SOURCES
from .handover import closed_samples, leave_to_h5py, share_sources
from .objects import as_package_object, info, where
from .patches import answers, replaces
from .values import adopt

_CREATION, _WAS_READ = "_h5c_creation", "_h5c_was_read"  # only plain numbers set the second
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


def _finish(self: Any, value: Any, key: Any, dtype: Any) -> Any:
    """Also caches shape and type where h5py would: in any read but that of plain numbers."""
    is_numbers = isinstance(value, (np.ndarray, np.number)) and value.dtype.kind in "fiu" and not (
        value.dtype.metadata or dtype is not None or getattr(key, "ndim", 0) > 1)
    items = key if type(key) is tuple else (key,)
    if not is_numbers or str in map(type, items) or not (
        value.ndim or any(item is not ... for item in items)
    ):
        self.size, self.dtype
    else:
        self._h5c_was_read = True
    return adopt(value, where(self)[0])


def _select(self: Any, key: Any, dtype: Any) -> Any:
    _check_key(key)
    if dtype is not None:
        _check_conversion(self, np.dtype(dtype))
        return as_package_object(Dataset, self).astype(dtype)[key]
    value = _read(*where(self), key, 0)
    return as_package_object(Dataset, self)[key] if value is NotImplemented else value


@replaces(classes.Dataset, "__getitem__")
def _getitem(original: Callable[..., Any]) -> Callable[..., Any]:
    def getitem(self: Any, args: Any, new_dtype: Any = None) -> Any:
        place = self._h5c_place
        if place is not None and (file := place[0].name) is not None:
            try:
                if new_dtype is not None or not (args is ... or type(args) is int):
                    return _finish(self, _select(self, args, new_dtype), args, new_dtype)
                value = _read(file, place[1], args, 0)
                if not (type(value) is np.ndarray and value.dtype.kind in "fiu" and value.ndim
                        and value.base is None):
                    return _finish(self, value, args, None)
                self._h5c_was_read = True
                return value
            except Exception as error:
                raise_if_final(error, place)
                if isinstance(error, OSError):  # it would recur, as with a missing filter
                    leave_to_h5py(self)
        elif _WAS_READ in self.__dict__ and not self:  # h5py's error depends on what it has kept
            return original(closed_samples()[1], ...)
        return original(self, args, new_dtype)

    return getitem


@replaces(getattr(dataset, "AstypeWrapper", object), "__enter__")
def _enter_astype(original: Callable[..., Any]) -> Callable[..., Any]:
    """In older releases, `with astype` changes what all reads of the dataset give."""

    def enter(self: Any) -> Any:
        if self._dset._h5c_place is not None:
            leave_to_h5py(self._dset)
        return original(self)

    return enter


@replaces(classes.Dataset, "__init__")
def _init(original: Callable[..., None]) -> Callable[..., None]:
    def init(self: Any, *arguments: Any, **options: Any) -> None:
        original(self, *arguments, **options)
        if ALL_SOURCES:
            share_sources()

    return init


@replaces(classes.Dataset, "refresh")
def _refresh(original: Callable[..., None]) -> Callable[..., None]:
    def refresh(self: Any) -> None:
        if self._h5c_place is not None:
            leave_to_h5py(self)
        original(self)

    return refresh


@answers(classes.Dataset, "read_direct")
def _read_direct(self: Any, dest: Array, source_sel: Any = None, dest_sel: Any = None) -> None:
    for key in source_sel, dest_sel:
        if key is not None:
            _check_key(key)
    if type(dest) is not np.ndarray or not _core.is_basic(() if dest_sel is None else dest_sel):
        raise NotImplementedError
    # Where the fill time is "never", libhdf5 leaves parts of the array as they are.
    if self._is_empty or info(self).never_fills or not np.size(dest[dest_sel or ...]):
        raise NotImplementedError
    self.shape  # h5py caches the shape here
    if dest.dtype.hasobject and dest.dtype is self.dtype and source_sel is dest_sel is None:
        if dest.shape != self.shape:
            raise NotImplementedError
        dest[...] = self[...]
        return
    _check_conversion(self, dest.dtype)
    as_package_object(Dataset, self).read_direct(dest, source_sel, dest_sel)


@answers(classes.Dataset, "shape")
def _shape(self: Any) -> Any:
    return self._cache_props.setdefault("shape", info(self).shape)


@answers(classes.Dataset, "_is_empty", _WAS_READ)
def _is_empty(self: Any) -> bool:
    if _WAS_READ in vars(self):
        return False
    shape = info(self).shape
    self._extent_type = h5s.NULL if shape is None else h5s.SIMPLE if shape else h5s.SCALAR
    return shape is None


def _creation(self: Any) -> Info:
    """Describes the dataset, and keeps the result, as h5py keeps the creation property list."""
    known = self._h5c_creation = info(self)
    return known


def remember_creation(self: Any) -> None:
    """Keeps a dataset's creation properties before its file is closed. Ignores other objects."""
    if isinstance(self, classes.Dataset) and "_id" not in vars(self):
        with contextlib.suppress(OSError, ValueError):
            _creation(self)


answers(classes.Dataset, "ndim")(lambda self: len(info(self).shape or ()))
answers(classes.Dataset, "is_virtual", _CREATION)(lambda self: _creation(self).is_virtual)
answers(classes.Dataset, "filter_ids", _CREATION)(lambda self: tuple(_creation(self).filters))
answers(classes.Dataset, "is_scale")(lambda self: as_package_object(Dataset, self).is_scale)


@answers(classes.Dataset, "chunks", _CREATION)
def _chunks(self: Any) -> tuple[int, ...] | None:
    return info(self).chunk_shape if _creation(self).is_chunked else None


@answers(classes.Dataset, "maxshape")
def _maxshape(self: Any) -> tuple[int | None, ...] | None:
    lengths = tuple(None if length == UNLIMITED else length for length in info(self).max_shape)
    return None if info(self).shape is None else lengths


@answers(classes.Dataset, "fillvalue", _CREATION)
def _fillvalue(self: Any) -> Any:
    if self.dtype.kind not in "iuf":
        raise NotImplementedError
    return make_array(type_of(info(self).datatype), (1,), _creation(self).fill_value)[0]


@answers(classes.Dataset, "_filters", _CREATION)
def _filters(self: Any) -> dict[str, Any]:
    """h5py computes `compression`, `shuffle` and similar properties from this."""
    return {
        _FILTER_NAMES[number]: memoryview(parameters).cast("I")[0] if number == _DEFLATE else None
        for number, parameters in _creation(self).filters.items()
    }
