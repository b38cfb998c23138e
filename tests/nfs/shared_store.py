"""A store that one node fills serves another, which knows the server by another address.

usage: shared_store.py FOLDER THE_SAME_FOLDER_ON_THE_READERS_MOUNT
"""

import sys
import tempfile
from pathlib import Path

from support import h5c, harness, numbered_files

N_FILES = 10


def count_opens(folder, store):
    with tempfile.TemporaryDirectory() as name:
        daemon = harness.Daemon(f"{name}/socket", Path(name, "log"), "--store", store)
        try:
            daemon.wait_until_listening()
            with h5c.Client(daemon.socket) as client:
                numbered_files.check_each(client, sorted(map(str, folder.glob("*.h5"))))
            return daemon.stats()["file_misses"]
        finally:
            daemon.stop()


def main(written, read):
    written.mkdir()
    numbered_files.make(written, N_FILES)
    harness.settle(written)
    written.touch()
    with tempfile.TemporaryDirectory() as store:
        opens = [count_opens(folder, store) for folder in (written, read)]
    print("H5Fopen calls on the first node and the second:", *opens, flush=True)
    return opens == [N_FILES, 0]


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
