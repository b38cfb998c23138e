"""h5c_map's views, and reads of files that are too large to map or that shrink."""

import concurrent.futures
import ctypes
import mmap
import os
import re
import resource
import shutil
import tempfile
import threading

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5t

from support import h5c, harness, oracle
from support.h5c import Status
from support.oracle import fails_with

TABLE = np.arange(7000 * 3, dtype="f8").reshape(-1, 3)
SPARSE_SHAPE = (100_000, 125_000)  # 100 GB of doubles
MARKED_ROWS = [0, 2147, 4294, 54_321, 99_999]  # two span 2 GiB and 4 GiB
BLOCK_BYTES = 4 * harness.MIB
MAP_FIXED = 0x10
N_DOOMED = 6
DOOMED = np.arange(1 << 20)


def marked_row(row):
    return np.arange(1, SPARSE_SHAPE[1] + 1) + row * 1e6


def write_kinds(path, **options):
    with h5py.File(path, "w", **options) as file:
        file["odd"] = np.arange(3, dtype="u1")
        file["short"] = TABLE[:5]
        file["table"] = TABLE
        file["swapped"] = TABLE.astype(">i2")
        file["scalar"] = 2.5
        file["empty"] = np.zeros((0, 3))
        file["link"] = h5py.ExternalLink("target.h5", "/data")
        file["strings"] = ["a", "bc"]
        file.create_dataset("chunked", data=TABLE, chunks=(10, 3))
        file.create_dataset("unwritten", (10,), "f8")
        file.create_dataset("outside", data=TABLE, external=f"{path}.raw")
        compact = h5p.create(h5p.DATASET_CREATE)
        compact.set_layout(h5d.COMPACT)
        oracle.create(file, "small", h5t.NATIVE_INT32, (4,), compact)
        layout = h5py.VirtualLayout(TABLE.shape, "f8")
        layout[...] = h5py.VirtualSource(file["table"])
        file.create_virtual_dataset("joined", layout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("map")
    write_kinds(folder / "kinds.h5")
    write_kinds(folder / "user_block.h5", userblock_size=512)
    oracle.write(folder / "target.h5", data=TABLE + 1)
    with h5py.File(folder / "sparse.h5", "w") as file:
        dataset = file.create_dataset("data", SPARSE_SHAPE, "f8")
        for row in MARKED_ROWS:
            dataset[row] = marked_row(row)
    for number in range(N_DOOMED):
        oracle.write(folder / f"doomed{number}.h5", data=DOOMED)
    settle(folder)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("file_name", ["kinds.h5", "user_block.h5"])
def test_a_view_is_the_stored_data_at_any_offset(folder, client, file_name):
    with h5py.File(folder / file_name) as file:
        assert file["short"].id.get_offset() % 2 == 1
        for name in ["odd", "short", "table", "swapped", "scalar", "empty", "link"]:
            with client.map(folder / file_name, name) as view:
                oracle.assert_same(view.array(), file[name][...], name)
                assert view.is_current()


def test_ranges_of_rows(folder, client):
    path = folder / "kinds.h5"
    for first, count in [(0, 1), (1, 170), (171, 5000), (6999, 1), (7000, 0), (5, 0)]:
        with client.map(path, "table", first, count) as view:
            oracle.assert_same(view.array(), TABLE[first:first + count])
    with client.map(path, "table", 6000) as view:
        oracle.assert_same(view.array(), TABLE[6000:])
    for first, count in [(7000, 1), (7001, h5c.ALL_ROWS), (1, 7000), (2, 2**64 - 2)]:
        with fails_with(Status.RANGE, "table", 7000), client.map(path, "table", first, count):
            pass


def test_other_layouts_say_why_not(folder, client):
    for name, why in [
        ("chunked", "chunks"), ("small", "compact"), ("outside", "other files"),
        ("joined", "virtual"), ("unwritten", "never been written"), ("strings", "variable"),
    ]:
        with fails_with(Status.UNSUPPORTED, name, why), client.map(folder / "kinds.h5", name):
            pass
    with fails_with(Status.NO_DATASET, "absent"), client.map(folder / "kinds.h5", "absent"):
        pass


def test_a_view_is_read_only_and_outlasts_its_client(folder, daemon):
    with h5c.Client(daemon.socket) as client:
        mapping = client.map(folder / "kinds.h5", "table")
        view = mapping.__enter__()
    oracle.assert_same(view.array(), TABLE)
    assert view.is_current()
    maps = harness.read_proc("self", "maps")
    assert re.findall(r"^\S+ (\S+) .*/kinds\.h5$", maps, re.MULTILINE) == ["r--s"]
    mapping.__exit__(None, None, None)
    assert "/kinds.h5" not in harness.read_proc("self", "maps")


def overwrite(path):
    with h5py.File(path, "r+") as file:
        file["data"][0] = -1


def replace(path):
    oracle.write(path.with_suffix(".new"), data=TABLE).rename(path)


@pytest.mark.parametrize("through_link", [False, True])
@pytest.mark.parametrize("change", [overwrite, replace, os.unlink])
def test_a_view_knows_when_it_is_outdated(tmp_path, client, change, through_link):
    target = oracle.write(tmp_path / "target.h5", data=TABLE)
    linking = oracle.write(tmp_path / "linking.h5", data=h5py.ExternalLink("target.h5", "/data"))
    with client.map(linking if through_link else target, "data") as view:
        assert view.is_current()
        change(target)
        assert not view.is_current()
        oracle.assert_same(view.array()[1:], TABLE[1:])


def test_a_view_of_100_gb(folder, client):
    with client.map(folder / "sparse.h5", "data") as view:
        assert view.size == 10**11
        for row in MARKED_ROWS:
            oracle.assert_same(view.array()[row], marked_row(row))
        assert view.array()[77_777, 5] == 0
    with client.map(folder / "sparse.h5", "data", 99_999) as view:
        oracle.assert_same(view.array()[0], marked_row(99_999))


def test_100_gb_can_be_read_with_little_address_space(folder, daemon, unsanitized):
    path = folder / "sparse.h5"
    points = [[row, column] for row in MARKED_ROWS for column in range(0, 125_000, 5000)]

    def read():
        limit = int(harness.process_status("self")["VmSize"].split()[0]) * 1024 + 256 * harness.MIB
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        with h5c.Client(daemon.socket) as client:
            with fails_with(Status.NO_MEMORY, "cannot be mapped"), client.map(path, "data"):
                pass
            with client.map(path, "data", 54_321, 1) as view:
                oracle.assert_same(view.array()[0], marked_row(54_321))
            last_row = client.read(path, "data", start=[99_999, 0])
            return client.read(path, "data", points=points), last_row

    scattered, last_row = harness.Child(read).result()
    assert scattered.tolist() == [marked_row(row)[column] for row, column in points]
    oracle.assert_same(last_row[0], marked_row(99_999))


def thrifty_buffer(n_blocks, separate_blocks):
    """All the other blocks share one piece of memory, so that gigabytes cost next to nothing."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    out = np.frombuffer(mmap.mmap(-1, n_blocks * BLOCK_BYTES, mmap.MAP_PRIVATE), "u8")
    out = out.reshape(n_blocks, -1)
    with open(harness.memory_file(), "r+b") as shared:
        shared.write(b"\xee" * BLOCK_BYTES)
        shared.flush()
        for block in set(range(n_blocks)) - set(separate_blocks):
            address = ctypes.c_void_p(out[block].ctypes.data)
            flags = mmap.MAP_SHARED | mmap.MAP_POPULATE | MAP_FIXED
            access = mmap.PROT_READ | mmap.PROT_WRITE
            got = libc.mmap(address, BLOCK_BYTES, access, flags, shared.fileno(), ctypes.c_long())
            assert got == address.value
    return out


def test_a_read_over_4_gib_is_exact(daemon):
    n_blocks, marked = 1030, [0, 511, 512, 1023, 1024, 1029]  # around 2 GiB and 4 GiB
    out = thrifty_buffer(n_blocks, marked)
    values = np.arange(1, out.shape[1] + 1, dtype="u8")
    # Reading the holes of a file in memory fills no page cache.
    with tempfile.NamedTemporaryFile(dir="/dev/shm", suffix=".h5") as sparse:
        with h5py.File(sparse.name, "w") as file:
            dataset = file.create_dataset("data", out.shape, "u8")
            for block in marked:
                dataset[block] = values + (block << 32)
        with h5c.Client(daemon.socket, max_threads=1) as client:  # threads would cut it up
            made = h5c.request(sparse.name, "data", out=out)
            assert client.submit(made, lambda done: done.size) == out.nbytes > 1 << 32
    for block in marked:
        assert np.array_equal(out[block], values + (block << 32))
    assert not out[1].any()


def test_scattered_reads_survive_a_truncation(folder, daemon):
    points = np.random.default_rng(1).permutation(np.arange(0, DOOMED.size, 512))

    def read_until_refused(client, path, under_way):
        made = h5c.request(path, "data", points=points[:, None])
        try:
            while True:
                oracle.assert_same(client.submit(made), points)
                under_way.set()
        except h5c.Error as error:
            return error.status

    def race():
        statuses = set()
        with h5c.Client(daemon.socket) as client, concurrent.futures.ThreadPoolExecutor() as pool:
            for number in range(N_DOOMED):
                path, under_way = folder / f"doomed{number}.h5", threading.Event()
                readers = [pool.submit(read_until_refused, client, path, under_way) for _ in "abc"]
                assert under_way.wait(harness.PATIENCE)
                os.truncate(path, number * harness.MIB)
                statuses.update(reader.result() for reader in readers)
        return statuses

    assert harness.Child(race).result() <= {Status.CORRUPT, Status.NOT_HDF5, Status.CHANGED}
