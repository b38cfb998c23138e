"""Files that crash, hang or slow down libhdf5, and file systems that stop answering."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from support import h5c, harness, numbered_files, rawclient as raw
from support.damage import zero_string_heap
from support.h5c import Status
from support.harness import wait_until
from support.numbered_files import check_batch, check_each
from support.oracle import fails_with
from support.rawclient import RawClient, describe
from support.shims import StuckFileSystem

FAULTY_FILTER, CRASH, BE_SLOW = 400, 1, 2  # see tests/stress/faulty_filter.c
VALUES = np.arange(60, dtype="i8")
JOB_TIMEOUT = 0.3  # a quarter of what the slow dataset takes
CULPRITS = ["crash", "hang"]


def add_faulty(file, name, fault):
    dataset = file.create_dataset(
        name, VALUES.shape, VALUES.dtype, chunks=(1,), allow_unknown_filter=True,
        compression=FAULTY_FILTER, compression_opts=(fault,),
    )
    for index, value in enumerate(VALUES):
        dataset.id.write_direct_chunk((index,), value.tobytes())


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("workers")
    with h5py.File(folder / "bad.h5", "w") as file:
        file["good"] = file["also good"] = VALUES
        file["hang"] = ["some", "words"]
        for name, fault in ("crash", CRASH), ("crash too", CRASH), ("slow", BE_SLOW):
            add_faulty(file, name, fault)
    zero_string_heap(folder / "bad.h5")
    for name in "repaired.h5", "stuck.h5":
        shutil.copy(folder / "bad.h5", folder / name)
    numbered_files.make(folder, 20)
    settle(folder)
    return folder


@pytest.fixture
def bad(folder):
    return folder / "bad.h5"


@pytest.fixture
def healthy(folder):
    return sorted(map(str, folder.glob("0*.h5")))


@pytest.fixture
def daemon(start_daemon):
    """With one worker, which every request has to share with the culprit."""
    plugins = {"HDF5_PLUGIN_PATH": str(harness.BUILD_DIR / "test-plugins")}
    return start_daemon("--workers", 1, "--job-timeout", JOB_TIMEOUT, env={**os.environ, **plugins})


def assert_reads(client, path, name, **options):
    assert client.read(path, name, **options).tolist() == VALUES.tolist()


@pytest.mark.parametrize("culprit, cause", [("crash", "Segmentation"), ("hang", "--job-timeout")])
def test_retries_of_a_culprit_cost_no_more_workers(bad, daemon, client, culprit, cause):
    with fails_with(Status.CRASHED, bad, culprit, cause):
        client.values(bad, culprit)
    for _ in range(5):
        with h5c.Client(daemon.socket) as other, fails_with(Status.CRASHED, bad, culprit):
            other.values(bad, culprit)
    assert_reads(client, bad, "good", served=True)
    assert daemon.stats()["worker_restarts"] == 1
    wait_until(lambda: len(daemon.worker_pids()) == 1, "the old worker has gone")


@pytest.mark.parametrize("culprit", CULPRITS)
def test_the_rest_of_a_batch_is_retried_unseen(bad, healthy, daemon, client, culprit):
    requests = [h5c.request(path, "a", served=True) for path in healthy]
    requests[10:10] = [h5c.request(bad, name, served=True) for name in (culprit, "good")]
    results = client.read_many(requests)
    assert results.pop(10).status == Status.CRASHED
    assert results.pop(10).tolist() == VALUES.tolist()
    assert [got.tolist() for got in results] == [numbered_files.expected(p, "a") for p in healthy]
    assert daemon.stats()["worker_restarts"] == 1


@pytest.mark.parametrize("culprit", CULPRITS)
def test_other_readers_are_retried_unseen(bad, healthy, daemon, client, culprit):
    def read_culprit():
        with h5c.Client(daemon.socket) as other, fails_with(Status.CRASHED):
            other.values(bad, culprit)

    with ThreadPoolExecutor(1) as pool:
        failing = pool.submit(read_culprit)
        while not failing.done():
            check_batch(client, healthy, served=True)
        failing.result()
    stats = daemon.stats()
    assert (stats["worker_restarts"], stats["failed_reads"]) == (1, 1)


def test_two_culprits_set_the_version_aside_until_it_changes(folder, daemon, client):
    path = folder / "repaired.h5"
    for name in "crash", "crash too", "hang", "good":
        with fails_with(Status.CRASHED, path):
            client.values(path, name, served=True)
    assert daemon.stats()["worker_restarts"] == 2
    with h5py.File(path, "r+") as file:
        del file["crash"]
        file["crash"] = VALUES
    for name in "crash", "good":
        assert_reads(client, path, name, served=True)


def test_a_file_that_was_just_written_is_set_aside_too(bad, tmp_path, daemon, client):
    path = shutil.copy(bad, tmp_path)
    for _ in range(10):
        with fails_with(Status.CRASHED, path):
            client.read(path, "crash")
    # It gets one more try if it settles meanwhile.
    assert daemon.stats()["worker_restarts"] <= 2


def test_slow_honest_work_is_no_hang(bad, healthy, daemon, client):
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(assert_reads, client, bad, "slow")
        wait_until(lambda: "long job" in daemon.log or slow.done(), "it outlasts --job-timeout")
        check_each(client, healthy, served=True)
        slow.result()
    assert "long job" in daemon.log and "set aside" not in daemon.log
    assert client.read(bad, "slow", start=[7], count=[1]).tolist() == [7]


@pytest.fixture
def file_system(start_daemon, run_dir):
    return StuckFileSystem(start_daemon, run_dir / "gate", JOB_TIMEOUT)


def test_a_stuck_file_system_holds_up_only_its_readers(folder, healthy, file_system):
    daemon, stuck = file_system.daemon, folder / "stuck.h5"
    with h5c.Client(daemon.socket) as client, ThreadPoolExecutor(12) as pool:
        with file_system.outage():
            waiting = [pool.submit(assert_reads, client, stuck, "good") for _ in range(12)]
            wait_until(lambda: file_system.holds_any(daemon.worker_pids()), "the worker is stuck")
            assert daemon.stats()["reads"] == 0
            check_each(client, healthy, served=True)
            assert daemon.stats()["worker_restarts"] == 1
            assert not any(each.done() for each in waiting)
        for each in waiting:
            each.result()
    assert "set aside" not in daemon.log
    wait_until(lambda: len(daemon.worker_pids()) == 1, "the stuck worker has left")


def test_closes_that_are_stuck_hold_up_nothing(folder, healthy, file_system):
    """Nobody but the daemon touches the descriptor of a request that it refuses."""
    daemon = file_system.daemon
    with h5c.Client(daemon.socket) as client, RawClient(daemon.socket) as other:
        with file_system.outage():
            for _ in range(100):
                reply = other.ask(folder / "stuck.h5", describe("good"), flags=os.O_PATH)
                assert reply.status == raw.PERMISSION
            wait_until(lambda: file_system.holds_any([daemon.pid]), "a close is stuck")
            check_each(client, healthy, served=True)
            assert daemon.stats()["reads"] == len(healthy)
            wait_until(
                lambda: not set(healthy) & set(harness.descriptors(daemon.pid).values()),
                "the descriptors of other files are closed",
            )
