"""h5py's own tests have the same outcomes with the connector as without."""

import pytest

import programs
from support.h5py_suite import h5py_suite


@pytest.mark.timeout(1200)
def test_same_outcomes(daemon, tmp_path):
    expected = h5py_suite(tmp_path, programs.environment(None))
    assert list(expected.values()).count("PASSED") > 700
    assert h5py_suite(tmp_path, programs.environment(daemon)) == expected
    assert daemon.stats()["connector_files"] > 700
