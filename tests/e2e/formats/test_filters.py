"""Filters beyond libhdf5's own: those that the reader decodes, and those that are served."""

import ctypes
import itertools
import os
import random
import struct

import h5py
import hdf5plugin  # noqa: F401  (registers its plugins)
import numpy as np
import pytest
from h5py import h5p, h5t, h5z

from support import filter_streams, h5c, oracle
from support.filter_streams import (
    BITSHUFFLE, BLOSC, BZIP2, FLETCHER32, LZ4, LZF, PLAIN, SHUFFLE, WITH_LZ4, WITH_ZSTD, ZFP, ZSTD,
)
from support.h5c import Status

BITSHUFFLES = {"bitshuffle": PLAIN, "bitshuffle lz4": WITH_LZ4, "bitshuffle zstd": WITH_ZSTD}
BLOSC_CODECS = ["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"]
# A filter's number, and the parameters to try it with.
CODECS = {
    "lzf": (LZF, [()]),
    "lz4": (LZ4, [(0,), (100,), (4096,)]),
    "zstd": (ZSTD, [(3,)]),
    **{
        f"blosc {name}": (BLOSC, [(0, 0, 0, 0, 5, shuffle, code) for shuffle in range(3)])
        for code, name in enumerate(BLOSC_CODECS)
    },
    **{
        name: (BITSHUFFLE, [(block_length, compressor) for block_length in (0, 8, 264)])
        for name, compressor in BITSHUFFLES.items()
    },
}
COMPRESSORS = [name for name in CODECS if name != "bitshuffle"]
DTYPES = ["u1", "<u2", "V3", ">u4", "<u8", "V16", "V100"]
LENGTHS = [1, 7, 8, 61, 1000, 9001]
RAMP = np.arange(5003, dtype="u4") // 7


