"""Runs tests/compare on the folders that $H5C_CORPUS names, with colons between them."""

import os

import pytest

from support import harness


@pytest.mark.timeout(580)
def test_the_corpus_equals_libhdf5():
    folders = list(filter(os.path.isdir, os.environ.get("H5C_CORPUS", "").split(":")))
    if not folders:
        pytest.skip("$H5C_CORPUS names no folder")
    result = harness.compare(*folders)
    assert result.returncode == 0, result.stdout + result.stderr
