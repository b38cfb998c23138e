"""xarray's own tests of its netcdf4 engine, with this engine doing the reading.

Only the classes named here run, and of those no test that has a URL in it: others reach for public
hosts. With H5C_XARRAY_SUITE=all it runs those that take longer too.
"""

import inspect
import os

import pytest
import xarray as xr
from xarray.backends import plugins
from xarray.tests import test_backends as backends, test_backends_datatree as trees
from xarray.tests.conftest import (  # noqa: F401
    create_test_datatree, simple_datatree, time_unit, use_dask,
)

from support import harness
from ways import watching

xr.set_options(warn_for_unclosed_files=False)  # importing its tests has turned that on

LEFT_OUT_MARKS = {"network", "asyncio", "flaky"}


def is_left_out(test):
    marks = {mark.name for mark in getattr(test, "pytestmark", [])}
    return marks & LEFT_OUT_MARKS or "://" in inspect.getsource(test)


def local_part(cls):
    assert not LEFT_OUT_MARKS & {mark.name for mark in getattr(cls, "pytestmark", [])}
    left_out = {name: None for name, test in inspect.getmembers(cls, inspect.isfunction)
                if name.startswith("test") and is_left_out(test)}
    return type(cls.__name__, (cls,), left_out)


TestNetCDF4Data = local_part(backends.TestNetCDF4Data)
TestNetCDF4DatatreeIO = local_part(trees.TestNetCDF4DatatreeIO)
if os.environ.get("H5C_XARRAY_SUITE") == "all":
    TestNetCDF4ViaDaskData = local_part(backends.TestNetCDF4ViaDaskData)
    TestNetCDF4Classic = local_part(backends.TestNetCDF4ClassicViaNetCDF4Data)
    TestNetCDF3 = local_part(backends.TestNetCDF3ViaNetCDF4Data)
    TestNetCDF4InMemory = local_part(backends.TestNetCDF4InMemory)
    TestDask = local_part(backends.TestDask)
    TestManyFiles = local_part(backends.TestOpenMFDatasetWithDataVarsAndCoordsKw)
    TestDataArrayToNetCDF = local_part(backends.TestDataArrayToNetCDF)
    TestNetCDF4DataTree = local_part(trees.TestNetCDF4DataTree)


@pytest.fixture(scope="class")
def ways_of_class(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("d")
    daemon = harness.Daemon(folder / "s", folder / "log")
    try:
        daemon.wait_until_listening()
        with watching(daemon) as watched:
            watched.n_opens = 0
            yield watched
        if request.cls.__name__ in ("TestNetCDF3ViaNetCDF4Data", "TestNetCDF4InMemory"):
            assert len(watched.handovers) == watched.n_opens
        elif watched.n_opens > 10:  # and not when a few tests have been picked
            assert len(watched.handovers) < watched.n_opens / 4, watched.handovers
            assert daemon.stats()["reads"] > watched.n_opens / 2
    finally:
        daemon.stop()


@pytest.fixture(autouse=True)
def read_through_the_engine(ways_of_class, run_dir, tmp_path, monkeypatch):
    ways, get_backend = ways_of_class, plugins.get_backend

    def swap(engine):
        ways.n_opens += engine == "netcdf4"
        return get_backend("h5cached" if engine == "netcdf4" else engine)

    monkeypatch.chdir(tmp_path)  # a test writes a file where it is
    monkeypatch.setenv("H5C_SOCKET", ways.daemon.socket)
    monkeypatch.setattr(plugins, "get_backend", swap)
