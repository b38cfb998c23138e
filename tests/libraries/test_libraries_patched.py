"""Libraries that are built on h5py give the same with the patch, and h5cached does the reading."""

import os

import h5py
import numpy as np
import pytest

from library_jobs import JOBS
from support import harness, oracle
from support.h5py_suite import h5py_suite
from support.package import h5cclient


@pytest.fixture(autouse=True)
def named_daemon(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)


@pytest.mark.parametrize("read", JOBS, ids=lambda read: read.__name__)
def test_library(read, daemon, tmp_path):
    path = tmp_path / "file.h5"
    JOBS[read](path)
    expected = read(path)
    with h5cclient.patch_h5py():
        np.testing.assert_equal(read(path), expected)
    assert daemon.stats()["reads"] >= 10


def total(path):
    with h5py.File(path) as file:
        return int(file["x"][...].sum())


def test_dask_workers(daemon, tmp_path):
    from distributed import Client

    path = oracle.write(tmp_path / "file.h5", x=[1, 2, 3])
    with h5cclient.patch_h5py(), Client(n_workers=1, threads_per_worker=1, host="127.0.0.1",
                                        dashboard_address=None) as cluster:
        assert cluster.submit(total, path).result() == 6
    assert daemon.stats()["reads"] == 1


@pytest.mark.timeout(600)
def test_h5pys_own_suite(daemon, tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(harness.BUILD_DIR / "python")}
    expected = h5py_suite(tmp_path, environment)
    assert list(expected.values()).count("PASSED") > 700
    assert h5py_suite(tmp_path, environment, "-m", "h5cclient") == expected
    assert daemon.stats()["reads"] > 20
