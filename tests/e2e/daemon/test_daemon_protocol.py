"""The daemon as a client of its own making sees it, well-behaved or not."""

import contextlib
import os
import re
import resource
import select
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import h5py
import msgpack
import numpy as np
import pytest

from support import harness, rawclient as raw
from support.harness import MIB, wait_until
from support.rawclient import RawClient, describe

VALUES = np.arange(1 << 18, dtype="<i8")
SHAPE = 3  # its place in a layout
INT64 = [[0, 8, 1]]
READ_ALL = raw.read_boxes("a", INT64, [(0, 1, VALUES.size)])
# Every box inflates another chunk, which takes minutes in all.
ENDLESS = raw.read_boxes("packed", INT64, [(i % 8 * VALUES.size, 1, 1) for i in range(40000)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("protocol")
    with h5py.File(folder / "main.h5", "w") as file:
        file["a"] = VALUES
        file["b"] = VALUES[:10]
        file.create_dataset("packed", data=np.tile(VALUES, 8), chunks=VALUES.shape, compression=1)
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=VALUES[:7500], dcpl=compact)
    for name in "other.h5", "changing.h5":
        shutil.copy(folder / "main.h5", folder / name)
    (folder / "text.h5").write_text("no HDF5 here" * 100)
    settle(folder)
    return folder


@pytest.fixture
def path(folder):
    return folder / "main.h5"


@pytest.fixture
def connect():
    with contextlib.ExitStack() as clients:
        yield lambda daemon, **options: clients.enter_context(RawClient(daemon.socket, **options))


@pytest.fixture
def reader(daemon, connect):
    return connect(daemon)


def answers(reply):
    assert reply.status == raw.OK, reply
    return reply.values[1]


def layout(reply):
    [(status, body)] = answers(reply)
    assert status == raw.OK
    return msgpack.unpackb(body)


def assert_serves(daemon, path):
    with RawClient(daemon.socket) as client:
        assert layout(client.ask(path, describe("b")))[SHAPE] == [10]


def limit_descriptors(limit):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))}


def run_daemon(*options):
    command = [harness.DAEMON, *map(str, options)]
    return subprocess.run(command, capture_output=True, text=True, timeout=harness.PATIENCE)


def test_a_layout_is_cached(path, reader):
    first, second = reader.ask(path, describe("a")), reader.ask(path, describe("a"))
    with h5py.File(path) as file:
        assert layout(first)[-1] == file["a"].id.get_offset()
    assert (first.values[0], second.values[0]) == (raw.OPENED, raw.KNOWN)
    assert answers(first) == answers(second)
    stats = reader.stats()
    assert [stats[name] for name in ("layout_hits", "layout_misses", "file_misses")] == [1, 1, 1]


def test_only_unknown_questions_reach_a_worker(path, reader):
    [known] = answers(reader.ask(path, describe("b")))
    questions = describe("missing"), describe("b"), describe("a")
    mixed = answers(reader.ask(path, *questions))
    assert [status for status, _ in mixed] == [raw.NO_DATASET, raw.OK, raw.OK]
    assert mixed[1] == known
    assert answers(reader.ask(path, *questions)) == mixed
    assert reader.stats()["layout_misses"] == 3


def test_data_comes_in_a_segment_and_is_not_kept(path, reader):
    reply = reader.ask(path, READ_ALL)
    assert answers(reply) == [[raw.OK, VALUES.nbytes]]
    assert os.pread(reply.fds[0], VALUES.nbytes, 0) == VALUES.tobytes()
    small = raw.read_boxes("a", INT64, [(0, 1, 4000)])
    assert answers(reader.ask(path, small)) == [[raw.OK, VALUES[:4000].tobytes()]]
    assert reader.stats()["layout_bytes"] < 4000


