"""`h5cctl trace`, and the summary with which `h5cctl run` and `python -m h5cclient` end."""

import contextlib
import importlib.util
import json
import os
import pty
import subprocess

import h5py
import numpy as np
import pytest

from support import h5c, harness, package

ODD_NAME = "odd \x1b[2J name.h5"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name in "a.h5", ODD_NAME:
        with h5py.File(folder / name, "w", libver="latest") as file:
            file["x"] = np.arange(100.0)
            file.create_dataset("packed", data=np.arange(100), scaleoffset=0)
    harness.settle(folder)
    return folder


@contextlib.contextmanager
def tracing(daemon, *options):
    """Gives a list, which has the lines afterwards."""
    lines = []
    with subprocess.Popen([harness.CTL, "--socket", daemon.socket, "trace", *options], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as trace:
        try:
            assert "Following" in trace.stderr.readline()
            yield lines
            lines += trace.communicate(timeout=30)[0].splitlines()
        finally:
            trace.kill()
    assert trace.returncode == 0


def patched(socket, folder, source, stderr=subprocess.PIPE, **variables):
    (script := folder / "script.py").write_text("import h5py\n" + source)
    job = package.start("-m", "h5cclient", script, variables={"H5C_SOCKET": socket, **variables},
                        cwd=folder, stderr=stderr, text=True)
    said = job.communicate()[1]
    assert job.returncode == 0, said
    return said


def test_trace_follows_a_reader_that_was_there_before(daemon, folder):
    with h5c.Client(daemon.socket) as client:
        client.read(folder / ODD_NAME, "x")
        with tracing(daemon, "--json", "-n", "4") as lines:
            for name in "x", "x", "packed":
                client.read(folder / "a.h5", name)
            with pytest.raises(h5c.Error):
                client.read(folder / "a.h5", "absent")
        assert client.read(folder / "a.h5", "x")[7] == 7
    events = list(map(json.loads, lines))
    assert [(e["dataset"], e["result"], e["way"], e["reason"], e["bytes"]) for e in events] == [
        ("x", "miss", "direct", None, 800), ("x", "hit", "direct", None, 800),
        ("packed", events[2]["result"], "served", "filter", 800),
        ("absent", "failed", "direct", None, 0)]
    assert events[0]["missed_for"] == "first_use"
    assert all(e["file"] == str(folder / "a.h5") and e["pid"] == os.getpid() and e["seconds"] > 0
               for e in events)


def test_trace_as_text_has_the_opens_of_the_patch(daemon, folder):
    with tracing(daemon, "-n", "3") as lines:
        patched(daemon.socket, folder,
                f"h5py.File({ODD_NAME!r})['x'][:2]; h5py.File('a.h5', swmr=True)")
    assert [line.split()[2:5] for line in lines] == [
        ["open", "hit", "cached"], ["read", "miss", "direct"], ["open", "miss", "native"]]
    assert r"odd\ \x1b[2J\ name.h5" in lines[1] and "swmr=True" in lines[2]


def test_a_second_run_is_said_to_have_gained(daemon, folder):
    first, second = (patched(daemon.socket, folder, f"h5py.File({ODD_NAME!r})['x'][:]",
                             H5C_SUMMARY="1") for _ in range(2))
    assert first.startswith("h5cached helped little or not at all: 0 of 1 open")
    assert r"odd \x1b[2J name.h5" in first and "Run it again" in first
    assert second.startswith("h5cached helped: 1 of 1 open") and "1 read of 1 file" in second


@pytest.mark.parametrize("source, said", [
    ("h5py.File('a.h5', swmr=True)['x'][0]", "another option, for example a.h5"),
    ("", "use h5cctl run --vol"),
    ("import xarray; xarray.open_dataset('a.h5')", 'Pass engine="h5cached"'),
])
def test_nothing_falls_back_in_silence(daemon, folder, source, said):
    if "xarray" in source and not importlib.util.find_spec("xarray"):
        pytest.skip("this Python has no xarray")
    summary = patched(daemon.socket, folder, source, H5C_SUMMARY="1")
    assert "h5cached did not help" in summary and said in summary


def test_a_named_socket_with_no_daemon(folder, run_dir):
    summary = patched(f"{run_dir}/nobody", folder, "h5py.File('a.h5')['x'][0]", H5C_SUMMARY="1")
    assert "1 open: no daemon answered, for example a.h5" in summary and "H5C_SOCKET" in summary


def test_a_jobs_children_count_too(daemon, folder):
    source = """import multiprocessing
def read(name): return h5py.File(name)['x'][0]
if __name__ == '__main__':
    for way in 'fork', 'spawn':
        with multiprocessing.get_context(way).Pool(1) as pool:
            pool.apply(read, ['a.h5'])"""
    summary = patched(daemon.socket, folder, source, H5C_SUMMARY="1")
    assert summary.count("Through the cache") == 1 and "2 reads of 2 files" in summary


@pytest.mark.parametrize("wish, is_terminal, is_shown", [
    ("", True, True), ("", False, False), ("0", True, False), ("1", False, True)])
def test_when_the_summary_is_shown(daemon, folder, wish, is_terminal, is_shown):
    command = [harness.CTL, "run", "--workers=1", "--", harness.CTL, "read", "a.h5", "x"]
    for start in (
        lambda end: patched(daemon.socket, folder, "h5py.File('a.h5')['x'][0]", end,
                            H5C_SUMMARY=wish),
        lambda end: subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=end,
                                   env={**os.environ, "H5C_SUMMARY": wish}, check=True),
    ):
        ours, theirs = pty.openpty() if is_terminal else os.pipe()
        start(theirs)
        os.write(theirs, b"end\n")
        said = b""
        while b"end" not in said[-5:]:
            said += os.read(ours, 4096)
        os.close(ours), os.close(theirs)
        assert b"1 read of 1 file" in said if is_shown else said.strip() == b"end"


def test_stats_count_a_native_open_as_a_miss(daemon, folder):
    daemon.ctl("warm", folder / "a.h5")
    patched(daemon.socket, folder, """
with h5py.File('a.h5') as file: file['x'][0]
for _ in range(3): h5py.File('a.h5', swmr=True).close()""")
    figures = daemon.stats()
    assert (figures["connector_files"], figures["native_for_access"]) == (4, 3)
    assert figures["hit_rate"] == 0.25
    assert "3 by programs' own libhdf5" in daemon.ctl("stats").stdout
