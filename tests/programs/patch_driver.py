"""Takes a program's steps with h5py, patched or not."""

import os
from pathlib import Path

import h5py
import numpy as np

from common_driver import HOARD_SIZE, ROWS, CommonDriver, each_told, told


class Closed(Exception):
    """h5py's own error for a closed dataset is one of three, by what it happens to have cached."""


class OwnFile(h5py.File):
    def __init__(self, path, mode):
        super().__init__(path, mode)
        self.note = "a subclass's own"


def read_low_level(dataset):
    out = np.zeros(dataset.id.shape, dataset.id.dtype)
    dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, out)
    return out


def read_direct(dataset, rows):
    out = np.full(dataset.shape, 7, dataset.dtype)
    dataset.read_direct(out, rows, rows)
    return out


def read_converted(dataset, rows):
    if dataset.dtype.kind not in "SO":
        return dataset.astype("f4")[rows]
    return (dataset.astype("T") if hasattr(np, "strings") else dataset.asstr())[rows]


def read_resized(dataset, rows):
    """Only an array that owns its memory can be resized."""
    out = dataset[rows]
    out.resize(3, refcheck=False)
    return out


READS = {
    None: lambda dataset, rows: dataset[rows],
    "direct": read_direct,
    "converted": read_converted,
    "blocks": lambda dataset, _: dataset[h5py.MultiBlockSlice(0, 2, 2, 1)],
    "listed": lambda dataset, _: dataset[[0, 3]],
    "array": lambda dataset, _: np.asarray(dataset),
    "resized": read_resized,
    "low level": lambda dataset, _: read_low_level(dataset),
}


class Driver(CommonDriver):
    def __init__(self, is_cached):
        super().__init__()
        if is_cached:
            import h5cclient
            h5cclient.patch_h5py()

    def open(self, variable, path, mode, way=None):
        options = {"locking": False} if way == "unlocked" else {}
        opener = OwnFile if way == "subclass" else h5py.File
        file = opener(Path(path) if way == "pathlib" else path, mode, **options)
        self.kept[variable] = file
        if mode == "w":
            file["plain"] = np.full((4, 6), -3, "i4")
        return type(file).__name__

    def lookup(self, variable, parent, name, way=None):
        parent = self.kept[parent]
        if way == "low level":
            found = h5py.h5o.open(parent.id, name.encode())
            found = (h5py.Group if isinstance(found, h5py.h5g.GroupID) else h5py.Dataset)(found)
        else:
            found = parent.get(name) if way == "get" else parent[name]
        if found is not None:
            self.kept[variable] = found
        return type(found).__name__

    def read(self, variable, selection, way=None):
        dataset = self.kept[variable]
        try:
            return told(READS[way](dataset, ROWS[selection]))
        except Exception as error:
            if dataset:
                raise
            raise Closed from error

    def fetch(self, path, name, selection):
        with h5py.File(path, "r") as file:
            return told(file[name][ROWS[selection]])

    def describe(self, variable):
        kept = self.kept[variable]
        if isinstance(kept, h5py.Dataset):
            # h5py 3.7 crashes on the fill value of strings.
            fill = ["fillvalue"] * (kept.name not in ("/texts", None))
            return bool(kept), repr(kept), each_told(
                kept, "name", "shape", "dtype", "size", "ndim", "maxshape", "chunks", "compression",
                "is_virtual", *fill)
        names = kept and (list(kept), len(kept), "plain" in kept, "group/inner" in kept)
        return names or False, repr(kept), each_told(kept, "name", "filename", "mode")

    def attributes(self, variable):
        """Those of dimension scales hold references, whose text is an address."""
        attributes = self.kept[variable].attrs
        return {name: "_LIST" in name or told(attributes[name]) for name in attributes}

    def identify(self, variable):
        kept = self.kept[variable]
        if not kept:  # a closed object's identity depends on whether h5py happens to have hashed it
            return False
        others = {name: each for name, each in self.kept.items()
                  if not isinstance(each, list) and each}
        same = [name for name, each in others.items() if each == kept]
        return (same, type(kept.id).__name__, kept.id.valid, h5py.h5i.get_name(kept.id),
                [hash(others[name]) == hash(kept) for name in same],
                self._spelt(kept.file.filename), kept.file.mode)

    def _spelt(self, path):
        """A linked file is named after the path by which libhdf5 first met its parent."""
        return os.path.realpath(path) if self.has_used_netcdf else path

    def close(self, variable, way=None):
        kept = self.kept[variable]
        if way == "low level":
            kept.id.close()
        else:
            (kept if isinstance(kept, h5py.File) and not way else kept.file).close()

    def hoard(self, variable, path, name, what):
        hoard = self.kept[variable] = []
        for _ in range(HOARD_SIZE):
            file = hoard[0] if hoard and what == "objects" else h5py.File(path, "r")
            hoard += file, file[name]
        return sorted({repr(told(dataset[:1])) for dataset in hoard[1::2]})

    def write(self, variable, number, flushing):
        kept = self.kept[variable]
        if not isinstance(kept, h5py.Dataset):
            kept.attrs["number"] = number
            kept.require_dataset("added", (4, 6), "i4")[...] = number
        else:
            if kept.maxshape[0] is None:
                kept.resize(len(kept) + 1, 0)
            kept[1:3] = str(number).encode() if kept.dtype.kind in "SO" else number
        if flushing == "flushed":
            kept.file.flush()
