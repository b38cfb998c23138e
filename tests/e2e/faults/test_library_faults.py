"""The library when its daemon dies, is late or lies, and when its program forks or gets signals."""

import contextlib
import os
import signal
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import msgpack
import numpy as np
import pytest

from support import h5c, harness, numbered_files, rawclient as raw
from support.h5c import Status
from support.harness import Child, is_running, wait_until
from support.numbered_files import check_batch, check_each
from support.oracle import assert_same, fails_with
from support.rawclient import RawClient

VALUES = np.arange(1 << 19, dtype="<i8")  # enough for helper threads, and for a segment


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("library")
    numbered_files.make(folder, 20)
    with h5py.File(folder / "main.h5", "w") as file:
        file["plain"] = VALUES[:10]
        file.create_dataset("chunked", data=VALUES[:10], chunks=(10,))
        file.create_dataset("packed", data=VALUES, chunks=(1 << 15,), compression=1)
    settle(folder)
    return folder


@pytest.fixture
def path(folder):
    return folder / "main.h5"


@pytest.fixture
def paths(folder):
    return sorted(map(str, folder.glob("0*.h5")))


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: harness.process_status(pid)["State"][0] == "T", "it has stopped")


@contextlib.contextmanager
def repeating(*actions):
    """Repeats each action in a thread. Yields a function that waits until all have run again."""
    done, rounds = threading.Event(), [0] * len(actions)

    def repeat(index):
        while not done.is_set():
            actions[index]()
            rounds[index] += 1

    def wait_for_a_round():
        for index, before in enumerate(list(rounds)):
            wait_until(lambda: rounds[index] > before + 1 or threads[index].done(), "it goes on")

    with ThreadPoolExecutor(len(actions)) as pool:
        threads = [pool.submit(repeat, index) for index in range(len(actions))]
        try:
            wait_for_a_round()
            yield wait_for_a_round
        finally:
            done.set()
        for thread in threads:
            thread.result()


def kill_with_workers(daemon):
    workers = daemon.worker_pids()
    daemon.kill()
    assert workers
    wait_until(lambda: not any(map(is_running, workers)), "the workers follow their daemon")


def test_reads_under_way_outlive_a_killed_daemon(path, paths, start_daemon, daemon, client):
    with repeating(
        lambda: check_batch(client, paths, served=True),
        lambda: assert_same(client.read(path, "packed", served=True), VALUES),
    ) as wait_for_a_round:
        for _ in range(2):
            daemon.kill()
            daemon = start_daemon(socket=daemon.socket)
            wait_for_a_round()
    assert daemon.stats()["served_reads"] > 0


def test_a_reader_that_gave_up_carries_on_once_the_daemon_is_back(paths, start_daemon, daemon):
    with h5c.Client(daemon.socket, timeout_ms=1000) as client:
        check_each(client, paths[:1])
        kill_with_workers(daemon)
        check_each(client, paths[:1])
        with fails_with(Status.NO_DAEMON, daemon.socket):
            client.read(paths[1], "a")
        start_daemon(socket=daemon.socket)
        check_each(client, paths[1:2])


def test_a_dead_daemon_raises_no_sigpipe(paths, daemon):
    def read_across_its_death():
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        with h5c.Client(daemon.socket, timeout_ms=500) as client:
            os.kill(daemon.pid, signal.SIGKILL)
            wait_until(lambda: not is_running(daemon.pid), "it is dead")
            with fails_with(Status.NO_DAEMON):
                client.read(paths[0], "a")

    try:
        Child(read_across_its_death).result()
    finally:
        daemon.kill()


def private_daemons(run_dir):
    """Also those that have lost their socket to another."""
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    command = f"h5cached\0--socket\0{run_dir}/"
    return [pid for pid in pids if command in harness.read_proc(pid, "cmdline")]


def the_private_daemon(run_dir):
    wait_until(lambda: len(private_daemons(run_dir)) == 1, "exactly one is left")
    return private_daemons(run_dir)[0]


@pytest.mark.parametrize("after_a_kill", [False, True], ids=["no socket", "dead socket"])
def test_32_readers_at_once_get_one_private_daemon(paths, run_dir, no_socket_named, after_a_kill):
    if after_a_kill:
        with h5c.Client():
            victim = the_private_daemon(run_dir)
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: not is_running(victim), "it is dead")
    gate, opener = os.pipe()

    def read():
        os.read(gate, 1)
        with h5c.Client() as client:
            check_each(client, paths[:2])

    readers = [Child(read) for _ in range(32)]
    os.write(opener, bytes(len(readers)))
    os.close(opener)
    os.close(gate)
    for reader in readers:
        reader.result()
    [address] = run_dir.glob("h5cached-*/*.sock")
    assert harness.listener_pid(address) == the_private_daemon(run_dir)
    with RawClient(address) as observer:
        assert observer.stats()["reads"] == 2 * len(readers)


