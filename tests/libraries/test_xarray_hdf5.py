"""The xarray engine on HDF5 files that netCDF would not have written."""

import os

import h5py
import numpy as np
import pytest
import xarray as xr

from engines import assert_engines_agree, open_ours, outcome

pytest_plugins = ["ways"]
pytestmark = pytest.mark.usefixtures("ways")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.h5"


def add_scale(group, name, values, **options):
    scale = group.create_dataset(name, data=values, **options)
    scale.make_scale(name)
    return scale


def add_scaled(group, name, values, *scales, **options):
    dataset = group.create_dataset(name, data=values, **options)
    for axis, scale in zip(dataset.dims, scales):
        if scale is not None:
            axis.attach_scale(scale)
    return dataset


def sequences(base):
    values = np.empty(3, h5py.vlen_dtype(np.dtype(base)))
    values[:] = [np.ones(length, base) for length in range(3)]
    return values


@pytest.mark.parametrize("base, fill", [("i1", -1), ("u1", 255), ("i4", -1), ("i2", 7)])
def test_an_enum_of_false_and_true_keeps_its_other_values(path, ways, base, fill):
    flag = h5py.enum_dtype({"FALSE": 0, "TRUE": 1}, basetype=base)
    with h5py.File(path, "w") as file:
        time = add_scale(file, "time", np.arange(4), maxshape=(None,))
        stored = file.create_dataset("v", (3,), flag, fillvalue=fill, maxshape=(None,), chunks=(1,))
        stored[:2] = np.array([0, 1], flag)
        stored.dims[0].attach_scale(time)
        stored.attrs.create("_FillValue", [fill], dtype=flag)
    with ways.cached(), open_ours(path, cache=False) as dataset:
        np.testing.assert_equal(dataset.v.values, [0, 1, np.nan, np.nan])
        np.testing.assert_equal([each.item() for each in dataset.v], [0, 1, np.nan, np.nan])
        assert_engines_agree(path)
        assert_engines_agree(path, decode_cf=False)


USUAL = {
    "half": np.arange(3, dtype=">f2"), "complex": np.arange(3, dtype="c8"),
    "pair": np.ones(3, ">i2,>f8"), "sequence": sequences(">i2"),
    "nul": np.array([b"ab", b"a\0b", "é".encode()]),
}
ODD = {
    "opaque": np.zeros(3, "V3"),
    "big enum": np.array([0, 1, 5], h5py.enum_dtype({"a": 0, "b": 1}, basetype=">i2")),
    "flag member": np.ones(3, "?,f8"), "text member": np.array([(b"ab", 1)] * 3, "S3,f8"),
    "half member": np.ones(3, "f2,f4"), "nested": np.ones(3, "c8,f4"),
    "half sequence": sequences("f2"), "flag sequence": sequences("?"),
    "not UTF-8": np.array([b"\xff\xfe", b"", b"a"]),
}


@pytest.mark.parametrize("name", [*USUAL, *ODD])
def test_types(path, ways, name):
    values = {**USUAL, **ODD}[name]
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=values, dtype=values.dtype)
        file.attrs.update(half=np.float16(1.5), halves=np.ones(2, "f2"), long=np.ones(2, "g"))
    with ways.cached() if name in USUAL else ways.real():
        assert outcome(path, "h5cached") == outcome(path, "netcdf4")


@pytest.mark.parametrize("track_order", [False, True])
@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_attributes_come_in_netcdfs_order(path, ways, libver, track_order):
    with h5py.File(path, "w", libver=libver, track_order=track_order) as file:
        file.attrs.update({name: 1 for name in "zam"})
        file.create_dataset("v", data=[1], track_order=track_order).attrs.update(
            {name: 1 for name in "qwertyuiopasdf"})
    with ways.cached(), open_ours(path) as ours, xr.open_dataset(path, engine="netcdf4") as theirs:
        assert list(ours.attrs) == list(theirs.attrs) == list("zam")
        assert list(ours.v.attrs) == list(theirs.v.attrs) and ours.v.values.tolist() == [1]


def test_strings_that_netcdf4_reads_in_its_own_way(tmp_path, ways):
    with h5py.File(tmp_path / "spaces.h5", "w") as file:
        padded = h5py.h5t.C_S1.copy()
        padded.set_size(4)
        padded.set_strpad(h5py.h5t.STR_SPACEPAD)
        stored = h5py.h5d.create(file.id, b"v", padded, h5py.h5s.create_simple((1,)))
        stored.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b"a   "]), padded)
    with h5py.File(tmp_path / "latin.h5", "w") as file:
        file["v"] = np.array(["é"], h5py.string_dtype())
        file["v"].attrs["_Encoding"] = np.bytes_("latin1")
    for name, text in ("spaces.h5", "a   "), ("latin.h5", "Ã©"):
        with ways.real("odd type"), open_ours(tmp_path / name, decode_cf=False) as dataset:
            assert dataset.v.values.tolist() == [text]


def test_a_scale_is_found_under_any_of_its_names(path, ways):
    with h5py.File(path, "w") as file:
        for name in "lat", "lon":
            file[name] = add_scale(file.require_group("a"), name, [1, 2])
        file["b/x"] = h5py.SoftLink("/a/lon")
        for group in file, file["b"]:
            add_scaled(group, "v", np.eye(2), file["lon"], file["lat"])
    with ways.cached():
        assert_engines_agree(path, xr.open_groups)
        for group, expected in ("/", ("lon", "lat")), ("b", ("x", "lat")):
            with open_ours(path, group=group) as dataset:
                assert dataset.v.dims == expected


