"""A file of numbered frames, the routes that lead to it, and what its writer does in a Peer."""

import time

import h5py
import numpy as np
from h5py import h5s

from support import random_virtual

WIDTH = 8
ROUTES = ["frames.h5", "link.h5", "virtual.h5"]
held = []


def expected(n_frames, first=1):
    return np.repeat(np.arange(first, first + n_frames, dtype="i4"), WIDTH).reshape(-1, WIDTH)


def open_file(path, mode, libver=None):
    held.append(h5py.File(path, mode, libver=libver))
    if mode == "w":
        held[-1].create_dataset("data", (0, WIDTH), "i4", maxshape=(None, WIDTH), chunks=(1, WIDTH))


def start_swmr():
    held[-1].swmr_mode = True


def append(n_frames, first=1):
    data = held[-1]["data"]
    for _ in range(n_frames):
        data.resize(len(data) + 1, 0)
        data[-1] = first + len(data) - 1
        data.flush()


def append_for(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        append(1)


def close():
    n_frames = len(held[-1]["data"])
    held.pop().close()
    return n_frames


def write(path, mode, libver, n_frames, first=1):
    open_file(path, mode, libver)
    append(n_frames, first)
    close()


def make_folder(folder, libver):
    """Each of ROUTES in it has "data", with two frames."""
    folder.mkdir()
    write(folder / "frames.h5", "w", libver, 2)
    with h5py.File(folder / "link.h5", "w") as file:
        file["data"] = h5py.ExternalLink("frames.h5", "data")
    endless = (h5s.UNLIMITED, WIDTH)
    rows = random_virtual.slab((0, WIDTH), (0, 0), (1, 1), None, endless, endless)
    with h5py.File(folder / "virtual.h5", "w") as file:
        mappings = [(rows, "frames.h5", "data", rows)]
        random_virtual.create(file, "data", (0, WIDTH), mappings, max_shape=endless)
    return folder
