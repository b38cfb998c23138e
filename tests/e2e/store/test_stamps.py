"""Two versions of a file that have the same device, inode, size and times."""

import contextlib
import ctypes
import json
import mmap
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import h5c, harness, mounts, oracle, shims, twins
from support.peer import Peer

CLONE_NEWNS = 0x20000


@contextlib.contextmanager
def loop_device(image):
    attach = ["losetup", "--find", "--show", "--read-only", image]
    mounts.run_or_skip("losetup", "--find")
    device = subprocess.run(attach, check=True, capture_output=True, text=True).stdout.strip()
    try:
        yield device
    finally:
        subprocess.run(["losetup", "--detach", device], check=True)


def is_free(device):
    with contextlib.suppress(OSError):
        return os.close(os.open(device, os.O_RDONLY | os.O_EXCL)) is None


def go_on_in_a_child():
    """That keeps the library's caches, and drops its descriptors without the wait."""
    if child := os.fork():
        os.closerange(3, 1 << 16)
        os.waitpid(child, 0)
        os._exit(0)


def read_in_turn(socket, kind, images, image, device):
    # Another test's new mount namespace would keep a copy of a mount that it could see.
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    veteran, path, stamps = h5c.Client(socket), image.with_name("mount") / "file.h5", set()

    def opens():
        return json.loads(harness.ctl("stats", "--json", "--socket", socket).stdout)["file_misses"]

    for which, content in enumerate(images):
        with open(image, "r+b") as file:
            file.write(content.read_bytes())
        subprocess.run(["blockdev", "--flushbufs", device], check=True)
        with mounts.mounted(path.parent, "-r", "-t", kind, device):
            status = path.stat()
            stamps.add((status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns))
            twins.check_as_newcomer(socket, path, which)
            twins.check(veteran, path, which)
            n_opens = opens()
            twins.check(veteran, path, which)
            assert opens() == n_opens
            go_on_in_a_child()
        harness.wait_until(lambda: is_free(device), "nothing holds the image")
    assert len(stamps) == 1


@pytest.mark.parametrize("kernel", ["new", "old"])
@pytest.mark.parametrize("kind", mounts.IMAGE_MAKERS)
def test_images_that_take_turns_on_one_device(tmp_path, start_daemon, kind, kernel):
    folders = [twins.write(tmp_path / str(n) / "file.h5", n).parent for n in range(2)]
    images = [mounts.make_image(kind, folder) for folder in folders]
    image = Path(shutil.copy(images[0], tmp_path / "current.img"))
    mounts.run_or_skip("unshare", "--mount", "mount", "-r", "-t", kind, images[0], folders[0])
    shimmed = shims.shimmed(kernel)
    daemon = start_daemon(
        "--idle-close", 0.5, env={**os.environ, **shimmed, "LD_PRELOAD": shims.PRELOAD}
    )
    with loop_device(image) as device, Peer(**shimmed) as reader:
        reader.call(read_in_turn, daemon.socket, kind, images, image, device)


@pytest.mark.parametrize("subtype", ["sshfs", "unheard-of"])
def test_a_rename_on_an_sshfs_server(tmp_path, daemon, client, subtype):
    first, second = (twins.write(tmp_path / "server" / name, n) for n, name in enumerate("ab"))
    with mounts.sshfs(first.parent, tmp_path / "mount", subtype=subtype) as place:
        twins.check(client, place / "a", 0)
        second.rename(first)
        twins.check(client, place / "a", 1)
        twins.check_as_newcomer(daemon.socket, place / "a", 1)


@pytest.fixture(params=["disk", "overlay"])
def folder(request, tmp_path):
    if request.param == "disk":
        yield tmp_path
        return
    layers = {name: tmp_path / name for name in ("lowerdir", "upperdir", "workdir")}
    for layer in layers.values():
        layer.mkdir()
    options = ",".join(f"{name}={layer}" for name, layer in layers.items())
    with mounts.mounted(tmp_path / "mount", "-t", "overlay", "-o", options, "overlay") as place:
        yield place


def test_stores_to_pages_that_are_dirty_already(folder, daemon, client, settle):
    kind = subprocess.run(["stat", "-f", "-c", "%T", folder], capture_output=True, text=True)
    if kind.stdout.strip() == "tmpfs":
        pytest.skip("tmpfs never writes a page back")
    path, packed = twins.write(folder / "file.h5", 0), folder / "packed.h5"
    new = twins.write(folder / "new.h5", 1).read_bytes()
    with h5py.File(packed, "w") as file:
        file["gap"] = np.zeros(1 << 19)  # keeps the chunk off the pages of the metadata
        data = file.create_dataset("data", data=np.zeros(1 << 20), chunks=1 << 20, shuffle=True)
        chunk = data.id.get_chunk_info(0)
    with open(path, "r+b") as file, open(packed, "r+b") as other:
        with mmap.mmap(file.fileno(), 0) as pages, mmap.mmap(other.fileno(), 0) as more:
            pages[:], more[:] = bytes(pages), bytes(more)
            settle(path, packed)
            twins.check(client, path, 0)
            middle = {"start": [1 << 19], "count": [1]}
            oracle.assert_same(client.read(packed, "data", **middle), np.zeros(1))
            pages[:] = new
            more[chunk.byte_offset + (4 << 20) + (1 << 19)] = 1
            twins.check(client, path, 1)
            assert client.read(packed, "data", **middle).view("u8") == 1 << 32
