"""Direct reads, served reads and H5Dread agree on random datasets.

H5C_TEST_SEED draws other datasets.
"""

import collections
import itertools
import random

import h5py
import numpy as np
import pytest

from support import h5c, oracle
from support.harness import SEED
from support.random_datasets import DIRECT_FILTERS, SERVED_FILTERS, RandomDataset, random_selections

FORMATS = [("earliest", 0), ("earliest", 512), ("latest", 0), ("latest", 2048)]
DATASETS_PER_FILE = 150


@pytest.fixture(scope="module")
def files(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("random")
    made = {}
    for libver, user_block in FORMATS:
        rng = random.Random(f"{SEED} {libver} {user_block}")
        path = folder / f"{libver}-{user_block}.h5"
        with h5py.File(path, "w", libver=libver, userblock_size=user_block) as file:
            datasets = [RandomDataset(rng, file, f"d{n}") for n in range(DATASETS_PER_FILE)]
        made[libver, user_block] = path, datasets
    settle(folder)
    return made


def test_the_generator_covers_every_kind_of_dataset(files):
    drawn = set().union(*(each.traits for _, datasets in files.values() for each in datasets))
    wanted = {
        *oracle.CHUNK_INDEXES,
        *SERVED_FILTERS,
        *(" then ".join(pair) for pair in itertools.permutations(DIRECT_FILTERS, 2)),
        *(f"rank {rank}" for rank in range(6)),
        *(dtype.newbyteorder(order).str for dtype in h5c.NUMBER_TYPES[:-1] for order in "<>"),
        *(f"{storage}, never written" for storage in ["contiguous", "compact", "chunked"]),
        np.dtype(np.longdouble).str,
        "fill value",
        "missing chunks",
        "raw edge chunks",
        "several pages of chunks",
        "skipped filters",
    }
    assert wanted - drawn == set()


def may_be_doubtful(stored, wanted):
    """Whether the library may leave a conversion to libhdf5, depending on the values."""
    if stored.newbyteorder("=") == wanted:
        return False
    # Some releases of libhdf5 take a change of both sign and byte order for a mere swap.
    is_swap = not stored.isnative and stored.itemsize == wanted.itemsize
    return is_swap or "f" in (stored.kind, wanted.kind)


def check_read(client, path, dataset, reference, options):
    """Reads by default and by force of the daemon. Returns whether each of the two was served."""
    expected = oracle.read(reference, **options)
    context = f"{dataset} {options}"
    default = h5c.request(path, dataset.name, **options)
    oracle.assert_same(client.submit(default), expected, context)
    forced = h5c.request(path, dataset.name, served=True, **options)
    oracle.assert_same(client.submit(forced), expected, f"served {context}")
    assert forced.served, context
    if not (dataset.reads_directly and may_be_doubtful(dataset.dtype, expected.dtype)):
        assert default.served != dataset.reads_directly, context
    return default.served, forced.served


@pytest.mark.parametrize("libver, user_block", FORMATS)
def test_both_paths_equal_libhdf5(files, daemon, client, libver, user_block):
    path, datasets = files[libver, user_block]
    rng = random.Random(SEED)
    served = collections.Counter()
    with h5py.File(path, "r") as file:
        for dataset in datasets:
            for selection in random_selections(rng, dataset.shape):
                for options in selection, {**selection, "dtype": rng.choice(h5c.NUMBER_TYPES)}:
                    served.update(check_read(client, path, dataset, file[dataset.name], options))
    stats = daemon.stats()
    assert (stats["direct_reads"], stats["served_reads"]) == (served[False], served[True])
    assert stats["reads"] == served[False] + served[True]
    # A served read in several pieces may spread over the workers.
    assert 1 <= stats["file_misses"] <= stats["workers"] and stats["worker_restarts"] == 0


@pytest.mark.parametrize("layout_cache_bytes", [0, 4096], ids=["default cache", "tiny cache"])
def test_a_shuffled_batch_equals_libhdf5(files, daemon, layout_cache_bytes):
    rng = random.Random(SEED)
    cases = []
    for path, datasets in files.values():
        with h5py.File(path, "r") as file:
            for dataset in datasets:
                selection = rng.choice(random_selections(rng, dataset.shape))
                request = h5c.request(path, dataset.name, served=rng.random() < 0.2, **selection)
                cases.append((request, oracle.read(file[dataset.name], **selection), dataset))
    rng.shuffle(cases)
    with h5c.Client(daemon.socket, layout_cache_bytes=layout_cache_bytes) as client:
        for _ in "cold", "warm":
            results = client.read_many([request for request, _, _ in cases])
            for result, (_, expected, dataset) in zip(results, cases):
                oracle.assert_same(result, expected, dataset)


def test_descriptions_equal_libhdf5(files, client):
    path, datasets = files[FORMATS[-1]]
    storages = {"contiguous": h5c.CONTIGUOUS, "compact": h5c.COMPACT, "chunked": h5c.CHUNKED}
    with h5py.File(path, "r") as file:
        for dataset in datasets:
            reference = file[dataset.name]
            dcpl = reference.id.get_create_plist()
            filters = [dcpl.get_filter(n) for n in range(dcpl.get_nfilters())]
            found = client.describe(path, dataset.name)
            assert (found.pop("served_because") is None) == dataset.reads_directly, dataset
            # h5py shows only the first 16 parameters of a filter.
            found["filters"] = [(number, values[:16]) for number, values in found["filters"]]
            assert found["type"].dtype == dataset.dtype, dataset
            expected = {
                "shape": dataset.shape,
                "max_shape": tuple(size or h5c.UNLIMITED for size in reference.maxshape),
                "storage": next(storages[name] for name in dataset.traits & set(storages)),
                "chunks": reference.chunks,
                "filters": [(number, list(values[:16])) for number, _, values, _ in filters],
            }
            assert {key: found[key] for key in expected} == expected, dataset
