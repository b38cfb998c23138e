"""h5cclient.open_mfdataset, against xarray's nested combine over the netcdf4 engine."""

import os
import pickle

import distributed
import netCDF4
import numpy as np
import pytest
import xarray as xr

from support import package  # noqa: F401
import h5cclient  # only `package` puts it on the path
from h5cclient._xarray.series import tasks

pytest_plugins = ["ways"]
pytestmark = pytest.mark.usefixtures("ways")

NESTED = {"combine": "nested", "data_vars": "minimal", "coords": "minimal", "compat": "override"}
both_ways = pytest.mark.parametrize("chunks", ["auto", None], ids=["dask", "plain"])


def write(path, number, length=None, form="NETCDF4", n_lat=4, first_lat=0):
    """Each number has its own length, scale, offset, fill value and time units."""
    random, length = np.random.default_rng(number), length or 1 + number % 3
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.title = f"file {number}"
        for name, size in {"time": None, "lat": n_lat, "lon": 5, "ends": 2, "letters": 3}.items():
            file.createDimension(name, size)

        def add(name, dtype, dims, values, fill=None, **attributes):
            variable = file.createVariable(name, dtype, dims.split(), fill_value=fill,
                                           zlib=form == "NETCDF4" and dtype is not str)
            variable[:] = values
            variable.setncatts(attributes)

        steps = np.arange(length)
        add("time", "f8", "time", steps, bounds="time_ends",
            units=f"{('hours', 'days')[number % 2]} since {1990 + number}-01-01")
        add("time_ends", "f8", "time ends", steps[:, None] + [0, 1])
        add("lat", "f4", "lat", first_lat + np.arange(n_lat))
        add("height", "f4", "lat lon", random.random((n_lat, 5)))
        add("sst", "i2", "time lat lon", random.integers(-6, 6, (length, n_lat, 5)),
            fill=-(number % 5), scale_factor=np.float32(0.5 + number), coordinates="height",
            add_offset=np.float32(number))
        add("count", "i4", "time", steps + number)
        add("code", "S1", "time letters", np.full((length, 3), chr(ord("a") + number % 26)))
        if form == "NETCDF4":
            add("late", "f4", "lon time", random.random((5, length)))
            add("name", str, "time", np.array(["é" * (number + i) for i in steps], object))
    return path


@pytest.fixture
def paths(tmp_path):
    return [write(tmp_path / f"day {number}.nc", number) for number in range(7)]


def expected(paths, concat_dim="time", **options):
    with xr.open_mfdataset(paths, engine="netcdf4", concat_dim=concat_dim, **NESTED,
                           **options) as dataset:
        return dataset.load()


def assert_same(ours, theirs):
    assert {name: each.dtype for name, each in ours.variables.items()} == {
        name: each.dtype for name, each in theirs.variables.items()}
    xr.testing.assert_identical(ours.compute(), theirs)


def assert_joined(paths, concat_dim="time", chunks="auto", **options):
    with h5cclient.open_mfdataset(paths, concat_dim, chunks=chunks, **options) as dataset:
        assert_same(dataset, expected(paths, concat_dim, **options))


def change(path, name, **attributes):
    with netCDF4.Dataset(path, "a") as file:
        file[name].setncatts(attributes)


@both_ways
def test_each_file_has_its_own_coding(paths, ways, chunks):
    with ways.cached():
        assert_joined(paths, chunks=chunks)
        assert_joined(paths[::-1], chunks=chunks)
        assert_joined(paths[:1], chunks=chunks)


@pytest.mark.parametrize("options", [
    {"decode_times": False}, {"mask_and_scale": False}, {"concat_characters": False},
    {"decode_coords": "all"}, {"decode_coords": False}, {"drop_variables": ["sst", "name"]},
    {"mask_and_scale": {"sst": False}},
    {"decode_times": xr.coders.CFDatetimeCoder(use_cftime=True)},
], ids="+".join)
def test_decoders(paths, ways, options):
    with ways.cached():
        assert_joined(paths, **options)


@both_ways
def test_random_selections(paths, chunks):
    random, theirs = np.random.default_rng(1), expected(paths)

    def part(length):
        ends = random.integers(-length, length, 2).tolist()
        return [ends[0], slice(*ends, int(random.choice([1, 2, 5, -1, -3]))), slice(None),
                random.integers(0, length, 4)][random.integers(4)]

    with h5cclient.open_mfdataset(paths, chunks=chunks) as ours:
        for _ in range(100):
            key = {dim: part(theirs.sizes[dim]) for dim in ("time", "lat", "lon")}
            assert_same(ours.isel(key), theirs.isel(key))


