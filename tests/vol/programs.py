"""Runs programs of this Python's environment, with the connector and without."""

import os
import subprocess
import sys
from pathlib import Path

from support import harness

FOLDER = Path(os.environ.get("H5C_VOL_FOLDER", harness.BUILD_DIR / "lib/h5cached-vol"))
BIN = Path(sys.prefix) / "bin"
HERE = Path(__file__).parent
# netCDF-C searches past the end of a file's extended attributes.
SANITIZER_OPTIONS = "detect_leaks=0:intercept_strstr=0"


def environment(daemon, **more):
    """With the connector, unless `daemon` is None."""
    variables = {name: value for name, value in os.environ.items() if "HDF5_" not in name}
    if daemon:
        runtime = harness.sanitizer_runtime()
        variables.update(H5C_SOCKET=daemon.socket,
                         LD_PRELOAD=f"{runtime or ''} {FOLDER / 'preload.so'}".strip())
        if runtime:
            variables["ASAN_OPTIONS"] = variables.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    return {**variables, **more}


def run(daemon, *command, cwd=None, **variables):
    return subprocess.run(list(map(str, command)), env=environment(daemon, **variables), cwd=cwd,
                          capture_output=True, text=True, errors="replace", timeout=120)


def python(daemon, source, *arguments, **options):
    """What it prints."""
    done = run(daemon, sys.executable, "-c", source, *arguments, **options)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def teach(daemon, *paths):
    """Has the daemon learn the files, as it does when a program browses them."""
    source = "import h5py, sys\nfor path in sys.argv[1:]: list(h5py.File(path).attrs)"
    python(daemon, source, *paths)
    harness.await_learning(daemon)


def growth(daemon, before):
    """The figures that have moved."""
    return {name: value - before[name] for name, value in daemon.stats().items()
            if name.startswith(("native_", "connector_", "direct_", "served_", "file_misses"))
            and value != before[name]}
