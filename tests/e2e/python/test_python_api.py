"""Each expression must give with the package what it gives with h5py."""

import itertools
import os
import random

import h5py
import numpy as np
import pytest
from h5py import h5s, h5t

from support import harness, oracle, random_types
from support.package import assert_same, h5cclient, outcome, outline

EXPRESSIONS = """
list(f); list(f["ordered"]); list(reversed(f["ordered"])); len(f); len(f["g"]); list(f["g"].keys())
[(k, v and v.name) for k, v in f.items()]; [type(v).__name__ for v in f.values()]
"g/x" in f; "no" in f; "dangling" in f; "lost" in f; "dangling/x" in f; "cube/x" in f; "" in f
"/" in f; "g/" in f; "soft/x" in f; b"g" in f; "lost/x" in f; "/cube" in f["g"]
f["no"]; f["dangling"]; f["lost"]; f["lost/x"]; f["cube/x"]; f[5]; f.get("no", 3)
f["soft/x"].name; f["g//x/"].name; f["./g"].name; f["."].name; f["g/x"].parent.name; f.parent.name
f["g"]["/cube"].name; f["g"]["x"].name; f["é 测"].name; f["g"].file.filename; f.mode; f.filename
f["outside"].name; f["outside"]["/top"][()]; f["outside/y"].file.filename; f["outside"].parent.name
f["outside"]["y"].name; f["outside"].file["top"].name; "/top" in f["outside"]; visited(f["outside"])
f["outside"].get("y", getlink=True, getclass=True).__name__; f["outside"]["y"] == f["outside/y"]
f.get("g", getclass=True).__name__; f.get("soft", getlink=True).path; f.get("no", getlink=True)
f.get("lost", getlink=True).filename; f.get("g", getlink=True, getclass=True).__name__
f == f["/"]; f["g"] == f["soft"]; f["g"] == f; f["g"] != 3; len({f["g"], f["soft"], f["cube"]})
visited(f); visited(f["g"]); f.visit(lambda name: name if "x" in name else None)
repr(f); repr(f["g"]); repr(f["cube"]); repr(f["type"]); f["type"].dtype.str; f["type"].attrs["a"]
list(f.attrs); len(f.attrs); "text" in f.attrs; "no" in f.attrs; f.attrs["no"]; f.attrs.get("no")
f.attrs["text"]; f.attrs["texts"]; f.attrs["bytes"]; f.attrs["fixed"]; f.attrs["number"]
f.attrs["none"]; f.attrs["flag"]; f.attrs["vector"]; list(f["ordered"].attrs.items())
c[5]; c[-5]; c[0, 0, 0, 0]; c[::0]; c[[5]]; c[[0], [1]]; c[..., ...]; c[None]; c[1.0]; c["x"]
c[[0.5]]; c[np.array([True])]; c[np.ones((2, 3), bool)]; c[[[0]]]; c[np.array(1)]; c[2**70]
c[:2**70]; c["a":]; c[{}]; c[0, 0, 0, ...]; c[np.array([2**64 - 1], "u8")]
np.array(list(c)); c.len()
np.asarray(c); np.array(c, "f4"); np.mean(c); list(c.iter_chunks()); list(f["big"].iter_chunks())
list(f["packed"].iter_chunks((slice(3, 47),))); c.asstr(); c.fields("a")
f["scalar"][()]; f["scalar"][...]; f["scalar"][0]; f["scalar"][:]; len(f["scalar"])
list(f["scalar"]); np.asarray(f["scalar"]); f["scalar"].astype("f4")[()]
f["empty"][()]; f["empty"][...]; f["empty"][0]; len(f["empty"]); np.asarray(f["empty"])
f["big"].astype("i1")[:]; f["big"].astype(">u2")[1:]; f["big"].astype("f2")[2]; len(c.astype("f4"))
f["flags"].astype("i4")[:]; f["enum"].astype("f8")[:]; c.astype("S3")[:]; c.astype("c8")[:]
f["complex"].astype("c16")[:]; f["words"].astype("S2")[:]; f["words"].astype("S2")[0]
f["words"].asstr()[:]; f["words"].asstr()[1]; f["words"].asstr("ascii")[:]; f["word"].asstr()[()]
f["words"].asstr("ascii", "replace")[:]; f["fixed"].asstr()[...]; f["word"][...]; f["word"][()]
t["n"]; t["n", 1]; t["s", "n"]; t["no"]; t[0]; t.fields("v")[1:]; t.fields(["s", "n"])[[0, 2]]
t.fields(["n"])[0]; t.fields("no"); t.astype([("n", "i1"), ("new", "f4")])[:]
t.fields(["s", "n"])["n"]; t.astype([("n", "f4")])["n", :2]
f[f["refs"][0]].name; f[f["refs"][1]]; f[f.attrs["ref"]][()]; f[f["regions"][0]].name
[c[region] for region in f["regions"][:]][0]; c[f["regions"][1]]; c[f["regions"][2]]
c[f["regions"][3]]; c[f["regions"][4]]; c[f["regions"][5]]; f["big"][f["regions"][0]]
direct(c, (2, 3, 4), ">i2"); direct(c, (2, 3, 4), "f8"); direct(c, (5,), "i2")
direct(c, (4, 4), "u1", np.s_[1], np.s_[1:]); direct(c, (3, 6), "i4", np.s_[0], np.s_[:, 1:5])
direct(c, (2, 4), "i4", np.s_[1, [0, 2]]); direct(c, (2, 4), "i2", np.s_[1, 1])
direct(t, 3, t.dtype)
direct(c, 4, "i2", np.s_[9, 0]); direct(f["scalar"], (), "f4"); direct(f["empty"], 1, "f4")
direct(c, (1, 3, 4), "i2", np.s_[0, :, :2], np.s_[0, :, [0, 3]])
direct(c, (2, 1, 4), "i2", np.s_[:, 0, :2], np.s_[..., 0, [1, 2]])
direct(t, 3, [("mine", "i2"), ("n", "f8")]); c[f["regions"][6]]; f[c.ref].name
f["square"][f["square"].attrs["grid"]]
r.astype(r.dtype)[0]; r.astype(h5py.vlen_dtype("f4"))[:]; r.astype(h5py.vlen_dtype("f4"))[0]
o.astype([("x", "i4")])[:]; o.astype([("x", ">i8"), ("s", "S8")])[0]; o.astype([("x", "u2")])["x"]
o.astype([("s", "S2"), ("h", "f4")])[1:]; o.astype([("s", "S3")])["s", 0]; o.astype("f8")[:]
o.astype([("a", "u1", (2,))])[:]; o.astype([("a", "u1", (3,))])[:]; o.astype([("a", "u1")])[:]
o.astype([("x", "?")])[:]; o.astype([("s", "i4")])[:]; o.astype([("x", "f4")])[:0]
o.astype([("in", [("z", "c8"), ("b", "f4")])])[:]; np.asarray(o, [("x", "i2"), ("h", "f2")])
direct(o, 3, [("x", "i4"), ("in", [("mine", "i2"), ("b", "i2")]), ("a", "i1", (2,))])
direct(o, 4, [("a", "i1", (2,)), ("s", "S9")], np.s_[:2], np.s_[..., [0, 3]])
f["nul"].astype("S8")[:]; f["nul"].astype("S3")[0]; direct(f["nul"], 2, "S2")
f["spaced"].astype("S8")[:]; f["spaced"].astype("S3")[:]; np.asarray(f["nul"], "S9")
f["wild"].astype("i4")[:]; f["wild"].astype(">i4")[:]; f["wild"].astype(">f4")[1]
direct(f["wild"], 3, ">i8"); f["wild"].astype("?")[:]
f["complex"].astype([("r", "i2")])[:]; f["arrays"].astype(("i1", (3,)))[:]
f["arrays"].astype(("i1", (2,)))[:]; f["flags"].astype(">f4")[:]; f["words"].astype("S1")[1]
list(f["words"]); np.array(list(f["long"])); f.require_group("g").name; f.require_group("cube")
list(reversed(f["g"].keys())); ("dangling", None) in f.items(); ("no", None) in f.items()
c.read_direct(np.zeros((2, 3, 8))[..., ::2]); direct(f["complex"], 2, "c8")
h5.File("/no/such/file.h5"); h5.File(os.path.dirname(f.filename)); h5.File(__file__)
h5.File(f.filename, "q"); h5.File(f.filename.encode(), "r", rdcc_nbytes=1).filename
h5.check_string_dtype(f["words"].dtype)[:]; h5.check_string_dtype(c.dtype)
h5.check_enum_dtype(f["enum"].dtype); h5.check_vlen_dtype(f["ragged"].dtype).str
""".replace("\n", "; ").strip("; ").split("; ")
PROPERTIES = """shape ndim size nbytes maxshape chunks compression compression_opts shuffle
fletcher32 scaleoffset is_virtual""".split()


