"""The rarer parts of h5py's interface: each expression must give what it gives with h5py."""

import io
import os
import pickle
import random

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

from support import package
from support.package import assert_same, h5cclient, outcome, outline

SPACE_METHODS = """get_simple_extent_dims get_simple_extent_ndims get_simple_extent_npoints
get_select_type get_select_npoints get_select_bounds is_regular_hyperslab get_regular_hyperslab
get_select_hyper_nblocks get_select_hyper_blocklist""".split()
UNREGISTERED_FILTER = 40000


def needs(is_there, what):
    return pytest.mark.skipif(not is_there, reason=f"this h5py or NumPy lacks {what}")


def write_scales(file):
    cube = file["cube"]
    for name, axis, title in [("x", 0, "é"), ("g/x2", 0, "other"), ("z", 2, "")]:
        file[name] = np.arange(cube.shape[axis])
        file[name].make_scale(title)
        cube.dims[axis].attach_scale(file[name])
    cube.dims[0].label, cube.dims[1].label = "länge", "y"
    file["words"].attrs["CLASS"] = np.bytes_("IMAGE")
    file["fixed"].attrs["CLASS"] = 5


def hyperslabs(shape, *slabs, maxshape=None):
    space = h5s.create_simple(shape, maxshape)
    space.select_none()
    for slab in slabs:
        space.select_hyperslab(*slab, op=h5s.SELECT_OR if len(slabs) > 1 else h5s.SELECT_SET)
    return space


def write_virtual(file):
    layout = h5py.VirtualLayout((4, 12), "i8")
    layout[0] = h5py.VirtualSource(".", "line", (12,))
    layout[1:3, ::3] = h5py.VirtualSource("é.h5", "/a/b", (9, 9))[2:6:2, 1:5]
    file.create_virtual_dataset("virtual", layout)
    plist = h5p.create(h5p.DATASET_CREATE)
    uneven = hyperslabs((4, 4), ((0, 0), (1, 2)), ((2, 1), (2, 2)))
    plist.set_virtual(uneven, b".", b"line", hyperslabs((12,), ((1,), (2,), (5,), (3,))))
    h5d.create(file.id, b"uneven", h5t.STD_I64LE, uneven, dcpl=plist)
    plist = h5p.create(h5p.DATASET_CREATE)
    endless = hyperslabs((0,), ((0,), (h5s.UNLIMITED,), (4,), (2,)), maxshape=(h5s.UNLIMITED,))
    plist.set_virtual(endless, b"part%b.h5", b"d", hyperslabs((2,), ((0,), (2,))))
    h5d.create(file.id, b"endless", h5t.STD_I64LE, endless, dcpl=plist)


def write_filters(file):
    file.create_dataset("packed", (9,), "i4", compression=3, shuffle=True, fletcher32=True)
    file.create_dataset("lzf", (9,), "i4", compression="lzf")
    file.create_dataset("scaled", (9,), "i4", scaleoffset=4)
    for name, n_deflates in [(b"plugin", 0), (b"mixed", 2)]:
        plist = h5p.create(h5p.DATASET_CREATE)
        plist.set_chunk((3,))
        plist.set_filter(UNREGISTERED_FILTER, h5py.h5z.FLAG_OPTIONAL, (7,))
        for _ in range(n_deflates):
            plist.set_deflate(1)
        h5d.create(file.id, name, h5t.STD_I32LE, h5s.create_simple((9,)), dcpl=plist)


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("parity")
    with h5py.File(folder / "other.h5", "w") as file:
        file["in/y"], file["in/x"] = [1, 2], [3, 4]
        file["in/x"].make_scale("far")
        file["in/y"].dims[0].attach_scale(file["in/x"])
    with h5py.File(folder / "main.h5", "w", userblock_size=2048) as file:
        file["cube"], file["line"] = np.arange(990).reshape(9, 10, 11), np.arange(12)
        file["scalar"], file["empty"], file["word"] = 5, h5py.Empty("f4"), "één"
        file["words"], file["fixed"] = [["one", "twéé"], ["", "x"]], np.array([b"ab", b"\xc3\xa9"])
        file["table"] = np.array([(n, [n, 1]) for n in range(9)], [("n", "i4"), ("v", "f4", (2,))])
        file.create_dataset("growing", (3,), "i4", maxshape=(None,))
        file.create_dataset("raw", (9,), "i1", external=[("é", 3, 4), ("b", 0, h5py.h5f.UNLIMITED)])
        file["g/h/leaf"], file["type"] = 1, np.dtype("i2")
        file["g/h/up"], file["twin"], file["g/root"] = file["g"], file["g/h"], file["/"]
        file["soft"], file["g/dangling"] = h5py.SoftLink("/g"), h5py.SoftLink("no")
        file["outside"] = h5py.ExternalLink("other.h5", "/in")
        file["lost"] = h5py.ExternalLink("no.h5", "/")
        for write in write_scales, write_virtual, write_filters:
            write(file)
        cube = file["cube"]
        file.attrs.update(
            text="é", texts=["a", "b"], fixed=np.bytes_("abc"), none=h5py.Empty("i2"), flag=True,
            matrix=np.full((2, 3), 300, ">i2"), ref=cube.ref, box=cube.regionref[1:3, 2, ::4],
            points=cube.regionref[cube[...] % 100 == 0],
            pair=np.array([(1, "a")], [("n", "i2"), ("s", h5py.string_dtype())])
        )
    settle(folder)
    return folder / "main.h5"


