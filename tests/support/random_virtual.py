"""Virtual datasets drawn from a seeded generator, and the means to map one by hand."""

import math

import h5py
import numpy as np
from h5py import h5p, h5s, h5t

from support import oracle

SOURCE_TYPES = ["<i4", "<i4", ">i4", "u1", ">i2", "<f8"]
STYLES = ["same shape", "rank change", "reshape", "irregular", "whole source", "nested"]


def slab(shape, start, count, stride=None, block=None, max_shape=None):
    space = h5s.create_simple(shape, max_shape)
    space.select_hyperslab(start, count, stride, block)
    return space


def create(group, name, shape, mappings, dtype="i4", fill=-1, max_shape=None):
    """Each mapping is (target space, file, dataset, source space)."""
    dcpl = h5p.create(h5p.DATASET_CREATE)
    dcpl.set_layout(h5py.h5d.VIRTUAL)
    if fill is not None:
        dcpl.set_fill_value(np.array(fill, dtype))
    for target, file, dataset, source in mappings:
        dcpl.set_virtual(target, file.encode(), dataset.encode(), source)
    return oracle.create(group, name, h5t.py_create(dtype, logical=True), shape, dcpl, max_shape)


def _pattern_within(rng, size):
    """Start, count, stride and block."""
    start = rng.randrange(size) if rng.random() < 0.6 else 0
    block = rng.randint(1, min(3, size - start))
    stride = block + rng.choice([0, 0, 1, 2])
    return start, rng.randint(1, (size - start - block) // stride + 1), stride, block


def _pattern_of_length(rng, length):
    block = rng.choice([n for n in (1, 1, 2, 3, length) if length % n == 0])
    return rng.randrange(3), length // block, block + rng.choice([0, 0, 1, 3]), block


def _region_of_lengths(rng, lengths):
    patterns = [_pattern_of_length(rng, length) for length in lengths]
    shape = tuple(start + count * stride + rng.randrange(2) for start, count, stride, _ in patterns)
    return slab(shape, *zip(*patterns))


def _scattered_region(rng, shape, n_elements):
    """Element by element and in order, since libhdf5 1.10 gets some unions of slabs wrong."""
    space = h5s.create_simple(shape)
    space.select_none()
    for n in sorted(rng.sample(range(math.prod(shape)), n_elements)):
        space.select_hyperslab(np.unravel_index(n, shape), (1,) * len(shape), op=h5s.SELECT_OR)
    return space


class Generator:
    """Writes virtual datasets to `main`, and their sources to it and to `others`."""

    def __init__(self, rng, main, others):
        self.rng, self.main, self.others = rng, main, others
        self.traits, self._n_sources = set(), 0

    def _source(self, shape, is_nested):
        rng, self._n_sources = self.rng, self._n_sources + 1
        name = f"sources/{self._n_sources}"
        file = self.main if is_nested else rng.choice([self.main, *self.others])
        if is_nested:
            file.require_group("sources")
            self.add(name, shape, is_nested=True)
        else:
            values = np.frombuffer(rng.randbytes(math.prod(shape)), "u1").reshape(shape)
            chunks = tuple(rng.randint(1, size) for size in shape) if rng.random() < 0.5 else None
            file.create_dataset(name, data=values.astype(rng.choice(SOURCE_TYPES)), chunks=chunks)
        self.traits.add("same file" if file == self.main else "other file")
        return "." if file == self.main else file.filename.rpartition("/")[2], name

    def _mapping(self, shape, style):
        rng = self.rng
        patterns = [_pattern_within(rng, size) for size in shape]
        target = slab(shape, *zip(*patterns))
        lengths = [count * block for _, count, _, block in patterns]
        if style == "rank change":
            lengths = [length for length in lengths if length > 1]
            lengths.insert(rng.randint(0, len(lengths)), 1)
        elif style == "reshape":
            lengths = rng.choice([lengths[::-1], [math.prod(lengths)]])
        elif style == "irregular":
            lengths = [rng.randint(1, min(math.prod(shape), 60))]
            target = _scattered_region(rng, shape, lengths[0])
        if style == "whole source":
            source = h5s.create_simple(tuple(lengths))
        elif style == "irregular" and rng.random() < 0.5:
            source = _scattered_region(rng, (3, lengths[0]), lengths[0])
        else:
            source = _region_of_lengths(rng, lengths)
        return target, *self._source(source.shape, style == "nested"), source

    def add(self, name, shape=None, is_nested=False):
        rng = self.rng
        shape = shape or tuple(rng.randint(1, 9) for _ in range(rng.randint(1, 3)))
        # Where mappings overlap, libhdf5 may skip the fill, and only the outermost is made up for.
        choices, count = (STYLES[:-1], 1) if is_nested else (STYLES, rng.randint(1, 4))
        styles = rng.choices(choices, k=count)
        mappings = [self._mapping(shape, style) for style in styles]
        self.traits.update(styles)
        dtype, fill = rng.choice(["<i4", ">i4", "f8"]), rng.choice([None, -5])
        create(self.main, name, shape, mappings, dtype, fill)
