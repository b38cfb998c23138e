"""Makes a Dataset without aligning and merging, since one file's variables fit together."""

from collections.abc import Callable
from typing import Any

import xarray


def _shallow_copy(variable: Any) -> Any:
    """Copies a variable without checking again that its parts fit together."""
    copy = object.__new__(type(variable))
    copy._dims, copy._data = variable._dims, variable._data
    copy._attrs, copy._encoding = dict(variable.attrs), dict(variable.encoding)
    return copy


class AwaitingIndexes(xarray.Dataset):  # type: ignore[misc]
    """A Dataset on its way through `open_dataset`, which ends by calling `set_close`.

    Before that, `open_dataset` assigns the indexes, and the general way to do so takes a third of
    an open.
    """

    __slots__ = ()

    def assign_coords(self, coords: Any = None, **others: Any) -> Any:
        if others or not self._is_only_indexed_by(coords):
            plain = self.copy()
            plain.__class__ = xarray.Dataset
            return plain.assign_coords(coords, **others)
        indexed = dict(coords.variables)
        variables = {
            name: indexed[name] if name in indexed else _shallow_copy(variable)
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
             coordinate_names: set[str], encoding: dict[str, Any],
             close: Callable[[], None]) -> Any:
    coordinates = {
        name: variable for name, variable in variables.items()
        if name in coordinate_names or variable.dims == (name,)
    }
    data = {name: variable for name, variable in variables.items() if name not in coordinates}
    # xarray has rules of its own for a variable that is named as a dimension, but is not its axis.
    dimensions = {name for variable in variables.values() for name in variable.dims}
    if dimensions.isdisjoint(data):
        return cls._construct_direct({**data, **coordinates}, set(coordinates), None, attributes,
                                     None, encoding, close)
    dataset = xarray.Dataset(data, xarray.Coordinates(coordinates, {}), attributes)
    dataset.encoding = encoding
    dataset.set_close(close)
    return dataset
