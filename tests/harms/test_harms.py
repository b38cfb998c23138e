"""Each known way to harm a program: with plain h5py, which vouches for the case, and with h5cached.

The connector's cases are skipped where this Python's libhdf5 has no VOL.
"""

import json
import os
import sys
import tempfile

import h5py
import pytest

import harm_cases
import programs
from support import harness

harm_cases.load()
WAYS = ["plain", "patch"] + ["connector"] * (h5py.version.hdf5_version_tuple >= (1, 14))
RUNS = [(way, locks) for way in WAYS for locks in (True, False)]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """By way and locking, and then by case."""
    folders = {run: tmp_path_factory.mktemp("harms") for run in RUNS}
    for run, folder in folders.items():
        for name in harm_cases.chosen(*run):
            (folder / name).mkdir()
            harm_cases.CASES[name].write(folder / name)
    harness.settle(*folders.values())
    with tempfile.TemporaryDirectory(prefix="h5c-", dir="/tmp") as short:
        daemon = harness.Daemon(f"{short}/socket", tmp_path_factory.mktemp("daemon") / "log")
        try:
            daemon.wait_until_listening()
            return {run: run_all(daemon, folder, *run) for run, folder in folders.items()}
        finally:
            daemon.stop()


def run_all(daemon, folder, way, locks):
    variables = {"H5C_SOCKET": daemon.socket, "ASAN_OPTIONS": programs.SANITIZER_OPTIONS,
                 "PYTHONPATH": f"{harness.BUILD_DIR / 'python'}:{os.environ['PYTHONPATH']}"}
    if not locks:
        variables["HDF5_USE_FILE_LOCKING"] = "FALSE"
    if way != "connector" and harness.sanitizer_runtime():
        variables["LD_PRELOAD"] = harness.sanitizer_runtime()
    if way == "connector":
        daemon.ctl("warm", *folder.rglob("*.h5"))
    done = programs.run(daemon if way == "connector" else None, sys.executable, harm_cases.__file__,
                        folder, way, **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.timeout(300)
@pytest.mark.parametrize("way, locks, name",
                         [(*run, name) for run in RUNS for name in harm_cases.chosen(*run)])
def test_case(outcomes, way, locks, name):
    failure = outcomes[way, locks][name]
    assert failure is None, failure
