"""Strings and sequences, read straight from the global heap."""

import ctypes
import itertools
import random
import struct

import h5py
import numpy as np
import pytest
from h5py import h5f, h5p, h5t

from support import comparison, h5c, harness, oracle, oracle_types
from support.h5c import Status
from support.oracle import fails_with

TEXT, RAGGED = h5py.string_dtype(), h5py.vlen_dtype("i4")
TEXTS = ["", "one", "größe 测试", "padded  ", "x" * 5000, *(f"text {n}" * n for n in range(30))]
RECORD = np.dtype({
    "names": ["last", "n", "pair", "ragged", "inner"],
    "formats": [TEXT, ">i2", (TEXT, (2,)), RAGGED, [("x", "f4"), ("text", TEXT)]],
    "offsets": [60, 0, 3, 20, 40],
    "itemsize": 72,
})
# The format, the sizes of offsets and of lengths, and that of the user block.
FORMATS = [
    *itertools.product(["earliest", "latest"], [2, 4, 8], [8], [0, 512]),
    ("earliest", 4, 4, 0), ("latest", 8, 4, 1024), ("earliest", 8, 2, 0), ("earliest", 2, 2, 0),
]
DIRECT = [
    "texts", "scalar", "grid", "packed", "holes", "unwritten", "ragged", "swapped", "records",
    "spaces", "nulls",
]


def create_file(path, libver, offset_size, length_size, user_block):
    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    creation.set_sizes(offset_size, length_size)
    creation.set_userblock(user_block)
    access.set_libver_bounds(getattr(h5f, f"LIBVER_{libver.upper()}"), h5f.LIBVER_LATEST)
    return h5py.File(h5f.create(bytes(path), h5f.ACC_TRUNC, creation, access))


def write_pointers(file, name, kind, *texts):
    dataset = oracle.create(file, name, kind, (len(texts),))
    pointers = (ctypes.c_char_p * len(texts))(*texts)
    oracle.call("H5Dwrite", dataset.id, oracle.hid(kind), *[oracle.hid()] * 3, pointers)


def write_direct(file):
    file.create_dataset("texts", data=TEXTS, dtype=TEXT)
    file["scalar"] = TEXTS[2]
    grid = np.array(TEXTS[5:], TEXT).reshape(5, 6)
    file.create_dataset("grid", data=grid, chunks=(2, 4))
    file.create_dataset("packed", data=grid, chunks=(3, 4), compression="gzip", shuffle=True)
    file.create_dataset("holes", (9,), TEXT, chunks=(2,))[4] = "written"
    file.create_dataset("unwritten", (3,), RAGGED)
    for name, dtype in {"ragged": RAGGED, "swapped": h5py.vlen_dtype(">f8")}.items():
        dataset = file.create_dataset(name, (4,), dtype)
        dataset[0], dataset[1], dataset[3] = [1, 2, 3], [], range(100)
    records = [(f"l{n}", n, ["a" * n, "b"], np.arange(n), (n, "in")) for n in range(5)]
    file.create_dataset("records", data=np.array(records, RECORD), chunks=(2,))
    for name, padding in {"spaces": h5t.STR_SPACEPAD, "nulls": h5t.STR_NULLPAD}.items():
        kind = h5t.C_S1.copy()
        kind.set_size(h5t.VARIABLE)
        kind.set_strpad(padding)
        write_pointers(file, name, kind, b"a  ", None, b"")


