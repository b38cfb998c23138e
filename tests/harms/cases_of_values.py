"""Virtual sources, files that the process is writing, and conversions give libhdf5's values."""

import os
import subprocess
import sys
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

from harm_cases import VALUES, case, write, write_linked, write_one
from support.harness import is_locked

PATCH_ONLY = {"cached_in": ("patch",)}  # the connector leaves these to libhdf5


def write_virtual(folder):
    (folder / "scan").mkdir()
    write(folder / "scan/source.h5", x=VALUES)
    write(folder / "scan/second.h5", x=[5, 6, 7, 8])
    write(folder / "new.h5", x=[9, 9, 9, 9])
    write(folder / "short.h5", x=[1, 2])
    layout = h5py.VirtualLayout((8,), "i8")
    layout[:4] = h5py.VirtualSource("source.h5", "x", (4,))
    layout[4:] = h5py.VirtualSource("second.h5", "x", (4,))
    with h5py.File(folder / "scan/master.h5", "w") as file:
        file.create_virtual_dataset("v", layout)


SOURCE_FATES = {
    "moved": lambda: os.rename("scan/source.h5", "moved.h5"),
    "deleted": lambda: os.unlink("scan/source.h5"),
    "replaced": lambda: os.rename("new.h5", "scan/source.h5"),
    "touched": lambda: Path("scan/source.h5").touch(),
}


@case(*SOURCE_FATES, files=write_virtual, lockings=(True, False), **PATCH_ONLY)
def a_source_stays_as_it_was_first_read(fate):
    file = h5py.File("scan/master.h5")
    dataset = file["v"]
    assert dataset[:2].tolist() == [1, 2]
    SOURCE_FATES[fate]()
    assert dataset[2:4].tolist() == [3, 4] and file["v"][:4].tolist() == VALUES
    assert dataset[h5py.MultiBlockSlice(0, 2, 4)].tolist() == [1, 3, 5, 7]  # the real h5py's
    del dataset
    after = {"replaced": [9] * 4, "touched": VALUES}.get(fate, [0] * 4)
    assert file["v"][:4].tolist() == after


@case(files=write_virtual, **PATCH_ONLY)
def only_sources_in_use_are_held():
    with h5py.File("scan/master.h5") as file:
        dataset = file["v"]
        assert dataset[0] == 1
        assert is_locked("scan/source.h5") and not is_locked("scan/second.h5")
        with pytest.raises(OSError):
            h5py.File("scan/source.h5", "w")
        assert dataset[1] == 2
        del dataset
        assert not is_locked("scan/source.h5")
        kept = file["v"]
        assert kept[7] == 8 and is_locked("scan/second.h5")
    assert not is_locked("scan/second.h5")


@case("renamed", "deleted", "chdir", "link gone", files=write_virtual, **PATCH_ONLY)
def sources_are_sought_where_the_master_was(fate):
    os.symlink("scan/master.h5", "latest.h5")
    dataset = h5py.File("latest.h5" if fate == "link gone" else "scan/master.h5")["v"]
    assert dataset[0] == 1
    {"renamed": lambda: os.rename("scan/master.h5", "moved.h5"),
     "deleted": lambda: os.unlink("scan/master.h5"),
     "chdir": lambda: os.chdir("/"),
     "link gone": lambda: os.unlink("latest.h5")}[fate]()
    assert dataset[h5py.MultiBlockSlice(0, 2, 4)].tolist() == [1, 3, 5, 7]


@case("empty", "damaged", "short", files=write_virtual, **PATCH_ONLY)
def a_bad_source_is_not_read_as_fill(flaw):
    content = Path("scan/source.h5").read_bytes()
    Path("scan/source.h5").write_bytes(
        {"empty": b"", "damaged": content[:100], "short": Path("short.h5").read_bytes()}[flaw])
    dataset = h5py.File("scan/master.h5")["v"]
    assert dataset[4:].tolist() == [5, 6, 7, 8]
    if flaw != "short" and h5py.version.hdf5_version_tuple < (1, 14, 6):
        assert dataset[:4].tolist() == [0] * 4  # libhdf5 takes the source for missing
    else:
        with pytest.raises(OSError):
            dataset[:4]


