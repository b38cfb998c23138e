"""The chunk cache shows nobody a file that they cannot open, and gets no job killed."""

import contextlib
import ctypes
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import accounts, h5c, harness, oracle, rawclient
from support.accounts import ALICE, BOB, CAROL, call_as
from support.chunked_frames import frames, read_frames, write_frames
from support.harness import MIB, Child, wait_until

N_FRAMES = 12
CLONE_NEWNS = 0x20000
N_ROWS, JOB_LIMIT = 400, 256 * MIB  # a row has a MiB


@pytest.fixture(scope="module")
def folder(settle):
    with accounts.public_folder() as name:
        folder = Path(name)
        write_frames(folder / "public.h5", N_FRAMES)
        write_frames(folder / "alice.h5", N_FRAMES)
        accounts.give(folder / "alice.h5", ALICE)
        with h5py.File(folder / "large.h5", "w") as file:
            rows = file.create_dataset("rows", (N_ROWS, MIB), "u1", chunks=(1, MIB), compression=1)
            rows[0] = 7
            for row in range(1, N_ROWS):
                rows.id.write_direct_chunk((row, 0), rows.id.read_direct_chunk((0, 0))[1])
        settle(folder)
        yield folder


def table_inode(daemon, root="/"):
    """Which cache the daemon hands to a process that asks by itself."""
    with rawclient.RawClient(daemon.socket) as raw:
        reply = raw.call(rawclient.CHUNK_CACHE, 1, fds=[os.open(root, os.O_PATH)])
        assert reply.status == rawclient.OK
        return os.fstat(reply.fds[0]).st_ino


def test_each_reach_has_a_cache_of_its_own(folder, start_daemon):
    daemon = accounts.start_shared(start_daemon, folder)

    def as_alice(prepare):
        def ask():
            os.setgroups([])
            os.setgid(ALICE)
            prepare()
            os.setuid(ALICE)
            return table_inode(daemon)

        return Child(ask).result()

    usual = call_as(ALICE, lambda: table_inode(daemon))
    assert as_alice(lambda: None) == usual
    others = [call_as(BOB, lambda: table_inode(daemon)), as_alice(lambda: os.setgroups([CAROL])),
              as_alice(lambda: os.setgid(CAROL)),
              call_as(ALICE, lambda: table_inode(daemon, folder))]
    if Child(lambda: ctypes.CDLL(None).unshare(CLONE_NEWNS)).result() == 0:
        others.append(as_alice(lambda: ctypes.CDLL(None).unshare(CLONE_NEWNS)))
    assert len({usual, *others}) == 1 + len(others)


def test_only_the_same_user_hits(folder, start_daemon):
    daemon = accounts.start_shared(start_daemon, folder)

    def read():
        read_frames(daemon, folder / "public.h5", [4])

    for uid, n_hits in (ALICE, 0), (BOB, 0), (ALICE, 1):
        call_as(uid, read)
        assert daemon.stats()["chunk_hits"] == n_hits


def tables_held():
    """How many mappings and descriptors of a chunk table this process has."""
    mappings = re.findall(r"^.*memfd:.*\n(?:.*\n)*?VmFlags:(.*)",
                          harness.read_proc("self", "smaps"), re.MULTILINE)
    undumped = [flags for flags in mappings if " dd" in flags and " wr" in flags]
    large = [number for number, target in harness.descriptors(os.getpid()).items()
             if "memfd:" in target and os.fstat(number).st_size > MIB]
    return len(undumped), len(large)


@pytest.mark.parametrize("give_up", [lambda: os.setuid(BOB), harness.drop_capabilities])
def test_a_reader_that_gives_up_its_rights_loses_the_cache(folder, daemon, give_up):
    def read():
        with h5c.Client(daemon.socket) as client:
            assert (client.read(folder / "alice.h5", "frames") == frames(N_FRAMES)).all()
            assert tables_held() == (1, 1)
            give_up()
            with oracle.fails_with(h5c.Status.PERMISSION):
                client.read(folder / "alice.h5", "frames")
            assert tables_held() == (0, 0)

    Child(read).result()


@contextlib.contextmanager
def control_group(limit):
    """A new group with a limit on memory, below this process's own."""
    groups = harness.read_proc("self", "cgroup")
    if found := re.search(r":memory:(.*)", groups):
        top, name = Path(f"/sys/fs/cgroup/memory{found[1]}"), "memory.limit_in_bytes"
    else:
        top, name = Path("/sys/fs/cgroup" + re.search(r"0::(.*)", groups)[1]), "memory.max"
    group = top / f"h5c-test-{os.getpid()}"

    def is_removed():
        with contextlib.suppress(OSError):
            group.rmdir()
        return not group.exists()

    try:
        try:
            group.mkdir()
            (group / name).read_text()
            (group / name).write_text(str(limit))
        except OSError as error:
            pytest.skip(f"no control group can be made here: {error}")
        yield group
    finally:
        wait_until(is_removed, "the control group is empty")


def test_it_gives_way_under_the_limit_of_a_readers_control_group(folder, daemon, unsanitized):
    def job():
        (group / "cgroup.procs").write_text(str(os.getpid()))
        with h5c.Client(daemon.socket) as client:
            for row in np.random.default_rng(0).permutation(N_ROWS):
                assert client.read(folder / "large.h5", "rows", start=[row, 9], count=[1, 1]) == 7
        filled, own = daemon.stats()["chunk_bytes"], []
        assert 16 * MIB < filled < JOB_LIMIT / 3
        while len(own) * MIB < JOB_LIMIT - filled + 8 * MIB:
            own.append(np.ones(MIB, "u1"))
            if len(own) % 16 == 0:
                room = JOB_LIMIT - len(own) * MIB
                wait_until(lambda: daemon.stats()["chunk_bytes"] <= room / 4, "it shrinks")

    with control_group(JOB_LIMIT) as group:
        Child(job).result()
