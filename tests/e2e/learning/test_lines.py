"""Misses that go straight to a worker are checked, supervised, budgeted and cached as any other."""

import mmap
import os
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import accounts, h5c, harness, numbered_files, rawclient as raw
from support.accounts import ALICE, BOB, call_as
from support.h5c import Status
from support.harness import wait_until
from support.numbered_files import check_each
from support.oracle import fails_with
from support.rawclient import RawClient, RawLine, describe
from support.shims import StuckFileSystem

N_FILES = 400
STUCK = "stuck00000.h5"


@pytest.fixture(scope="module")
def folder(settle):
    with accounts.public_folder() as name:
        first = numbered_files.make(Path(name), N_FILES)[0]
        shutil.copy(first, f"{name}/{STUCK}")
        accounts.give(Path(shutil.copy(first, f"{name}/alice.h5")), ALICE)
        settle(name)
        yield Path(name)


@pytest.fixture
def paths(folder):
    return sorted(map(str, folder.glob("0*.h5")))


def has_line():
    page_bytes = -(-RawLine.PAGE_BYTES // mmap.PAGESIZE) * mmap.PAGESIZE
    ranges = re.findall(r"^(\w+)-(\w+) rw-s .*memfd:h5cached", harness.read_proc("self", "maps"),
                        re.MULTILINE)
    return any(int(end, 16) - int(start, 16) == page_bytes for start, end in ranges)


def read_until_line(client, paths):
    """Takes the files that it reads out of the list."""
    while not has_line():
        check_each(client, [paths.pop()])


def test_each_file_is_opened_once_and_then_known_to_all(paths, daemon, client):
    unread = list(paths)
    read_until_line(client, unread)
    check_each(client, unread)
    stats = daemon.stats()
    assert (stats["file_misses"], stats["open_files"]) == (N_FILES, N_FILES)
    assert daemon.open_files() == paths
    with h5c.Client(daemon.socket) as other:
        check_each(other, paths)
    assert daemon.stats()["layout_misses"] == stats["layout_misses"]
    wait_until(lambda: not daemon.held_files(), "no descriptor is left")


def test_readers_of_the_same_new_files_open_each_once(paths, daemon):
    def read_all(name):
        with h5c.Client(daemon.socket) as client:
            check_each(client, paths, name)

    with ThreadPoolExecutor() as pool:
        list(pool.map(read_all, numbered_files.NAMES))
    assert daemon.stats()["file_misses"] == N_FILES


def test_the_limit_of_open_files_holds(paths, start_daemon):
    daemon = start_daemon("--max-files", 16)
    with h5c.Client(daemon.socket) as client:
        read_until_line(client, paths)
        check_each(client, paths)
        wait_until(lambda: daemon.stats()["open_files"] <= 16, "the others are closed")
        check_each(client, paths, "b")
    assert daemon.stats()["evictions_for_max_files"] >= N_FILES - 16


def test_a_killed_worker_is_not_noticed(paths, daemon, client):
    read_until_line(client, paths)
    for pid in daemon.worker_pids():
        os.kill(pid, signal.SIGKILL)
    check_each(client, paths)


@pytest.fixture
def stuck(start_daemon, tmp_path):
    return StuckFileSystem(start_daemon, tmp_path / "gate")


def test_a_stuck_file_holds_up_no_other_reader(folder, paths, stuck):
    with h5c.Client(stuck.daemon.socket) as client, ThreadPoolExecutor(1) as pool:
        read_until_line(client, paths)
        with stuck.outage():
            waiting = pool.submit(check_each, client, [str(folder / STUCK)])
            wait_until(lambda: stuck.holds_any(stuck.daemon.worker_pids()), "the worker is stuck")
            with h5c.Client(stuck.daemon.socket) as other:
                check_each(other, paths[:20])
            assert not waiting.done()
        waiting.result()


def test_a_crash_is_blamed_on_its_file(folder, paths, stuck):
    with h5c.Client(stuck.daemon.socket) as client, ThreadPoolExecutor(1) as pool:
        read_until_line(client, paths)
        with stuck.outage():
            failing = pool.submit(client.read, folder / STUCK, "a")
            wait_until(lambda: stuck.holds_any(stuck.daemon.worker_pids()), "the worker has it")
            os.kill(*stuck.daemon.worker_pids(), signal.SIGABRT)
            with fails_with(Status.CRASHED, STUCK):
                failing.result()
        check_each(client, paths[:20])
    assert stuck.daemon.stats()["worker_restarts"] == 1


@pytest.mark.parametrize("is_open", [False, True])
def test_a_line_needs_a_readable_descriptor_of_that_file(folder, daemon, is_open):
    path, other = folder / "00001.h5", folder / "00002.h5"
    with RawClient(daemon.socket) as client, RawLine(client) as line:
        if is_open:
            status, _, answers = line.ask(path, describe("a"))
            assert (status, answers) == (raw.OK, client.ask(path, describe("a")).values[1])
        for flags in os.O_PATH, os.O_WRONLY:
            assert line.ask(path, describe("a"), flags=flags) is None
        assert line.ask(other, describe("a"), claimed=raw.stamp(path)) is None
        assert client.ask(path, describe("b")).values[1][0][0] == raw.OK


def test_what_needs_the_daemons_judgement_is_left_to_it(folder, daemon, tmp_path):
    path, live = folder / "00001.h5", Path(shutil.copy(folder / "00001.h5", tmp_path))
    with RawClient(daemon.socket) as client, RawLine(client) as line:
        for questions in [raw.walk()], [raw.read_boxes("a", None, [(0, 1, 4)])], [describe("")] * 2:
            assert line.ask(path, *questions) is None
        assert line.ask(live, describe("a"), age=0) is None
        assert client.stats()["file_misses"] == 0


@pytest.mark.parametrize("garbage", [raw.frame(b"\xc1", 1), raw.frame(b"\x90"), b"\xff" * 8])
def test_garbage_ends_only_its_line(folder, daemon, garbage):
    path = folder / "00001.h5"
    with RawClient(daemon.socket) as client, RawLine(client) as line, open(path) as file:
        socket.send_fds(line.socket, [garbage], [file.fileno()])
        wait_until(line.has_ended, "the line has ended")
        assert client.ask(path, describe("a")).status == raw.OK
        assert client.stats()["worker_restarts"] == 0


def test_a_shared_daemon_gives_each_user_a_line_of_their_own(folder, paths, start_daemon):
    daemon, path = accounts.start_shared(start_daemon, folder), folder / "alice.h5"

    def ask(flags):
        with RawClient(daemon.socket) as client, RawLine(client) as line:
            return line.ask(path, describe("a"), flags=flags)

    def read_all():
        with h5c.Client(daemon.socket) as client:
            read_until_line(client, paths)
            check_each(client, paths)

    assert call_as(ALICE, lambda: ask(os.O_RDONLY))[0] == raw.OK
    assert call_as(BOB, lambda: ask(os.O_PATH)) is None
    call_as(BOB, read_all)
    assert daemon.stats()["worker_restarts"] == 0
