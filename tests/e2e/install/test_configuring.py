"""What CMake decides and says. Nothing is built here: the commands in tests/deploy do that."""

import os
import subprocess

from support import harness


def configure(folder, *options, **variables):
    command = ["cmake", "-S", harness.SOURCE_DIR, "-B", folder, "-DBUILD_TESTING=OFF", *options]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            env=os.environ | {"CONDA_PREFIX": ""} | variables)
    return result.returncode, result.stdout


def test_one_run_names_every_missing_package_for_each_system(tmp_path):
    code, said = configure(tmp_path / "build", "-DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON",
                           PKG_CONFIG_LIBDIR=str(tmp_path), PKG_CONFIG_PATH="")
    assert code != 0
    for names in ("libhdf5-dev hdf5-devel hdf5", "libmsgpack-dev msgpack-devel msgpack-c",
                  "liblz4-dev lz4-devel lz4-c", "libjansson-dev jansson-devel jansson"):
        debian, rhel, conda = names.split()
        assert f"apt install {debian}\n" in said and f"dnf install {rhel} " in said
        assert f"conda-forge {conda}\n" in said
    assert "libseccomp-dev" not in said and "libsystemd-dev" not in said
    assert said.count("CMake Error") == said.count("was not found")


def test_the_client_alone_looks_for_nothing_of_the_daemons(tmp_path):
    code, said = configure(tmp_path, "-DH5C_CLIENT_ONLY=ON", CFLAGS="")
    assert code == 0, said
    cache, commands = ((tmp_path / name).read_text()
                       for name in ("CMakeCache.txt", "compile_commands.json"))
    assert "\nHDF5_" not in cache and "LIBEVENT" not in cache
    assert "ctl/main.c" in commands and "/server/" not in commands
    assert "-Werror" not in commands


def test_a_relative_folder_of_headers_counts_from_its_prefix(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "msgpack-c.pc").write_text(
        f"prefix={tmp_path}\nName: msgpack\nDescription:\nVersion: 6.0.1\nCflags: -Iinclude\n")
    code, said = configure(tmp_path / "build", "-DH5C_CLIENT_ONLY=ON",
                           PKG_CONFIG_PATH=str(tmp_path))
    assert code == 0, said
    assert f"{tmp_path}/include " in (tmp_path / "build/compile_commands.json").read_text()
