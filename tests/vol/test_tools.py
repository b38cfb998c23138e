"""h5dump, h5ls and ncdump print the same with the connector as without."""

import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest

import programs
import sample_files
from support import harness

netCDF4 = pytest.importorskip("netCDF4")
FOLDERS = filter(None, os.environ.get("H5C_CORPUS", "").split(":"))
CORPUS = sorted(path for folder in FOLDERS for path in Path(folder).rglob("*")
                if path.is_file() and path.suffix != ".md")
IS_THOROUGH = bool(os.environ.get("H5C_VOL_THOROUGH"))
MOST_OUTPUT = harness.MIB if IS_THOROUGH else harness.MIB // 16
# The tools print memory that they never set: beside a reference, and past a filter's 20th value.
UNINITIALISED = re.compile(r"(?<=DATASET )\d+|(?<=GROUP )\d+|(?<= OPT \{)(\d+, ){20}.*")
TOOLS = {"h5dump": ["h5dump"], "h5ls": ["h5ls", "-rv"], "ncdump": ["ncdump"],
         "h5dump-properties": ["h5dump", "-pH"], "ncdump-properties": ["ncdump", "-hs"]}


def output(daemon, tool, path):
    """Some files would print terabytes, so only the start counts."""
    program, *options = TOOLS[tool]
    done = programs.run(daemon, "bash", "-o", "pipefail", "-c",
                        f'"$@" 2>&1 | head -c {MOST_OUTPUT}', "-",
                        programs.BIN / program, *options, path)
    is_cut = len(done.stdout.encode()) >= MOST_OUTPUT  # then chance decides whether it gets SIGPIPE
    return 0 if is_cut else done.returncode, UNINITIALISED.sub("", done.stdout)[:MOST_OUTPUT // 2]


def is_netcdf(path):
    return path.suffix.startswith(".nc") or path.parent.name == "netcdf-c"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    sample_files.write(folder / "plain.h5", 1)
    with h5py.File(folder / "plain.h5", "a") as file:
        for name in "unfilled", "pointers", "unwritten", "empty":
            del file["data"][name]
        for name in "data", "data/packed":
            del file[name].attrs["parent"]
        for name in "x", "data/plain":
            file[name].attrs.clear()
    with netCDF4.Dataset(folder / "day.nc", "w") as file:
        file.title = "a day"
        file.createDimension("time", None)
        file.createDimension("x", 5)
        file.createVariable("x", "f4", "x")[:] = range(5)
        heat = file.createVariable("heat", "i2", ("time", "x"), zlib=True, fill_value=-9)
        heat[:2] = np.eye(2, 5)
    harness.settle(folder)
    return folder


@pytest.mark.parametrize("tool, name",
                         [("h5dump", "plain.h5"), ("h5ls", "plain.h5"), ("ncdump", "day.nc")])
def test_second_run_needs_no_native_open(daemon, samples, tool, name):
    expected = output(None, tool, samples / name)
    assert expected[0] == 0
    assert output(daemon, tool, samples / name) == expected
    harness.await_learning(daemon)
    before = daemon.stats()
    assert output(daemon, tool, samples / name) == expected
    figures = programs.growth(daemon, before)
    assert figures.keys() == {"connector_files"} | ({"direct_reads"} if tool != "h5ls" else set())


@pytest.mark.skipif(not CORPUS, reason="H5C_CORPUS names no files")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("tool", TOOLS if IS_THOROUGH else list(TOOLS)[:3])
def test_corpus(daemon, tool):
    paths = [path for path in CORPUS if is_netcdf(path) or "ncdump" not in tool]
    cold = [output(daemon, tool, path) for path in paths]
    harness.await_learning(daemon)
    before = daemon.stats()
    differing = [path.name for path, first in zip(paths, cold)
                 if not output(None, tool, path) == first == output(daemon, tool, path)]
    figures = programs.growth(daemon, before)
    print(len(paths), figures)
    assert not differing
    assert figures["native_files"] < figures["connector_files"]
    assert tool not in ("h5dump", "ncdump") or figures["direct_reads"] > len(paths)
