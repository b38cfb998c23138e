"""Workers describe more than they are asked, and programs may name their next files."""

import os
import random
import shutil
import signal

import h5py
import numpy as np
import pytest

from support import h5c, harness, oracle
from support.damage import zero_string_heap
from support.h5c import Status
from support.harness import wait_until

SMALL = [f"group{number % 3}/data{number}" for number in range(12)]
N_FILES = 200
N_CELLS = 1000


def values(*key):
    return np.frombuffer(repr(key).encode(), "u1")


def cell(number, part):
    return f"cell{number:04}/{part}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("ahead")
    for number in range(N_FILES):
        with h5py.File(folder / f"{number}.h5", "w") as file:
            for index, name in enumerate(SMALL):
                chunks = (4,) if index % 2 else None
                file.create_dataset(name, data=values(number, name), chunks=chunks)
            file["group0/loop"] = file["/"] if number == 1 else h5py.ExternalLink("2.h5", "/")
    with h5py.File(folder / "cells.h5", "w") as file:
        for name in (cell(number, part) for number in range(N_CELLS) for part in "ab"):
            file[name] = values(name)
    with h5py.File(folder / "hanging.h5", "w") as file:
        file["good"] = file["zz"] = values("good")
        file.create_dataset("hang", (2,), h5py.string_dtype(), fillvalue="words")
    zero_string_heap(folder / "hanging.h5")
    with h5py.File(folder / "virtual.h5", "w") as file:
        file["good"] = values("good")
        file["zz"] = values("zz")
        layout = h5py.VirtualLayout((2000,), "u1")
        for index in range(2000):
            layout[index] = h5py.VirtualSource(f"source{index}.h5", "data", (1,))
        file.create_virtual_dataset("wide", layout)
    shutil.copy(folder / "0.h5", folder / "changing.h5")
    settle(folder)
    return folder


def check(client, folder, number, names=SMALL):
    for name in names:
        oracle.assert_same(client.read(folder / f"{number}.h5", name), values(number, name))


def await_prefetched(daemon, least):
    wait_until(lambda: daemon.stats()["extras"] >= least, "the worker has looked ahead")


def await_looking_ahead(daemon):
    """A worker that shares its CPU with the reader might never be idle before the next ask."""
    wait_until(lambda: not daemon.held_files(), "the daemon has looked ahead")


def questions(daemon):
    stats = daemon.stats()
    return stats["layout_hits"] + stats["layout_misses"]


def test_the_rest_of_a_small_file_comes_with_the_second_reply(folder, daemon, client):
    check(client, folder, 0, SMALL[:1])
    await_prefetched(daemon, 11 + 6 + 3)  # layouts, chunk pages and groups
    check(client, folder, 0)
    assert (daemon.stats()["layout_misses"], questions(daemon)) == (1, 2)
    assert daemon.open_files() == [str(folder / "0.h5")]


def test_few_chunks_come_with_their_layout(folder, daemon, client):
    check(client, folder, 0, SMALL[1:2])
    assert questions(daemon) == 1


def test_a_loop_of_groups_ends(folder, daemon, client):
    check(client, folder, 1, SMALL[:1])
    await_prefetched(daemon, 11 + 6 + 3 + 1)
    check(client, folder, 1)
    await_looking_ahead(daemon)
    assert daemon.stats()["extras"] == 11 + 6 + 3 + 1


def test_neighbours_in_a_large_file(folder, daemon, client):
    for count, number in enumerate([700, 30, 412], 1):
        client.read(folder / "cells.h5", cell(number, "a"))
        await_prefetched(daemon, count)
        name = cell(number, "b")
        oracle.assert_same(client.read(folder / "cells.h5", name), values(name))
    wait_until(lambda: daemon.stats()["extra_hits"] == 3, "the hits are counted")
    assert (daemon.stats()["layout_misses"], daemon.stats()["extras"]) == (3, 3)


@pytest.mark.parametrize("step", [1, 3])
def test_a_series_is_followed(folder, daemon, client, step):
    names = [cell(number, "a") for number in range(0, N_CELLS, step)]
    for name in names:
        oracle.assert_same(client.read(folder / "cells.h5", name), values(name))
        await_looking_ahead(daemon)
    assert questions(daemon) < len(names) / 4


