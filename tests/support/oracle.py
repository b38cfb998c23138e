"""What libhdf5 writes and reads, for the tests to compare with."""

import contextlib
import ctypes
import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

from support import h5c

# For the calls that h5py does not wrap. Looking up through one of its modules finds its libhdf5.
libhdf5 = ctypes.CDLL(h5p.__file__)
libhdf5.H5Rget_region.restype = ctypes.c_int64
CHUNK_INDEXES = ["btree1", "single", "implicit", "fixed array", "extensible array", "btree2"]


def hid(handle=None):
    return ctypes.c_int64(handle.id if handle is not None else 0)


def call(name, handle, *arguments):
    assert getattr(libhdf5, name)(hid(handle), *arguments) >= 0


def chunk_index(dataset_id):
    kind = ctypes.c_int()
    call("H5Dget_chunk_index_type", dataset_id, ctypes.byref(kind))
    return CHUNK_INDEXES[kind.value]


def write(path, libver=None, **datasets):
    with h5py.File(path, "w", libver=libver) as file:
        for name, values in datasets.items():
            file[name] = values
    return path


def create(group, name, file_type, shape, dcpl=None, max_shape=None):
    space = h5s.create_simple(shape, max_shape) if shape else h5s.create(h5s.SCALAR)
    return h5py.Dataset(h5d.create(group.id, name.encode(), file_type, space, dcpl))


def select(space, start=None, count=None, stride=None, points=None):
    """Returns the shape of the result."""
    if points is not None:
        space.select_elements(np.array(points, np.uint64))
        return (len(points),)
    if not space.shape:
        return ()
    start = start or [0] * len(space.shape)
    stride = stride or [1] * len(space.shape)
    count = count or [len(range(*axis)) for axis in zip(start, space.shape, stride)]
    space.select_hyperslab(tuple(start), tuple(count), tuple(stride))
    return tuple(count)


def mend(converted, stored):
    """Puts in the right answer wherever there is one, which libhdf5 sometimes misses."""
    with np.errstate(all="ignore"):
        values = stored.astype(np.longdouble)
        if converted.dtype.kind == "f":
            fits = values.astype(converted.dtype) == values
        else:
            values, limits = np.trunc(values), np.iinfo(converted.dtype)
            low, high = (np.longdouble(str(limit)) for limit in (limits.min, limits.max))
            fits = (values >= low) & (values <= high)
        np.copyto(converted, values.astype(converted.dtype), where=fits)
    return converted


def read(dataset, dtype=None, **selection):
    """What libhdf5 reads, with its wrong conversions mended."""
    out = read_unmended(dataset, dtype, **selection)
    if dtype is None or out.dtype.kind not in "iuf":
        return out
    return mend(out, read_unmended(dataset, **selection))


def read_unmended(dataset, dtype=None, **selection):
    """One H5Dread with that memory type, so that neither h5py nor NumPy converts anything."""
    dtype = np.dtype(dtype or dataset.dtype).newbyteorder("=")
    space = dataset.id.get_space()
    out = np.zeros(select(space, **selection), dtype)
    memory = h5s.create_simple(out.shape) if out.shape else h5s.create(h5s.SCALAR)
    dataset.id.read(memory, space, out, h5t.py_create(dtype))
    return out


def _significant_bytes(array):
    """A row for each element, without the padding of an x87 long double."""
    rows = np.frombuffer(array.tobytes(), np.uint8).reshape(-1, array.itemsize)
    is_x87 = array.dtype.kind == "f" and np.finfo(array.dtype).nmant == 63
    return rows[:, :10] if is_x87 else rows


def assert_same(got, expected, context=""):
    """Bit for bit, so the sign of a zero and the payload of a NaN count."""
    assert not isinstance(got, h5c.Error), f"{context}: {got}"
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), context
    got_bytes, expected_bytes = _significant_bytes(got), _significant_bytes(expected)
    wrong = np.flatnonzero((got_bytes != expected_bytes).any(axis=1))
    assert not wrong.size, (
        f"{context}: {wrong.size} of {got.size} elements differ; number {wrong[0]} is "
        f"{got.flat[wrong[0]]} ({got_bytes[wrong[0]].tobytes().hex()}), not "
        f"{expected.flat[wrong[0]]} ({expected_bytes[wrong[0]].tobytes().hex()})"
    )


@contextlib.contextmanager
def fails_with(status, *named):
    """Requires that status, with a message that holds all of `named`."""
    with pytest.raises(h5c.Error) as caught:
        yield
    assert caught.value.status == status, caught.value
    for text in named:
        assert str(text).lower() in caught.value.message.lower()


def read_afresh(path, name):
    """As a list, from a new process: libhdf5 reads some of its environment only as it starts."""
    script = "import sys, h5py; print(h5py.File(sys.argv[1])[sys.argv[2]][...].tolist())"
    command = [sys.executable, "-c", script, path, name]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