def test_a_full_reply_asks_for_the_rest_again(path, reader):
    for _ in "from a worker", "from the cache":
        given = answers(reader.ask(path, *[describe("compact")] * 30))
        n_fitting = -(-MIB // len(given[0][1]))
        assert [status for status, _ in given] == [0] * n_fitting + [raw.AGAIN] * (30 - n_fitting)


@pytest.mark.parametrize("flags", [os.O_PATH, os.O_WRONLY, os.O_ACCMODE])
def test_a_cache_hit_needs_a_readable_descriptor(path, reader, flags):
    layout(reader.ask(path, describe("a")))
    assert reader.ask(path, describe("a"), flags=flags).status == raw.PERMISSION


def test_a_cache_hit_needs_the_descriptor_of_that_file(folder, path, reader):
    layout(reader.ask(path, describe("a")))
    claimed = raw.stamp(path)
    assert reader.ask(folder / "other.h5", describe("a"), claimed=claimed).status == raw.CHANGED
    assert reader.ask(folder, describe("a"), claimed=claimed).status == raw.NOT_HDF5
    assert reader.call(raw.ASK, claimed, [describe("a")]).status == raw.PROTOCOL


def test_a_file_that_does_not_open_evicts_nothing(folder, path, start_daemon, connect):
    reader = connect(start_daemon("--max-files", 1))
    layout(reader.ask(path, describe("a")))
    assert reader.ask(folder / "text.h5", describe("a")).status == raw.NOT_HDF5
    stats = reader.stats()
    assert (stats["open_files"], stats["evictions"]) == (1, 0)


def test_a_new_version_drops_the_old_one(folder, daemon, reader):
    path = folder / "changing.h5"
    layout(reader.ask(path, describe("b")))
    with h5py.File(path, "w") as file:
        file["b"] = [1, 2, 3]
    reply = reader.ask(path, describe("b"))
    assert layout(reply)[SHAPE] == [3] and reply.values[0] & raw.LIVE
    stats = reader.stats()
    assert (stats["open_files"], stats["layout_bytes"], stats["invalidations"]) == (0, 0, 1)
    wait_until(lambda: not daemon.open_files(), "the old version is closed")


def test_answers_stay_inside_the_budget(unsanitized, path, start_daemon, connect):
    daemon = start_daemon("--memory", "48M")
    reader = connect(daemon)
    for batch in range(150):
        answers(reader.ask(path, *(describe(f"{batch}-{i}" + "x" * 2000) for i in range(200))))
        assert daemon.pss() < 48 * MIB
    assert 4 * MIB < reader.stats()["layout_bytes"] <= 24 * MIB


def test_counter_pages_outlive_their_connections(daemon, reader):
    with RawClient(daemon.socket) as other:
        other.set_counters(6, 2, 2, 1, 800)
        assert reader.stats()["reads"] == 8
    wait_until(lambda: reader.stats()["connections"] == 1, "the connection has gone")
    stats = reader.stats()
    expected = {"reads": 8, "file_hits": 6, "hit_rate": 0.75, "failed_reads": 1, "read_bytes": 800}
    assert {name: stats[name] for name in expected} == expected


def test_the_manual_lists_exactly_the_figures(reader):
    manual = (harness.SOURCE_DIR / "docs/daemon.md").read_text()
    section = manual.partition("## Figures")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(rows))) == sorted(reader.stats())


@pytest.mark.parametrize("first", [(raw.PING,), (raw.HELLO, 99)])
def test_the_right_greeting_comes_first(daemon, connect, first):
    client = connect(daemon, greet=False)
    assert client.call(*first).status == raw.PROTOCOL
    client.wait_until_ended()


def test_an_unknown_operation_fails_alone(daemon, reader):
    assert reader.call(99).status == raw.UNSUPPORTED
    assert reader.call(raw.PING).values[1] == daemon.pid


MALFORMED = {
    "empty": raw.frame(b""),
    "not an array": raw.frame(b"\x01"),
    "huge array": raw.frame(b"\xdd\xff\xff\xff\xff"),
    "deep": raw.frame(b"\x91" * 100 + b"\x01"),
    "huge body": struct.pack("<II", 1 << 31, 0),
    "missing descriptors": raw.frame(msgpack.packb([raw.PING, 1]), 3),
    "short stamp": raw.frame(msgpack.packb([raw.ASK, 1, [1], []])),
    "too many questions": raw.frame(msgpack.packb([raw.ASK, 1, [1] * 5, [b""] * 257])),
}


@pytest.mark.parametrize("kind", MALFORMED)
def test_a_malformed_frame_ends_only_its_connection(path, daemon, reader, kind):
    reader.send_bytes(MALFORMED[kind])
    reader.wait_until_ended()
    assert_serves(daemon, path)


@pytest.mark.parametrize("limit", [512, 4096])
def test_stray_descriptors_are_let_go(path, start_daemon, connect, limit):
    daemon = start_daemon(**limit_descriptors(limit))
    client = connect(daemon)
    with open(path) as file, contextlib.suppress(ConnectionError):
        client.send_bytes(struct.pack("<II", 1000, 0))
        for _ in range(12):
            client.send_bytes(b"x", [file.fileno()] * 100)
    client.wait_until_ended()
    wait_until(lambda: str(path) not in harness.descriptors(daemon.pid).values(), "all are closed")
    assert_serves(daemon, path)