def test_it_backs_off_where_it_does_not_pay(folder, daemon, client):
    for number in range(2, N_FILES):
        check(client, folder, number, SMALL[:1])
        daemon.ctl("ping")  # which leaves the workers idle
    stats = daemon.stats()
    credit = 256 + 250 * (stats["uptime_seconds"] + 1)  # a few chunks come free with a layout
    assert 0 < stats["extras"] < 2 * credit and stats["extra_hits"] == 0


def test_a_sweep_needs_few_workers_answers(folder, daemon, client):
    reads = [(number, name) for number in range(2, N_FILES) for name in SMALL]
    for number, name in random.Random(1).sample(reads, len(reads)):
        check(client, folder, number, [name])
    assert daemon.stats()["file_misses"] == N_FILES - 2
    assert daemon.stats()["layout_misses"] < len(reads) / 2


def test_prefetched_answers_do_not_outlast_their_version(folder, daemon, client):
    path = folder / "changing.h5"
    client.read(path, SMALL[0])
    await_prefetched(daemon, 20)
    client.read(path, SMALL[2])
    path.write_bytes((folder / "3.h5").read_bytes())
    for name in SMALL:
        oracle.assert_same(client.read(path, name), values(3, name))


def test_a_neighbour_that_hangs_is_not_held_against_the_file(folder, start_daemon):
    daemon = start_daemon("--workers", 1)
    with h5c.Client(daemon.socket) as client:
        client.read(folder / "hanging.h5", "good")
        wait_until(lambda: daemon.stats()["worker_restarts"] == 1, "the worker is replaced")
        for name in "zz", "/./good":
            oracle.assert_same(client.read(folder / "hanging.h5", name), values("good"))
        check(client, folder, 0)
    assert daemon.stats()["worker_restarts"] == 1 and "set aside" not in daemon.log


def test_a_large_virtual_neighbour_is_passed_over(folder, daemon, client):
    client.read(folder / "virtual.h5", "good")
    await_prefetched(daemon, 1)
    assert client.describe(folder / "virtual.h5", "wide")["n_sources"] == 2000
    assert daemon.stats()["worker_restarts"] == 0


def test_prefetched_reads_ask_nothing(folder, daemon, client):
    numbers = range(2, N_FILES)
    paths = [folder / f"{number}.h5" for number in numbers]
    client.prefetch([*paths, folder / "missing.h5", folder, paths[0]], [SMALL[0]] * len(paths) + [
        "a", "b", "missing"])
    wait_until(lambda: questions(daemon) == len(paths) + 1, "all is prefetched")
    for number in numbers[:64]:  # the thread is through with these
        check(client, folder, number, SMALL[:1])
    assert questions(daemon) == len(paths) + 1
    with oracle.fails_with(Status.NO_FILE, folder / "missing.h5"):
        client.read(folder / "missing.h5", "a")


def test_prefetching_whole_files_needs_no_credit(folder, daemon, client):
    numbers = range(2, N_FILES)
    client.prefetch([folder / f"{number}.h5" for number in numbers])
    await_prefetched(daemon, len(numbers) * (12 + 6 + 3))
    for number in numbers:
        check(client, folder, number)
    assert daemon.stats()["layout_misses"] == len(numbers)


def test_prefetch_waits_for_no_daemon_and_nor_does_disconnecting(folder, daemon):
    with h5c.Client(daemon.socket, timeout_ms=10**9) as client:
        os.kill(daemon.pid, signal.SIGSTOP)
        for _ in range(3):
            client.prefetch([folder / f"{number}.h5" for number in range(N_FILES)] * 10)
    os.kill(daemon.pid, signal.SIGCONT)
    assert not [name for name in harness.descriptors(os.getpid()).values() if str(folder) in name]


def test_prefetch_goes_on_after_a_fork(folder, daemon, client):
    paths = [folder / f"{number}.h5" for number in range(N_FILES)]

    def in_child():
        client.prefetch(paths)
        check(client, folder, 7)
        client.__exit__()

    client.prefetch(paths)
    harness.Child(in_child).result()
    check(client, folder, 8)


def test_prefetch_refuses_a_missing_name(client):
    client.prefetch([])
    with pytest.raises(h5c.Error, match="file 1 of those to prefetch has no name"):
        client.prefetch(["a.h5", None])
