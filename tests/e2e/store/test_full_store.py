"""A full store: what of it is used, what a job pays for it, and the memory that its tables take."""

import contextlib
import fcntl
import json
import os
import shutil
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest

from support import format_one, h5c, harness, mounts, rawclient
from support.harness import MIB

STORE_BYTES = 16 * MIB
SMALL = "--store-size", "16M", "--memory", "128M", "--workers", 1  # in the ratio of the defaults
N_DATASETS = 235  # each has a record of 64 KiB, so together they nearly fill the store


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    path = tmp_path_factory.mktemp("full") / "sparse.h5"
    with h5py.File(path, "w") as file:
        for n in range(N_DATASETS):
            file.create_dataset(str(n), (4096,), "i2", chunks=1)[0] = n
    settle(path)
    return path


@pytest.fixture(scope="module")
def original(path):
    daemon = harness.Daemon(path.with_name("socket"), path.with_name("log"), "--store-size", "16M")
    try:
        daemon.wait_until_listening()
        assert not json.loads(daemon.ctl("warm", "--json", path).stdout)["store_overflowed"]
        assert json.loads(daemon.ctl("store", "--json").stdout)["bytes"] > 0.9 * STORE_BYTES
    finally:
        daemon.stop()
    return path.with_name("log.cache")


@pytest.fixture
def cache(original, tmp_path):
    return shutil.copytree(original, tmp_path / "cache")


def read(client, path, numbers):
    for n in numbers:
        assert client.read(path, str(n)).sum() == n


def read_as_newcomer(daemon, path, numbers=range(N_DATASETS)):
    """Returns the daemon's count of H5Fopen calls."""
    with h5c.Client(daemon.socket) as client:
        read(client, path, numbers)
    return daemon.stats()["file_misses"]


def bytes_read(daemon):
    """By the daemon itself: reading a thread's figure leaves out its dead workers'."""
    tasks = os.listdir(f"/proc/{daemon.pid}/task")
    return sum(int(harness.read_proc(daemon.pid, f"task/{task}/io").split()[1]) for task in tasks)


@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["own", "shared"])
def test_all_of_a_full_store_is_used(path, cache, start_daemon, options):
    assert read_as_newcomer(start_daemon(*SMALL, *options, cache=cache), path) == 0


