"""The data of the whole jobs, written from fixed seeds."""

import anndata
import h5py
import netCDF4
import numpy as np
import scipy.sparse

N_IMAGES, IMAGE_SHAPE, N_SHARDS = 4000, (3, 128, 128), 8
N_CELLS, N_GENES, GENES_IN_CELL = 30_000, 20_000, 700
N_DAYS, GRID = 365, (360, 720)


def image(number):
    random = np.random.default_rng(number)
    slope = np.linspace(*random.uniform(40, 200, 2), IMAGE_SHAPE[-1])
    return (slope + random.normal(0, 8, IMAGE_SHAPE)).clip(0, 255).astype("u1")


def samples(folder):
    for number in range(N_IMAGES):
        with h5py.File(folder / f"{number:04}.h5", "w") as file:
            stored = file.create_dataset("image", data=image(number), chunks=IMAGE_SHAPE,
                                         compression="gzip")
            stored.attrs["label"] = number % 10


def shards(folder):
    for shard, numbers in enumerate(np.array_split(range(N_IMAGES), N_SHARDS)):
        with h5py.File(folder / f"{shard}.h5", "w") as file:
            file.create_dataset("images", data=[image(number) for number in numbers],
                                chunks=(1, *IMAGE_SHAPE), compression="gzip")
            file["labels"] = numbers % 10


def cells(folder):
    random = np.random.default_rng(0)
    gaps = random.integers(1, N_GENES // GENES_IN_CELL, (N_CELLS, GENES_IN_CELL), "i4")
    counts = random.poisson(1.5, gaps.size).astype("f4") + 1
    starts = np.arange(N_CELLS + 1, dtype="i4") * GENES_IN_CELL
    matrix = scipy.sparse.csr_matrix((counts, gaps.cumsum(1, "i4").ravel(), starts),
                                     (N_CELLS, N_GENES))
    anndata.AnnData(matrix).write_h5ad(folder / "cells.h5ad", compression="gzip")


def climate(folder):
    axes = {"lat": np.linspace(-89.75, 89.75, GRID[0]), "lon": np.linspace(0.25, 359.75, GRID[1])}
    mean = 28 * np.cos(np.radians(axes["lat"]))[:, None] + np.sin(np.radians(axes["lon"]))
    for day in range(N_DAYS):
        random = np.random.default_rng(day)
        with netCDF4.Dataset(folder / f"{day:03}.nc", "w") as file:
            file.setncatts({f"remark_{i}": f"the same in each file, {i}" for i in range(31)})
            for name, values in {"time": [day], **axes}.items():
                file.createDimension(name, None if name == "time" else len(values))
                file.createVariable(name, "f8", (name,))[:] = values
            file["time"].units = "days since 2020-01-01"
            for name, kind in ("sst", "i2"), ("anom", "i2"), ("err", "i2"), ("ice", "f4"):
                field = file.createVariable(name, kind, ("time", "lat", "lon"), zlib=True,
                                            complevel=4, fill_value=-999)
                if kind == "i2":
                    field.setncatts({"scale_factor": np.float32(0.01), "add_offset": np.float32(0)})
                field[0] = (mean + random.normal(0, 0.05, GRID)).round(2)
