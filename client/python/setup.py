"""Has the top-level CMake project build the compiled module and the package's own h5cached."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parents[2]
ADVICE = f"On Debian, this installs what it needs: {ROOT}/deploy/install-packages build python"


def project_version() -> str:
    found = re.search(r"project\(h5cached VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert found
    return found[1]


def cmake(*arguments: object) -> None:
    try:
        subprocess.run(["cmake", *map(str, arguments)], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"h5cclient cannot be built: {error}\n{ADVICE}")


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        module = Path(self.get_ext_fullpath("h5cclient._core"))
        module.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as build:
            cmake("-S", ROOT, "-B", build, "-DCMAKE_BUILD_TYPE=Release", "-DBUILD_TESTING=OFF",
                  "-DH5C_PYTHON=ON", f"-DPython3_EXECUTABLE={sys.executable}",
                  *os.environ.get("CMAKE_ARGS", "").split())
            cmake("--build", build, "--target", "python_package",
                  "--parallel", len(os.sched_getaffinity(0)))
            for name in module.name, "h5cached":
                shutil.copy(Path(build, "python", "h5cclient", name), module.parent)


setup(
    version=project_version(),
    ext_modules=[Extension("h5cclient._core", [])],
    cmdclass={"build_ext": BuildWithCMake},
)
