"""After another node's change, h5cached is never staler than a fresh open by libhdf5.

usage: parity.py FOLDER THE_SAME_FOLDER_ON_THE_READERS_MOUNT

The NFS client's caches hide some changes from both. libhdf5 has a copy of each file to itself, so
that neither refreshes those caches for the other. It also reads h5cached's file afterwards.
"""

import errno
import os
import shutil
import sys
import tempfile
from pathlib import Path

import h5py

from support import h5c, harness
from support.package import h5cclient

NOBODY = 65534
OLD, NEW = [1, 2, 3], [4, 5, 6, 7]
MISSING, FORBIDDEN = "missing", "forbidden"
ERRORS = {errno.ENOENT: MISSING, errno.EACCES: FORBIDDEN}
STATUSES = {h5c.Status.NO_FILE: MISSING, h5c.Status.PERMISSION: FORBIDDEN}


def rewrite(case):
    shutil.copyfile(case / "spare/file.h5", case / "used/file.h5")


def rename_over(case):
    (case / "spare/file.h5").rename(case / "used/file.h5")


def delete(case):
    (case / "used/file.h5").unlink()


def delete_and_create(case):
    delete(case)
    rewrite(case)


def rename_away(case):
    (case / "used/file.h5").rename(case / "used/moved.h5")


def chmod(case):
    (case / "used/file.h5").chmod(0)


def repoint_symlink(case):
    (case / "spare/link.h5").symlink_to("../spare/file.h5")
    (case / "spare/link.h5").rename(case / "used/link.h5")


def swap_folder(case):
    (case / "used").rename(case / "former")
    (case / "spare").rename(case / "used")


def create_name(case):
    shutil.copyfile(case / "spare/file.h5", case / "used/late.h5")


# The name that is read, what it gives before and after, and whether the next read has to show that.
CHANGES = {
    rewrite: ("file.h5", OLD, NEW, True),
    rename_over: ("file.h5", OLD, NEW, True),
    delete: ("file.h5", OLD, MISSING, True),
    delete_and_create: ("file.h5", OLD, NEW, True),
    chmod: ("file.h5", OLD, FORBIDDEN, True),
    rename_away: ("file.h5", OLD, MISSING, False),
    repoint_symlink: ("link.h5", OLD, NEW, False),
    swap_folder: ("file.h5", OLD, NEW, False),
    create_name: ("late.h5", MISSING, NEW, False),
}


def libhdf5(client, path):
    with h5py.File(path, "r") as file:
        return file["data"][...]


def direct(client, path):
    return client.read(path, "data")


def served(client, path):
    return client.read(path, "data", served=True)


def batch(client, path):
    first, second = client.read_many([h5c.request(path, "data") for _ in range(2)])
    assert str(first) == str(second)
    if isinstance(first, h5c.Error):
        raise first
    return first


def python(client, path):
    return h5cclient.File(path)["data"][...]


WAYS = [direct, served, batch, python]


def outcome(way, client, path):
    try:
        return way(client, path).tolist()
    except h5c.Error as error:
        return STATUSES.get(error.status, str(error))
    except OSError as error:
        return ERRORS.get(error.errno, str(error))


def case_name(change, way):
    return f"{change.__name__}-{way.__name__}"


def make_cases(written, scratch):
    """All at once, so that no folder above a case changes later, and has the case looked up."""
    for name, values in ("used", OLD), ("spare", NEW):
        with h5py.File(scratch / name, "w") as file:
            file["data"] = values
    for change in CHANGES:
        for way in libhdf5, *WAYS:
            case = written / case_name(change, way)
            for name in "used", "spare":
                (case / name).mkdir(parents=True)
                shutil.copyfile(scratch / name, case / name / "file.h5")
            (case / "used/link.h5").symlink_to("file.h5")
    harness.settle(written)
    written.touch()  # a later stamp proves the files' age


def check(change, client, written, read):
    name, before, after, shows_at_once = CHANGES[change]
    seen, passed = {}, True
    for way in libhdf5, *WAYS:
        path = read / case_name(change, way) / "used" / name
        for _ in range(3):
            assert (got := outcome(way, client, path)) == before, (path, got)
        if way is not libhdf5 and before == OLD:
            held = harness.descriptors(os.getpid()).values()
            assert str(path.with_name("file.h5")) in held, f"{path} is not cached"
        change(written / case_name(change, way))
        got = seen[way] = outcome(way, client, path)
        if way is not libhdf5:
            references = seen[libhdf5], outcome(libhdf5, client, path)
            may_be_stale = not shows_at_once and references == (before, before)
            if got != after and not (got == before and may_be_stale):
                print(f"FAILED: {path} gave {got}, and libhdf5 {references}")
                passed = False
    words = {str(before): "old", str(after): "new"}
    cells = (f"{way.__name__}: {words.get(str(got), got)}" for way, got in seen.items())
    print(f"{change.__name__:18}", *cells, sep="  ", flush=True)
    return passed


def as_nobody(function):
    """Root could read a file of any mode."""

    def call():
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        return function()

    return harness.Child(call).result()


def main(written, read):
    def check_with_new_client(change):
        with h5c.Client(daemon.socket) as client:
            return check(change, client, written, read)

    written.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        for each in folder, written:
            os.chown(each, NOBODY, NOBODY)
        h5c.library()  # the build may be closed to others
        as_nobody(lambda: make_cases(written, Path(folder)))
        os.environ["H5C_SOCKET"] = f"{folder}/socket"
        daemon = harness.Daemon(f"{folder}/socket", Path(folder, "log"), user=NOBODY, group=NOBODY)
        try:
            daemon.wait_until_listening()
            return all([as_nobody(lambda: check_with_new_client(change)) for change in CHANGES])
        finally:
            daemon.stop()


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
