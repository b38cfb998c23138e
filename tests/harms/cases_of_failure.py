"""Jobs go on whatever is done to their open files, and however few descriptors they have."""

import contextlib
import fcntl
import itertools
import os
import subprocess
import sys
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

from harm_cases import FATES, VALUES, case, limit_descriptors, write, write_linked
from support import harness

MOST_DESCRIPTORS = 64


@case(*FATES, lockings=(True, False))
def reads_go_on(fate):
    file = h5py.File("a.h5")
    dataset = file["x"]
    assert dataset[0] == 1
    FATES[fate](Path("a.h5"))
    assert dataset[...].tolist() == file["y"][...].tolist()[::-1] == VALUES
    assert dataset.id.get_offset() > 0 and file.id.name == b"a.h5"


@case(lockings=(False,))
def reads_go_on_beside_a_writer_that_appends():
    go, going = os.pipe()
    writer = harness.Child(lambda: os.read(go, 1) and h5py.File("a.h5", "a").update(z=range(999)))
    dataset = h5py.File("a.h5")["x"]
    assert dataset[0] == 1
    os.write(going, b"!")
    writer.result()
    assert dataset[...].tolist() == VALUES


def write_growing(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("x", data=VALUES, maxshape=(None,))


@case(files=write_growing, lockings=(False,))
def a_refresh_shows_what_a_writer_has_appended():
    go, going = os.pipe()
    writer = harness.Child(lambda: os.read(go, 1) and h5py.File("a.h5", "a")["x"].resize((5,)))
    dataset = h5py.File("a.h5")["x"]
    assert dataset[...].tolist() == VALUES and dataset.shape == (4,)
    os.write(going, b"!")
    writer.result()
    dataset.refresh()
    assert dataset.shape == (5,) and dataset[...].tolist() == [*VALUES, 0]


@case("no right", "no descriptor", lockings=(True, False))
def the_handover_needs_no_open(lack):
    file = h5py.File("a.h5")
    assert file["x"][0] == 1
    if lack == "no right":
        os.chmod("a.h5", 0)
        harness.drop_capabilities()
    else:
        limit_descriptors(3)
    assert file["y"][h5py.MultiBlockSlice(0, 2, 2)].tolist() == [4, 2]
    assert len(file.id.get_file_image()) > 0


@case(ways=("patch",))
def the_handover_works_beside_an_open_with_other_locking():
    dataset = h5py.File("a.h5", locking=False)["x"]
    assert dataset[0] == 1
    with contextlib.ExitStack() as others:
        with contextlib.suppress(OSError):  # some releases of libhdf5 refuse it
            others.enter_context(netCDF4.Dataset("a.h5"))
        assert dataset.id.get_offset() > 0


@case(files=write_linked, ways=("connector",))
def a_link_meets_the_flags_of_the_open_file():
    dataset, master = h5py.File("a.h5", locking=False)["x"], h5py.File("master.h5")
    assert dataset[0] == 1
    if h5py.version.hdf5_version_tuple >= (1, 14, 4):
        with pytest.raises(KeyError, match="flag values don't match|can't open file"):
            master["link"]
    assert dataset.id.get_offset() > 0 and dataset.file.id.get_file_image()


def write_many(folder):
    write_linked(folder)
    for n in range(MOST_DESCRIPTORS):
        write(folder / f"{n}.h5", x=[n])


@case("links", "files", files=write_many)
def one_file_takes_one_descriptor(kind):
    limit_descriptors(MOST_DESCRIPTORS)
    master = h5py.File("master.h5")
    assert h5py.File("a.h5")["x"][0] == 1
    kept = [master["link"] if kind == "links" else h5py.File("a.h5")["x"] for _ in range(300)]
    assert {each[1] for each in kept} == {2}


@case("read", "hashed", files=write_many)
def as_many_files_can_be_open(use):
    n_free = MOST_DESCRIPTORS - len(os.listdir("/proc/self/fd")) + 1
    limit_descriptors(MOST_DESCRIPTORS)
    kept = []
    for n in range(n_free):
        kept.append(h5py.File(f"{n}.h5")["x"])
        assert kept[-1][0] == n and (use == "read" or hash(kept[-1]))
    assert [each[0] for each in kept] == list(range(n_free))


def has_fcntl_lock(path):
    def probe():
        try:
            fcntl.lockf(os.open(path, os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
        return False

    return harness.Child(probe).result()


@case(files=write_linked, lockings=(True, False))
def a_locked_file_takes_no_more_descriptors():
    limit_descriptors(MOST_DESCRIPTORS)
    master = h5py.File("master.h5")
    with open("a.h5", "r+b") as own:
        for _ in range(3 * MOST_DESCRIPTORS):
            fcntl.lockf(own, fcntl.LOCK_EX)
            assert h5py.File("a.h5")["x"][0] == 1
            fcntl.lockf(own, fcntl.LOCK_EX)
            assert master.get("link/absent") is None
            fcntl.lockf(own, fcntl.LOCK_EX)
        assert len(os.listdir("/proc/self/fd")) < MOST_DESCRIPTORS / 2


@case(cached_in=("patch",))
def an_fcntl_lock_lasts_until_both_libraries_have_closed():
    with open("a.h5", "r+b") as own:
        for closes_first in 0, 1:
            files = h5py.File("a.h5"), netCDF4.Dataset("a.h5")
            assert files[0]["x"][0] == 1
            fcntl.lockf(own, fcntl.LOCK_EX)
            files[closes_first].close()
            assert has_fcntl_lock("a.h5")
            files[not closes_first].close()


@case(cached_in=())
def an_fcntl_lock_from_before_the_start_lasts():
    script = """if True:
        import fcntl, os, sys
        fcntl.lockf(os.open("a.h5", os.O_RDWR), fcntl.LOCK_EX)
        import h5py
        if sys.argv[1:]:
            import h5cclient
            h5cclient.patch_h5py()
        file = h5py.File("a.h5")
        print(file["x"][0], flush=True)
        sys.stdin.read()
    """
    command = [sys.executable, "-c", script] + ["patched"] * ("h5cclient" in sys.modules)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdout.readline() == b"1\n"
        assert has_fcntl_lock("a.h5")


def write_frames(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("frames", data=np.ones((8, 2**18)), chunks=(1, 2**18), compression=1)
    (folder / "unknown").write_bytes((folder / "a.h5").read_bytes())  # nobody warms this copy


@case("a.h5", "unknown", files=write_frames, lockings=(True, False))
def the_programs_fcntl_lock_lasts_until_the_close(name):
    with open(name, "r+b") as own:
        fcntl.lockf(own, fcntl.LOCK_EX)
        with h5py.File(name) as file:
            steps = [lambda n=n: file["frames"][n].sum() for n in range(4)]
            for step in itertools.chain(steps, [file.id.get_file_image], steps):
                assert has_fcntl_lock(name) and step()
            assert has_fcntl_lock(name)