def test_a_close_that_blocks_holds_up_nothing(path, daemon, reader):
    ping = raw.frame(msgpack.packb([raw.PING, 0]), 1)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        # The last close of a lingering socket waits until its peer has read everything.
        with socket.create_connection(deaf.getsockname()) as lingering:
            lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
            with contextlib.suppress(BlockingIOError):
                while True:
                    lingering.send(bytes(MIB), socket.MSG_DONTWAIT)
            name = os.readlink(f"/proc/self/fd/{lingering.fileno()}")
            reader.send_bytes(ping[:-1], [lingering.fileno()])
        reader.send_bytes(ping[-1:])
        assert reader.receive().status == raw.OK
        wait_until(lambda: name not in harness.descriptors(daemon.pid).values(), "a close blocks")
        assert_serves(daemon, path)
        wait_until(lambda: str(path) not in harness.descriptors(daemon.pid).values(), "it closes")


def test_stalled_and_dying_clients_cost_only_themselves(path, daemon, connect):
    connect(daemon, greet=False)
    connect(daemon).send_bytes(raw.frame(b"x" * 100)[:50])
    assert_serves(daemon, path)
    n_before = len(harness.descriptors(daemon.pid))
    for _ in range(10):
        with RawClient(daemon.socket) as dying:
            for _ in range(10):
                dying.send_ask(path, READ_ALL)
    assert_serves(daemon, path)
    wait_until(lambda: len(harness.descriptors(daemon.pid)) <= n_before, "theirs are closed")


@pytest.mark.parametrize("question", [describe("compact"), READ_ALL], ids=["inline", "segments"])
def test_a_flood_that_is_never_read_is_held_back(path, start_daemon, connect, question):
    daemon = start_daemon("--memory", "128M")
    flood, reader = connect(daemon), connect(daemon)
    layout(reader.ask(path, describe("compact")))
    before = reader.stats()["rss_bytes"]
    flood.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(100000):
            flood.send_ask(path, question)
    assert answers(reader.ask(path, READ_ALL)) == [[raw.OK, VALUES.nbytes]]
    assert harness.sanitizer_runtime() or reader.stats()["rss_bytes"] < before + 32 * MIB


def test_half_sent_frames_cannot_fill_the_memory(unsanitized, path, start_daemon, connect):
    daemon = start_daemon("--memory", "48M")
    for _ in range(100):
        with contextlib.suppress(ConnectionError):
            connect(daemon).send_bytes(raw.frame(bytes(MIB))[:-1])
        assert daemon.pss() < 48 * MIB
    assert_serves(daemon, path)


def test_a_long_pipeline_is_answered_in_full(path, reader):
    questions = [describe(f"missing{i}") for i in range(250)]
    bodies = [msgpack.packb([raw.ASK, i, raw.stamp(path), [q]]) for i, q in enumerate(questions)]
    with open(path) as file:
        reader.send_bytes(b"".join(raw.frame(body, 1) for body in bodies), [file.fileno()] * 250)
    assert sorted(reader.receive().id for _ in bodies) == list(range(250))
    assert reader.stats()["file_misses"] == 1


def test_connections_past_the_limit_are_told_why(path, start_daemon, connect):
    daemon = start_daemon(**limit_descriptors(128))
    clients = [connect(daemon)]
    wait_until(lambda: clients[0].stats()["connections"] == 1, "only one is connected")
    clients += [connect(daemon) for _ in range(31)]
    refusal = connect(daemon, greet=False).call(raw.HELLO, raw.VERSION)
    assert refusal.status == raw.LIMIT and b"32 connections" in refusal.values[0]
    clients.pop().close()
    wait_until(lambda: clients[0].stats()["connections"] == 31, "there is room")
    assert_serves(daemon, path)


def cpu_ticks(pid):
    return sum(map(int, harness.read_proc(pid, "stat").rpartition(")")[2].split()[11:13]))


def test_a_daemon_out_of_descriptors_waits(unsanitized, path, daemon, reader, connect):
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    client = connect(daemon, greet=False)
    client.send(raw.HELLO, raw.VERSION)
    before = cpu_ticks(daemon.pid)
    assert not select.select([client.socket], [], [], 0.5)[0]
    assert cpu_ticks(daemon.pid) - before < 10
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    assert client.receive().status == raw.OK


def start_endless_job(daemon, reader, path):
    """Returns the pid of the daemon's one worker, once that is in the middle of the job."""
    layout(reader.ask(path, describe("b")))
    [worker] = wait_until(daemon.worker_pids, "there is a worker")
    before = cpu_ticks(worker)
    reader.send_ask(path, ENDLESS)
    wait_until(lambda: cpu_ticks(worker) > before + 3, "the job runs")
    return worker


def statuses(reply):
    return [status for status, _ in answers(reply)] if reply.status == raw.OK else reply.status


