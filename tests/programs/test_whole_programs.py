"""The short form of tests/programs/run. Choose the interfaces that this Python has with -k."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from support import harness

HERE = Path(__file__).parent
COUNTS = {"patch": 150, "connector": 150, "xarray": 60}


def compare(interface, first, count):
    done = subprocess.run(
        [sys.executable, HERE / "main.py", interface, f"--count={count}", "--jobs=1", "--shrink=2",
         f"--first={first}"],
        env={**os.environ, "PYTHONPATH": f"{HERE.parent}:{HERE.parent}/vol"},
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(done.stdout)
    assert done.returncode == 0
    assert f"{interface}: {count} programs" in done.stdout


@pytest.mark.timeout(900)  # shrinking takes a while
@pytest.mark.parametrize("interface", COUNTS)
def test_no_difference(interface):
    compare(interface, random.Random(harness.SEED).randrange(10**6), COUNTS[interface])


@pytest.mark.parametrize("seed", [pytest.param(4521, id="reopened in another shape"),
                                  pytest.param(7054, id="fcntl lock on a linked file")])
def test_rare_xarray_program(seed):
    compare("xarray", seed, 1)
