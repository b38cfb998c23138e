"""A worker that runs short reads in the end, or names the limit. It never blames the file."""

import os
import resource

import h5py
import numpy as np
import pytest

from support import h5c, harness, numbered_files
from support.h5c import Status
from support.harness import MIB, staying_within
from support.oracle import fails_with

FAULTY_FILTER, TELL, USE_STACK, BE_VERY_SLOW = 400, 4, 5, 6  # see tests/stress/faulty_filter.c
PLUGINS = {"HDF5_PLUGIN_PATH": str(harness.BUILD_DIR / "test-plugins")}
SMALL = np.arange(100, dtype="i4")
LARGE = np.arange(20 * MIB, dtype="i4").reshape(-1, 1024)  # two chunks of 40 MiB
STRINGS = [b"%07d" % i * 100 for i in range(100_000)]


def add_virtual(file, n_mappings):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    space = h5py.h5s.create_simple(file["rows"].shape)
    for row in range(n_mappings):
        space.select_hyperslab((row, 0), (1, 4))
        creation.set_virtual(space, b".", b"rows", space)
    h5py.h5d.create(file.id, b"%d" % n_mappings, h5py.h5t.NATIVE_INT32, space, dcpl=creation)


def add_faulty(file, name, fault, values, rows):
    dataset = file.create_dataset(
        name, values.shape, values.dtype, chunks=(rows, *values.shape[1:]),
        allow_unknown_filter=True, compression=FAULTY_FILTER, compression_opts=(fault,),
    )
    for row in range(0, len(values), rows):
        corner = (row, 0)[:values.ndim]
        dataset.id.write_direct_chunk(corner, values[row:row + rows].tobytes())


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("shortage")

    def write():
        with h5py.File(folder / "heavy.h5", "w") as file:
            file["small"] = SMALL
            file["rows"] = np.arange(160_000, dtype="i4").reshape(-1, 4)
            for n_mappings in (4000,) if harness.sanitizer_runtime() else (4000, 10_000, 40_000):
                add_virtual(file, n_mappings)
            add_faulty(file, "large", TELL, LARGE, len(LARGE) // 2)
            add_faulty(file, "slow", BE_VERY_SLOW, SMALL[:1], 1)
            add_faulty(file, "deep", USE_STACK, SMALL, len(SMALL))
            file.create_dataset(
                "strings", data=STRINGS, dtype=h5py.string_dtype("ascii"), chunks=len(STRINGS)
            )

    harness.Child(write).result()  # or this process would stay a gigabyte large
    numbered_files.make(folder, 2500)
    settle(folder)
    yield folder / "heavy.h5"
    (folder / "heavy.h5").unlink()


@pytest.fixture
def start(start_daemon):
    """start(*options, **limits), with limits such as AS=(soft, hard), or one value for both."""
    started = []

    def start_with(*options, **limits):
        def set_limits():
            for name, limit in limits.items():
                pair = limit if isinstance(limit, tuple) else (limit, limit)
                resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), pair)

        started.append(start_daemon(*options, env={**os.environ, **PLUGINS}, preexec_fn=set_limits))
        return started[-1]

    yield start_with
    for daemon in started:
        assert "set aside" not in daemon.log and "Segmentation" not in daemon.log


def check_row(client, path, name):
    assert client.read(path, name, start=[7, 0], count=[1, 4]).tolist() == [[28, 29, 30, 31]]


def check_small(client, path):
    assert client.read(path, "small", served=True).tolist() == SMALL.tolist()


def decodings(daemon):
    return daemon.log.count("a chunk is decoded")


def test_forty_thousand_mappings_fit_in_the_default_memory(unsanitized, path, start):
    daemon = start("--workers", 4)
    with staying_within(daemon, 1024 * MIB), h5c.Client(daemon.socket) as client:
        check_row(client, path, "40000")


def test_a_refused_read_may_be_repeated(unsanitized, path, start):
    daemon = start("--memory", "128M", "--workers", 2)
    with staying_within(daemon, 128 * MIB), h5c.Client(daemon.socket) as client:
        for _ in range(8):
            with fails_with(Status.LIMIT, path, "--memory"):
                check_row(client, path, "10000")
        assert daemon.stats()["worker_restarts"] >= 8
        check_row(client, path, "4000")


def test_the_rest_of_a_batch_is_not_refused(unsanitized, path, start):
    with h5c.Client(start("--memory", "128M").socket) as client:
        results = client.read_many([h5c.request(path, name) for name in ("small", "10000", "rows")])
    assert results[1].status == Status.LIMIT
    assert (results[0].tolist(), results[2][-1, -1]) == (SMALL.tolist(), 159_999)


