"""Whole programs at default settings, with h5cached and without. Use tests/bench/whole/run."""

import argparse
import contextlib
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import netCDF4
import numpy as np

import datasets
from support import harness, mounts

SCRIPTS = Path(__file__).with_name("scripts.py")
PLUGIN_DAEMON = harness.SOURCE_DIR / "build-jobs/daemon/bin/h5cached"


def script(name, **variables):
    def run(folder, scratch, env, is_cached):
        patch = ["-m", "h5cclient"] if is_cached else []
        seconds, digest = subprocess.check_output([sys.executable, *patch, SCRIPTS, name, folder],
                                                  env={**env, **variables}, text=True).split()
        return float(seconds), digest

    return run


def nco(folder, scratch, env, is_cached):
    connector = [harness.CTL, "run", "--vol", "--"] if is_cached else []
    command = [f"{sys.prefix}/bin/ncrcat", "-O", "-v", "sst", "-d", "lat,100", "-d", "lon,200",
               *sorted(folder.glob("*.nc")), scratch / "series.nc"]
    start = time.perf_counter()
    subprocess.run([*connector, *command], env=env, check=True)
    seconds = time.perf_counter() - start
    with netCDF4.Dataset(scratch / "series.nc") as series:
        return seconds, hashlib.sha256(series["sst"][:].tobytes()).hexdigest()


JOBS = {
    "samples": (datasets.samples, script("samples")),
    "shards": (datasets.shards, script("shards")),
    "anndata": (datasets.cells, script("anndata")),
    "frames": (datasets.beamline, script("frames")),
    "region": (datasets.beamline, script("region")),
    "nco": (datasets.climate, nco),
    **{f"rows-{name}": (datasets.served, script(f"rows-{name}", H5C_DAEMON=PLUGIN_DAEMON))
       for name in (*datasets.SERVED_FILTERS, "n-bit")},
}


def written(write, top):
    folder = top / write.__name__
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=top) as partial:
            Path(partial, "files").mkdir()
            write(Path(partial, "files"))
            Path(partial, "files").rename(folder)
    harness.settle(folder)
    return folder


def one_round(run, folder):
    """Seconds without h5cached, then with no daemon and an empty store, then the same again."""
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        env = {name: value for name, value in os.environ.items() if not name.startswith("H5C_")}
        env.update(XDG_RUNTIME_DIR=scratch, XDG_CACHE_HOME=scratch)
        try:
            seconds, digests = zip(*(run(folder, Path(scratch), env, is_cached)
                                     for is_cached in (False, True, True)))
        finally:
            for socket in filter(Path.is_socket, list(Path(scratch).rglob("*"))):
                harness.ctl("--socket", socket, "stop")
    assert len(set(digests)) == 1, "the two sides have read other data"
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("-r", "--repeats", type=int, default=3, help="the best of so many counts")
    parser.add_argument("--server", type=int, metavar="MICROSECONDS",
                        help="read through a file server that takes so long for each request")
    options = parser.parse_args()
    top = Path(os.environ.get("H5C_BENCH_DIR", harness.BUILD_DIR / "whole-bench"))
    top.mkdir(exist_ok=True)
    print("| Job | Without | First run | Second run |\n|---|--:|--:|--:|")
    for name in options.jobs or JOBS:
        write, run = JOBS[name]
        folder = written(write, top)
        with contextlib.ExitStack() as stack:
            if options.server is not None:
                place = Path(stack.enter_context(tempfile.TemporaryDirectory()), "mirror")
                folder = stack.enter_context(mounts.mirror(folder, place, options.server)).place
            for path in folder.iterdir():
                path.read_bytes()  # for the page cache
            plain, *ours = np.min([one_round(run, folder) for _ in range(options.repeats)], axis=0)
        cells = (f"{seconds:.2f} s, {plain / seconds:.2f}×" for seconds in ours)
        print(f"| {name} | {plain:.2f} s |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
