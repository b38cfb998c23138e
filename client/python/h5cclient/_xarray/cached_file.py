"""One version of a file, held open and read through the daemon."""

import os
from typing import Any

from .. import _core
from .._errors import status_of
from .._tree import Shape, read_tree
from .._values import Array
from . import real_library
from .dimensions import Model, Variable
from .handover import Doubt
from .stored_values import read_variable


class CachedFile:
    """`numbering` is how the model numbers made-up dimensions."""

    def __init__(self, path: bytes, *numbering: Any) -> None:
        self._path, self._handle = path, real_library.open_handle(path)
        self._linked: dict[str, tuple[_core.Handle, bytes]] = {}  # by a variable's path
        try:
            self.model = self._make_model(numbering)
            # Only netCDF4 settles a doubt: h5netcdf is no closer to netCDF-C than the model is.
            if self.model.doubts and real_library.has_netcdf4():
                raise Doubt(f"{os.fsdecode(path)}: {self.model.doubts[0]}")
            for variable in self.model.linked:
                file, name = self.model.locate(variable.path)
                self._linked[variable.path] = real_library.open_handle(file), name
        except BaseException:
            self.close()
            raise

    def _make_model(self, numbering: tuple[Any, ...]) -> Model:
        try:
            return Model(self._handle.name, read_tree(self._handle.name), *numbering)
        except OSError:
            if real_library.has_netcdf4():
                raise
        # A handle refuses some other files, such as the sources of an unlimited mapping.
        return Model(self._handle.path(), read_tree(self._handle.path()), *numbering)

    def read(self, group: tuple[str, ...], name: str, shape: Shape, key: tuple[Any, ...]) -> Array:
        """`shape` is the one that the key was made for."""
        variable = self.model.group(group).variables[name]
        if variable.shape != shape:
            raise Doubt(f"{name}: it has another shape since the file was last open")
        handle, stored_name = self._place_of(variable)
        try:
            return read_variable(handle.name, stored_name, variable, key)
        except (OSError, KeyError) as error:
            # A handle refuses external storage, and any source that it cannot hold.
            if not variable.item.has_sources or status_of(error) == _core.ERR_REWRITTEN:
                raise
        return self.read_by_path(group, name, key, _core.FILL_ABSENT)

    def read_by_path(self, group: tuple[str, ...], name: str, key: tuple[Any, ...],
                     flags: int = 0) -> Array:
        """Reads the held file as it is now, as libhdf5 would read on after a `touch`."""
        variable = self.model.group(group).variables[name]
        handle, stored_name = self._place_of(variable)
        # A loan is refused if the file cannot be the one that was opened.
        return handle.lend(lambda: read_variable(handle.path(), stored_name, variable, key, flags))

    def _place_of(self, variable: Variable) -> tuple[_core.Handle, bytes]:
        if variable.item.is_elsewhere:
            return self._linked[variable.path]
        return self._handle, variable.path.encode("utf-8", "surrogateescape")

    def hand_over(self) -> real_library.RealFile:
        return real_library.take_over(self._handle, self._path)

    def close(self) -> None:
        self._handle.close()
        for handle, _ in self._linked.values():
            handle.close()
