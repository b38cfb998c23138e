"""Fixtures that give each test daemons of its own, and check how they end."""

import contextlib
import itertools
import os
import signal
import tempfile
from pathlib import Path

import pytest

from support import h5c, harness


def pytest_configure():
    harness.restart_under_sanitizer()


@pytest.fixture(scope="session", autouse=True)
def no_store_of_the_users(tmp_path_factory):
    """For what is started outside any one test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for name in "H5C_STORE", "H5C_STORE_SIZE", "H5C_CHUNK_CACHE", "H5C_THREADS":
            patch.delenv(name, raising=False)
        yield


def stop_private_daemons(folder):
    for path in folder.glob("**/h5cached-*/*.sock"):
        pid = harness.listener_pid(path)
        if pid and harness.process_status(pid).get("Name") == "h5cached":
            os.kill(pid, signal.SIGTERM)
            harness.wait_until(lambda: not harness.is_running(pid), "the private daemon exits")


@pytest.fixture(autouse=True)
def run_dir(monkeypatch, tmp_path_factory):
    """The test's XDG_RUNTIME_DIR and TMPDIR, short enough for sockets. It holds the store too.

    H5C_SOCKET names a socket on which nobody listens, so that a default reaches no other daemon.
    """
    tmp_path_factory.getbasetemp()  # or it would be made in the first test's TMPDIR
    with tempfile.TemporaryDirectory(prefix="h5c-", dir="/tmp") as name:
        folder = Path(name)
        monkeypatch.setenv("XDG_RUNTIME_DIR", name)
        monkeypatch.setenv("TMPDIR", name)
        monkeypatch.setenv("H5C_SOCKET", f"{name}/nobody.sock")
        monkeypatch.setenv("XDG_CACHE_HOME", f"{name}/cache")
        monkeypatch.delenv("H5C_DAEMON", raising=False)
        monkeypatch.setenv("ASAN_OPTIONS", f"detect_leaks=1:log_path={name}/sanitizer")
        monkeypatch.setenv("UBSAN_OPTIONS", f"print_stacktrace=1:log_path={name}/sanitizer")
        yield folder
        stop_private_daemons(folder)
        reports = "".join(report.read_text() for report in folder.glob("sanitizer.*"))
        assert not reports, reports


@pytest.fixture
def no_socket_named(run_dir, monkeypatch):
    """Lets the library look for a daemon, and start a private one under `run_dir`."""
    if harness.SYSTEM_SOCKET.exists():
        pytest.skip("the system's daemon would answer")
    monkeypatch.delenv("H5C_SOCKET")


@pytest.fixture
def start_daemon(run_dir):
    """start_daemon(*options, socket=None, **popen_options) returns a harness.Daemon."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stops:

        def start(*options, socket=None, **popen_options):
            stem = run_dir / f"daemon{next(numbers)}"
            started = harness.Daemon(
                socket or stem.with_suffix(".sock"), stem.with_suffix(".log"), *options,
                **popen_options,
            )
            stops.callback(started.stop)
            started.wait_until_listening()
            return started

        yield start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def client(daemon):
    with h5c.Client(daemon.socket) as connected:
        yield connected


@pytest.fixture(scope="session")
def settle():
    """Each wait takes two seconds, so make a module's files in one fixture and wait once."""
    return harness.settle


@pytest.fixture
def unsanitized():
    if harness.sanitizer_runtime():
        pytest.skip("ASan's allocator inflates memory use, and can deadlock in the child of a fork")
