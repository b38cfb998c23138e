"""The product on a kernel that lacks what came after Linux 4.18."""

import fcntl
import os
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest

from support import harness, oracle

OLD_KERNEL = harness.BUILD_DIR / "bin/h5coldkernel"
PROBE = """if True:
    import ctypes, errno, mmap
    libc = ctypes.CDLL(None, use_errno=True)
    assert libc.syscall(436, 1000, 1000, 0) == -1 and ctypes.get_errno() == errno.ENOSYS
    page = ctypes.c_char.from_buffer(mmap.mmap(-1, 4096))
    assert libc.madvise(ctypes.byref(page), 4096, 23) == -1
    assert libc.fcntl(libc.memfd_create(b"x", 2), 1033, 0x10) == -1"""


def run(*command, **options):
    """A filter cannot take the mount ids out of statx's results, so a shim does."""
    shim = {"LD_PRELOAD": str(harness.BUILD_DIR / "lib/libnetwork_fs.so"), "SHIM_TRAITS": "old"}
    result = subprocess.run([OLD_KERNEL, *map(str, command)], capture_output=True, text=True,
                            env=os.environ | ({} if harness.sanitizer_runtime() else shim),
                            timeout=harness.PATIENCE, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = oracle.write(tmp_path_factory.mktemp("old") / "data.h5", direct=[1, 2])
    with h5py.File(path, "a") as file:
        file.create_dataset("served", data=np.arange(1 << 20), scaleoffset=0)
    harness.settle(path)
    return path


def test_the_filter_refuses_later_calls():
    run(sys.executable, "-c", PROBE)


def test_a_private_daemon_reads_keeps_no_lock_and_stops(path, no_socket_named, tmp_path):
    with open(tmp_path / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert run(harness.CTL, "read", path, "direct", pass_fds=[lock.fileno()]) == "[1, 2]\n"
    with open(tmp_path / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

    run(harness.CTL, "read", path, "served", "--npy", tmp_path / "out.npy")
    assert np.array_equal(np.load(tmp_path / "out.npy"), np.arange(1 << 20))
    pid = int(re.search(r"pid (\d+)", run(harness.CTL, "ping"))[1])
    run(harness.CTL, "stop")
    harness.wait_until(lambda: not harness.is_running(pid), "the daemon exits")


def test_confined_workers_read(path):
    said = run(harness.CTL, "run", "--shared", "--", harness.CTL, "read", path, "served", "5:7")
    assert said == "[5, 6]\n"
