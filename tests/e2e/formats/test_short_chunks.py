"""Chunks at the edge of a dataset that end with their last element inside the shape."""

import math

import h5py
import numpy as np
import pytest
from h5py import h5p, h5t, h5z

from support import h5c, oracle
from support.filter_streams import FLETCHER32, SHUFFLE
from support.h5c import Status
from test_filters import CODECS, chunk_of, create, usual

DEFLATE = (h5z.FILTER_DEFLATE, (4,))
PIPELINES = {
    "unfiltered": [],
    "deflate": [DEFLATE],
    "shuffle, deflate, checksum": [(SHUFFLE, ()), DEFLATE, (FLETCHER32, ())],
    **{codec: usual(codec) for codec in CODECS},
}
# A shape, and that of its chunks.
GRIDS = [((700,), (512,)), ((7, 100), (4, 100)), ((6, 190), (4, 100)), ((3, 5, 60), (4, 8, 64))]
SERVES_SHORT_CHUNKS = h5py.version.hdf5_version_tuple < (2,)


def write(file, name, values, chunk_shape, pipeline, lacking=0):
    """The last chunk is stored without `lacking` of the elements that it needs."""
    model = create(file, f"{name} model", np.zeros(chunk_shape, values.dtype), pipeline)
    dcpl, made = h5p.create(h5p.DATASET_CREATE), model.id.get_create_plist()
    dcpl.set_chunk(chunk_shape)
    for index, (number, parameters) in enumerate(pipeline):
        parameters = parameters if h5z.filter_avail(number) else made.get_filter(index)[2]
        dcpl.set_filter(number, h5z.FLAG_OPTIONAL, parameters)
    dataset = oracle.create(file, name, h5t.py_create(values.dtype), values.shape, dcpl,
                            (h5py.h5s.UNLIMITED,) * values.ndim)
    grid = [math.ceil(length / step) for length, step in zip(values.shape, chunk_shape)]
    for cell in np.ndindex(*grid):
        corner = np.multiply(cell, chunk_shape)
        inside = values[tuple(map(slice, corner, corner + chunk_shape))]
        chunk = np.zeros(chunk_shape, values.dtype)
        chunk[tuple(map(slice, inside.shape))] = inside
        end = np.ravel_multi_index(np.subtract(inside.shape, 1), chunk_shape) + 1
        end -= lacking * (np.add(cell, 1) == grid).all()
        dataset.id.write_direct_chunk(tuple(corner), chunk_of(chunk.ravel()[:end], pipeline))


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    path = tmp_path_factory.mktemp("short") / "short.h5"
    with h5py.File(path, "w") as file:
        for name, pipeline in PIPELINES.items():
            for shape, chunk_shape in GRIDS:
                for lacking in 0, 1:
                    write(file, f"{name} {shape} {lacking}", ramp(shape), chunk_shape, pipeline,
                          lacking)
    settle(path)
    return path


def ramp(shape):
    return (1 + np.arange(math.prod(shape), dtype="u4") // 20).reshape(shape)


@pytest.mark.parametrize("name", PIPELINES)
def test_what_lies_inside_the_shape_is_enough(path, client, name):
    for shape, _ in GRIDS:
        dataset, values, last = f"{name} {shape} 0", ramp(shape), np.subtract(shape, 1)
        for _ in "decoded", "cached":
            assert client.read(path, dataset, points=[last]) == values.flat[-1]
            oracle.assert_same(client.read(path, dataset), values, dataset)
        corner = values[(slice(2, None, 2),) * len(shape)].astype("f8")
        twos = [2] * len(shape)
        oracle.assert_same(client.read(path, dataset, dtype="f8", start=twos, stride=twos), corner)
        for got in client.read_many([h5c.request(path, dataset) for _ in range(2)]):
            oracle.assert_same(got, values, dataset)
        if SERVES_SHORT_CHUNKS and name in ("unfiltered", "deflate") and len(shape) == 1:
            oracle.assert_same(client.read(path, dataset, served=True), values, dataset)


@pytest.mark.parametrize("name", PIPELINES)
def test_one_element_less_is_damage(path, client, name):
    for shape, _ in GRIDS:
        for options in {}, {"served": True}, {"points": [np.subtract(shape, 1)]}, {"dtype": "f2"}:
            with oracle.fails_with(Status.CORRUPT, "chunk", "instead of"):
                client.read(path, f"{name} {shape} 1", **options)
