"""A file that was read can be deleted to make room, and its file system can be unmounted."""

import contextlib
import os
import shutil
import subprocess

import numpy as np
import pytest

from support import h5c, harness, mounts, numbered_files, oracle, rawclient as raw
from support.harness import MIB, wait_until
from support.numbered_files import check_batch, check_each
from support.package import h5cclient
from support.rawclient import learn
from support.shims import StuckFileSystem

LARGE = np.arange(20 * MIB // 8)
READS = {
    "direct": lambda client, path: client.read(path, "x"),
    "served": lambda client, path: client.read(path, "x", served=True),
    "batch": lambda client, path: client.read_many([h5c.request(path, "x")] * 2)[1],
    "python": lambda client, path: h5cclient.File(path)["x"][...],
}


def replace(path):
    with open(f"{path}.new", "w"):
        os.rename(f"{path}.new", path)


REMOVALS = {"deleted": os.unlink, "replaced": replace}


@pytest.fixture(scope="module")
def full_disks(tmp_path_factory, settle):
    """Each has room for three and a half of its three files. A test takes one for itself."""
    root = tmp_path_factory.mktemp("full")
    model = oracle.write(root / "model.h5", x=LARGE, y=[1], z=[2])
    with contextlib.ExitStack() as stack:
        disks = [
            stack.enter_context(mounts.mounted(root / str(n), "-t", "tmpfs", "-o", "size=70M", "-"))
            for n in range(len(READS) * len(REMOVALS) + 2)
        ]
        for disk in disks:
            for name in "abc":
                shutil.copy(model, disk / f"{name}.h5")
        settle(root)
        yield disks


@pytest.fixture(scope="module")
def stock(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("stock")
    paths = numbered_files.make(folder, 20)
    shutil.copy(paths[0], folder / "stuck.h5")
    settle(folder)
    return paths


def read_remove_and_write(disk, read, remove):
    for path in sorted(disk.iterdir()):
        read(path)
        remove(path)
        with open(path.with_suffix(".out"), "w") as result:
            os.posix_fallocate(result.fileno(), 0, LARGE.nbytes)


@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("way", READS)
def test_a_file_makes_room_at_once(full_disks, daemon, client, monkeypatch, way, removal):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)

    def read(path):
        assert np.array_equal(READS[way](client, path), LARGE)

    read_remove_and_write(full_disks.pop(), read, REMOVALS[removal])
    assert daemon.stats()["missed_for_writer"] == 0


def test_so_does_one_that_the_daemons_cache_answers_for(full_disks, daemon, client):
    def read(path):
        with h5c.Client(daemon.socket) as first:
            assert first.read(path, "y") == 1
        assert client.read(path, "y") == 1

    read_remove_and_write(full_disks.pop(), read, os.unlink)
    assert daemon.stats()["layout_hits"] == 3


def test_a_stuck_close_does_not_keep_the_reply_back(full_disks, start_daemon, run_dir):
    disk, file_system = full_disks.pop(), StuckFileSystem(start_daemon, run_dir / "gate")
    path = (disk / "a.h5").rename(disk / "stuck.h5")
    harness.settle(path)
    with h5c.Client(file_system.daemon.socket) as first:
        assert first.read(path, "y") == 1
    with file_system.outage(), h5c.Client(file_system.daemon.socket) as second:
        assert second.read(path, "y") == 1


def test_open_files_have_no_descriptors(stock, daemon, client):
    paths = stock[:8]
    check_each(client, paths[:4])
    check_batch(client, paths, "b", served=True)
    client.prefetch(paths)
    wait_until(lambda: not daemon.held_files(), "the daemon has looked ahead")
    check_each(client, paths, "c", served=True)
    assert daemon.open_files() == paths and daemon.stats()["file_misses"] == len(paths)


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_backlog_that_stands_still_lets_go(stock, start_daemon, run_dir, removal):
    file_system = StuckFileSystem(start_daemon, run_dir / "gate")
    daemon, kept, removed = file_system.daemon, stock.pop(), stock.pop()
    with raw.RawClient(daemon.socket) as client:
        with file_system.outage():
            learn(client, os.path.join(os.path.dirname(kept), "stuck.h5"))
            wait_until(lambda: file_system.holds_any(daemon.worker_pids()), "the worker is stuck")
            for path in kept, removed:
                learn(client, path)
            assert client.stats()["backlog"] == 3
            REMOVALS[removal](removed)
            wait_until(lambda: removed not in " ".join(daemon.held_files()), "it is let go")
            assert kept in daemon.held_files()
        harness.await_learning(client)
        assert kept in daemon.open_files() and client.stats()["file_misses"] == 2


@pytest.mark.parametrize("removal", REMOVALS)
def test_the_library_lets_go_before_the_file_has_idled(stock, client, removal):
    def held():
        return " ".join(harness.descriptors(os.getpid()).values())

    kept, removed = stock.pop(), stock.pop()
    check_each(client, [kept, removed])
    REMOVALS[removal](removed)
    wait_until(lambda: removed not in held(), "it is let go")
    assert kept in held()


@pytest.mark.parametrize("kind", ["btrfs", "ext4", "tmpfs"])
def test_a_disk_can_be_unmounted_once_its_reader_has_left(daemon, tmp_path, settle, kind):
    source = ["-t", kind, "-"] if kind == "tmpfs" else [mounts.make_disk(kind, tmp_path / "image")]
    with mounts.mounted(tmp_path / "mount", *source) as place:
        paths = numbered_files.make(place, 3)
        settle(place)
        with h5c.Client(daemon.socket) as client:
            check_each(client, paths)
            check_batch(client, paths, "b", served=True)
        wait_until(lambda: not daemon.held_files(), "the daemon has seen the reader leave")
        assert daemon.open_files() == paths
        subprocess.run(["umount", place], check=True)
