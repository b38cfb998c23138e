"""Small programs that work with plain h5py, and state the outcome that they have there.

As a script, it runs each in a child of its own, in its own folder, and prints what went wrong.
usage: harm_cases.py FOLDER plain|patch|connector
"""

import ctypes
import functools
import json
import os
import resource
import sys
from pathlib import Path
from typing import Callable, NamedTuple

import h5py

from support import harness

VALUES = [1, 2, 3, 4]
NO_LOCKS = os.environ.get("HDF5_USE_FILE_LOCKING") == "FALSE"


class Case(NamedTuple):
    run: Callable
    write: Callable  # takes the folder
    lockings: tuple
    ways: tuple
    cached_in: tuple  # the ways in which it must read through h5cached


CASES = {}


def write(path, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values


def write_one(folder):
    write(folder / "a.h5", x=VALUES, y=VALUES[::-1])


def write_linked(folder):
    write_one(folder)
    write(folder / "master.h5", link=h5py.ExternalLink("a.h5", "/x"))


def case(*variants, files=write_one, lockings=(True,), ways=("patch", "connector"),
         cached_in=("patch", "connector")):
    """Registers a function, or one call of it for each variant."""
    def register(function):
        for variant in variants or [None]:
            name = f"{function.__name__} {variant or ''}".strip()
            run = functools.partial(function, variant) if variants else function
            CASES[name] = Case(run, files, lockings, ("plain", *ways), cached_in)

    return register


# What centres and programs do to a file that is open. Each returns where the file is afterwards.
FATES = {
    "left": lambda path: path,
    "renamed": lambda path: path.rename("moved.h5"),
    "touched": lambda path: path.touch() or path,
    "chmod": lambda path: path.chmod(0o664) or path.chmod(0o664) or path,
    "setxattr": lambda path: os.setxattr(path, "user.note", b"seen") or path,
    "linked": lambda path: os.link(path, "link.h5") or Path("link.h5"),
}


def limit_descriptors(most):
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@functools.cache
def libhdf5():
    """h5py's libhdf5, for calling it as another library of the process would."""
    library = ctypes.CDLL(h5py.defs.__file__)
    library.H5Fcreate.restype = ctypes.c_int64
    return library


def n_reads():
    return json.loads(harness.ctl("stats", "--json").stdout)["reads"]


def run_case(name, folder, way):
    """None, or what went wrong."""
    os.chdir(folder / name)
    before = way != "plain" and n_reads()
    try:
        harness.Child(CASES[name].run).result()
    except AssertionError as failure:
        return str(failure)
    if way in CASES[name].cached_in and n_reads() == before:
        return "it read nothing through h5cached"
    return None


def chosen(way, locks):
    return [name for name, each in CASES.items() if way in each.ways and locks in each.lockings]


def load():
    import cases_of_failure  # noqa: F401
    import cases_of_loss  # noqa: F401
    import cases_of_objects  # noqa: F401
    import cases_of_values  # noqa: F401


def main(folder, way):
    load()
    if way == "patch":
        import h5cclient
        h5cclient.patch_h5py()
    names = chosen(way, not NO_LOCKS)
    print(json.dumps({name: run_case(name, Path(folder), way) for name in names}))


if __name__ == "__main__":
    import harm_cases  # under the name by which the cases know it
    harm_cases.main(*sys.argv[1:])
