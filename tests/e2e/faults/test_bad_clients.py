"""Clients that break the rules, and files that claim too much, against a small memory budget."""

import contextlib
import os
import random
import select
import signal
import socket
import struct
import zlib

import h5py
import msgpack
import numpy as np
import pytest
from h5py import h5p, h5t, h5z

from support import h5c, harness, oracle, rawclient as raw
from support.h5c import Status
from support.harness import MIB, Child, wait_until
from support.oracle import fails_with
from support.rawclient import RawClient, describe

BUDGET = 64 * MIB
VALUES = np.arange(1 << 17, dtype="<i8")
INT64 = [[0, 8, 1]]
READ_ALL = raw.read_boxes("a", INT64, [(0, 1, VALUES.size)])
VAST = 1 << 44  # elements, so 128 TiB
VAST_NAMES = ["vast contiguous", "vast chunked", "vast virtual"]


def deflated_zeros(n_mib):
    """A valid stream, made by repeating one block, which is far quicker than compressing."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)
    adler32 = (n_mib * MIB % 65521) << 16 | 1
    return b"\x78\x9c" + block * n_mib + packer.flush() + struct.pack(">I", adler32)


def add_deflated(file, name, chunk, n_layers):
    dcpl = h5p.create(h5p.DATASET_CREATE)
    dcpl.set_chunk((100,))
    for _ in range(n_layers):
        dcpl.set_filter(h5z.FILTER_DEFLATE, h5z.FLAG_OPTIONAL, (1,))
    oracle.create(file, name, h5t.STD_I64LE, (100,), dcpl).id.write_direct_chunk((0,), chunk)


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    path = tmp_path_factory.mktemp("clients") / "main.h5"
    with h5py.File(path, "w") as file:
        file["a"] = VALUES
        file.create_dataset("vast contiguous", (VAST,), "<i8", fillvalue=7)
        file.create_dataset("vast chunked", (VAST,), "<i8", fillvalue=7, chunks=(1024,))
        mapping = h5py.VirtualLayout((VAST,), "<i8")
        mapping[:VALUES.size] = h5py.VirtualSource(file["a"])
        file.create_virtual_dataset("vast virtual", mapping, fillvalue=7)
        gibibyte = deflated_zeros(1024)
        add_deflated(file, "bomb", gibibyte, 1)
        add_deflated(file, "bomb in a bomb", zlib.compress(gibibyte), 2)
        file["long string"] = ["x" * 0x123]
        offset = file["long string"].id.get_offset()
    with open(path, "r+b") as image:
        os.pwrite(image.fileno(), struct.pack("<I", 0xF000_0000), offset)
    settle(path)
    return path


def peak_memory(pid):
    return 1024 * int(harness.process_status(pid)["VmHWM"].split()[0])


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--memory", BUDGET, "--workers", 1)


@pytest.fixture
def assert_unharmed(path, daemon, client):
    """Requires that a bystander still reads, and that the daemon is back where it began."""

    def read():
        oracle.assert_same(client.read(path, "a", served=True), VALUES)

    def held():
        return harness.descriptors(daemon.pid).values()

    def n_sockets():
        return sum("socket:" in name for name in held())

    def check(may_replace_workers=False):
        read()
        wait_until(lambda: daemon.stats()["connections"] == 2, "only the bystander is left")
        wait_until(lambda: n_sockets() <= n_at_first, "their sockets are closed")
        wait_until(lambda: str(path) not in held(), "their files are closed")
        assert may_replace_workers or daemon.stats()["worker_restarts"] == 0
        for pid in [daemon.pid, *daemon.worker_pids()]:
            assert harness.sanitizer_runtime() or peak_memory(pid) < BUDGET

    read()
    n_at_first = n_sockets()
    return check


def test_a_client_killed_with_its_results_untaken(path, daemon, assert_unharmed):
    def ask_and_die():
        doomed = RawClient(daemon.socket)
        for _ in range(20):
            doomed.send_ask(path, READ_ALL)
        select.select([doomed.socket], [], [], harness.PATIENCE)
        os.kill(os.getpid(), signal.SIGKILL)

    # Together they ask for more than the budget, so none of it may stay charged.
    for _ in range(16):
        assert Child(ask_and_die).wait() == -signal.SIGKILL
    assert_unharmed()


def test_clients_that_never_read_cannot_take_all_the_memory(path, daemon, client, assert_unharmed):
    with contextlib.ExitStack() as stack:
        for _ in range(6):
            deaf = stack.enter_context(RawClient(daemon.socket))
            for _ in range(30):
                deaf.send_ask(path, READ_ALL)
        oracle.assert_same(client.read(path, "a", served=True), VALUES)
        assert harness.sanitizer_runtime() or daemon.stats()["rss_bytes"] < BUDGET
    assert_unharmed()


def test_a_client_that_stalls_at_any_byte(path, daemon, client, assert_unharmed):
    request = raw.frame(msgpack.packb([raw.ASK, 9, raw.stamp(path), [describe("a")]]), 1)
    with RawClient(daemon.socket) as slow, open(path) as file:
        for i, byte in enumerate(request):
            slow.send_bytes(bytes([byte]), [] if i else [file.fileno()])
            assert client.read(path, "a", start=[i], count=[1], served=True).tolist() == [i]
        assert slow.receive()[:2] == (9, raw.OK)
    assert_unharmed()


def test_a_client_that_floods_and_reads(path, daemon, client, assert_unharmed):
    def flood():
        flooder, pings = RawClient(daemon.socket), raw.frame(msgpack.packb([raw.PING, 1])) * 5000
        flooder.socket.setblocking(False)
        left = b""
        while True:
            readable, writable, _ = select.select([flooder.socket], [flooder.socket], [])
            if readable and not flooder.socket.recv(MIB):
                return
            if writable:
                left = left or pings
                left = left[flooder.socket.send(left):]

    flooders = [Child(flood) for _ in range(2)]
    try:
        wait_until(lambda: daemon.stats()["connections"] == 4, "the floods begin")
        for _ in range(10):
            oracle.assert_same(client.read(path, "a", served=True), VALUES)
    finally:
        for flooder in flooders:
            os.kill(flooder.pid, signal.SIGKILL)
    assert [flooder.wait() for flooder in flooders] == [-signal.SIGKILL] * 2
    assert_unharmed()


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def ping_of_size(size):
    overhead = len(msgpack.packb([raw.PING, 1, bytes(size)])) - size
    return [raw.PING, 1, bytes(size - overhead)]


# The documented limit, and a request that goes that far. Further values in a ping are ignored.
LIMITS = {
    "size": (MIB, lambda n, _: ping_of_size(n)),
    "nesting": (8, lambda n, _: [raw.PING, 1, nested(n - 1)]),
    "values": (32768, lambda n, _: [raw.PING, 1, *[0] * (n - 2)]),
    "questions": (256, lambda n, path: [raw.ASK, 1, raw.stamp(path), [describe("a")] * n]),
}


@pytest.mark.parametrize("kind", LIMITS)
def test_limits_are_where_the_manual_says(path, daemon, assert_unharmed, kind):
    limit, request = LIMITS[kind]
    with RawClient(daemon.socket) as bad, open(path) as file:
        def call(n):
            bad.send_bytes(raw.frame(msgpack.packb(request(n, path)), 1), [file.fileno()])
            return bad.receive()

        assert call(limit).status == raw.OK
        with pytest.raises(ConnectionError):
            call(limit + 1)
    assert_unharmed()


# An array, a map, a bin, a str and an ext of 2^32 - 1 items, and arrays of them within each other.
CLAIMS = [bytes([tag]) + b"\xff" * 4 for tag in b"\xdd\xdf\xc6\xdb\xc9"] + [b"\xdc\x7f\xff" * 5000]


def test_claims_are_refused_before_they_are_allocated(daemon, assert_unharmed):
    before = int(harness.process_status(daemon.pid)["VmPeak"].split()[0]) * 1024
    frames = [raw.frame(b"\x93\x01\x01" + claim) for claim in CLAIMS]
    # These are refused by their headers, with no wait for the rest.
    frames += [struct.pack("<II", 2**32 - 1, 0), struct.pack("<II", 100, 2**32 - 1)]
    for frame in frames:
        with RawClient(daemon.socket) as bad, pytest.raises(ConnectionError):
            bad.send_bytes(frame)
            bad.receive()
    after = int(harness.process_status(daemon.pid)["VmPeak"].split()[0]) * 1024
    assert after - before < 1024 * MIB  # a new thread reserves addresses for its heap
    assert_unharmed()


def status_of(client, path, question):
    def final_status():
        reply = client.ask(path, question)
        return reply.status != raw.AGAIN and [reply.status or reply.values[1][0][0]]

    return wait_until(final_status, "the question is no longer put off")[0]


def test_malformed_questions_cost_no_worker(path, daemon, assert_unharmed):
    """Only a worker looks inside a question."""
    questions = [b"", b"\x90", b"\x91" * 100, *CLAIMS, *map(msgpack.packb, [
        [99, b"a"],
        [1, b"a", 2**64 - 1],
        [2, b"a", INT64, False, 2**61, b""],
        [2, b"a", INT64, True, 1, struct.pack("<Q", 2**64 - 1)],
        [2, b"a", INT64, False, 1, struct.pack("<3Q", 1, 2**63, 3)],
        [2, b"a", [[10, 16, 0]] * 1000, False, 1, struct.pack("<3Q", 0, 1, 1)],
        [3, b"a", INT64, INT64, b"odd"],
        [4, b"/", 99, 0],
    ])]
    with RawClient(daemon.socket) as bad:
        for question in questions:
            assert status_of(bad, path, question) < 0, question[:40]
    assert_unharmed()


def test_garbled_requests(path, daemon, assert_unharmed):
    rng = random.Random(harness.SEED)
    valid = msgpack.packb([raw.ASK, 1, raw.stamp(path), [describe("a"), READ_ALL]])
    with open(path) as file:
        for _ in range(200):
            body = bytearray(valid)
            for _ in range(rng.randint(1, 3)):
                body[rng.randrange(2, len(body))] = rng.randrange(256)  # still an ask, not a stop
            with RawClient(daemon.socket) as bad, contextlib.suppress(ConnectionError):
                bad.send_bytes(raw.frame(body, 1), [file.fileno()])
                bad.receive()
    assert_unharmed()


@pytest.mark.parametrize("operation", ["ping", "ask", "half a frame"])
def test_a_stray_pipe_is_neither_read_nor_kept(daemon, assert_unharmed, operation):
    receiver, sender = os.pipe()
    with open(receiver, "rb", 0) as pipe, RawClient(daemon.socket) as bad:
        if operation == "ping":
            assert bad.call(raw.PING, fds=[sender]).status == raw.OK
        elif operation == "ask":
            reply = bad.call(raw.ASK, raw.stamp(receiver), [describe("a")], fds=[receiver])
            assert reply.status < 0
        else:
            bad.send_bytes(b"\x01", [sender])
            bad.close()
        os.close(sender)
        assert select.select([pipe], [], [], harness.PATIENCE)[0] and pipe.read() == b""
    assert_unharmed()


@pytest.mark.parametrize("wrapped", [False, True], ids=["itself", "inside another"])
@pytest.mark.parametrize("data", [b"\x01", raw.frame(msgpack.packb([raw.PING, 1]))],
                         ids=["half a frame", "unclaimed"])
def test_a_client_that_dies_after_passing_its_own_socket(daemon, assert_unharmed, data, wrapped):
    """While the daemon holds the client's end, it cannot see the client hang up."""
    near, far = socket.socketpair()
    with near, far, RawClient(daemon.socket) as bad:
        socket.send_fds(near, [b"x"], [bad.socket.fileno()])
        bad.send_bytes(data, [(far if wrapped else bad.socket).fileno()])
    assert_unharmed()


