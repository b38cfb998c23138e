"""Makes a wheel independent of the conda environment that built it, and that runs this script.

usage: bundle.py PLATFORM WHEEL OUTPUT_FOLDER
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PREFIX = Path(sys.prefix)
# The library loads these by name when it meets their filters, which auditwheel cannot see.
LOADED = ["libblosc.so.1", "liblzf.so.1"]
# Packages whose code comes in through their headers.
COMPILED_IN = ["xxhash"]
# Paths that are compiled into the libraries. Left as they are, they would have the daemon load
# plugins from a folder that anybody may create on another machine.
MOVED = {
    "/lib/hdf5/plugin": "/usr/local/hdf5/lib/plugin",
    "/share/terminfo": "/etc/terminfo:/lib/terminfo:/usr/share/terminfo",
    "": "/usr",
}


def run(*command: object, **variables: str) -> None:
    subprocess.run(list(map(str, command)), check=True, env=os.environ | variables)


def only(folder: Path, pattern: str = "*") -> Path:
    [path] = folder.glob(pattern)
    return path


def unpack(wheel: Path, folder: Path) -> Path:
    run("wheel", "unpack", "--dest", folder, wheel)
    return only(folder)


def pack(tree: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    run("wheel", "pack", "--dest-dir", folder, tree)


def binaries(tree: Path) -> list[Path]:
    return [path for path in sorted(tree.rglob("*"))
            if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]


def add_loaded_libraries(tree: Path) -> None:
    for name in LOADED:
        shutil.copy(PREFIX / "lib" / name, tree / "h5cclient")
    for path in binaries(tree):
        package = Path("$ORIGIN", os.path.relpath(tree / "h5cclient", path.parent))
        run("patchelf", "--force-rpath", "--set-rpath", package, path)


def move_paths(binary: Path) -> None:
    """conda has padded each such string with NULs, which leaves room for a longer one."""

    def move(found: re.Match[bytes]) -> bytes:
        text = found[0].rstrip(b"\0")
        for old, new in MOVED.items():
            text = text.replace(os.fsencode(f"{PREFIX}{old}"), new.encode())
        if len(text) >= len(found[0]):
            sys.exit(f"{binary.name} has no room for {text!r}")
        return text.ljust(len(found[0]), b"\0")

    pattern = re.escape(bytes(PREFIX)) + b"[^\0]*\0{1,64}"
    binary.write_bytes(re.sub(pattern, move, binary.read_bytes()))


def use_system_terminfo(tree: Path) -> None:
    """conda's ncurses looks for xterm in 78/, where Linux systems keep it in x/."""
    library = only(tree, "*.libs/libtinfo*")
    library.write_bytes(library.read_bytes().replace(b"/%02x/%s", b"/%-1c/%s"))


def packages_of(tree: Path) -> list[dict[str, Any]]:
    """conda's records of the packages from which the wheel has anything."""
    records = [json.loads(path.read_text()) for path in sorted(PREFIX.glob("conda-meta/*.json"))]
    owners = {file: record["name"] for record in records for file in record["files"]}
    grafted = [re.sub(r"-[0-9a-f]{8}(?=\.)", "", path.name) for path in tree.glob("*.libs/*")]
    files = [(PREFIX / "lib" / name).resolve() for name in grafted + LOADED]
    names = {owners[f"lib/{file.name}"] for file in files} | set(COMPILED_IN)
    return [record for record in records if record["name"] in names]


def add_notices(tree: Path) -> None:
    folder = only(tree, "*.dist-info") / "licenses" / "bundled"
    lines = ["This wheel carries these packages of conda-forge's. Each has its notices in the",
             "folder of its name. They do not apply to h5cached itself.", ""]
    for record in packages_of(tree):
        notices = Path(record["extracted_package_dir"], "info", "licenses")
        if not notices.is_dir():
            sys.exit(f"{notices} is missing. If conda's cache was cleaned, remove {PREFIX}.")
        shutil.copytree(notices, folder / record["name"])
        lines.append("{name} {version} ({build}): {license}".format_map(record))
    (folder / "README.txt").write_text("\n".join(lines) + "\n")


def bundle(platform: str, wheel: Path, output: Path, scratch: Path) -> None:
    tree = unpack(wheel, scratch / "plain")
    add_loaded_libraries(tree)
    pack(tree, scratch / "whole")
    run("auditwheel", "repair", "--plat", platform, "--only-plat", "--wheel-dir",
        scratch / "repaired", only(scratch / "whole"), LD_LIBRARY_PATH=str(PREFIX / "lib"))
    tree = unpack(only(scratch / "repaired"), scratch / "final")
    for binary in binaries(tree):
        move_paths(binary)
    use_system_terminfo(tree)
    add_notices(tree)
    pack(tree, output)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        bundle(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), Path(temporary))
