"""Under a release of libhdf5 that the connector does not know, programs run as they always did."""

import h5py

import programs
import sample_files
from support import harness


def test_everything_goes_native(daemon, tmp_path):
    sample_files.write(path := tmp_path / "a.h5", 1)
    harness.settle(path)
    daemon.ctl("warm", path)
    before = daemon.stats()
    source = f"""import h5py
with h5py.File("{tmp_path}/new.h5", "w") as new, h5py.File("{path}") as file:
    file.copy("data/swapped", new)
    print(new["swapped"][1, 2], file[file["data/pointers"][1]].name)"""
    assert programs.python(daemon, source) == "1007 /data/plain\n"
    dump = programs.BIN / "h5dump", "-d", "data/swapped", path
    assert programs.run(daemon, *dump).stdout == programs.run(None, *dump).stdout != ""
    figures = programs.growth(daemon, before)
    # An older class has its callbacks elsewhere, so nothing can be counted.
    if h5py.version.hdf5_version_tuple >= (1, 14):
        n_files = figures.pop("connector_files")
        assert figures.pop("native_for_release") == figures.pop("native_files") == n_files
    assert not figures
