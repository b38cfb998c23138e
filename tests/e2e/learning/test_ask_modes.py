"""Asks that wait for no worker: those that only the cache answers, and those that fill it."""

import os
import resource
import subprocess

import msgpack
import pytest

from support import harness, oracle, rawclient as raw
from support.rawclient import learn

LINKS = msgpack.packb([4, b"", 5, 0])


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    path = oracle.write(tmp_path_factory.mktemp("learning") / "a.h5", x=[1, 2], y=[3])
    settle(path)
    return path


def ask_cache(client, path, *questions):
    harness.await_learning(client)
    return client.ask(path, *questions, mode=raw.CACHED_ONLY)


def test_the_cache_has_only_what_was_learnt(daemon, path):
    with raw.RawClient(daemon.socket) as client:
        assert ask_cache(client, path, LINKS).status == raw.UNKNOWN
        assert client.stats()["file_misses"] == 0
        learn(client, path)
        reply = ask_cache(client, path, LINKS, raw.describe("y"))
        assert reply.status == raw.OK, reply
        (_, links), (status, _) = reply.values[1]
        assert [member[0] for member in msgpack.unpackb(links)[1]] == [b"x", b"y"]
        assert status == raw.OK
        assert ask_cache(client, path, LINKS, raw.describe("z")).status == raw.UNKNOWN
        assert client.stats()["file_misses"] == 1


@pytest.mark.parametrize("flags", [os.O_WRONLY, os.O_PATH])
def test_learning_takes_a_readable_descriptor(daemon, path, flags):
    with raw.RawClient(daemon.socket) as client:
        learn(client, path, flags)
        assert ask_cache(client, path, LINKS).status == raw.UNKNOWN


def test_learning_goes_on_with_no_idle_cpu(start_daemon, path):
    """It is slow then, but the descriptors of the files that wait must not be held for ever."""
    def bind():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    daemon = start_daemon(preexec_fn=bind)
    with subprocess.Popen(["sh", "-c", "while :; do :; done"], preexec_fn=bind) as busy:
        try:
            with raw.RawClient(daemon.socket) as client:
                learn(client, path)
                assert ask_cache(client, path, LINKS).status == raw.OK
        finally:
            busy.kill()


def test_a_live_file_is_not_learnt(daemon, tmp_path):
    with raw.RawClient(daemon.socket) as client:
        learn(client, path := oracle.write(tmp_path / "new.h5", x=[1]))
        assert ask_cache(client, path, LINKS).status == raw.UNKNOWN
        assert client.stats()["file_misses"] == 0


def test_the_background_queue_leaves_descriptors_for_readers(start_daemon, path):
    daemon = start_daemon(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    with raw.RawClient(daemon.socket) as client:
        for _ in range(100):
            for _ in range(10):
                learn(client, path, is_in_burst=True)
            assert client.stats()["backlog"] <= 256 // 4 + 1
        assert client.ask(path, raw.describe("x")).status == raw.OK


def test_what_a_released_library_sends_does_no_harm(daemon, path):
    """It gives a list in place of the mode, and has operations and questions that are gone."""
    with open(path) as file:
        start, fds = [raw.stamp(path), [raw.describe("x")], 0, raw.context(path)], [file.fileno()]
        with raw.RawClient(daemon.socket) as client:
            client.ask(path, raw.walk())
            reply = client.call(raw.ASK, *start, [1, 0, 0], fds=fds)
            assert len(reply.values) == 2 and reply.values[1][0][0] == raw.OK
            for question in [7, b"", 0], [8, b"", 3], [9, b"", 1, True]:
                assert client.ask(path, msgpack.packb(question)).values[1][0][0] == raw.PROTOCOL
        # It expects no reply to the last of these, and would take one for that to its next ask.
        for operation in 5, 11, 12:
            with raw.RawClient(daemon.socket) as client:
                assert client.call(operation, *start, fds=fds).status == raw.UNSUPPORTED
                client.wait_until_ended()
