"""How the users of a shared daemon divide its budgets."""

import collections
import contextlib
import os
import resource
import signal
import socket
from pathlib import Path

import numpy as np
import pytest

from support import accounts, h5c, harness, numbered_files, oracle, rawclient
from support.accounts import ALICE, BOB, CAROL, call_as
from support.harness import MIB
from support.rawclient import RawClient


@pytest.fixture(scope="module")
def folder():
    with accounts.public_folder() as name:
        yield Path(name)


@pytest.fixture(scope="module")
def paths(folder, settle):
    oracle.write(folder / "large.h5", data=np.ones(MIB))
    made = numbered_files.make(folder, 1500)
    settle(folder)
    return made


@contextlib.contextmanager
def connecting_as(uid):
    """The daemon takes a connection's user from the effective uid at its start."""
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


def check_as(uid, daemon, paths):
    def check():
        with h5c.Client(daemon.socket) as client:
            numbered_files.check_each(client, paths)

    call_as(uid, check)


def check_served_as(uid, daemon, folder):
    def read():
        with h5c.Client(daemon.socket) as client:
            return client.read(folder / "large.h5", "data", served=True).sum()

    assert call_as(uid, read) == MIB


def open_by_user(daemon):
    counts, after = collections.Counter(), None
    with RawClient(daemon.socket) as raw:
        while after != 0:
            rows, after = raw.call(rawclient.FILES, [0, after or 0]).values
            counts.update(row[0] for row in rows)
    return counts


def limit_descriptors(n):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (n, n))}


def test_open_files(start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, "--max-files", 100)
    check_as(ALICE, daemon, paths[:150])
    assert open_by_user(daemon) == {ALICE: 100}
    check_as(BOB, daemon, paths[:20])
    check_as(ALICE, daemon, paths[150:400])
    assert open_by_user(daemon) == {ALICE: 80, BOB: 20}
    check_as(BOB, daemon, paths[20:200])
    assert open_by_user(daemon) == {ALICE: 50, BOB: 50}


def test_memory(unsanitized, start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, "--memory", "56M")
    check_as(BOB, daemon, paths[:20])
    check_as(ALICE, daemon, paths)
    assert daemon.stats()["evictions_for_memory"] > 0 and daemon.pss() < 56 * MIB
    held = open_by_user(daemon)
    assert held[BOB] == 20 and held[ALICE] > 100


def test_connections(start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, **limit_descriptors(128))
    with contextlib.ExitStack() as hers:
        with connecting_as(ALICE):
            for _ in range(32):
                hers.enter_context(RawClient(daemon.socket))
            with RawClient(daemon.socket, greet=False) as extra:
                assert extra.call(rawclient.HELLO, rawclient.VERSION).status == rawclient.LIMIT
            for _ in range(20):
                hers.enter_context(RawClient(daemon.socket, greet=False))
        check_as(BOB, daemon, paths[:10])


def test_descriptors(start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, **limit_descriptors(512))
    with contextlib.ExitStack() as hers, open(paths[0]) as file:
        with connecting_as(ALICE):
            hoarders = [hers.enter_context(RawClient(daemon.socket)) for _ in range(40)]
        for hoarder in hoarders:
            hoarder.send_bytes(b"\1", [file.fileno()] * 20)
        check_as(BOB, daemon, paths[:300])


def test_descriptors_left_in_ended_connections(start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, **limit_descriptors(256))
    with contextlib.ExitStack() as hers:
        for _ in range(300):
            with connecting_as(ALICE):
                leaver = hers.enter_context(RawClient(daemon.socket, greet=False))
            leaver.send(rawclient.HELLO, rawclient.VERSION)
            leaver.socket.recv(1, socket.MSG_PEEK)
            leaver.socket.shutdown(socket.SHUT_WR)
        check_as(BOB, daemon, paths[:10])

    def is_welcome():
        with connecting_as(ALICE), RawClient(daemon.socket, greet=False) as raw:
            return raw.call(rawclient.HELLO, rawclient.VERSION).status == rawclient.OK

    harness.wait_until(is_welcome, "closing them has freed her share")


def test_an_eviction_waits_for_no_other_users_worker(start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, "--workers", 1)
    others = harness.wait_until(daemon.worker_pids, "the daemon has its own worker")
    check_as(ALICE, daemon, paths[:1])
    [hers] = set(daemon.worker_pids()) - set(others)
    check_as(BOB, daemon, paths[1:2])
    with connecting_as(ALICE):
        waiter = RawClient(daemon.socket)
    os.kill(hers, signal.SIGSTOP)
    with waiter, RawClient(daemon.socket) as operator:
        waiter.send_ask(paths[0], rawclient.describe("other"))
        harness.wait_until(lambda: "stuck" in daemon.log, "her worker is sidelined")
        assert operator.call(rawclient.EVICT, [rawclient.stamp(paths[1])[:2]]).values == [1, 1]


def test_pipelined_operator_requests_are_all_answered(start_daemon, folder):
    daemon = accounts.start_shared(start_daemon, folder)
    with RawClient(daemon.socket) as raw:
        ids = [raw.send(operation) for operation in [rawclient.STATS, rawclient.CLIENTS] * 50]
        assert [raw.receive().id for _ in ids] == ids


def test_untaken_results(start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, "--memory", "128M")
    question = rawclient.read_boxes("data", None, [(0, 1, MIB // 4)])
    with contextlib.ExitStack() as hers:
        with connecting_as(ALICE):
            hoarders = [hers.enter_context(RawClient(daemon.socket)) for _ in range(30)]
        for hoarder in hoarders * 3:
            hoarder.send_ask(folder / "large.h5", question)
        check_served_as(BOB, daemon, folder)


def test_a_lone_user_gets_all_the_workers_and_gives_some_back(start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, "--memory", "128M", "--workers", 3)

    def read_batch():
        with h5c.Client(daemon.socket) as client:
            numbered_files.check_batch(client, paths[:200])

    call_as(ALICE, read_batch)
    assert daemon.stats()["workers"] >= 3
    for uid in BOB, CAROL:
        check_as(uid, daemon, paths[:5])
    stats = daemon.stats()
    assert (stats["workers"], stats["worker_restarts"]) == (3, 0)
    assert open_by_user(daemon)[CAROL] == 5


def test_more_users_than_workers(start_daemon, folder, paths):
    daemon = accounts.start_shared(start_daemon, folder, "--memory", "64M", "--workers", 1)

    def check():
        with h5c.Client(daemon.socket) as client:
            numbered_files.check_each(client, paths[:50])

    for child in [accounts.start_as(ALICE + n, check) for n in range(5)]:
        child.result()
    assert daemon.stats()["reads"] == 250
    harness.wait_until(lambda: len(daemon.worker_pids()) <= 2, "the others have gone")
