"""Asks that wait for no worker: Recall, which only the cache answers, and Learn, which fills it."""

import os
import resource

import msgpack
import pytest

from support import harness, oracle, rawclient as raw
from support.rawclient import learn

LINKS = msgpack.packb([8, b"", 3])


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    path = oracle.write(tmp_path_factory.mktemp("learning") / "a.h5", x=[1, 2], y=[3])
    settle(path)
    return path


def recall(client, path, *questions):
    harness.wait_until(lambda: client.stats()["backlog"] == 0, "the daemon has learnt all")
    with open(path) as file:
        return client.call(raw.RECALL, raw.stamp(path), questions, fds=[file.fileno()])


def test_recall_has_only_what_was_learnt(daemon, path):
    with raw.RawClient(daemon.socket) as client:
        assert recall(client, path, LINKS).status == raw.UNKNOWN
        assert client.stats()["file_misses"] == 0
        learn(client, path)
        reply = recall(client, path, LINKS, raw.describe("y"))
        assert reply.status == raw.OK, reply
        (_, links), (status, _) = reply.values[1]
        assert [member[0] for member in msgpack.unpackb(links)[3]] == [b"x", b"y"]
        assert status == raw.OK
        assert recall(client, path, LINKS, raw.describe("z")).status == raw.UNKNOWN
        assert client.stats()["file_misses"] == 1


@pytest.mark.parametrize("flags", [os.O_WRONLY, os.O_PATH])
def test_learning_takes_a_readable_descriptor(daemon, path, flags):
    with raw.RawClient(daemon.socket) as client:
        learn(client, path, flags)
        assert recall(client, path, LINKS).status == raw.UNKNOWN


def test_a_live_file_is_not_learnt(daemon, tmp_path):
    with raw.RawClient(daemon.socket) as client:
        learn(client, path := oracle.write(tmp_path / "new.h5", x=[1]))
        assert recall(client, path, LINKS).status == raw.UNKNOWN
        assert client.stats()["file_misses"] == 0


def test_the_backlog_leaves_descriptors_for_readers(start_daemon, path):
    daemon = start_daemon(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    with raw.RawClient(daemon.socket) as client:
        for _ in range(100):
            for _ in range(10):
                learn(client, path, is_in_burst=True)
            assert client.stats()["backlog"] <= 256 // 4 + 1
        assert client.ask(path, raw.describe("x")).status == raw.OK