@pytest.fixture(autouse=True)
def use_daemon(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)


def direct(dataset, shape, dtype, *selections):
    out = np.zeros(shape, dtype)
    dataset.read_direct(out, *selections)
    return out


def attribute(owner, name, shape, dtype):
    out = np.zeros(shape, dtype)
    owner.attrs.get_id(name).read(out)
    return out


def described(identifier):
    return identifier.name, identifier.get_name(), identifier.shape, outline(identifier.dtype)


def links(group):
    seen = []
    group.visititems_links(lambda name, link: seen.append((name, type(link).__name__, vars(link))))
    return [(name, kind, sorted(parts.values())) for name, kind, parts in seen]


def region(dataset, key):
    reference = dataset.regionref[key]
    proxy = dataset.file.regionref
    return proxy.shape(reference), proxy.selection(reference), dataset[reference].tolist()


def compare(path, expressions, makes_regions=False):
    """h5py stores a region that it makes, so for that it gets a copy which it may write."""
    if isinstance(expressions, str):
        expressions = [each.strip() for each in expressions.strip().replace("\n", ";").split(";")]
    differences = []
    original = (io.BytesIO(path.read_bytes()), "r+") if makes_regions else (path,)
    with h5cclient.File(path) as ours, h5py.File(*original) as theirs:
        for expression in expressions:
            got, expected = (
                outcome(eval, expression, {
                    **globals(), "f": file, "c": file["cube"], "d": file["line"], "h5": module,
                    "M": module.MultiBlockSlice, "s": np.s_
                })
                for module, file in [(h5cclient, ours), (h5py, theirs)]
            )
            assert not any(expected is slip for slip in (NameError, SyntaxError, AttributeError))
            if outcome(assert_same, got, expected):
                differences.append(f"{expression} gives {got!r}, not {expected!r}")
    assert not differences, "\n".join(differences)


@needs(hasattr(np, "dtypes") and hasattr(np.dtypes, "StringDType"), "StringDType")
def test_numpy_strings(path):
    compare(path, """
        f["words"].astype("T")[:].tolist(); f["words"].astype("T")[:].dtype; c.astype("T")
        f["words"].astype("T")[0, 1]; f["words"].astype("T")[:0].shape; f["word"].astype("T")[()]
        repr(f["word"].astype("T")[...]); repr(f["fixed"].astype("T")[:]); f["table"].astype("T")
        f["fixed"].astype("T")[1]; repr(np.asarray(f["words"].astype("T")))
        repr(direct(f["words"], (2, 2), "T")); repr(f["words"].astype("T")[:, [1]])
        repr(f["words"].astype(np.dtypes.StringDType(na_object=None))[0])
    """)


