"""Installs the build, moves the installation, and uses it as another project would."""

import os
import re
import shlex
import subprocess

import numpy as np
import pytest

from support import harness, oracle

EXAMPLES = harness.SOURCE_DIR / "deploy/examples"
STRICT = ["-Wall", "-Wextra", "-Werror"]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", harness.BUILD_DIR, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.glob("**/libh5cclient.a")).parent


@pytest.fixture(scope="module")
def sanitize():
    """The compiler flags that a program needs to link with this build."""
    cache = (harness.BUILD_DIR / "CMakeCache.txt").read_text()
    return [f"-fsanitize={names}" for names in re.findall(r"^H5C_SANITIZE:\w+=(.+)", cache, re.M)]


@pytest.fixture(scope="module")
def examples(prefix, sanitize, tmp_path_factory):
    build = tmp_path_factory.mktemp("examples")
    run("cmake", "-S", EXAMPLES, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_C_FLAGS={' '.join(STRICT + sanitize)}")
    run("cmake", "--build", build)
    return build


def pkg_config(libdir, *arguments):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(libdir / "pkgconfig")}
    return shlex.split(run("pkg-config", *arguments, env=environment))


def assert_reads(program, folder, is_shared):
    path = oracle.write(folder / "numbers.h5", x=np.arange(10, dtype=">i2"))
    assert run(program, "x", path) == "10 values, mean 4.5\n"
    needed = run("ldd", program)
    assert ("libh5cclient.so.0" in needed) == is_shared and "hdf5" not in needed


def test_pkg_config_shared_starts_the_installed_daemon(
    prefix, libdir, sanitize, tmp_path, no_socket_named
):
    run("cc", *STRICT, *sanitize, EXAMPLES / "mean.c", "-o", tmp_path / "mean",
        *pkg_config(libdir, "--cflags", "--libs", "h5cclient"))
    assert_reads(tmp_path / "mean", tmp_path, is_shared=True)
    pid = re.search(r"pid (\d+)", run(prefix / "bin/h5cctl", "ping"))[1]
    assert os.path.samefile(f"/proc/{pid}/exe", prefix / "bin/h5cached")


def test_pkg_config_static(libdir, sanitize, tmp_path, daemon, monkeypatch):
    if "H5C_CONDA_PREFIX:PATH=/" in (harness.BUILD_DIR / "CMakeCache.txt").read_text():
        pytest.skip("conda-forge has no static libraries")
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    run("cc", *STRICT, *sanitize, EXAMPLES / "mean.c", "-o", tmp_path / "mean", "-Wl,-Bstatic",
        *pkg_config(libdir, "--static", "--cflags", "--libs", "h5cclient"), "-Wl,-Bdynamic")
    assert_reads(tmp_path / "mean", tmp_path, is_shared=False)


def test_find_package(examples, tmp_path, daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    assert_reads(examples / "mean", tmp_path, is_shared=True)
    assert_reads(examples / "mean_static", tmp_path, is_shared=False)


def test_installed_ctl_starts_the_installed_daemon(prefix, tmp_path, no_socket_named):
    path = oracle.write(tmp_path / "numbers.h5", x=[1, 2])
    assert run(prefix / "bin/h5cctl", "read", path, "x") == "[1, 2]\n"


def test_speedup_takes_any_folder_and_no_lock(examples, tmp_path, daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    (tmp_path / "sous dossier").mkdir()
    oracle.write(tmp_path / "sous dossier/測定 1", large=np.ones((3, 1 << 18)), text="words")
    oracle.write(tmp_path / "scan.nxs", half=np.ones(3, "f2"), scalar=np.int8(1), empty=[])
    (tmp_path / "notes.h5").write_text("not HDF5")
    os.mkfifo(tmp_path / "pipe.h5")
    # libhdf5 cannot open a file that has this lock, unless it asks for none of its own.
    text = run("flock", "--exclusive", tmp_path / "scan.nxs", examples / "speedup", tmp_path)
    assert re.search(r"Reading 3 datasets .* from 2 files; skipped 1 ", text)
    assert "equal bytes" in text and "later passes" in text


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
@pytest.mark.parametrize("headers", ["h5cclient", "hdf5 h5cclient", "h5cclient hdf5"])
def test_header(libdir, sanitize, tmp_path, compiler, headers):
    source = "".join(f"#include <{name}.h>\n" for name in headers.split())
    source += "int main(void) { return !h5c_strerror(H5C_ERR_IO); }\n"
    run(*compiler, *STRICT, "-pedantic", *sanitize, "-", "-o", tmp_path / "program",
        *pkg_config(libdir, "--cflags", "hdf5"),
        *pkg_config(libdir, "--cflags", "--libs", "h5cclient"), input=source)
    run(tmp_path / "program")


@pytest.mark.parametrize("name, table", [("libh5cclient.so", "-D"), ("libh5cclient.a", "-g")])
def test_exports_the_declared_functions_only(prefix, libdir, name, table):
    header = (prefix / "include/h5cclient.h").read_text()
    declared = re.findall(r"^H5C_API .*?\b(h5c_\w+)\(", header, re.MULTILINE)
    listing = run("nm", table, "--defined-only", libdir / name)
    exported = re.findall(r"^\w+ \w (\S+)$", listing, re.MULTILINE)
    assert "h5c_read" in declared and sorted(exported) == sorted(declared)


def test_library_does_not_link_libhdf5(libdir):
    assert "hdf5" not in run("ldd", libdir / "libh5cclient.so")
    assert " H5" not in run("nm", "--undefined-only", libdir / "libh5cclient.a")