@case(files=write_virtual, lockings=(True, False))
def an_open_source_is_not_fill_to_a_writable_master():
    dataset = h5py.File("scan/master.h5", "r+")["v"]
    source = h5py.File("scan/source.h5")["x"]
    assert source[0] == 1
    if h5py.version.hdf5_version_tuple < (1, 14, 6):
        assert dataset[:4].tolist() == [0] * 4
    else:
        with pytest.raises(OSError):
            dataset[:4]


def write_overlapping(folder):
    layout = h5py.VirtualLayout((6,), "i8")
    for number, part in (11, np.s_[:4]), (1, np.s_[2:]):
        write(folder / f"{number}.h5", x=[number] * 4)
        layout[part] = h5py.VirtualSource(f"{number}.h5", "x", (4,))
    with h5py.File(folder / "master.h5", "w") as file:
        file.create_virtual_dataset("v", layout)


@case(files=write_overlapping, **PATCH_ONLY)
def a_handover_opens_only_the_sources_that_were_read():
    dataset = h5py.File("master.h5")["v"]
    assert dataset[4:].tolist() == [1, 1]
    os.unlink("1.h5")
    assert dataset.id.valid and not is_locked("11.h5")
    assert dataset[...].tolist() == [11, 11, 1, 1, 1, 1]


@case(files=write_virtual, **PATCH_ONLY)
def a_link_leads_to_the_same_sources():
    write("link.h5", v=h5py.ExternalLink("scan/master.h5", "/v"))
    dataset = h5py.File("scan/master.h5")["v"]
    assert dataset[0] == 1
    os.rename("new.h5", "scan/source.h5")
    assert h5py.File("link.h5", libver="v108")["v"][:4].tolist() == VALUES


def write_for_writers(folder):
    write_one(folder)
    write(folder / "master.h5", link=h5py.ExternalLink("a.nc", "/"))
    with netCDF4.Dataset(folder / "a.nc", "w") as file:
        file.createDimension("n", 4)
        file.createVariable("x", "i8", "n", zlib=True)[:] = VALUES


@case("netCDF4", "a link", "another path", files=write_for_writers, lockings=(False,))
def the_processes_own_writes_show(writer):
    assert h5py.File("a.h5")["x"][0] == 1
    os.symlink("a.nc", "alias.nc")
    if writer == "netCDF4":
        written = netCDF4.Dataset("a.nc", "a")["x"]
    elif writer == "a link":
        written = h5py.File("master.h5", "r+")["link/x"]
    else:
        written = h5py.File("alias.nc", "r+")["x"]
        os.unlink("alias.nc")
    written[0] = 99
    assert h5py.File("a.nc")["x"][0] == h5py.File("./master.h5")["link/x"][0] == 99


@case(lockings=(False,), ways=("patch",), cached_in=())
def writes_that_began_before_the_patch_show():
    script = """if True:
        import h5py, h5cclient, os
        written = h5py.File("a.h5", "r+")["x"]
        os.set_inheritable(written.file.id.get_vfd_handle(), False)
        written[0] = 99
        h5cclient.patch_h5py()
        assert h5py.File("./a.h5")["x"][0] == 99
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@case(files=write_linked, ways=("patch",), cached_in=())
def a_linked_file_is_locked_as_this_release_would():
    linked = h5py.File("master.h5", locking=False)["link"]
    assert linked[0] == 1 and is_locked("a.h5") == (h5py.version.hdf5_version_tuple < (1, 14, 4))


def write_sparse(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_chunk((2,))
        creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_I64LE, h5py.h5s.create_simple((4,)), creation)
        file["x"][:2] = 1, 2
        layout = h5py.VirtualLayout((4,), "i8")
        layout[:] = h5py.VirtualSource(".", "x", (4,))
        file.create_virtual_dataset("v", layout)
        file["texts"] = np.array([b"ab\0cd", b"e"])


@case("x", "v", files=write_sparse, **PATCH_ONLY)
def read_direct_leaves_what_was_never_written(name):
    dataset, values = h5py.File("a.h5")[name], np.full(4, 7)
    assert dataset[:2].tolist() == [1, 2]
    dataset.read_direct(values)
    assert values.tolist() == [1, 2, 7, 7]


if hasattr(np.dtypes if hasattr(np, "dtypes") else np, "StringDType"):
    @case(files=write_sparse, **PATCH_ONLY)
    def numpys_strings_end_at_a_nul():
        assert h5py.File("a.h5")["texts"].astype("T")[...].tolist() == ["ab", "e"]
