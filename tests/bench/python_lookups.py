"""Jobs that look up a little at a time: captions, cells, a sparse column and a preview.

Each runs the same code over h5py and h5cclient, and gives the seconds of one step in each state.
"""

import random
import time
import zlib
from collections.abc import Callable
from typing import NamedTuple

import h5cclient
import h5py
import numpy as np

import python_preview

WAYS = {"h5py": h5py, "h5cclient": h5cclient}
N_CAPTION_FILES, N_CAPTIONS, N_CAPTION_READS = 500, 200, 10000
N_CELLS, N_CELL_READS = 500000, 5000
GRID_SIDE, COLUMN_LENGTH, COLUMN = 10**6, 30000, 5
WORDS = "a the dog cat on under red small table street runs sleeps beside two people".split()


def timed(step, items):
    """The mean seconds of a step, and a checksum of the values."""
    start = time.perf_counter()
    values = [step(item) for item in items]
    seconds = time.perf_counter() - start
    return seconds / len(items), zlib.crc32(b"".join(map(bytes, values)))


def outcome(**states):
    checksum = zlib.crc32(repr([checksum for _, checksum in states.values()]).encode())
    return {"checksum": checksum, **{state: seconds for state, (seconds, _) in states.items()}}


def write_captions(folder):
    rng = random.Random(0)
    for number in range(N_CAPTION_FILES):
        captions = [" ".join(rng.choices(WORDS, k=rng.randint(5, 30))) for _ in range(N_CAPTIONS)]
        with h5py.File(folder / f"{number}.h5", "w") as file:
            file["captions"] = captions


def time_captions(folder, library):
    """With the files held. `tuned` holds the datasets too."""
    rng = random.Random(0)
    items = [
        (rng.randrange(N_CAPTION_FILES), rng.randrange(N_CAPTIONS)) for _ in range(N_CAPTION_READS)
    ]
    files = [library.File(f"{folder}/{number}.h5") for number in range(N_CAPTION_FILES)]
    cold, warm = (timed(lambda at: files[at[0]]["captions"][at[1]], items) for _ in range(2))
    datasets = [file["captions"] for file in files]
    return outcome(cold=cold, warm=warm, tuned=timed(lambda at: datasets[at[0]][at[1]], items))


def write_cells(folder):
    """As MATLAB does: behind a user block, a row of references into the group #refs#."""
    with h5py.File(folder / "cells.mat", "w", userblock_size=512) as file:
        group, space = file.create_group("#refs#").id, h5py.h5s.create_simple((1, 16))
        refs = np.empty((1, N_CELLS), h5py.ref_dtype)
        for number in range(N_CELLS):
            name = b"%x" % number
            cell = h5py.h5d.create(group, name, h5py.h5t.IEEE_F64LE, space)
            cell.write(h5py.h5s.ALL, h5py.h5s.ALL, np.arange(16.0) + number)
            refs[0, number] = h5py.h5r.create(cell, b".", h5py.h5r.OBJECT)
        file["cells"] = refs


def time_cells(folder, library):
    """`first` includes opening the file. `new` cells have not been read before, and `warm` have."""
    def read_first(number):
        opened = library.File(f"{folder}/cells.mat")
        return opened[opened["cells"][0, number]][...]

    first = timed(read_first, [N_CELLS // 2])
    file = library.File(f"{folder}/cells.mat")
    cells, numbers = file["cells"], random.Random(0).sample(range(N_CELLS), N_CELL_READS)
    new, warm = (timed(lambda at: file[cells[0, at]][...], numbers) for _ in range(2))
    return outcome(first=first, new=new, warm=warm)


def write_sparse(folder):
    with h5py.File(folder / "sparse.h5", "w") as file:
        grid = file.create_dataset("grid", (GRID_SIDE, GRID_SIDE), "f8", chunks=(1, 1))
        for row in range(0, COLUMN_LENGTH, 10):
            grid[row, COLUMN] = row


def time_sparse(folder, library):
    grid = library.File(f"{folder}/sparse.h5")["grid"]
    cold, warm = (timed(lambda at: grid[:COLUMN_LENGTH, at], [COLUMN]) for _ in range(2))
    return outcome(cold=cold, warm=warm)


class Job(NamedTuple):
    write: Callable
    time: Callable
    states: tuple[str, ...]


JOBS = {
    "captions": Job(write_captions, time_captions, ("cold", "warm", "tuned")),
    "cells": Job(write_cells, time_cells, ("first", "new", "warm")),
    "sparse": Job(write_sparse, time_sparse, ("cold", "warm")),
    "preview": Job(python_preview.write_master, python_preview.time_preview, python_preview.STATES),
}
