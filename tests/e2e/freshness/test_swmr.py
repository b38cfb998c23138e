"""Files that grow under a SWMR writer in another process."""

import os
import sys

import h5py
import pytest

from support import frames, h5c, harness, oracle
from support.frames import ROUTES
from support.h5c import Status
from support.oracle import fails_with
from support.peer import Peer


@pytest.fixture(scope="module")
def writer():
    with Peer() as peer:
        yield peer


def begin(writer, folder):
    writer.call(frames.open_file, folder / "frames.h5", "r+", "latest")
    writer.call(frames.start_swmr)


@pytest.fixture(scope="module")
def stock(tmp_path_factory, settle, writer):
    """Settled folders. In the last one, the writer has the file open and is pausing."""
    root = tmp_path_factory.mktemp("swmr")
    folders = [frames.make_folder(root / str(n), "latest") for n in range(6)]
    begin(writer, folders[-1])
    settle(root)
    return folders


def check_frames(client, folder, n_frames):
    paths, expected = [folder / route for route in ROUTES], frames.expected(n_frames)
    for path in paths:
        oracle.assert_same(client.read(path, "data", served=True), expected)
        oracle.assert_same(client.read(path, "data"), expected)
        oracle.assert_same(client.read(path, "data", subscripts=[-1]), expected[-1])
        assert client.describe(path, "data")["shape"] == expected.shape
    for got in client.read_many([h5c.request(path, "data") for path in paths * 2]):
        oracle.assert_same(got, expected)


def test_a_writer_that_pauses(stock, writer, daemon, client):
    folder = stock.pop()
    for _ in range(2):
        check_frames(client, folder, 2)
    assert str(folder / "frames.h5") not in daemon.open_files()
    for n_frames in range(3, 7):
        writer.call(frames.append, 1)
        check_frames(client, folder, n_frames)
    check_frames(client, folder, writer.call(frames.close))
    assert not client.values(folder / "frames.h5", "data").served


@pytest.mark.parametrize("route", ROUTES)
def test_a_cached_file_starts_to_grow(stock, writer, client, route):
    folder = stock.pop(0)
    check_frames(client, folder, 2)
    begin(writer, folder)
    writer.call(frames.append, 3)
    oracle.assert_same(client.read(folder / route, "data", served=True), frames.expected(5))
    check_frames(client, folder, writer.call(frames.close))


def test_it_is_busy_until_swmr_starts(stock, writer, client):
    folder = stock.pop(0)
    writer.call(frames.open_file, folder / "frames.h5", "r+", "latest")
    with fails_with(Status.BUSY):
        client.read(folder / "frames.h5", "data")
    writer.call(frames.start_swmr)
    check_frames(client, folder, 2)
    writer.call(frames.close)


def grow_sideways(path, ready, stop):
    with h5py.File(path, "w", libver="latest") as file:
        data = file.create_dataset("data", (4, 1), "i4", maxshape=(4, None), chunks=(1, 1))
        data[:, 0] = range(4)
        file.swmr_mode = True
        os.mkdir(ready)
        while not os.path.exists(stop):
            data.resize(data.shape[1] + 1, 1)
            data[:, -1] = -1
            data.flush()


def test_a_raw_chunk_of_a_dataset_that_grows_along_its_second_axis(tmp_path, writer, client):
    path, ready, stop = (tmp_path / name for name in ("wide.h5", "ready", "stop"))
    writer.start(grow_sideways, path, ready, stop)
    try:
        harness.wait_until(ready.exists, "the writer is at work")
        for row in list(range(4)) * 25:
            assert client.raw_chunk(path, "data", [row, 0]) == (0, row.to_bytes(4, sys.byteorder))
    finally:
        stop.touch()
        writer.result()


def acquire(seconds, done):
    try:
        frames.append_for(seconds)
        return frames.close()
    finally:
        os.mkdir(done)


@pytest.mark.parametrize("seconds, n_runs", [(0.7, 1), (0.02, 20)], ids=["fast", "closing"])
def test_no_read_fails_under_a_fast_writer(tmp_path, writer, client, seconds, n_runs):
    for run in range(n_runs):
        folder, n_seen = frames.make_folder(tmp_path / str(run), "latest"), 2
        paths = [folder / route for route in ROUTES]
        begin(writer, folder)
        writer.start(acquire, seconds, folder / "done")
        try:
            while not (folder / "done").exists():
                for got in client.read_many([h5c.request(path, "data") for path in paths]):
                    assert not isinstance(got, h5c.Error), got
                    oracle.assert_same(got, frames.expected(len(got)))
                    assert len(got) >= n_seen
                for path in paths:
                    last = client.read(path, "data", subscripts=[-1])
                    assert last.min() == last.max() >= n_seen
                    n_seen = last[0]
        finally:
            n_frames = writer.result()
        check_frames(client, folder, n_frames)
