"""The xarray engine gives what the netcdf4 engine does."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

from support import package  # noqa: F401
from engines import assert_engines_agree, assert_same, open_ours
from h5cclient._xarray import releases  # only `package` puts it on the path

pytest_plugins = ["ways"]
pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")


def add(group, name, kind, dimensions, values=None, attributes=None, **options):
    variable = group.createVariable(name, kind, dimensions, **options)
    variable.set_auto_maskandscale(False)
    variable.setncatts(attributes or {})
    if values is not None:
        variable[tuple(map(slice, np.shape(values))) or ...] = values
    return variable


def dimensions(group, **lengths):
    for name, length in lengths.items():
        group.createDimension(name, length)


def write_day(file, day=0):
    dimensions(file, time=None, y=4, x=6, ends=2)
    file.setncatts({"title": "día", "empty": "", "numbers": [1.5, 2], "one": np.int8(day),
                    "words": ["a", "bc"], "none": np.zeros(0, "i2"), "coordinates": "height"})
    file.setncattr_string("string", "alone")
    add(file, "time", "f8", "time", [day + 0.5],
        {"units": "days since 2000-01-01", "calendar": "standard", "bounds": "limits"})
    add(file, "limits", "i4", ("time", "ends"), [[day, day + 1]], fill_value=-1)
    add(file, "y", "f4", "y", np.arange(4), fill_value=np.nan)
    add(file, "x", "i4", "x", np.arange(6))
    add(file, "height", "f4", (), 2)
    add(file, "crs", "i1", ())
    add(file, "area", "f8", ("y", "x"), np.ones((4, 6)))
    add(file, "packed", "i2", ("time", "y", "x"), np.arange(24).reshape(1, 4, 6) + day,
        {"scale_factor": np.float32(0.5 + day), "add_offset": np.float32(3), "units": "K",
         "coordinates": "area", "grid_mapping": "crs", "range": [0, day]},
        fill_value=5, zlib=True, complevel=3, chunksizes=(1, 2, 3), fletcher32=True)


def write_numbers(file):
    dimensions(file, x=300)
    values = np.arange(300) % 100
    for kind in "i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split():
        add(file, kind, kind, "x", values, fill_value=3)
        add(file, f"unwritten_{kind}", kind, "x")
    add(file, "big", ">f4", "x", values, {"a": np.array([1, 2], ">i2")}, endian="big")
    add(file, "big_masked", ">i2", "x", values, endian="big", fill_value=2)
    add(file, "unsigned", "i1", "x", -values, {"_Unsigned": "true"}, fill_value=-1)
    add(file, "two_masks", "i2", "x", values, {"missing_value": np.int16(4)}, fill_value=3)
    add(file, "scaled", "i4", "x", values, {"scale_factor": 0.1})
    add(file, "flag", "i1", "x", values % 2, {"dtype": "bool"})
    add(file, "rounded", "f4", "x", values / 7, least_significant_digit=1)
    add(file, "quantized", "f4", "x", values / 7, significant_digits=2)
    add(file, "szip", "i4", "x", values, compression="szip")


def write_times(file):
    dimensions(file, x=3, many=5000)
    for i, (kind, values, units, calendar) in enumerate([
        ("i4", [-5, 0, 70000], "hours since 1900-01-01 00:00:0.0", "gregorian"),
        ("f4", [0.1, 1 / 3, 9999.7], "days since 1970-1-1T06:00:00+02:00", None),
        ("f8", [1.7e9 + 0.123456, 0, -1e-4], "seconds since 1970-01-01", "proleptic_gregorian"),
        ("i8", [1, 2**60 + 1, 3], "nanoseconds since 1970-01-01", None),
        ("u1", [1, 2, 200], "minutes since 2020-02-28", None),
        ("f8", [0, np.nan, 2], "days since 2000-01-01", None),
        ("i4", [0, 7, 2], "days since 2000-01-01", None),
        ("i4", [0, 1, 200000], "days since 2000-01-01", None),
        ("f8", [730000, 730001, 730002], "days since 0001-01-01", None),
        ("i4", [0, 59, 400], "days since 2000-01-01", "noleap"),
        ("i4", [0, 1, 2], "months since 2000-01-01", "360_day"),
        ("i4", [0, 7, 2], "hours", None),
    ]):
        attributes = {"units": units, **({"calendar": calendar} if calendar else {})}
        add(file, f"t{i}", kind, "x", np.array(values, kind), attributes, fill_value=7)
    add(file, "span", "i8", "x", [1, 2, 3], {"units": "days", "dtype": "timedelta64[s]"})
    add(file, "moment", "f8", (), 1.25, {"units": "days since 2000-01-01"})
    add(file, "many", "i4", "many", np.arange(5000), {"units": "hours since 2000-01-01"})


def write_texts(file):
    dimensions(file, name=3, letters=4)
    letters = np.array([b"ab", b"", "dé".encode()], "S4").view("S1").reshape(3, 4)
    add(file, "name", str, "name", np.array(["α", "", "long one"], object))
    add(file, "bytes", "S1", ("name", "letters"), letters, fill_value=b"?")
    add(file, "encoded", "S1", ("name", "letters"), letters).setncattr("_Encoding", "utf-8")
    add(file, "letter", "S1", (), b"z")
    add(file, "masked", str, "name", np.array(["a", "none"], object), fill_value="none")
    add(file, "scalar", str, ())[0] = "alone"


def write_types(file):
    dimensions(file, x=3)
    cloud = file.createEnumType("u1", "cloud", {"clear": 0, "stratus": 2, "missing": 255})
    add(file, "sky", cloud, "x", np.array([0, 2, 255], "u1"), fill_value=255)
    add(file.createGroup("inner"), "sky", cloud, "x", np.array([2, 2, 0], "u1"))
    pair = np.dtype([("a", "i1"), ("b", "f8"), ("c", "i2", 2)], align=True)
    add(file, "pairs", file.createCompoundType(pair, "pair"), "x", np.ones(3, pair))
    ragged = add(file, "ragged", file.createVLType("i4", "list"), "x")
    for i in range(3):
        ragged[i] = np.arange(i + 1, dtype="i4")


def write_short(file):
    dimensions(file, t=None, u=6, s=None, x=3, never=None)
    add(file, "t", "f4", "t", [1, 2])
    add(file, "full", "i4", ("t", "x", "u"), np.arange(90).reshape(5, 3, 6))
    add(file, "short", "i2", ("t", "x", "u"), np.arange(54).reshape(3, 3, 6))
    add(file, "filled", "f4", "t", [1], fill_value=0)
    add(file, "no_fill", "u2", "t", [1], fill_value=False)
    add(file, "words", str, "t", np.array(["a"], object))
    add(file, "letters", "S1", "s", np.array([b"a"]))
    add(file, "unwritten", "f8", "t")
    add(file, "empty", "f8", ("never", "x"))
    add(file.createGroup("longer"), "v", "i1", "s", np.arange(6))


def write_groups(file):
    dimensions(file, x=2, y=3, z=2)
    add(file, "x", "i4", "x", [4, 5])
    add(file, "y", "i4", ("y", "x"), np.ones((3, 2)))
    add(file, "z", "i4", "x", [1, 2])
    outer = file.createGroup("outer")
    outer.note = "outer"
    dimensions(outer, w=None)
    add(outer, "v", "f4", ("w", "x"), np.ones((4, 2)))
    add(outer.createGroup("inner"), "v", "f4", ("w", "y"), np.ones((1, 3)))
    file.createGroup("bare")


def write_plain(path):
    with h5py.File(path, "w") as file:
        file["square"] = np.eye(3)
        file["row"] = np.arange(3)
        file["scalar"] = 4
        file["half"] = np.arange(3, dtype="f2")
        file["bool"] = np.array([True, False, True])
        file.create_dataset("group/references", (9,), h5py.ref_dtype)
        file["fixed"] = np.array([b"ab", b"c"])
        file["soft"] = h5py.SoftLink("/row")
        file["group/wide"] = np.ones((2, 5), "f4")
        file.create_dataset("growing", data=np.arange(3), maxshape=(None,))
        file["row"].attrs.update(text="é", fixed=np.array([b"a", b"bc"]), none=h5py.Empty("f4"))
        file["row"].attrs.update(pair=np.zeros(1, "i1,f8"))
        file["scaled/axis"] = np.arange(4)
        file["scaled/axis"].make_scale()
        file["scaled/data"] = np.arange(4) * 2
        file["scaled/data"].dims[0].attach_scale(file["scaled/axis"])


WRITERS = write_day, write_numbers, write_times, write_texts, write_types, write_short, write_groups
NAMES = [writer.__name__.removeprefix("write_") for writer in WRITERS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("netcdf")
    for name, writer in zip(NAMES, WRITERS):
        with netCDF4.Dataset(folder / f"{name}.nc", "w") as file:
            writer(file)
    for day in range(4):
        with netCDF4.Dataset(folder / f"series{day}.nc", "w") as file:
            write_day(file, day)
    with netCDF4.Dataset(folder / "classic.nc", "w", format="NETCDF4_CLASSIC") as file:
        dimensions(file, x=2)
        add(file, "v", "f4", "x", [1, 2], {"units": "m"})
    write_plain(folder / "plain.nc")
    settle(folder)
    return folder


@pytest.fixture(autouse=True)
def all_through_the_daemon(ways):
    with ways.cached():
        yield


@pytest.fixture(params=["shortcuts", "plain"])
def with_and_without_shortcuts(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(releases, "_RELEASE", (2999, 1))
    elif not releases.allows_shortcuts():
        pytest.skip(f"the engine takes no shortcuts in xarray {xr.__version__}")


@pytest.mark.parametrize("name", [*NAMES, "classic", "plain"])
def test_files(folder, with_and_without_shortcuts, name):
    path = folder / f"{name}.nc"
    assert_engines_agree(path)
    assert_engines_agree(path, decode_cf=False)
    assert_engines_agree(path, xr.open_groups)


def test_attributes_keep_their_order(folder):
    assert list(open_ours(folder / "day.nc").attrs)[:4] == ["title", "empty", "numbers", "one"]


@pytest.mark.parametrize("options", [
    {"mask_and_scale": False}, {"mask_and_scale": {"packed": False}}, {"decode_times": False},
    {"decode_times": xr.coders.CFDatetimeCoder(use_cftime=True)}, {"decode_coords": "all"},
    {"decode_coords": False}, {"decode_timedelta": True}, {"drop_variables": ["x", "limits"]},
    {"create_default_indexes": False}, {"create_default_indexes": False, "chunks": {}},
    {"chunks": {}}, {"cache": False}, {"concat_characters": False},
], ids="+".join)
def test_options(folder, with_and_without_shortcuts, options):
    assert_engines_agree(folder / "day.nc", **options)
    assert_engines_agree(folder / "texts.nc", **options)


@pytest.mark.parametrize("group", [None, "/", "outer", "/outer/inner/"])
def test_groups(folder, with_and_without_shortcuts, group):
    for opener in xr.open_dataset, xr.open_groups, xr.open_datatree:
        assert_engines_agree(folder / "groups.nc", opener, group=group)


def test_many_files(folder, with_and_without_shortcuts):
    options = {"data_vars": "minimal", "coords": "minimal", "compat": "override"}
    assert_engines_agree(sorted(folder.glob("series*")), xr.open_mfdataset, **options)


@pytest.mark.parametrize("name", ["full", "short"])
def test_indexing(folder, name):
    ours = open_ours(folder / "short.nc", cache=False)[name]
    with xr.open_dataset(folder / "short.nc", engine="netcdf4") as dataset:
        whole = dataset[name].load()
    points = xr.DataArray([2, 0, 1], dims="point")
    keys = [0, -1, slice(None), slice(1, None, 2), slice(None, None, -2), slice(4, 9), slice(0),
            [4, 0, 4], [3, 4], points]
    for t in keys:
        for u in keys:
            key = {"t": t, "u": u, "x": [2, 0] if t is keys[0] and u is not points else 1}
            xr.testing.assert_identical(ours.isel(key), whole.isel(key))


def test_a_variable_that_is_short_along_later_axes(tmp_path):
    """netCDF-C 4.10 misplaces these values, so it cannot be the judge."""
    with netCDF4.Dataset(tmp_path / "short.nc", "w") as file:
        dimensions(file, x=None, t=None)
        add(file, "v", "i2", ("x", "t"), [[1], [2]], fill_value=9)
        add(file, "x", "i2", "x", [0, 1, 2])
        add(file, "t", "i2", "t", [0, 1, 2])
    variable = open_ours(tmp_path / "short.nc", mask_and_scale=False, cache=False).v
    assert variable.values.tolist() == [[1, 9, 9], [2, 9, 9], [9, 9, 9]]
    assert variable[1, [2, 0]].values.tolist() == [9, 2]


@pytest.mark.parametrize("phony_dims", ["sort", "access"])
@pytest.mark.parametrize("group", [None, "group"])
def test_made_up_dimensions(tmp_path, phony_dims, group):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["square"], file["row"], file["group/wide"] = np.eye(3), [1, 2, 3], np.ones((2, 5))
        file["axis"] = np.arange(7)
        file["axis"].make_scale()
    options = {"phony_dims": phony_dims, "group": group}
    with xr.open_dataset(tmp_path / "plain.h5", engine="h5netcdf", **options) as theirs:
        xr.testing.assert_identical(open_ours(tmp_path / "plain.h5", **options), theirs)


def test_an_open_asks_two_questions_and_reads_no_field(folder, daemon):
    dataset = open_ours(folder / "day.nc")
    before = daemon.stats()
    assert before["layout_misses"] + before["layout_hits"] == 2  # whether it is HDF5, and all else
    dataset.packed.variable.load()
    assert daemon.stats()["read_bytes"] == before["read_bytes"] + 24 * 2


def test_datasets_share_nothing(folder):
    first = open_ours(folder / "day.nc")
    first.attrs["numbers"][0] = first.packed.attrs["range"][0] = 9
    first.attrs["words"].append("more")
    first.packed.encoding["preferred_chunks"]["x"] = 1
    first.packed.encoding["scale_factor"] = first.time.encoding["units"] = None
    first.encoding["unlimited_dims"].clear()
    first.packed[0, 0, 0] = 1
    assert_engines_agree(folder / "day.nc")


def test_a_cluster_reads_the_stored_chunks(folder):
    from distributed import Client

    ours = open_ours(folder / "day.nc", chunks={})
    assert ours.packed.chunks == ((1,), (2, 2), (3, 3))
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1"):
        ours.load()
    with xr.open_dataset(folder / "day.nc", engine="netcdf4") as theirs:
        assert_same(ours, theirs)
