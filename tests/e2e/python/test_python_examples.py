"""The examples, against the real PyTorch and Dask: deploy/install-packages examples."""

import importlib.util
import subprocess

import numpy as np
import pytest

from support import harness, oracle, package

NEEDS = {"torch_loader": "torch", "dask_mean": "distributed"}


@pytest.fixture(scope="module")
def paths(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("examples")
    made = [oracle.write(folder / f"{n}.h5", x=np.full((10 + n, 4), float(n))) for n in range(8)]
    settle(folder)
    return made


@pytest.mark.parametrize("example, needed", NEEDS.items())
def test_example(unsanitized, paths, daemon, monkeypatch, example, needed):
    if not importlib.util.find_spec(needed):
        pytest.skip(f"{needed} is not installed")
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    script = harness.SOURCE_DIR / f"deploy/examples/{example}.py"
    with package.start(script, "x", *paths, stdout=subprocess.PIPE, text=True) as child:
        output = child.communicate()[0]
    lengths = np.arange(10, 18)
    assert child.returncode == 0
    assert output == f"{lengths.sum()} rows, mean {np.average(range(8), weights=lengths):.6g}\n"
    stats = daemon.stats()
    assert stats["reads"] >= len(paths) == stats["file_misses"]
