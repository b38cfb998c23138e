"""Compares all that a file holds, as the library reads it, with what libhdf5 reads."""

import collections
import contextlib
import math
import os
import random

import h5py
import numpy as np
from h5py import h5, h5a, h5d, h5g, h5l, h5o, h5p, h5s

from support import h5c, oracle, oracle_types
from support.random_datasets import random_selections

LARGEST_WHOLE_BYTES = 1 << 28
WINDOW_ELEMENTS = 1 << 16
LINKS = {h5l.TYPE_HARD: h5c.HARD_LINK, h5l.TYPE_SOFT: h5c.SOFT_LINK}
LINKS[h5l.TYPE_EXTERNAL] = h5c.EXTERNAL_LINK
STORAGES = {h5d.CONTIGUOUS: h5c.CONTIGUOUS, h5d.COMPACT: h5c.COMPACT, h5d.CHUNKED: h5c.CHUNKED}
STORAGES[h5d.VIRTUAL] = h5c.VIRTUAL
LIBHDF5_ERRORS = (OSError, KeyError, RuntimeError, ValueError)


def require(got, expected, what):
    if got == expected:
        return
    if isinstance(expected, list) and len(got) == len(expected):
        index = next(n for n in range(len(got)) if [got[n]] != [expected[n]])
        got, expected, what = got[index], expected[index], f"{what}, number {index}"
    raise AssertionError(f"{what}: {got!r:.300}, not {expected!r:.300}")


def positions(shape, start=None, count=None, stride=None, points=None, indices=None, index_axis=0):
    """The row-major number of each selected element, in the shape of the result."""
    if points is not None:
        return np.ravel_multi_index(np.transpose(points), shape)
    if not shape:
        return np.zeros((), int)
    axes = map(range, start or [0] * len(shape), shape, stride or [1] * len(shape))
    axes = [axis[:most] for axis, most in zip(axes, count or shape)]
    if indices is not None:
        axes[index_axis] = indices
    return np.ravel_multi_index(np.ix_(*axes), shape)


def selections(rng, shape):
    """Everything, boxes, points and a list of indices."""
    if not shape or 0 in shape:
        return [{}]
    axis = rng.randrange(len(shape))
    indices = rng.choices(range(shape[axis]), k=rng.randint(1, 6))
    listed = {"start": [0] * len(shape), "indices": indices, "index_axis": axis}
    return [*random_selections(rng, shape), listed]


def windows(shape):
    """The first and the last corner of a dataset that is too large to hold."""
    count, room = [], WINDOW_ELEMENTS
    for size in reversed(shape):
        count.insert(0, min(size, room))
        room //= count[0]
    last = [size - taken for size, taken in zip(shape, count)]
    return [{"start": start, "count": count} for start in ([0] * len(shape), last)]


def read_numbers(dataset):
    """All of a DatasetID of standard numbers, in native byte order."""
    stored, dcpl = dataset.get_type(), dataset.get_create_plist()
    whole = np.zeros(dataset.shape, oracle_types.standard_number(stored))
    # libhdf5 counts overlapping mappings twice, and may then take the gaps for covered.
    if dcpl.get_layout() == h5d.VIRTUAL and dcpl.fill_value_defined():
        fill = np.zeros(1, whole.dtype)
        oracle.call("H5Pget_fill_value", dcpl, oracle.hid(stored), fill.ctypes)
        whole[...] = fill[0]
    dataset.read(h5s.ALL, h5s.ALL, whole, stored)
    return whole.astype(whole.dtype.newbyteorder("="))


def check_values(client, path, name, holder, rng, **options):
    """Reads a DatasetID or AttrID whole and in slices. Numbers must agree bit for bit."""
    stored, shape = holder.get_type(), holder.shape
    if shape and math.prod(shape) * stored.get_size() > LARGEST_WHOLE_BYTES:
        for window in windows(shape):
            expected = oracle_types.values(holder, **window)
            require(client.values(path, name, **window, **options).values, expected, window)
        return
    number = oracle_types.standard_number(stored)
    is_array = number and shape and 0 not in shape and isinstance(holder, h5d.DatasetID)
    if is_array:
        whole = read_numbers(holder)
    else:
        whole = oracle_types.values(holder)
    for selection in selections(rng, shape):
        picked = positions(shape, **selection) if selection else None
        if is_array:
            got = client.read(path, name, **selection, **options)
            oracle.assert_same(got, whole.ravel()[picked] if selection else whole, selection)
            continue
        got = client.values(path, name, **selection, **options)
        require(got.shape, picked.shape if selection else shape, f"shape of {selection}")
        expected = [whole[n] for n in picked.flat] if selection else whole
        require(got.values, expected, f"values of {selection or 'the whole'}")


def entries(group, order=h5c.BY_NAME):
    """A group's links, as h5c.Client.entries gives them."""
    names = []
    group.links.iterate(names.append)
    if order == h5c.BY_CREATION and group.get_create_plist().get_link_creation_order():
        names.sort(key=lambda name: group.links.get_info(name).corder)
    found = []
    for name in names:
        link = LINKS.get(group.links.get_info(name).type, h5c.USER_LINK)
        target = group.links.get_val(name) if link in (h5c.SOFT_LINK, h5c.EXTERNAL_LINK) else b""
        file, target = target if link == h5c.EXTERNAL_LINK else (b"", target)
        found.append((os.fsdecode(name), link, os.fsdecode(target), os.fsdecode(file)))
    return found


