"""Puts readers and daemons under the libraries of tests/shims, which imitate file systems."""

import contextlib
import fcntl
import os

from support import harness

SHIM = harness.BUILD_DIR / "lib/libnetwork_fs.so"
PRELOAD = f"{harness.sanitizer_runtime() or ''} {SHIM}"


def shimmed(traits):
    return {"LD_PRELOAD": str(SHIM), "SHIM_TRAITS": traits}


class StuckFileSystem:
    """A daemon with one worker, for which stuck.h5 can stop answering."""

    def __init__(self, start_daemon, gate, job_timeout=0.3):
        self._gate = gate
        gate.touch()
        preload = f"{harness.sanitizer_runtime() or ''} {harness.BUILD_DIR}/lib/libstuck_fs.so"
        variables = {**os.environ, "LD_PRELOAD": preload, "SHIM_GATE": str(gate)}
        self.daemon = start_daemon("--workers", 1, "--job-timeout", job_timeout, env=variables)

    @contextlib.contextmanager
    def outage(self):
        with open(self._gate) as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            yield

    def holds_any(self, pids):
        return any(str(self._gate) in harness.descriptors(pid).values() for pid in pids)
