"""Makes /proc/locks long, to tell from the workers' reads whether they have scanned it."""

import contextlib
import fcntl
import re
from pathlib import Path

from support import harness

N_LOCKS = 600


def _bytes_read(daemon):
    return {pid: int(re.search(r"rchar: (\d+)", harness.read_proc(pid, "io"))[1])
            for pid in daemon.worker_pids()}


def are_scanned_during(action, daemon, folder):
    """Counts only workers that were running before, since each scans the list as it starts."""
    with contextlib.ExitStack() as stack:
        for n in range(N_LOCKS):
            lock = fcntl.flock if n % 2 else fcntl.lockf
            lock(stack.enter_context(open(folder / f"lock{n}", "w")), fcntl.LOCK_EX)
        list_bytes = len(Path("/proc/locks").read_text())
        before = _bytes_read(daemon)
        action()
        after = _bytes_read(daemon)
    n_read = sum(after[pid] - before[pid] for pid in before)
    assert n_read > 0
    return n_read > 2 * list_bytes  # a long list is scanned three times
