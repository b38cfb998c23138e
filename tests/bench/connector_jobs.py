"""Programs with the VOL connector and without. Run tests/vol/run --bench [-r REPEATS] [JOB...]."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

import programs
from daily_files import write_day
from support import harness

N_WARM_PASSES = 4
PYTHON_PROGRAM = """
import ctypes, sys, time, h5py, numpy
def with_h5py(path, name):
    return h5py.File(path)[name][...][0]
def with_netcdf(path, name):
    file, variable = ctypes.c_int(), ctypes.c_int()
    assert not (netcdf.nc_open(path.encode(), 0, ctypes.byref(file))
                or netcdf.nc_inq_varid(file, name.encode(), ctypes.byref(variable))
                or netcdf.nc_get_var(file, variable, ctypes.c_void_p(field.ctypes.data))
                or netcdf.nc_close(file))
    return int(field[-1])
netcdf, field = ctypes.CDLL(sys.prefix + "/lib/libnetcdf.so"), numpy.zeros(90 * 180, "i2")
read, steps = globals()[sys.argv[1]], [line.split() for line in sys.stdin]
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    digest = sum(read(*step) for step in steps)
    print(time.perf_counter() - start, digest)
"""
RANDOM = np.random.default_rng(0)


def files(folder, stem, n, write):
    paths = [folder / f"{stem}{i}.h5" for i in range(n)]
    for path in paths:
        if not path.exists():
            write(path)
    return paths


def holding(names, make, **options):
    def write(path):
        with h5py.File(path, "w") as file:
            for name in names:
                file.create_dataset(name, data=make(), **options)

    return write


def many(folder):
    names = [f"d{i}" for i in range(10)]
    paths = files(folder, "many", 2000, holding(names, lambda: RANDOM.random(512)))
    return [(path, random.choice(names)) for path in paths]


def sweep(folder):
    names = [f"group{i % 5}/data{i // 5}" for i in range(30)]
    paths = files(folder, "sweep", 300, holding(names, lambda: RANDOM.random(512)))
    return [(path, name) for path in paths for name in names]


def one(stem, make, **options):
    return lambda folder: [(*files(folder, stem, 1, holding(["data"], make, **options)), "data")]


def days(folder):
    return [(path, "sst") for path in files(folder, "day", 300, lambda path: write_day(path, 0))]


def scan(stem, **options):
    return one(stem, lambda: RANDOM.integers(0, 9999, (256, 1024, 1024), "u2"), **options)


JOBS = {
    "many": ("reopen", many),
    "sweep": ("reopen", sweep),
    "h5py": ("with_h5py", many),
    "netcdf": ("with_netcdf", days),
    "gzip": ("frames", one("gzip", lambda: RANDOM.poisson(3, (64, 1024, 1024)).astype("u2"),
                           chunks=(1, 1024, 1024), shuffle=True, compression=4)),
    "sinogram": ("slice-held", scan("sinogram")),
    "sinogram-chunked": ("slice-held", scan("frames", chunks=(1, 1024, 1024))),
    "sinogram-reopened": ("slice", scan("sinogram")),
    "tiny": ("reopen", one("tiny", lambda: RANDOM.random(400_001), chunks=(1,))),
    "held": ("hold", one("held", lambda: RANDOM.random(512))),
    "held-chunked": ("hold", one("chunked", lambda: RANDOM.random(512), chunks=(512,))),
    "write": ("write", lambda folder: [(folder / f"written{i}.out", "data") for i in range(500)]),
}


def passes(command, steps, daemon, n_passes, digests):
    plan = "".join(f"{path} {name}\n" for path, name in steps)
    lines = subprocess.check_output([*command, str(n_passes)], input=plan, text=True,
                                    env=programs.environment(daemon)).splitlines()
    digests.update(line.split()[1] for line in lines)
    assert len(digests) == 1, "the two sides have read other bytes"
    return [float(line.split()[0]) / len(steps) for line in lines]


def one_round(command, steps, scratch, digests):
    """Native, warm, fresh, restart and cold."""
    def with_new_daemon(*pass_counts):
        daemon = harness.Daemon(scratch / "socket", scratch / "log", cache=scratch / "cache")
        try:
            daemon.wait_until_listening()
            for n_passes in pass_counts:
                yield passes(command, steps, daemon, n_passes, digests)
                harness.await_learning(daemon)
        finally:
            daemon.stop()

    shutil.rmtree(scratch / "cache", ignore_errors=True)
    native = passes(command, steps, None, 2, digests)
    (cold,), (fresh, *warm) = with_new_daemon(1, 1 + N_WARM_PASSES)
    (restart,), = with_new_daemon(1)
    return min(native), min(warm), fresh, restart, cold


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("-r", "--repeats", type=int, default=3, help="the best of so many counts")
    options = parser.parse_args()
    folder = Path(os.environ.get("H5C_BENCH_DIR", harness.BUILD_DIR / "connector-bench"))
    folder.mkdir(exist_ok=True)
    print(f"libhdf5 {h5py.version.hdf5_version}\n")
    print("| Job | Native | Warm | Fresh | Restart | Cold |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        program = f"{scratch}/plain_program"
        subprocess.run(["cc", "-O2", Path(__file__).with_name("plain_program.c"), "-o", program,
                        f"-I{sys.prefix}/include", f"-L{sys.prefix}/lib", "-lhdf5",
                        f"-Wl,-rpath,{sys.prefix}/lib"], check=True)
        for name in options.jobs or JOBS:
            way, plan = JOBS[name]
            random.seed(0)
            random.shuffle(steps := plan(folder))
            if way != "write":
                harness.settle(*{path for path, _ in steps})
            command = [sys.executable, "-c", PYTHON_PROGRAM] if "with_" in way else [program]
            digests = set()
            # For the page cache, and since ext4 overwrites a file faster the first time.
            passes([*command, way], steps, None, 2, digests)
            native, *ours = np.min([one_round([*command, way], steps, Path(scratch), digests)
                                    for _ in range(options.repeats)], axis=0)
            cells = (f"{duration(each)}, {native / each:.3g}×" for each in ours)
            print(f"| {name} | {duration(native)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
