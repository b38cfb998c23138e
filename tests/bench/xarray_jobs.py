#!/usr/bin/env python3
"""Times the xarray engine against the netcdf4 engine, on a folder of daily files.

usage: PYTHONPATH=build/python tests/bench/xarray_jobs.py [--files N] [--folder DIR] [JOB...]

Each round has a new daemon with an empty store, and the page cache is warm. `cold` is the first
pass, `warm` a second one in the same process, and `new` the first pass of a later process. The
engines take turns, each in processes of its own. CPU time is the reader's alone.
"""

import argparse
import contextlib
import gc
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import xarray as xr

import h5cclient
from daily_files import write_day

ENGINES = "netcdf4", "h5cached"
SETTLE_TIME = 2.1


def open_each(paths, engine):
    for path in paths:
        with xr.open_dataset(path, engine=engine) as dataset:
            last = dataset.time.values[0] if path == paths[-1] else None
    return str(last)


def open_all(paths, engine):
    with xr.open_mfdataset(paths, engine=engine) as dataset:
        return str(dataset.time.values[-1])


def series_from_all(paths, engine):
    with xr.open_mfdataset(paths, engine=engine) as dataset:
        return float(dataset.sst.sel(lat=11, lon=201).values.sum())


def series_from_each(paths, engine):
    total = 0.0
    for path in paths:
        with xr.open_dataset(path, engine=engine) as dataset:
            total += float(dataset.sst.sel(lat=11, lon=201).values[0])
    return total


JOBS = {
    "open_dataset": open_each,
    "open_mfdataset": open_all,
    "series_mfdataset": series_from_all,
    "series_loop": series_from_each,
}


def time_passes(job, engine, n_passes, paths):
    """The first two files only serve to get the imports done."""
    JOBS[job](paths[:2], engine)
    for _ in range(n_passes):
        gc.collect()
        wall, cpu = time.perf_counter(), time.process_time()
        result = JOBS[job](paths[2:], engine)
        yield time.perf_counter() - wall, time.process_time() - cpu, result


@contextlib.contextmanager
def new_daemon():
    with tempfile.TemporaryDirectory(prefix="h5c-", dir="/tmp") as folder:
        name = f"{folder}/socket"
        environment = {**os.environ, "H5C_SOCKET": name, "XDG_CACHE_HOME": folder}
        environment.pop("H5C_STORE", None)
        command = [Path(h5cclient.__file__).with_name("h5cached"), "--socket", name]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as daemon:
            try:
                with socket.socket(socket.AF_UNIX) as probe:
                    while probe.connect_ex(name):
                        assert daemon.poll() is None, "the daemon did not start"
                        time.sleep(0.01)
                yield environment
            finally:
                daemon.terminate()


def measure(job, folder, options):
    """For each engine and state, the wall and CPU times of each round."""
    times, results = {}, set()
    for _ in range(options.rounds):
        with new_daemon() as environment:
            for states in (["cold", "warm"], ["new"]):
                for engine in ENGINES:
                    command = [sys.executable, __file__, job, f"--files={options.files}",
                               f"--folder={folder}", "--child", engine, str(len(states))]
                    passes = json.loads(subprocess.check_output(command, env=environment))
                    for state, (wall, cpu, result) in zip(states, passes):
                        times.setdefault((engine, state), []).append((wall, cpu))
                        results.add(result)
    assert len(results) == 1, f"the engines disagree: {results}"
    return times


def report(job, times, n_files):
    for state in "cold", "warm", "new":
        line = f"{job:17}{state:6}"
        for clock, label in enumerate(["wall", "CPU"]):
            theirs, ours = (
                statistics.median(each[clock] for each in times[engine, state]) * 1000 / n_files
                for engine in ENGINES
            )
            line += f"  {label} {theirs:6.2f} {ours:6.2f} {theirs / ours:5.1f}x"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", help="keep the files here")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.folder or scratch)
        paths = [folder / f"day{day:05}.nc" for day in range(options.files + 2)]
        if options.child:
            engine, n_passes = options.child
            print(json.dumps(list(time_passes(options.jobs[0], engine, int(n_passes), paths))))
            return
        folder.mkdir(exist_ok=True)
        for day, path in enumerate(paths):
            if not path.exists():
                write_day(path, day)
            path.read_bytes()
        time.sleep(SETTLE_TIME)
        print(f"ms for each of {options.files} files: {', '.join(ENGINES)}, and the gain")
        for job in options.jobs or JOBS:
            report(job, measure(job, folder, options), options.files)


if __name__ == "__main__":
    main()
