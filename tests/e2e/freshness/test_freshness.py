"""A file that changes never gives old data, an old shape or an old error, nor blocks its writer."""

import fcntl
import os
import threading
import time

import h5py
import numpy as np
import pytest

from support import h5c, harness, mounts, oracle
from support.h5c import Status
from support.oracle import fails_with

NOBODY = 65534
OLD = np.arange(24, dtype="i4").reshape(4, 6)
NEW = -np.arange(24, dtype="i4").reshape(6, 4)


def write_old(path):
    return oracle.write(path, data=OLD, was=OLD)


def write_new(path):
    return oracle.write(path, data=NEW, now=NEW)


def rename_over(path):
    write_new(path.with_suffix(".new")).rename(path)


def delete_and_create(path):
    path.unlink()
    write_new(path)


def rewrite_with_same_size_and_mtime(path):
    before = path.stat()
    with open(path, "r+b") as file:
        file.write(write_new(path.with_suffix(".new")).read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def modify_with_libhdf5(path):
    with h5py.File(path, "r+") as file:
        del file["data"], file["was"]
        file["data"] = file["now"] = NEW


def swap_folder(path):
    path.parent.rename(path.parent.with_suffix(".old"))
    path.parent.mkdir()
    write_new(path)


CHANGES = [
    rename_over,
    delete_and_create,
    write_new,
    rewrite_with_same_size_and_mtime,
    modify_with_libhdf5,
    swap_folder,
]


@pytest.fixture(scope="module")
def stock(tmp_path_factory, settle):
    """Settled files, each in a folder of its own, for the tests to use up."""
    root = tmp_path_factory.mktemp("freshness")
    paths = [root / str(n) / "file.h5" for n in range(40)]
    for path in paths:
        path.parent.mkdir()
        write_old(path)
        write_new(path.with_name("new.h5"))
        path.with_name("text.h5").write_text("not yet HDF5")
    settle(root)
    return paths


def check_version(client, path, values, present, absent):
    assert client.describe(path, "data")["shape"] == values.shape
    last = [size - 1 for size in values.shape]
    for served in False, True:
        with fails_with(Status.NO_DATASET):
            client.read(path, absent, served=served)
        with fails_with(Status.RANGE):
            client.read(path, "data", points=[last[::-1]], served=served)
        oracle.assert_same(client.read(path, "data", served=served), values)
        oracle.assert_same(client.read(path, present, served=served), values)


def check_old(client, path):
    check_version(client, path, OLD, "was", "now")


def check_new(client, path):
    check_version(client, path, NEW, "now", "was")


@pytest.mark.parametrize("change", CHANGES)
def test_whichever_call_comes_first_sees_the_change(stock, daemon, change):
    path = stock.pop()
    first_calls = [
        lambda client: client.read(path, "data").tolist() == NEW.tolist(),
        lambda client: client.read(path, "data", served=True).tolist() == NEW.tolist(),
        lambda client: client.read_many([h5c.request(path, "data")])[0].tolist() == NEW.tolist(),
        lambda client: client.describe(path, "data")["shape"] == NEW.shape,
        lambda client: client.read(path, "now").tolist() == NEW.tolist(),
        lambda client: client.read(path, "data", points=[[5, 3]]) == NEW[5, 3],
    ]
    clients = [h5c.Client(daemon.socket) for _ in first_calls]
    for client in clients:
        check_old(client, path)
    change(path)
    for client, sees_the_change in zip(clients, first_calls):
        with client:
            assert sees_the_change(client)
            check_new(client, path)


def test_changes_are_seen_after_they_have_settled(stock, daemon, client, settle):
    paths = [stock.pop() for _ in CHANGES]
    for path, change in zip(paths, CHANGES):
        check_old(client, path)
        change(path)
    settle(*paths)
    with h5c.Client(daemon.socket) as newcomer:
        for path in paths:
            check_new(newcomer, path)
            check_new(client, path)


def test_a_path_that_comes_to_mean_another_file(stock, client, monkeypatch):
    path, elsewhere = stock.pop(), stock.pop()
    link, other_link = path.with_name("link"), elsewhere.with_name("link")
    link.symlink_to("file.h5")
    other_link.symlink_to("new.h5")
    monkeypatch.chdir(path.parent)
    check_old(client, "link")
    check_old(client, link)
    monkeypatch.chdir(elsewhere.parent)
    check_new(client, "link")
    other_link.rename(link)
    check_new(client, link)


@pytest.mark.parametrize("of_folder", [False, True], ids=["file", "folder"])
def test_revoked_permission(stock, daemon, of_folder):
    def read_until_revoked():
        with h5c.Client(daemon.socket) as client:
            os.chdir(path.parent)
            check_old(client, path.name)
            os.chmod(path.parent if of_folder else path, 0)
            if os.geteuid() == 0:
                os.setuid(NOBODY)
            for name in "data", "now":
                with fails_with(Status.PERMISSION, path.name):
                    client.read(path.name, name)
            results = client.read_many([h5c.request(path.name, name) for name in ("data", "was")])
            assert [result.status for result in results] == [Status.PERMISSION] * 2

    path = stock.pop()
    path.parent.chmod(0o755)
    try:
        harness.Child(read_until_revoked).result()
    finally:
        path.parent.chmod(0o755)


def test_truncated_and_deleted_files(stock, client):
    for damage, status in [
        (lambda path: os.truncate(path, path.stat().st_size - OLD.nbytes - 8), Status.CORRUPT),
        (lambda path: os.truncate(path, 0), Status.NOT_HDF5),
        (os.unlink, Status.NO_FILE),
    ]:
        path = stock.pop()
        check_old(client, path)
        damage(path)
        for name in "data", "now":
            with fails_with(status, path):
                client.read(path, name)
        with fails_with(status, path):
            client.describe(path, "data")
        check_new(client, write_new(path))


def test_a_file_that_becomes_hdf5(stock, client):
    path = stock.pop().with_name("text.h5")
    with fails_with(Status.NOT_HDF5):
        client.read(path, "data")
    check_new(client, write_new(path))


def test_a_live_file_is_never_cached(tmp_path, daemon, client):
    """The rewrites come faster than the file system's clock ticks, so stamps repeat."""
    images = [write(tmp_path / "live.h5").read_bytes() for write in (write_old, write_new)]
    with open(tmp_path / "live.h5", "r+b") as file:
        for turn in range(200):
            os.pwrite(file.fileno(), images[turn % 2], 0)
            oracle.assert_same(client.read(file.name, "data"), [OLD, NEW][turn % 2])
    stats = daemon.stats()
    assert stats["file_misses"] >= 200
    assert (stats["open_files"], stats["hit_rate"]) == (0, 0)


@pytest.mark.parametrize("served", [False, True], ids=["direct", "served"])
def test_a_read_never_mixes_two_versions(tmp_path, client, served):
    path = oracle.write(tmp_path / "busy.h5", data=np.zeros(1 << 18, "u1"))
    with h5py.File(path, "r") as file:
        offset, size = file["data"].id.get_offset(), file["data"].size

    def rewrite():
        with open(path, "r+b") as file:
            for version in range(1, 101):
                os.pwrite(file.fileno(), bytes([version]) * size, offset)
                time.sleep(0.001)

    writer = threading.Thread(target=rewrite)
    writer.start()
    while writer.is_alive():
        (result,) = client.read_many([h5c.request(path, "data", served=served)])
        if isinstance(result, h5c.Error):
            assert result.status == Status.CHANGED, result
        else:
            assert result.min() == result.max()
    assert (client.read(path, "data", served=served) == 100).all()


def test_no_lock_is_taken(stock, daemon, client):
    path = stock.pop()
    check_old(client, path)
    assert mounts.is_nfs(path) or str(path) in daemon.open_files()

    def lock():
        with open(path, "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_UN)  # on NFS, the two kinds conflict
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    harness.Child(lock).result()


def test_reading_leaves_the_file_as_it_was(stock, daemon, client):
    path = stock.pop()
    before = path.read_bytes(), path.stat().st_ctime_ns
    check_old(client, path)
    daemon.stop()
    assert (path.read_bytes(), path.stat().st_ctime_ns) == before
