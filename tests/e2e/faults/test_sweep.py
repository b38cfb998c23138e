"""Fails the library's allocations and system calls in turn. tests/sweep/run fails them all."""

import os
import re
import subprocess

import pytest

from support import harness, scenario_files

PROGRAM = harness.BUILD_DIR / "bin/h5csweep"
ONE_IN = os.environ.get("H5C_SWEEP_ONE_IN", "40" if harness.sanitizer_runtime() else "16")
# They cannot fail as the library calls them.
INFALLIBLE = {
    "clock_gettime", "getegid", "geteuid", "getgid", "getpid", "gettid", "getuid", "kill", "munmap",
    "getresgid", "getresuid", "sched_yield",
}
# Only the daemon and h5cctl run the code in proto/ that calls them.
DAEMON_ONLY = {"dup2", "fchmod", "ftruncate", "memfd_create", "write"}


def symbols(*command):
    listed = subprocess.run(["nm", "-D", "-j", *command], capture_output=True, text=True).stdout
    return {name.split("@")[0] for name in listed.split()}


def test_every_system_call_of_the_library_can_be_failed():
    macros = subprocess.run(["cc", "-dM", "-E", "-"], input="#include <sys/syscall.h>",
                            capture_output=True, text=True).stdout
    used = symbols("-u", harness.LIBRARY) & set(re.findall(r"SYS_(\w+)", macros))
    assert "sendmsg" in used
    assert used - symbols("--defined-only", PROGRAM) - INFALLIBLE - DAEMON_ONLY == set()


@pytest.mark.timeout(1800)
def test_each_failure_gives_right_data_or_a_named_error(daemon, run_dir, monkeypatch):
    scenario_files.write(run_dir / "data")
    harness.settle(run_dir / "data")
    monkeypatch.delenv("H5C_SOCKET")
    steps = os.environ.get("H5C_SWEEP_STEP", "").split()
    socket = os.path.relpath(daemon.socket, run_dir)
    result = subprocess.run([PROGRAM, run_dir, socket, ONE_IN, harness.SEED, *steps], cwd=run_dir,
                            stdout=subprocess.PIPE, text=True)
    print(result.stdout)
    assert result.returncode == 0
    assert re.search(r"^[1-9]\d* faults .*: [1-9]\d* named errors", result.stdout, re.MULTILINE)
