"""Virtual datasets and external links are native, but h5cached does their heavy reads."""

import itertools
import textwrap

import h5py
import numpy as np
import pytest

import programs
from support import harness

SHAPE = 2, 2**17
PRELUDE = """
import ctypes, fcntl, os, sys, h5py, numpy as np, pytest
def is_locked(name):
    with open(name) as file:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB) is not None
        except BlockingIOError:
            return True
master = h5py.File("master.h5")
"""


def write_master(file, name, sources, dtype="i4"):
    layout = h5py.VirtualLayout((SHAPE[0] * len(sources), SHAPE[1]), dtype)
    for n, source in enumerate(sources):
        if source:
            layout[2 * n:2 * n + 2] = h5py.VirtualSource(source, "frames", SHAPE)
    file.create_virtual_dataset(name, layout, fillvalue=-1)


def write_files(folder):
    folder.mkdir()
    for n in range(3):
        with h5py.File(folder / f"{n}.h5", "w") as file:
            file.create_dataset("frames", data=np.full(SHAPE, 1000 + n, "i4"), chunks=(1, SHAPE[1]),
                                compression="lzf")
    with h5py.File(folder / "master.h5", "w") as file:
        write_master(file, "whole", ["0.h5", "1.h5"])
        write_master(file, "holed", ["0.h5", None, "gone.h5"])
        write_master(file, "other_type", ["0.h5"], "f8")
        file["linked"] = h5py.ExternalLink("2.h5", "frames")


# Each has a program, and the number of its reads that are direct.
CASES = {
    "virtual": ("print([frame.sum() for frame in master['whole']])", 4),
    "linked": ("print(master['linked'][...].sum())", 1),
    "holed": ("print(master['holed'][:, 0])", 0),
    "type": ("print(master['other_type'][:, 0])", 0),
    "lock": ("""
        whole = master["whole"]
        print(whole[0, 0], is_locked("0.h5"), is_locked("1.h5"))
        with pytest.raises(OSError):
            h5py.File("0.h5", "w")
        del whole
        print(is_locked("0.h5"))
    """, 1),
    "second_id": ("""
        first, second = master["whole"], master["whole"]
        print(first[0, 0])
        del first
        os.rename("2.h5", "0.h5")
        print(second[:, 0])
    """, 1),
    "replaced": ("""
        whole = master["whole"]
        print(whole[:, 0])
        os.rename("2.h5", "0.h5"), os.unlink("1.h5")
        print(whole[:, 1], master["holed"][:, 0], whole[:, 2])
    """, 2),
    "native_first": ("""
        whole, transfer = master["whole"], h5py.h5p.create(h5py.h5p.DATASET_XFER)
        library, out = ctypes.CDLL(sys.prefix + "/lib/libhdf5.so"), np.zeros(whole.shape, "i4")
        library.H5Pset_data_transform(ctypes.c_int64(transfer.id), b"x*2")
        whole.id.read(h5py.h5s.ALL, h5py.h5s.ALL, out, dxpl=transfer)
        os.rename("2.h5", "0.h5")
        print(out[:, 0], whole[:, 0])
    """, 0),
    "filter": ("""
        h5py.h5z.unregister_filter(32000)
        with pytest.raises(OSError):
            master["whole"][0]
    """, 0),
}
LOCKING = "TRUE", "FALSE"


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("files")
    for parts in itertools.product(CASES, LOCKING, ("native", "cached")):
        write_files(top / "-".join(parts))
    harness.settle(top)
    return top


@pytest.mark.parametrize("locking", LOCKING)
@pytest.mark.parametrize("case", CASES)
def test_as_without_the_connector(daemon, top, case, locking):
    source, n_direct = CASES[case]
    native, cached = (
        programs.python(way, PRELUDE + textwrap.dedent(source), HDF5_USE_FILE_LOCKING=locking,
                        cwd=top / f"{case}-{locking}-{side}")
        for side, way in (("native", None), ("cached", daemon)))
    assert (cached, daemon.stats()["direct_reads"]) == (native, n_direct)