def write_regions(file):
    cube = file["cube"]
    scattered = cube.id.get_space()
    scattered.select_hyperslab((0, 0, 0), (1, 2, 1))
    scattered.select_hyperslab((0, 1, 2), (2, 1, 2), op=h5s.SELECT_OR)
    regions = [cube.regionref[key] for key in (
        np.s_[...], np.s_[1, 1:, :2], np.s_[:, ::2, 1::2], cube[...] % 5 == 0, np.s_[:0]
    )]
    regions.append(h5py.h5r.create(cube.id, b".", h5py.h5r.DATASET_REGION, scattered))
    grid = cube.id.get_space()
    grid.select_none()
    for start in itertools.product([1], [0, 2], [0, 1, 3]):
        grid.select_hyperslab(start, (1, 1, 1), op=h5s.SELECT_OR)
    regions.append(h5py.h5r.create(cube.id, b".", h5py.h5r.DATASET_REGION, grid))
    square = file.create_dataset("square", data=np.arange(49).reshape(7, 7))
    grid = square.id.get_space()
    grid.select_none()
    for start in itertools.product([0, 2, 6], repeat=2):
        grid.select_hyperslab(start, (1, 1), op=h5s.SELECT_OR)
    square.attrs["grid"] = h5py.h5r.create(square.id, b".", h5py.h5r.DATASET_REGION, grid)
    file.create_dataset("regions", data=regions, dtype=h5py.regionref_dtype)


