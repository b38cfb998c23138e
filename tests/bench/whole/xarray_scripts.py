"""The whole jobs that use xarray. usage: xarray_scripts.py JOB netcdf4|engine|one FOLDER"""

import sys
import time
import zlib

import dask.array  # noqa: F401 (xarray would import these within the job)
import distributed
import netCDF4  # noqa: F401
import numpy as np
import xarray as xr

import h5cclient
from timing import report

NESTED = {"combine": "nested", "concat_dim": "time", "data_vars": "minimal", "coords": "minimal",
          "compat": "override"}
OPENERS = {
    "netcdf4": lambda paths: xr.open_mfdataset(paths, engine="netcdf4", **NESTED),
    "engine": lambda paths: xr.open_mfdataset(paths, engine="h5cached", **NESTED),
    "one": lambda paths: h5cclient.open_mfdataset(paths, concat_dim="time"),
}
RESULTS = {
    "mean": lambda year: year.sst.mean("time"),
    "cluster": lambda year: year.sst.mean("time"),
    "series": lambda year: year.sst[:, 100, 200],
    "months": lambda year: year.ice[:, 200:260, 300:420].groupby("time.month").max(),
}


def job(folder):
    values = RESULTS[name](OPENERS[way](sorted(folder.iterdir()))).values
    # A sum of floats depends on its order, which depends on Dask's chunks.
    return zlib.crc32(values.tobytes()) if name in ("series", "months") else round(
        float(values.mean(dtype=np.float64)), 4)


def import_as_here():
    import netCDF4  # noqa: F401, F811

    return xr, h5cclient


if __name__ == "__main__":
    name, way = sys.argv[1:3]
    xr.backends.list_engines()
    if name == "cluster":
        client = distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None)
        with client:
            client.run(lambda: import_as_here() and None)
            report(job, lambda: sum(client.run(time.process_time).values()))
    else:
        report(job)
