"""h5py and the libraries on it, with the patch and without. Run tests/libraries/run --bench."""

import argparse
import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

from library_jobs import JOBS
from support import harness
from support.package import h5cclient


def write_small(path):
    with h5py.File(path, "w") as file:
        for n in range(10):
            file[f"d{n}"] = np.arange(512.0)


def many(path):
    with h5py.File(path, "r") as file:
        return file["d3"][...]


def seconds_each(read, paths):
    start = time.perf_counter()
    for path in paths:
        read(path)
    return (time.perf_counter() - start) / len(paths)


def one_round(read, paths, scratch):
    """With a new daemon that has no store."""
    daemon = harness.Daemon(scratch / "socket", scratch / "log", "--store", "off")
    daemon.wait_until_listening()

    def measure():
        os.environ["H5C_SOCKET"] = daemon.socket
        with h5cclient.patch_h5py():
            read(paths[0])  # the costs that a process pays once
        times = [seconds_each(read, paths[1:])]
        with h5cclient.patch_h5py():
            return times + [seconds_each(read, paths[1:]) for _ in range(2)]

    with contextlib.ExitStack() as stack:
        stack.callback(daemon.stop)
        return harness.Child(measure).result()


def main():
    jobs = {read.__name__: (read, write) for read, write in {many: write_small, **JOBS}.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", "--job", action="append", choices=jobs)
    parser.add_argument("-r", "--repeats", type=int, default=3, help="the best of so many counts")
    options = parser.parse_args()
    print("| Job | h5py | Patched, cold | Patched, warm |\n|---|--:|--:|--:|")
    for name in options.job or jobs:
        read, write = jobs[name]
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            n_files = {"many": 2000, "pynwb_session": 4}.get(name, 20)
            paths = [f"{folder}/{n}.h5" for n in range(n_files + 1)]
            write(paths[0])
            for path in paths[1:]:
                shutil.copy(paths[0], path)
            harness.settle(folder)
            read(paths[0])
            rounds = [one_round(read, paths, Path(folder)) for _ in range(options.repeats)]
        plain, *patched = np.min(rounds, axis=0) * 1000
        cells = [f"{each:.3g} ms, {plain / each:.2f}×" for each in patched]
        print(f"| {name} | {plain:.3g} ms |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