def write_datasets(file):
    text = h5py.string_dtype()
    file["cube"] = np.arange(24, dtype=">i2").reshape(2, 3, 4)
    file["long"] = np.arange(5001)
    file["scalar"], file["empty"], file["word"] = 5, h5py.Empty("f4"), "één"
    file["flags"], file["complex"] = [True, False], np.array([1 + 2j, 3], ">c8")
    file["words"], file["fixed"] = ["one", "twéé", ""], np.array([b"ab", b"c"])
    file.create_dataset("big", data=[-40000, 3, 70000], maxshape=(None,), fillvalue=7)
    file.create_dataset("packed", data=np.arange(99), chunks=10, compression=6, shuffle=True,
                        fletcher32=True)
    for name, options in [("szip", {"compression": "szip"}), ("lzf", {"compression": "lzf"}),
                          ("scaled", {"scaleoffset": 9})]:
        file.create_dataset(name, data=np.arange(99), **options)
    file["enum"] = np.array([1, 7], h5py.enum_dtype({"A": 1, "B": 7}, ">u2"))
    file["dates"] = np.array(["2020-02-02"], "M8[s]").astype(h5py.opaque_dtype("M8[s]"))
    file["table"] = np.array([(300 * n, [n, 1], "é" * n) for n in range(3)],
                             [("n", ">i4"), ("v", "f4", (2,)), ("s", text)])
    file["nested"] = np.ones(2, [("flag", "?"), ("in", [("z", "c16"), ("o", "V3")])])
    file["wild"], file["nul"] = [np.nan, 1e300, -2.5], np.array([b"c\0d", b"abcde"], "S5")
    file["odd"] = np.array(
        [(x, b"c\0d", [x, 300], 0.1, (1e300j, True)) for x in (np.nan, 1e300, -2.5)],
        [("x", "f8"), ("s", "S4"), ("a", ">f8", (2,)), ("h", ">f8"),
         ("in", [("z", "c16"), ("b", "?")])],
    )
    spaced = h5t.FORTRAN_S1.copy()
    spaced.set_size(5)
    oracle.create(file, "spaced", spaced, (2,)).id.write(
        h5s.ALL, h5s.ALL, np.array([b"c\0d  ", b"a b  "]), spaced
    )
    file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2, 3]
    file.create_dataset("arrays", (2,), np.dtype(("i2", (3,))))[0] = [1, 2, 3]
    file.create_dataset("refs", (2,), h5py.ref_dtype)[0] = file["cube"].ref


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("api")
    with h5py.File(folder / "other.h5", "w") as file:
        file["in/y"], file["top"] = 1, 2
    with h5py.File(folder / "main.h5", "w") as file:
        write_datasets(file)
        write_regions(file)
        file["g/x"], file["g/h/é"], file["é 测"], file["type"] = 1, 2, 3, np.dtype(">u4")
        file["g/h/again"], file["type"].attrs["a"] = file["g"], 1
        file["soft"], file["dangling"] = h5py.SoftLink("/g"), h5py.SoftLink("/no")
        file["outside"] = h5py.ExternalLink("other.h5", "/in")
        file["lost"] = h5py.ExternalLink("no.h5", "/")
        ordered = file.create_group("ordered", track_order=True)
        for name in "zam":
            ordered[name] = ordered.attrs[name] = 1
        file.attrs.update(text="é", texts=["a", "é"], bytes=b"\xff", fixed=np.bytes_("ab"),
                          number=2.5, none=h5py.Empty("i2"), flag=True, vector=[1, 2],
                          ref=file["scalar"].ref)
    settle(folder)
    return folder / "main.h5"