def test_a_killed_private_daemon_is_started_again(paths, run_dir, no_socket_named):
    with h5c.Client() as client:
        check_each(client, paths[:1])
        first = the_private_daemon(run_dir)
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: not is_running(first), "it is dead")
        check_each(client, paths, served=True)
        assert the_private_daemon(run_dir) != first


def test_fork_while_threads_decode_evict_and_connect(unsanitized, path, paths, daemon):
    def connect():
        with h5c.Client(daemon.socket) as another:
            check_each(another, paths[:1])

    small = {"layout_cache_bytes": 4096, "chunk_cache_bytes": 1 << 20, "max_threads": 3}
    with h5c.Client(daemon.socket, **small) as client:
        actions = [
            lambda: assert_same(client.read(path, "packed"), VALUES),
            lambda: check_each(client, paths),
            lambda: check_batch(client, paths, "b", served=True),
            connect,
        ]
        with repeating(*actions) as wait_for_a_round:
            for _ in range(6):
                Child(lambda: [action() for action in actions]).result()
            wait_for_a_round()


@contextlib.contextmanager
def hail_of_signals():
    """Python's handlers lack SA_RESTART. For a Child, since pytest has its own use for SIGALRM."""
    caught = []
    signal.signal(signal.SIGALRM, lambda *_: caught.append(None))
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    assert caught


def test_signals_fail_no_start_and_no_read(path, paths, no_socket_named):
    def read():
        with hail_of_signals(), h5c.Client() as client:
            for served in False, True, True:
                check_each(client, paths, served=served)
                check_batch(client, paths, "b", served=served)
                assert_same(client.read(path, "packed", served=served), VALUES)

    Child(read).result()


def test_signals_neither_cut_a_wait_short_nor_renew_it(paths, daemon):
    def wait():
        with h5c.Client(daemon.socket, timeout_ms=500) as client:
            freeze(daemon.pid)
            began = time.monotonic()
            with hail_of_signals(), fails_with(Status.TIMEOUT):
                client.read(paths[0], "a")
            return time.monotonic() - began

    assert 0.5 <= Child(wait).result() < harness.PATIENCE


class Relay:
    """Stands before a daemon. `tamper(kind, body)` gives the body of each inline answer."""

    def __init__(self, daemon):
        self.socket = f"{daemon.socket}.relay"
        self.tamper = lambda kind, body: body
        self.amend = lambda operation, values: values  # of each reply
        self._daemon = daemon
        self._listener = socket.create_server(self.socket, family=socket.AF_UNIX)
        self._threads = [threading.Thread(target=self._accept)]
        self._threads[0].start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self._threads.append(threading.Thread(target=self._serve, args=self._pair()))
                self._threads[-1].start()

    def _pair(self):
        return self._listener.accept()[0], RawClient(self._daemon.socket, greet=False)

    def _serve(self, reader, upstream):
        with reader, upstream, contextlib.suppress(ConnectionError):
            while True:
                header, fds, _, _ = socket.recv_fds(reader, 8, 1)
                if not header:
                    return
                body = reader.recv(struct.unpack("<II", header)[0], socket.MSG_WAITALL)
                upstream.send_bytes(header + body, fds)
                for fd in fds:
                    os.close(fd)
                reply, request = upstream.receive(), msgpack.unpackb(body)
                if request[0] == raw.ASK and reply.status == raw.OK:
                    del reply.values[2:]  # the extras, so that every question is asked
                    for question, answer in zip(request[3], reply.values[1]):
                        answer[1] = self.tamper(msgpack.unpackb(question)[0], answer[1])
                values = self.amend(request[0], reply.values)
                body = msgpack.packb([reply.id, reply.status, *values])
                socket.send_fds(reader, [raw.frame(body, len(reply.fds))], reply.fds)


@pytest.fixture
def relay(daemon):
    with contextlib.closing(Relay(daemon)) as made:
        yield made


def test_stats_shows_reads_without_a_reason_and_unknown_figures(relay, client, path):
    def without_reasons(operation, values):
        if operation != raw.STATS:
            return values
        figures = {name: n for name, n in values[0].items() if "ed_for_" not in name}
        return [{**figures, "surprises": 7}, *values[1:]]

    client.read(path, "plain", served=True)
    relay.amend = without_reasons
    text = harness.ctl("--socket", relay.socket, "stats").stdout
    assert text.count("1 (100.0 %): the reader does not say why") == 2
    assert text.split()[-3:] == ["Other", "surprises", "7"]


def test_a_daemons_version_stays_text(relay):
    def with_odd_version(operation, values):
        return [*values[:-1], '1"\x1b\n\\'] if operation in (raw.PING, raw.STATS) else values

    relay.amend = with_odd_version
    for words in "ping", "--version", "stats", "stats --json", "stats --prometheus":
        assert "1????" in harness.ctl("--socket", relay.socket, *words.split()).stdout


