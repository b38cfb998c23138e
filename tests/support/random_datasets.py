"""Datasets and selections drawn from a seeded generator."""

import functools
import itertools
import math

import h5py
import numpy as np
from h5py import h5d, h5p, h5s, h5t

from support import h5c, oracle

DIRECT_FILTERS = {
    "deflate": lambda dcpl: dcpl.set_deflate(1),
    "shuffle": lambda dcpl: dcpl.set_shuffle(),
    "fletcher32": lambda dcpl: dcpl.set_fletcher32(),
}
SERVED_FILTERS = {
    "scaleoffset": lambda dcpl: dcpl.set_scaleoffset(h5py.h5z.SO_INT, 0),
    "nbit": lambda dcpl: oracle.call("H5Pset_nbit", dcpl),
    "szip": lambda dcpl: dcpl.set_szip(h5py.h5z.SZIP_NN_OPTION_MASK, 4),
}
DONT_FILTER_PARTIAL_CHUNKS = 2
LONGEST_AXIS = {1: 700, 2: 40, 3: 12, 4: 6, 5: 4}


def random_values(rng, dtype, shape, any_bits=True):
    """Any bits, or else small numbers that compress and convert without doubt."""
    size = math.prod(shape)
    if rng.random() < 0.4 and any_bits and dtype != np.longdouble:
        return np.frombuffer(rng.randbytes(size * dtype.itemsize), dtype).reshape(shape)
    return (np.frombuffer(rng.randbytes(size), np.uint8) % 100 + 1).astype(dtype).reshape(shape)


def chunked_plist(chunks, filters):
    dcpl = h5p.create(h5p.DATASET_CREATE)
    dcpl.set_chunk(chunks)
    for name in filters:
        {**DIRECT_FILTERS, **SERVED_FILTERS}[name](dcpl)
    return dcpl


def encode(chunk, filters):
    """The bytes that libhdf5 stores for a chunk."""
    with h5py.File("scratch", "w", driver="core", backing_store=False) as file:
        dcpl = chunked_plist(chunk.shape, filters)
        dataset = oracle.create(file, "chunk", h5t.py_create(chunk.dtype), chunk.shape, dcpl)
        dataset[...] = chunk
        return dataset.id.read_direct_chunk((0,) * chunk.ndim)[1]


def write_full_width_scaleoffset(group):
    return group.create_dataset("full width", data=np.int8([-128, 127, 0, 1]), scaleoffset=0)


@functools.cache
def reads_full_width_scaleoffset():
    """libhdf5 1.14.6 writes a chunk whose range needs all the bits of its type, but refuses it."""
    with h5py.File("probe", "w", driver="core", backing_store=False, rdcc_nbytes=0) as file:
        dataset = write_full_width_scaleoffset(file)
        try:
            dataset[...]
        except OSError:
            return False
    return True


