"""The job "preview": the newest frame of a detector, while a SWMR writer appends 100 a second.

Run as a program, this is the writer. It stops when its input closes.
"""

import contextlib
import select
import statistics
import subprocess
import sys
import time
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  (registers its plugins)
import numpy as np
from h5py import h5s

from support import random_virtual
from support.filter_streams import BITSHUFFLE, WITH_LZ4, bitshuffle

FRAME, FRAME_TIME, N_PICTURES, SECONDS = (512, 512), 0.01, 8, 1.5
ROUTES = {"direct": "frames.h5", "virtual": "master.h5"}
# Between two reads. After the longer pause, each one finds a new frame.
PACES = {"back to back": 0, "each new frame": 1.1 * FRAME_TIME}
STATES = tuple(f"{route}, {pace}" for route in ROUTES for pace in PACES)
PICTURES = np.random.default_rng(0).poisson(5, (N_PICTURES, *FRAME)).astype("u2")


def what_is_missing():
    if h5py.h5z.filter_avail(BITSHUFFLE):
        return None
    return "No preview without a bitshuffle plugin for h5py: apt install bitshuffle"


def write_master(folder):
    endless, zeros = (h5s.UNLIMITED, *FRAME), (0, 0, 0)
    frames = random_virtual.slab((0, *FRAME), zeros, (1, 1, 1), None, endless, endless)
    mappings = [(frames, ROUTES["direct"], "data", frames)]
    with h5py.File(folder / ROUTES["virtual"], "w", libver="latest") as file:
        random_virtual.create(file, "data", (0, *FRAME), mappings, "u2", None, endless)


def acquire(path):
    """As a detector's writer does, it stores chunks that are compressed already."""
    chunks = [bitshuffle(picture.tobytes(), 2, 0, WITH_LZ4) for picture in PICTURES]
    with h5py.File(path, "w", libver="latest") as file:
        data = file.create_dataset("data", (0, *FRAME), "u2", maxshape=(None, *FRAME),
                                   chunks=(1, *FRAME), compression=BITSHUFFLE,
                                   compression_opts=(0, WITH_LZ4))
        file.swmr_mode = True
        start, n = time.monotonic(), 0
        while not select.select([0], [], [], max(start + n * FRAME_TIME - time.monotonic(), 0))[0]:
            data.resize(n + 1, 0)
            data.id.write_direct_chunk((n, 0, 0), chunks[n % N_PICTURES])
            data.flush()
            n += 1
            if n == 1:
                print(flush=True)


@contextlib.contextmanager
def acquiring(path):
    command = [sys.executable, __file__, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        yield
    path.unlink()


def time_reads(data, pause):
    times, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        start = time.perf_counter()
        data.refresh()
        frame = data[-1]
        times.append(time.perf_counter() - start)
        if not any(np.array_equal(frame[0], picture[0]) and np.array_equal(frame, picture)
                   for picture in PICTURES):
            sys.exit("preview: a frame is not one of those that were written")
        if pause:
            time.sleep(pause)
    return statistics.median(times)


def time_preview(folder, library):
    """The median seconds of a read, with the dataset held."""
    folder, result = Path(folder), {"checksum": 0}  # the ways see different frames
    for route, name in ROUTES.items():
        with acquiring(folder / ROUTES["direct"]):
            with library.File(folder / name, "r", swmr=True) as file:
                for pace, pause in PACES.items():
                    result[f"{route}, {pace}"] = time_reads(file["data"], pause)
    return result


if __name__ == "__main__":
    acquire(sys.argv[1])
