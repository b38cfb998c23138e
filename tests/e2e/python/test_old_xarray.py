"""Beside an xarray that is too old for the engine, such as Debian 12's."""

import subprocess

import pytest

from support import harness, package

SCRIPT = """
import warnings, xarray
warnings.simplefilter("error", RuntimeWarning)
assert "h5cached" in xarray.backends.list_engines()
xarray.open_dataset("any.nc", engine="h5cached")
"""


def test_the_engine_is_silent_until_it_is_asked_for():
    if hasattr(pytest.importorskip("xarray"), "DataTree"):
        pytest.skip("it needs an xarray from before 2024.10")
    with package.start("-c", SCRIPT, stderr=subprocess.PIPE, text=True) as child:
        errors = child.communicate(timeout=harness.PATIENCE)[1]
    assert "Warning" not in errors
    assert "ImportError: the h5cached engine needs xarray 2024.10 or later" in errors
