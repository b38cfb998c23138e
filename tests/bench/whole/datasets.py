"""The data of the whole jobs, written from fixed seeds."""

import anndata
import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pandas as pd
import scipy.sparse

N_IMAGES, IMAGE_SHAPE, N_SHARDS = 4000, (3, 128, 128), 8
N_CELLS, N_GENES, GENES_IN_CELL = 30_000, 20_000, 700
N_DAYS, GRID = 365, (360, 720)
N_SCANS, FRAMES_IN_SCAN, FRAME_SHAPE = 8, 100, (1065, 1030)
N_TABLES, TABLE_SHAPE = 100, (20_000, 8)
SERVED_FILTERS = {
    "szip": {"compression": "szip"},
    "scale-offset": {"scaleoffset": 0},
    "bzip2": hdf5plugin.BZip2(),
    "zfp": hdf5plugin.Zfp(reversible=True),
    "blosc2": hdf5plugin.Blosc2(),
}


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


def beamline(folder):
    random = np.random.default_rng(0)
    counts = random.poisson(0.5, 2 * np.prod(FRAME_SHAPE)).astype("u4")
    shape = FRAMES_IN_SCAN, *FRAME_SHAPE
    layout = h5py.VirtualLayout((N_SCANS * FRAMES_IN_SCAN, *FRAME_SHAPE), "u4")
    for scan in range(N_SCANS):
        with h5py.File(folder / f"data_{scan}.h5", "w") as file:
            frames = file.create_dataset("entry/data/data", shape, "u4", chunks=(1, *FRAME_SHAPE),
                                         **hdf5plugin.Bitshuffle())
            for i, start in enumerate(random.integers(len(counts) // 2, size=len(frames))):
                frames[i] = counts[start:start + len(counts) // 2].reshape(FRAME_SHAPE)
        layout[scan * FRAMES_IN_SCAN:(scan + 1) * FRAMES_IN_SCAN] = h5py.VirtualSource(
            f"data_{scan}.h5", "entry/data/data", shape)
    with h5py.File(folder / "master.h5", "w") as file:
        file.create_virtual_dataset("entry/data/data", layout)
        for scan in range(N_SCANS):
            link = h5py.ExternalLink(f"data_{scan}.h5", "entry/data/data")
            file[f"entry/data/data_{scan}"] = link


def tables(folder):
    for number in range(N_TABLES):
        values = np.random.default_rng(number).normal(100, 10, TABLE_SHAPE).round(2)
        pd.DataFrame(values, columns=list("abcdefgh")).to_hdf(
            folder / f"{number:03}.h5", key="frame", format="table", complib="zlib", complevel=5)


def served(folder):
    """A table under each filter that only libhdf5 decodes."""
    values = np.random.default_rng(0).poisson(100, (8192, 512)).astype("i4")
    with h5py.File(folder / "tables.h5", "w") as file:
        for name, options in SERVED_FILTERS.items():
            file.create_dataset(name, data=values, chunks=(64, 512), **options)
        narrow, properties = h5py.h5t.STD_I32LE.copy(), h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        narrow.set_precision(20)
        properties.set_chunk((64, 512))
        properties.set_filter(h5py.h5z.FILTER_NBIT)
        h5py.h5d.create(file.id, b"n-bit", narrow, h5py.h5s.create_simple(values.shape), properties)
        file["n-bit"][...] = values