def test_a_crash_sets_aside_only_its_cause(folder, path, start_daemon, connect):
    daemon = start_daemon("--workers", 1)
    reader, bystander = connect(daemon), connect(daemon)
    worker = start_endless_job(daemon, reader, path)
    bystander.send_ask(folder / "other.h5", describe("b"))
    assert bystander.call(raw.PING).status == raw.OK
    os.kill(worker, signal.SIGUSR1)
    assert (statuses(reader.receive()), bystander.receive().status) == ([raw.CRASHED], raw.AGAIN)
    assert statuses(reader.ask(path, describe("a"), ENDLESS)) == [raw.OK, raw.CRASHED]
    assert_serves(daemon, folder / "other.h5")
    assert reader.stats()["worker_restarts"] == 1


def test_a_kill_from_outside_is_forgiven_once(path, start_daemon, connect):
    daemon = start_daemon("--workers", 1)
    reader = connect(daemon)
    for expected in raw.AGAIN, [raw.CRASHED]:
        os.kill(start_endless_job(daemon, reader, path), signal.SIGKILL)
        assert statuses(reader.receive()) == expected
    assert "set aside" not in daemon.log


def test_a_long_job_holds_up_nobody_and_ends_with_its_client(path, start_daemon, connect):
    daemon = start_daemon("--workers", 1, "--job-timeout", 0.2)
    reader, bystander = connect(daemon), connect(daemon)
    worker = start_endless_job(daemon, reader, path)
    wait_until(lambda: bystander.ask(path, describe("a")).status == raw.OK, "another takes over")
    assert harness.is_running(worker)
    reader.close()
    wait_until(lambda: not harness.is_running(worker), "the job is given up")
    assert statuses(bystander.ask(path, describe("packed"))) == [raw.OK]


def test_a_stuck_worker_is_sidelined_and_not_blamed(folder, path, start_daemon, connect):
    daemon = start_daemon("--workers", 1)
    reader, bystander, follower = connect(daemon), connect(daemon), connect(daemon)
    worker = start_endless_job(daemon, reader, path)
    os.kill(worker, signal.SIGSTOP)
    assert bystander.ask(folder / "other.h5", describe("b")).status == raw.AGAIN
    follower.send_ask(path, describe("a"))
    assert_serves(daemon, folder / "other.h5")
    assert harness.is_running(worker) and bystander.stats()["worker_restarts"] == 1
    os.kill(worker, signal.SIGKILL)
    assert (reader.receive().status, follower.receive().status) == (raw.AGAIN, raw.AGAIN)
    layout(follower.ask(path, describe("a")))


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_busy_worker_ends_with_the_daemon(path, start_daemon, connect, end):
    daemon = start_daemon("--workers", 1)
    worker = start_endless_job(daemon, connect(daemon), path)
    getattr(daemon, end)()
    wait_until(lambda: not harness.is_running(worker), "the worker exits")


def test_stop_removes_the_socket_before_it_replies(daemon, reader):
    assert os.stat(daemon.socket).st_mode & 0o777 == 0o600
    assert reader.call(raw.STOP).values == [daemon.pid]
    assert not os.path.exists(daemon.socket)
    assert daemon.process.wait(harness.PATIENCE) == 0


def test_a_successors_socket_is_left_alone(path, daemon, start_daemon):
    os.unlink(daemon.socket)
    successor = start_daemon(socket=daemon.socket)
    daemon.stop()
    assert_serves(successor, path)


def test_a_private_daemon_starts_once_and_exits_when_idle(run_dir):
    name = run_dir / "private.sock"
    assert run_daemon("--private", "--socket", name, "--idle-exit", 1).returncode == 0
    with RawClient(name) as client:
        pid = client.call(raw.PING).values[1]
        assert run_daemon("--private", "--socket", name).returncode == 0
        assert harness.listener_pid(name) == pid
        assert Path(f"/proc/{pid}/cwd").resolve() == Path("/")
    wait_until(lambda: not harness.is_running(pid), "it exits")
    assert not name.exists()


def test_a_private_daemon_says_why_it_cannot_start(run_dir):
    result = run_daemon("--private", "--socket", run_dir / "no\x1b[2J/socket")
    assert result.returncode == 1
    assert "no\\x1b[2J/socket: No such file" in result.stderr


@pytest.mark.parametrize("size", ["512M", "512mb", "512 MiB", "0.5G", "524288k", "536870912"])
def test_sizes_as_people_type_them(start_daemon, connect, size):
    assert connect(start_daemon("--memory", size)).stats()["memory_budget_bytes"] == 512 * MIB


@pytest.mark.parametrize("option", [
    "--memory=1M", "--memory=1Q", "--memory=-1G", "--memory=nan", "--max-files=0",
    "--max-files=1.5", "--workers=many", "--idle-close=", "--job-timeout=-1", "--socket=",
    "--unknown", "stray",
])
def test_bad_options_are_named(option):
    result = run_daemon(option)
    assert result.returncode == 2
    assert option.partition("=")[0] in result.stderr
