"""Real file systems of other kinds, mounted for a test. They take root."""

import collections
import contextlib
import ctypes
import os
import socket
import struct
import subprocess

import pytest

from support.harness import BUILD_DIR

SFTP_SERVER = "/usr/lib/openssh/sftp-server"
IMAGE_MAKERS = {
    "squashfs": lambda folder, image: ["mksquashfs", folder, image, "-all-time", "1000", "-quiet"],
    "erofs": lambda folder, image: ["mkfs.erofs", "-T1000", image, folder],
}


def run_or_skip(*command):
    try:
        subprocess.run(command, check=True, capture_output=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        pytest.skip(f"{command[0]} does not work here: {getattr(error, 'stderr', error)}")


@contextlib.contextmanager
def mounted(place, *arguments):
    place.mkdir(exist_ok=True)
    run_or_skip("mount", *arguments, place)
    try:
        yield place
    finally:
        subprocess.run(["umount", "--lazy", "--quiet", place], check=os.path.ismount(place))


def kind_of(path):
    command = ["stat", "--file-system", "--format=%T", path]
    return subprocess.check_output(command, text=True).strip()


def is_nfs(path):
    return kind_of(path) == "nfs"


def make_disk(kind, image):
    """An empty file system that can be written."""
    with open(image, "wb") as file:
        file.truncate(128 << 20)
    run_or_skip(f"mkfs.{kind}", "-q", image)
    return image


def make_image(kind, folder):
    image = folder.with_suffix(".img")
    run_or_skip(*IMAGE_MAKERS[kind](folder, image))
    return image


@contextlib.contextmanager
def sshfs(folder, place, owner=0, subtype="sshfs"):
    """`folder` through sshfs and an SFTP server on a socket pair, for `owner` alone."""
    place.mkdir(exist_ok=True)
    run_or_skip("test", "-x", SFTP_SERVER, "-a", "-w", "/dev/fuse")
    run_or_skip("sshfs", "--version")
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id={owner},group_id={owner}"
    kind = f"fuse.{subtype}".encode()
    if ctypes.CDLL(None).mount(b"test", os.fsencode(place), kind, 0, options.encode()):
        os.close(device)
        pytest.skip("FUSE cannot be mounted here")
    near, far = socket.socketpair()
    command = ["sshfs", "-f", "-o", "passive,dir_cache=no", f":{folder}", f"/dev/fd/{device}"]
    with near, far:
        processes = [
            subprocess.Popen([SFTP_SERVER], stdin=far, stdout=far),
            subprocess.Popen(command, stdin=near, stdout=near, pass_fds=[device]),
        ]
    os.close(device)
    try:
        yield place
    finally:
        subprocess.run(["umount", "--lazy", place], check=True)
        for process in processes:
            process.kill()
            process.wait()


class Mirror:
    def __init__(self, place, counts_file):
        self.place = place
        self.counts_file = counts_file

    def all_counts(self):
        records = struct.iter_unpack("24sQ", self.counts_file.read_bytes())
        return collections.Counter({name.rstrip(b"\0").decode(): n for name, n in records})

    def counts(self):
        """The round trips so far, by kind. Subtract an earlier result for those since."""
        counts = self.all_counts()
        del counts["release"]
        return +counts


@contextlib.contextmanager
def mirror(folder, place, delay=0, name="h5cmirror"):
    """`folder`, read-only, cached as by an NFS client. Each request takes `delay` microseconds."""
    place.mkdir(exist_ok=True)
    program, counts_file = BUILD_DIR / "bin/h5cmirror", place.with_suffix(".counts")
    run_or_skip("test", "-x", program)
    command = [program, "--delay", str(delay), "--counts", counts_file, "--name", name]
    with subprocess.Popen([*command, folder, place], stdout=subprocess.PIPE) as process:
        try:
            if not process.stdout.readline():
                pytest.skip("FUSE cannot be mounted here")
            yield Mirror(place, counts_file)
        finally:
            process.terminate()
