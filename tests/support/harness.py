"""Runs and watches the programs of the build that $H5C_BUILD_DIR names."""

import contextlib
import ctypes
import fcntl
import functools
import json
import os
import pickle
import re
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("H5C_BUILD_DIR", SOURCE_DIR / "build")).resolve()
DAEMON = BUILD_DIR / "bin/h5cached"
CTL = BUILD_DIR / "bin/h5cctl"
LIBRARY = BUILD_DIR / "lib/libh5cclient.so"
SYSTEM_SOCKET = Path("/run/h5cached/socket")

MIB = 1 << 20
PATIENCE = 30  # seconds; only a failing test waits this long
SETTLE_TIME = 2.05
SEED = os.environ.get("H5C_TEST_SEED", "0")


@functools.cache
def sanitizer_runtime():
    """The ASan library that the build needs, or None."""
    needed = subprocess.run(["ldd", LIBRARY], capture_output=True, text=True).stdout
    found = re.search(r"/\S*/libasan\.so\S*", needed)
    return found and found[0]


def restart_under_sanitizer():
    """Restarts Python under ASan's runtime if the library needs it, and keeps that to Python."""
    runtime = sanitizer_runtime()
    if runtime and os.environ.pop("LD_PRELOAD", None) != runtime:
        preloaded = {**os.environ, "LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"}
        os.execve(sys.executable, sys.orig_argv, preloaded)


