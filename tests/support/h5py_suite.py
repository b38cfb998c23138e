"""Runs the tests that come with h5py."""

import re
import subprocess
import sys
from pathlib import Path

import h5py


def h5py_suite(folder, environment, *launcher):
    """Each test's outcome. test_ros3.py would reach for a network."""
    tests = Path(h5py.__file__).parent / "tests"
    command = [sys.executable, *launcher, "-m", "pytest", "-v", "-p", "no:cacheprovider",
               "--no-network", f"--ignore={tests}/test_ros3.py", f"--rootdir={tests}", tests]
    output = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    return dict(re.findall(r"^(\S+::.*?) ([A-Z]{5,7})\b", output.stdout, re.MULTILINE))
