"""Grids with far more chunks than the file has bytes."""

import struct

import h5py
import msgpack
import numpy as np
import pytest

from support import h5c, oracle, rawclient
from support.h5c import Status

SIDE, N_ROWS = 10**6, 3000
CHOSEN_CHUNKS = 5


@pytest.fixture(scope="module", params=["earliest", "latest"])
def path(request, tmp_path_factory, settle):
    path = tmp_path_factory.mktemp("sparse") / "sparse.h5"
    with h5py.File(path, "w", libver=request.param, userblock_size=512) as file:
        for name, compression in {"plain": None, "packed": "gzip"}.items():
            grid = file.create_dataset(
                name, (SIDE, SIDE), "i4", chunks=(1, 1), maxshape=(None, None), fillvalue=-1,
                compression=compression,
            )
            grid[0:N_ROWS:7, 5] = np.arange(0, N_ROWS, 7)
            grid[14, 3:400] = np.arange(3, 400)
    settle(path)
    return path


@pytest.mark.parametrize("name", ["plain", "packed"])
def test_reads_equal_libhdf5(path, daemon, client, name):
    points = [[7 * n, 5] for n in range(300, 0, -1)] + [[14, n] for n in range(100)] * 2
    selections = [
        {"start": [0, 5], "count": [N_ROWS, 1]},
        {"start": [13, 0], "count": [3, 260]},
        {"points": points + [[SIDE - 1, SIDE - 1]]},
        {"start": [21, 5], "count": [1, 1]},
    ]
    with h5py.File(path) as file:
        grid = file[name]
        expected = [grid[:N_ROWS, 5:6], grid[13:16, :260]]
        expected += [np.array([grid[y, x] for y, x in selections[2]["points"]]), grid[21:22, 5:6]]
        assert client.raw_chunk(path, name, [7, 5]) == grid.id.read_direct_chunk((7, 5))
    for selection, values in zip(selections, expected):
        oracle.assert_same(client.read(path, name, **selection), values)
    batch = client.read_many([h5c.request(path, name, **each) for each in selections])
    for got, values in zip(batch, expected):
        oracle.assert_same(got, values)
    assert daemon.stats()["served_reads"] == 0


def test_a_column_fits_a_small_cache_and_then_needs_no_daemon(path, daemon):
    column = {"start": [0, 5], "count": [N_ROWS, 1]}
    with h5c.Client(daemon.socket, layout_cache_bytes=N_ROWS * 100) as client:
        first = client.read(path, "plain", **column)
        daemon.stop()
        oracle.assert_same(client.read(path, "plain", **column), first)


def test_chosen_chunks_on_the_wire(path, daemon):
    def question(numbers):
        return msgpack.packb([CHOSEN_CHUNKS, b"plain", numbers, [SIDE, SIDE]])

    lists = [struct.pack("<2Q", 6, 7 * SIDE + 5), struct.pack("<Q", SIDE**2)]
    lists += [b"", b"odd", bytes(8 * 257)]
    with rawclient.RawClient(daemon.socket) as raw:
        (status, body), *refusals = raw.ask(path, *map(question, lists)).values[1]
    offset, size, _ = struct.unpack("<QII", body[16:])
    assert (status, body[:16]) == (Status.OK, bytes(16))
    assert path.read_bytes()[offset:offset + size] == np.int32(7).tobytes()
    assert [status for status, _ in refusals] == [Status.RANGE] + [Status.PROTOCOL] * 3