def wait_until(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value


def await_learning(figures):
    """`figures` has stats(). On busy CPUs the backlog only trickles, so any progress will do."""
    while backlog := figures.stats()["backlog"]:
        wait_until(lambda: figures.stats()["backlog"] != backlog, "the daemon learns a file")


def settle(*paths):
    """Waits until the files, and those in the folders, no longer count as live."""
    files = [file for path in map(Path, paths) for file in (path, *path.rglob("*"))]
    newest = max(file.stat().st_ctime for file in files if file.is_file())
    time.sleep(max(0, newest + SETTLE_TIME - time.time()))


def ctl(*arguments, check=True, **options):
    """Runs h5cctl. The options are those of subprocess.run."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, **options}
    result = subprocess.run([CTL, *map(str, arguments)], **options)
    assert not check or result.returncode == 0, result.stderr
    return result


def compare(*folders):
    """Runs tests/compare."""
    command = [sys.executable, SOURCE_DIR / "tests/compare", *folders]
    return subprocess.run(command, capture_output=True, text=True)


def listener_pid(path):
    """The process that listens on a socket, or None."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(str(path)):
            return None
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def read_proc(pid, name):
    """A file of /proc/PID, or "" if the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def process_status(pid):
    return dict(re.findall(r"(\w+):\s*(.*)", read_proc(pid, "status")))


def is_running(pid):
    return process_status(pid).get("State", "Z")[0] not in "ZX"


def descriptors(pid):
    """What each descriptor of a process refers to, by number."""
    targets = {}
    with contextlib.suppress(FileNotFoundError):
        for number in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                targets[int(number)] = os.readlink(f"/proc/{pid}/fd/{number}")
    return targets


def descendants(pid):
    tasks = os.listdir(f"/proc/{pid}/task")
    children = " ".join(read_proc(pid, f"task/{task}/children") for task in tasks)
    return [each for child in map(int, children.split()) for each in (child, *descendants(child))]


@contextlib.contextmanager
def staying_within(daemon, budget):
    done = threading.Event()

    def watch():
        peak = 0
        while not done.wait(0.01):
            # A worker that ends during one sum is counted along with the one that replaces it.
            peak = max(peak, min(daemon.pss(), daemon.pss()))
        return peak

    with ThreadPoolExecutor(1) as pool:
        peak = pool.submit(watch)
        try:
            yield
        finally:
            done.set()
    assert 0 < max(peak.result(), daemon.pss()) <= budget


def is_locked(path):
    """Whether libhdf5 would refuse to write to it. The test drops this process's fcntl locks."""
    with open(path) as writer:
        try:
            fcntl.flock(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def drop_capabilities():
    """Afterwards a file's mode holds for root too."""
    version_3 = 0x20080522
    assert ctypes.CDLL(None).capset(struct.pack("Ii", version_3, 0), bytes(24)) == 0


def memory_file():
    """A descriptor. The Python of conda-forge has no os.memfd_create."""
    descriptor = ctypes.CDLL(None).memfd_create(b"test", 0)
    assert descriptor >= 0
    return descriptor


class Child:
    """Calls a function in the child of a fork."""

    def __init__(self, function):
        receiver, sender = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                with open(sender, "wb") as pipe:
                    pickle.dump(self._outcome(function), pipe)
            finally:
                os._exit(0)
        os.close(sender)
        self._pipe = open(receiver, "rb")

    @staticmethod
    def _outcome(function):
        try:
            return function(), None
        except BaseException:
            return None, traceback.format_exc()

    def wait(self):
        """Returns the exit code, which is negative for a signal."""
        with self._pipe:
            if select.select([self._pipe], [], [], 2 * PATIENCE)[0]:
                self._report = self._pipe.read()
            else:
                os.kill(self.pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def result(self):
        """Returns what the function returned, or fails as it failed."""
        assert self.wait() == 0, "the child crashed or hung"
        value, failure = pickle.loads(self._report)
        assert not failure, failure
        return value


class Daemon:
    """An h5cached that is ready to serve. Other keyword options are those of subprocess.Popen.

    `cache` is its XDG_CACHE_HOME. By default it has one of its own, beside its log.
    """

    def __init__(self, socket_path, log_path, *options, program=DAEMON, cache=None, env=None,
                 **popen_options):
        if env is None:
            env = {name: value for name, value in os.environ.items() if name != "H5C_STORE"}
        env = {**env, "XDG_CACHE_HOME": str(cache or Path(log_path).with_suffix(".cache"))}
        self.socket = str(socket_path)
        self._log_path = log_path
        command = [program, "--socket", self.socket, *map(str, options)]
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=log, env=env, **popen_options
            )
        self.pid = self.process.pid
        self._ended = False

    def wait_until_listening(self):
        def listens():
            assert self.process.poll() is None, f"the daemon exited:\n{self.log}"
            return listener_pid(self.socket) == self.pid

        wait_until(listens, "the daemon listens")

    @property
    def log(self):
        return self._log_path.read_text(errors="backslashreplace")

    def ctl(self, *arguments, env=None, **options):
        return ctl(*arguments, env={**(env or os.environ), "H5C_SOCKET": self.socket}, **options)

    def stats(self):
        return json.loads(self.ctl("stats", "--json").stdout)

    def worker_pids(self):
        tasks = os.listdir(f"/proc/{self.pid}/task")
        children = " ".join(read_proc(self.pid, f"task/{task}/children") for task in tasks)
        return [pid for pid in map(int, children.split()) if is_running(pid)]

    def open_files(self):
        """The paths of the open files, sorted, once for each worker that has one."""
        files = json.loads(self.ctl("files", "--json").stdout)
        return sorted(file["path"] for file in files for _ in range(file["workers"]))

    def held_files(self):
        """The .h5 files of which the daemon or a worker has a descriptor."""
        pids = self.pid, *self.worker_pids()
        return [target for pid in pids for target in descriptors(pid).values() if ".h5" in target]

    def pss(self):
        """The summed proportional set size of the daemon and its workers, in bytes."""
        rollups = "".join(read_proc(pid, "smaps_rollup") for pid in [self.pid, *self.worker_pids()])
        return 1024 * sum(map(int, re.findall(r"^Pss: +(\d+)", rollups, re.MULTILINE)))

    def kill(self):
        self._ended = True
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Sends SIGTERM and requires a clean exit, unless the test has ended the daemon."""
        if self._ended:
            return
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            code = self.process.wait(PATIENCE)
        finally:
            self.kill()
        assert code == 0, f"the daemon exited with {code}:\n{self.log}"
        assert not re.search("Sanitizer|runtime error:", self.log), self.log