@pytest.mark.parametrize("name", VAST_NAMES)
def test_terabytes_are_refused_but_can_be_sliced(path, daemon, client, assert_unharmed, name):
    for served in False, True:
        with fails_with(Status.LIMIT, path, name, "memory"):
            client.read(path, name, served=served)
        with fails_with(Status.BUFFER):
            client.read(path, name, served=served, out=np.empty(10, "i8"))
        assert client.read(path, name, served=served, start=[VAST - 2]).tolist() == [7, 7]
    assert_unharmed()


@pytest.mark.parametrize("name", VAST_NAMES[:2])
def test_a_worker_refuses_terabytes(path, daemon, assert_unharmed, name):
    with RawClient(daemon.socket) as bad:
        for count in VAST, BUDGET // 8:
            assert status_of(bad, path, raw.read_boxes(name, INT64, [(0, 1, count)])) == raw.LIMIT
    assert_unharmed()


@pytest.mark.parametrize("name", ["bomb", "bomb in a bomb"])
def test_the_reader_stops_inflating_at_the_chunks_end(path, daemon, name):
    def growth():
        before = peak_memory(os.getpid())
        with h5c.Client(daemon.socket) as client, fails_with(Status.CORRUPT, path, name):
            client.read(path, name)
        return peak_memory(os.getpid()) - before

    assert Child(growth).result() < BUDGET


@pytest.mark.parametrize("name", ["bomb", "long string"])
def test_a_worker_stops_at_its_share_of_memory(unsanitized, path, client, assert_unharmed, name):
    with fails_with(Status.LIMIT, path, name, "--memory"):
        client.values(path, name, served=True)
    assert_unharmed(may_replace_workers=True)