def test_a_short_job_reads_what_it_looks_up(path, cache, start_daemon):
    daemon = start_daemon(*SMALL, cache=cache)
    assert read_as_newcomer(daemon, path, [0, N_DATASETS // 2, N_DATASETS - 1]) == 0
    assert bytes_read(daemon) < STORE_BYTES / 8


def test_a_long_job_has_the_files_loaded_and_stops_asking(path, cache, start_daemon):
    daemon = start_daemon(*SMALL, cache=cache)
    with h5c.Client(daemon.socket) as client:
        for n in range(1200):
            with pytest.raises(h5c.Error):
                client.read(path, f"absent{n}")
    before = daemon.stats()["layout_hits"]
    read_as_newcomer(daemon, path)
    assert daemon.stats()["layout_hits"] - before < 8


def test_a_cache_only_ask_is_answered_from_disk(path, cache, start_daemon):
    if mounts.kind_of(path) not in ("ext2/ext3", "xfs", "tmpfs"):
        pytest.skip("the files here are not known by their disk's id")
    fingerprint = format_one.fingerprint(path, os.statvfs(path).f_fsid or path.stat().st_dev)
    age = time.time_ns() - path.stat().st_ctime_ns
    daemon = start_daemon(*SMALL, cache=cache)
    with rawclient.RawClient(daemon.socket) as raw, open(path) as file:
        for name, status in ("7", rawclient.OK), ("absent", rawclient.UNKNOWN):
            reply = raw.call(rawclient.ASK, rawclient.stamp(path), [rawclient.describe(name)], 0,
                             [0, rawclient.OWN_CLOCK, age, False, fingerprint],
                             rawclient.CACHED_ONLY, rawclient.NO_CATALOG, 0, 0, fds=[file.fileno()])
            assert reply.status == status
    assert bytes_read(daemon) < STORE_BYTES / 8


def test_what_is_on_disk_is_not_written_again(path, cache, start_daemon):
    before = sum(file.stat().st_size for file in cache.rglob("*.v1"))
    daemon = start_daemon(*SMALL, cache=cache)
    with h5c.Client(daemon.socket) as client:
        client.prefetch([path])
    daemon.stop()
    assert sum(file.stat().st_size for file in cache.rglob("*.v1")) - before < MIB / 4


def test_files_with_no_index_are_given_one(path, cache, start_daemon):
    batches = [b""]
    for file in list(cache.rglob("*.v1")):
        for record in list(format_one.records_of(file))[1:]:
            if 24 + len(batches[-1]) + len(record) > 4 * MIB:  # so there is no room for an index
                batches.append(b"")
            batches[-1] += record
        file.unlink()
    for batch in batches:
        os.utime(format_one.write_file(cache, batch), (1000, 1000))
    first = start_daemon(*SMALL, cache=cache)
    assert read_as_newcomer(first, path) == 0
    first.stop()
    assert sum(file.stat().st_mtime == 1000 for file in cache.rglob("*.v1")) > len(batches)

    later = start_daemon(*SMALL, cache=cache)
    assert read_as_newcomer(later, path, [0]) == 0 and bytes_read(later) < STORE_BYTES / 8
    assert read_as_newcomer(later, path) == 0


def rename(file):
    """Its index is then no longer its own, as after a merge by a daemon that knows of none."""
    file.rename(file.with_name(f"{os.urandom(16).hex()}.v1"))


def spoil_the_index(file):
    with open(file, "r+b") as stream:
        size, = struct.unpack("<I", os.pread(stream.fileno(), 4, 40))
        os.pwrite(stream.fileno(), os.urandom(size), 45)


def spoil_the_records(file):
    file.write_bytes(file.read_bytes().replace(b"\x02\x00\x00\x00", b"\x01\x00\x00\x00"))


HARMS = {
    "renamed": rename,
    "index": spoil_the_index,
    "records": spoil_the_records,
    "cut short": lambda file: os.truncate(file, file.stat().st_size // 2),
    "deleted": os.unlink,
}


@pytest.mark.parametrize("harm", HARMS)
def test_files_that_change_after_they_were_listed(path, cache, start_daemon, harm):
    daemon = start_daemon(*SMALL, cache=cache)
    assert read_as_newcomer(daemon, path, [0]) == 0
    for file in list(cache.rglob("*.v1")):
        HARMS[harm](file)
    assert (read_as_newcomer(daemon, path, range(0, N_DATASETS, 9)) == 0) == (harm == "renamed")


def test_a_search_that_is_stuck_holds_up_neither_reads_nor_the_exit(
    path, cache, start_daemon, tmp_path
):
    store = (cache / "h5cached").rename(tmp_path / "stuck-store")
    preload = f"{harness.sanitizer_runtime() or ''} {harness.BUILD_DIR / 'lib/libstuck_fs.so'}"
    environment = {**os.environ, "LD_PRELOAD": preload, "SHIM_GATE": str(tmp_path / "gate")}
    with open(tmp_path / "gate", "w") as gate:
        daemon = start_daemon(*SMALL, "--store", store, env=environment)
        assert read_as_newcomer(daemon, path, [0]) == 0
        fcntl.flock(gate, fcntl.LOCK_EX)
        assert read_as_newcomer(daemon, path) > 0
        daemon.stop()


def test_a_store_larger_than_memory_is_used_in_part(path, cache, start_daemon, unsanitized):
    daemon = start_daemon("--memory", "64M", "--workers", 1, cache=cache)
    with harness.staying_within(daemon, 64 * MIB):
        assert read_as_newcomer(daemon, path) > 0
    assert daemon.stats()["store_hits"] > 0
    with rawclient.RawClient(daemon.socket) as raw:
        assert sum(size for size, _ in raw.call(rawclient.TABLES, 0, True).values[1]) <= 16 * MIB


@pytest.mark.parametrize("option, size", [("--store-size", "8M"), ("--memory", "64M")])
def test_warm_says_that_not_all_has_fitted(path, start_daemon, option, size):
    result = start_daemon(option, size, "--workers", 1).ctl("warm", "--json", path)
    assert json.loads(result.stdout)["store_overflowed"]
    assert "did not all fit" in result.stderr and f"raise {option}" in result.stderr


def test_warm_says_that_older_records_have_made_room(path, cache, start_daemon, tmp_path, settle):
    with h5py.File(tmp_path / "more.h5", "w") as file:
        for n in range(N_DATASETS // 5):
            file.create_dataset(str(n), (4096,), "i2", chunks=1)[0] = n
    settle(tmp_path / "more.h5")
    result = start_daemon(*SMALL, cache=cache).ctl("warm", "--json", tmp_path / "more.h5")
    assert not json.loads(result.stdout)["store_overflowed"]
    assert "dropped its oldest" in result.stderr


def test_idle_readers_hold_no_tables_that_were_dropped(path, cache, start_daemon):
    daemon = start_daemon(*SMALL, cache=cache)
    with contextlib.ExitStack() as stack:
        clients, descriptors = [], []
        for _ in range(12):
            daemon.ctl("evict", "--all")
            daemon.ctl("store")
            clients.append(stack.enter_context(h5c.Client(daemon.socket)))
            read(clients[-1], path, range(10))
            with rawclient.RawClient(daemon.socket) as raw:  # the same tables, to count pages by
                descriptors += map(os.dup, raw.call(rawclient.TABLES, 0, True).fds)
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
        held = sum(512 * os.fstat(descriptor).st_blocks for descriptor in descriptors)
        assert 0.9 * STORE_BYTES < held < 2 * STORE_BYTES

        before = daemon.stats()["layout_hits"]
        read(clients[0], path, range(N_DATASETS))
        stats = daemon.stats()
        assert stats["file_misses"] == 0 and stats["layout_hits"] - before <= 8


def test_tables_that_are_dropped_in_the_middle_of_lookups(path, cache, start_daemon):
    daemon, done = start_daemon(*SMALL, cache=cache), threading.Event()

    def keep_reading():
        while not done.is_set():
            with h5c.Client(daemon.socket) as client:
                read(client, path, range(N_DATASETS))

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(keep_reading) for _ in range(2)]
        try:
            for _ in range(20):
                daemon.ctl("store")
                daemon.ctl("evict", "--all")
        finally:
            done.set()
        for reader in readers:
            reader.result()