@pytest.mark.parametrize("workers", [1, 4])
def test_idle_files_give_way(unsanitized, path, start, workers):
    daemon = start("--memory", "144M", "--workers", workers)
    idle = sorted(map(str, path.parent.glob("0*.h5")))
    with staying_within(daemon, 144 * MIB):
        for _ in range(2):
            with h5c.Client(daemon.socket) as client:
                numbered_files.check_batch(client, idle)
                assert daemon.pss() > 60 * MIB  # and the mappings take 75
                check_row(client, path, "4000")
            daemon.ctl("evict", "--all")


def test_a_chunk_is_read_in_the_largest_parts_that_fit(unsanitized, path, start):
    daemon = start("--memory", "96M", "--workers", 2)
    with staying_within(daemon, 96 * MIB), h5c.Client(daemon.socket) as client:
        assert np.array_equal(client.read(path, "large"), LARGE)
    assert 2 < decodings(daemon) <= 10


def test_a_chunk_that_cannot_fit_is_soon_refused(unsanitized, path, start):
    daemon = start("--memory", "48M", "--workers", 1)
    with h5c.Client(daemon.socket) as client, fails_with(Status.LIMIT, "--memory"):
        client.read(path, "large")
    assert daemon.stats()["worker_restarts"] <= 10


def test_scattered_rows_decode_each_chunk_once(path, start):
    daemon = start()
    rows = [n * n for n in range(140)]
    with h5c.Client(daemon.socket) as client:
        got = client.read(path, "large", indices=rows, start=[0, 0], count=LARGE.shape)
    assert np.array_equal(got, LARGE[rows])
    assert decodings(daemon) == 2


@pytest.mark.parametrize("selection, expected", [
    ({}, STRINGS),
    ({"start": [1], "count": [33_333], "stride": [3]}, STRINGS[1::3]),
    ({"start": [0], "count": [1], "indices": [n for n in range(90_000) if n % 9000]},
     [string for n, string in enumerate(STRINGS[:90_000]) if n % 9000]),
], ids=["all", "strided", "runs"])
def test_strings_too_heavy_for_one_answer(path, client, selection, expected):
    assert client.values(path, "strings", **selection).values == expected


def test_points_too_heavy_for_one_answer(tmp_path, client):
    strings = [bytes([65 + n]) * 3 * MIB for n in range(7)]
    with h5py.File(tmp_path / "long.h5", "w") as file:
        file.create_dataset("x", data=strings, dtype=h5py.string_dtype("ascii"))
    order = [6, 0, 3, 5, 1, 2, 4]
    got = client.values(tmp_path / "long.h5", "x", points=[[n] for n in order]).values
    assert got == [strings[n] for n in order]


@pytest.mark.parametrize("limit, value, name, option", [
    ("AS", 300 * MIB, "40000", "-v"),
    ("DATA", 100 * MIB, "10000", "-d"),
    ("CPU", 1, "slow", "-t"),
    ("STACK", MIB, "deep", "-s"),
])
def test_a_hard_limit_is_named(unsanitized, path, start, limit, value, name, option):
    with h5c.Client(start("--workers", 1, **{limit: value}).socket) as client:
        with fails_with(Status.LIMIT, path, f"ulimit {option}"):
            client.read(path, name)
        check_small(client, path)


def test_soft_limits_are_lifted(unsanitized, path, start):
    soft = {"AS": 200 * MIB, "DATA": 100 * MIB, "STACK": MIB, "FSIZE": 0}
    daemon = start(**{name: (value, resource.RLIM_INFINITY) for name, value in soft.items()})
    with h5c.Client(daemon.socket) as client:
        check_row(client, path, "10000")
        assert client.read(path, "deep").tolist() == SMALL.tolist()


def test_open_files_that_use_up_the_addresses_fail_no_read(unsanitized, path, start):
    daemon = start("--workers", 2, AS=300 * MIB)
    with h5c.Client(daemon.socket) as client:
        numbered_files.check_each(client, sorted(map(str, path.parent.glob("0*.h5"))))
    assert "ulimit -v" in daemon.log


def test_results_get_past_a_limit_on_file_size(path, start):
    with h5c.Client(start(FSIZE=200_000).socket) as client:
        assert client.read(path, "rows", served=True).ravel().tolist() == list(range(160_000))
        top = client.read(path, "large", start=[0, 0], count=[2000, 1024])
    assert np.array_equal(top, LARGE[:2000])


def test_a_limit_on_file_size_that_allows_no_segment_is_named(no_socket_named):
    def connect():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        with fails_with(Status.NO_DAEMON, "ulimit -f"):
            h5c.Client()

    harness.Child(connect).result()
