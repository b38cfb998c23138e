"""The package's indexing against NumPy's and h5py's."""

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from support import harness
from support.package import assert_same, h5cclient, outcome

RECORD = np.dtype({"names": ["a", "b", "c"], "formats": [">i2", ("f4", (2,)), "S3"],
                   "offsets": [12, 0, 8], "itemsize": 16})
CASES = {
    "line": ((23,), "<i4", {}),
    "swapped": ((5, 7), ">f8", {}),
    "chunked": ((6, 5, 7), "u2", {"chunks": (2, 3, 4), "compression": 1, "shuffle": True}),
    "served": ((4, 9), "i4", {"chunks": (3, 4), "scaleoffset": 0}),
    "four axes": ((3, 2, 4, 3), "i1", {"chunks": (2, 2, 2, 2)}),
    "no rows": ((0, 4), "f4", {}),
    "flags": ((4, 3), "?", {}),
    "records": ((5, 4), RECORD, {"chunks": (2, 3)}),
    "words": ((4, 5), h5py.string_dtype(), {}),
}


def quickly(test):
    checks = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
    limited = settings(max_examples=600, deadline=None, database=None, suppress_health_check=checks)
    return seed(harness.SEED)(limited(given(st.data())(test)))


def make_values(shape, dtype):
    numbers = np.arange(np.prod(shape)).reshape(shape)
    if dtype is RECORD:
        values = np.zeros(shape, dtype)
        values["a"], values["b"], values["c"] = numbers, numbers[..., None] + [0, 0.5], numbers
        return values
    if dtype == "?":
        return numbers % 3 == 0
    return numbers.astype("S4").astype(dtype) if dtype == object else numbers.astype(dtype)


VALUES = {name: make_values(shape, dtype) for name, (shape, dtype, _) in CASES.items()}


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    path = tmp_path_factory.mktemp("indexing") / "cases.h5"
    with h5py.File(path, "w") as file:
        for name, (_, dtype, options) in CASES.items():
            file.create_dataset(name, data=VALUES[name], dtype=dtype, **options)
    settle(path)
    return path


@pytest.fixture
def files(path, daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    with h5cclient.File(path) as ours, h5py.File(path) as theirs:
        yield ours, theirs


def lists(length, is_sorted):
    indices = st.lists(st.integers(-length, length - 1), max_size=6) if length else st.just([])
    if is_sorted:
        indices = indices.map(lambda drawn: sorted({i % length for i in drawn}))
    return indices | indices.map(lambda drawn: np.array(drawn, "i4")) | arrays.arrays(bool, length)


@st.composite
def keys(draw, shape, as_in_h5py):
    """With `as_in_h5py`, it has no backward step or unsorted list, and may be out of range."""
    margin = 2 * as_in_h5py
    listed_axis = draw(st.integers(-2, len(shape) - 1))
    items = []
    for axis, length in enumerate(shape):
        bounds = st.none() | st.integers(-length - 2, length + 2)
        steps = st.sampled_from([None, 1, 2, 3, 50] + [-1, -2, -50] * (not as_in_h5py))
        choices = st.builds(slice, bounds, bounds, steps)
        if length + margin:
            integers = st.integers(-length - margin, length + margin - 1)
            choices |= integers | integers.map(np.int16)
        items.append(draw(lists(length, as_in_h5py) if axis == listed_axis else choices))
    first = draw(st.integers(0, len(shape)))
    if draw(st.booleans()):
        items[first:draw(st.integers(first, len(shape)))] = [...]
    else:
        del items[first:]
    return items[0] if len(items) == 1 and draw(st.booleans()) else tuple(items)


def by_numpy(values, key):
    """A list's axis stays where it is, as in h5py. NumPy may move it to the front."""
    items = list(key) if isinstance(key, tuple) else [key]
    for at, item in enumerate(items):
        if item is ...:
            items[at:at + 1] = [slice(None)] * (values.ndim - len(items) + 1)
            break
    for axis, item in reversed(list(enumerate(items))):
        values = values[(slice(None),) * axis + (item,)]
    return values


@quickly
def test_indexing_equals_numpy(files, data):
    name = data.draw(st.sampled_from(list(CASES)))
    key = data.draw(keys(VALUES[name].shape, as_in_h5py=False))
    got = files[0][name][key]
    assert_same(got, by_numpy(VALUES[name], key))
    if isinstance(got, np.ndarray):
        assert got.flags.writeable and got.flags.c_contiguous


@quickly
def test_indexing_equals_h5py(files, data):
    name = data.draw(st.sampled_from(list(CASES)))
    key = data.draw(keys(VALUES[name].shape, as_in_h5py=True))
    items = key if isinstance(key, tuple) else (key,)
    # Some releases of h5py want a mask alone on one axis, and others not alone on several.
    listed = [item for item in items if isinstance(item, np.ndarray)]
    if listed and VALUES[name].ndim == 1:
        key = listed[0]
    elif listed and len(items) == 1:
        key = (*items, ...)
    if name == "records":
        fields = data.draw(st.lists(st.sampled_from(RECORD.names), unique=True))
        key = (*fields, *(key if isinstance(key, tuple) else [key]))
    ours, theirs = (outcome(file[name].__getitem__, key) for file in files)
    assert_same(ours, theirs)


@quickly
def test_masks_equal_numpy(files, data):
    name = data.draw(st.sampled_from(list(CASES)))
    mask = data.draw(arrays.arrays(bool, VALUES[name].shape))
    assert_same(files[0][name][mask], VALUES[name][mask])


@quickly
def test_a_batch_equals_single_reads(files, path, data):
    names = data.draw(st.lists(st.sampled_from(list(CASES)), max_size=3))
    requests = [(path, name, data.draw(keys(VALUES[name].shape, True))) for name in names]
    values = h5cclient.read_many(iter(requests), return_exceptions=True)
    assert len(values) == len(requests)
    for value, (_, name, key) in zip(values, requests):
        expected = outcome(files[0][name].__getitem__, key)
        assert_same(type(value) if isinstance(value, Exception) else value, expected)
