"""Gives each run of a program a fresh folder, and tells what the run has left there."""

import itertools
import os
import shutil
import time
import zlib
from pathlib import Path

from support import harness

BATCH_SIZE = 64  # enough that one batch settles while the one before it runs
MODIFIED = 1_600_000_000
ROOT = 48  # where the root group follows a superblock of version 2


class Folders:
    def __init__(self, home, models):
        self._home, self._models, self._numbers = home, models, itertools.count()

    def make(self, program):
        """The folder has a parent of its own, since a program may spell a path with `..`."""
        top = f"{self._home}/{next(self._numbers):08}/top"
        os.makedirs(f"{top}/sub")
        os.symlink(".", f"{top}/here")
        for name in program.files:
            Path(top, name).write_bytes(self._models[name])
            if "/" not in name:
                os.symlink(f"../{name}", f"{top}/sub/to-{name}")
        for name in program.files:  # within one tick, as a rule, which gives them one ctime
            os.utime(f"{top}/{name}", (MODIFIED, MODIFIED))
        return top

    def ready(self, programs, daemon):
        """Yields each program with a folder that has settled, and is warm unless it says not."""
        programs = iter(programs)

        def make_batch():
            batch = [(each, self.make(each)) for each in itertools.islice(programs, BATCH_SIZE)]
            return batch, time.time() + harness.SETTLE_TIME

        batch, settled_at = make_batch()
        while batch:
            following = make_batch()
            time.sleep(max(0, settled_at - time.time()))
            paths = [f"{top}/{name}" for each, top in batch if each.is_warm for name in each.files]
            if paths:
                daemon.ctl("warm", *paths, timeout=10 * harness.PATIENCE)
            yield from batch
            batch, settled_at = following


def without_times(contents):
    """libhdf5 2 puts times in the root group when it opens an empty file for writing."""
    if contents[ROOT:ROOT + 6] != b"OHDR\x02\x20":
        return contents
    length_at = ROOT + 22
    checksum_at = length_at + 1 + contents[length_at]
    return (contents[:ROOT + 6] + bytes(16) + contents[length_at:checksum_at] + bytes(4) +
            contents[checksum_at + 4:])


def take_remains(top):
    """Deletes the folder. Returns the size and checksum of each file that was in it."""
    remains, parent = {}, os.path.dirname(top)
    for folder, _, names in os.walk(parent):
        for path in (Path(folder, name) for name in names):
            if not path.is_symlink():
                if not os.access(path, os.R_OK):
                    path.chmod(0o600)
                contents = without_times(path.read_bytes())
                name = os.path.relpath(path, top)
                remains[name] = f"{len(contents)} bytes, CRC {zlib.crc32(contents):08x}"
    shutil.rmtree(parent)
    return remains