def sample(rng, dtype, length, compressible):
    size = length * np.dtype(dtype).itemsize
    data = rng.integers(0, 256, size, np.uint8)
    return (data[:size // 50 + 1].repeat(50)[:size] if compressible else data).view(dtype)


def create(group, name, values, pipeline):
    """A dataset of one chunk, not yet written. A filter is a number and its parameters."""
    dcpl = h5p.create(h5p.DATASET_CREATE)
    dcpl.set_chunk(values.shape)
    for number, parameters in pipeline:
        if number == BITSHUFFLE and not h5z.filter_avail(number):
            parameters = (0, 4, values.itemsize, *parameters)  # as its plugin would
        dcpl.set_filter(number, h5z.FLAG_OPTIONAL, parameters)
    return oracle.create(group, name, h5t.py_create(values.dtype), values.shape, dcpl)


def store(group, name, values, pipeline):
    """Through libhdf5 if it has the plugins, and else through the tests' own encoders."""
    dataset = create(group, name, values, pipeline)
    if all(h5z.filter_avail(number) for number, _ in pipeline):
        dataset[...] = values
        dataset.flush()
        return dataset
    data, skipped, dcpl = values.tobytes(), 0, dataset.id.get_create_plist()
    for index in range(len(pipeline)):
        number, _, parameters, _ = dcpl.get_filter(index)
        if number == SHUFFLE:
            parameters = [values.itemsize]
        if number == BITSHUFFLE and len(data) % values.itemsize:
            skipped |= 1 << index
        else:
            data = filter_streams.apply(number, parameters, data)
    dataset.id.write_direct_chunk((0,), data, skipped)
    return dataset


def usual(codec):
    number, choices = CODECS[codec]
    return [(number, choices[0])]


def chunk_of(values, pipeline):
    with h5py.File("memory", "w", driver="core", backing_store=False) as file:
        skipped, chunk = store(file, "x", values, pipeline).id.read_direct_chunk((0,))
    assert not skipped
    return bytes(chunk)


def write_chunks(path, pipeline, chunks):
    """A dataset like RAMP for each chunk, named by its position."""
    with h5py.File(path, "w") as file:
        for index, chunk in enumerate(chunks):
            create(file, str(index), RAMP, pipeline).id.write_direct_chunk((0,), chunk)
    return path


def as_bytes(done):
    return ctypes.string_at(done.buffer, done.size)


def assert_direct(client, daemon, path, expected):
    for name, values in expected.items():
        native = values.astype(values.dtype.newbyteorder("="))
        assert client.submit(h5c.request(path, name), as_bytes) == native.tobytes(), name
    stats = daemon.stats()
    assert (stats["direct_reads"], stats["served_reads"]) == (len(expected), 0)


@pytest.mark.parametrize("codec", CODECS)
def test_sizes_widths_and_blocks(codec, tmp_path, client, daemon):
    number, choices = CODECS[codec]
    rng, expected = np.random.default_rng(number), {}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for parameters, *kind in itertools.product(choices, DTYPES, LENGTHS, [True, False]):
            name = f"{parameters} {kind}"
            expected[name] = sample(rng, *kind)
            store(file, name, expected[name], [(number, parameters)])
    assert_direct(client, daemon, tmp_path / "a.h5", expected)


@pytest.mark.parametrize("codec", CODECS)
def test_with_shuffle_and_checksum_in_any_order(codec, tmp_path, client, daemon):
    rng, expected = np.random.default_rng(1), {}
    orders = itertools.permutations([*usual(codec), (SHUFFLE, ()), (FLETCHER32, ())])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for pipeline, *kind in itertools.product(orders, ["u2", "u4"], [3001], [True, False]):
            name = f"{pipeline} {kind}"
            expected[name] = sample(rng, *kind)
            store(file, name, expected[name], pipeline)
    assert_direct(client, daemon, tmp_path / "a.h5", expected)


def test_blocks_so_small_that_the_stream_grows(tmp_path, client, daemon):
    values = sample(np.random.default_rng(2), "u1", 100_000, compressible=False)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        store(file, "x", values, [(BITSHUFFLE, (8, WITH_ZSTD)), (ZSTD, (1,))])
    assert_direct(client, daemon, tmp_path / "a.h5", {"x": values})


@pytest.mark.parametrize("number", [LZF, BLOSC, LZ4])
def test_selections_across_many_chunks(number, tmp_path, client):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset(
            "x", data=np.arange(900 * 700, dtype=">i4").reshape(900, 700) // 5, chunks=(64, 50),
            compression="lzf" if number == LZF else number,
        )
        selections = [{}, {"start": [3, 9], "stride": [7, 2]}, {"points": [[899, 699], [0, 51]]}]
        expected = [oracle.read(dataset, "f8", **selection) for selection in selections]
    for selection, values in zip(selections, expected):
        oracle.assert_same(client.read(tmp_path / "a.h5", "x", dtype="f8", **selection), values)


@pytest.mark.parametrize("codec", ["zstd", *BITSHUFFLES])
def test_the_tests_encoders_agree_with_the_plugins(codec, tmp_path):
    [(number, parameters)] = usual(codec)
    if not h5z.filter_avail(number):
        pytest.skip("no plugin for it here; tests/matrix has one")
    chunk = filter_streams.apply(number, (0, 4, RAMP.itemsize, *parameters), RAMP.tobytes())
    with h5py.File(write_chunks(tmp_path / "a.h5", usual(codec), [chunk])) as file:
        oracle.assert_same(file["0"][...], RAMP)


@pytest.mark.parametrize("number", [BZIP2, ZFP])
def test_other_plugins_are_served(number, tmp_path, client, daemon):
    path, values = tmp_path / "a.h5", np.sin(np.arange(4096.0)).reshape(64, 64)
    options = hdf5plugin.BZip2() if number == BZIP2 else hdf5plugin.Zfp(accuracy=0.01)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, chunks=(16, 32), **options)
    with h5py.File(path) as file:
        assert file["x"].id.get_storage_size() != values.nbytes
        oracle.assert_same(client.read(path, "x"), file["x"][...])
    stats = daemon.stats()
    assert (stats["direct_reads"], stats["served_reads"]) == (0, 1)


@pytest.fixture
def without_plugins(start_daemon, tmp_path):
    """A client of a daemon that looks for plugins in an empty folder."""
    (tmp_path / "no plugins").mkdir()
    daemon = start_daemon(env={**os.environ, "HDF5_PLUGIN_PATH": str(tmp_path / "no plugins")})
    with h5c.Client(daemon.socket) as connected:
        yield connected


def test_a_missing_filter_is_named_with_where_the_daemon_looked(tmp_path, without_plugins):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        store(file, "x", RAMP, [(BZIP2, (9,))])
    with oracle.fails_with(Status.FILTER, BZIP2, "bzip2", tmp_path / "no plugins"):
        without_plugins.read(tmp_path / "a.h5", "x")


@pytest.mark.parametrize(
    "offset, byte", [(0, 5), (1, 9), (2, 0x08), (2, 0xE0)],
    ids=["version", "codec version", "flag", "codec"],
)
def test_blosc_from_the_future_is_left_to_libhdf5(offset, byte, tmp_path, without_plugins):
    chunk = bytearray(chunk_of(RAMP, usual("blosc lz4")))
    chunk[offset] = byte
    path = write_chunks(tmp_path / "a.h5", usual("blosc lz4"), [bytes(chunk)])
    with oracle.fails_with(Status.FILTER, BLOSC):
        without_plugins.read(path, "0")


def test_an_unknown_bitshuffle_compressor_is_left_to_libhdf5(tmp_path, without_plugins):
    path = write_chunks(tmp_path / "a.h5", [(BITSHUFFLE, (0, 9))], [RAMP.tobytes()])
    with oracle.fails_with(Status.FILTER, BITSHUFFLE):
        without_plugins.read(path, "0")


def assert_refused(client, tmp_path, pipeline, chunks, *named):
    path = write_chunks(tmp_path / "bad.h5", pipeline, chunks)
    for index in range(len(chunks)):
        with oracle.fails_with(Status.CORRUPT, "chunk 0", *named):
            client.read(path, str(index))


@pytest.mark.parametrize("codec", CODECS)
def test_a_chunk_of_the_wrong_size_is_an_error(codec, tmp_path, client):
    chunks = [chunk_of(np.resize(RAMP, n), usual(codec)) for n in (800, 5002, 5004, 200_000)]
    assert_refused(client, tmp_path, usual(codec), chunks)


@pytest.mark.parametrize("codec", CODECS)
def test_a_chunk_cut_short_is_an_error(codec, tmp_path, client):
    chunk = chunk_of(RAMP, usual(codec))
    ends = [*range(1, 21), len(chunk) // 2, len(chunk) - 1]
    assert_refused(client, tmp_path, usual(codec), [chunk[:end] for end in ends])


@pytest.mark.parametrize("codec", CODECS)
def test_a_failed_checksum_is_an_error(codec, tmp_path, client):
    pipeline = [*usual(codec), (FLETCHER32, ())]
    chunk = bytearray(chunk_of(RAMP, pipeline))
    chunk[len(chunk) // 2] ^= 1
    assert_refused(client, tmp_path, pipeline, [bytes(chunk)], "checksum")


def test_a_failed_zstandard_checksum_is_an_error(tmp_path, client):
    frame = filter_streams.zstd_frame(RAMP.tobytes(), checksum=True)
    assert_refused(client, tmp_path, usual("zstd"), [frame[:-4] + b"oops"], "checksum")


@pytest.mark.parametrize(
    "codec, offset, field",
    [
        *((codec, 0, b"\xff" * 8) for codec in ("lz4", "bitshuffle lz4")),
        *((codec, 12, b"\xff" * 4) for codec in ("lz4", "bitshuffle lz4", "bitshuffle zstd")),
        ("lz4", 8, bytes(4)),
        ("bitshuffle lz4", 8, struct.pack(">I", 12)),
        *(("blosc lz4", offset, b"\xff" * 4) for offset in (4, 8, 12, 16)),
        *(("blosc lz4", offset, bytes(4)) for offset in (4, 8, 12)),
    ],
)
def test_an_impossible_length_is_an_error(codec, offset, field, tmp_path, client):
    chunk = chunk_of(RAMP, usual(codec))
    chunk = chunk[:offset] + field + chunk[offset + len(field):]
    assert_refused(client, tmp_path, usual(codec), [chunk])


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_damage_never_writes_beyond_the_buffer(codec, tmp_path, without_plugins, capfd):
    rng, good, chunks = random.Random(codec), chunk_of(RAMP, usual(codec)), []
    for _ in range(100):
        chunk = bytearray(good)
        for _ in range(rng.randint(1, 4)):
            chunk[rng.randrange(rng.choice([32, len(chunk)]))] = rng.randrange(256)
        chunks.append(bytes(chunk))
    path = write_chunks(tmp_path / "a.h5", usual(codec), chunks)
    guarded = np.full(3 * RAMP.size, 0xA5A5A5A5, RAMP.dtype)
    before, out, after = np.split(guarded, 3)
    statuses = set()
    for index in range(len(chunks)):
        try:
            without_plugins.read(path, str(index), out=out)
        except h5c.Error as error:
            statuses.add(error.status)
    assert {Status.CORRUPT} <= statuses <= {Status.CORRUPT, Status.FILTER}
    assert (before == 0xA5A5A5A5).all() and (after == 0xA5A5A5A5).all()
    assert capfd.readouterr() == ("", "")
