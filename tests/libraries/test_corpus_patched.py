"""h5py tells the same of other people's files with the patch as without."""

import os
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  (or only the patched h5py would have its filters)
import pytest

from support.package import h5cclient
from support.transcript import differences, transcribe

FOLDERS = filter(None, os.environ.get("H5C_CORPUS", "").split(":"))
# Only the patched h5py reads these: they hold floats that h5py has no dtype for.
BEYOND_H5PY = "t128bit_float.h5", "tvms.h5"
FILES = sorted(path for folder in FOLDERS for path in Path(folder).rglob("*")
               if path.is_file() and h5py.is_hdf5(path) and path.name not in BEYOND_H5PY)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_transcript(path, daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    expected = transcribe(path)
    with h5cclient.patch_h5py():
        found = differences(transcribe(path), expected)
    assert not found, "\n".join(found[:5])