@pytest.fixture(autouse=True)
def use_daemon(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)


def visited(group):
    seen = []
    group.visititems(lambda name, item: seen.append((name, item.name, type(item).__name__)))
    return seen


def direct(dataset, shape, dtype, *selections):
    out = np.ones(shape, dtype)
    dataset.read_direct(out, *selections)
    return out


def evaluate(module, path, expression):
    with module.File(path) as f:
        names = {"f": f, "c": f["cube"], "t": f["table"], "r": f["ragged"], "h5": module, "os": os}
        return outcome(eval, expression, {**globals(), **names, "o": f["odd"]})


def test_expressions(path):
    differences = []
    for expression in EXPRESSIONS:
        ours, theirs = (evaluate(module, path, expression) for module in (h5cclient, h5py))
        assert theirs not in (NameError, SyntaxError) if isinstance(theirs, type) else True
        if outcome(assert_same, ours, theirs):
            differences.append(f"{expression} gives {ours!r}, not {theirs!r}")
    assert not differences, "\n".join(differences)


def test_properties_types_and_values(path):
    with h5cclient.File(path) as ours, h5py.File(path) as theirs:
        names = [name for name, item in theirs.items() if isinstance(item, h5py.Dataset)]
        assert len(names) > 15
        for name in names:
            a, b = ours[name], theirs[name]
            for key in PROPERTIES:
                assert getattr(a, key) == getattr(b, key), (name, key)
            assert outline(a.dtype) == outline(b.dtype)
            assert_same(a[()], b[()])
            if not b.dtype.hasobject and b.dtype.kind != "M":  # h5py may crash on the others
                assert_same(a.fillvalue, b.fillvalue)
        assert ours["words"].fillvalue == b""


def has_sequence(dtype):
    """h5py misreads those whose items are not plain numbers in the machine's byte order."""
    if dtype.names:
        return any(has_sequence(dtype[name]) for name in dtype.names)
    return isinstance(h5py.check_vlen_dtype(dtype.base), np.dtype) or (
        dtype.shape and has_sequence(dtype.base)
    )


def test_random_types(tmp_path):
    rng = random.Random(harness.SEED)
    with h5py.File(tmp_path / "types.h5", "w", libver="latest") as file:
        writer = random_types.Writer(rng, file)
        for n in range(150):
            writer.add_random(str(n), random_types.random_type(rng, is_plain=n % 2))
    n_compared = 0
    with h5cclient.File(tmp_path / "types.h5") as ours, h5py.File(tmp_path / "types.h5") as theirs:
        for name in map(str, range(150)):
            a, b = ours[name], theirs[name]
            got = a[...]
            if isinstance(outcome(getattr, b, "dtype"), type):
                continue
            assert outline(a.dtype) == outline(b.dtype), name
            expected = None if has_sequence(b.dtype) else outcome(b.__getitem__, ...)
            if isinstance(expected, np.ndarray):
                assert_same(got, expected)
                assert_same(a.attrs["twin"], b.attrs["twin"])
                n_compared += 1
    assert n_compared > 50
