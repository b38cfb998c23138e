"""Readers under threads, fork and sudden death, and daemons that start, stall and stop."""

import ctypes
import fcntl
import os
import random
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import h5c, harness, numbered_files
from support.h5c import Status
from support.harness import Child, is_running, wait_until
from support.numbered_files import check_batch, check_each
from support.oracle import fails_with

ALLOW_SEALING, ADD_SEALS, SEAL_SHRINK = 2, 1033, 2  # the Python of conda-forge lacks them


@pytest.fixture(scope="module")
def paths(tmp_path_factory, settle):
    made = numbered_files.make(tmp_path_factory.mktemp("processes"), 100)
    settle(made[-1])
    return made


def read_at_random(client, paths, seed):
    rng = random.Random(seed)
    for _ in range(20):
        check = rng.choice([check_each, check_batch])
        name = rng.choice(numbered_files.NAMES)
        check(client, rng.sample(paths, 10), name, served=rng.random() < 0.3)


@pytest.mark.parametrize("layout_cache_bytes", [0, 4096], ids=["default cache", "tiny cache"])
def test_threads_share_a_client(paths, daemon, layout_cache_bytes):
    with h5c.Client(daemon.socket, layout_cache_bytes=layout_cache_bytes) as client:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda seed: read_at_random(client, paths, seed), range(8)))
    assert daemon.stats()["reads"] == 8 * 200


def test_parent_and_children_share_a_client(paths, daemon, client):
    check_each(client, paths)
    children = [Child(lambda: read_at_random(client, paths, seed)) for seed in range(3)]
    read_at_random(client, paths, 3)
    for child in children:
        child.result()
    assert daemon.stats()["reads"] == len(paths) + 4 * 200


def test_fork_while_another_thread_reads(unsanitized, paths, client):
    done = threading.Event()

    def keep_reading():
        while not done.is_set():
            check_batch(client, paths, served=True)

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(keep_reading)
        try:
            for _ in range(15):
                Child(lambda: check_each(client, paths[:5], served=True)).result()
        finally:
            done.set()
        reading.result()


def test_disconnecting_closes_every_descriptor(paths, daemon):
    before = harness.descriptors(os.getpid())
    with h5c.Client(daemon.socket) as client:
        read_at_random(client, paths, 0)
    assert harness.descriptors(os.getpid()) == before


@pytest.mark.parametrize("killed", [False, True], ids=["_exit", "SIGKILL"])
def test_the_reads_of_a_dead_reader_count(paths, daemon, killed):
    def read_and_die():
        client = h5c.Client(daemon.socket)
        check_each(client, paths[:10] * 10)
        if killed:
            os.kill(os.getpid(), signal.SIGKILL)
        os._exit(3)

    assert Child(read_and_die).wait() == (-signal.SIGKILL if killed else 3)
    stats = daemon.stats()
    assert (stats["reads"], stats["direct_reads"], stats["served_reads"]) == (100, 100, 0)
    assert stats["hit_rate"] == pytest.approx(0.9)


def test_a_stalled_daemon_costs_only_what_needs_it(paths, daemon):
    with h5c.Client(daemon.socket, timeout_ms=500) as client:
        check_each(client, paths[:1])
        os.kill(daemon.pid, signal.SIGSTOP)
        wait_until(lambda: harness.process_status(daemon.pid)["State"][0] == "T", "it has stopped")
        check_each(client, paths[:1])
        with fails_with(Status.TIMEOUT, paths[1]):
            client.read(paths[1], "a", served=True)
        with fails_with(Status.TIMEOUT):
            h5c.Client(daemon.socket, timeout_ms=100)
        os.kill(daemon.pid, signal.SIGCONT)
        # The late reply must not be taken for the answer to one of these.
        check_each(client, paths[2:10], "b", served=True)


def test_dead_workers_are_replaced(paths, daemon, client):
    check_each(client, paths)
    workers = daemon.worker_pids()
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    check_each(client, paths, "b", served=True)
    wait_until(lambda: daemon.stats()["worker_restarts"] == len(workers), "the deaths are counted")
    assert daemon.stats()["open_files"] == len(daemon.open_files()) == len(paths)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_stops_everything(paths, daemon, number):
    with h5c.Client(daemon.socket, timeout_ms=500) as client:
        check_each(client, paths[:10])
        workers = daemon.worker_pids()
        daemon.process.send_signal(number)
        assert daemon.process.wait(harness.PATIENCE) == 0
        assert workers and not any(map(is_running, workers))
        assert not os.path.exists(daemon.socket)
        with fails_with(Status.NO_DAEMON, daemon.socket):
            client.read(paths[0], "b")


def test_a_dead_daemons_socket_is_replaced(paths, start_daemon, daemon, client):
    check_each(client, paths)
    workers = daemon.worker_pids()
    daemon.kill()
    wait_until(lambda: not any(map(is_running, workers)), "the workers follow their daemon")
    assert os.path.exists(daemon.socket)
    successor = start_daemon(socket=daemon.socket)
    check_each(client, paths, "b")
    assert successor.stats()["file_misses"] == len(paths)


