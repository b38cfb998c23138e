"""A file that the program has open is not emptied, and one that it has closed is not held."""

import contextlib
import ctypes
import functools
import gc
import os
import threading
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

from harm_cases import FATES, VALUES, case, libhdf5, write_linked
from support.harness import Child, descriptors, drop_capabilities, is_locked


def create_with_libhdf5(path):
    default = ctypes.c_int64(0)
    if libhdf5().H5Fcreate(bytes(path), h5py.h5f.ACC_TRUNC, default, default) < 0:
        raise OSError


# h5py's come last, since they tell libhdf5 of the file.
WRITERS = [
    lambda path: netCDF4.Dataset(path, "w"),
    lambda path: netCDF4.Dataset(path, "a"),
    create_with_libhdf5,
    *(functools.partial(h5py.File, mode=mode) for mode in ("w", "r+", "a", "x")),
]


@case(*FATES, lockings=(True, False))
def every_writer_in_the_process_is_refused(fate):
    content = Path("a.h5").read_bytes()
    dataset = h5py.File("a.h5")["x"]
    assert dataset[...].tolist() == VALUES
    path = FATES[fate](Path("a.h5"))
    for writer in WRITERS:
        with pytest.raises(OSError):
            writer(path)
        assert path.read_bytes() == content
    assert dataset[...].tolist() == VALUES
    del dataset
    h5py.File(path, "w").close()


@case(files=write_linked, lockings=(True, False))
def a_link_does_not_open_it_for_writing():
    dataset = h5py.File("a.h5")["x"]
    assert dataset[0] == 1
    with h5py.File("master.h5", "r+") as master, pytest.raises(KeyError):
        master["link"][0] = 9
    assert dataset[...].tolist() == VALUES


@case()
def a_writer_with_no_right_is_told_so():
    dataset = h5py.File("a.h5")["x"]
    assert dataset[0] == 1
    Path("a.h5").chmod(0o444)
    drop_capabilities()
    with pytest.raises(PermissionError):
        h5py.File("a.h5", "w")


def close_every_file():
    for each in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE):
        h5py.File(each).close()


CLOSERS = {
    "its id": lambda file: file.id.close(),
    "dec_ref": lambda file: h5py.h5i.dec_ref(file.id),
    "all ids": lambda file: close_every_file(),
    "a real object's file": lambda file: h5py.File(file["y"].id).close(),
}


@case(*CLOSERS)
def a_low_level_close_ends_the_lock(closer):
    file = h5py.File("a.h5")
    assert file["x"][0] == 1 and is_locked("a.h5")
    CLOSERS[closer](file)
    assert not file and not is_locked("a.h5")
    h5py.File("a.h5", "w").close()


@case()
def an_open_dataset_outlasts_its_files_id():
    file = h5py.File("a.h5")
    dataset, other = file["x"], file["y"]
    assert dataset[0] == 1
    file.id.close()
    other.id.close()
    assert dataset[...].tolist() == VALUES and not other and is_locked("a.h5")
    dataset.id.close()
    assert not is_locked("a.h5")


def write_slow(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("x", data=np.arange(2**22), compression=1)


@contextlib.contextmanager
def reading_elsewhere(dataset):
    """A thread reads again and again, until the dataset is closed. Gives the sums."""
    sums, has_begun = [], threading.Event()

    def read():
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            while dataset:
                has_begun.set()
                sums.append(dataset[...].sum())

    thread = threading.Thread(target=read)
    thread.start()
    has_begun.wait()
    yield sums
    thread.join()


@case("cached", "with an id", files=write_slow, ways=("patch",), cached_in=())
def a_close_beside_a_reading_thread_ends_the_lock(state):
    file = h5py.File("a.h5")
    dataset = file["x"]
    expected = dataset[...].sum()
    assert state == "cached" or dataset.id.valid
    with reading_elsewhere(dataset) as sums:
        file.close()
        h5py.File("a.h5", "w").close()
    assert set(sums) <= {expected}


# An older h5py would itself deadlock in the child.
@case(files=write_slow, ways=("patch",), lockings=(True,) * (h5py.version.version_tuple >= (3, 16)))
def a_fork_beside_a_reading_thread_can_close():
    file = h5py.File("a.h5")
    assert file["x"][...][1] == 1

    def close():
        file.close()
        return [each for each in descriptors(os.getpid()).values() if each.endswith("a.h5")]

    with reading_elsewhere(file["x"]):
        assert Child(close).result() == []
        file.close()


@case(ways=("patch",))
def an_error_does_not_keep_the_file_open():
    class Name(str):
        def encode(self, *_):
            raise ZeroDivisionError

    gc.disable()
    assert h5py.File("a.h5")["x"][0] == 1
    for name in "absent", Name("x"):
        with contextlib.suppress(KeyError, ZeroDivisionError):
            h5py.File("a.h5")["/"][name]
    assert not is_locked("a.h5")
