"""Opens a series as xarray's nested combine would, with no Python object for each file's variables.

The first file is opened as usual, and gives the attributes and the variables that are not joined.
"""

import functools
import glob
import importlib.util
import os
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray
from xarray.backends import CachingFileManager
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK
from xarray.core import indexing

from ..._dtypes import Dtype
from .. import real_library
from ..engine import H5cachedBackendEntrypoint
from ..handover import Doubt, cached_else_real
from ..opening import DECODERS, local_path
from .batches import read_stored
from .coding import Decoder
from .joined_array import JoinedArray
from .members import Member, Stored, require_fit, survey
from .tasks import default_chunks

_NESTED = {"data_vars": "minimal", "coords": "minimal", "compat": "override",
           "combine_attrs": "override"}
_FEW_DATES = 4096  # in a file. More are left unread, and must decode as the first file's do.
_COMPARED_ELEMENTS = 1 << 22


def open_series(paths: Any, concat_dim: Any, chunks: Any, options: dict[str, Any]) -> Any:
    if isinstance(paths, (str, os.PathLike)):
        pattern = os.path.expanduser(paths)
        paths = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern))
    if not (paths := list(paths)):
        raise OSError("no files to open")
    if chunks == "auto" and not importlib.util.find_spec("dask"):
        chunks = None
    by_xarray = functools.partial(_combine_by_xarray, paths, concat_dim, chunks, options)
    if not isinstance(concat_dim, str) or options.keys() - DECODERS - {"group"}:
        return by_xarray()
    try:
        files = [os.fsencode(local_path(path)) for path in paths]
    except Doubt:
        return by_xarray()
    members = survey(files, options.get("group"))
    dropped = options.get("drop_variables")
    require_fit(members, concat_dim,
                {dropped} if isinstance(dropped, str) else set([] if dropped is None else dropped))
    return cached_else_real(functools.partial(_join, members, concat_dim, chunks, options),
                            lambda: by_xarray)


def _close_all(files: list[Any]) -> None:
    for file in files:
        file.close()


def _combine_by_xarray(paths: list[Any], concat_dim: Any, chunks: Any,
                       options: dict[str, Any]) -> Any:
    options = {"engine": H5cachedBackendEntrypoint, **options}
    if chunks is not None:
        dataset = xarray.open_mfdataset(paths, combine="nested", concat_dim=concat_dim,
                                        **{**_NESTED, **options})
        return dataset if chunks == "auto" else _keeping_close(dataset.chunk(chunks), dataset.close)
    parts = [xarray.open_dataset(path, **options) for path in paths]
    return _keeping_close(xarray.combine_nested(parts, concat_dim, **_NESTED),
                          functools.partial(_close_all, parts))


def _keeping_close(dataset: Any, close: Any) -> Any:
    dataset.set_close(close)
    return dataset


def _open_handle(path: bytes, mode: str) -> Any:
    return real_library.open_handle(path)


def _hold(members: list[Member], held: list[Any]) -> None:
    """Holds as many files as xarray would, so that `to_netcdf` cannot overwrite its own input."""
    n = xarray.get_options()["file_cache_maxsize"] - len(held)
    for member in members[max(len(members) - n, 1):]:
        if any(each.dataset for each in member.contents.variables.values()):
            held.append(CachingFileManager(_open_handle, member.path, mode="r",
                                           lock=NETCDF4_PYTHON_LOCK))
            held[-1].acquire()
        else:
            held.append(xarray.open_dataset(os.fsdecode(member.path), decode_cf=False,
                                            engine=H5cachedBackendEntrypoint))


def _join(members: list[Member], concat_dim: str, chunks: Any, options: dict[str, Any]) -> Any:
    first = xarray.open_dataset(os.fsdecode(members[0].path), engine=H5cachedBackendEntrypoint,
                                **options)
    held = [first]
    try:
        dataset = _joined_dataset(first, members, concat_dim, options)
        _hold(members, held)
        if chunks is not None:
            dataset = _chunked(dataset, members, concat_dim, chunks)
    except BaseException:
        _close_all(held)
        raise
    return _keeping_close(dataset, functools.partial(_close_all, held))


def _distinct(members: list[Member], name: str) -> list[Stored]:
    return list({id(each := member.contents.variables[name]): each for member in members}.values())


