#!/usr/bin/env python3
"""Checks that the product's layout shows its design. usage: .ci/layers.py BUILD-FOLDER"""

import collections
import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_FILES_IN_FOLDER = 16
MOST_FILES_IN_CIRCLE = 4

# Each part's folders, from the bottom up. A folder may use those before it, and all of proto/.
PARTS = {
    "proto": "include util wire model rpc",
    "client/src": "base select decode file daemon meta storage api private",
    "client/ctl": "base format admin commands .",
    "client/loader": ".",
    "client/python": "native",
    "client/vol": "hdf5 state answers .",
    "server": "jobs "
    # What a worker process runs.
    "worker/runtime worker/hdf5 worker/types worker/files worker/answers worker/running worker "
    # What the daemon's own process runs.
    "os quota setup store cache chunks pool session .",
}
LEVELS = {
    Path(part, folder): (part, level)
    for part, folders in PARTS.items()
    for level, folder in enumerate(folders.split())
}
# The only ways into the library from the other parts of client/.
INTERFACE = ("h5c_", "tools_")

Graph = dict[Path, set[Path]]


def may_use(user: Path, used: Path) -> bool:
    (user_part, user_level), (used_part, used_level) = LEVELS[user.parent], LEVELS[used.parent]
    return used_level <= user_level if used_part == user_part else used_part == "proto"


def check_folders(files: list[Path]) -> Iterator[str]:
    for folder, n_files in collections.Counter(f.parent for f in files if f.suffix == ".c").items():
        if n_files > MOST_FILES_IN_FOLDER:
            yield f"{folder} has {n_files} C files"


def check_names(texts: dict[Path, str]) -> Iterator[str]:
    homes = collections.defaultdict(set)
    for file, text in texts.items():
        if file.stem != "main":
            homes[f"the file name {file.stem}"].add(file.with_suffix(""))
        for tag in re.findall(r"\bstruct (\w+) \{", text):
            homes[f"struct {tag}"].add(file.with_suffix(""))
    for name, places in homes.items():
        if len(places) > 1:
            yield f"{name} recurs in {', '.join(sorted(map(str, places)))}"


def check_includes(texts: dict[Path, str]) -> Iterator[str]:
    for file, text in texts.items():
        for header in map(Path, re.findall(r'^#include "(.+/.+)"', text, re.MULTILINE)):
            if not may_use(file, header):
                yield f"{file} includes {header}"


def symbols_of(source: Path, build: Path) -> tuple[set[str], set[str]]:
    """What its object defines for others, and what it takes from them."""
    part = LEVELS[source.parent][0]
    inner = source.relative_to(part)
    objects = [
        found
        for found in (build / part).rglob(f"{source.name}.o")
        if re.sub(r"CMakeFiles/[^/]+/", "", str(found.relative_to(build / part))) == f"{inner}.o"
    ]
    if not objects:
        sys.exit(f"{source} has not been built in {build}")
    newest = max(objects, key=lambda found: found.stat().st_mtime)
    lines = subprocess.check_output(["nm", "-gP", newest], text=True).splitlines()
    kinds = dict(line.split()[:2] for line in lines)
    used = {name for name, kind in kinds.items() if kind == "U"}
    return kinds.keys() - used, used


def find_circles(calls: Graph) -> Iterator[set[Path]]:
    """Merges the files of each cycle into one, until none is left."""
    groups = {file: {file} for file in calls}
    while True:
        leader = {file: first for first, group in groups.items() for file in group}
        merged = {
            first: {leader[used] for file in group for used in calls[file]} - {first}
            for first, group in groups.items()
        }
        try:
            graphlib.TopologicalSorter(merged).prepare()
            break
        except graphlib.CycleError as error:
            first, *others, _ = error.args[1]
            for other in others:
                groups[first] |= groups.pop(other)
    yield from (group for group in groups.values() if len(group) > 1)


def check_calls(sources: list[Path], build: Path) -> Iterator[str]:
    symbols = {source: symbols_of(source, build) for source in sources}
    calls: Graph = {source: set() for source in sources}
    for user, (_, wanted) in symbols.items():
        program = {"proto", LEVELS[user.parent][0], "client/src" if "client" in user.parts else ""}
        for used, (defined, _) in symbols.items():
            names = {name for name in wanted & defined if LEVELS[used.parent][0] in program}
            if names and may_use(user, used):
                calls[user].add(used)
                continue
            is_outside = LEVELS[user.parent][0] != LEVELS[used.parent][0]
            for name in sorted(names):
                # The worker stands in for some of the C library's functions.
                if not (is_outside and name.startswith(INTERFACE) or name in ("open", "memset")):
                    yield f"{user} calls {name} in {used}"
    for circle in find_circles(calls):
        if len(circle) > MOST_FILES_IN_CIRCLE:
            yield f"these call each other in a circle: {' '.join(sorted(map(str, circle)))}"


def main(build: Path) -> int:
    files = [f.relative_to(ROOT) for part in PARTS for f in (ROOT / part).rglob("*.[ch]")]
    if strays := [str(file) for file in files if file.parent not in LEVELS]:
        sys.exit(f"{Path(__file__).name} has no place for {' '.join(strays)}")
    texts = {file: (ROOT / file).read_text() for file in files}
    faults = [
        *check_folders(files),
        *check_names(texts),
        *check_includes(texts),
        *check_calls([file for file in files if file.suffix == ".c"], build),
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
