"""The main job, for a Python in whose environment a package of h5cached is installed beside h5py.

usage: python_job.py FOLDER, the one in which the daemon and its libhdf5 must lie
"""

import importlib.util
import json
import os
import pty
import re
import select
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np

import h5cclient

N_FILES = 50
VALUES = np.arange(40_000, dtype="i4").reshape(200, 200)
DIRECT = {"plain": {}, "gzip": {"compression": "gzip"}, "lzf": {"compression": "lzf"}}
SERVED = {"szip": {"compression": "szip"}}
if importlib.util.find_spec("hdf5plugin"):  # the newest Python may have none yet
    import hdf5plugin
    DIRECT |= {"blosc": hdf5plugin.Blosc(), "zstd": hdf5plugin.Zstd(), "lz4": hdf5plugin.LZ4()}
    SERVED |= {"blosc2": hdf5plugin.Blosc2()}


def run(*command):
    return subprocess.check_output(command, text=True)


def write_files():
    paths = [f"scan{number}.h5" for number in range(N_FILES)]
    for number, path in enumerate(paths):
        with h5py.File(path, "w", libver="latest") as file:
            for name, options in (DIRECT | SERVED).items():
                file.create_dataset(name, data=VALUES + number, **options)
            file.attrs["title"] = f"scan {number}"
    time.sleep(2.1)  # younger files are not cached
    return paths


def read(paths, names):
    for name in names:
        arrays = h5cclient.read_many([(path, name, ...) for path in paths])
        assert all(np.array_equal(array, VALUES + i) for i, array in enumerate(arrays)), name
    return json.loads(run("h5cctl", "stats", "--json"))


def check_top():
    """It finds the terminal's description."""
    ours, theirs = pty.openpty()
    top = subprocess.Popen(["h5cctl", "top"], stdin=theirs, stdout=theirs,
                           env=os.environ | {"TERM": "xterm"})
    shown = b""
    while b"\x1b[?1049h" not in shown:  # the alternate screen
        assert select.select([ours], [], [], 30)[0] and len(shown) < 1000, shown
        shown += os.read(ours, 4096)
    os.write(ours, b"q")
    assert top.wait(30) == 0


def check_connector(paths):
    """h5py alone, with a daemon of its own and then with the one that is running."""
    job = [sys.executable, "-c", f"""import h5py, json, subprocess
{"import hdf5plugin" if "blosc" in DIRECT else ""}
stats = lambda: json.loads(subprocess.check_output(["h5cctl", "stats", "--json"]))
subprocess.run(["h5cctl", "warm", "{paths[3]}"], check=True, stdout=subprocess.DEVNULL)
before = stats()["direct_reads"]
print([int(h5py.File("{paths[3]}")[name][0, 1]) for name in {list(DIRECT)}])
print(stats()["direct_reads"] - before)"""]
    is_known = h5py.version.hdf5_version_tuple >= (1, 14, 1)
    expected = f"{[4] * len(DIRECT)}\n{len(DIRECT) * is_known}\n"
    for options in ["--workers=1"], []:
        assert run("h5cctl", "run", "--vol", *options, "--", *job) == expected
    show = "import os; print(os.environ['LD_PRELOAD'], end='')"
    loader = run("h5cctl", "run", "--vol", "--", sys.executable, "-c", show)
    as_plugin = {"HDF5_VOL_CONNECTOR": "h5cached", "HDF5_PLUGIN_PATH": os.path.dirname(loader)}
    for variables in {"LD_PRELOAD": loader}, as_plugin:
        assert subprocess.check_output(job, text=True, env=os.environ | variables) == expected


def main(folder):
    paths = write_files()
    figures = read(paths, DIRECT)
    assert (figures["direct_reads"], figures["served_reads"]) == (N_FILES * len(DIRECT), 0)
    assert figures["file_misses"] == N_FILES
    assert read(paths, SERVED)["served_reads"] == N_FILES * len(SERVED)
    with h5cclient.File(paths[7]) as ours, h5py.File(paths[7]) as theirs:
        assert list(ours) == list(theirs) and dict(ours.attrs) == dict(theirs.attrs)
        assert np.array_equal(ours["gzip"][3:90:7, 5], theirs["gzip"][3:90:7, 5])
    assert run("h5cctl", "read", paths[1], "lzf", "0,:3") == "[1, 2, 3]\n"
    check_top()
    check_connector(paths)

    daemon = Path("/proc", re.search(r"pid (\d+)", run("h5cctl", "ping"))[1])
    hdf5 = re.search(r"/\S*/libhdf5\S*", (daemon / "maps").read_text())[0]
    for path in os.readlink(daemon / "exe"), hdf5:
        assert Path(path).is_relative_to(folder), path
    print(f"Python {sys.version.split()[0]}, NumPy {np.__version__},",
          f"{os.confstr('CS_GNU_LIBC_VERSION')}, h5py on libhdf5 {h5py.version.hdf5_version}:",
          " ".join(run("h5cached", "--version").split()))
    print("Read:", *DIRECT, *SERVED)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    finally:
        subprocess.run(["h5cctl", "stop"])