def test_a_worker_that_is_leaving_is_not_killed_with_its_daemon():
    """A killed daemon's sockets may close well before the thread that started its workers ends.

    The signal for that end must not cut a leak check short, which would leave a false report.
    """
    def start_and_hang_up():
        ours, theirs = socket.socketpair()
        progress = os.fdopen(ctypes.CDLL(None).memfd_create(b"progress", ALLOW_SEALING), "r+b")
        with ours, theirs, progress:
            progress.truncate(1 << 17)
            fcntl.fcntl(progress, ADD_SEALS, SEAL_SHRINK)
            command = ["sh", "-c", 'exec "$0" --worker 3<&0 4>&1 5>&1', harness.DAEMON]
            worker = subprocess.Popen(command, stdin=theirs, stdout=progress)
        children = f"task/{worker.pid}/children"
        while is_running(worker.pid) and not harness.read_proc(worker.pid, children):
            pass  # the leak check runs in a child
        return worker

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(start_and_hang_up).result()
    assert worker.wait(harness.PATIENCE) == 0


def run_daemon(path):
    command = [harness.DAEMON, "--socket", path]
    return subprocess.run(command, capture_output=True, text=True, timeout=harness.PATIENCE)


def test_a_live_daemon_is_not_displaced(paths, daemon, client):
    rival = run_daemon(daemon.socket)
    assert rival.returncode > 0 and daemon.socket in rival.stderr
    assert harness.listener_pid(daemon.socket) == daemon.pid
    check_each(client, paths[:1])


def test_a_file_is_not_taken_for_a_dead_socket(run_dir):
    notes = run_dir / "notes"
    notes.write_text("keep me")
    refused = run_daemon(notes)
    assert refused.returncode > 0 and str(notes) in refused.stderr
    assert notes.read_text() == "keep me"


def private_daemons(run_dir):
    pids = map(harness.listener_pid, run_dir.glob("h5cached-*/*.sock"))
    return [pid for pid in pids if pid]


def read_by_default(paths):
    with h5c.Client() as client:
        check_each(client, paths[:10])


def test_a_named_socket_is_the_only_one_tried(paths, run_dir, daemon, monkeypatch):
    with fails_with(Status.NO_DAEMON, os.environ["H5C_SOCKET"]):
        h5c.Client()
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    with fails_with(Status.NO_DAEMON, "other.sock"):
        h5c.Client(run_dir / "other.sock")
    read_by_default(paths)
    assert daemon.stats()["reads"] == 10
    assert not private_daemons(run_dir)


def test_readers_share_one_private_daemon_per_job(paths, run_dir, no_socket_named, monkeypatch):
    for child in [Child(lambda: read_by_default(paths)) for _ in range(6)]:
        child.result()
    assert len(private_daemons(run_dir)) == 1
    assert '"reads":60,' in "".join(harness.ctl("stats", "--json").stdout.split())
    monkeypatch.setenv("SLURM_JOB_ID", "another job")
    read_by_default(paths)
    assert len(private_daemons(run_dir)) == 2


def test_a_private_daemon_that_cannot_start(run_dir, no_socket_named):
    with fails_with(Status.NO_DAEMON):
        h5c.Client(no_start=True)
    with fails_with(Status.NO_DAEMON, run_dir / "absent"):
        h5c.Client(daemon_program=bytes(run_dir / "absent"))
    assert not private_daemons(run_dir)


def test_a_private_daemon_inherits_nothing(paths, run_dir, no_socket_named, tmp_path):
    def start():
        os.chdir(tmp_path)
        held = os.open("held", os.O_RDWR | os.O_CREAT)
        fcntl.flock(held, fcntl.LOCK_EX)
        for number in 0, 1, 2, 200:
            os.dup2(held, number)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGUSR1})
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        read_by_default(paths)
        with pytest.raises(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)

    Child(start).result()
    (pid,) = private_daemons(run_dir)
    with open(tmp_path / "held") as held:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert held.read() == ""
    assert os.readlink(f"/proc/{pid}/cwd") == "/"
    assert os.getsid(pid) != os.getsid(0)
    status = harness.process_status(pid)
    assert not int(status["SigBlk"], 16) >> (signal.SIGUSR1 - 1) & 1
    assert not int(status["SigIgn"], 16) >> (signal.SIGUSR2 - 1) & 1


@pytest.mark.parametrize("memory, most", [("1G", 16), ("200M", 6)])
def test_workers_grow_with_the_load(paths, start_daemon, memory, most):
    preload = f"{harness.sanitizer_runtime() or ''} {harness.BUILD_DIR}/lib/libmany_processors.so"
    daemon = start_daemon("--memory", memory, env={**os.environ, "LD_PRELOAD": preload})
    assert daemon.stats()["workers"] == 4 and f"workers: {most}," in daemon.log
    with h5c.Client(daemon.socket) as client:
        def has_grown():
            daemon.ctl("evict", "--all")
            numbered_files.check_batch(client, paths, served=True)
            return daemon.stats()["workers"] >= 6

        wait_until(has_grown, "there are more workers")
    assert daemon.stats()["workers"] <= most