def test_values_wait_until_they_are_used(paths, daemon):
    with h5cclient.open_mfdataset(paths, chunks=None) as dataset:
        before = daemon.stats()["reads"]
        assert dataset.sst[1:4, 0, 0].values.shape == (3,)
        assert daemon.stats()["reads"] - before == 2


def test_tasks_span_files(paths, monkeypatch):
    with h5cclient.open_mfdataset(paths) as dataset:
        assert dataset.sst.chunks[0] == (13,)
    with h5cclient.open_mfdataset(paths, chunks={"time": 5}) as dataset:
        assert dataset.sst.chunks[0] == (5, 5, 3)
    monkeypatch.setattr(tasks, "_TASK_BYTES", 4 * 80)
    with h5cclient.open_mfdataset(paths) as dataset:
        assert dataset.sst.chunks[0] == (3, 4, 2, 4)
        assert_same(dataset, expected(paths))


def test_a_glob_and_relative_paths(paths, monkeypatch):
    monkeypatch.chdir(paths[0].parent)
    with h5cclient.open_mfdataset("day *.nc") as dataset:
        monkeypatch.chdir("/")
        assert_same(dataset, expected(paths))
    with pytest.raises(OSError, match="no files"):
        h5cclient.open_mfdataset("/none*.nc")


def test_a_group(tmp_path, ways):
    paths = [tmp_path / f"{number}.nc" for number in range(3)]
    for number, path in enumerate(paths):
        xr.Dataset({"v": ("step", [number, 7])}).to_netcdf(path, group="a/b")
    with ways.cached():
        assert_joined(paths, "step", group="a/b")


@both_ways
def test_types_that_differ(paths, chunks):
    change(paths[3], "sst", scale_factor=0.1, add_offset=1e-9)
    change(paths[2], "count", missing_value=np.int32(3))
    assert_joined(paths, chunks=chunks)


@pytest.mark.parametrize("old", [0, 2])
def test_a_netcdf3_file_among_them(paths, old):
    write(paths[old], old, form="NETCDF3_CLASSIC")
    assert_joined(paths, drop_variables=["late", "name"])


@pytest.mark.filterwarnings("ignore:In a future version:FutureWarning")
def test_other_labels_are_aligned_by_xarray(paths, ways):
    write(paths[4], 4, first_lat=2)
    with ways.real("other values of lat"):
        assert_joined(paths, drop_variables="height")


def test_with_no_daemon(paths, monkeypatch, run_dir):
    monkeypatch.setenv("H5C_SOCKET", f"{run_dir}/nobody.sock")
    assert_joined(paths)


def test_a_file_that_does_not_fit_is_named(paths):
    write(paths[5], 5, n_lat=3)
    with pytest.raises(ValueError, match="day 5.nc' does not fit.*'lat'"):
        h5cclient.open_mfdataset(paths)
    with netCDF4.Dataset(paths[2], "a") as file:
        file.renameVariable("count", "total")
    with pytest.raises(ValueError, match="day 2.nc' does not fit.*lacks the variable 'count'"):
        h5cclient.open_mfdataset(paths)
    paths[1].write_text("no netCDF")
    with pytest.raises(OSError, match="day 1.nc"):
        h5cclient.open_mfdataset(paths)
    paths[1].unlink()
    with pytest.raises(FileNotFoundError, match="day 1.nc"):
        h5cclient.open_mfdataset(paths)


def test_a_replaced_file_is_read_with_its_new_coding(paths, tmp_path):
    with h5cclient.open_mfdataset(paths, chunks=None) as dataset:
        sst = pickle.dumps(dataset.sst)
    os.replace(write(tmp_path / "new.nc", 9, length=3), paths[2])
    assert np.array_equal(pickle.loads(sst), expected(paths).sst, equal_nan=True)
    os.replace(write(tmp_path / "new.nc", 9, length=1), paths[2])
    with pytest.raises(OSError, match="day 2.nc' has changed"):
        pickle.loads(sst).load()


def test_an_input_cannot_be_overwritten_until_it_is_closed(paths):
    theirs = expected(paths)
    with h5cclient.open_mfdataset(paths) as dataset:
        for path in paths[0], paths[-1]:
            with pytest.raises(PermissionError):
                dataset.to_netcdf(path)
        assert_same(dataset, theirs)
    theirs[["count"]].to_netcdf(paths[-1])


def test_a_cluster(paths, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(h5cclient.__path__[0]))
    with distributed.Client(n_workers=1, threads_per_worker=2, dashboard_address=None):
        with h5cclient.open_mfdataset(paths, chunks={"time": 4}) as dataset:
            ours = dataset.compute()
    assert_same(ours, expected(paths))
