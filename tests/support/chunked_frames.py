"""Compressed frames with a chunk each, for the tests of the chunk cache."""

import functools

import h5py
import numpy as np

from support import h5c

FRAME_SHAPE = 128, 256
FRAME_BYTES = 2 * 128 * 256


@functools.cache
def frames(n_frames, seed=0):
    return np.random.default_rng(seed).integers(0, 300, (n_frames, *FRAME_SHAPE), "u2")


def write_frames(path, n_frames, seed=0, **filters):
    with h5py.File(path, "w") as file:
        file.create_dataset("frames", data=frames(n_frames, seed), chunks=(1, *FRAME_SHAPE),
                            **filters or {"compression": 1, "shuffle": True})


def read_frames(daemon, path, numbers, seed=0, n_frames=12):
    """Checks each, through a new client. On one thread, no chunk is decoded ahead."""
    with h5c.Client(daemon.socket, max_threads=1) as client:
        for number in numbers:
            got = client.read(path, "frames", start=[number, 0, 0], count=[1, *FRAME_SHAPE])
            assert (got == frames(n_frames, seed)[number]).all()
