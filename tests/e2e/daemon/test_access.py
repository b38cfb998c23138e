"""A reader gets what its credentials let it open now, whichever daemon it reaches."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import accounts, h5c, harness, mounts, twins
from support.accounts import ALICE, BOB
from support.h5c import Status
from support.oracle import fails_with


@pytest.fixture(scope="module")
def folder(settle):
    with accounts.public_folder() as name:
        folder = Path(name)
        for mode in 0o600, 0o640, 0o604, 0o644:
            twins.write(folder / f"{mode:o}.h5", 0).chmod(mode)
        os.chown(folder / "604.h5", 0, ALICE)
        shutil.copy(folder / "644.h5", folder / "acl.h5")
        subprocess.run(["setfacl", "-m", f"u:{ALICE}:-", folder / "acl.h5"], check=True)
        settle(folder)
        yield folder


def become(set_group, set_user):
    os.setgroups([])
    set_group(ALICE)
    set_user(ALICE)


def check_shut_out(client, path):
    for call in (
        lambda: client.read(path, "x"),
        lambda: client.read(path, "/", attribute="which"),
        lambda: client.read(path, "missing"),
        lambda: client.describe(path, "x"),
        lambda: client.names(path, "/"),
        lambda: client.map(path, "x").__enter__(),
    ):
        with fails_with(Status.PERMISSION, path):
            call()
    assert {got.status for got in client.read_many([h5c.request(path, "x")] * 2)} == {
        Status.PERMISSION
    }


@pytest.mark.parametrize("in_child", [False, True], ids=["same process", "child"])
@pytest.mark.parametrize("way", ["euid", "fsuid", "uid"])
def test_giving_up_root(folder, daemon, way, in_child):
    libc = ctypes.CDLL(None)
    setters = {
        "euid": (os.setegid, os.seteuid),
        "fsuid": (libc.setfsgid, libc.setfsuid),
        "uid": (os.setgid, os.setuid),
    }

    def go_on(client):
        become(*setters[way])
        for path in folder.glob("*.h5"):
            if path.stem != "644":
                check_shut_out(client, path)
        assert client.read(folder / "644.h5", "x").tolist() == twins.VALUES["x"].tolist()

    def read_as_root_first():
        client = h5c.Client(daemon.socket)
        for path in folder.glob("*.h5"):
            twins.check(client, path, 0)
            client.names(path, "/")
        harness.Child(lambda: go_on(client)).result() if in_child else go_on(client)

    harness.Child(read_as_root_first).result()


def test_a_users_own_fuse_mount_beside_a_shared_daemon(folder, start_daemon, run_dir, monkeypatch):
    shared = accounts.start_shared(start_daemon, folder)
    home = run_dir / "home"
    home.mkdir(0o700)
    os.chown(home, ALICE, ALICE)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home))
    monkeypatch.setenv("H5C_DAEMON", str(run_dir / "h5cached"))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")

    def read_as_stranger():
        with h5c.Client(shared.socket) as client, fails_with(Status.PERMISSION):
            client.read(place / "644.h5", "x")

    with mounts.sshfs(folder, run_dir / "mount", owner=ALICE) as place:
        for path in place / "644.h5", folder / "644.h5":
            accounts.call_as(ALICE, lambda: twins.check_as_newcomer(shared.socket, path, 0))
        accounts.call_as(BOB, read_as_stranger)
    assert shared.open_files() == [str(folder / "644.h5")]