class RandomDataset:
    """Writes one dataset, and records in `traits` what is special about it."""

    def __init__(self, rng, group, name):
        self.rng, self.name, self.filters = rng, name, []
        self.dtype = rng.choice(h5c.NUMBER_TYPES)
        if self.dtype != np.longdouble:
            self.dtype = self.dtype.newbyteorder(rng.choice("<>"))
        rank = rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 5])
        self.shape = tuple(rng.randint(1, LONGEST_AXIS[rank]) for _ in range(rank))
        storage = rng.choice(["contiguous", "compact"] + ["chunked"] * 7 * (rank > 0))
        self.traits = {storage, f"rank {rank}", self.dtype.str}
        dataset = self._create(group, storage)
        if rng.random() < 0.08:
            self.traits.add(f"{storage}, never written")
        elif storage == "chunked":
            self._write_chunks(dataset)
        else:
            dataset[...] = random_values(rng, self.dtype, self.shape)

    def __str__(self):
        return f"{self.name} {self.shape} {self.filters} {sorted(self.traits)}"

    @property
    def reads_directly(self):
        return set(self.filters) <= set(DIRECT_FILTERS)

    def _maybe(self, chance, trait):
        if self.rng.random() < chance:
            self.traits.add(trait)
        return trait in self.traits

    def _create(self, group, storage):
        dcpl, max_shape = h5p.create(h5p.DATASET_CREATE), None
        if storage == "compact":
            dcpl.set_layout(h5d.COMPACT)
        elif storage == "chunked":
            dcpl, max_shape = self._plan_chunks()
        if self._maybe(0.5, "fill value"):
            dcpl.set_fill_value(np.array(self.rng.randint(1, 100), self.dtype))
        if self._maybe(0.2, "early allocation"):
            dcpl.set_alloc_time(h5d.ALLOC_TIME_EARLY)
        file_type = h5t.py_create(self.dtype)
        dataset = oracle.create(group, self.name, file_type, self.shape, dcpl, max_shape)
        if storage == "chunked":
            self.traits.add(oracle.chunk_index(dataset.id))
        return dataset

    def _plan_chunks(self):
        rng = self.rng
        longest = rng.choice([2, 5, 1000])
        self.chunks = tuple(rng.randint(1, min(size, longest)) for size in self.shape)
        if rng.random() < 0.12:
            self.chunks = self.shape
        if math.prod(-(-size // step) for size, step in zip(self.shape, self.chunks)) > 256:
            self.traits.add("several pages of chunks")
        self.filters = rng.sample(sorted(DIRECT_FILTERS), rng.choice([0, 0, 1, 2, 3]))
        if rng.random() < 0.4 and self.dtype.kind != "f" and math.prod(self.chunks) >= 4:
            self.filters.insert(0, rng.choice(sorted(SERVED_FILTERS)))
        self.traits.update(self.filters)
        self.traits.update(" then ".join(pair) for pair in zip(self.filters, self.filters[1:]))
        dcpl = chunked_plist(self.chunks, self.filters)
        if self.filters and self._maybe(0.2, "raw edge chunks"):
            oracle.call("H5Pset_chunk_opts", dcpl, DONT_FILTER_PARTIAL_CHUNKS)
        max_shape = [size + rng.choice([0, 0, 0, 7]) for size in self.shape]
        n_unlimited = min(rng.choice([0, 0, 1, 2]), len(max_shape))
        for axis in rng.sample(range(len(max_shape)), n_unlimited):
            max_shape[axis] = h5s.UNLIMITED
        return dcpl, tuple(max_shape)

    def _write_chunks(self, dataset):
        rng = self.rng
        any_bits = "scaleoffset" not in self.filters or reads_full_width_scaleoffset()
        values = random_values(rng, self.dtype, self.shape, any_bits)
        if rng.random() < 0.4:
            dataset[...] = values
            return
        axes = [range(0, size, step) for size, step in zip(self.shape, self.chunks)]
        corners = list(itertools.product(*axes))
        written = rng.sample(corners, rng.randint(1, min(len(corners), 12)))
        if len(written) < len(corners):
            self.traits.add("missing chunks")
        # libhdf5 keeps the old mask when it overwrites a chunk with one of the same size.
        may_skip = self.filters and self.reads_directly and "early allocation" not in self.traits
        for corner in written:
            box = tuple(slice(first, first + step) for first, step in zip(corner, self.chunks))
            if may_skip and values[box].shape == self.chunks and rng.random() < 0.3:
                self._write_skipping_filters(dataset, corner, values[box])
            else:
                dataset[box] = values[box]

    def _write_skipping_filters(self, dataset, corner, chunk):
        mask = self.rng.randrange(1, 1 << len(self.filters))
        applied = [name for bit, name in enumerate(self.filters) if not mask >> bit & 1]
        dataset.id.write_direct_chunk(corner, encode(chunk, applied), mask)
        self.traits.add("skipped filters")


def random_box(rng, shape):
    start = [rng.randrange(size) if rng.random() < 0.6 else 0 for size in shape]
    stride = [rng.choice([1, 1, 2, 3, size]) for size in shape]
    fitting = [len(range(*axis)) for axis in zip(start, shape, stride)]
    count = [rng.choice([most, rng.randint(1, most)]) for most in fitting]
    box = {"start": start, "count": count, "stride": stride}
    return {name: box[name] for name in rng.sample(sorted(box), rng.choice([1, 2, 3, 3, 3]))}


def random_selections(rng, shape):
    """Everything, two boxes that may leave fields to their defaults, and points with repeats."""
    if not shape:
        return [{}]
    points = [[rng.randrange(size) for size in shape] for _ in range(rng.randint(1, 40))]
    return [{}, random_box(rng, shape), random_box(rng, shape), {"points": points + points[:2]}]
