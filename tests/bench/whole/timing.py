"""How a Python job reports: its seconds and CPU seconds after its imports, and a digest."""

import os
import sys
import time
from pathlib import Path


def report(job, other_cpu_seconds=lambda: 0):
    """The job gets the folder that is the script's last argument."""
    start, cpu_start = time.perf_counter(), sum(os.times()[:4]) + other_cpu_seconds()
    digest = job(Path(sys.argv[-1]))
    seconds = time.perf_counter() - start
    print(seconds, sum(os.times()[:4]) + other_cpu_seconds() - cpu_start, digest)
