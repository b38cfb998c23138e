"""Every kind of type, in datasets and in attributes. H5C_TEST_SEED draws other random ones."""

import random

import h5py
import numpy as np
import pytest
from h5py import h5t

from support import comparison, elements, h5c, harness, oracle, oracle_types, random_types
from support.elements import Class, Reference
from support.h5c import Status
from support.oracle import fails_with

RECORD = np.dtype(
    [("tag", "u1"), ("x", ">f8"), ("inner", [("a", ">i2"), ("b", "<f4", (2,))]), ("name", "S3")]
)
RECORDS = [(n, n / 2, (-n, [n, n + 0.5]), b"r%02d" % n) for n in range(5)]
COLOURS = {"red": -1, "grün": 300}
TEXTS = ["", "one", "größe 测试\n"]
# For each name: what to write, and its class and values as they must arrive.
FIXED = {
    "records": (np.array(RECORDS, RECORD), Class.COMPOUND, RECORDS),
    "enum": (np.array([300, -1, 7], h5py.enum_dtype(COLOURS, ">i2")), Class.ENUM, [300, -1, 7]),
    "bool": (np.array([True, False]), Class.ENUM, [1, 0]),
    "half": (np.array([0.5, -65504], ">f2"), Class.FLOAT, [0.5, -65504]),
    "complex": (np.array([1 + 2j], ">c16"), Class.COMPOUND, [(1, 2)]),
    "opaque": (np.array([b"\0\1\2"], "V3"), Class.OPAQUE, [b"\0\1\2"]),
    "letters": (np.array([b"ab", b"full"]), Class.FIXED_STRING, [b"ab\0\0", b"full"]),
}
HUGE_STRING, N_HUGE_STRINGS = 1 << 20, 48
N_RANDOM_TYPES = 60
both_paths = pytest.mark.parametrize("served", [False, True], ids=["direct", "served"])


