"""h5c_read_many gives what single reads give, in the caller's order."""

import os
import random
import re
import resource
import time

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5t

from support import h5c, harness, numbered_files, oracle
from support.h5c import Status
from support.random_datasets import RandomDataset, random_selections

GRID = np.arange(1200, dtype="i4").reshape(30, 40)
KINDS = ["contiguous", "compact", "chunked", "gzip", "served", "swapped", "unwritten", "large"]
N_MEMBERS = 3000
SEEDS = range(3)


def write_mixed(path):
    with h5py.File(path, "w") as file:
        file["contiguous"] = GRID
        compact = h5p.create(h5p.DATASET_CREATE)
        compact.set_layout(h5d.COMPACT)
        oracle.create(file, "compact", h5t.NATIVE_INT32, GRID.shape, compact)[...] = GRID + 1
        file.create_dataset("chunked", data=GRID + 2, chunks=(7, 9))
        file.create_dataset("gzip", data=GRID + 3, chunks=(7, 9), compression="gzip", shuffle=True)
        file.create_dataset("served", data=GRID + 4, chunks=(7, 9), scaleoffset=0)
        file["swapped"] = (GRID + 5).astype(">f8")
        file.create_dataset("unwritten", GRID.shape, "i2", fillvalue=6)
        file["large"] = np.arange(3_000_000, dtype="i4").reshape(-1, 1000)
        file["soft"] = h5py.SoftLink("/gzip")
        file["external"] = h5py.ExternalLink("other.h5", "/data")
        file["dangling"] = h5py.SoftLink("/nowhere")
        layout = h5py.VirtualLayout(GRID.shape, "i4")
        layout[...] = h5py.VirtualSource("other.h5", "data", GRID.shape)
        file.create_virtual_dataset("virtual", layout)


def member(number):
    return np.arange(number, number + 1 + number % 7)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("batch")
    write_mixed(folder / "mixed.h5")
    oracle.write(folder / "other.h5", data=GRID + 7)
    for name, base in [("replaced", 0), ("replacement", 1000)]:
        oracle.write(folder / f"{name}.h5", **{f"m{i}": member(base + i) for i in range(200)})
    oracle.write(folder / "container.h5", **{f"m{i}": member(i) for i in range(N_MEMBERS)})
    numbered_files.make(folder, 2000)
    (folder / "text.h5").write_text("not HDF5\n" * 100)
    for seed in SEEDS:
        rng = random.Random(seed)
        with h5py.File(folder / f"random{seed}.h5", "w", libver=rng.choice([None, "latest"])) as f:
            for number in range(25):
                RandomDataset(rng, f, f"d{number}")
    settle(folder)
    return folder


def check_against_libhdf5(client, path, items):
    """Each item is a name and the options of a request."""
    results = client.read_many([h5c.request(path, name, **options) for name, options in items])
    with h5py.File(path) as file:
        for (name, options), result in zip(items, results):
            oracle.assert_same(result, oracle.read(file[name], **options), f"{name} {options}")


def test_an_empty_batch(client):
    assert client.read_many([]) == []


def test_kinds_of_storage_mix_in_any_order(folder, client):
    selections = [{}, {"start": [3, 5], "stride": [2, 3]}, {"points": [[29, 1], [0, 39], [29, 1]]}]
    items = [(name, selection) for name in KINDS for selection in selections]
    for seed in range(3):
        random.Random(seed).shuffle(items)
        check_against_libhdf5(client, folder / "mixed.h5", items)


def test_links_and_virtual_datasets(folder, client):
    names = ["external", "soft", "contiguous", "virtual", "external"]
    for _ in range(2):
        check_against_libhdf5(client, folder / "mixed.h5", [(name, {}) for name in names])


def test_each_item_has_its_own_conversion(folder, client):
    items = [(name, {"dtype": dtype}) for dtype in ["u1", "f4", "i8", None] for name in KINDS[:-1]]
    check_against_libhdf5(client, folder / "mixed.h5", items)


def test_duplicates_and_overlaps_each_get_their_bytes(folder, client):
    selections = [{}, {}, {"start": [10, 0]}, {"count": [20, 40]}, {}]
    items = [(name, selection) for selection in selections for name in KINDS[:-1]]
    check_against_libhdf5(client, folder / "mixed.h5", items)


