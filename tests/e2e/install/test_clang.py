"""The daemon replaces functions of the C library, which each compiler treats in its own way."""

import os
import shutil
import subprocess

import pytest

from support import harness, oracle


@pytest.mark.skipif(not shutil.which("clang", path=os.defpath), reason="it needs Clang")
@pytest.mark.timeout(600)
def test_a_daemon_that_clang_has_compiled_reads(tmp_path, start_daemon):
    build = tmp_path / "build"
    for arguments in (
        ["-S", harness.SOURCE_DIR, "-B", build, "-DCMAKE_C_COMPILER=clang", "-DBUILD_TESTING=OFF",
         "-DH5C_CONDA_PREFIX="],
        ["--build", build, "--target", "h5cached", "--parallel", "2"],
    ):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL,
                       env={"PATH": os.defpath, "CFLAGS": "-g0"})
    daemon = start_daemon(program=build / "bin/h5cached")
    path = oracle.write(tmp_path / "data.h5", x=[7])
    assert daemon.ctl("read", path, "x").stdout == "[7]\n"
    assert daemon.stats()["file_misses"] > 0