def _joined_dataset(first: Any, members: list[Member], concat_dim: str,
                    options: dict[str, Any]) -> Any:
    if concat_dim not in first.dims or len({each.contents.roles for each in members}) > 1:
        raise Doubt(f"{concat_dim} is no dimension, or the files have other coordinates")
    variables = {}
    for name, model in first.variables.items():
        stored = _distinct(members, name)
        if len({(each.dims, each.roles, each.shape[model.ndim:]) for each in stored}) > 1:
            raise Doubt(f"{name} has other axes or coordinates in some file")
        if concat_dim in model.dims:
            decoder = Decoder(name, options, len(stored[0].dims) > model.ndim)
            array = JoinedArray(members, options.get("group"), decoder, model,
                                model.get_axis_num(concat_dim))
            model = xarray.Variable(model.dims, _data_of(array, decoder, stored, concat_dim),
                                    model.attrs, model.encoding, fastpath=True)
        elif name in first.xindexes:
            _require_same_index(members, options.get("group"), name, model.size)
        variables[name] = model
    coordinates = {name: variables.pop(name) for name in first.coords}
    dataset = xarray.Dataset(variables, coordinates, first.attrs)
    dataset.encoding = first.encoding
    return dataset


def _common_dtype(dtypes: set[Dtype]) -> Dtype:
    kinds = {dtype.kind for dtype in dtypes}
    if len(dtypes) > 1 and not kinds <= set("iuf") and kinds != {"U"}:
        raise Doubt(f"the files decode to {dtypes}")
    return np.result_type(*dtypes)


def _data_of(array: JoinedArray, decoder: Decoder, stored: list[Stored], concat_dim: str) -> Any:
    """Reads at once what xarray would: an index, and whatever gets its dtype from its values."""
    codings = {each.coding.kind: each.coding for each in stored}.values()
    if (stored[0].dims.count(concat_dim) > 1 or 0 in array.lengths
            or any(each.dtype.kind not in "biufSOU" or each.dtype.metadata and
                   "element_type" not in each.dtype.metadata for each in codings)):
        raise Doubt(f"{decoder.name} has an unusual shape or type")
    dates = {each.attributes.get("calendar") if each.has_dates else False for each in codings}
    if (decoder.name == concat_dim or any(each.dtype.kind in "OU" for each in codings)
            or (dates != {False} and array.size <= _FEW_DATES * len(array.lengths))):
        pieces = list(array.pieces())
        return np.concatenate(pieces, stored[0].dims.index(concat_dim),
                              dtype=_common_dtype({piece.dtype for piece in pieces}))
    if dates == {False}:
        shape = (1,) * array.ndim + stored[0].shape[array.ndim:]
        array.dtype = _common_dtype({
            decoder.decode(np.zeros(shape, each.dtype), each).dtype for each in codings})
    elif len(dates) > 1:
        raise Doubt(f"{decoder.name} has other calendars in some files")
    lazy = indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(array))
    return indexing.MemoryCachedArray(lazy)


def _require_same_index(members: list[Member], group: str | None, name: str, size: int) -> None:
    """xarray aligns files whose labels differ."""
    n, seen = max(_COMPARED_ELEMENTS // max(size, 1), 1), set()
    key = (slice(None),) * len(members[0].contents.variables[name].dims)
    for start in range(0, len(members), n):
        batch = members[start:start + n]
        for values, coding in read_stored(batch, group, name, [key] * len(batch)):
            is_text = values.dtype.kind in "OU"
            seen.add(tuple(values.tolist()) if is_text else (coding.key, values.tobytes()))
            if len(seen) > 1:
                raise Doubt(f"the files have other values of {name}")


def _chunked(dataset: Any, members: list[Member], concat_dim: str, chunks: Any) -> Any:
    if chunks == "auto" or isinstance(chunks, Mapping):
        name, largest = max(
            ((name, each) for name, each in dataset.variables.items() if concat_dim in each.dims),
            key=lambda item: int(item[1].nbytes))
        axis = largest.get_axis_num(concat_dim)
        lengths = [each.contents.variables[name].shape[axis] for each in members]
        chunks = {**default_chunks(largest, concat_dim, lengths),
                  **({} if chunks == "auto" else chunks)}
    # Dask would otherwise pickle and hash the list of files for each variable.
    return dataset.chunk(chunks, name_prefix="h5cached-", token=uuid.uuid4().hex)