def write_raw(file, name, kind, data):
    dataset = oracle.create(file, name, kind, (len(data) // kind.get_size(),))
    oracle.call("H5Dwrite", dataset.id, oracle.hid(kind), *[oracle.hid()] * 3, data)


def write_fixed(file):
    for name, (values, _, _) in FIXED.items():
        file[name] = file.attrs[name] = values
    write_raw(file, "bits", h5t.STD_B16BE, b"\x80\x01")
    write_raw(file, "arrays", h5t.array_create(h5t.STD_I16BE, (2, 1)), bytes(range(8)))
    for name, padding, data in [("spaces", h5t.STR_SPACEPAD, b"a b "), ("junk", 0, b"a\0zz")]:
        kind = h5t.C_S1.copy()
        kind.set_size(4)
        kind.set_strpad(padding)
        write_raw(file, name, kind, data)
    file["named type"] = RECORD
    file.create_dataset("unwritten", (2,), file["named type"], fillvalue=FIXED["records"][0][3])


def write_variable(file):
    file["texts"] = file.attrs["texts"] = TEXTS
    file.create_dataset("unwritten texts", (3,), h5py.string_dtype(), chunks=(2,))
    ragged = file.create_dataset("ragged", (3,), h5py.vlen_dtype("i4"))
    ragged[0], ragged[2] = [1, 2, 3], [4]
    labelled = np.dtype([("n", "u1"), ("label", h5py.string_dtype()), ("x", ">f4")])
    file["labelled"] = np.array([(1, "one", 0.5), (2, "two", 1.5)], labelled)
    grid = file.create_dataset("a group/grid", (6, 10), "i4")
    nameless = file.create_dataset(None, data=1)
    oracle.call("H5Oincr_refcount", nameless.id)
    references = [grid.ref, grid.parent.ref, file.ref, h5py.Reference(), nameless.ref]
    file["references"] = np.array(references, h5py.ref_dtype)
    mask = np.arange(60).reshape(6, 10) % 50 == 3
    regions = [grid.regionref[1:3, 2:5], grid.regionref[mask], h5py.RegionReference()]
    file["regions"] = np.array(regions, h5py.regionref_dtype)


def write_odd_shapes(file):
    for name, dtype in {"record": RECORD, "text": h5py.string_dtype()}.items():
        file[f"null {name}"] = file.attrs[f"null {name}"] = h5py.Empty(dtype)
        file[f"no {name}"] = file.attrs[f"no {name}"] = np.zeros((2, 0), dtype)
    file["scalar record"] = file.attrs["scalar record"] = FIXED["records"][0][1]
    file["scalar text"] = file.attrs["scalar text"] = TEXTS[2]


def write_random(folder, name, is_plain):
    rng = random.Random(f"{harness.SEED} {name}")
    with h5py.File(folder / f"{name}.h5", "w", libver="latest") as file:
        writer = random_types.Writer(rng, file)
        for n in range(N_RANDOM_TYPES):
            writer.add_random(f"d{n}", random_types.random_type(rng, is_plain))


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("types")
    with h5py.File(folder / "types.h5", "w") as file:
        write_fixed(file)
        write_variable(file)
        write_odd_shapes(file)
    write_random(folder, "plain", True)
    write_random(folder, "any", False)
    huge = [bytes([65 + n]) * HUGE_STRING for n in range(N_HUGE_STRINGS)]
    with h5py.File(folder / "huge.h5", "w") as file:
        file.create_dataset("huge", data=huge, dtype=h5py.string_dtype(), chunks=(len(huge),))
    settle(folder)
    return folder / "types.h5"


def test_everything_equals_libhdf5(path, client):
    counts = comparison.assert_file_agrees(client, path)
    assert counts["datasets"] > 20 and counts["attributes"] > 10 and counts["named datatypes"] == 1


def test_fixed_size_types_read_directly(path, daemon, client):
    for name, (_, kind, expected) in FIXED.items():
        got = client.values(path, name)
        assert (got.type.type_class, got.values) == (kind, expected)
        assert client.describe(path, name)["served_because"] is None
    assert client.values(path, "bits").values == [0x8001]
    assert client.values(path, "arrays").values == [[0x0001, 0x0203], [0x0405, 0x0607]]
    assert client.values(path, "unwritten").values == [RECORDS[3]] * 2
    stats = daemon.stats()
    assert (stats["direct_reads"], stats["served_reads"]) == (len(FIXED) + 3, 0)


def test_variable_length_types(path, client):
    texts = client.values(path, "texts")
    assert texts.values == [text.encode() for text in TEXTS] and texts.type.is_utf8
    assert not texts.served and client.describe(path, "references")["served_because"]
    assert client.values(path, "unwritten texts").values == [b""] * 3
    assert client.values(path, "ragged").values == [[1, 2, 3], [], [4]]
    assert client.values(path, "labelled").values == [(1, b"one", 0.5), (2, b"two", 1.5)]


def test_references_give_paths_and_regions(path, client):
    grid = "/a group/grid"
    paths = [found and found.path for found in client.values(path, "references").values]
    assert paths == [grid, "/a group", "/", None, ""]
    assert client.values(path, "regions").values == [
        Reference(grid, elements.BLOCKS, (1, 2, 2, 4)),
        Reference(grid, elements.POINTS, (0, 3, 5, 3)),
        None,
    ]


@both_paths
def test_a_subset_of_fields_is_laid_out_as_a_c_struct(path, client, served):
    fields = ["name", "x", "tag"]
    for flags in 0, h5c.PACKED:
        layout = np.dtype([(name, RECORD[name]) for name in fields], align=not flags)
        got = client.values(path, "records", fields=fields, flags=flags, start=[3], served=served)
        assert got.values == [(name, x, tag) for tag, x, _, name in RECORDS[3:]]
        assert [each.offset for each in got.type.members] == [layout.fields[n][1] for n in fields]
        assert (got.type.size, got.served) == (layout.itemsize, served)
    got = client.values(path, "labelled", fields=["n", "label"], flags=h5c.PACKED, served=served)
    assert (got.values, got.type.size) == ([(1, b"one"), (2, b"two")], 9)
    got = client.values(path, "/", attribute="records", fields=["inner"], points=[[4]])
    assert got.values == [(RECORDS[4][2],)]


def test_conversions_that_make_no_sense(path, client):
    with fails_with(Status.TYPE, "records", '"absent"'):
        client.values(path, "records", fields=["x", "absent"])
    with fails_with(Status.TYPE, "no fields"):
        client.values(path, "half", fields=["x"])
    with fails_with(Status.INVALID):
        client.values(path, "records", fields=["x"], dtype="f8")
    for name in "records", "texts", "ragged", "references", "opaque":
        with fails_with(Status.TYPE, name):
            client.values(path, name, dtype="f8")


@both_paths
def test_enums_bitfields_and_attributes_convert_to_numbers(path, client, served):
    assert client.read(path, "enum", dtype="f8", served=served).tolist() == [300, -1, 7]
    assert client.read(path, "enum", dtype="u1", served=served).tolist() == [255, 0, 7]
    assert client.read(path, "bits", dtype="u4", served=served).tolist() == [0x8001]
    assert client.read(path, "/", attribute="half", dtype="i1", served=served).tolist() == [0, -128]


@both_paths
def test_stored_order(path, client, served):
    out = np.zeros(len(RECORDS), RECORD)
    got = client.values(path, "records", flags=h5c.STORED_ORDER, out=out, served=served)
    assert (got.values, out.tobytes()) == (RECORDS, FIXED["records"][0].tobytes())
    assert client.read(path, "half", flags=h5c.STORED_ORDER, served=served).dtype == ">f2"
    assert client.read(path, "half", flags=h5c.STORED_ORDER, dtype="f2").dtype.isnative


@both_paths
def test_padding_of_fixed_strings(path, client, served):
    for name, stored, padded in [("spaces", b"a b ", b"a b\0"), ("junk", b"a\0zz", b"a\0\0\0")]:
        assert client.values(path, name, served=served).values == [stored]
        got = client.values(path, name, flags=h5c.ZERO_PADDED, served=served)
        assert (got.values, got.type.padding) == ([padded], elements.NUL_PADDED)


def test_scalar_null_and_empty(path, client):
    for name, scalar in ("record", RECORDS[1]), ("text", TEXTS[2].encode()):
        shapes = {"null": (None, []), "no": ((2, 0), []), "scalar": ((), [scalar])}
        for prefix, expected in shapes.items():
            assert client.values(path, f"{prefix} {name}")[1:3] == expected
            assert client.values(path, "/", attribute=f"{prefix} {name}")[1:3] == expected


def test_one_call_frees_a_result_that_outlives_its_client(path, daemon):
    request = h5c.request(path, "labelled")
    with h5c.Client(daemon.socket) as client:
        h5c.check(h5c.library().h5c_read(client.handle, request))
    assert h5c.take_result(request, h5c.as_values).values[1] == (2, b"two", 1.5)
    assert not request.buffer and not request.datatype and not any(request.internal)


def test_strings_too_large_for_one_parcel(path, start_daemon):
    daemon = start_daemon("--memory", "128M")
    request = h5c.request(path.with_name("huge.h5"), "huge")
    with h5c.Client(daemon.socket) as client:
        got = client.submit(request, h5c.as_values).values
    assert [(len(text), set(text[::999])) for text in got] == [
        (HUGE_STRING, {65 + n}) for n in range(N_HUGE_STRINGS)
    ]
    assert daemon.stats()["worker_restarts"] == 0


@pytest.mark.parametrize("name", ["plain", "any"])
def test_random_types_equal_libhdf5(path, daemon, client, name):
    path = path.with_name(f"{name}.h5")
    counts = comparison.assert_file_agrees(client, path)
    assert (counts["datasets"], counts["attributes"]) == (N_RANDOM_TYPES + 1, N_RANDOM_TYPES)
    assert (daemon.stats()["served_reads"] == 0) == (name == "plain")
    rng = random.Random(harness.SEED)
    with h5py.File(path, "r") as file:
        for dataset in (f"d{n}" for n in range(N_RANDOM_TYPES)):
            expected = oracle_types.values(file[dataset].id)
            for options in {"served": True}, {"flags": h5c.STORED_ORDER}:
                got = client.values(path, dataset, **options)
                comparison.require(got.values, expected, dataset)
            if got.type.type_class == Class.COMPOUND:
                n_members = len(got.type.members)
                chosen = rng.sample(range(n_members), rng.randint(1, n_members))
                fields = [got.type.members[n].name for n in chosen]
                got = client.values(path, dataset, fields=fields, flags=rng.choice([0, h5c.PACKED]))
                picked = [tuple(record[n] for n in chosen) for record in expected]
                comparison.require(got.values, picked, f"{fields} of {dataset}")
