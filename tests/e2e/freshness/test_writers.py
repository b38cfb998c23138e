"""Ordinary writers in other processes: they always get the file, and readers are told so."""

import contextlib
import fcntl
import shutil
import threading

import pytest

from support import frames, h5c, mounts, oracle
from support.frames import ROUTES
from support.h5c import Status
from support.oracle import fails_with
from support.peer import Peer

FORMATS = ["earliest", "latest"]
LOCKING = ["TRUE", "FALSE", "BEST_EFFORT"]


@pytest.fixture(scope="module")
def writers():
    with contextlib.ExitStack() as stack:
        yield {value: stack.enter_context(Peer(HDF5_USE_FILE_LOCKING=value)) for value in LOCKING}


@pytest.fixture(scope="module")
def stock(tmp_path_factory, settle, writers):
    """Settled folders by format, for the tests to use up. In the "idle" ones, a writer sits."""
    root = tmp_path_factory.mktemp("writers")
    made = {
        libver: [frames.make_folder(root / f"{libver}{n}", libver) for n in range(16)]
        for libver in FORMATS
    }
    for locking in "TRUE", "FALSE":
        for libver in FORMATS:
            folder = made["idle", locking, libver] = made[libver].pop()
            writers[locking].call(frames.open_file, folder / "frames.h5", "r+", libver)
    settle(root)
    return made


def requests(folder):
    return [h5c.request(folder / route, "data", served=way) for route in ROUTES for way in (0, 1)]


def check_frames(client, folder, n_frames, first=1):
    for got in *map(client.submit, requests(folder)), *client.read_many(requests(folder)):
        oracle.assert_same(got, frames.expected(n_frames, first))


def check_busy(client, folder):
    assert {got.status for got in client.read_many(requests(folder))} == {Status.BUSY}
    for route in ROUTES:
        with fails_with(Status.BUSY, "frames.h5"):
            client.read(folder / route, "data", flags=h5c.FILL_MISSING)
        with fails_with(Status.BUSY, "frames.h5"):
            client.describe(folder / route, "data")


def test_a_writer_that_came_first_and_sits_idle(stock, writers, client):
    for locking in "TRUE", "FALSE":
        for libver in reversed(FORMATS):
            folder = stock["idle", locking, libver]
            if (locking, libver) == ("FALSE", "earliest"):
                check_frames(client, folder, 2)  # nothing tells it from a writer that crashed
            else:
                check_busy(client, folder)
            writers[locking].call(frames.append, 1)
            writers[locking].call(frames.close)
            check_frames(client, folder, 3)


@pytest.mark.parametrize("libver", FORMATS)
@pytest.mark.parametrize("locking", LOCKING)
def test_a_writer_gets_a_cached_file(stock, writers, daemon, client, locking, libver):
    for mode, n_frames, first in ("r+", 5, 1), ("w", 3, 70):
        folder, writer = stock[libver].pop(), writers[locking]
        check_frames(client, folder, 2)
        assert mounts.is_nfs(folder) or str(folder / "frames.h5") in daemon.open_files()
        writer.call(frames.open_file, folder / "frames.h5", mode, libver)
        writer.call(frames.append, 3, first)
        if (locking, libver) != ("FALSE", "earliest"):
            check_busy(client, folder)
        writer.call(frames.close)
        check_frames(client, folder, n_frames, first)


@pytest.mark.parametrize("route", ROUTES)
def test_an_old_format_writer_without_a_lock_is_busy_while_it_writes(stock, writers, client, route):
    folder, writer = stock["earliest"].pop(), writers["FALSE"]
    check_frames(client, folder, 2)
    writer.call(frames.open_file, folder / "frames.h5", "r+")
    done = threading.Event()

    def keep_writing():
        while not done.wait(0.005):
            writer.call(frames.append, 1)

    thread = threading.Thread(target=keep_writing)
    thread.start()
    try:
        for _ in range(3):
            with fails_with(Status.BUSY, "frames.h5"):
                client.read(folder / route, "data")
    finally:
        done.set()
        thread.join()
    check_frames(client, folder, writer.call(frames.close))


def test_a_crashed_writers_mark(stock, client):
    old, new = (stock[libver].pop() for libver in FORMATS)
    client.describe(old / "frames.h5", "/")
    with Peer() as doomed:
        for folder in old, new:
            doomed.call(frames.open_file, folder / "frames.h5", "r+")
    with fails_with(Status.BUSY, "h5clear"):
        client.read(new / "frames.h5", "data")
    check_frames(client, old, 2)


@pytest.mark.parametrize("route", ROUTES)
def test_a_writer_of_what_the_path_used_to_name(stock, writers, client, route):
    folder = stock["latest"].pop() if route != "link.h5" else stock["earliest"].pop()
    client.describe(folder / route, "data")
    (folder / "frames.h5").rename(folder / "moved.h5")
    writers["TRUE"].call(frames.open_file, folder / "moved.h5", "r+")
    frames.write(folder / "frames.h5", "w", None, 2, 70)
    try:
        oracle.assert_same(client.read(folder / route, "data"), frames.expected(2, 70))
    finally:
        writers["TRUE"].call(frames.close)


def test_a_lock_among_many(stock, writers, client, tmp_path):
    folder = stock["earliest"].pop()
    writers["TRUE"].call(frames.open_file, folder / "frames.h5", "r+")
    with contextlib.ExitStack() as stack:
        stack.callback(writers["TRUE"].call, frames.close)
        for n in range(300):
            fcntl.flock(stack.enter_context(open(tmp_path / str(n), "w")), fcntl.LOCK_EX)
        with fails_with(Status.BUSY, "locked"):
            client.read(folder / "frames.h5", "data")


def recreate_often(path, libver, n_times):
    for n in range(n_times):
        frames.write(path, "w", libver, 1 + n % 3, 10 * n)
    shutil.copy(path, path.with_name("done"))


@pytest.mark.parametrize("libver", FORMATS)
def test_reads_race_a_writer_that_recreates_the_file(tmp_path, writers, client, libver):
    folder = frames.make_folder(tmp_path / "race", libver)
    writers["TRUE"].call(recreate_often, folder / "frames.h5", libver, 1)
    (folder / "done").unlink()
    writers["TRUE"].start(recreate_often, folder / "frames.h5", libver, 100)
    while not (folder / "done").exists():
        for got in client.read_many(requests(folder)):
            if isinstance(got, h5c.Error):
                # libhdf5 empties the file before it takes its lock.
                assert got.status in (Status.BUSY, Status.CHANGED, Status.NOT_HDF5), got
            else:
                oracle.assert_same(got, frames.expected(1 + got[0, 0] // 10 % 3, got[0, 0]))
    writers["TRUE"].result()
    check_frames(client, folder, 1, 990)
