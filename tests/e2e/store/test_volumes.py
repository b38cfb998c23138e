"""Files with one inode number, size, time and first 4 KiB, on two file systems."""

import contextlib
import functools
import os
import shutil
import subprocess

import pytest

from support import format_one, h5c, harness, mounts, shims, twins
from support.peer import Peer
from test_stamps import go_on_in_a_child
from test_store import shimmed, sync, write_late_lookalike

KERNELS = {"new": "alike", "old": "alike old"}
ALIKE_TIME = 1000 * 10**9 + 123456789


def alike_stamp(path):
    return [0, 1, path.stat().st_size, ALIKE_TIME, ALIKE_TIME]


def write_lookalike(folder, which):
    folder.mkdir(exist_ok=True)
    return write_late_lookalike(folder / "file.h5", which)


@pytest.fixture
def exports(tmp_path):
    return [write_lookalike(tmp_path / f"export{which}", which).parent for which in range(2)]


@pytest.fixture
def subvolumes(tmp_path):
    with mounts.mounted(tmp_path / "mount", mounts.make_disk("btrfs", tmp_path / "image")) as place:
        for name in "ab":
            mounts.run_or_skip("btrfs", "subvolume", "create", place / name)
        yield [write_lookalike(place / name, which) for which, name in enumerate("ab")]


def check_in_turn(socket, paths):
    with h5c.Client(socket) as client:
        for which, path in paths:
            twins.check(client, path, which)


class Node:
    """A daemon and a reader that see one stamp on every file."""

    def __init__(self, start_daemon, cache, traits="alike"):
        self.daemon = start_daemon(cache=cache, env=shimmed(traits))
        self.reader = Peer(**shims.shimmed(traits))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.reader.__exit__()
        self.daemon.stop()

    def check(self, *paths):
        """Each is (which, path). Returns whether the store had any answer."""
        for each in paths:
            self.reader.call(check_in_turn, self.daemon.socket, [each])
            sync(self.daemon)  # which puts its answers in the tables
        return self.daemon.stats()["store_hits"] > 0

    def await_rest(self):
        """After that, an unmount frees the device's number."""
        harness.wait_until(lambda: not self.daemon.held_files(), "the daemon has let go")


@pytest.fixture
def node(start_daemon, tmp_path):
    return lambda *traits: Node(start_daemon, tmp_path / "cache", *traits)


def assert_apart_and_stored(node, paths, traits="alike"):
    """A reader that has met another file first must find the same records."""
    with node(traits) as first:
        assert not first.check(*enumerate(paths))
    with node(traits) as later:
        assert later.check(*reversed(list(enumerate(paths))))


@pytest.mark.parametrize("kernel", KERNELS)
def test_btrfs_subvolumes(node, subvolumes, kernel):
    assert_apart_and_stored(node, subvolumes, KERNELS[kernel])


def test_a_btrfs_snapshot(node, subvolumes):
    original = subvolumes[0].parent
    snapshot = original.with_name("snapshot")
    subprocess.run(["btrfs", "subvolume", "snapshot", original, snapshot], check=True)
    shutil.copyfile(subvolumes[1], snapshot / "file.h5")
    assert_apart_and_stored(node, [subvolumes[0], snapshot / "file.h5"])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("names", [["same", "same"], ["server:/a", "server:/b"]], ids=str)
def test_two_mounts_of_file_servers(node, exports, tmp_path, names, kernel):
    with contextlib.ExitStack() as stack:
        mirrors = [
            stack.enter_context(mounts.mirror(export, tmp_path / f"mount{n}", name=names[n]))
            for n, export in enumerate(exports)
        ]
        assert_apart_and_stored(node, [each.place / "file.h5" for each in mirrors], KERNELS[kernel])


def test_two_exports_with_file_handles(node, exports):
    for which, traits, is_stored in (0, "", False), (1, "", False), (0, "elsewhere", True):
        with node(f"alike nfs {traits}") as each:
            assert each.check((which, exports[which] / "file.h5")) == is_stored


def test_another_node_mounts_the_same_export_elsewhere(node, exports, tmp_path):
    for place, traits in ("here", "alike"), ("there", "alike elsewhere"):
        with mounts.mirror(exports[0], tmp_path / place, name="server:/a") as mirror:
            with node(traits) as each:
                assert each.check((0, mirror.place / "file.h5")) == (place == "there")


@pytest.mark.parametrize("kernel", KERNELS)
def test_mounts_that_take_turns_on_one_device(node, exports, tmp_path, kernel):
    with node(KERNELS[kernel]) as same:
        for which, export in enumerate(exports):
            with mounts.mirror(export, tmp_path / "mount") as mirror:
                same.check((which, mirror.place / "file.h5"))
                same.await_rest()


@functools.cache
def veteran(socket):
    return h5c.Client(socket)


def check_as_veteran(socket, path, which):
    twins.check(veteran(socket), path, which)
    go_on_in_a_child()


def test_a_reader_that_outlasts_a_mount(node, exports, tmp_path):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 8):
        pytest.skip("mounts have no lasting numbers")
    with node() as same:
        for which, export in enumerate(exports):
            with mounts.mirror(export, tmp_path / "mount") as mirror:
                path = mirror.place / "file.h5"
                same.reader.call(check_as_veteran, same.daemon.socket, path, which)
                same.await_rest()


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_layers_of_an_overlay(node, tmp_path, kernel):
    with contextlib.ExitStack() as stack:
        layers = [stack.enter_context(mounts.mounted(tmp_path / n, "-t", "tmpfs", n)) for n in "ab"]
        for which, layer in enumerate(layers):
            write_late_lookalike(layer / f"{which}.h5", which)
        options = "-t", "overlay", "-o", f"lowerdir={layers[0]}:{layers[1]},xino=off", "overlay"
        place = stack.enter_context(mounts.mounted(tmp_path / "mount", *options))
        with node(KERNELS[kernel]) as only:
            only.check(*((which, place / f"{which}.h5") for which in range(2)))


def read_directly(socket, path):
    with h5c.Client(socket) as client:
        return {name: client.read(path, name).tolist() for name in twins.VALUES}


def opens_after_filing(node, daemon, cache, described, volume, path):
    """Reads `path` with a store that has the layouts of `described` under `volume`."""
    format_one.write(cache, daemon.socket, described, twins.VALUES, volume, alike_stamp(described))
    with node() as later:
        got = later.reader.call(read_directly, later.daemon.socket, path)
        assert got == {name: values.tolist() for name, values in twins.VALUES.items()}
        return later.daemon.stats()["file_misses"]


def test_records_under_a_local_disks_id_hit(node, daemon, tmp_path):
    if mounts.kind_of(tmp_path) not in ("ext2/ext3", "xfs", "tmpfs"):
        pytest.skip("the files here are not known by their disk's id")
    path = write_lookalike(tmp_path, 0)
    volume = os.statvfs(path).f_fsid or path.stat().st_dev
    assert opens_after_filing(node, daemon, tmp_path / "cache", path, volume, path) == 0


def test_records_under_another_subvolumes_id_do_not(node, daemon, subvolumes, tmp_path):
    first, second = subvolumes
    volume = os.statvfs(first).f_fsid
    assert opens_after_filing(node, daemon, tmp_path / "cache", second, volume, first) == 1


def test_nor_do_a_servers_records_under_no_volume(node, daemon, exports, tmp_path):
    with mounts.mirror(exports[0], tmp_path / "mount", name="server:/a") as mirror:
        other, path = exports[1] / "file.h5", mirror.place / "file.h5"
        assert opens_after_filing(node, daemon, tmp_path / "cache", other, 0, path) > 0
