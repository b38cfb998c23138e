"""Buffers, names, empty and large selections, and the storage that the generator leaves out."""

import ctypes
import os

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5t

from support import h5c, oracle

GRID = np.arange(60, dtype="i4").reshape(6, 10)
LARGE = np.arange(3_000_000, dtype="f8").reshape(1500, 2000)
ODD_NAME = "größe 测试\n%s"
both_paths = pytest.mark.parametrize("served", [False, True], ids=["direct", "served"])


def write_edge_cases(file):
    file["null"] = h5py.Empty("f4")
    file.create_dataset("no rows", (0, 3), "i2", maxshape=(None, 3))
    file.create_dataset("rank 32", data=GRID.reshape((6, *[1] * 30, 10)), chunks=(4, *[1] * 30, 3))
    file.create_dataset("shrunk", data=GRID, chunks=(4, 4), maxshape=(None, None), fillvalue=-1)
    file["shrunk"].resize((3, 5))
    file["shrunk"].resize((9, 9))
    file.create_dataset("vast", (2**40, 2**20), "u1", chunks=(4, 4), maxshape=(None, None))
    file["vast"][2**39 + 1, 5:7] = [8, 9]
    dcpl = h5p.create(h5p.DATASET_CREATE)
    dcpl.set_chunk((4,))
    dcpl.set_fill_time(h5d.FILL_TIME_NEVER)
    oracle.create(file, "never filled", h5t.STD_I32LE, (12,), dcpl)[4:8] = 5


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    made = tmp_path_factory.mktemp("reading") / f"{ODD_NAME}.h5"
    with h5py.File(made, "w") as file:
        file["grid"] = file[f"group/{ODD_NAME}"] = GRID
        file["soft"] = h5py.SoftLink("/grid")
        file["large"] = LARGE
        file.create_dataset("one chunk", data=LARGE, chunks=LARGE.shape)
        file.create_dataset("tiny chunks", data=LARGE.flat[:20_000], chunks=(1,))
        file.create_dataset("lzf", data=GRID, compression="lzf")
        write_edge_cases(file)
    settle(made)
    return made


@both_paths
def test_only_the_start_of_the_callers_buffer_is_written(path, client, served):
    memory = np.full(GRID.size * 8 + 17, 0xEE, np.uint8)
    unaligned = memory[1:]
    client.read(path, "grid", dtype="f8", out=unaligned, served=served)
    assert memory.tobytes() == b"\xee" + GRID.astype("f8").tobytes() + b"\xee" * 16


def test_a_released_request_can_be_used_again(path, client):
    request = h5c.request(path, "grid", count=[1, 1])
    oracle.assert_same(client.submit(request), GRID[:1, :1])
    request.count = None
    oracle.assert_same(client.submit(request), GRID)


@pytest.mark.parametrize("then", ["release", "read", "read_many", "a failed read"])
def test_a_buffer_is_taken_by_setting_it_to_null(path, client, then):
    library, request = h5c.library(), h5c.request(path, "grid")
    assert library.h5c_read(client.handle, request) == h5c.Status.OK
    taken, request.buffer = request.buffer, None
    request.dataset = b"no" if then == "a failed read" else b"grid"
    if then == "read_many":
        library.h5c_read_many(client.handle, request, 1)
    elif then != "release":
        library.h5c_read(client.handle, request)
    assert request.buffer != taken
    library.h5c_release(request)
    assert ctypes.string_at(taken, GRID.nbytes) == GRID.tobytes()
    ctypes.CDLL(None).free(ctypes.c_void_p(taken))


def test_a_result_outlives_its_client(path, daemon):
    request = h5c.request(path, "grid")
    with h5c.Client(daemon.socket) as client:
        assert h5c.library().h5c_read(client.handle, request) == h5c.Status.OK
    assert (request.message, request.datatype.contents.size) == (b"", 4)
    assert ctypes.string_at(request.buffer, request.size) == GRID.tobytes()
    h5c.library().h5c_release(request)


def test_names_as_people_spell_them(path, client, monkeypatch):
    for name in "/grid", "//grid", "./grid", "soft", f"group//{ODD_NAME}":
        oracle.assert_same(client.read(path, name), GRID, name)
    monkeypatch.chdir(path.parent)
    os.symlink(path.name, b"not utf-8 \xff")
    for file in path.name, f"../{path.parent.name}//./{path.name}", b"not utf-8 \xff":
        oracle.assert_same(client.read(file, "grid"), GRID, file)


@both_paths
def test_nothing_to_read(path, client, served):
    assert client.read(path, "grid", count=[0, 4], served=served).shape == (0, 4)
    assert client.read(path, "no rows", served=served).shape == (0, 3)
    assert client.read(path, "null", served=served).size == 0
    assert client.describe(path, "null")["shape"] is None
    assert client.read_many([]) == []


@both_paths
def test_unusual_storage(path, client, served):
    with h5py.File(path, "r") as file:
        for name in "rank 32", "shrunk", "never filled", "lzf", "tiny chunks":
            got = client.read(path, name, served=served)
            oracle.assert_same(got, oracle.read(file[name]), name)
    corner = client.read(path, "vast", start=[2**39, 4], count=[2, 4], served=served)
    assert corner.tolist() == [[0, 0, 0, 0], [0, 8, 9, 0]]


@both_paths
@pytest.mark.parametrize("name", ["large", "one chunk"])
def test_reads_larger_than_one_reply(path, client, name, served):
    oracle.assert_same(client.read(path, name, served=served), LARGE)
    got = client.read(path, name, dtype="i4", start=[1, 2], stride=[2, 3], served=served)
    oracle.assert_same(got, LARGE[1::2, 2::3].astype("i4"))
    points = np.random.default_rng(0).integers(LARGE.shape, size=(80_000, 2))
    got = client.read(path, name, points=points, served=served)
    oracle.assert_same(got, LARGE[tuple(points.T)])
