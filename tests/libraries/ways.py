"""Tells which way the xarray engine took. A silent handover would pass every comparison."""

import contextlib
import logging

import pytest

from support import package  # noqa: F401
from h5cclient._xarray import real_library  # only `package` puts it on the path


class Ways(logging.Handler):
    def __init__(self, daemon):
        super().__init__()
        self.daemon, self.handovers = daemon, []

    def emit(self, record):
        self.handovers.append(record.getMessage())

    @contextlib.contextmanager
    def cached(self):
        """Values were read, and all of them through the daemon's library."""
        self.handovers.clear()
        before = self.daemon.stats()["reads"]
        yield
        assert not self.handovers
        assert self.daemon.stats()["reads"] > before

    @contextlib.contextmanager
    def real(self, reason=""):
        self.handovers.clear()
        yield
        assert self.handovers and all(reason in each for each in self.handovers), self.handovers


@contextlib.contextmanager
def watching(daemon):
    log, ways = logging.getLogger("h5cclient.xarray"), Ways(daemon)
    log.addHandler(ways)
    log.setLevel(logging.DEBUG)
    try:
        yield ways
    finally:
        log.removeHandler(ways)
        log.setLevel(logging.NOTSET)


@pytest.fixture
def ways(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    with watching(daemon) as watched:
        yield watched


def hide(monkeypatch, *names):
    """From the engine alone, so that the test can still write files and ask the oracle."""
    find = real_library._module
    monkeypatch.setattr(real_library, "_module", lambda name: None if name in names else find(name))


@pytest.fixture(params=["netCDF4", "h5netcdf", "neither"])
def library(request, monkeypatch):
    """The real library that the engine finds."""
    names = ["netCDF4", "h5netcdf", "neither"]
    hide(monkeypatch, *names[:names.index(request.param)])
    return request.param


@pytest.fixture
def alone(monkeypatch):
    hide(monkeypatch, "netCDF4", "h5netcdf")
