"""pip installs the package, which then reads with no other part of the product in sight."""

import os
import shutil
import subprocess
import sys

import pytest

from support import harness, oracle

SCRIPT = """if True:
    import importlib.metadata, pathlib, sys, h5cclient
    assert h5cclient.File(sys.argv[1])["x"][...].tolist() == [1, 2, 3]
    assert importlib.metadata.version("h5cclient") == h5cclient.__version__
    assert [name[:5] for name in importlib.metadata.requires("h5cclient")] == ["numpy"]
    assert "libhdf5" not in open("/proc/self/maps").read()
    print(pathlib.Path(h5cclient.__file__).parent)"""
OFFLINE = ["--no-build-isolation", "--no-index", "--no-cache-dir", "--no-deps"]
# Each of them builds the product anew.
WAYS = os.environ.get("H5C_PIP_WAYS", "sdist").split()


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_source(source):
    names = run("git", "ls-files", "-zco", "--exclude-standard", cwd=harness.SOURCE_DIR)
    for name in filter(None, names.split("\0")):
        if (harness.SOURCE_DIR / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(harness.SOURCE_DIR / name, source / name)


def prepare(way, source, pip):
    """Returns what pip is to install."""
    if way == "wheel":
        run(*pip, "wheel", *OFFLINE, "--wheel-dir", source.parent, source / "client/python")
        return next(source.parent.glob("h5cclient-*.whl"))
    if way == "sdist":
        build = "import setuptools.build_meta as backend, sys; backend.build_sdist(sys.argv[1])"
        run(pip[0], "-c", build, source.parent, cwd=source / "client/python")
        return next(source.parent.glob("h5cclient-*.tar.gz"))
    if way == "git":
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in ["init"], ["add", "."], ["commit", "-m", "All"]:
            run(*git, *command)
        return f"git+file://{source}#subdirectory=client/python"
    return source / "client/python"


@pytest.mark.timeout(580)
@pytest.mark.parametrize("way", WAYS)
def test_pip_install(unsanitized, no_socket_named, tmp_path, run_dir, way):
    if not (harness.SOURCE_DIR / ".git").exists():
        pytest.skip("it takes the list of sources from git")
    source, python = tmp_path / "source", tmp_path / "venv/bin/python"
    copy_source(source)
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "venv")
    pip = [python, "-m", "pip"]
    run(*pip, "install", *OFFLINE, prepare(way, source, pip))
    shutil.rmtree(source)

    path = oracle.write(tmp_path / "data.h5", x=[1, 2, 3])
    bare = {"PATH": "/nowhere", "XDG_RUNTIME_DIR": str(run_dir), "H5C_STORE": "off"}
    folder = run(python, "-c", SCRIPT, path, env=bare, cwd="/").strip()
    assert folder.startswith(str(tmp_path / "venv")) and os.path.exists(f"{folder}/py.typed")
    daemon = harness.listener_pid(next(run_dir.glob("h5cached-*/*.sock")))
    assert os.readlink(f"/proc/{daemon}/exe") == f"{folder}/h5cached"

    ctl = tmp_path / "venv/bin/h5cctl"
    assert f"pid {daemon}" in run(ctl, "ping", env=bare)
    assert run(tmp_path / "venv/bin/h5cached", "--version", env=bare).startswith("h5cached ")
    ignored = ["grep", "SigIgn", "/proc/self/status"]
    assert run(ctl, "run", "--", *ignored) == run(*ignored)
