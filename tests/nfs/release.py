"""Once a reader has exited, a running daemon stops neither `rm -rf` nor `umount` on its node.

usage: release.py FOLDER THE_SAME_FOLDER_ON_THE_READERS_MOUNT
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from support import h5c, harness, numbered_files


def read_and_exit(daemon, paths):
    def read():
        with h5c.Client(daemon.socket) as client:
            for _ in range(2):
                numbered_files.check_each(client, paths)
                numbered_files.check_batch(client, paths, "b", served=True)

    harness.Child(read).result()


def succeeds(*command):
    passed = subprocess.run(command).returncode == 0
    print(command[0], "succeeded" if passed else "FAILED", flush=True)
    return passed


def main(written, read):
    for name in "removed", "kept":
        (written / name).mkdir(parents=True)
        numbered_files.make(written / name, 10)
    harness.settle(written)
    written.touch()
    with tempfile.TemporaryDirectory() as folder:
        daemon = harness.Daemon(f"{folder}/socket", Path(folder, "log"))
        try:
            daemon.wait_until_listening()
            read_and_exit(daemon, sorted(map(str, read.glob("removed/*.h5"))))
            removed = succeeds("rm", "-rf", read / "removed")
            read_and_exit(daemon, sorted(map(str, read.glob("kept/*.h5"))))
            return succeeds("umount", read.parent) and removed
        finally:
            daemon.stop()


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
