"""Kinds of files, and the places where libhdf5 misreports or hides where the bytes are."""

import ctypes
import os
import random

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

from support import comparison, h5c, harness, oracle, random_virtual
from support.h5c import Status
from support.oracle import fails_with
from support.random_datasets import (
    DONT_FILTER_PARTIAL_CHUNKS, chunked_plist, encode, reads_full_width_scaleoffset,
    write_full_width_scaleoffset,
)

GRID = np.arange(1, 601, dtype="i4").reshape(20, 30)
MEMBER_SIZE = 2048
LARGEST_PREAD = 2_147_479_552
# The name to read by, and how h5py makes and opens it.
VARIANTS = {
    "user block": ("block.h5", {"userblock_size": 512}, {}),
    "paged": ("paged.h5", {"fs_strategy": "page", "fs_page_size": 4096}, {}),
    "paged behind a user block": ("both.h5", {"fs_strategy": "page", "userblock_size": 4096}, {}),
    "split": ("split", {}, {"driver": "split"}),
    "other split": ("other", {}, {"driver": "split", "meta_ext": b".meta", "raw_ext": b".raw"}),
    "family": ("family%d.h5", {}, {"driver": "family", "memb_size": MEMBER_SIZE}),
    "padded family": ("padded-%05d.h5", {}, {"driver": "family", "memb_size": MEMBER_SIZE}),
}
# The chunk index that each gets in the latest format, its chunks, and its greatest shape.
INDEXES = [
    ("single", GRID.shape, None),
    ("fixed array", (3, 4), None),
    ("extensible array", (3, 4), (None, 30)),
    ("extensible array", (3, 4), (20, None)),
    ("btree2", (3, 4), (None, None)),
]


def write_variant(path, **options):
    with h5py.File(path, "w", **options) as file:
        file["contiguous"], file["texts"] = GRID, ["one", "two"]
        file.create_dataset("chunked", data=GRID, chunks=(7, 7), compression="gzip")
        file.create_dataset("unwritten", (300,), "i4", fillvalue=9)
        file.attrs["pointer"] = file["chunked"].regionref[1:3, 4]


def write_indexes(path, libver):
    with h5py.File(path, "w", libver=libver, userblock_size=1024) as file:
        for n, (_, chunks, max_shape) in enumerate(INDEXES):
            file.create_dataset(f"full {n}", data=GRID, chunks=chunks, maxshape=max_shape)
            options = {"chunks": chunks, "maxshape": max_shape, "fillvalue": -1}
            file.create_dataset(f"holed {n}", GRID.shape, "i4", **options)[9:, 11:17] = 5
        dcpl = chunked_plist((3, 4), [])
        dcpl.set_alloc_time(h5d.ALLOC_TIME_EARLY)
        oracle.create(file, "early", h5t.STD_I32LE, GRID.shape, dcpl)[...] = GRID


