"""The whole jobs. Each runs with h5cached or without, and returns its times and a digest."""

import functools
import hashlib
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import hdf5plugin
import netCDF4

import datasets
from support import harness

HERE, PROGRAMS = Path(__file__).parent, Path(sys.prefix, "bin")
CDO_PROGRAMS = harness.SOURCE_DIR / "build-jobs/cdo/bin"
PLUGIN_DAEMON = harness.SOURCE_DIR / "build-jobs/daemon/bin/h5cached"


class Setting(NamedTuple):
    folder: Path  # the data
    scratch: Path
    env: dict
    is_cached: bool


class Outcome(NamedTuple):
    seconds: float
    cpu_seconds: float
    digest: str


def run_script(words, setting, **variables):
    said = subprocess.check_output([sys.executable, *words, setting.folder],
                                   env={**setting.env, **variables}, text=True)
    seconds, cpu_seconds, digest = said.split()
    return Outcome(float(seconds), float(cpu_seconds), digest)


def patched(name, **variables):
    return lambda setting: run_script(
        [*["-m", "h5cclient"] * setting.is_cached, HERE / "h5py_scripts.py", name], setting,
        **variables)


def with_xarray(name, way):
    return lambda setting: run_script(
        [HERE / "xarray_scripts.py", name, way if setting.is_cached else "netcdf4"], setting)


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_program(words, setting, output=None, **variables):
    """The digest is of the netCDF file `output`, or else of what the program prints."""
    connector = [harness.CTL, "run", "--vol", "--"] if setting.is_cached else []
    start, cpu_start = time.perf_counter(), children_cpu_seconds()
    said = subprocess.check_output([*connector, *words], env={**setting.env, **variables})
    seconds, cpu_seconds = time.perf_counter() - start, children_cpu_seconds() - cpu_start
    if output:
        with netCDF4.Dataset(output) as file:
            said = b"".join(variable[:].tobytes() for variable in file.variables.values())
    return Outcome(seconds, cpu_seconds, hashlib.sha256(said).hexdigest())


def files(setting):
    return sorted(setting.folder.iterdir())


def nco(setting):
    output = setting.scratch / "series.nc"
    return run_program([PROGRAMS / "ncrcat", "-O", "-v", "sst", "-d", "lat,100", "-d", "lon,200",
                        *files(setting), output], setting, output)


def cdo(setting):
    output = setting.scratch / "mean.nc"
    return run_program(["cdo", "-s", "-O", "timmean", "-cat", "[", *files(setting), "]", output],
                       setting, output, PATH=f"{CDO_PROGRAMS}:{setting.env['PATH']}")


def for_each_file(program, option):
    loop = f'for file; do "{PROGRAMS / program}" {option} "$file"; done'
    return lambda setting: run_program(["sh", "-ec", loop, "sh", *files(setting)[:100]], setting)


def pandas(setting):
    connector = [harness.CTL, "run", "--vol", "--"] if setting.is_cached else []
    said = subprocess.check_output(
        [*connector, sys.executable, HERE / "pandas_script.py", setting.folder], env=setting.env)
    seconds, cpu_seconds, digest = said.split()
    return Outcome(float(seconds), float(cpu_seconds), digest)


@functools.cache
def loader():
    program = harness.SOURCE_DIR / "build-jobs/loader"
    subprocess.run(["cc", "-O2", HERE / "loader.c", "-o", program, f"-I{sys.prefix}/include",
                    f"-L{sys.prefix}/lib", "-lhdf5", f"-Wl,-rpath,{sys.prefix}/lib"], check=True)
    return program


def c_samples(setting):
    return run_program([loader(), "samples", *files(setting)], setting)


def c_frames(*names):
    return lambda setting: run_program([loader(), "frames", setting.folder / "master.h5", *names],
                                       setting, HDF5_PLUGIN_PATH=hdf5plugin.PLUGIN_PATH)


JOBS = {
    "samples": (datasets.samples, patched("samples")),
    "shards": (datasets.shards, patched("shards")),
    "anndata": (datasets.cells, patched("anndata")),
    "frames": (datasets.beamline, patched("frames")),
    "region": (datasets.beamline, patched("region")),
    "mean": (datasets.climate, with_xarray("mean", "engine")),
    "series": (datasets.climate, with_xarray("series", "engine")),
    "mean-as-one": (datasets.climate, with_xarray("mean", "one")),
    "series-as-one": (datasets.climate, with_xarray("series", "one")),
    "months-as-one": (datasets.climate, with_xarray("months", "one")),
    "cluster-as-one": (datasets.climate, with_xarray("cluster", "one")),
    "c-samples": (datasets.samples, c_samples),
    "c-frames": (datasets.beamline, c_frames("entry/data/data")),
    "c-links": (datasets.beamline,
                c_frames(*(f"entry/data/data_{scan}" for scan in range(datasets.N_SCANS)))),
    "cdo": (datasets.climate, cdo),
    "nco": (datasets.climate, nco),
    "ncdump": (datasets.climate, for_each_file("ncdump", "-h")),
    "pandas": (datasets.tables, pandas),
    **{f"rows-{name}": (datasets.served, patched(f"rows-{name}", H5C_DAEMON=PLUGIN_DAEMON))
       for name in (*datasets.SERVED_FILTERS, "n-bit")},
}
CHARTED = {
    "region": "h5py: a region of each detector frame",
    "anndata": "h5py: AnnData's backed rows",
    "frames": "h5py: detector frames",
    "shards": "h5py: PyTorch on 8 shards",
    "samples": "h5py: PyTorch on 4,000 files",
    "series-as-one": "h5cclient.open_mfdataset: a point's series",
    "mean-as-one": "h5cclient.open_mfdataset: a year's mean",
    "series": "xarray's engine: a point's series",
    "mean": "xarray's engine: a year's mean",
    "c-frames": "Unmodified C: detector frames",
    "c-samples": "Unmodified C: 4,000 small images",
    "pandas": "Unmodified pandas: 100 tables",
    "nco": "Unmodified NCO: a point's series",
    "cdo": "Unmodified CDO: a year's mean",
    "ncdump": "Unmodified ncdump -h: 100 runs",
}
