"""A dataset of the xarray engine holds its file as one of the netcdf4 engine does."""

import copy
import gc
import os
import pickle
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

from engines import open_ours
from support import harness, package

pytest_plugins = ["ways"]
pytestmark = pytest.mark.usefixtures("ways")

VALUES = [1, 2, 3, 4]


def write(path, values=VALUES):
    xr.Dataset({"v": ("x", values)}).to_netcdf(path, unlimited_dims="x")
    return path


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "file.nc")


def is_held(path):
    return any(each.startswith(str(path)) for each in harness.descriptors(os.getpid()).values())


def run(script, *arguments):
    with package.start("-c", script, *arguments, stderr=subprocess.PIPE) as child:
        errors = child.communicate(timeout=harness.PATIENCE)[1]
    return child.returncode, errors.decode()


def rename(path):
    return path.rename(path.with_name("renamed.nc"))


def link(path):
    os.link(path, path.with_name("link.nc"))
    return path.with_name("link.nc")


def chmod(path):
    path.chmod(0o664)
    return path


def touch(path):
    os.utime(path, (1e9, 1e9))
    return path


def set_attribute(path):
    try:
        os.setxattr(path, "user.note", b"1")
    except OSError:
        pytest.skip("this file system has no extended attributes")


def replace(path):
    os.replace(write(path.with_name("new.nc"), [9, 9, 9, 9]), path)


@pytest.mark.parametrize("chunks", [None, {}])
@pytest.mark.parametrize("change", [lambda path: path, rename, link, chmod, touch])
def test_writing_over_an_open_file_is_refused(path, ways, chunks, change):
    before = path.read_bytes()
    with open_ours(path, chunks=chunks) as dataset:
        with ways.cached():
            assert dataset.v[0].values == 1
        name = change(path)
        for options in {}, {"mode": "a"}, {"engine": "h5netcdf"}:
            with pytest.raises(OSError):
                dataset.assign_attrs(a=1).to_netcdf(name, **options)
        assert name.read_bytes() == before
        assert dataset.v.values.tolist() == VALUES


def test_another_process_is_locked_out_until_the_close(path):
    append = "import sys, h5py; h5py.File(sys.argv[1], 'a')"
    with open_ours(path):
        assert "unable to lock file" in run(append, path)[1]
    assert run(append, path) == (0, "")


@pytest.mark.parametrize("library", ["netCDF4", "h5netcdf"], indirect=True)
@pytest.mark.parametrize("chunks", [None, {}])
def test_appending_what_is_read_from_the_same_file_after_a_close(path, ways, library, chunks):
    with open_ours(path, chunks=chunks) as dataset:
        lazy = dataset.rename(v="w")
    lazy.to_netcdf(path, mode="a")
    del dataset, lazy  # which have opened the file again
    gc.collect()
    with open_ours(path) as dataset, ways.cached():
        assert dataset.v.values.tolist() == dataset.w.values.tolist() == VALUES


@pytest.mark.parametrize("change", [chmod, set_attribute, link, rename, os.remove, replace])
def test_it_reads_on_where_only_the_ctime_has_moved(path, ways, change):
    with open_ours(path) as dataset:
        change(path)
        with ways.cached():
            assert dataset.v.values.tolist() == VALUES


@pytest.mark.parametrize("change", [lambda path: None, rename, os.remove, replace])
def test_it_reads_on_after_a_touch(path, ways, library, change):
    with open_ours(path, cache=False) as dataset:
        touch(path)
        change(path)
        with ways.real():
            assert dataset.v.values.tolist() == VALUES
        assert dataset.v[[3, 0]].values.tolist() == [4, 1]
    assert not is_held(path.parent)


def test_a_file_that_is_copied_over_gives_no_values(path, library):
    other = write(path.with_name("other.nc"), list(range(5000))).read_bytes()
    with open_ours(path) as dataset:
        path.write_bytes(other)
        with pytest.raises(OSError):
            dataset.v.load()


def test_a_handover_needs_no_right_to_open_the_file(path):
    assert run(f"""if True:
        import os, sys, xarray
        xarray.load_dataset(sys.argv[1], engine="h5cached")  # for its imports
        with xarray.open_dataset(sys.argv[1], engine="h5cached") as dataset:
            os.utime(sys.argv[1])
            os.chmod(sys.argv[1], 0)
            if os.geteuid() == 0:
                os.seteuid(65534)
            assert dataset.v.values.tolist() == {VALUES}
    """, path) == (0, "")


def test_the_file_stays_guarded_after_a_handover(path, ways):
    with open_ours(path, cache=False) as dataset:
        with ways.real():
            touch(path)
            dataset.v.load()
        with pytest.raises(OSError):
            write(path)
    with open_ours(write(path, [7])) as dataset, ways.cached():
        assert dataset.v.values.tolist() == [7]


