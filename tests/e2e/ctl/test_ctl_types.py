"""h5cctl read: every type as text and as .npy, attributes, fields and missing sources."""

import io

import h5py
import numpy as np
import pytest
from h5py import h5s, h5t

from support import oracle

COLOUR = h5py.enum_dtype({"RED": 0, "dark blue": -2}, basetype=">i2")
TEXT = h5py.string_dtype()
GAPPED = np.dtype({"names": ["température", "it's\n\\", "grid"], "offsets": [2, 16, 24],
                   "formats": [">f8", "S3", ("<u2", (2, 2))], "itemsize": 40})
NESTED = np.dtype([("id", "i1"), ("a,b", [("z", "c8"), ("ok", "?")]), ("colour", COLOUR)])
WIDE = np.dtype([(f"field {number:040}", "u1") for number in range(300)])
FIXED = {
    "gapped": np.array([(1.5, b"ab", [[1, 2], [3, 4]]), (-2, b"xyz", 7)], GAPPED),
    "nested": np.array([(1, (1 - 2j, True), 0), (2, (0.5j, False), -2)], NESTED),
    "wide": np.arange(600).astype("u1").view(WIDE),
    "enum": np.array([0, -2, 9], COLOUR),
    "bool": np.array([True, False]),
    "complex": np.array([1 + 2j, complex(0.1, -np.inf)], ">c16"),
    "fixed": np.array([b'a"\\', b"\x1b\xff", "é".encode(), b""], "S3"),
    "opaque": np.array([b"\x00\xff", b"ab"], "V2"),
}


def write_raw(file, name, file_type, values):
    dataset = oracle.create(file, name, file_type, values.shape)
    dataset.id.write(h5s.ALL, h5s.ALL, values, file_type)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = oracle.write(tmp_path_factory.mktemp("types") / "types.h5", **FIXED)
    with h5py.File(path, "a") as file:
        spaced = h5t.C_S1.copy()
        spaced.set_size(4)
        spaced.set_strpad(h5t.STR_SPACEPAD)
        write_raw(file, "spaced", spaced, np.array([b"a b ", b"    "]))
        write_raw(file, "bits", h5t.STD_B16BE, np.array([0x01ff, 2], ">u2"))
        file.create_dataset("array", (2,), ("i2", (3,)))[...] = [[1, 2, 3], [4, 5, 6]]
        file["strings"] = np.array(["測定", "", "a\nb"], TEXT)
        file["labelled"] = np.array([("one", 1, ["a", "bcd"]), ("three", 3, ["", "e"])],
                                    [("label", TEXT), ("n", "i4"), ("tags", TEXT, (2,))])
        file["shuffled"] = np.array([(1, 2)], {"names": ["b", "a"], "formats": ["i4", "i2"],
                                               "offsets": [4, 0]})
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2]
        file.create_dataset("refs", (2,), h5py.ref_dtype)[0] = file["array"].ref
        grid = file.create_dataset("the grid", (4, 5), "i1")
        file.create_dataset("regions", (), h5py.regionref_dtype)[()] = grid.regionref[:2, 1:4]
        file.attrs["title"] = "first light"
        grid.attrs["scale"] = np.arange(6).reshape(2, 3)
        grid.attrs["nothing"] = h5py.Empty(TEXT)
        layout = h5py.VirtualLayout((2,), "i4")
        layout[:] = h5py.VirtualSource("absent.h5", "x", (2,))
        file.create_virtual_dataset("virtual", layout, fillvalue=-7)
    return path


def saved(daemon, *words):
    content = daemon.ctl("read", *words, "--npy", "-", text=False).stdout
    return np.lib.format.read_array(io.BytesIO(content), max_header_size=1 << 20)


@pytest.mark.parametrize("words, lines", [
    (["gapped", "0"], [r'''{température: 1.5, "it's\n\\": "ab", grid: [[1, 2], [3, 4]]}''']),
    (["nested"], ['[{id: 1, "a,b": {z: 1.0-2.0j, ok: TRUE}, colour: RED},',
                  ' {id: 2, "a,b": {z: 0.0+0.5j, ok: FALSE}, colour: "dark blue"}]']),
    (["nested", "0", "--fields", "colour , id,"], ["{colour: RED, id: 1}"]),
    (["nested", "0", "--fields", r"a\,b"], ['{"a,b": {z: 1.0-2.0j, ok: TRUE}}']),
    (["enum", "::2"], ["[RED,   9]"]),
    (["complex"], ["[1.0+2.0j, 0.1-infj]"]),
    (["fixed"], [r'["a\"\\",', r' "\x1b\xff",', ' "é",', ' ""]']),
    (["spaced"], ['["a b",', ' ""]']),
    (["opaque"], ["[0x00ff,", " 0x6162]"]),
    (["bits"], ["[0x01ff, 0x0002]"]),
    (["array"], ["[[1, 2, 3],", " [4, 5, 6]]"]),
    (["strings", "::-1"], [r'["a\nb",', ' "",', ' "測定"]']),
    (["ragged"], ["[[1, 2],", " []]"]),
    (["refs"], ["[</array>,", " null]"]),
    (["regions"], ['<"/the grid" [0:2,1:4]>']),
    (["--attribute", "title"], ['"first light"']),
    (["the grid", "--attribute", "scale", "-1,::-1"], ["[5, 4, 3]"]),
    (["the grid", "--attribute", "nothing"], ["null"]),
    (["virtual", "--fill-missing"], ["[-7, -7]"]),
], ids=lambda words: " ".join(words)[:30])
def test_text(daemon, sample, words, lines):
    assert daemon.ctl("read", sample, *words).stdout.splitlines() == lines


@pytest.mark.parametrize("name", [*FIXED, "spaced", "bits", "array"])
def test_npy_equals_what_h5py_reads(daemon, sample, name):
    with h5py.File(sample) as file:
        expected = file[name][()][::-1]
    got = saved(daemon, sample, name, "::-1")
    assert (got.dtype, got.shape) == (expected.dtype.newbyteorder("="), expected.shape)
    assert (got == expected).all()


def test_npy_widens_strings_and_packs_what_it_must(daemon, sample):
    oracle.assert_same(saved(daemon, sample, "strings"), np.array(["測定".encode(), b"", b"a\nb"]))
    assert saved(daemon, sample, "strings", "1:2").tolist() == [b""]
    expected = np.array([(b"one", 1, [b"a", b"bcd"]), (b"three", 3, [b"", b"e"])],
                        [("label", "S5"), ("n", "i4"), ("tags", "S3", (2,))])
    oracle.assert_same(saved(daemon, sample, "labelled"), expected)
    oracle.assert_same(saved(daemon, sample, "labelled", "--fields", "n,label"),
                       np.array([(1, b"one"), (3, b"three")], [("n", "i4"), ("label", "S5")]))
    shuffled = saved(daemon, sample, "shuffled")
    assert (shuffled["b"].tolist(), shuffled["a"].tolist()) == ([1], [2])


@pytest.mark.parametrize("words, cause", [
    (["ragged", "--npy", "-"], "sequences"),
    (["refs", "--npy", "-"], "references"),
    (["nested", "--fields", "size"], 'no field "size"'),
    (["bool", "--fields", "a"], "no fields"),
    (["bool", "--attribute", "unheard"], "unheard"),
    (["virtual"], "absent.h5"),
])
def test_refusals_name_their_cause(daemon, sample, words, cause):
    result = daemon.ctl("read", sample, *words, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr and words[0] in result.stderr
