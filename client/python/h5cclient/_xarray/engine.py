"""`engine="h5cached"`: netCDF-4 and HDF5 files as the netcdf4 engine opens them."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendEntrypoint
from xarray.core.indexing import LazilyIndexedArray

from .._dtypes import Dtype
from .._survey import survey
from .assembly import AwaitingIndexes, assemble
from .decoding import decode
from .dimensions import Group, Model, Variable
from .lazy_array import StoredArray
from .netcdf_types import (
    encoded_dtype, filter_settings, padding_of, variable_dtype, visible_attributes,
)


class _OpenedFile:
    def __init__(self, filename: Any, group: str | None, phony_dims: str | None) -> None:
        if not isinstance(filename, (str, os.PathLike)) or "://" in os.fsdecode(filename):
            raise TypeError(f"the h5cached engine opens only paths, not {filename!r:.80}")
        if group is not None and not isinstance(group, str):
            raise ValueError("group must be a string or None")
        if phony_dims not in (None, "sort", "access"):
            raise ValueError(f"phony_dims must be 'sort' or 'access', not {phony_dims!r}")
        steps = [step for step in (group or "").split("/") if step]
        self._source = os.path.abspath(os.path.expanduser(os.fsdecode(filename)))
        self._path = os.fsencode(self._source)
        self._version, tree = survey(self._path)
        self._model = Model(tree, phony_dims, "/".join(["", *steps, ""]))
        self.start = self._model.root
        for step in steps:
            if step not in self.start.groups:
                raise OSError(f"group not found: {step}")
            self.start = self.start.groups[step]

    def dataset(self, cls: Any, group: Group, **decoders: Any) -> Any:
        variables = {
            name: self._variable(each, dtype) for name, each in group.variables.items()
            if (dtype := variable_dtype(each.item.type)) is not None
        }
        decoded, attributes, coordinates = decode(
            variables, visible_attributes(group.item, self._model.types), **decoders)
        unlimited = {dimension.name for dimension in group.dimensions if dimension.is_unlimited}
        return assemble(cls, decoded, attributes, coordinates, {"unlimited_dims": unlimited})

    def _variable(self, variable: Variable, dtype: Dtype) -> Any:
        item = variable.item
        names = tuple([dimension.name for dimension in variable.dimensions])
        shape = tuple([dimension.length for dimension in variable.dimensions])
        array = StoredArray(
            self._path, self._version, variable.path.encode("utf-8", "surrogateescape"), shape,
            dtype, item.shape, None if shape == item.shape else padding_of(item, dtype))
        attributes = visible_attributes(item, self._model.types)
        if dtype.kind == "S" and "_FillValue" in attributes:
            attributes["_FillValue"] = np.bytes_(attributes["_FillValue"])
        encoding = {
            "dtype": encoded_dtype(item.type, dtype, self._model.types),
            **filter_settings(item),
            "contiguous": item.chunk_shape is None,
            "chunksizes": item.chunk_shape,
        }
        if item.chunk_shape:
            encoding["preferred_chunks"] = dict(zip(names, item.chunk_shape))
        if "least_significant_digit" in attributes:
            encoding["least_significant_digit"] = attributes.pop("least_significant_digit")
        encoding["source"] = self._source
        encoding["original_shape"] = shape
        return xarray.Variable(names, LazilyIndexedArray(array), attributes, encoding, True)


class H5cachedBackendEntrypoint(BackendEntrypoint):  # type: ignore[misc]
    description = "Open netCDF-4 and HDF5 files through the h5cached daemon"
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Installing the package must not change how a program opens its files."""
        return False

    def open_dataset(
        self, filename_or_obj: Any, *, mask_and_scale: Any = True, decode_times: Any = True,
        concat_characters: Any = True, decode_coords: Any = True,
        drop_variables: str | Iterable[str] | None = None, use_cftime: Any = None,
        decode_timedelta: Any = None, group: str | None = None, phony_dims: str | None = None,
        lock: object = None,
    ) -> Any:
        file = _OpenedFile(filename_or_obj, group, phony_dims)
        return file.dataset(
            AwaitingIndexes, file.start, mask_and_scale=mask_and_scale, decode_times=decode_times,
            concat_characters=concat_characters, decode_coords=decode_coords,
            drop_variables=drop_variables, use_cftime=use_cftime, decode_timedelta=decode_timedelta)

    def open_groups_as_dict(
        self, filename_or_obj: Any, *, group: str | None = None, phony_dims: str | None = None,
        lock: object = None, **decoders: Any,
    ) -> dict[str, Any]:
        file = _OpenedFile(filename_or_obj, group, phony_dims)
        datasets = {}
        for each in file.start.walk():
            below = each.path[len(file.start.path):-1]
            name = (below or ".") if group else f"/{below}"
            datasets[name] = file.dataset(xarray.Dataset, each, **decoders)
        return datasets

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> Any:
        return xarray.DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))