DESCRIBE, CHUNKS, READ = range(3)


@pytest.mark.parametrize("late_kind", [DESCRIBE, READ], ids=["layout", "data"])
def test_a_late_reply_reaches_no_buffer_and_no_other_request(paths, relay, late_kind):
    released = threading.Event()

    def hold_back(kind, body):
        if kind == late_kind:
            released.wait(harness.PATIENCE)
        return body

    out = np.full(16, -1, "i8")
    with h5c.Client(relay.socket, timeout_ms=1000) as client:
        relay.tamper = hold_back
        with fails_with(Status.TIMEOUT, paths[0]):
            client.read(paths[0], "a", served=True, out=out)
        released.set()
        for served in False, True:
            check_each(client, paths[1::-1], "b", served=served)
        check_each(client, paths[:1])
    assert out.tolist() == [-1] * 16


TYPE, SHAPE, MAX_SHAPE, FILL, STORAGE, PLACE = 2, 3, 4, 6, 8, 9
# The dataset, and what to change in its layout.
BAD_LAYOUTS = {
    "unknown kind": ("plain", {0: 9}),
    "no type": ("plain", {TYPE: []}),
    "integer of no bytes": ("plain", {TYPE: [[0, 0, 1]]}),
    "member outside its compound": ("plain", {TYPE: [[7, 8, 0, [b"x", 4]], [0, 8, 1]]}),
    "pointers in the file": ("plain", {TYPE: [[9, 8, 0, 0]]}),
    "33 axes": ("plain", {SHAPE: [1] * 33, MAX_SHAPE: [1] * 33}),
    "two ranks": ("plain", {MAX_SHAPE: [10, 10]}),
    "size that wraps": ("plain", {SHAPE: [2**61 + 10]}),
    "offset that wraps": ("plain", {PLACE: 2**64 - 8}),
    "short fill value": ("plain", {FILL: b"x", PLACE: 2**64 - 1}),
    "unknown storage": ("plain", {STORAGE: 9}),
    "short compact data": ("plain", {STORAGE: 1, PLACE: bytes(79)}),
    "external elements of no bytes": ("plain", {STORAGE: 3, PLACE: [0]}),
    "mapping of another rank": (
        "plain", {STORAGE: 4, PLACE: [[b".", b"chunked", [1, 2, [0, 1, 1, 1] * 2], [0, 0, []]]]}
    ),
    "empty chunks": ("chunked", {PLACE: [[0], False, []]}),
    "chunks of another rank": ("chunked", {PLACE: [[5, 2], False, []]}),
    "terabyte chunks": ("chunked", {PLACE: [[2**40], False, []]}),
    "33 filters": ("chunked", {PLACE: [[10], False, [[2, b"", [8]]] * 33]}),
}


def assert_refused(relay, path, name, kind, change, status, what):
    relay.tamper = lambda asked, body: change(body) if asked == kind else body
    room = np.full(30, -1, "i8")
    with h5c.Client(relay.socket) as client:
        [result] = client.read_many([h5c.request(path, name, out=room[10:20], served=kind == READ)])
        assert isinstance(result, h5c.Error) and result.status == status, (what, result)
        assert room[:10].tolist() == room[20:].tolist() == [-1] * 10, what
        if status == Status.PROTOCOL:  # it was not kept
            relay.tamper = lambda asked, body: body
            assert_same(client.read(path, name, served=kind == READ), VALUES[:10], what)


def test_bad_layouts_are_refused(path, relay):
    for what, (name, changes) in BAD_LAYOUTS.items():
        def change(body):
            fields = enumerate(msgpack.unpackb(body))
            return msgpack.packb([changes.get(index, field) for index, field in fields])

        assert_refused(relay, path, name, DESCRIBE, change, Status.PROTOCOL, what)


def test_answers_of_the_wrong_size_are_refused(path, relay):
    for kind in DESCRIBE, CHUNKS, READ:
        for change in lambda body: b"", lambda body: body[:-1]:
            assert_refused(relay, path, "chunked", kind, change, Status.PROTOCOL, kind)
    for kind in CHUNKS, READ:
        assert_refused(relay, path, "chunked", kind, lambda body: 2 * body, Status.PROTOCOL, kind)


def test_addresses_outside_the_file_are_never_filled_in(path, relay):
    end = path.stat().st_size
    for offset in end - 8, end, 2**62:
        def move_data(body):
            return msgpack.packb([*msgpack.unpackb(body)[:PLACE], offset])

        def move_chunk(body):
            return struct.pack("<Q", offset) + body[8:]

        assert_refused(relay, path, "plain", DESCRIBE, move_data, Status.CORRUPT, offset)
        assert_refused(relay, path, "chunked", CHUNKS, move_chunk, Status.CORRUPT, offset)
