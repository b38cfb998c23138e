"""Random calls tell the same with the connector as without, while files are replaced."""

import os
import shutil
import sys

import pytest

import programs
import sample_files
from support import harness

N_SEQUENCES = int(os.environ.get("H5C_VOL_SEQUENCES", "60"))
N_CALLS = 150


@pytest.fixture
def folders(tmp_path):
    """For each side, a folder for each sequence."""
    model = tmp_path / "model"
    model.mkdir()
    sample_files.write(model / "a.h5", 1, libver=("v110", "v110"), track_order=True)
    sample_files.write(model / "b.h5", 2, userblock_size=512)
    sample_files.write(model / "c.h5", 3, other="b.h5")
    sample_files.write(model / "spare.h5", 4, libver=("v108", "v110"), fs_strategy="page")
    sides = [[shutil.copytree(model, tmp_path / side / str(n)) for n in range(N_SEQUENCES)]
             for side in ("native", "cached")]
    harness.settle(tmp_path)
    return sides


def first_difference(expected, got):
    at = len(os.path.commonprefix([expected, got]))
    earlier = [line[:50] for line in expected[:at].splitlines()]
    sides = (text[max(at - 150, 0):at + 150].replace("\n", " | ") for text in (expected, got))
    return "\n".join([f"sequence {earlier[:1]}, after {earlier[-4:]}", *sides])


@pytest.mark.timeout(1800)
def test_no_difference(daemon, folders):
    programs.teach(daemon, *(path for folder in folders[1] for path in folder.iterdir()))
    before = daemon.stats()
    native, cached = (
        programs.run(side, sys.executable, programs.HERE / "random_calls.py", N_CALLS,
                     harness.SEED, *own)
        for side, own in zip([None, daemon], folders)
    )
    assert (native.returncode, native.stderr) == (0, "")
    sequences = zip(native.stdout.split("sequence"), cached.stdout.split("sequence"))
    differences = [first_difference(*both) for both in sequences if both[0] != both[1]]
    assert not differences, "\n".join(differences[:8]) + cached.stderr
    assert (cached.returncode, cached.stderr, cached.stdout) == (0, "", native.stdout)
    figures = programs.growth(daemon, before)
    print(figures)
    assert figures["direct_reads"] > native.stdout.count("\nread ") / 8
    assert "served_reads" not in figures