def test_dimensions(path):
    compare(path, """
        len(c.dims); len(f["scalar"].dims); c.dims[3]; d.dims[0].label
        [(a.label, len(a), a.keys(), list(a), [v.name for v in a.values()]) for a in c.dims]
        [(k, v.name) for k, v in c.dims[0].items()]; d.dims[0].items(); len(d.dims[0])
        c.dims[0][1].name; c.dims[0][-1][:]; c.dims[0][2]; c.dims[0]["é"].name; c.dims[0]["no"]
        c.dims[0][b"other"].name; c.dims[2][""].name; "other" in c.dims[0]
        c.dims[0] == f["cube"].dims[0]; c.dims[0] == c.dims[1]; len({c.dims[0], c.dims[0]})
        f["outside/y"].dims[0]["far"][:]
    """)
    with h5cclient.File(path) as ours, h5py.File(path) as theirs:
        for name in "x", "z", "cube", "words", "fixed":
            assert ours[name].is_scale == h5py.h5ds.is_scale(theirs[name].id)
        assert ours["cube"].dims[-3].label == "länge"
        assert len(ours["empty"].dims) == 0
        assert outcome(ours["cube"].dims[1].__getitem__, 0) is IndexError


def test_attribute_ids(path):
    compare(path, """
        [described(f.attrs.get_id(name)) for name in f.attrs]
        [f.attrs.get_id(name).get_storage_size() for name in f.attrs if name != "none"]
        [f.attrs.get_id(name).get_space().get_simple_extent_npoints() for name in f.attrs]
        f.attrs.get_id("matrix").get_space().get_select_bounds(); f.attrs.get_id("no")
        attribute(f, "matrix", (2, 3), "i1")
        attribute(f, "texts", 2, h5py.string_dtype()); attribute(f, "fixed", (), "S3")
    """)
    # h5py would write past the end of this array.
    assert outcome(attribute, h5cclient.File(path), "matrix", 5, "i2") is TypeError


def test_regions(path):
    compare(path, """
        region(c, ...); region(c, ()); region(c, 3); region(c, s[-1, 2:5, ::3]); region(c, s[:0])
        region(c, s[..., [1, 2, 7]]); region(c, c[...] % 97 == 0); region(c, c[...] < 0)
        region(c, s[M(0, 4, 2, 2), 1, M(1, 5, None, 3)]); region(d, d[:] % 5 == 0); region(d, [])
        region(c, s[1, 2, 3]); region(c, c.regionref[1:3]); region(f["scalar"], ())
        f[c.regionref[0]].name; f["scalar"][f["scalar"].regionref[...]]
        c.regionref[9]; c.regionref[::-1]; c.regionref[[2, 1]]; c.regionref[0, 0, 0, 0]
        c.regionref["a"]; f.regionref[0]; d[c.regionref[0]]; f.regionref.shape(c.ref)
        f.regionref.shape(f.attrs["box"]); d.regionref.selection(f.attrs["box"])
        f.regionref.selection(f.attrs["points"]); f["scalar"].regionref[0]
    """, makes_regions=True)
    assert region(h5cclient.File(path)["outside/y"], 1) == ((2,), (1,), [2])


def test_multiblock_slices(path):
    compare(path, """
        repr(M()); M(1, 3, None, 2).indices(12); M(-1); M(0, 0); M(0, 1, 0); M(0, 1, 1, 2)
        d[M()]; d[M(20)]; d[M(11, 2, None, 2)]; d[M(0, 3, 9)]; d[M(), M()]; f["scalar"][M()]
        d[h5py.MultiBlockSlice(1, 4, 2, 3)]; c[..., M(1, 4, 2, 3)]; c[..., M(), ...]
        f["table"][M(0, 4, 2, 2), "v"]; f["table"].fields("n")[M(1, 3)]
        c.astype("u1")[M(0, 3, 2, 2)]; direct(d, 4, "f4", M(1, 5, 2, 2)); c[99, M()]
        direct(c, (3, 9), "i4", s[0, 0, :4], s[1, M(1, 4, 2, 2)])
    """)
    chance = random.Random(1)
    items = "M(1, 3, None, 2)", "M(0, 4, 2, 3)", "M(2, 2)", "M(1, 2, 3, 2)", "4", "1::3", ":"
    keys = [[chance.choice(items) for _ in range(3)] for _ in range(120)]
    for key in keys[::2]:
        key[chance.randrange(3)] = chance.choice(["[0, 1, 5]", "..."])
    compare(path, [form.format(", ".join(key)) for key in keys
                   for form in ("c[{}]", "region(c, s[{}])")], makes_regions=True)
    blocks = h5cclient.MultiBlockSlice(1, 5, 2, 2)
    assert h5cclient.read_many([(path, "line", blocks)])[0].tolist() == [1, 2, 6, 7]


