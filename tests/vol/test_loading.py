"""How the connector gets into a program, which keeps its own plugins and variables."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import netCDF4
import pytest

import programs
import sample_files
from support import harness

SYSTEM_PYTHON = Path("/usr/bin/python3")
CODECS = "zstd", "bzip2", "blosc_lz4"
READ = "import h5py; print(h5py.File('a.h5')['data/swapped'][1, 2])"
TWO_VARIABLES = {"HDF5_VOL_CONNECTOR": "h5cached", "HDF5_PLUGIN_PATH": str(programs.FOLDER)}
PRELOADED = {"LD_PRELOAD": str(programs.FOLDER / "preload.so")}

pytestmark = pytest.mark.usefixtures("unsanitized")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    sample_files.write(folder / "a.h5", 1)
    with netCDF4.Dataset(folder / "a.nc", "w") as file:
        file.createDimension("n", 1000)
        for codec in CODECS:
            file.createVariable(codec, "i4", "n", compression=codec)[:] = range(1000)
    with h5py.File(folder / "unknown.h5", "w") as file:
        file.create_dataset("x", (1,), "u1", compression=40000, allow_unknown_filter=True)
        file["x"].id.write_direct_chunk((0,), b"x")
    harness.settle(folder)
    return folder


def under_run(*command, ctl=harness.CTL, **options):
    """Returns its output, which is that of a plain run, and how many files met the connector."""
    plain = programs.run(None, *command, **options)
    script = '"$@" && "$0" stats --json'
    done = programs.run(None, ctl, "run", "--vol", "--workers=1", "--", "sh", "-c", script, ctl,
                        *command, **options)
    complaints = [line for line in done.stderr.splitlines() if not line.startswith("h5cached: ")]
    assert (done.returncode, plain.returncode, complaints) == (0, 0, [])
    assert done.stdout.startswith(plain.stdout)
    return plain.stdout, json.loads(done.stdout.removeprefix(plain.stdout))["connector_files"]


@pytest.mark.parametrize("own", [{}, {"HDF5_PLUGIN_PATH": "/one:/two"}], ids=["usual", "named"])
def test_the_program_keeps_its_plugin_folders_and_variables(own):
    folders = "import h5py; print([h5py.h5pl.get(i) for i in range(h5py.h5pl.size())])"
    names = "import os; print([name for name in os.environ if 'HDF5' in name])"
    had = under_run(sys.executable, "-c", f"{folders}; {names}", **own)[0]
    path = ":".join([str(programs.FOLDER), *own.values()])
    as_plugin = programs.python(None, folders, **TWO_VARIABLES | {"HDF5_PLUGIN_PATH": path})
    assert had.startswith(as_plugin) and as_plugin.startswith("[b'/")


def test_netcdf_reads_and_writes_with_its_own_plugins(files, tmp_path):
    output, n_files = under_run(programs.BIN / "ncdump", files / "a.nc")
    assert output.count(" 999 ;") == len(CODECS) and n_files > 0
    write = f"""import netCDF4
with netCDF4.Dataset("{tmp_path}/new.nc", "w") as file:
    file.createDimension("n", 1000)
    for codec in {CODECS}:
        (made := file.createVariable(codec, "i4", "n", compression=codec))[:] = 1
        print(made.filters())"""
    assert under_run(sys.executable, "-c", write)[1] > 0


def test_plugins_that_are_turned_off(files):
    dump = programs.BIN / "h5dump", "-d", "data/swapped", files / "a.h5"
    output, n_files = under_run(*dump, HDF5_PLUGIN_PRELOAD="::")
    assert "1007" in output and n_files > 0


def test_a_script_that_sets_its_own_plugin_path(files):
    source = f"import os; os.environ['HDF5_PLUGIN_PATH'] = '/one'; {READ}"
    assert under_run(sys.executable, "-c", source, cwd=files) == ("1007\n", 1)


def test_an_install_whose_path_has_a_space_and_a_colon(files, tmp_path):
    prefix = tmp_path / "my tools: 2"
    shutil.copytree(programs.FOLDER, prefix / "lib/h5cached-vol")
    (prefix / "bin").mkdir()
    ctl, _ = (shutil.copy(each, prefix / "bin") for each in (harness.CTL, harness.DAEMON))
    assert under_run(sys.executable, "-c", READ, ctl=ctl, cwd=files) == ("1007\n", 1)


def test_a_program_that_was_built_with_a_sanitizer(tmp_path):
    subprocess.run(["cc", "-fsanitize=address", "-xc", "-", "-o", tmp_path / "program"], check=True,
                   input=b"int main(void) { return 0; }")
    assert under_run(tmp_path / "program") == ("", 0)


def test_the_patch_leaves_files_to_the_connector(files):
    source = f"import h5cclient; h5cclient.patch_h5py(); {READ}"
    output, n_files = under_run(sys.executable, "-c", source, cwd=files,
                                PYTHONPATH=str(harness.BUILD_DIR / "python"))
    assert output == "1007\n" and n_files > 0


def test_libhdf5_without_a_vol_keeps_its_filters():
    source = "import h5py; print(h5py.version.hdf5_version[:4], h5py.h5z.filter_avail(32001))"
    command = SYSTEM_PYTHON, "-I", "-c", source
    if programs.run(None, *command).stdout != "1.10 True\n":
        pytest.skip("the system has no libhdf5 1.10 with a Blosc plugin")
    assert under_run(*command) == ("1.10 True\n", 0)
    done = programs.run(None, *command, **TWO_VARIABLES)
    assert done.stdout == "1.10 True\n" and "HDF5" not in done.stderr


@pytest.mark.parametrize("variables", [TWO_VARIABLES, PRELOADED], ids=["plugin", "preloaded"])
@pytest.mark.parametrize("is_the_installs_own", [False, True])
def test_it_finds_a_private_daemon(no_socket_named, run_dir, files, variables, is_the_installs_own):
    if is_the_installs_own:  # as when the one that all share is older
        harness.ctl("read", files / "unknown.h5", "x", check=False)
        harness.ctl("stop", "--socket", next(run_dir.glob("*/user.sock")))
    harness.ctl("warm", files / "a.h5")
    assert any(run_dir.glob("*/user.sock")) != is_the_installs_own
    assert programs.python(None, READ, cwd=files, **variables) == "1007\n"
    assert json.loads(harness.ctl("stats", "--json").stdout)["direct_reads"] == 1


def test_two_runs_share_the_usual_daemon(no_socket_named, files):
    command = harness.CTL, "run", "--vol", "--", sys.executable, "-c", READ

    def figures():
        return json.loads(harness.ctl("stats", "--json").stdout)

    first = programs.run(None, *command, cwd=files)
    harness.wait_until(lambda: figures()["backlog"] == 0, "the file is learnt")
    second = programs.run(None, *command, cwd=files)
    assert (first.stdout, first.stderr) == (second.stdout, second.stderr) == ("1007\n", "")
    assert (figures()["connector_files"], figures()["direct_reads"]) == (2, 1)


def test_a_run_goes_on_without_the_daemon_that_was_named(files):
    done = programs.run(None, harness.CTL, "run", "--vol", "--", sys.executable, "-c", READ,
                        cwd=files)
    assert (done.returncode, done.stdout) == (0, "1007\n") and "nobody.sock" in done.stderr