def write_odd_chunks(path):
    with h5py.File(path, "w", libver="latest") as file:

        def chunked(name, filters, shape=(10,), kind=h5t.STD_I32LE, prepare=lambda dcpl: None):
            dcpl = chunked_plist((4,), filters)
            prepare(dcpl)
            return oracle.create(file, name, kind, shape, dcpl)

        def keep_edges_raw(dcpl):
            oracle.call("H5Pset_chunk_opts", dcpl, DONT_FILTER_PARTIAL_CHUNKS)

        row = GRID[0, :10]
        chunked("raw edges", ["shuffle", "deflate"], prepare=keep_edges_raw)[:] = row
        chunked("backwards", ["fletcher32", "deflate", "shuffle"])[:] = row
        masked = chunked("masked", ["shuffle", "deflate"], (4,))
        masked.id.write_direct_chunk((0,), encode(row[:4], ["deflate"]), 1)
        never = chunked("never filled", [], prepare=lambda x: x.set_fill_time(h5d.FILL_TIME_NEVER))
        never[4:8] = 5
        padded = h5t.STD_I16LE.copy()
        padded.set_precision(9)
        padded.set_offset(2)
        chunked("padding bits", [], (4,), padded).id.write_direct_chunk((0,), b"\x07\xf8" * 4)
    with h5py.File(path, "r+", libver="earliest") as file:
        oversized = file.create_dataset("oversized", (8,), "i4", chunks=(4,))
        oversized.id.write_direct_chunk((0,), row[:4].tobytes() + b"surplus!")
        oversized[4:] = row[4:8]
        file["odd byte"], file["unaligned"] = np.uint8(1), GRID.astype("f8")[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    made = tmp_path_factory.mktemp("storage")
    for name, creation, access in VARIANTS.values():
        write_variant(made / name, **creation, **access)
    for libver in "earliest", "latest":
        write_indexes(made / libver, libver)
    write_odd_chunks(made / "odd.h5")
    with h5py.File(made / "many.h5", "w") as file:
        file.create_dataset("data", data=np.arange(40_000, dtype="i4"), chunks=(1,))
    settle(made)
    return made


@pytest.mark.parametrize("variant", VARIANTS)
def test_kinds_of_files(folder, client, variant):
    name, _, access = VARIANTS[variant]
    counts = comparison.assert_file_agrees(client, folder / name, **access)
    assert (counts["datasets"], counts["attributes"]) == (4, 1)
    for dataset in "contiguous", "chunked", "unwritten":
        assert access or not client.values(folder / name, dataset).served


def test_a_missing_or_changed_member_is_noticed(tmp_path, client):
    path, options = tmp_path / "f%d.h5", VARIANTS["family"][2]
    write_variant(path, **options)
    assert client.read(path, "contiguous")[-1, -1] == GRID[-1, -1]
    with h5py.File(path, "r+", **options) as file:
        file["contiguous"][-1, -1] = 7
    assert client.read(path, "contiguous")[-1, -1] == 7
    (tmp_path / "f2.h5").unlink()
    with fails_with(Status.CORRUPT, path):
        client.read(path, "contiguous")
    write_variant(tmp_path / "split", driver="split")
    (tmp_path / "split-r.h5").unlink()
    with fails_with(Status.NO_FILE, "split-r.h5"):
        client.read(tmp_path / "split", "contiguous")


def test_a_file_whose_name_looks_like_a_family(tmp_path, client):
    assert client.read(oracle.write(tmp_path / "100%d.h5", value=4), "value") == 4


def test_every_chunk_index_behind_a_user_block(folder, daemon, client):
    kinds = set()
    for libver in "earliest", "latest":
        comparison.assert_file_agrees(client, folder / libver)
        with h5py.File(folder / libver, "r") as file:
            kinds.update(oracle.chunk_index(dataset.id) for dataset in file.values())
    assert kinds == set(oracle.CHUNK_INDEXES)
    assert daemon.stats()["served_reads"] == 0


def test_forty_thousand_chunks(folder, client):
    """Asking libhdf5 for each chunk's address would take longer than a test may."""
    got = client.values(folder / "many.h5", "data")
    assert got.values == list(range(40_000)) and not got.served


def test_chunks_that_skip_or_reorder_filters(folder, client):
    for name, length in ("raw edges", 10), ("backwards", 10), ("masked", 4):
        got = client.values(folder / "odd.h5", name)
        assert got.values == GRID[0, :length].tolist() and not got.served, name


def test_a_chunk_stored_larger_than_its_shape(folder, client):
    """libhdf5 1.x ignores the surplus, as a direct read does. 2.x refuses the chunk."""
    assert client.read(folder / "odd.h5", "oversized").tolist() == GRID[0, :8].tolist()
    if h5py.version.hdf5_version_tuple < (2,):
        with h5py.File(folder / "odd.h5", "r") as file:
            assert file["oversized"][:].tolist() == GRID[0, :8].tolist()


def test_scaleoffset_at_full_width_is_read_or_refused_as_by_libhdf5(tmp_path, client):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        write_full_width_scaleoffset(file)
    if reads_full_width_scaleoffset():
        assert client.read(tmp_path / "a.h5", "full width").tolist() == [-128, 127, 0, 1]
    else:
        with fails_with(Status.CORRUPT, "full width", "filter"):
            client.read(tmp_path / "a.h5", "full width")


def test_padding_bits_are_dropped(folder, client):
    assert client.read(folder / "odd.h5", "padding bits").tolist() == [1] * 4


def test_a_number_that_is_mostly_padding_in_the_old_format(tmp_path, client):
    """From 1.14.4, libhdf5 takes it for damage unless told otherwise."""
    access, narrow = h5py.h5p.create(h5py.h5p.FILE_ACCESS), h5t.STD_I32LE.copy()
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    if h5py.version.hdf5_version_tuple >= (1, 14, 4):
        oracle.call("H5Pset_relax_file_integrity_checks", access, ctypes.c_uint64(1))
    narrow.set_precision(5)
    with h5py.File(h5py.h5f.create(bytes(tmp_path / "a.h5"), fapl=access)) as file:
        oracle.create(file, "x", narrow, (2,))[...] = [-3, 7]
    assert client.read(tmp_path / "a.h5", "x").tolist() == [-3, 7]


@pytest.mark.parametrize("served", [False, True])
def test_what_is_never_filled_reads_as_zeros(folder, client, served):
    out = np.full(10, 77, "i4")
    client.read(folder / "odd.h5", "never filled", out=out, served=served)
    assert out.tolist() == [0] * 4 + [5] * 4 + [0] * 2


def test_an_unaligned_offset(folder, client):
    with h5py.File(folder / "odd.h5", "r") as file:
        assert file["unaligned"].id.get_offset() % 8
    assert client.read(folder / "odd.h5", "unaligned").tolist() == GRID[0].tolist()


def test_more_than_one_pread_can_return(unsanitized, tmp_path, daemon):
    """The buffer is the same few MiB mapped over and over, but for its end."""
    window, n_windows = 4 * harness.MIB, LARGEST_PREAD // (4 * harness.MIB) + 2
    tail = np.frombuffer(random.Random(0).randbytes(window), "u1")
    with h5py.File(tmp_path / "sparse.h5", "w") as file:
        file.create_dataset("data", (window * n_windows,), "u1")[-window:] = tail
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]

    def read():
        out, memory = np.empty(window * (n_windows + 1), "u1"), harness.memory_file()
        out = out[-out.ctypes.data % window:][: window * n_windows]
        os.ftruncate(memory, window)
        for address in range(out.ctypes.data, out.ctypes.data + out.size - window, window):
            assert libc.mmap(address, window, 3, 0x11, memory, 0) == address  # shared and fixed
        with h5c.Client(daemon.socket, max_threads=1) as client:
            client.submit(h5c.request(tmp_path / "sparse.h5", "data", out=out), lambda done: None)
        return np.array_equal(out[-window:], tail)

    assert harness.Child(read).result()


