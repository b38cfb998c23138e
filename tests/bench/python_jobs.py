"""The Python package beside h5py, job by job. tests/bench/python builds and runs it."""

import argparse
import contextlib
import importlib.util
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5cclient
import h5py
import numpy as np

import python_lookups
import python_preview
from support import harness

N_FILES, NAMES, LENGTH = 2000, [f"d{n}" for n in range(10)], 512
N_READS, N_LOADER_WORKERS, BATCH_SIZE = 10000, 2, 64


def write_files(folder):
    rng = np.random.default_rng(0)
    for number in range(N_FILES):
        with h5py.File(folder / f"{number}.h5", "w") as file:
            for name in NAMES:
                file[name] = rng.random(LENGTH)
    harness.settle(folder)


def all_items(folder):
    return [(f"{folder}/{number}.h5", name) for number in range(N_FILES) for name in NAMES]


def h5py_reopening(items):
    values = []
    for path, name in items:
        with h5py.File(path) as file:
            values.append(file[name][...])
    return values


HELD = {}


def h5py_held(items):
    for path, _ in items:
        if path not in HELD:
            HELD[path] = h5py.File(path)
    return [HELD[path][name][...] for path, name in items]


def h5cclient_singly(items):
    return [h5cclient.File(path)[name][...] for path, name in items]


WAYS = {
    "h5py, reopening": h5py_reopening,
    "h5py, files held": h5py_held,
    "h5cclient, File(p)[name][...]": h5cclient_singly,
    "h5cclient, read_many": h5cclient.read_many,
}


def time_reads(folder, way):
    """In batches, whose values are dropped as a program's would be."""
    items = random.Random(0).choices(all_items(folder), k=N_READS)
    batches = [items[at:at + BATCH_SIZE] for at in range(0, N_READS, BATCH_SIZE)]
    checksum = sum(np.sum(WAYS[way](batch)) for batch in batches)
    start = time.perf_counter()
    for batch in batches:
        WAYS[way](batch)
    return {"seconds": (time.perf_counter() - start) / N_READS, "checksum": checksum}


def pss(pid):
    rollup = harness.read_proc(pid, "smaps_rollup")
    return 1024 * int(rollup.split("\nPss:")[1].split()[0])


def time_epochs(folder, way):
    import torch

    def collate(batch):
        return torch.from_numpy(np.stack(WAYS[way](batch)))

    loader = torch.utils.data.DataLoader(
        all_items(folder), BATCH_SIZE, shuffle=True, num_workers=N_LOADER_WORKERS,
        collate_fn=collate, persistent_workers=True, generator=torch.Generator().manual_seed(0),
    )
    result = {}
    for epoch in "first", "second":
        start = time.perf_counter()
        result["checksum"] = sum(batch.numpy().sum() for batch in loader)
        result[epoch] = time.perf_counter() - start
    workers = harness.read_proc("self", f"task/{os.getpid()}/children").split()
    return {**result, "bytes": sum(map(pss, ["self", *workers]))}


def measure(job, folder, way):
    """In a new process, with a new daemon that has an empty store."""
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, contextlib.ExitStack() as stack:
        environment = {
            **os.environ, "H5C_SOCKET": f"{scratch}/socket", "H5C_STORE": f"{scratch}/store"
        }
        daemon = harness.Daemon(environment["H5C_SOCKET"], Path(scratch, "log"), env=environment)
        stack.callback(daemon.stop)
        daemon.wait_until_listening()
        command = [sys.executable, __file__, "--part", job, str(folder), way]
        result = json.loads(subprocess.check_output(command, env=environment))
        return {**result, "daemon_bytes": daemon.pss() * way.startswith("h5cclient")}


def best_of(rounds, job, folder, ways=WAYS):
    """The ways take turns, and must agree on the values."""
    runs = [{way: measure(job, folder, way) for way in ways} for _ in range(rounds)]
    if len({result["checksum"] for run in runs for result in run.values()}) != 1:
        sys.exit(f"{job}: the values differ")
    return {way: {key: min(run[way][key] for run in runs) for key in runs[0][way]} for way in ways}


def report_many(rounds, folder):
    write_files(folder)
    reads = best_of(rounds, "reads", folder)
    reopening, held = (reads[way]["seconds"] for way in list(WAYS)[:2])
    print("| many, warm | µs per read | Against reopening | Against held |\n|---|---|---|---|")
    for way, result in reads.items():
        each = result["seconds"]
        print(f"| {way} | {each * 1e6:.1f} | {reopening / each:.1f}× | {held / each:.1f}× |")
    if not importlib.util.find_spec("torch"):
        print("\nNo DataLoader epoch without PyTorch: deploy/install-packages examples")
        return
    print("\n| DataLoader | First epoch | Second epoch | Total memory |\n|---|---|---|---|")
    for way, result in best_of(rounds, "epochs", folder).items():
        memory = (result["bytes"] + result["daemon_bytes"]) / harness.MIB
        print(f"| {way} | {result['first']:.2f} s | {result['second']:.2f} s | {memory:.0f} MiB |")


def report_lookups(rounds, name, folder):
    job = python_lookups.JOBS[name]
    job.write(folder)
    harness.settle(folder)
    results = best_of(rounds, name, folder, python_lookups.WAYS)
    theirs, ours = results.values()
    print(f"| {name} | h5py, µs | h5cclient, µs | Against h5py |\n|---|---|---|---|")
    for state in job.states:
        times = f"{theirs[state] * 1e6:.1f} | {ours[state] * 1e6:.1f}"
        print(f"| {state} | {times} | {theirs[state] / ours[state]:.1f}× |")


def run_part(job, folder, way):
    if job in python_lookups.JOBS:
        return python_lookups.JOBS[job].time(folder, python_lookups.WAYS[way])
    return {"reads": time_reads, "epochs": time_epochs}[job](folder, way)


def main():
    jobs = ["many", *python_lookups.JOBS]
    parser = argparse.ArgumentParser(prog="tests/bench/python", description=__doc__)
    parser.add_argument("-r", "--rounds", type=int, default=3, help="keep the best of so many")
    parser.add_argument("-j", "--job", action="append", choices=jobs, help="default: all")
    parser.add_argument("--part", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # h5py could not hold the files
    if options.part:
        print(json.dumps(run_part(*options.part)))
        return
    rounds = max(options.rounds, 1)
    for job in options.job or jobs:
        with tempfile.TemporaryDirectory(prefix="h5cbench-") as folder:
            if job == "many":
                report_many(rounds, Path(folder))
            elif job == "preview" and (missing := python_preview.what_is_missing()):
                print(missing)
            else:
                report_lookups(rounds, job, Path(folder))
        print(flush=True)


if __name__ == "__main__":
    main()
