"""Makes a Dataset without aligning and merging, since one file's variables fit together."""

import inspect
from typing import Any

import xarray

_XARRAY_ADDS_INDEXES = "create_default_indexes" in inspect.signature(xarray.open_dataset).parameters


def _close_nothing() -> None:
    """open_mfdataset calls every dataset's closer."""


class AwaitingIndexes(xarray.Dataset):  # type: ignore[misc]
    """A Dataset on its way through `open_dataset`, which ends by calling `set_close`.

    Before that it assigns the indexes, and the general way to do so takes a third of an open.
    """

    __slots__ = ()

    def assign_coords(self, coords: Any = None, **others: Any) -> Any:
        if others or not self._is_only_indexed_by(coords):
            plain = self.copy()
            plain.__class__ = xarray.Dataset
            return plain.assign_coords(coords, **others)
        variables = {
            name: coords.variables[name] if name in coords else variable.copy(deep=False)
            for name, variable in self._variables.items()
        }
        return xarray.Dataset._construct_direct(
            variables, set(self._coord_names), dict(self._dims), dict(self.attrs),
            dict(coords.xindexes), dict(self.encoding))

    def _is_only_indexed_by(self, coords: Any) -> bool:
        return isinstance(coords, xarray.Coordinates) and not self._indexes and all(
            name in self._coord_names and variable.sizes == self._variables[name].sizes
            for name, variable in coords.variables.items())

    def set_close(self, close: Any) -> None:
        super().set_close(close)
        self.__class__ = xarray.Dataset


def assemble(cls: Any, variables: dict[str, Any], attributes: dict[str, Any],
             coordinate_names: set[str], encoding: dict[str, Any]) -> Any:
    coordinates = {
        name: variable for name, variable in variables.items()
        if name in coordinate_names or variable.dims == (name,)
    }
    data = {name: variable for name, variable in variables.items() if name not in coordinates}
    # xarray has rules of its own for a variable that is named as a dimension, but is not its axis.
    dimensions = {name for variable in variables.values() for name in variable.dims}
    if _XARRAY_ADDS_INDEXES and dimensions.isdisjoint(data):
        return cls._construct_direct({**data, **coordinates}, set(coordinates), None, attributes,
                                     None, encoding, _close_nothing)
    indexes: dict[str, Any] | None = {} if _XARRAY_ADDS_INDEXES else None
    dataset = xarray.Dataset(data, xarray.Coordinates(coordinates, indexes), attributes)
    dataset.encoding = encoding
    dataset.set_close(_close_nothing)
    return dataset
