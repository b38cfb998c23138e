"""Index lists and raw chunks, and what slices and large reads cost in bytes and threads."""

import concurrent.futures
import itertools
import os
import random
import re
import threading

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5t

from support import h5c, harness, oracle
from support.h5c import Status
from support.oracle import fails_with
from support.random_datasets import encode

CUBE = np.arange(11 * 13 * 17, dtype="i4").reshape(11, 13, 17)
CHUNKS = (4, 5, 6)
KINDS = ["contiguous", "compact", "chunked", "gzip", "holes", "served", "external", "virtual"]
FRAMES = np.random.default_rng(1).integers(0, 256, (16, 512, 512), "u2")
FRAME_BYTES = FRAMES[0].nbytes
SLACK = 2048  # for reading the counters themselves


def write_cubes(path):
    with h5py.File(path, "w") as file:
        file["contiguous"] = CUBE.astype(">i4")
        compact = h5p.create(h5p.DATASET_CREATE)
        compact.set_layout(h5d.COMPACT)
        oracle.create(file, "compact", h5t.NATIVE_INT32, CUBE.shape, compact)[...] = CUBE
        file.create_dataset("chunked", data=CUBE, chunks=CHUNKS)
        file.create_dataset("gzip", data=CUBE, chunks=CHUNKS, compression="gzip", shuffle=True)
        file.create_dataset("served", data=CUBE, chunks=CHUNKS, scaleoffset=0)
        file.create_dataset("external", data=CUBE, external=f"{path}.raw")
        holes = file.create_dataset(
            "holes", CUBE.shape, "i4", chunks=CHUNKS, compression="gzip", shuffle=True, fillvalue=-1
        )
        holes[4:, 5:10] = CUBE[4:, 5:10]
        holes.id.write_direct_chunk((0, 0, 0), encode(CUBE[:4, :5, :6], ["shuffle"]), 0b10)
        layout = h5py.VirtualLayout(CUBE.shape, "i4")
        layout[:5] = h5py.VirtualSource(file["gzip"])[6:]
        layout[6:] = h5py.VirtualSource(file["chunked"])[:5]
        file.create_virtual_dataset("virtual", layout, fillvalue=-2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("slices")
    write_cubes(folder / "cubes.h5")
    with h5py.File(folder / "frames.h5", "w") as file:
        file["contiguous"] = FRAMES
        file.create_dataset("chunked", data=FRAMES, chunks=(1, 512, 512))
        file.create_dataset("gzip", data=FRAMES, chunks=(1, 512, 512), compression=1, shuffle=True)
    settle(folder)
    return folder


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("name", KINDS)
def test_index_lists_come_in_the_callers_order(folder, client, name, served):
    path, rng = folder / "cubes.h5", random.Random(name)
    with h5py.File(path) as file:
        whole = oracle.read(file[name])
    for axis, length in enumerate(CUBE.shape):
        every = list(range(length))
        for indices in [rng.choices(every, k=40), every[::-1], every[1::3], [2, 2, 2], [0], []]:
            options = {"indices": indices, "index_axis": axis, "served": served}
            got = client.read(path, name, start=[0, 0, 0], **options)
            oracle.assert_same(got, whole.take(np.array(indices, int), axis), options)

            box = [slice(1, None, 2), slice(2, None, 3), slice(3, None, 1)]
            box[axis] = indices
            got = client.read(path, name, dtype="f8", start=[1, 2, 3], stride=[2, 3, 1], **options)
            oracle.assert_same(got, whole[tuple(box)].astype("f8"), options)


def test_index_lists_that_cannot_be_met(folder, client):
    path = folder / "cubes.h5"
    with fails_with(Status.RANGE, "axis 1", "index 13"):
        client.read(path, "gzip", start=[0, 0, 0], indices=[0, 13], index_axis=1)
    for axis in -1, 3:
        with pytest.raises(h5c.Error, match="axis"):
            client.read(path, "gzip", start=[0, 0, 0], indices=[0], index_axis=axis)
    with fails_with(Status.INVALID):
        client.read(path, "gzip", points=[[0, 0, 0]], indices=[0])


@pytest.mark.parametrize("name", ["chunked", "gzip", "holes", "served"])
def test_raw_chunks_are_as_stored(folder, client, name):
    axes = [range(0, length, step) for length, step in zip(CUBE.shape, CHUNKS)]
    with h5py.File(folder / "cubes.h5") as file:
        dataset = file[name].id
        for corner in itertools.product(*axes):
            written = dataset.get_chunk_info_by_coord(corner).size > 0
            expected = dataset.read_direct_chunk(corner) if written else (0, b"")
            assert client.raw_chunk(folder / "cubes.h5", name, corner) == expected


def test_raw_chunks_that_do_not_exist(folder, client):
    for corner in [(1, 0, 0), (12, 0, 0), (0, 0)]:
        with fails_with(Status.RANGE, "gzip"):
            client.raw_chunk(folder / "cubes.h5", "gzip", corner)
    with fails_with(Status.UNSUPPORTED, "no chunks"):
        client.raw_chunk(folder / "cubes.h5", "contiguous", (0, 0, 0))


def bytes_read(by="self"):
    """By read calls. A process's count includes that of its threads that have ended."""
    return int(re.search(r"rchar: (\d+)", harness.read_proc(by, "io"))[1])


def cost_of_box(client, path, name, start, count):
    before = bytes_read()
    got = client.read(path, name, start=start, count=count)
    cost = bytes_read() - before
    assert np.array_equal(got, FRAMES[tuple(slice(a, a + n) for a, n in zip(start, count))])
    return cost


@pytest.mark.parametrize("name", ["contiguous", "chunked"])
def test_a_slice_reads_only_the_bytes_that_it_needs(folder, client, name):
    path = folder / "frames.h5"
    client.read(path, name)
    for count in [(16, 1, 512), (1, 40, 512), (8, 1, 10)]:
        needed = 2 * np.prod(count)
        assert needed <= cost_of_box(client, path, name, (0, 99, 0), count) <= needed + SLACK


def test_windows_reuse_a_decoded_chunk(folder, client):
    path = folder / "frames.h5"
    assert cost_of_box(client, path, "gzip", (3, 0, 0), (1, 8, 8)) > FRAME_BYTES / 4
    for corner in range(8, 500, 50):  # the chunk cache gives the window's eight rows
        assert cost_of_box(client, path, "gzip", (3, corner, corner), (1, 8, 8)) < 8192 + SLACK


def test_the_buffers_of_decoded_chunks_are_bounded(folder, start_daemon):
    daemon = start_daemon("--chunk-cache", "off")
    with h5c.Client(daemon.socket, chunk_cache_bytes=4 * FRAME_BYTES) as client:
        costs = [
            cost_of_box(client, folder / "frames.h5", "gzip", (frame, 0, 0), (1, 8, 8))
            for frame in [*range(16), *reversed(range(16))]
        ]
    # Only the way back counts: on the way out, an idle processor may decode chunks ahead.
    assert 1 <= sum(cost < SLACK for cost in costs[16:]) <= 4


def other_threads_help(client, path, name, batched):
    everybody, own = bytes_read(), bytes_read("thread-self")
    if batched:
        frames = [h5c.request(path, name, start=[i, 0, 0], count=[1, 512, 512]) for i in range(16)]
        got = np.concatenate(client.read_many(frames))
    else:
        got = client.read(path, name)
    own = bytes_read("thread-self") - own
    assert np.array_equal(got, FRAMES)
    return bytes_read() - everybody - own > SLACK


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("name", ["contiguous", "gzip"])
def test_threads_are_bounded_by_the_option_and_by_affinity(folder, daemon, name, batched):
    processors, job = os.sched_getaffinity(0), (folder / "frames.h5", name, batched)
    if len(processors) < 2:
        pytest.skip("it takes two processors")
    with h5c.Client(daemon.socket, max_threads=1) as client:
        assert not any(other_threads_help(client, *job) for _ in range(3))
    with h5c.Client(daemon.socket, max_threads=8) as client:
        harness.wait_until(lambda: other_threads_help(client, *job), "another thread helps")
        os.sched_setaffinity(0, [min(processors)])
        try:
            assert not any(other_threads_help(client, *job) for _ in range(3))
        finally:
            os.sched_setaffinity(0, processors)


def test_served_reads_of_a_hot_file_spread_over_the_workers(folder, start_daemon):
    daemon, path, enough = start_daemon("--workers", 2), folder / "frames.h5", threading.Event()

    def keep_reading(client):
        while not enough.is_set():
            assert np.array_equal(client.read(path, "gzip", served=True), FRAMES)

    with h5c.Client(daemon.socket) as client, concurrent.futures.ThreadPoolExecutor() as pool:
        readers = [pool.submit(keep_reading, client) for _ in range(4)]
        try:
            harness.wait_until(lambda: daemon.open_files() == [str(path)] * 2, "both have it open")
        finally:
            enough.set()
        for reader in readers:
            reader.result()