@pytest.mark.parametrize("change", [touch, replace, os.remove, lambda path: write(path, [5.5] * 6),
                                    lambda path: xr.Dataset({"w": 1}).to_netcdf(path)])
def test_a_closed_dataset_opens_the_path_again(tmp_path, change):
    outcomes = []
    for engine in "netcdf4", "h5cached":
        with xr.open_dataset(path := write(tmp_path / engine), engine=engine) as dataset:
            pickled = pickle.dumps(dataset)
        change(path)
        outcomes.append([package.outcome(lambda: each.v[1:3].values.tolist())
                         for each in (dataset, pickle.loads(pickled))])
        dataset.close()
    assert outcomes[1] == outcomes[0]


def test_every_way_of_closing_lets_go(path, ways):
    for opener in xr.open_dataset, xr.open_dataarray, xr.open_datatree, xr.open_mfdataset:
        with opener(path, engine="h5cached"):
            assert is_held(path)
        assert not is_held(path)
    with pytest.raises(OSError, match="group not found"):
        open_ours(path, group="nowhere")
    assert not is_held(path)
    gc.disable()
    try:
        with ways.cached():
            assert copy.deepcopy(open_ours(path)).v.values.tolist() == VALUES
        assert not is_held(path)
    finally:
        gc.enable()


def test_threads_share_a_small_cache_of_open_files(tmp_path, ways):
    paths = [write(tmp_path / f"{i}.nc", [i] * 4) for i in range(8)]
    with xr.set_options(file_cache_maxsize=2):
        with ways.cached():
            datasets = [open_ours(path, cache=False) for path in paths]
            assert [each.v[0].item() for each in datasets] == list(range(8))
        assert sum(map(is_held, paths)) == 2
        datasets[::2] = [xr.open_dataset(path, cache=False) for path in paths[::2]]

        def read(i):
            if i % 7 == 0:
                os.utime(paths[i % 8])
            return datasets[i % 8].v.values.tolist()

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(read, range(200))) == [[i % 8] * 4 for i in range(200)]
    for each in datasets:
        each.close()
    assert not is_held(tmp_path)


def test_a_writer_in_the_same_process(path, ways):
    with netCDF4.Dataset(path, "a") as writer:
        writer["v"][4] = 5
        with ways.real(), open_ours(path) as dataset:
            assert dataset.v.values.tolist() == [*VALUES, 5]


@pytest.mark.parametrize("first", ["writer", "engine"])
def test_a_writer_in_the_same_process_with_locking_off(path, monkeypatch, first):
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")
    assert run(f"""if True:
        import sys, netCDF4, xarray
        if {first == "engine"}:
            with xarray.open_dataset(sys.argv[1], engine="h5cached") as dataset:
                try:
                    dataset.to_netcdf(sys.argv[1])
                    sys.exit("it has written over the open file")
                except OSError:
                    dataset.load()
        with netCDF4.Dataset(sys.argv[1], "a") as writer:
            writer["v"][0] = 9
            with xarray.open_dataset(sys.argv[1], engine="h5cached") as dataset:
                assert dataset.v.values.tolist() == [9, 2, 3, 4]
    """, path) == (0, "")


def test_a_writer_in_another_process_with_locking_off(tmp_path, monkeypatch):
    path = tmp_path / "file.nc"
    with netCDF4.Dataset(path, "w") as writer:
        writer.createDimension("x", None)
        writer.createVariable("v", "i4", "x")[:] = VALUES
        writer.sync()
        monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")
        assert run(f"""if True:
            import sys, xarray
            assert xarray.load_dataset(sys.argv[1], engine="h5cached").v.values.tolist() == {VALUES}
        """, path) == (0, "")


def test_with_no_daemon(path, ways, monkeypatch, run_dir):
    monkeypatch.setenv("H5C_SOCKET", f"{run_dir}/nobody.sock")
    with ways.real(), open_ours(path) as dataset:
        assert dataset.v.values.tolist() == VALUES


def test_with_a_stopped_daemon(path, ways, daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    with ways.real(), open_ours(path) as dataset:
        assert dataset.v.values.tolist() == VALUES


def test_a_daemon_that_dies_while_the_file_is_open(tmp_path, ways, daemon, library):
    with h5py.File(path := tmp_path / "file.h5", "w") as file:  # only libhdf5 has this filter
        file.create_dataset("v", data=np.array(VALUES), scaleoffset=0)
    with open_ours(path) as dataset:
        daemon.kill()
        os.remove(path)
        if library == "neither":
            with pytest.raises(OSError, match="daemon"):
                dataset.v.load()
        else:
            with ways.real():
                assert dataset.v.values.tolist() == VALUES