def write_others(file):
    file.create_dataset("many", data=[f"{n}" * (n % 7) for n in range(100000)], dtype=TEXT)
    large = file.create_dataset("large", (4,), h5py.vlen_dtype("u1"))
    for n, size in enumerate([300000, 5, 70000, 0]):
        large[n] = np.random.default_rng(n).integers(256, size=size)
    file.create_dataset("half filled", (2,), TEXT, chunks=(2,), fillvalue="none")[0] = "first"
    file.create_dataset("filled", (2,), TEXT, fillvalue="none")
    oracle.create(file, "nested", h5t.vlen_create(h5t.vlen_create(h5t.STD_I8LE)), (2,))
    layout = h5py.VirtualLayout((8,), TEXT)
    layout[1::2] = h5py.VirtualSource(".", "many", (100000,), TEXT)[10:14]
    file.create_virtual_dataset("virtual", layout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("heap")
    for number, settings in enumerate(FORMATS):
        with create_file(folder / f"{number}.h5", *settings) as file:
            write_direct(file)
    with h5py.File(folder / "others.h5", "w") as file:
        write_others(file)
    settle(folder)
    return folder


def expected_of(path, name, **selection):
    with h5py.File(path, "r") as file:
        return oracle_types.values(file[name].id, **selection)


@pytest.mark.parametrize("number", range(len(FORMATS)), ids=map(str, FORMATS))
def test_every_format_reads_directly(folder, daemon, client, number):
    path, rng = folder / f"{number}.h5", random.Random(harness.SEED)
    with h5py.File(path, "r") as file:
        for name in DIRECT:
            assert client.describe(path, name)["served_because"] is None
            comparison.check_values(client, path, name, file[name].id, rng)
    stats = daemon.stats()
    assert stats["direct_reads"] >= len(DIRECT) and stats["served_reads"] == 0
    for name in DIRECT:
        direct, served = (client.values(path, name, served=way) for way in (False, True))
        assert direct[:3] == served[:3] and served.served


def test_fields_points_and_batches(folder, client):
    path = folder / "0.h5"
    got = client.values(path, "records", fields=["inner", "n", "last"], points=[[4], [0]])
    assert got.values == [((4, b"in"), 4, b"l4"), ((0, b"in"), 0, b"l0")] and not got.served
    indices = [random.Random(n).randrange(len(TEXTS)) for n in range(3000)]
    batch = (h5c.Request * len(indices))(
        *(requests := [h5c.request(path, "texts", subscripts=[i]) for i in indices])
    )
    h5c.check(h5c.library().h5c_read_many(client.handle, batch, len(requests)))
    results = [h5c.take_result(done, h5c.as_values) for done in batch]
    assert [each.values for each in results] == [[TEXTS[i].encode()] for i in indices]
    assert not any(each.served for each in results)


@pytest.mark.parametrize("cache_bytes", [0, 1], ids=["default cache", "no cache"])
def test_many_and_large_objects(folder, daemon, cache_bytes):
    path = folder / "others.h5"
    with h5c.Client(daemon.socket, chunk_cache_bytes=cache_bytes) as client:
        for name in ["many", "large"] * 2:
            got = client.values(path, name)
            assert got.values == expected_of(path, name) and not got.served
        got = client.values(path, "virtual")
    assert got.values[1::2] == expected_of(path, "many")[10:14] and not got.served


def test_what_only_libhdf5_knows_is_served(folder, client):
    path = folder / "others.h5"
    assert client.values(path, "half filled")[2:] == ([b"first", b"none"], False)
    assert client.values(path, "filled")[2:] == ([b"none"] * 2, True)
    assert client.values(path, "nested")[2:] == ([[], []], True)


def test_a_rewritten_string_is_not_taken_from_the_cache(tmp_path, client, settle):
    path = oracle.write(tmp_path / "changing.h5", texts=["before"])
    settle(path)
    assert client.values(path, "texts")[2:] == ([b"before"], False)
    path.write_bytes(path.read_bytes().replace(b"before", b"af\0ter"))
    assert client.values(path, "texts")[2:] == ([b"af"], False)
    assert expected_of(path, "texts") == [b"af"]


@pytest.mark.parametrize("part", ["signature", "version", "size", "address"])
def test_damage_is_left_to_libhdf5(tmp_path, client, part):
    path = oracle.write(tmp_path / "damaged.h5", texts=["one", "two"])
    content = bytearray(path.read_bytes())
    heap = content.index(b"GCOL")
    at, junk = {
        "signature": (heap, b"X"),
        "version": (heap + 4, b"\2"),
        "size": (heap + 8, struct.pack("<Q", 1 << 20)),
        "address": (content.index(struct.pack("<IQ", 3, heap)) + 4, struct.pack("<Q", 1 << 40)),
    }[part]
    content[at:at + len(junk)] = junk
    path.write_bytes(content)
    with fails_with(Status.UNSUPPORTED if part == "version" else Status.CORRUPT, "libhdf5"):
        client.values(path, "texts")
