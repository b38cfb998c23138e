"""Virtual datasets. H5C_TEST_SEED draws other random ones."""

import os
import random
import resource

import h5py
import numpy as np
import pytest
from h5py import h5s

from support import comparison, h5c, harness, oracle, random_virtual
from support.h5c import FILL_MISSING, Status
from support.oracle import fails_with
from support.random_virtual import create, slab

N_RANDOM = 120
N_FRAMES, FEW_DESCRIPTORS = 150, 64
NOBODY = 65534
ENDLESS = h5s.UNLIMITED


def frame(n):
    return np.arange(3, dtype="i4") + 10 * n


def write_scan(folder, n_frames):
    """A master file with a source for each row, the way that detectors publish a scan."""
    shape, mappings = (n_frames, 3), []
    for n in range(n_frames):
        oracle.write(folder / f"frame{n}.h5", data=frame(n))
        row = slab(shape, (n, 0), (1, 3))
        mappings.append((row, f"frame{n}.h5", "data", h5s.create_simple((3,))))
    with h5py.File(folder / "scan.h5", "w") as file:
        create(file, "data", shape, mappings)
    return folder / "scan.h5"


def write_random(folder):
    files = [h5py.File(folder / f"{stem}.h5", "w") for stem in ("random", "a", "b")]
    generator = random_virtual.Generator(random.Random(harness.SEED), files[0], files[1:])
    for n in range(N_RANDOM):
        generator.add(f"v{n}")
    for file in files:
        file.close()
    assert generator.traits == {*random_virtual.STYLES, "same file", "other file"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    made = tmp_path_factory.mktemp("virtual")
    write_scan(made, N_FRAMES)
    write_random(made)
    settle(made)
    return made


def test_random_mappings_equal_libhdf5(folder, daemon, client):
    rng, path = random.Random(harness.SEED), folder / "random.h5"
    with h5py.File(path, "r") as file:
        for name in (f"v{n}" for n in range(N_RANDOM)):
            dataset = file[name]
            whole = comparison.read_numbers(dataset.id)
            for selection in comparison.selections(rng, dataset.shape):
                expected = whole.ravel()[comparison.positions(dataset.shape, **selection)]
                for options in {}, {"served": True}, {"flags": FILL_MISSING, "dtype": "i2"}:
                    got = client.read(path, name, **selection, **options)
                    wanted = expected.astype(options.get("dtype", whole.dtype))
                    oracle.assert_same(got, wanted, f"{name} {selection} {options}")


def test_plain_mappings_read_directly(folder, daemon, client):
    path = folder / "scan.h5"
    info = client.describe(path, "data")
    assert (info["storage"], info["n_sources"], info["fill"]) == (h5c.VIRTUAL, N_FRAMES, -1)
    for _ in "cold", "warm":
        got = client.read(path, "data", start=[7, 0], count=[2, 3])
        oracle.assert_same(got, [frame(7), frame(8)])
    stats = daemon.stats()
    assert (stats["direct_reads"], stats["served_reads"], stats["file_misses"]) == (2, 0, 3)


def test_more_sources_than_descriptors(folder, start_daemon):
    def read_by_both_paths():
        resource.setrlimit(resource.RLIMIT_NOFILE, (FEW_DESCRIPTORS, FEW_DESCRIPTORS))
        with h5c.Client(daemon.socket) as client:
            return [client.read(folder / "scan.h5", "data", served=served) for served in (0, 1, 0)]

    daemon = start_daemon("--max-files", 20)
    for got in harness.Child(read_by_both_paths).result():
        oracle.assert_same(got, [frame(n) for n in range(N_FRAMES)])


@pytest.mark.parametrize(
    "spoil, status",
    [
        (os.unlink, Status.NO_FILE),
        (lambda path: oracle.write(path, other=1), Status.NO_DATASET),
        (lambda path: oracle.write(path, **{"data/below": 1}), Status.NO_DATASET),
        (lambda path: path.write_text("text"), Status.NOT_HDF5),
    ],
    ids=["no file", "no dataset", "a group", "not HDF5"],
)
def test_a_missing_source_fails_only_when_touched(tmp_path, client, spoil, status):
    path = write_scan(tmp_path, 3)
    spoil(tmp_path / "frame1.h5")
    assert client.describe(path, "data")["shape"] == (3, 3)
    oracle.assert_same(client.read(path, "data", start=[0, 0], stride=[2, 1]), [frame(0), frame(2)])
    assert client.read(path, "data", points=[[2, 1], [0, 1]]).tolist() == [21, 1]
    for selection in {}, {"points": [[1, 2]]}, {"start": [0, 0], "indices": [2, 1]}:
        with fails_with(status, path, "frame1.h5"):
            client.read(path, "data", **selection)
    filled = client.read(path, "data", dtype="f8", flags=FILL_MISSING)
    assert filled.tolist() == [[0, 1, 2], [-1, -1, -1], [20, 21, 22]]
    oracle.write(tmp_path / "frame1.h5", data=frame(5))
    assert client.read(path, "data")[1].tolist() == [50, 51, 52]


def test_a_source_without_permission(run_dir, daemon):
    run_dir.chmod(0o755)
    path = write_scan(run_dir, 2)

    def read_without_permission():
        with h5c.Client(daemon.socket) as client:
            assert client.read(path, "data")[1, 0] == 10
            (run_dir / "frame1.h5").chmod(0)
            if os.geteuid() == 0:
                os.setuid(NOBODY)
            assert client.read(path, "data", count=[1, 3])[0, 1] == 1
            with fails_with(Status.PERMISSION, "frame1.h5"):
                client.read(path, "data")
            assert client.read(path, "data", flags=FILL_MISSING)[1, 0] == -1

    harness.Child(read_without_permission).result()


def test_a_source_of_another_size_is_an_error(tmp_path, client):
    path = write_scan(tmp_path, 2)
    oracle.write(tmp_path / "frame1.h5", data=[1, 2])
    with fails_with(Status.RANGE, "frame1.h5"):
        client.read(path, "data")


@pytest.mark.parametrize("whole", [True, False], ids=["whole", "hyperslab"])
@pytest.mark.parametrize(
    "planned, written, max_shape, mapped",
    [
        ((6, 4), (2, 4), None, (6, 4)),
        ((6, 4), (0, 4), (None, 4), (6, 4)),
        ((6, 4), (5, 4), (None, 4), (1, 6, 4)),
        ((6, 4), (4, 4), (6, 4), (2, 3, 4)),
        ((6, 4), (6, 2), (None, None), (6, 4)),
        ((6, 4), (6, 2), (6, None), (24,)),
        ((6, 4), (3, 4), None, (24,)),
        ((6, 4), (2, 3), (None, None), (6, 4)),
        ((6, 4), (2, 3), (6, 4), (6, 1, 4)),
    ],
)
def test_an_aborted_scan(tmp_path, client, whole, planned, written, max_shape, mapped):
    path, expected = tmp_path / "main.h5", np.full(planned, -1, "i4")
    present = expected[: written[0], : written[1]]
    present[...] = np.arange(present.size).reshape(written)
    with h5py.File(tmp_path / "short.h5", "w") as file:
        file.create_dataset("data", data=present, maxshape=max_shape)
    source = h5s.create_simple(planned) if whole else slab(planned, (0, 0), planned)
    with h5py.File(path, "w") as file:
        create(file, "data", mapped, [(h5s.create_simple(mapped), "short.h5", "data", source)])
    with fails_with(Status.RANGE, "short.h5"):
        client.read(path, "data")
    for selection in {}, *comparison.selections(random.Random(harness.SEED), mapped):
        wanted = expected.ravel()[comparison.positions(mapped, **selection)]
        for served in False, True:
            got = client.read(path, "data", flags=FILL_MISSING, served=served, **selection)
            oracle.assert_same(got, wanted, selection)
            if (wanted >= 0).all():
                oracle.assert_same(client.read(path, "data", served=served, **selection), wanted)
    everywhere = np.argwhere(np.ones(mapped))
    singles = client.read_many([h5c.request(path, "data", points=[at]) for at in everywhere])
    for got, wanted in zip(singles, expected.flat):
        assert got.status == Status.RANGE if wanted < 0 else got == wanted


@pytest.mark.parametrize("rows", [range(5), [0, 1, 3, 6, 7]], ids=["regular", "irregular"])
def test_a_running_scan_can_be_watched(tmp_path, daemon, client, rows):
    path, target = tmp_path / "main.h5", h5s.create_simple((8, 3))
    target.select_none()
    for row in rows:
        target.select_hyperslab((row, 0), (1, 3), op=h5s.SELECT_OR)
    with h5py.File(path, "w") as file:
        create(file, "data", (8, 3), [(target, "scan.h5", "data", h5s.create_simple((5, 3)))])
    for n in range(1, 5):
        oracle.write(tmp_path / "scan.h5", data=[frame(i) for i in range(n)])
        got = client.read(path, "data", start=[rows[n - 1], 0], count=[1, 3])
        oracle.assert_same(got[0], frame(n - 1))
        with fails_with(Status.RANGE, "scan.h5"):
            client.read(path, "data", start=[rows[n], 0], count=[1, 3])
    assert daemon.ctl("read", path, "data", "1,2").stdout.strip() == "12"


def test_the_last_file_of_an_endless_scan_may_be_short(tmp_path, client):
    target = slab((0, 3), (0, 0), (ENDLESS, 1), (4, 1), (4, 3), (ENDLESS, 3))
    with h5py.File(tmp_path / "main.h5", "w") as file:
        create(file, "data", (0, 3), [(target, "part%b.h5", "data", h5s.create_simple((4, 3)))],
               max_shape=(ENDLESS, 3))
    frames = np.array([frame(n) for n in range(6)])
    oracle.write(tmp_path / "part0.h5", data=frames[:4])
    oracle.write(tmp_path / "part1.h5", data=frames[4:])
    oracle.assert_same(client.read(tmp_path / "main.h5", "data", count=[6, 3]), frames)
    with fails_with(Status.RANGE, "part1.h5"):
        client.read(tmp_path / "main.h5", "data", count=[7, 3])


def test_a_source_with_other_rows_is_not_taken_for_a_short_one(tmp_path, client):
    oracle.write(tmp_path / "other.h5", data=np.ones((4, 2)))
    whole = h5s.create_simple((4, 3))
    with h5py.File(tmp_path / "main.h5", "w") as file:
        create(file, "data", (4, 3), [(whole, "other.h5", "data", whole)])
    with fails_with(Status.RANGE, "other.h5"):
        client.read(tmp_path / "main.h5", "data", flags=FILL_MISSING)


def test_a_dataset_that_is_its_own_source(tmp_path, client):
    with h5py.File(tmp_path / "loop.h5", "w") as file:
        whole = h5s.create_simple((3,))
        create(file, "data", (3,), [(whole, ".", "data", whole)])
    with fails_with(Status.LIMIT, "loop"):
        client.read(tmp_path / "loop.h5", "data")


def test_other_types_scalars_and_odd_names(tmp_path, client):
    record = np.dtype([("a", "i2"), ("b", ">f8")])
    swapped = np.array([(0.5, 1), (1.5, 2)], [("b", "f4"), ("a", ">i4")])
    oracle.write(tmp_path / "100%.h5", records=swapped, words=["one", "two"], scalar=7)
    oracle.write(tmp_path / "link.h5", far=h5py.ExternalLink("100%.h5", "/"))
    pair, scalar = h5s.create_simple((2,)), h5s.create(h5s.SCALAR)
    ends = slab((3,), (0,), (2,), (2,))
    with h5py.File(tmp_path / "main.h5", "w") as file:
        create(file, "records", (3,), [(ends, "100%%.h5", "records", pair)], record, (8, 9))
        text = h5py.string_dtype()
        create(file, "words", (3,), [(ends, "link.h5", "far/words", pair)], text, fill=None)
        create(file, "scalar", (), [(scalar, "100%%.h5", "scalar", scalar)])
        create(file, "unmapped", (2, 2), [])
    path = tmp_path / "main.h5"
    assert client.values(path, "records").values == [(1, 0.5), (8, 9), (2, 1.5)]
    assert client.values(path, "records", fields=["b"]).values == [(0.5,), (9,), (1.5,)]
    assert client.values(path, "words").values == [b"one", b"", b"two"]
    assert client.read(path, "scalar") == 7
    assert client.read(path, "unmapped").tolist() == [[-1, -1], [-1, -1]]


def endless_rows(start, stride, block=1):
    return slab((0, 3), (start, 0), (ENDLESS, 1), (stride, 1), (block, 3), (ENDLESS, 3))


def write_rows(path, n_rows, first=0):
    with h5py.File(path, "w") as file:
        rows = np.arange(first, first + 3 * n_rows).reshape(n_rows, 3)
        file.create_dataset("data", data=rows, maxshape=(None, 3), chunks=(2, 3))


def test_unlimited_mappings_follow_their_sources(tmp_path, client):
    solid = slab((0, 3), (0, 0), (1, 1), None, (ENDLESS, 3), (ENDLESS, 3))
    limited = slab((9, 3), (8, 0), (1, 3), max_shape=(ENDLESS, 3))
    cases = {
        "solid": [(solid, "a.h5", "data", solid)],
        "interleaved": [(endless_rows(n, 2), f"{x}.h5", "data", solid) for n, x in enumerate("ab")],
        "blocked": [(endless_rows(1, 5, 3), "a.h5", "data", endless_rows(1, 3, 2))],
        "with a limited one": [
            (endless_rows(0, 3), "b.h5", "data", solid),
            (limited, "a.h5", "data", slab((1, 3), (0, 0), (1, 3))),
        ],
    }
    with h5py.File(tmp_path / "main.h5", "w", libver="latest") as file:
        for name, mappings in cases.items():
            create(file, name, (9, 3), mappings, max_shape=(ENDLESS, 3))
    # Not 2 for the first: libhdf5 takes a first block that is cut short for a whole one.
    for n_a, n_b in (1, 0), (3, 5), (8, 3), (6, 6):
        write_rows(tmp_path / "a.h5", n_a)
        write_rows(tmp_path / "b.h5", n_b, 100)
        assert comparison.assert_file_agrees(client, tmp_path / "main.h5")["datasets"] == len(cases)
    assert client.read(tmp_path / "main.h5", "interleaved")[:3, 0].tolist() == [0, 100, 3]
    (tmp_path / "b.h5").unlink()
    comparison.assert_file_agrees(client, tmp_path / "main.h5")
    with fails_with(Status.NO_FILE, "b.h5"):
        client.read(tmp_path / "main.h5", "interleaved")


def test_patterned_mappings_end_at_the_first_missing_source(tmp_path, client):
    path, block = tmp_path / "main.h5", h5s.create_simple((2, 3))
    with h5py.File(path, "w", libver="latest") as file:
        for n in range(3):
            file[f"part {n}"] = np.full((2, 3), n)
        cases = {
            "files": [(endless_rows(0, 2, 2), "a%b.h5", "data", block)],
            "datasets": [(endless_rows(1, 3, 2), ".", "part %b", block)],
            "two": [(endless_rows(2 * n, 4, 2), "ab"[n] + "%b.h5", "data", block) for n in (0, 1)],
        }
        for name, mappings in cases.items():
            create(file, name, (0, 3), mappings, max_shape=(ENDLESS, 3))
    assert client.read(path, "files").shape == (0, 3)
    for n, name in enumerate(["a0", "b0", "a1", "a3", "a2"]):
        write_rows(tmp_path / f"{name}.h5", 2, 10 * n)
        comparison.assert_file_agrees(client, path)
        assert len(client.read(path, "files")) == [2, 2, 4, 4, 8][n]
    assert client.read(path, "two", count=[6, 3]).shape == (6, 3)
    with fails_with(Status.NO_FILE, "b1.h5"):
        client.read(path, "two")
