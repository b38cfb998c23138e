"""The build's Python package, and a comparison of its values with h5py's."""

import os
import subprocess
import sys

import h5py
import numpy as np

from support import harness

FOLDER = harness.BUILD_DIR / "python"
sys.path.insert(0, str(FOLDER))

import h5cclient  # noqa: E402


def start(*arguments, variables=None, **options):
    """Another Python that has the package."""
    environment = {**os.environ, "PYTHONPATH": str(FOLDER), **(variables or {})}
    if runtime := harness.sanitizer_runtime():
        environment.update(LD_PRELOAD=runtime, ASAN_OPTIONS="detect_leaks=0")
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)


def outline(dtype):
    """All of a dtype, with the metadata that == overlooks."""
    marks = {
        key: outline(value) if isinstance(value, np.dtype) else getattr(value, "__name__", value)
        for key, value in (dtype.metadata or {}).items()
    }
    if dtype.str[1:] == "u8" and "enum" in marks:  # h5py garbles values past 2**63
        marks["enum"] = list(marks["enum"])
    fields = [(name, outline(dtype[name]), dtype.fields[name][1]) for name in dtype.names or ()]
    return dtype.str, marks, fields, dtype.shape, dtype.subdtype and outline(dtype.base)


def assert_same(got, expected):
    assert type(got).__name__ == type(expected).__name__
    if isinstance(expected, h5py.Reference):
        assert bool(got) == bool(expected)
    elif isinstance(expected, h5py.Empty):
        assert got.dtype == expected.dtype
    elif not isinstance(expected, (np.ndarray, np.generic)):
        assert got == expected
    else:
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.names:
            for name in expected.dtype.names:
                assert_same(got[name], expected[name])
        elif expected.dtype.hasobject:
            for ours, theirs in zip(got.flat, expected.flat):
                assert_same(ours, theirs)
        elif expected.dtype.kind in "fc":
            assert np.array_equal(got, expected, equal_nan=True)
        else:
            assert got.tobytes() == expected.tobytes()


def outcome(function, *arguments):
    """What it returns, or the class of what it raises."""
    try:
        return function(*arguments)
    except Exception as error:
        return type(error)


__all__ = ["h5cclient"]
