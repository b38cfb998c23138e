"""Has the top-level CMake project build the compiled module and the package's own programs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
# A source distribution carries the project in a folder of its own.
CARRIED = "project"
ROOT = HERE / CARRIED if (HERE / CARRIED).is_dir() else HERE.parents[1]
PARTS = ["CMakeLists.txt", "README.md", "client", "cmake", "deploy", "docs", "proto", "server"]
# Where native/core.h keeps to the stable ABI.
IS_ABI3 = sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED")


def project_version() -> str:
    found = re.search(r"project\(h5cached VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert found
    return found[1]


def cmake(*arguments: object) -> None:
    try:
        subprocess.run(["cmake", *map(str, arguments)], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"h5cclient cannot be built: {error}\nSee {ROOT}/docs/install.md")


def cmake_options() -> list[str]:
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DBUILD_TESTING=OFF", "-DH5C_PYTHON=ON",
               f"-DPython3_EXECUTABLE={sys.executable}"]
    if Path(sys.prefix, "conda-meta").is_dir():  # it need not be the active one
        options.append(f"-DH5C_CONDA_PREFIX={sys.prefix}")
    return options + shlex.split(os.environ.get("CMAKE_ARGS", ""))


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        module = Path(self.get_ext_fullpath("h5cclient._core"))
        with tempfile.TemporaryDirectory() as build:
            cmake("-S", ROOT, "-B", build, *cmake_options())
            cmake("--build", build, "--target", "python_package",
                  "--parallel", len(os.sched_getaffinity(0)))
            cmake("--install", build, "--component", "python", "--prefix", f"{build}/staged")
            staged = Path(build, "staged", "h5cclient")
            next(staged.glob("_core.*")).rename(staged / module.name)
            shutil.copytree(staged, module.parent, dirs_exist_ok=True)


class SourcesWithProject(sdist):  # type: ignore[misc]
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        made = shutil.ignore_patterns("build", "dist", "__pycache__", "*.egg-info", "*.so",
                                      Path(base_dir).name)
        Path(base_dir, CARRIED).mkdir()
        for part in PARTS:
            if (ROOT / part).is_dir():
                shutil.copytree(ROOT / part, Path(base_dir, CARRIED, part), ignore=made)
            else:
                shutil.copy(ROOT / part, Path(base_dir, CARRIED))


setup(
    version=project_version(),
    ext_modules=[Extension("h5cclient._core", [], py_limited_api=IS_ABI3)],
    cmdclass={"build_ext": BuildWithCMake, "sdist": SourcesWithProject},
    options={"bdist_wheel": {"py_limited_api": "cp310"}} if IS_ABI3 else {},
)
