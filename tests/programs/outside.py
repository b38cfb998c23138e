"""The steps that other processes take while a program runs."""

import contextlib
import fcntl
import os
from multiprocessing import Pipe
from pathlib import Path

import h5py
import numpy as np

from model_files import SHAPE
from support import harness

LEFT_OUT = "left out, since it would change an open file in place"


def change(file, number):
    if "plain" in file:
        file["plain"][...] = number
    else:
        file["plain"] = np.full(SHAPE, number, "i4")
    file.attrs["number"] = number


class Outside:
    """Each public method is a step.

    h5cached may differ where a file changes in place while it is open, so such steps are left out.
    The plain run finds which they are, and adds to `decisions`. A run with `pid` None follows them.
    """

    def __init__(self, top, models, is_locking, pid, decisions):
        self._top, self._models, self._is_locking = Path(top), models, is_locking
        self._pid, self._decisions, self._holder = pid, decisions, None

    def _decide(self, decide):
        if self._pid is None:
            return self._decisions.pop(0) if self._decisions else False
        self._decisions.append(decide())
        return self._decisions[-1]

    def _is_open(self, status):
        return any(os.path.samestat(status, entry.stat())
                   for entry in list(os.scandir(f"/proc/{self._pid}/fd")))

    def rename(self, old, new):
        os.rename(self._top / old, self._top / new)

    def replace(self, name, model):
        (self._top / "incoming").write_bytes(self._models[model])
        self.rename("incoming", name)

    def repoint(self, link, target):
        os.symlink(target, self._top / "pointer")
        self.rename("pointer", link)

    def move_folder(self):
        """Unlike a file's own rename, this leaves its stamp alone."""
        self.rename(*(("moved", "sub") if (self._top / "moved").exists() else ("sub", "moved")))

    def delete(self, name):
        os.unlink(self._top / name)

    def hard_link(self, old, new):
        os.link(self._top / old, self._top / new)

    def chmod(self, name, mode):
        os.chmod(self._top / name, int(mode, 8))

    def touch(self, name):
        os.utime(self._top / name)

    def set_xattr(self, name):
        os.setxattr(self._top / name, "user.checked", b"yes")

    def probe_flock(self, name):
        with open(self._top / name, "rb") as file:
            for lock, verdict in (fcntl.LOCK_EX, "free"), (fcntl.LOCK_SH, "shared"):
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(file, lock | fcntl.LOCK_NB)
                    return verdict
        return "exclusive"

    def probe_fcntl(self, name):
        with open(self._top / name, "rb") as file, contextlib.suppress(BlockingIOError):
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return "free"
        return "locked"

    def _would_change_open_file(self, name, mode):
        """libhdf5 empties a file for "w" before it meets the lock."""
        path = self._top / name

        def would():
            is_guarded = self._is_locking and mode != "w" and self.probe_flock(name) != "free"
            return not is_guarded and self._is_open(path.stat())

        return self._decide(lambda: os.access(path, os.R_OK) and would())

    def _open(self, name, mode):
        return h5py.File(self._top / name, mode, locking=self._is_locking)

    def other_writes(self, name, mode, number):
        if self._would_change_open_file(name, mode):
            return LEFT_OUT
        with self._open(name, mode) as file:
            change(file, number)

    def other_holds(self, name, number):
        """Starts a writer that flushes, and then idles with the file open."""
        if self._holder or self._would_change_open_file(name, "r+"):
            return LEFT_OUT
        status = (self._top / name).stat()
        here, there = Pipe()

        def hold():
            here.close()
            file = self._open(name, "r+")
            change(file, number)
            file.flush()
            descriptor = file.id.get_vfd_handle()
            contents = os.pread(descriptor, harness.MIB, 0)
            there.send("holding")
            there.recv()
            # After a second writer, a close would damage the file.
            if os.pread(descriptor, harness.MIB, 0) != contents:
                os._exit(0)
            file.close()

        child = harness.Child(hold)
        there.close()
        try:
            self._holder = here.recv() and (child, here, status)
        except EOFError:
            child.wait()
            return "refused"

    def other_lets_go(self):
        if self._decide(lambda: self._holder and self._is_open(self._holder[2])):
            return LEFT_OUT
        self._end()

    def _end(self):
        if self._holder:
            child, channel, _ = self._holder
            channel.send("let go")
            child.wait()
            channel.close()
            self._holder = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._end()
