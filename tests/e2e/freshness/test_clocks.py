"""Whole-second timestamps, cached attributes and ESTALE, with reader and daemon under a shim."""

import contextlib
import ctypes
import json
import os
import time

import h5py
import numpy as np
import pytest

import test_freshness as freshness
from support import frames, h5c, harness, oracle
from support.h5c import Status
from support.peer import Peer
from support.shims import PRELOAD, shimmed

TRAITS = ["seconds", "nfs"]
SKEWED = ["seconds nfs behind=3", "seconds behind=3", f"seconds behind={400 * 86400}"]
AHEAD = "seconds behind=-600"


@pytest.fixture(scope="module")
def readers():
    with contextlib.ExitStack() as stack:
        kinds = [*TRAITS, *SKEWED, AHEAD]
        yield {each: stack.enter_context(Peer(**shimmed(each))) for each in kinds}


@pytest.fixture(scope="module")
def stock(tmp_path_factory, settle, readers):
    root = tmp_path_factory.mktemp("clocks")
    paths = [root / str(n) / "file.h5" for n in range(24)]
    for path in paths:
        path.parent.mkdir()
        freshness.write_old(path)
    settle(root)
    return paths


def with_client(socket, scenario, *arguments):
    with h5c.Client(socket) as client:
        scenario(client, *arguments)


@pytest.fixture
def run(readers, start_daemon):
    """run(traits, scenario, *arguments) calls scenario(client, *arguments) under the shim."""

    def run_shimmed(traits, scenario, *arguments):
        daemon = start_daemon(env={**os.environ, **shimmed(traits), "LD_PRELOAD": PRELOAD})
        readers[traits].call(with_client, daemon.socket, scenario, *arguments)
        return daemon

    return run_shimmed


def read_during(client, act, path, name):
    """Calls `act` when the library knows the layout, and is about to read the data."""
    hook = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "shim_before_read")
    callback = ctypes.CFUNCTYPE(None)(act)
    hook.value = ctypes.cast(callback, ctypes.c_void_p).value
    try:
        return client.read(path, name)
    finally:
        assert not hook.value


def see_changes(client, paths):
    for path, change in zip(paths, freshness.CHANGES):
        freshness.check_old(client, path)
        change(path)
        freshness.check_new(client, path)


@pytest.mark.parametrize("traits", TRAITS)
def test_each_change_is_seen_at_once(stock, run, traits):
    run(traits, see_changes, [stock.pop() for _ in freshness.CHANGES])


def repoint_a_link(client, path):
    link, next_link = path.with_name("link.h5"), path.with_name("next")
    link.symlink_to(path.name)
    next_link.symlink_to(freshness.write_new(path.with_name("new.h5")))
    freshness.check_old(client, link)
    next_link.rename(link)
    freshness.check_new(client, link)


# An NFS client remembers symbolic links, for libhdf5's opens too.
@pytest.mark.parametrize("traits", [traits for traits in TRAITS if "nfs" not in traits])
def test_a_repointed_link_is_seen_at_once(stock, run, traits):
    run(traits, repoint_a_link, stock.pop())


def leave_room_in_this_second():
    fraction = time.time() % 1
    if not 0.02 < fraction < 0.7:
        time.sleep((1.02 - fraction) % 1)


def rewrite_within_one_second(client, folder):
    path = folder / "file.h5"
    new, old = (write(path).read_bytes() for write in (freshness.write_new, freshness.write_old))
    with h5py.File(folder / "link.h5", "w") as file:
        file["data"] = h5py.ExternalLink("file.h5", "data")
    leave_room_in_this_second()
    for route in path, folder / "link.h5":
        path.write_bytes(old)
        freshness.check_old(client, path)
        got = read_during(client, lambda: path.write_bytes(new), route, "data")
        oracle.assert_same(got, freshness.NEW)
        freshness.check_new(client, path)


@pytest.mark.parametrize("traits", ["seconds", *SKEWED])
def test_a_change_that_leaves_the_stamp_as_it_is(tmp_path, run, traits):
    run(traits, rewrite_within_one_second, tmp_path)


def read_until_warm(client, path):
    """Each reader here is new, so only the daemon can have seen the stamp stay still."""
    environment = {**os.environ, "H5C_SOCKET": client.socket, "LD_PRELOAD": PRELOAD}

    def opens():
        return json.loads(harness.ctl("stats", "--json", env=environment).stdout)["file_misses"]

    def read_takes_no_open():
        before = opens()
        harness.ctl("read", path, "data", env=environment)
        return opens() == before

    harness.wait_until(read_takes_no_open, "the daemon trusts the stamp")
    before = opens()
    for _ in range(3):
        oracle.assert_same(client.read(path, "data"), freshness.OLD)
    assert opens() == before


@pytest.mark.parametrize("traits", ["nfs", SKEWED[0], AHEAD])
def test_a_stamp_that_stays_still_is_trusted_whatever_the_clock(stock, run, traits):
    run(traits, read_until_warm, stock.pop())


def meet_a_writer_in_mid_read(client, path):
    def write_half():
        frames.open_file(path, "r+")
        frames.held[-1]["data"][:2] = 7
        frames.held[-1].flush()

    leave_room_in_this_second()
    oracle.write(path, data=np.zeros(4))
    with oracle.fails_with(Status.BUSY):
        read_during(client, write_half, path, "data")
    frames.close()


def test_a_writer_that_leaves_the_stamp_as_it_is(tmp_path, run):
    run("seconds", meet_a_writer_in_mid_read, tmp_path / "file.h5")


def follow_growth(client, folder):
    with Peer(LD_PRELOAD="") as writer:
        writer.call(frames.open_file, folder / "frames.h5", "r+", "latest")
        writer.call(frames.start_swmr)
        for route in frames.ROUTES:
            (folder / route).touch()
        writer.start(frames.append_for, 0.3)
        for route in frames.ROUTES * 10:
            got = client.read(folder / route, "data")
            oracle.assert_same(got, frames.expected(len(got)))
        writer.result()


def test_growth_behind_a_file_that_is_read_twice(tmp_path, run):
    run("seconds", follow_growth, frames.make_folder(tmp_path / "scan", "latest"))


def replace_in_mid_read(client, path, other):
    n_stale = ctypes.c_uint.in_dll(ctypes.CDLL(None), "shim_n_stale")
    n_before = n_stale.value
    for each in path, other:
        freshness.check_old(client, each)
    got = read_during(client, lambda: freshness.rename_over(path), path, "data")
    oracle.assert_same(got, freshness.NEW)
    with oracle.fails_with(Status.NO_FILE):
        read_during(client, other.unlink, other, "data")
    assert n_stale.value >= n_before + 2


def test_a_stale_handle_is_never_the_readers_problem(stock, run):
    run("nfs", replace_in_mid_read, stock.pop(), stock.pop())