def attribute_names(owner):
    names = []
    is_tracked = owner.get_create_plist().get_attr_creation_order() & h5p.CRT_ORDER_TRACKED
    h5a.iterate(owner, names.append, index_type=h5.INDEX_CRT_ORDER if is_tracked else h5.INDEX_NAME)
    return list(map(os.fsdecode, names))


def check_storage(info, dataset):
    dcpl = dataset.get_create_plist()
    storage = h5c.EXTERNAL if dcpl.get_external_count() else STORAGES[dcpl.get_layout()]
    require(info["storage"], storage, "storage")
    require(info["chunks"], dcpl.get_chunk() if storage == h5c.CHUNKED else None, "chunks")
    filters = [dcpl.get_filter(n)[0] for n in range(dcpl.get_nfilters())]
    require([number for number, _ in info["filters"]], filters, "filters")
    if dataset.shape:
        require(info["max_shape"], dataset.get_space().get_simple_extent_dims(True), "max shape")


class Comparison:
    """Gathers `counts`, and a line for each difference and each thing that libhdf5 cannot read."""

    def __init__(self, client):
        self.client, self.counts = client, collections.Counter()
        self.differences, self.unreadable = [], []

    @contextlib.contextmanager
    def _checking(self, what, name):
        try:
            yield
            self.counts[what] += 1
        except (AssertionError, h5c.Error) as difference:
            self.differences.append(f"{self._path}: {name}: {difference}")
        except LIBHDF5_ERRORS as failure:
            self.unreadable.append(f"{self._path}: {name}: {failure}")
            self.counts[f"{what} that libhdf5 cannot read"] += 1

    def add_file(self, path, **h5py_options):
        self._path, self._seen, self._rng = path, set(), random.Random(0)
        with self._checking("files", "/"), h5py.File(path, "r", **h5py_options) as file:
            waiting = ["/"]
            while waiting:
                name = waiting.pop()
                with self._checking("links", name):
                    waiting += self._add_object(h5o.open(file.id, os.fsencode(name)), name)

    def _add_object(self, found, name):
        """Returns the names below it, unless it has been seen under another name."""
        info = self.client.describe(self._path, name)
        kinds = {h5d.DatasetID: h5c.DATASET, h5g.GroupID: h5c.GROUP}
        require(info["kind"], kinds.get(type(found), h5c.NAMED_DATATYPE), "kind")
        identity = os.path.realpath(h5py.h5f.get_name(found)), h5o.get_info(found).addr
        if identity in self._seen:
            return []
        self._seen.add(identity)
        self._add_attributes(found, name)
        if info["kind"] == h5c.GROUP:
            with self._checking("groups", name):
                return self._add_group(found, name, info)
        elif info["kind"] == h5c.DATASET:
            with self._checking("datasets", name):
                check_storage(info, found)
                # libhdf5 fills in for missing virtual sources unasked.
                flags = h5c.FILL_MISSING * (info["storage"] == h5c.VIRTUAL)
                self._check_elements(found, name, info, flags=flags)
        else:
            with self._checking("named datatypes", name):
                oracle_types.check_type(info["type"], found)
        return []

    def _add_group(self, group, name, info):
        expected = entries(group)
        require(info["n_links"], len(expected), "number of links")
        for order in h5c.BY_NAME, h5c.BY_CREATION:
            got = list(self.client.entries(self._path, name, order))
            require(got, entries(group, order), f"listing in order {order}")
        got = sorted(self.client.entries(self._path, name, h5c.BY_STORAGE))
        require(got, sorted(expected), "listing in storage order")
        return [f"{name.rstrip('/')}/{entry[0]}" for entry in expected]

    def _add_attributes(self, owner, name):
        names = []
        with self._checking("lists of attributes", name):
            names = attribute_names(owner)
            require(self.client.names(self._path, name, h5c.ATTRIBUTES), names, "attributes")
        for attribute in names:
            with self._checking("attributes", f"{name}, attribute {attribute}"):
                holder = h5a.open(owner, os.fsencode(attribute))
                info = self.client.describe(self._path, name, attribute)
                self._check_elements(holder, name, info, attribute=attribute)

    def _check_elements(self, holder, name, info, **options):
        require(info["shape"], holder.shape, "shape")
        oracle_types.check_type(info["type"], holder.get_type())
        check_values(self.client, self._path, name, holder, self._rng, **options)


def assert_file_agrees(client, path, **h5py_options):
    """Requires that libhdf5 reads all of it, and that we agree. Returns the counts."""
    comparison = Comparison(client)
    comparison.add_file(path, **h5py_options)
    assert not comparison.differences, "\n".join(comparison.differences[:20])
    assert not comparison.unreadable, "\n".join(comparison.unreadable[:20])
    return comparison.counts
