"""What the xarray engine leaves to other engines, and how it fares without them."""

import io
import json
import subprocess

import h5py
import netCDF4
import pytest
import xarray as xr

from support import harness, package
from engines import assert_engines_agree, open_ours
from h5cclient import _core  # only `package` puts it on the path
from h5cclient._xarray import real_library, releases

pytest_plugins = ["ways"]
pytestmark = pytest.mark.usefixtures("ways")

DATA = xr.Dataset({"v": ("x", [1.5, 2.5])})


@pytest.fixture
def path(tmp_path):
    DATA.to_netcdf(tmp_path / "file.nc")
    return tmp_path / "file.nc"


def load(target, **options):
    with open_ours(target, **options) as dataset:
        return dataset.load()


@pytest.mark.parametrize("options", [
    {"mode": "r"}, {"lock": False}, {"format": "NETCDF4", "diskless": False, "auto_complex": None},
], ids="+".join)
def test_options_that_change_nothing(path, ways, options):
    with ways.cached():
        assert_engines_agree(path, **options)


def test_options_of_netcdf4s_own(path, ways):
    xr.Dataset({"v": ("x", [1j, 2])}).to_netcdf(path, auto_complex=True)
    with ways.real("auto_complex"):
        assert load(path, auto_complex=True).v.values.tolist() == [1j, 2]
    for options in {"diskless": True}, {"mode": "a"}:
        with ways.real(*options):
            assert load(path, **options).v.values["i"].tolist() == [1, 0]
    with pytest.raises(TypeError, match="colour"):
        open_ours(path, colour="red")


def test_an_open_that_is_handed_over_is_traced_once(path, daemon):
    DATA.to_netcdf(old := path.with_name("old.nc"), format="NETCDF3_CLASSIC")
    with subprocess.Popen([harness.CTL, "--socket", daemon.socket, "trace", "--json", "-n2"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as trace:
        trace.stderr.readline()
        for each in old, path:
            open_ours(each).close()
        events = map(json.loads, trace.communicate(timeout=30)[0].splitlines())
    assert [(e["file"], e["way"]) for e in events] == [(str(old), "native"), (str(path), "cached")]


def test_netcdf3(path, ways, library):
    DATA.to_netcdf(path, format="NETCDF3_CLASSIC")
    with ways.real("no HDF5 signature"):
        xr.testing.assert_identical(load(path), DATA)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_contents_and_file_objects(path, ways, form):
    DATA.to_netcdf(path, format=form)
    with open(path, "rb") as file, ways.real("have a path"):
        for target in path.read_bytes(), io.BytesIO(path.read_bytes()), file:
            xr.testing.assert_identical(load(target), DATA)


def test_phony_dims_go_to_h5netcdf(tmp_path, ways, monkeypatch, run_dir):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["v"], file["group/w"] = [1], [1, 2]
    monkeypatch.setenv("H5C_SOCKET", f"{run_dir}/nobody.sock")
    with ways.real():
        assert load(tmp_path / "plain.h5").v.dims == ("phony_dim_1",)
        assert load(tmp_path / "plain.h5", phony_dims="access").v.dims == ("phony_dim_0",)


def test_a_url_reaches_netcdf4_as_it_is(ways, monkeypatch):
    engine, asked = xr.backends.list_engines()["netcdf4"], []
    monkeypatch.setattr(engine, "open_dataset", lambda url, **_: asked.append(url) or DATA.copy())
    with ways.real("have a path"):
        open_ours("file:///a/../b.nc#mode=bytes")
    assert asked == ["file:///a/../b.nc#mode=bytes"]


def test_errors_are_netcdf4s(tmp_path, path):
    (tmp_path / "text").write_text("no signature" * 100)
    (tmp_path / "cut").write_bytes(path.read_bytes()[:1000])
    for target, options in [
        (tmp_path / "nothing", {}), (tmp_path / "text", {}), (tmp_path / "cut", {}), (tmp_path, {}),
        (path, {"group": "nowhere"}), (path, {"group": "//"}), (path, {"group": 1}),
    ]:
        errors = []
        for engine in "netcdf4", "h5cached":
            with pytest.raises((OSError, ValueError)) as raised:
                xr.open_dataset(target, engine=engine, **options)
            errors.append(repr(raised.value))
        assert errors[1] == errors[0]


def test_errors_with_no_other_library(tmp_path, path, alone):
    with pytest.raises(FileNotFoundError):
        open_ours(tmp_path / "nothing.nc4")
    with pytest.raises(OSError, match="group not found: nowhere"):
        open_ours(path, group="nowhere")
    with pytest.raises(ValueError, match="phony_dims"):
        open_ours(path, phony_dims="any")
    for target, options in (path.read_bytes(), {}), (path, {"auto_complex": True}):
        with pytest.raises(OSError, match="install netCDF4"):
            open_ours(target, **options)


def test_a_libhdf5_that_cannot_be_watched(path, ways, monkeypatch):
    def refuse(extension):
        raise OSError("it cannot be watched")

    monkeypatch.setattr(_core, "watch", refuse)
    monkeypatch.setattr(real_library, "watch", real_library.watch.__wrapped__)
    with ways.real("cannot be watched"):
        xr.testing.assert_identical(load(path), DATA)


@pytest.mark.parametrize("fill, expected", [(None, ""), ("none", "none")])
def test_unwritten_string_records(path, ways, alone, fill, expected):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("t", None)
        file.createVariable("v", str, "t", fill_value=fill, chunksizes=(1,))[1] = "x"
        file.createVariable("t", "i4", "t")[:] = [0, 1, 2]
    with ways.cached():
        assert load(path, decode_cf=False).v.values.tolist() == [expected, "x", expected]
    assert ways.daemon.stats()["served_reads"] == 0  # libhdf5 1.10 would fail


def test_an_old_xarray_is_told_the_version(path, monkeypatch):
    monkeypatch.setattr(releases, "_RELEASE", (2024, 9))
    with pytest.raises(ImportError, match="needs xarray 2024.10 or later"):
        open_ours(path)


def test_it_needs_no_other_reader_and_an_unknown_xarray_gets_no_shortcut(path, ways):
    script = """if True:
        import sys, h5cclient
        assert "xarray" not in sys.modules
        sys.modules.update(netCDF4=None, h5py=None, h5netcdf=None, scipy=None)
        import xarray
        xarray.__version__ = "2999.1.0"
        assert not xarray.backends.list_engines()["h5cached"].guess_can_open(sys.argv[1])
        assert xarray.load_dataset(sys.argv[1], engine="h5cached").v.values.tolist() == [1.5, 2.5]
        assert "h5cclient._xarray.shortcuts" not in sys.modules
    """
    with ways.cached(), package.start("-c", script, path, stderr=subprocess.PIPE) as child:
        errors = child.communicate(timeout=harness.PATIENCE)[1]
        assert child.returncode == 0, errors
