"""Several installs on one node: each gets a daemon that can read what its own can."""

import contextlib
import os
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import h5py
import hdf5plugin
import msgpack
import pytest

from support import h5c, harness, oracle, rawclient

pytestmark = pytest.mark.usefixtures("no_socket_named")
VALUES = list(range(100))


class Elder(socketserver.BaseRequestHandler):
    """Passes all on to a real daemon, but makes its greeting older."""

    def handle(self):
        with socket.socket(socket.AF_UNIX) as daemon, contextlib.suppress(OSError):
            daemon.connect(self.server.real_socket)
            has_greeted = False
            while True:
                source = select.select([daemon, self.request], [], [])[0][0]
                data, fds, _, _ = socket.recv_fds(source, 1 << 16, 64)
                if not data:
                    return
                if source is daemon and not has_greeted:
                    hello = self.server.age(msgpack.unpackb(data[8:]))
                    data = rawclient.frame(msgpack.packb(hello), 1)
                    has_greeted = True
                socket.send_fds(self.request if source is daemon else daemon, [data], fds)
                for fd in fds:
                    os.close(fd)


AGES = {
    "release 0.1.0": lambda hello: hello[:4],
    "revision": lambda hello: [*hello[:4], hello[4] - 1, hello[5]],
    "libhdf5": lambda hello: [*hello[:5], hello[5] - 1],
}


@contextlib.contextmanager
def at_users_socket(run_dir, daemon, age):
    folder = run_dir / f"h5cached-{os.geteuid()}"
    folder.mkdir(0o700)
    with socketserver.ThreadingUnixStreamServer(str(folder / "user.sock"), Elder) as server:
        server.real_socket, server.age, server.daemon_threads = daemon.socket, age, True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield
        finally:
            server.shutdown()
            (folder / "user.sock").unlink()


def read(path):
    with h5c.Client(None) as client:
        return client.read(path, "x").tolist()


def private_daemons(run_dir):
    return set(map(harness.listener_pid, run_dir.glob("h5cached-*/*.sock"))) - {os.getpid()}


@pytest.fixture
def plain(tmp_path):
    return oracle.write(tmp_path / "plain.h5", x=VALUES)


@pytest.mark.parametrize("age", AGES)
def test_an_older_daemon_is_passed_over(run_dir, daemon, plain, age):
    with at_users_socket(run_dir, daemon, AGES[age]):
        assert f"pid {daemon.pid}" in harness.ctl("ping").stdout
        assert read(plain) == read(plain) == VALUES
        [own] = private_daemons(run_dir)
        assert f"pid {own}" in harness.ctl("ping").stdout
    assert read(plain) == VALUES and private_daemons(run_dir) == {own}
    assert daemon.stats()["file_misses"] == 0


def test_an_older_daemon_that_is_named_is_passed_over_too(run_dir, daemon, plain):
    with at_users_socket(run_dir, daemon, AGES["revision"]):
        with h5c.Client(next(run_dir.glob("h5cached-*/user.sock"))) as client:
            assert client.read(plain, "x").tolist() == VALUES
        assert len(private_daemons(run_dir)) == 1 and daemon.stats()["file_misses"] == 0


def test_a_newer_daemon_is_shared(run_dir, daemon, plain):
    with at_users_socket(run_dir, daemon, lambda hello: [*hello[:4], hello[4] + 1, hello[5] + 1]):
        assert read(plain) == VALUES
        assert not private_daemons(run_dir) and daemon.stats()["reads"] == 1


def test_an_older_daemon_is_better_than_none(run_dir, daemon, plain, monkeypatch):
    monkeypatch.setenv("H5C_DAEMON", "/nowhere/h5cached")
    with at_users_socket(run_dir, daemon, AGES["libhdf5"]):
        assert read(plain) == VALUES
        assert daemon.stats()["reads"] == 1


@pytest.fixture
def bzip2(tmp_path, monkeypatch):
    """A file that needs a plugin which no daemon finds, and where that plugin is."""
    with h5py.File(tmp_path / "bzip2.h5", "w") as file:
        file.create_dataset("x", data=VALUES, **hdf5plugin.BZip2())
    folders = [hdf5plugin.PLUGIN_PATH, *(os.fsdecode(h5py.h5pl.get(i))
                                         for i in range(h5py.h5pl.size()))]
    found = [path for folder in folders for path in Path(folder).glob("libh5bz*.so")]
    monkeypatch.setenv("HDF5_PLUGIN_PATH", str(tmp_path))
    return tmp_path / "bzip2.h5", found[0]


def install_hdf5plugin(packages, plugin):
    (packages / "hdf5plugin/plugins").mkdir(parents=True)
    (packages / "hdf5plugin/plugins" / plugin.name).symlink_to(plugin)


def test_another_plugin_path_needs_no_restart(bzip2, plain, monkeypatch):
    path, plugin = bzip2
    assert read(plain) == VALUES
    monkeypatch.setenv("HDF5_PLUGIN_PATH", str(plugin.parent))
    assert read(path) == VALUES


@pytest.mark.parametrize("named, searched", [
    ("/lib/h5cached-vol", None), ("/a:/lib/h5cached-vol/::/no-h5cached-vol", "/a:/no-h5cached-vol")
])
def test_connectors_folder_hides_no_filters(start_daemon, tmp_path, monkeypatch, named, searched):
    with h5py.File(path := tmp_path / "unknown.h5", "w") as file:
        dataset = file.create_dataset("x", (1,), "u1", compression=40000, allow_unknown_filter=True)
        dataset.id.write_direct_chunk((0,), b"x")

    def message(**variables):
        with h5c.Client(start_daemon(env={**os.environ, **variables}).socket) as client:
            with pytest.raises(h5c.Error, match="no plugin for that in /") as error:
                client.read(path, "x")
        return str(error.value)

    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)
    plain = {"HDF5_PLUGIN_PATH": searched} if searched else {}
    assert message(HDF5_PLUGIN_PATH=named) == message(**plain)


@pytest.mark.parametrize("program, packages", [
    ("bin/h5cached", "lib/python3.12/site-packages"), ("packages/h5cclient/h5cached", "packages")
])
def test_hdf5plugin_is_found_once_it_is_installed(bzip2, tmp_path, monkeypatch, program, packages):
    path, plugin = bzip2
    (tmp_path / program).parent.mkdir(parents=True)
    monkeypatch.setenv("H5C_DAEMON", shutil.copy(harness.DAEMON, str(tmp_path / program)))
    with h5c.Client(None) as client:
        with oracle.fails_with(h5c.Status.FILTER, "bzip2", "install hdf5plugin"):
            client.read(path, "x")
        install_hdf5plugin(tmp_path / packages, plugin)
        assert client.read(path, "x").tolist() == VALUES


@pytest.mark.parametrize("is_named", [False, True])
def test_python_finds_hdf5plugin_on_its_path(unsanitized, bzip2, tmp_path, run_dir, start_daemon,
                                             is_named):
    path, plugin = bzip2
    install_hdf5plugin(tmp_path / "packages", plugin)
    environment = {**os.environ, "PYTHONPATH": f"{harness.BUILD_DIR}/python:{tmp_path}/packages"}
    if is_named:
        environment["H5C_SOCKET"] = start_daemon().socket
    script = f"import h5cclient; assert h5cclient.File('{path}')['x'][...].tolist() == {VALUES}"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert len(private_daemons(run_dir)) == 1