def test_a_file_under_a_swmr_writer(tmp_path, client):
    with h5py.File(tmp_path / "live.h5", "w", libver="latest") as file:
        frames = file.create_dataset("frames", (0,), "i4", maxshape=(None,), chunks=(2,))
        file.swmr_mode = True
        for n in range(1, 4):
            frames.resize((n,))
            frames[n - 1] = n
            frames.flush()
            assert client.read(file.filename, "frames").tolist() == list(range(1, n + 1))


def create_without_fill(file, name, chunked, fill_time=h5d.FILL_TIME_IFSET):
    dcpl = chunked_plist((2,), []) if chunked else h5p.create(h5p.DATASET_CREATE)
    dcpl.set_fill_time(fill_time)
    oracle.call("H5Pset_fill_value", dcpl, oracle.hid(h5t.STD_I32LE), None)
    return oracle.create(file, name, h5t.STD_I32LE, (4,), dcpl)


@pytest.mark.parametrize("libver", [None, "latest"])
@pytest.mark.parametrize("chunked", [False, True], ids=["contiguous", "chunked"])
def test_no_storage_and_no_fill_value(tmp_path, client, chunked, libver):
    path, whole = tmp_path / "a.h5", h5s.create_simple((4,))
    with h5py.File(path, "w", libver=libver) as file:
        create_without_fill(file, "undefined", chunked)
        create_without_fill(file, "never filled", chunked, h5d.FILL_TIME_NEVER)
        create_without_fill(file, "begun", chunked)[2:] = 5
        random_virtual.create(file, "virtual", (4,), [(whole, ".", "undefined", whole)])
    with h5py.File(path) as file:
        for name in "undefined", "virtual":
            with pytest.raises(OSError):
                file[name][...]
            for options in {}, {"served": True}, {"points": [[1]]}, {"flags": h5c.FILL_MISSING}:
                with fails_with(Status.UNSUPPORTED, "never been written", "no fill value"):
                    client.read(path, name, **options)
            assert client.read(path, name, count=[0]).size == 0
        names = ["undefined", "never filled", "begun"]
        refused, *others = client.read_many([h5c.request(path, name) for name in names])
        assert refused.status == Status.UNSUPPORTED
        for name, got in zip(names[1:], others):
            oracle.assert_same(got, oracle.read(file[name]), name)
            assert not client.describe(path, name)["served_because"]
    with fails_with(Status.UNSUPPORTED), client.map(path, "undefined"):
        pass
