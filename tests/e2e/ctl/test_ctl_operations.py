"""What operators see through h5cctl stats, files and top."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import h5c, harness, oracle
from support.rawclient import RawClient
from support.terminal import Terminal

ODD_NAME = os.fsdecode(b"odd\x1b[31m\n\xff.h5")


@pytest.fixture(scope="module")
def paths(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("operations")
    made = [str(oracle.write(folder / f"{name}.h5", x=np.arange(4))) for name in "abc"]
    shutil.copy(made[0], folder / ODD_NAME)
    settle(folder)
    return [*made, str(folder / ODD_NAME)]


def files(daemon, *options):
    return json.loads(daemon.ctl("files", "--json", *options).stdout)


def expect_hits(daemon, expected):
    harness.wait_until(lambda: [file["hits"] for file in files(daemon)] == expected, "hits show")


def metrics(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


@contextlib.contextmanager
def reading(client, path):
    """Keeps reading one file."""
    done = threading.Event()

    def read():
        while not done.wait(0.001):
            client.read(path, "x")

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_hits_are_counted_for_each_file(daemon, client, paths):
    a, b, c, _ = paths
    for _ in range(4):
        client.read(a, "x")
    client.read_many([h5c.request(path, "x") for path in [b] * 10 + [c] * 2 + [a] * 2])
    client.read_many([h5c.request(a, "missing"), h5c.request(a, "x")])
    with pytest.raises(h5c.Error):
        client.read(b, "missing")
    expect_hits(daemon, [6, 9, 1])
    assert daemon.stats()["file_hits"] == 16
    assert [file["path"] for file in files(daemon, "--sort=hits")] == [b, a, c]
    assert [file["path"] for file in files(daemon, "-s", "hits", "-r")] == [c, a, b]


def test_a_forked_reader_claims_tallies_of_its_own(daemon, client, paths):
    def read(*order):
        for path in order:
            client.read(path, "x")

    a, b = paths[:2]
    read(a, a, b, b)
    harness.Child(lambda: read(b, b, b, a)).result()
    expect_hits(daemon, [2, 4])


def test_the_sample_of_latencies_stands_for_all_reads(daemon, client, paths):
    def read_on_new_thread(n_reads):
        thread = threading.Thread(
            target=lambda: [client.read(paths[0], "x") for _ in range(n_reads)])
        thread.start()
        thread.join()
        return daemon.stats()

    assert read_on_new_thread(10)["latency_count"] == 10
    client.read_many([h5c.request(paths[0], name) for name in ["x"] * 90 + ["missing"]])
    assert daemon.stats()["latency_count"] == 100
    figures = read_on_new_thread(5000)
    assert figures["latency_count"] <= figures["reads"]
    assert figures["latency_count"] == pytest.approx(5100, rel=0.2)
    assert 0 < figures["latency_p50_seconds"] <= figures["latency_p999_seconds"]
    assert figures["latency_sum_seconds"] > 0


def test_the_sample_never_stands_for_more_reads_than_were_made(daemon, paths):
    def read():
        with h5c.Client(daemon.socket) as client:
            for _ in range(256):  # which are all timed
                client.read(paths[0], "x")
        counts = []
        with h5c.Client(daemon.socket) as client:
            for _ in range(400):
                client.read(paths[0], "x")
                counts.append(operator.stats())
        return counts

    with RawClient(daemon.socket) as operator, ThreadPoolExecutor(1) as new_thread:
        operator.set_counters(1000)  # reads with no times, so that the daemon's bound is idle
        counts = new_thread.submit(read).result()
        assert all(each["latency_count"] <= each["reads"] - 1000 for each in counts)
        assert counts[-1]["latency_count"] > 256
        operator.set_counters(1000, 0, 0, 0, 0, 0, 5000)  # as an earlier library might
        assert operator.stats()["latency_count"] == operator.stats()["reads"]


def test_files_ends_with_a_total(daemon, client, paths):
    assert daemon.ctl("files").stdout.splitlines()[1:] == ["Total: 0 files, 0 B, 0 hits"]
    for path in paths[:2] * 3:
        client.read(path, "x")
    expect_hits(daemon, [2, 2])
    last = daemon.ctl("files").stdout.splitlines()[-1]
    number, unit = re.fullmatch(r"Total: 2 files, ([\d.]+) (\w+), 4 hits", last).groups()
    shown = float(number) * 1024**["B", "KiB", "MiB"].index(unit)
    assert shown == pytest.approx(sum(f["memory_bytes"] for f in files(daemon)), 0.05)


def test_files_keeps_odd_names_as_text(daemon, paths):
    daemon.ctl("warm", paths[3])
    (file,) = files(daemon)
    status = os.stat(paths[3])
    assert bytes.fromhex(file["path_bytes"][2:]) == os.fsencode(paths[3])
    assert (file["device"], file["inode"]) == (status.st_dev, status.st_ino)
    assert file["memory_bytes"] > 0 and file["age_seconds"] >= file["idle_seconds"]
    titles, row, _ = daemon.ctl("files").stdout.splitlines()
    assert row[titles.index("PATH"):] == os.path.dirname(paths[3]) + r"/odd\x1b[31m\n\xff.h5"


def test_files_lists_closed_ones_only_if_asked(start_daemon, paths):
    daemon = start_daemon("--max-files=1", "--workers=1")
    daemon.ctl("warm", "-j1", *paths[:2])
    assert [file["path"] for file in files(daemon)] == [paths[1]]
    assert [file["workers"] for file in files(daemon, "--all")] == [0, 1]


def test_metrics_replace_a_file_and_tell_of_a_lost_daemon(start_daemon, paths, tmp_path):
    daemon = start_daemon("--max-files=1", "--workers=1")
    for path in paths[:3]:
        daemon.ctl("read", path, "x")
    out = tmp_path / "h5cached.prom"
    daemon.ctl("stats", "--prometheus", "--output", out)
    found = metrics(out.read_text())
    assert (found["h5cached_up"], found['h5cached_reads_total{way="direct"}']) == ("1", "3")
    assert found['h5cached_evictions_total{cause="max_files"}'] == "2"
    daemon.stop()
    with out.open() as earlier:
        assert daemon.ctl("stats", "--prometheus", "-o", out, check=False).returncode == 1
        assert metrics(earlier.read()) == found
    assert metrics(out.read_text()) == {"h5cached_up": "0"} and list(tmp_path.iterdir()) == [out]


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(daemon, client, paths):
    for _ in "before any read", "after one":
        text = daemon.ctl("stats", "--prometheus").stdout
        checked = subprocess.run(["promtool", "check", "metrics"], input=text, text=True)
        assert checked.returncode == 0
        client.read(paths[0], "x")


def test_top_shows_who_reads_what(daemon, client, paths):
    client.read(paths[0], "x")
    with reading(client, paths[1]):
        def busy_report():
            lines = daemon.ctl("top", "--json", "-n2", "-d0.6").stdout.splitlines()
            assert len(lines) == 2
            return next((each for each in map(json.loads, lines) if each["files"]), None)

        report = harness.wait_until(busy_report, "a file is hot")
    assert report["reads_per_second"] > 0 and report["hit_rate"] > 0.5
    assert [file["path"] for file in report["files"]] == [paths[1]]
    (reader,) = report["clients"]
    assert reader["command"] == harness.process_status("self")["Name"]
    assert reader["pid"] == os.getpid() and reader["reads_per_second"] > 0


def test_top_prints_plain_text_into_a_pipe(daemon, client):
    text = daemon.ctl("top", "-n3", "-d0.01").stdout
    assert text.count("COMMAND") == text.count(f" {os.getpid()}  ") == 3 and "\x1b" not in text


@pytest.mark.parametrize("ending", ["q", "^C", "SIGTERM", "SIGHUP", "stop"])
def test_top_restores_the_terminal(daemon, ending):
    with Terminal("top", "-d0.05", H5C_SOCKET=daemon.socket) as terminal:
        terminal.expect(b"COMMAND")
        assert terminal.modes != terminal.first_modes
        if ending == "stop":
            daemon.stop()
        elif ending.startswith("SIG"):
            terminal.process.send_signal(signal.Signals[ending])
        else:
            terminal.type(b"q" if ending == "q" else b"\x03")
        codes = {"q": 0, "^C": -2, "SIGTERM": -15, "SIGHUP": -1, "stop": 1}
        assert terminal.wait() == codes[ending]
        assert terminal.modes == terminal.first_modes and b"\x1b[?1049l" in terminal.output


def test_top_shows_help_until_the_next_key(daemon):
    with Terminal("top", "-d1000", H5C_SOCKET=daemon.socket) as terminal:
        terminal.expect(b"? help")
        terminal.type(b"?")
        terminal.expect(b"spends")
        n_tables = terminal.output.count(b"COMMAND")
        terminal.type(b" ")
        harness.wait_until(lambda: terminal.output.count(b"COMMAND") > n_tables, "it goes back")
        terminal.type(b"?q")
        assert terminal.wait() == 0


def test_top_follows_the_size_of_its_window(daemon):
    with Terminal("top", "-d1000", columns=30, H5C_SOCKET=daemon.socket) as terminal:
        terminal.expect(b"FILE")
        assert b"FAILED" not in terminal.output
        terminal.resize(24, 100)
        terminal.expect(b"FAILED")
        terminal.resize(1, 1)
        terminal.type(b"q")
        assert terminal.wait() == 0


def test_operators_do_not_wait_for_a_stopped_daemon(daemon):
    """A reader would wait for longer than the harness lets h5cctl run."""
    daemon.process.send_signal(signal.SIGSTOP)
    harness.wait_until(lambda: harness.process_status(daemon.pid)["State"][0] == "T", "it stops")
    commands = ["stats --prometheus", "stats", "ping", "files", "top -n 1", "evict --all", "stop"]
    with ThreadPoolExecutor(len(commands)) as pool:
        results = list(pool.map(lambda words: daemon.ctl(*words.split(), check=False), commands))
    assert metrics(results[0].stdout) == {"h5cached_up": "0"}
    for result in results:
        assert result.returncode == 1 and "did not answer in time" in result.stderr
