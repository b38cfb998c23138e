"""What a daemon does not keep from the process that started it."""

import os
import resource
import shutil
import socket
import subprocess

import h5py
import pytest

from support import h5c, harness
from support.harness import Child, descendants

FAULTY_FILTER = 400  # see tests/stress/faulty_filter.c; with no parameter it behaves


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds a file that needs a plugin, which is found only from there."""
    shutil.copytree(harness.BUILD_DIR / "test-plugins", tmp_path / "plugins")
    monkeypatch.setenv("HDF5_PLUGIN_PATH", f"{tmp_path}:plugins")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        dataset = file.create_dataset(
            "x", (3,), "u1", compression=FAULTY_FILTER, allow_unknown_filter=True
        )
        dataset.id.write_direct_chunk((0,), bytes([7, 8, 9]))
    return tmp_path


def check_read(folder, socket_path=None):
    with h5c.Client(socket_path) as client:
        assert client.read(folder / "data.h5", "x").tolist() == [7, 8, 9]


def folders_of(pid):
    return [os.readlink(f"/proc/{each}/cwd") for each in (pid, *descendants(pid))]


def private_daemon(run_dir):
    (path,) = run_dir.glob("h5cached-*/*.sock")
    return harness.listener_pid(path)


def test_a_foreground_daemon_leaves_its_folder(folder, run_dir):
    (folder / "options").write_text("workers = 3\n")
    relative = os.path.relpath(run_dir / "socket", folder)
    daemon = harness.Daemon(relative, run_dir / "log", "--config", "options", cwd=folder)
    try:
        harness.wait_until(lambda: harness.listener_pid(run_dir / "socket"), "it listens")
        check_read(folder, run_dir / "socket")
        assert folders_of(daemon.pid) == ["/"] * 4
    finally:
        daemon.stop()
    assert not (run_dir / "socket").exists()


def test_only_the_command_of_run_keeps_the_folder(folder):
    (folder / "options").write_text("workers = 1\n")
    script = 'echo "$H5C_SOCKET"; read -r line'
    command = [harness.CTL, "run", "--config", "options", "--", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, **pipes) as run:
        check_read(folder, run.stdout.readline().strip())
        assert sorted(folders_of(run.pid)) == ["/"] * 4 + [str(folder)]


def test_a_private_daemon_finds_its_readers_plugins(folder, run_dir, no_socket_named):
    def read():
        os.chdir(folder)
        check_read(folder)

    Child(read).result()
    assert set(folders_of(private_daemon(run_dir))) == {"/"}


def test_a_private_daemon_is_not_bound_as_its_reader_is(folder, run_dir, no_socket_named):
    cpus = os.sched_getaffinity(0)

    def read():
        os.chdir(folder)
        os.sched_setaffinity(0, {min(cpus)})
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.umask(0o077)
        resource.setrlimit(resource.RLIMIT_CPU, (100, resource.RLIM_INFINITY))
        check_read(folder)

    Child(read).result()
    daemon = private_daemon(run_dir)
    assert len(descendants(daemon)) >= min(len(cpus), 4)
    for pid in daemon, *descendants(daemon):
        assert os.sched_getaffinity(pid) >= cpus
        assert os.sched_getscheduler(pid) == os.SCHED_OTHER
        assert harness.process_status(pid)["Umask"] == "0022"
        assert resource.prlimit(pid, resource.RLIMIT_CPU)[0] == resource.RLIM_INFINITY


def test_a_private_daemon_does_not_speak_for_its_reader(run_dir, no_socket_named, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(run_dir / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(run_dir / "notify"))
        with h5c.Client():
            harness.ctl("stop")
        with pytest.raises(BlockingIOError):
            manager.recv(100, socket.MSG_DONTWAIT)