def write_linked(path):
    with h5py.File(path.with_name("other.h5"), "w") as file:
        lat, lon = add_scale(file, "y", [10, 20]), add_scale(file, "x", [1, 2])
        add_scaled(file, "data", [[1, 2], [3, 4]], lon, lat)
    with h5py.File(path, "w") as file:
        for name, target in ("lat", "y"), ("lon", "x"), ("v", "data"):
            file[name] = h5py.ExternalLink("other.h5", target)


def test_scales_behind_external_links(path, ways):
    write_linked(path)
    with ways.real():
        assert_engines_agree(path)


def test_scales_behind_external_links_with_no_other_library(path, ways, alone):
    write_linked(path)
    with ways.cached():
        assert_engines_agree(path)
        with open_ours(path) as dataset:
            assert dataset.v.dims == ("lon", "lat")
            os.remove(path.with_name("other.h5"))
            assert dataset.v.values.tolist() == [[1, 2], [3, 4]]


def write_edges(file):
    add_scaled(file, "v", [5, 6, 7], add_scale(file, "edges", np.arange(4)))


def write_too_long(file):
    add_scaled(file, "v", [5, 6, 7], add_scale(file, "x", np.arange(2)))


def write_out_of_scope(file):
    add_scale(file, "x", np.arange(3))
    add_scaled(file, "v", [5, 6, 7], add_scale(file.create_group("aside"), "y", np.arange(3)))


def write_second_axis_only(file):
    add_scale(file, "a", [0])
    add_scaled(file, "v", [[5, 6, 7]], None, add_scale(file, "x", np.arange(3)))


def write_dangling(file):
    file["v"], file["nowhere"] = [5, 6, 7], h5py.SoftLink("/nothing")


MISFITS = write_edges, write_too_long, write_out_of_scope, write_second_axis_only, write_dangling


@pytest.mark.parametrize("write", MISFITS)
def test_what_breaks_netcdfs_rules_is_left_to_it(path, ways, write):
    with h5py.File(path, "w") as file:
        write(file)
    with ways.real():
        assert outcome(path, "h5cached") == outcome(path, "netcdf4")


@pytest.mark.parametrize("write", MISFITS)
def test_with_no_other_library_no_value_or_scale_is_made_up(path, ways, alone, write):
    with h5py.File(path, "w") as file:
        write(file)
    with ways.cached(), open_ours(path) as dataset:
        assert dataset.v.values.reshape(-1).tolist() == [5, 6, 7]
        assert dataset.v.dims[0].startswith("phony_dim")


def write_source(path, values):
    with h5py.File(path, "w") as file:
        file["data"] = values


@pytest.fixture
def master(path):
    layout = h5py.VirtualLayout((4,), "i8")
    for i, name in enumerate(["first.h5", "second.h5"]):
        write_source(path.with_name(name), [2 * i + 1, 2 * i + 2])
        layout[2 * i:2 * i + 2] = h5py.VirtualSource(name, "data", (2,))[:2]
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("v", layout, fillvalue=-1)
    return path


def replace(path):
    write_source(path.with_name("new.h5"), [8, 9])
    os.replace(path.with_name("new.h5"), path)


@pytest.mark.parametrize("spoil", [
    lambda path: path.write_bytes(b""), lambda path: path.write_bytes(b"no HDF5" * 300),
    lambda path: os.truncate(path, 900),
], ids=["empty", "other", "cut"])
def test_a_damaged_source_is_an_error(master, library, spoil):
    spoil(master.with_name("second.h5"))
    with pytest.raises((OSError, RuntimeError)), open_ours(master) as dataset:
        dataset.v.load()


def test_a_short_source_gives_no_fill(master, library):
    write_source(master.with_name("second.h5"), [3])
    with pytest.raises((OSError, RuntimeError, IndexError)), open_ours(master) as dataset:
        dataset.v.load()


def test_a_missing_source_gives_fill(master, library):
    os.remove(master.with_name("second.h5"))
    with open_ours(master) as dataset:
        assert dataset.v.values.tolist() == [1, 2, -1, -1]
    master.with_name("first.h5").write_bytes(b"")
    with pytest.raises((OSError, RuntimeError)), open_ours(master) as dataset:
        dataset.v.load()


@pytest.mark.parametrize("change", [os.remove, replace, lambda path: path.rename(f"{path}.old")],
                         ids=["remove", "replace", "rename"])
def test_a_source_stays_once_it_has_been_read(master, ways, library, change):
    with ways.real("other files") if library == "netCDF4" else ways.cached():
        with open_ours(master, cache=False) as dataset:
            assert dataset.v[2].item() == 3
            change(master.with_name("second.h5"))
            assert dataset.v.values.tolist() == [1, 2, 3, 4]


def test_an_unlimited_mapping(path, library):
    with h5py.File(path.with_name("source.h5"), "w") as file:
        file.create_dataset("data", data=[1, 2, 3], maxshape=(None,))
    layout = h5py.VirtualLayout((1,), "i8", maxshape=(None,))
    source = h5py.VirtualSource("source.h5", "data", (1,), maxshape=(None,))
    layout[:h5py.h5s.UNLIMITED] = source[:h5py.h5s.UNLIMITED]
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("v", layout)
    with open_ours(path) as dataset:
        assert dataset.v.values.tolist() == [1, 2, 3]


def test_external_storage(path, ways, library):
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=[1, 2], external=[(path.with_name("raw"), 0, 16)])
    with ways.real("other files") if library == "netCDF4" else ways.cached():
        with open_ours(path) as dataset:
            assert dataset.v.values.tolist() == [1, 2]
