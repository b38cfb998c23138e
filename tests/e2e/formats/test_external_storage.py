"""Datasets whose bytes lie in other files."""

import os
import random

import h5py
import numpy as np
import pytest
from h5py import h5f, h5p, h5t

from support import comparison, h5c, oracle, random_types
from support.h5c import Status
from support.harness import SEED
from support.oracle import fails_with

GRID = np.arange(1, 61, dtype=">i4").reshape(6, 10)
# Name, offset and size. They are cut within elements, and come back to the first file.
STRETCHES = [("a.raw", 3, 50), ("b é.raw", 0, 1), ("a.raw", 100, 99), ("c.raw", 7, h5f.UNLIMITED)]


@pytest.fixture
def path(tmp_path, daemon, monkeypatch):
    """Only the reader is in the folder, since the daemon has started elsewhere."""
    monkeypatch.chdir(tmp_path)
    with h5py.File("main.h5", "w") as file:
        file.create_dataset("grid", data=GRID, external=STRETCHES)
    return tmp_path / "main.h5"


def test_stretches_cut_within_elements(path, daemon, client):
    assert comparison.assert_file_agrees(client, path)["datasets"] == 1
    assert client.describe(path, "grid")["n_sources"] == len(STRETCHES)
    assert daemon.stats()["served_reads"] == 0
    for served in False, True:
        oracle.assert_same(client.read(path, "grid", dtype="f8", served=served), GRID.astype("f8"))


def test_short_files_read_as_zeros(path, client):
    os.truncate("a.raw", 121)
    os.truncate("c.raw", 0)
    comparison.assert_file_agrees(client, path)
    assert not client.read(path, "grid")[2:].any()


def test_a_missing_file_fails_only_when_touched(path, client):
    os.unlink("c.raw")
    assert client.read(path, "grid", count=[3, 10]).tolist() == GRID[:3].tolist()
    with fails_with(Status.NO_FILE, path, "grid", "c.raw"):
        client.read(path, "grid")
    os.mkfifo("c.raw")
    with pytest.raises(h5c.Error, match="c.raw.*pipe"):
        client.read(path, "grid")


def test_a_changed_file_is_seen(path, client):
    assert client.read(path, "grid")[0, 0] == 1
    with open("a.raw", "r+b") as raw:
        raw.write(bytes(6) + b"\x09")
    assert client.read(path, "grid")[0, 0] == 9


@pytest.mark.parametrize("prefix", ["${ORIGIN}", "..", "{}/"])
def test_the_prefix_and_the_folder_are_the_readers(path, client, monkeypatch, prefix):
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    with fails_with(Status.NO_FILE, "a.raw"):
        client.read(path, "grid")
    monkeypatch.setenv("HDF5_EXTFILE_PREFIX", prefix.replace("{}", str(path.parent)))
    assert client.read(path, "grid").tolist() == oracle.read_afresh(path, "grid") == GRID.tolist()


def test_an_empty_prefix_is_none(path, client, monkeypatch):
    monkeypatch.setenv("HDF5_EXTFILE_PREFIX", "")
    assert client.read(path, "grid").tolist() == GRID.tolist()


def test_every_kind_of_type(path, client):
    rng = random.Random(SEED)
    odd = h5t.STD_I32BE.copy()
    odd.set_precision(17)
    odd.set_offset(3)
    kinds = [odd, h5t.STD_REF_OBJ, h5t.array_create(odd, (2,))]
    kinds += [h5t.vlen_create(odd), h5t.STD_REF_DSETREG]
    kinds += [random_types.random_type(rng, is_plain=n % 2) for n in range(30)]
    # From 1.14.4, libhdf5 refuses numbers that are mostly padding unless headers have checksums.
    with h5py.File("types.h5", "w", libver="latest") as file:
        writer = random_types.Writer(rng, file)
        for n, kind in enumerate(kinds):
            dcpl = h5p.create(h5p.DATASET_CREATE)
            for name, *stretch in (f"{n}.head", 1, 5), (f"{n}.tail", 0, h5f.UNLIMITED):
                path.with_name(name).touch()  # libhdf5 reads compounds before it writes them
                dcpl.set_external(name.encode(), *stretch)
            writer.dataset(f"d{n}", kind, [(3, 4), (5,), ()][n % 3], dcpl)
    assert comparison.assert_file_agrees(client, "types.h5")["datasets"] == len(kinds) + 1
    with h5py.File("types.h5", "r") as file:
        oracle.assert_same(client.read("types.h5", "d0", dtype="f4"), oracle.read(file["d0"], "f4"))


def write_words(words, stretches):
    for name, *_ in stretches:
        open(name, "ab").close()
    with h5py.File("words.h5", "w") as file:
        file.create_dataset("words", data=words, dtype=h5py.string_dtype(), external=stretches)


def test_variable_length_data(path, client):
    words = [b"word %d" % n * (n % 3) for n in range(700)]
    head = [("w.raw", 40, 3), ("x.raw", 41, 6), ("w.raw", 1, 30)]
    write_words(words, [*head, ("y.raw", 1 << 33, h5f.UNLIMITED)])
    assert client.values("words.h5", "words").values == words
    picked = client.values("words.h5", "words", points=[[5], [1], [5]])
    assert picked.values == [words[n] for n in (5, 1, 5)]


def test_more_variable_length_data_than_one_reply_holds(path, client):
    words = [bytes([65 + n]) * (1 << 20) for n in range(18)]
    write_words(words, [("w.raw", 0, h5f.UNLIMITED)])
    assert client.values("words.h5", "words").values == words


def test_more_than_one_stage(path, client):
    large = np.arange(400_000, dtype="f4").reshape(2000, 200)
    with h5py.File("large.h5", "w") as file:
        stretches = [(f"{n}.raw", n, 400_001) for n in range(4)]
        file.create_dataset("large", data=large, external=stretches)
    oracle.assert_same(client.read("large.h5", "large"), large)
    columns = client.read("large.h5", "large", start=[1, 7], stride=[1, 50])
    oracle.assert_same(columns, large[1:, 7::50])
