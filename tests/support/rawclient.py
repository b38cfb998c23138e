"""A client of docs/protocol.md that can also break its rules."""

import collections
import contextlib
import itertools
import mmap
import os
import socket
import struct
import time

import msgpack

from support import harness

HELLO, PING, STATS, STOP, ASK = range(5)
FILES, CLIENTS, EVICT, TABLES, STORE = range(6, 11)
LINE, CHUNK_CACHE = 16, 17
WAIT, CACHED_ONLY, BACKGROUND, IN_BURST = range(4)
NO_CATALOG, LIKELY, WHOLE = range(3)
VERSION = 1
OK, AGAIN, UNKNOWN = 0, 1, 4
PERMISSION, NOT_HDF5, NO_DATASET, UNSUPPORTED = -3, -4, -5, -9
CHANGED, LIMIT, PROTOCOL, CRASHED = -13, -16, -19, -20
LIVE, OPENED, KNOWN = 1, 2, 8
OWN_CLOCK = 1
LAYOUTS, CHUNKS, LISTINGS, ATTRIBUTES, HEADERS, NATIVE_LISTINGS, SIZES, BELOW, ABOVE = (
    1 << bit for bit in range(9))
ALL_FLAGS = 511

Reply = collections.namedtuple("Reply", "id status values fds")


def frame(body, n_fds=0):
    return struct.pack("<II", len(body), n_fds) + body


def stamp(file):
    status = os.stat(file)
    return [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def context(fd, age=None):
    age = time.time_ns() - os.stat(fd).st_ctime_ns if age is None else age
    return [0, OWN_CLOCK, age, False, 0]


def describe(name):
    return msgpack.packb([0, name.encode()])


def walk(name="", flags=ALL_FLAGS, most_answers=0):
    return msgpack.packb([10, name.encode(), flags, 1, most_answers])


def catalog_items(catalog):
    """Each question, with the status and the body of its answer."""
    at = 4 + 4 * struct.unpack_from("=I", catalog)[0]
    while at < len(catalog):
        question_size, body_size, status = struct.unpack_from("=IIi", catalog, at)
        at += 12 + question_size + body_size
        body_at = at - body_size
        yield catalog[body_at - question_size:body_at], status, catalog[body_at:at]


def read_boxes(name, datatype, boxes):
    """Each box is (start, stride, count) in a dataset of one axis."""
    selections = b"".join(struct.pack("<3Q", *box) for box in boxes)
    return msgpack.packb([2, name.encode(), datatype, False, len(boxes), selections])


class RawClient:
    def __init__(self, path, greet=True):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(harness.PATIENCE)
        self.socket.connect(str(path))
        self._ids = itertools.count(1)
        self._input = bytearray()
        self._fds = []
        self._n_claimed = 0
        if greet:
            reply = self.call(HELLO, VERSION)
            assert reply.status == OK, reply
            self.counter_page = reply.fds[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()
        while self._fds:
            os.close(self._fds.pop())

    def send_bytes(self, data, fds=()):
        sent = socket.send_fds(self.socket, [data], fds) if fds else 0
        if sent < len(data):
            self.socket.sendall(data[sent:])

    def send(self, operation, *arguments, fds=()):
        request_id = next(self._ids)
        self.send_bytes(frame(msgpack.packb([operation, request_id, *arguments]), len(fds)), fds)
        return request_id

    def _take(self, size):
        while len(self._input) < size:
            data, fds, _, _ = socket.recv_fds(self.socket, 1 << 16, 253)
            if not data:
                raise ConnectionResetError("the daemon ended the connection")
            self._input += data
            self._fds += fds
        taken = bytes(self._input[:size])
        del self._input[:size]
        return taken

    def receive(self):
        """The reply's descriptors stay open for as long as the client does."""
        size, n_fds = struct.unpack("<II", self._take(8))
        request_id, status, *values = msgpack.unpackb(self._take(size))
        self._n_claimed += n_fds
        return Reply(request_id, status, values, self._fds[self._n_claimed - n_fds:self._n_claimed])

    def call(self, operation, *arguments, fds=()):
        request_id = self.send(operation, *arguments, fds=fds)
        reply = self.receive()
        assert reply.id == request_id
        return reply

    def send_ask(self, path, *questions, flags=os.O_RDONLY, claimed=None, mode=WAIT,
                 catalog=NO_CATALOG):
        fd = os.open(path, flags)
        try:
            rest = [0, context(fd), mode, catalog, 0, 0] if mode or catalog else []
            return self.send(ASK, claimed or stamp(fd), questions, *rest, fds=[fd])
        finally:
            os.close(fd)

    def ask(self, path, *questions, **options):
        self.send_ask(path, *questions, **options)
        return self.receive()

    def stats(self):
        return self.call(STATS).values[0]

    def set_counters(self, *counts):
        with mmap.mmap(self.counter_page, 4096) as page:
            struct.pack_into(f"={len(counts)}Q", page, 0, *counts)

    def wait_until_ended(self):
        """Discards replies until the daemon ends the connection, or else times out."""
        with contextlib.suppress(ConnectionError):
            while True:
                self.receive()


class RawLine:
    """A line to a worker. It never follows up, and polls the page for each reply."""

    OFFERED, LAST_SENT, LAST_ANSWERED, REPLY_SIZE, REPLY = 0, 16, 6208, 6220, 6224
    PAGE_BYTES = REPLY + 48 * 1024

    def __init__(self, client):
        def granted():
            reply = client.call(LINE)
            return reply.status == OK and reply

        reply = harness.wait_until(granted, "the daemon has a line to spare")
        self.socket = socket.socket(fileno=os.dup(reply.fds[0]))
        self.page = mmap.mmap(reply.fds[1], 0)
        self._ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
        self.page.close()

    def _number(self, offset, kind="Q"):
        return struct.unpack_from(f"={kind}", self.page, offset)[0]

    def ask(self, path, *questions, flags=os.O_RDONLY, claimed=None, age=None):
        """The reply's values after its id, or None if the daemon must be asked."""
        ask_id, fd = next(self._ids), os.open(path, flags)
        struct.pack_into("=Q", self.page, self.OFFERED, ask_id)
        ask = [claimed or stamp(fd), questions, 0, context(fd, age), WAIT, NO_CATALOG, 0, 0]
        socket.send_fds(self.socket, [frame(msgpack.packb([ask_id, bytes(path), *ask]), 1)], [fd])
        os.close(fd)
        struct.pack_into("=Q", self.page, self.LAST_SENT, ask_id)
        harness.wait_until(lambda: self._number(self.LAST_ANSWERED) == ask_id, "it is answered")
        size = self._number(self.REPLY_SIZE, "I")
        return msgpack.unpackb(self.page[self.REPLY:self.REPLY + size])[1:] if size else None

    def has_ended(self):
        try:
            return not self.socket.recv(1, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except ConnectionResetError:
            return True


def learn(client, path, flags=os.O_RDONLY, is_in_burst=False):
    client.send_ask(
        path, walk(most_answers=1000), flags=flags, mode=IN_BURST if is_in_burst else BACKGROUND)
