"""The real library: netCDF4, else h5netcdf. Either may be missing, and so may both."""

import functools
import importlib
import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from xarray.backends import list_engines

from .. import _core
from .._dtypes import Dtype
from .._values import Array
from .handover import Doubt
from .netcdf_types import as_netcdf

# The options of the netcdf4 engine alone, with the values at which they change nothing.
NETCDF4_DEFAULTS = {
    "mode": "r", "format": "NETCDF4", "clobber": True, "diskless": False, "persist": False,
    "auto_complex": None, "autoclose": False,
}
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


@functools.cache
def _module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError):  # ValueError if it was built for another NumPy
        return None


def has_netcdf4() -> bool:
    return _module("netCDF4") is not None


def _has_h5netcdf() -> bool:
    return _module("h5netcdf") is not None and _module("h5py") is not None


def is_installed() -> bool:
    return has_netcdf4() or _has_h5netcdf()


@functools.cache
def watch() -> bool | str:
    """Whether libhdf5 locks files, or why it cannot be watched. The first call enters libhdf5."""
    extension = _module("netCDF4._netCDF4") or _module("h5py.defs")
    if extension is None:
        return os.environ.get("HDF5_USE_FILE_LOCKING") not in ("FALSE", "0")
    try:
        return _core.watch(os.fsencode(extension.__file__))
    except OSError as error:
        return str(error)


def open_handle(path: bytes) -> _core.Handle:
    """Holds the file, which the program's libhdf5 then treats as one that it has open."""
    locks = watch()
    if isinstance(locks, str):
        raise Doubt(locks)
    return _core.Handle(path, locks)


def find_engine(method: str, target: Any, options: dict[str, Any]) -> Callable[[], Any] | None:
    """Binds the call to the first of xarray's own engines that can take it."""
    engines, options = list_engines(), dict(options)
    phony_dims = options.pop("phony_dims", None)

    def call(engine: str, given: dict[str, Any]) -> Callable[[], Any]:
        return functools.partial(getattr(engines[engine], method), target, **given)

    netcdf4 = call("netcdf4", options) if has_netcdf4() else None
    needs_netcdf4 = any(options.pop(name, default) != default
                        for name, default in NETCDF4_DEFAULTS.items())
    suits_netcdf4 = netcdf4 and (
        isinstance(target, (str, os.PathLike)) or _is_for(engines["netcdf4"], target))
    if needs_netcdf4 or (suits_netcdf4 and not phony_dims):
        return netcdf4
    if _has_h5netcdf() and _is_for(engines["h5netcdf"], target):
        return call("h5netcdf", {**options, "phony_dims": phony_dims or "sort"})
    if (not suits_netcdf4 and method == "open_dataset" and "scipy" in engines
            and _is_for(engines["scipy"], target)):
        return call("scipy", options)
    return netcdf4


def _is_for(engine: Any, target: Any) -> bool:
    try:
        return bool(engine.guess_can_open(target))
    except OSError:  # the engine will raise the same error when it opens the file
        return True


class RealFile:
    """A file that is open in the real library. Use it only under xarray's lock."""

    def __init__(self, path: str) -> None:
        if has_netcdf4():
            self._root = _module("netCDF4").Dataset(path)
        else:
            self._root = _module("h5netcdf").File(
                path, "r", phony_dims="sort", decode_vlen_strings=False)

    def read(self, group: tuple[str, ...], name: str, key: tuple[Any, ...], dtype: Dtype) -> Array:
        holder = self._root
        for step in group:
            holder = holder.groups[step]
        variable = holder.variables[name]
        if not has_netcdf4():
            return as_netcdf(np.asarray(variable[key]), dtype)
        variable.set_auto_maskandscale(False)
        variable.set_auto_chartostring(False)
        values: Array = variable[key]
        return values

    def close(self) -> None:
        self._root.close()


def take_over(handle: _core.Handle, path: bytes) -> RealFile:
    """Opens the held file in the real library, whatever has become of its name and mode."""
    if not has_netcdf4():  # libhdf5 then seeks other files beside the path that was opened
        return handle.lend(lambda: RealFile(os.fsdecode(path)))
    # netCDF-C opens and closes the name itself, only to read the signature. That needs a right to
    # the file, and would drop the program's fcntl locks on it. So netCDF-C gets a temporary file
    # with the signature, and libhdf5 gets the held descriptor.
    try:
        signature = tempfile.NamedTemporaryFile(buffering=0)
        signature.write(_HDF5_SIGNATURE.ljust(512, b"\0"))
    except OSError:
        return handle.lend(lambda: RealFile(os.fsdecode(handle.path())))
    with signature:
        return handle.lend(lambda: RealFile(signature.name))
