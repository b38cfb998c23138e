"""The whole jobs that are written for plain h5py. usage: h5py_scripts.py JOB FOLDER"""

import sys
import zlib

import h5py
import hdf5plugin  # noqa: F401 (it registers the filters)
import numpy as np

from timing import report

N_EPOCHS = 3


class Samples:
    """A file is opened for each sample."""

    def __init__(self, folder):
        self.paths = sorted(folder.glob("*.h5"))

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, number):
        with h5py.File(self.paths[number], "r") as file:
            image = file["image"]
            return image[...], image.attrs["label"]


class Shards:
    """Each of the loader's workers holds the shards that it has needed."""

    def __init__(self, folder):
        self.paths, self.files = sorted(folder.glob("*.h5")), {}
        with h5py.File(self.paths[0], "r") as file:
            self.in_shard = len(file["images"])

    def __len__(self):
        return len(self.paths) * self.in_shard

    def __getitem__(self, number):
        shard, row = divmod(number, self.in_shard)
        if shard not in self.files:
            self.files[shard] = h5py.File(self.paths[shard], "r")
        return self.files[shard]["images"][row], self.files[shard]["labels"][row]


def training(kind):
    import torch

    def run(folder):
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(kind(folder), 64, shuffle=True, num_workers=2)
        return sum(int(images.numpy()[:, :, ::8, ::8].sum()) * int(labels.sum())
                   for _ in range(N_EPOCHS) for images, labels in loader)

    return run


def backed_rows():
    import anndata

    def run(folder):
        random = np.random.default_rng(0)
        cells = anndata.read_h5ad(folder / "cells.h5ad", backed="r")
        batches = (cells.X[np.sort(random.choice(cells.n_obs, 128, replace=False))]
                   for _ in range(40))
        return sum(int(batch.data.sum()) + int(batch.indices.sum()) for batch in batches)

    return run


def frames(folder):
    with h5py.File(folder / "master.h5", "r") as file:
        data = file["entry/data/data"]
        return sum(int(data[i][::64, ::64].sum()) * i for i in range(len(data)))


def region(folder):
    with h5py.File(folder / "master.h5", "r") as file:
        return zlib.crc32(file["entry/data/data"][:, 700:732, 500:532])


def rows(name):
    """In order, which suits libhdf5's own chunk cache best."""

    def run(folder):
        with h5py.File(folder / "tables.h5", "r") as file:
            table = file[name]
            return sum(zlib.crc32(table[i]) for i in range(len(table)))

    return run


if __name__ == "__main__":
    name = sys.argv[1]
    report(rows(name.removeprefix("rows-")) if name.startswith("rows-") else {
        "samples": lambda: training(Samples), "shards": lambda: training(Shards),
        "anndata": backed_rows, "frames": lambda: frames, "region": lambda: region}[name]())
