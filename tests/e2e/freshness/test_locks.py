"""Writers with no mark, writers whose locks do not show, and locks that are no writer's."""

import contextlib
import fcntl
import signal
import subprocess
import threading

import pytest

from support import frames, h5c, harness, mounts, oracle, other_locks, twins
from support.h5c import Status
from support.oracle import fails_with
from support.peer import Peer

NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


def leave_marked(*paths):
    with Peer() as doomed:
        for path in paths:
            doomed.call(frames.open_file, path, "r+")


@pytest.fixture
def contained(run_dir):
    """contained(*options) starts a daemon in a PID namespace, and returns its socket."""
    mounts.run_or_skip(*NEW_PID_NAMESPACE, "true")
    with contextlib.ExitStack() as stack:

        def start(*options):
            socket = run_dir / "contained.sock"
            command = [*NEW_PID_NAMESPACE, harness.DAEMON, "--socket", socket, *options]
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(harness.ctl, "stop", "--socket", socket, check=False)
            harness.wait_until(lambda: harness.listener_pid(socket) or process.poll(), "it listens")
            return socket

        yield start


@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["private", "shared"])
def test_a_writer_outside_the_daemons_pid_namespace(tmp_path, contained, settle, options):
    idle, crashed = paths = [tmp_path / name for name in ("idle.h5", "crashed.h5")]
    for path in paths:
        frames.write(path, "w", "earliest", 2)
    leave_marked(crashed)
    with Peer() as writer, h5c.Client(contained(*options)) as client:
        writer.call(frames.open_file, idle, "r+")
        settle(*paths)
        with fails_with(Status.BUSY, idle):
            client.read(idle, "data")
        oracle.assert_same(client.read(crashed, "data"), frames.expected(2))
        writer.call(frames.append, 1)
        writer.call(frames.close)
        oracle.assert_same(client.read(idle, "data"), frames.expected(3))
        writer.call(frames.write, crashed, "r+", None, 1)


def test_a_lock_with_no_mark(tmp_path, client, settle):
    fresh, idle = (twins.write(tmp_path / name, 0) for name in ("fresh.h5", "idle.h5"))
    new = twins.write(tmp_path / "new.h5", 1).read_bytes()
    twins.check(client, idle, 0)
    with open(fresh, "r+b", 0) as first, open(idle, "r+b", 0) as second:
        for file in second, first:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(new[: len(new) // 2])
            if file is second:
                settle(idle)
        for path in idle, fresh:
            with fails_with(Status.BUSY, "locked"):
                client.read(path, "x")
        for file in first, second:
            file.write(new[len(new) // 2:])
    for path in fresh, idle:
        twins.check(client, path, 1)


@pytest.mark.parametrize("flags", [0, h5c.LOCK])
def test_only_a_reader_with_no_lock_has_the_locks_scanned(tmp_path, daemon, client, flags):
    path = oracle.write(tmp_path / "file.h5", x=[0])
    client.read(path, "x")

    def read_new_version():
        with client.open(oracle.write(path, x=[1]), flags) as file:
            assert client.read(file.name, "x").tolist() == [1]

    assert other_locks.are_scanned_during(read_new_version, daemon, tmp_path) == (not flags)


def test_locks_that_libhdf5_does_not_heed(tmp_path, client):
    path = twins.write(tmp_path / "file.h5", 0)
    with open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        fcntl.lockf(file, fcntl.LOCK_EX)
        twins.check(client, path, 0)


def test_a_lock_on_the_same_inode_number_elsewhere(tmp_path, client, settle):
    with contextlib.ExitStack() as stack:
        crashed, other = paths = [
            stack.enter_context(mounts.mounted(tmp_path / name, "-t", "tmpfs", "tmpfs")) / "file.h5"
            for name in "ab"
        ]
        for path in paths:
            frames.write(path, "w", "earliest", 2)
        assert crashed.stat().st_ino == other.stat().st_ino
        leave_marked(crashed)
        stack.enter_context(Peer()).call(frames.open_file, other, "r+")
        settle(*paths)
        oracle.assert_same(client.read(crashed, "data"), frames.expected(2))
        with fails_with(Status.BUSY, "locked"):
            client.read(other, "data")


def hold_lease(path):
    file = open(path, "r+b")
    signal.signal(signal.SIGIO, lambda *_: threading.Timer(0.2, file.close).start())
    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)


def test_a_lease_is_waited_out(tmp_path, client):
    path = twins.write(tmp_path / "file.h5", 0)
    with Peer() as holder:
        holder.call(hold_lease, path)
        twins.check(client, path, 0)
