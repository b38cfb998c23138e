"""Which files the daemon keeps open, and what that costs in memory and descriptors."""

import os
import random
import resource
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import h5c, harness, numbered_files
from support.harness import MIB, staying_within, wait_until
from support.numbered_files import check_batch, check_each

FRAMES = (24, 1024, 1024)


@pytest.fixture(scope="module")
def folder():
    """In memory if there is room: some disks take many seconds to delete 10,000 files."""
    roomy = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 56 * MIB
    with tempfile.TemporaryDirectory(prefix="h5c-", dir="/dev/shm" if roomy else None) as name:
        yield Path(name).resolve()


@pytest.fixture(scope="module")
def paths(folder, settle):
    with h5py.File(folder / "frames.h5", "w") as file:
        frames = file.create_dataset("frames", FRAMES, "f8", chunks=(1, *FRAMES[1:]), fillvalue=3)
        frames[1] = 3
    made = numbered_files.make(folder, 10_002)
    settle(made[-1])
    return made


def descriptor_limit(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def check_open_files(daemon, paths):
    assert daemon.stats()["open_files"] == len(paths)
    assert daemon.open_files() == sorted(paths)


def test_exactly_the_most_recent_files_stay_open(paths, start_daemon):
    daemon = start_daemon("--max-files", 1000)
    with h5c.Client(daemon.socket) as client:
        check_each(client, paths[:3000])
    check_open_files(daemon, paths[2000:3000])
    stats = daemon.stats()
    assert (stats["file_misses"], stats["evictions"]) == (3000, 2000)


@pytest.mark.parametrize("name", ["a", "b"], ids=["known layout", "new layout"])
def test_use_keeps_a_file_open(paths, start_daemon, name):
    daemon = start_daemon("--max-files", 10)
    with h5c.Client(daemon.socket) as first, h5c.Client(daemon.socket) as second:
        check_each(first, paths[:10])
        check_each(second, paths[:3], name)
        check_each(first, paths[10:15])
    check_open_files(daemon, paths[:3] + paths[8:15])


def test_a_batch_may_hold_more_files_than_stay_open(paths, start_daemon):
    daemon = start_daemon("--max-files", 1)
    with h5c.Client(daemon.socket) as client:
        check_batch(client, paths[:300])
        check_batch(client, paths[:300], served=True)
    assert daemon.stats()["open_files"] == 1


def test_each_file_is_opened_once_for_all_readers(paths, daemon):
    def read(seed):
        order = random.Random(seed // 2).sample(paths[:2000], 2000)
        with h5c.Client(daemon.socket) as client:
            check = check_batch if seed == 3 else check_each
            check(client, order, numbered_files.NAMES[seed % 3])

    for child in [harness.Child(lambda: read(seed)) for seed in range(4)]:
        child.result()
    stats = daemon.stats()
    assert (stats["file_misses"], stats["open_files"], stats["evictions"]) == (2000, 2000, 0)
    assert (stats["reads"], stats["direct_reads"]) == (8000, 8000)


def test_layouts_outlive_their_files(paths, start_daemon):
    daemon = start_daemon("--max-files", 5)
    for _ in range(2):
        with h5c.Client(daemon.socket) as client:
            check_each(client, paths[:100])
    stats = daemon.stats()
    assert (stats["file_misses"], stats["open_files"], stats["hit_rate"]) == (100, 5, 0.5)


def test_ten_thousand_files_fit_in_the_default_memory(unsanitized, paths, start_daemon):
    daemon = start_daemon("--max-files", 10_000)
    with h5c.Client(daemon.socket) as client:
        check_batch(client, paths[:10_000])
    check_open_files(daemon, paths[:10_000])
    assert daemon.pss() <= 1024 * MIB
    assert 0.5 < daemon.stats()["rss_bytes"] / daemon.pss() < 2


def test_the_memory_budget_holds(unsanitized, folder, paths, start_daemon):
    daemon = start_daemon("--memory", "128M", "--max-files", 10_000)
    with staying_within(daemon, 128 * MIB), h5c.Client(daemon.socket) as client:
        check_each(client, paths[:2000])
        check_batch(client, paths[2000:6000])
        stats = daemon.stats()
        assert stats["evictions"] > 0 and stats["open_files"] > 100
        assert stats["worker_restarts"] == 0
        assert np.all(client.read(folder / "frames.h5", "frames", served=True) == 3)
    # The large read may take the open files' memory. No worker may end for another reason.
    assert daemon.stats()["worker_restarts"] == daemon.log.count("as a request needs its memory")


def test_a_request_may_take_more_than_a_workers_share(unsanitized, tmp_path, start_daemon):
    """libhdf5 holds a chunk whole while it inflates it."""
    with h5py.File(tmp_path / "chunks.h5", "w") as file:
        for name, n in ("large", 30 * MIB), ("too large", 200 * MIB):
            file.create_dataset(name, data=np.ones(n, "u1"), chunks=n, compression=1)
    harness.settle(tmp_path)
    daemon = start_daemon("--memory", "128M", "--workers", 4)
    window = {"start": [5], "count": [3], "served": True}
    with staying_within(daemon, 128 * MIB), h5c.Client(daemon.socket) as client:
        assert client.read(tmp_path / "chunks.h5", "large", **window).tolist() == [1, 1, 1]
        with pytest.raises(h5c.Error, match="--memory"):
            client.read(tmp_path / "chunks.h5", "too large", **window)
        assert client.read(tmp_path / "chunks.h5", "large", **window).tolist() == [1, 1, 1]


def test_large_requests_take_turns(unsanitized, tmp_path, start_daemon):
    paths = [tmp_path / f"{n}.h5" for n in range(3)]
    with h5py.File(paths[0], "w") as file:
        file.create_dataset("large", data=np.ones(30 * MIB, "u1"), chunks=30 * MIB, compression=1)
    for path in paths[1:]:
        shutil.copy(paths[0], path)
    harness.settle(tmp_path)
    daemon = start_daemon("--memory", "128M", "--workers", 4)
    with staying_within(daemon, 128 * MIB), h5c.Client(daemon.socket) as client:

        def read(path):
            return client.read(path, "large", start=[5], count=[1], served=True)[0]

        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(read, paths * 2)) == [1] * 6


def test_a_daemon_short_of_descriptors_keeps_its_files_open(paths, start_daemon):
    daemon = start_daemon(preexec_fn=descriptor_limit(128, 128))
    with h5c.Client(daemon.socket) as client:
        check_each(client, paths[:500])
        check_batch(client, paths[500:1200])
    stats = daemon.stats()
    assert (stats["evictions"], stats["open_files"], stats["worker_restarts"]) == (0, 1200, 0)


def test_a_reader_keeps_most_of_its_descriptors(paths, daemon):
    def read():
        descriptor_limit(128, 128)()
        with h5c.Client(daemon.socket) as client:
            check_each(client, paths[:300])
            check_batch(client, paths[:600])
            return sum(path in paths for path in harness.descriptors(os.getpid()).values())

    assert harness.Child(read).result() <= 128 // 4


def test_idle_files_are_closed(paths, start_daemon):
    daemon = start_daemon("--idle-close", 1)
    with h5c.Client(daemon.socket) as client:
        check_each(client, paths[:20])
        assert daemon.open_files()
        wait_until(lambda: not daemon.open_files(), "idle files are closed")
        assert daemon.stats()["open_files"] == 0
        check_each(client, paths[:20], "b")


def test_deleted_files_are_closed(paths, daemon, client):
    kept, deleted = paths[-2:]
    check_each(client, [kept, deleted])
    os.unlink(deleted)
    wait_until(lambda: daemon.stats()["open_files"] == 1, "the deleted file is closed")
    check_open_files(daemon, [kept])
    assert daemon.stats()["invalidations_for_deletion"] == 1
