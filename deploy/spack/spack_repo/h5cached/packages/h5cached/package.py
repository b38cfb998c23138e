from pathlib import Path
from typing import List  # Spack runs on RHEL 8's Python 3.6

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import (
    EnvironmentModifications, depends_on, requires, run_before, variant, version)

# The project has no address of its own, so the sources are those of the checkout around this file.
CHECKOUT = Path(__file__).resolve().parents[6]


class H5cached(CMakePackage):  # type: ignore[misc]
    """A per-node daemon that makes reading many HDF5 files fast, with its C library and h5cctl."""

    git = CHECKOUT.as_uri()

    version("main", branch="main")

    variant("daemon", default=True, description="Build h5cached, and not only its clients")
    variant("seccomp", default=True, when="+daemon", description="Confine workers, for --shared")
    variant("systemd", default=False, when="+daemon", description="Socket activation and units")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("xxhash@0.8:", type="build")
    depends_on("c-blosc")
    depends_on("jansson")
    depends_on("libdeflate@1.15:")
    depends_on("lz4")
    depends_on("msgpack-c")
    depends_on("ncurses")
    depends_on("zstd")
    depends_on("hdf5@1.10.8: ~mpi +shared", when="+daemon")
    depends_on("libevent", when="+daemon")
    depends_on("liblzf", when="+daemon")
    depends_on("libseccomp", when="+seccomp")
    depends_on("systemd", when="+systemd")

    @run_before("cmake", when="+daemon")  # type: ignore[misc]
    def describe_liblzf(self) -> None:
        """Spack's comes without a description for pkg-config."""
        prefix, folder = self.spec["liblzf"].prefix, Path(self.stage.path, "lib", "pkgconfig")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "liblzf.pc").write_text(
            "Name: liblzf\nDescription: LZF\nVersion: 3.6\n"
            f"Cflags: -I{prefix.include}\nLibs: -L{prefix.lib} -llzf\n")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        env.append_path("PKG_CONFIG_PATH", str(Path(self.stage.path, "lib", "pkgconfig")))

    def cmake_args(self) -> List[str]:
        options = [
            self.define("BUILD_TESTING", False),
            self.define("H5C_CLIENT_ONLY", self.spec.satisfies("~daemon")),
            self.define("H5C_CONDA_PREFIX", ""),
            # Spack's liblzf is static, so readers cannot load it. The daemon decodes for them.
            self.define("H5C_WITH_LZF", False),
            self.define("H5C_WITH_SECCOMP", self.spec.satisfies("+seccomp")),
            self.define("H5C_WITH_SYSTEMD", self.spec.satisfies("+systemd")),
        ]
        if self.spec.satisfies("+daemon"):
            options.append(self.define("HDF5_ROOT", self.spec["hdf5"].prefix))
        return options