def test_virtual_sources(path):
    spaces = [
        f'f["{name}"].virtual_sources()[{at}].{side}'
        for name, at in [("virtual", 0), ("virtual", 1), ("uneven", 0)]
        for side in ("vspace", "src_space")
    ]
    calls = [f"{space}.{method}()" for space in spaces for method in SPACE_METHODS]
    calls.remove(f"{spaces[1]}.get_select_bounds()")  # h5py has none for a source taken whole
    compare(path, calls)
    compare(path, """
        c.virtual_sources(); [(m.file_name, m.dset_name) for m in f["virtual"].virtual_sources()]
        f["endless"].virtual_sources()[0][1:3]; f["uneven"].virtual_sources()[0].vspace.shape
        f["endless"].virtual_sources()[0].vspace.get_regular_hyperslab()
        f["endless"].virtual_sources()[0].vspace.get_simple_extent_dims(True)
    """)


def test_storage_and_file_properties(path):
    compare(path, """
        f["raw"].external; c.external; f["virtual"].external; f.userblock_size; f.swmr_mode
        f["outside"].file.userblock_size
    """)
    with h5cclient.File(path, swmr=True) as file:
        assert file.swmr_mode and pickle.loads(pickle.dumps(file["cube"])).file.swmr_mode
    assert outcome(getattr, file, "userblock_size") is ValueError


@pytest.mark.parametrize("driver, name", [("family", "part%d.h5"), ("split", "halves")])
def test_user_block_of_a_file_in_parts(tmp_path, driver, name):
    h5py.File(tmp_path / name, "w", driver=driver).close()
    assert h5cclient.File(tmp_path / name).userblock_size == 0


def test_a_pinned_file_is_described_after_its_removal(path, tmp_path, settle):
    copy = tmp_path / "copy.h5"
    copy.write_bytes(path.read_bytes())
    settle(tmp_path)
    handle = h5cclient._core.Handle(os.fsencode(copy), False)
    copy.unlink()
    file = h5cclient.File(handle.name)
    assert file.userblock_size == 2048
    assert file["raw"].external[0] == ("é", 3, 4)
    assert file["cube"].dims[0].keys() == ["é", "other"]
    assert region(file["line"], np.s_[2:4]) == ((12,), (2,), [2, 3])
    handle.close()


@needs(hasattr(h5py.Dataset, "filter_ids"), "filter_ids")
@pytest.mark.parametrize("name", ["cube", "packed", "lzf", "scaled", "plugin", "mixed"])
def test_filters(path, name):
    properties = "filter_ids", "filter_names", "compression", "compression_opts"
    compare(path, [f'f["{name}"].{each}' for each in properties])


@needs(hasattr(h5py.Group, "visit_links"), "visit_links")
def test_visiting_links(path):
    compare(path, """
        links(f); links(f["g"]); links(f["twin"]); links(f["soft"]); links(f["outside"])
        f.visit_links(lambda name: name if "dang" in name else None); f.visit_links(lambda _: 0)
        f.visit_links(lambda _: None)
    """)


def test_require_dataset(path):
    compare(path, """
        f.require_dataset("line", 12, "i8").name; f.require_dataset("line", (12,), "i2").name
        f.require_dataset("line", 11, "i8"); f.require_dataset("line", 12, "f8")
        f.require_dataset("line", 12, "i2", exact=True); f.require_dataset("g", 1, "i8")
        f.require_dataset("line", 12, "i8", True).name; f.require_dataset("scalar", (), int).name
        f.require_dataset("type", 1, "i2"); f.require_dataset("empty", None, "f4").name
        f.require_dataset("growing", 7, "i4", maxshape=(9,))
    """)
    file = h5cclient.File(path)
    assert file.require_dataset("growing", 7, "i4", maxshape=(None,)).shape == (3,)
    with pytest.raises(OSError, match="only reads"):
        file.require_dataset("new", 1, "i4")


def test_h5py_is_not_imported(path):
    script = """import sys, h5cclient
line = h5cclient.File(sys.argv[1])["line"]
assert line[line.regionref[h5cclient.MultiBlockSlice(0, 6)]].tolist() == [0, 6]
assert "h5py" not in sys.modules"""
    assert package.start("-c", script, path).wait() == 0