def test_a_bad_item_fails_alone_wherever_it_stands(folder, client):
    path = folder / "mixed.h5"
    small = np.zeros(3, "i4")
    bad = [
        (Status.NO_FILE, folder / "absent.h5", "contiguous", {}),
        (Status.NOT_HDF5, folder / "text.h5", "contiguous", {}),
        (Status.NO_DATASET, path, "absent", {}),
        (Status.NO_DATASET, path, "dangling", {}),
        (Status.RANGE, path, "gzip", {"start": [30, 0], "count": [1, 1]}),
        (Status.BUFFER, path, "contiguous", {"out": small}),
        (Status.INVALID, path, "chunked", {"stride": [0, 1]}),
    ]
    for status, file, name, options in bad:
        for place in range(4):
            requests = [h5c.request(path, good) for good in ["contiguous", "chunked", "gzip"]]
            requests.insert(place, h5c.request(file, name, **options))
            results = client.read_many(requests)
            error = results.pop(place)
            assert error.status == status
            assert file.name in error.message and name in error.message
            for result, added in zip(results, [0, 2, 3]):
                oracle.assert_same(result, GRID + added)
    assert not small.any()


def test_thousands_of_items_in_one_file(folder, daemon, client):
    numbers = random.Random(1).choices(range(N_MEMBERS + 50), k=5000)
    for _ in range(2):
        results = client.read_many([h5c.request(folder / "container.h5", f"m{n}") for n in numbers])
        for number, result in zip(numbers, results):
            if number < N_MEMBERS:
                assert result.tolist() == member(number).tolist()
            else:
                assert result.status == Status.NO_DATASET and f"m{number}" in result.message
    assert daemon.stats()["file_misses"] <= len(daemon.worker_pids())


@pytest.mark.parametrize("n_descriptors", [32, 256])
def test_thousands_of_files_under_a_low_descriptor_limit(folder, daemon, n_descriptors):
    paths = sorted(map(str, folder.glob("[0-9]*.h5")))
    random.Random(2).shuffle(paths)

    def read():
        limit = len(os.listdir("/proc/self/fd")) + n_descriptors
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        with h5c.Client(daemon.socket) as client:
            numbered_files.check_batch(client, paths, "a")
            numbered_files.check_batch(client, paths + paths[:100], "b")
        return len(paths)

    assert harness.Child(read).result() == 2000


def test_a_file_replaced_between_batches(folder, client):
    path = folder / "replaced.h5"
    items = [(f"m{i}", {}) for i in range(200)]
    check_against_libhdf5(client, path, items)
    (folder / "replacement.h5").rename(path)
    check_against_libhdf5(client, path, items)
    path.unlink()
    results = client.read_many([h5c.request(path, name) for name, _ in items])
    assert {result.status for result in results} == {Status.NO_FILE}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_batch_equals_single_reads(folder, daemon, client, seed):
    rng, items = random.Random(seed), []
    for path in sorted(folder.glob("random*.h5")):
        with h5py.File(path) as file:
            for name, dataset in file.items():
                for selection in random_selections(rng, dataset.shape):
                    dtype = rng.choice([None, None, "f8", "i2"])
                    options = dict(selection, dtype=dtype, served=rng.random() < 0.1)
                    items.append((path, name, options))
        items += [(path, "absent", {}), (path, "d0", {"start": [1000] * 6})]
    items = rng.choices(items, k=400)
    requests = [h5c.request(path, name, **options) for path, name, options in items]
    batches = [client.read_many(requests) for _ in range(2)]
    with h5c.Client(daemon.socket) as single:
        for (path, name, options), *results in zip(items, *batches):
            try:
                expected = single.read(path, name, **options)
            except h5c.Error as error:
                assert [str(result) for result in results] == [str(error)] * 2
                continue
            for result in results:
                oracle.assert_same(result, expected, f"{path.name} {name} {options}")


@pytest.mark.parametrize("state", ["settled", "live"])
def test_rows_of_one_dataset_share_their_questions_and_chunks(
        tmp_path, start_daemon, settle, state):
    def bytes_read():
        return int(re.search(r"rchar: (\d+)", harness.read_proc("self", "io"))[1])

    daemon = start_daemon("--chunk-cache", "off")  # whose hits would count as bytes read too
    values, path = np.random.default_rng(0).integers(0, 99, (1024, 256)), tmp_path / "rows.h5"
    with h5py.File(path, "w") as file:
        data = file.create_dataset("data", data=values, chunks=(256, 256), compression="gzip")
        data.attrs["unit"] = 7
    settle(path) if state == "settled" else time.sleep(0.05)
    rows = np.random.default_rng(1).permutation(1024)[:512]
    requests = [h5c.request(path, "data", subscripts=[row]) for row in rows]
    requests += [h5c.request(path, "data", attribute="unit") for _ in range(50)]
    with h5c.Client(daemon.socket) as client:
        before = bytes_read()
        got = client.read_many(requests)
        assert bytes_read() - before < 1.5 * path.stat().st_size
    assert np.array_equal(got[:512], values[rows]) and got[512:] == [7] * 50
    stats = daemon.stats()
    assert stats["layout_hits"] + stats["layout_misses"] == (2 if state == "settled" else 3)
