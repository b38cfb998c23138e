"""One group's variables and attributes as the netcdf4 engine presents them, and their Dataset."""

from typing import Any

import numpy as np
import xarray
from xarray.backends import AbstractDataStore, StoreBackendEntrypoint
from xarray.core.indexing import LazilyIndexedArray

from .._dtypes import Dtype
from .dimensions import Group, Model, Variable
from .lazy_array import LazyArray
from .managed_file import ManagedFile
from .netcdf_types import encoded_dtype, filter_settings, variable_dtype, visible_attributes
from .releases import allows_shortcuts


class GroupStore(AbstractDataStore):  # type: ignore[misc]
    def __init__(self, file: ManagedFile, model: Model, group: Group) -> None:
        self._file, self._types, self._group = file, model.types, group

    def dataset(self, decoders: dict[str, Any], is_alone: bool) -> Any:
        """Set `is_alone` if the Dataset goes back to `open_dataset`, and not into a tree."""
        if allows_shortcuts():
            from .shortcuts import quick_dataset

            return quick_dataset(self, decoders, self._file.close, is_alone)
        dataset = StoreBackendEntrypoint().open_dataset(self, **decoders)
        dataset.set_close(self._file.close)  # the store would be pickled with it otherwise
        return dataset

    def get_variables(self) -> dict[str, Any]:
        return {
            name: self._variable(name, each, dtype) for name, each in self._group.variables.items()
            if (dtype := variable_dtype(each.item.type)) is not None
        }

    def get_attrs(self) -> dict[str, Any]:
        return visible_attributes(self._group.item, self._types)

    def get_encoding(self) -> dict[str, Any]:
        dimensions = self._group.dimensions
        return {"unlimited_dims": {each.name for each in dimensions if each.is_unlimited}}

    def _variable(self, name: str, variable: Variable, dtype: Dtype) -> Any:
        item, shape = variable.item, variable.shape
        names = tuple([dimension.name for dimension in variable.dimensions])
        array = LazyArray(self._file, self._group.steps, name, shape, dtype)
        attributes = visible_attributes(item, self._types)
        if dtype.kind == "S" and "_FillValue" in attributes:
            attributes["_FillValue"] = np.bytes_(attributes["_FillValue"])
        encoding = {
            "dtype": encoded_dtype(item.type, dtype, self._types),
            **filter_settings(item),
            "contiguous": item.chunk_shape is None,
            "chunksizes": item.chunk_shape,
        }
        if item.chunk_shape:
            encoding["preferred_chunks"] = dict(zip(names, item.chunk_shape))
        if "least_significant_digit" in attributes:
            encoding["least_significant_digit"] = attributes.pop("least_significant_digit")
        encoding["source"] = self._file.path
        encoding["original_shape"] = shape
        return xarray.Variable(names, LazilyIndexedArray(array), attributes, encoding, True)
