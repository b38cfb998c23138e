"""Counts what each kind of read asks of a file server, with the data in the page cache."""

import argparse
import collections
import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import h5py

import table
from support import h5c, harness, mounts, numbered_files
from support.package import h5cclient

N_FILES = 40
STRAGGLER_TIME = 0.5
IDLE_TIME = 6
FILES_AGE = 7200
TRACING = Path("/sys/kernel/tracing")
# These are in nearly every COMPOUND, and say nothing of its purpose.
FRAMING = {"sequence", "putfh", "getfh"}


def trace_lockd():
    """Version 3 takes its locks by another protocol, which nfsstat does not count."""
    (TRACING / "events/sunrpc/svc_process/filter").write_text('service == "lockd"')
    (TRACING / "events/sunrpc/svc_process/enable").write_text("1")


def nfs_counts():
    listing = subprocess.run(["nfsstat", "--server", "--list"], capture_output=True, text=True)
    counts = collections.Counter()
    for group, kind, n in re.findall(r"nfs (v\d serv\w+) +(\w+): +(\d+)", listing.stdout):
        is_total = kind == "total"
        if group == "v3 server" or (group == "v4 server") == is_total and kind not in FRAMING:
            counts[kind] += int(n)
    assert counts["total"], listing
    for procedure in re.findall(r"service=lockd .*proc=(\w+)", (TRACING / "trace").read_text()):
        counts.update(["lockd", f"lockd {procedure.lower()}"])
    return counts


class Tally:
    def __init__(self, counts):
        self.counts, self.rows = counts, {}

    @contextlib.contextmanager
    def row(self, name, n_reads=N_FILES):
        time.sleep(STRAGGLER_TIME)
        before = self.counts()
        yield
        time.sleep(STRAGGLER_TIME)
        self.rows[name] = {kind: n / n_reads for kind, n in (self.counts() - before).items()}


@contextlib.contextmanager
def daemon_in(folder):
    daemon = harness.Daemon(folder / "socket", folder / "log")
    try:
        daemon.wait_until_listening()
        yield daemon
    finally:
        daemon.stop()


def read_by_path(module, paths):
    for path in paths:
        with module.File(path, "r") as file:
            assert file["a"][...].tolist() == numbered_files.expected(path, "a")


def count_warm(tally, client, paths):
    numbered_files.check_each(client, paths)
    with tally.row("Warm"):
        numbered_files.check_each(client, paths)
    for name in numbered_files.NAMES:
        numbered_files.check_batch(client, paths, name)
    batch = [(path, name) for name in numbered_files.NAMES for path in paths]
    with tally.row("Warm, in a batch, for each file"):
        results = client.read_many([h5c.request(*each) for each in batch])
    assert [got.tolist() for got in results] == [numbered_files.expected(*each) for each in batch]


def count_python(tally, daemon, paths):
    def count():
        os.environ["H5C_SOCKET"] = daemon.socket
        for _ in range(2):
            read_by_path(h5cclient, paths)
        time.sleep(0.05)  # after which the proofs of those reads have lapsed
        with tally.row("Python's `File(p)[name][...]`, warm"):
            read_by_path(h5cclient, paths)
        return tally.rows

    tally.rows = harness.Child(count).result()  # the package's client lasts as long as its process


def count_open_files(tally, name, paths):
    """h5py, with or without the patch."""
    read_by_path(h5py, paths)
    with tally.row(f"{name}, reopening"):
        read_by_path(h5py, paths)
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(h5py.File(path, "r")) for path in paths]
        for file in files:
            file["b"][...]
        with tally.row(f"{name}, holding the file"):
            for path, file in zip(paths, files):
                assert file["a"][...].tolist() == numbered_files.expected(path, "a")


def count_patch(tally, scratch, paths):
    def count():
        os.environ["H5C_SOCKET"] = daemon.socket
        h5cclient.patch_h5py()
        with tally.row("The patch, cold"):
            read_by_path(h5py, paths)
        count_open_files(tally, "The patch", paths)
        return tally.rows

    scratch.mkdir()
    with daemon_in(scratch) as daemon:
        tally.rows = harness.Child(count).result()
        assert daemon.stats()["reads"] >= len(paths)


def count_h5cached(tally, paths, scratch):
    with daemon_in(scratch) as daemon:
        with h5c.Client(daemon.socket) as client, tally.row("Cold"):
            numbered_files.check_each(client, paths)
        with h5c.Client(daemon.socket) as client:
            with tally.row("Fresh"):
                numbered_files.check_each(client, paths)
            count_warm(tally, client, paths)
        count_python(tally, daemon, paths)
        with mock.patch.dict(os.environ, H5C_MAX_AGE="600"), h5c.Client(daemon.socket) as client:
            for _ in range(2):
                numbered_files.check_each(client, paths)
            with tally.row("Warm, within `H5C_MAX_AGE`"):
                numbered_files.check_each(client, paths)
        with tally.row(f"An idle daemon, in all of {IDLE_TIME} s", n_reads=1):
            time.sleep(IDLE_TIME)
    with daemon_in(scratch) as daemon, h5c.Client(daemon.socket) as client, tally.row("Restart"):
        numbered_files.check_each(client, paths)


@contextlib.contextmanager
def hours_ago():
    """Only the clock can set a ctime. This is for the guest, whose clock is its own."""
    time.clock_settime(time.CLOCK_REALTIME, time.time() - FILES_AGE)
    yield
    time.clock_settime(time.CLOCK_REALTIME, time.time() + FILES_AGE)


def make_files(folder):
    folder.mkdir(parents=True)
    numbered_files.make(folder, N_FILES)
    harness.settle(folder)
    folder.touch()  # as usual on a server, a later stamp above the files proves their age


def fetch_files(folder):
    paths = sorted(map(str, folder.glob("*.h5")))
    for path in paths:
        Path(path).read_bytes()
    return paths


def count(folder, counts, scratch):
    paths, recent = fetch_files(folder / "old"), fetch_files(folder / "recent")
    tally = Tally(counts)
    with daemon_in(scratch) as daemon, h5c.Client(daemon.socket) as client:
        with tally.row("Cold, if it changed in the last hour"):
            numbered_files.check_each(client, recent)
    count_h5cached(tally, paths, scratch)
    count_patch(tally, scratch / "patch", paths)
    count_open_files(tally, "libhdf5", paths)
    return tally.rows


def count_on_mirror(scratch):
    def counts():
        found = mirror.counts()
        return found + collections.Counter(total=found.total())

    make_files(scratch / "files/old")
    make_files(scratch / "files/recent")
    with mounts.mirror(scratch / "files", scratch / "mirror") as mirror:
        return {"FUSE mirror": count(mirror.place, counts, scratch)}


def count_on_nfs(version, written, read, scratch):
    trace_lockd()
    with hours_ago():
        make_files(Path(written, "old"))
    make_files(Path(written, "recent"))
    return {version: count(Path(read), nfs_counts, scratch)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nfs", nargs=3, metavar=("VERSION", "WRITERS_FOLDER", "READERS_FOLDER"),
                        help="in the guest: use its NFS server, and turn its clock back")
    parser.add_argument("--save", type=Path, help="keep the counts for table.py, and print nothing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        columns = count_on_nfs(*options.nfs, scratch) if options.nfs else count_on_mirror(scratch)
    if options.save:
        options.save.write_text(json.dumps(columns))
    else:
        table.show(columns)


if __name__ == "__main__":
    main()
