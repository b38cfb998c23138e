"""Takes a program's steps with xarray, which reads with the engine h5cached or netcdf4."""

import gc
import importlib
import os
import pickle
import sys
import tempfile

import dask
import numpy as np
import xarray as xr

from common_driver import HOARD_SIZE, ROWS, CommonDriver, told
from support import harness

# Without xarray's own cache, as a rule, so that each read reaches the engine.
OPTIONS = {"cached": {"cache": True}, "dask": {"chunks": {}}, "raw": {"decode_cf": False},
           "mode r": {"mode": "r"}, "group": {"group": "group"}}


def fresh_dataset(number):
    return xr.Dataset({"added": (["side"], np.full(3, number))}, attrs={"number": number})


def rehearse(engine):
    """Returns the modules that a program comes to import."""
    with tempfile.TemporaryDirectory() as folder:
        fresh_dataset(0).assign_coords(side=[1, 2, 3]).to_netcdf(path := f"{folder}/first.nc")
        with xr.open_dataset(path, engine=engine, chunks={}) as dataset:
            dataset.to_netcdf(f"{folder}/second.nc")
        xr.open_datatree(path, engine=engine).close()
    return list(sys.modules)


class Driver(CommonDriver):
    def __init__(self, is_cached):
        super().__init__()
        self._engine = "h5cached" if is_cached else "netcdf4"
        dask.config.set(scheduler="synchronous")
        rehearse("netcdf4")
        # In a child, so that programs do not inherit a connection to the daemon.
        for module in harness.Child(lambda: rehearse(self._engine)).result():
            if module not in sys.modules:
                importlib.import_module(module)

    def tidy(self):
        """xarray and netCDF4 make cycles, so it is the collector that closes a dropped file."""
        gc.collect()

    def _open(self, path, way=None):
        opener = xr.open_datatree if way == "tree" else xr.open_dataset
        return opener(path, engine=self._engine, **{"cache": False, **OPTIONS.get(way, {})})

    def open(self, variable, path, _, way=None):
        self.kept[variable] = self._open(path, way)

    def lookup(self, variable, parent, name, way=None):
        found = self.kept[parent][name]
        if way:
            found = found.copy() if way == "copied" else pickle.loads(pickle.dumps(found))
        self.kept[variable] = found
        return found.dims

    def read(self, variable, selection, way=None):
        array = self.kept[variable]
        if way == "computed":
            array = array.compute()
        return told(array[[3, 0] if way == "listed" else ROWS[selection]].values)

    def fetch(self, path, name, selection):
        group, name = os.path.split(name)
        with self._open(path, group) as dataset:
            return told(dataset[name][ROWS[selection]].values)

    def describe(self, variable):
        kept = self.kept[variable]
        if isinstance(kept, xr.DataArray):
            return kept.dims, kept.shape, str(kept.dtype), kept.chunks, list(kept.coords)
        return {name: (each.dims, each.shape, str(each.dtype))
                for name, each in kept.variables.items()}

    def attributes(self, variable):
        return {name: told(value) for name, value in self.kept[variable].attrs.items()}

    def identify(self, variable):
        return sorted((name, told(value)) for name, value in self.kept[variable].encoding.items())

    def close(self, variable, way=None):
        if way:
            with self.kept[variable]:
                return
        self.kept[variable].close()

    def hoard(self, variable, path, name, what):
        group, name = os.path.split(name)
        hoard = self.kept[variable] = [self._open(path, group)]
        hoard += [self._open(path, group) if what == "files" else hoard[0].copy()
                  for _ in range(HOARD_SIZE - 1)]
        return sorted({repr(told(dataset[name][:1].values)) for dataset in hoard})

    def save(self, source, path, mode, number):
        dataset = self.kept[source].copy() if source else fresh_dataset(number)
        if dask.is_dask_collection(dataset):
            dataset = dataset[["plain"]]  # Dask writes several variables in no fixed order
        dataset.attrs["number"] = number
        dataset.to_netcdf(path, mode=mode, engine="netcdf4")
