"""A pin names one version of a file, as an id of libhdf5's does."""

import os
import shutil

import h5py
import numpy as np
import pytest

from support import h5c, harness, oracle
from support.h5c import Status
from support.harness import is_locked
from support.oracle import fails_with

OLD, NEW = list(range(50)), list(range(100, 150))
FATES = ["renamed", "unlinked", "replaced", "linked", "chmod", "chmod to the same", "setxattr",
         "renamed and back", "repointed"]
REWRITES = ["truncated", "written", "touched"]


def write(path, values):
    with h5py.File(path, "w") as file:
        file["x"] = file["unread"] = values
        file.create_dataset("chunked", data=values, chunks=(8,), compression="gzip")
        file.create_dataset("references", data=[file["chunked"].ref], dtype=h5py.ref_dtype)
        file["link"] = h5py.ExternalLink("other.h5", "x")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("pins")
    for name in *FATES, *REWRITES, "still", "locked", "mtime restored", "shut":
        write(folder / f"{name}.h5", OLD)
    write(folder / "new.h5", NEW)
    oracle.write(folder / "other.h5", x=NEW)
    settle(folder)
    return folder


def befall(fate, path, opened):
    other = path.with_suffix(".other")
    if fate == "renamed":
        path.rename(other)
    elif fate == "unlinked":
        path.unlink()
    elif fate == "replaced":
        os.replace(shutil.copy(path.with_name("new.h5"), other), path)
    elif fate == "linked":
        os.link(path, other)
    elif fate == "chmod":
        path.chmod(0o400)
    elif fate == "chmod to the same":
        path.chmod(path.stat().st_mode)
    elif fate == "setxattr":
        os.setxattr(path, "user.note", b"seen")
    elif fate == "renamed and back":
        path.rename(other).rename(path)
    else:
        opened.unlink()
        opened.symlink_to("new.h5")


@pytest.mark.parametrize("fate", FATES)
def test_it_outlasts_its_path(client, folder, fate):
    path, opened = folder / f"{fate}.h5", folder / f"to {fate}"
    opened.symlink_to(path)
    with client.open(opened, h5c.LOCK) as file:
        assert client.read(file.name, "x").tolist() == OLD
        [reference] = client.values(file.name, "references", flags=h5c.REFS_BY_ADDRESS).values
        inode = path.stat().st_ino
        befall(fate, path, opened)
        if fate in ("replaced", "repointed"):
            assert client.read(opened, "x").tolist() == NEW
        for name in "x", "unread", "chunked", reference.path:
            assert client.read(file.name, name).tolist() == OLD
            assert client.read(file.name, name, served=True).tolist() == OLD
        assert os.stat(file.path()).st_ino == inode
        if fate == "renamed":
            path.with_suffix(".other").rename(path.with_suffix(".third"))
            assert client.read(file.name, "x").tolist() == OLD


def overwrite_values(path):
    with open(path, "r+b") as raw:
        raw.seek(raw.read().index(np.array(OLD).tobytes()))
        raw.write(np.array(NEW).tobytes())


def test_a_new_ctime_alone_has_everything_learnt_anew(client, folder):
    path = folder / "mtime restored.h5"
    before = path.stat()
    with client.open(path) as file:
        assert client.read(file.name, "chunked").tolist() == OLD
        other = path.with_suffix(".other")
        with h5py.File(other, "w") as swapped:
            swapped["chunked"] = NEW[:7]
        with open(path, "r+b") as raw:
            raw.write(other.read_bytes())
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert client.read(file.name, "chunked").tolist() == NEW[:7]


def test_a_locked_one_outlasts_the_right_to_open_its_file(client, daemon, folder):
    path = folder / "shut.h5"

    def read_with_no_right():
        with client.open(path, h5c.LOCK) as file:
            path.chmod(0)
            harness.drop_capabilities()
            assert not os.access(path, os.R_OK, effective_ids=True)
            return [client.read(file.name, name, served=True).tolist() for name in ("x", "chunked")]

    assert harness.Child(read_with_no_right).result() == [OLD, OLD]
    path.chmod(0o600)
    assert not is_locked(path)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_it_fails_after_a_rewrite(client, folder, rewrite):
    path = folder / f"{rewrite}.h5"
    with client.open(path) as file:
        assert client.read(file.name, "x").tolist() == OLD
        if rewrite == "truncated":
            os.truncate(path, 1000)
        elif rewrite == "written":
            overwrite_values(path)
        else:
            path.touch()
        for name in "x", "unread":
            with fails_with(Status.REWRITTEN, f"{path}: {name}", "changed since it was opened"):
                client.read(file.name, name)
        with fails_with(Status.REWRITTEN):
            file.path()


def test_it_outlasts_a_chdir_and_shares_what_is_known(client, daemon, folder, monkeypatch):
    assert client.read(folder / "still.h5", "x").tolist() == OLD
    monkeypatch.chdir(folder)
    with client.open("still.h5") as file:
        monkeypatch.chdir("/")
        results = client.read_many([h5c.request(file.name, name) for name in ("x", "chunked")])
        assert [result.tolist() for result in results] == [OLD, OLD]
        assert daemon.stats()["file_misses"] == 1
        assert client.read(file.name, "link").tolist() == NEW
    with fails_with(Status.INVALID, "still.h5", "closed"):
        client.read(file.name, "x")


def test_its_lock_ends_with_it_and_never_reaches_the_daemon(client, daemon, folder, monkeypatch):
    path = folder / "locked.h5"
    with client.open(path, h5c.LOCK) as file:
        assert client.read(file.name, "x", served=True).tolist() == OLD
        assert harness.Child(lambda: client.read(file.name, "unread").tolist()).result() == OLD
        assert is_locked(path)
    assert daemon.open_files() and not is_locked(path)
    with client.open(path):
        assert not is_locked(path)
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")
    with client.open(path, h5c.LOCK):
        assert not is_locked(path)


def test_what_cannot_be_pinned(client, tmp_path):
    (tmp_path / "text").write_text("not HDF5")
    before = len(os.listdir("/proc/self/fd"))
    for name in "text", "", "missing":
        with fails_with(Status.NO_FILE if name == "missing" else Status.NOT_HDF5, tmp_path / name):
            client.open(tmp_path / name, h5c.LOCK)
    assert len(os.listdir("/proc/self/fd")) <= before
    with h5py.File(tmp_path / "live.h5", "w", libver="latest") as writer:
        with fails_with(Status.BUSY):
            client.open(tmp_path / "live.h5", h5c.LOCK)
        writer.swmr_mode = True
        with fails_with(Status.BUSY, "SWMR"):
            client.open(tmp_path / "live.h5")
