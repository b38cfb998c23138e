"""Two nodes, which know the server by different addresses, share a store that is itself on NFS.

usage: shared_store.py FOLDER THE_SAME_FOLDER_ON_THE_READERS_MOUNT
"""

import contextlib
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import format_one, h5c, harness, numbered_files, rawclient

N_FILES = 160
N_DAEMONS = 4


@contextlib.contextmanager
def running(folder, store, size):
    with tempfile.TemporaryDirectory() as name:
        daemon = harness.Daemon(f"{name}/socket", Path(name, "log"), "--workers", 1,
                                "--store", folder / store, "--store-size", size)
        try:
            daemon.wait_until_listening()
            yield daemon
        finally:
            daemon.stop()
        assert "does not work" not in daemon.log, daemon.log


def read(daemon, folder, numbers):
    """As a new reader. Returns the H5Fopen calls that it took."""
    before = daemon.stats()["file_misses"]
    with h5c.Client(daemon.socket) as client:
        numbered_files.check_each(client, [str(folder / f"{n:05}.h5") for n in numbers])
    return daemon.stats()["file_misses"] - before


def sync(daemon, clear=False):
    """Returns the store's files and bytes. An emulator takes too long to start h5cctl."""
    with rawclient.RawClient(daemon.socket) as raw:
        reply = raw.call(rawclient.STORE, clear)
    assert reply.status == rawclient.OK, reply
    return tuple(reply.values[2:4])


def fill_at_once(daemons, folders):
    """Each daemon writes a store file for each data file, so that all of them have to merge."""
    def take_share(index):
        for n in range(index, N_FILES, N_DAEMONS):
            with h5c.Client(daemons[index].socket) as client:
                path = str(folders[index] / f"{n:05}.h5")
                numbered_files.check_each(client, [path])
                client.read_many([h5c.request(path, f"absent{k}") for k in range(12)])
            sync(daemons[index])

    with ThreadPoolExecutor(N_DAEMONS) as pool:
        list(pool.map(take_share, range(N_DAEMONS)))


def report(what, value, is_right):
    print(f"{what}: {value}", "" if is_right else "FAILED", flush=True)
    return is_right


def check_sharing(nodes, store, size, has_room):
    folders = nodes * (N_DAEMONS // 2)
    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(running(folder, store, size)) for folder in folders]
        fill_at_once(daemons, folders)
        sizes = [sync(daemon) for daemon in daemons]
        opens = [read(*each, range(N_FILES)) for each in zip(daemons, folders) if has_room]
    for folder in nodes:
        with running(folder, store, size) as later:
            opens.append(read(later, folder, range(N_FILES)[::-1]))
    files = list(Path("/export", nodes[0].name, store).glob("*/*"))
    litter = [file.name for file in files if file.suffix != ".v1"]
    keys = [record[:16] for file in files for record in format_one.records_of(file)]
    return all([
        report(f"{store}: files and bytes, as each daemon sees them", sizes,
               len(set(sizes)) == 1 and sizes[0][0] < 64 and sizes[0][1] <= size),
        report(f"{store}: H5Fopen calls", opens,
               not any(opens) if has_room else 0 < opens[0] < N_FILES),
        report(f"{store}: records, and different ones", (len(keys), len(set(keys))),
               len(keys) < 1.1 * len(set(keys))),
        report(f"{store}: litter", litter, not litter)])


def check_late_arrival(nodes, store, size):
    """The second node has cached that there is no store by the time that the first makes one."""
    with running(nodes[1], store, size) as second, running(nodes[0], store, size) as first:
        sync(second)
        opens = [read(first, nodes[0], range(10))]
        for daemon in first, second:
            sync(daemon)
        opens.append(read(second, nodes[1], range(10)))
    return report("H5Fopen calls on the first node and the second", opens, opens == [10, 0])


def check_files_going(nodes, store, size):
    """One node empties the store while the other still searches the files that it has listed."""
    with running(nodes[0], store, size) as first, running(nodes[1], store, size) as second:
        opens = [read(second, nodes[1], [0])]
        sync(first, clear=True)
        read(second, nodes[1], range(N_FILES))
        read(first, nodes[0], range(N_FILES))
        for daemon in first, second:
            sync(daemon)
    with running(nodes[1], store, size) as later:
        opens.append(read(later, nodes[1], range(N_FILES)))
    return report("H5Fopen calls before it was emptied, and once refilled", opens, not any(opens))


def main(*nodes):
    nodes[0].mkdir()
    numbered_files.make(nodes[0], N_FILES)
    harness.settle(nodes[0])
    nodes[0].touch()
    # The roomy store is over a sixteenth full, so later daemons search it before they load it.
    return all([check_late_arrival(nodes, "late", harness.MIB),
                check_sharing(nodes, "roomy", harness.MIB, True),
                check_sharing(nodes, "tight", 64 << 10, False),
                check_files_going(nodes, "roomy", harness.MIB)])


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
