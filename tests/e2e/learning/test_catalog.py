"""Containers of many small datasets: layouts in bulk, and listing in storage order."""

import os
import random
import shutil

import h5py
import pytest

from support import h5c, rawclient
from support.rawclient import RawClient

N_MEMBERS = 2500  # too many for a catalog that goes inline
NAMES = [f"m{number:04}" for number in range(N_MEMBERS)]
CHANGES = ["rename", "rewrite"]


def values(name, version):
    return [int(name[1:]) + 10000 * version] * (3 + version)


def write_container(path, version, **options):
    with h5py.File(path, "w", **options) as file:
        for name in random.Random(version).sample(NAMES, N_MEMBERS):
            file[name] = values(name, version)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("catalog")
    write_container(folder / "container.h5", 0)
    write_container(folder / "next.h5", 1, libver="latest")
    for change in CHANGES:
        shutil.copy(folder / "container.h5", folder / f"{change}.h5")
    settle(folder)
    return folder


def check_batch(client, path, names=NAMES, version=0):
    results = client.read_many([h5c.request(path, name) for name in names])
    assert [result.tolist() for result in results] == [values(name, version) for name in names]


def check_each(client, path, names=NAMES, version=0):
    for name in names:
        assert client.read(path, name).tolist() == values(name, version)


def ask_for_catalog(raw, path, **options):
    return raw.ask(path, rawclient.describe(NAMES[0]), catalog=rawclient.WHOLE, **options)


@pytest.mark.parametrize("check", [check_batch, check_each])
@pytest.mark.parametrize("options", [(), ("--shared",)], ids=["with_tables", "without"])
def test_a_new_reader_of_a_known_container_asks_little(folder, start_daemon, options, check):
    daemon = start_daemon(*options)
    with h5c.Client(daemon.socket) as client:
        check_batch(client, folder / "container.h5")
    before = daemon.stats()
    with h5c.Client(daemon.socket) as newcomer:
        check(newcomer, folder / "container.h5")
    after = daemon.stats()
    assert after["direct_reads"] - before["direct_reads"] == N_MEMBERS
    assert after["layout_misses"] == before["layout_misses"]
    assert after["layout_hits"] - before["layout_hits"] < N_MEMBERS / 20


@pytest.mark.parametrize("check", [check_batch, check_each])
def test_what_a_catalog_lacks_is_asked_for(folder, daemon, client, check):
    check_batch(client, folder / "container.h5", NAMES[::2])
    with h5c.Client(daemon.socket) as newcomer:
        check(newcomer, folder / "container.h5", NAMES[::2] + NAMES[1::2])
    assert N_MEMBERS // 2 < daemon.stats()["layout_misses"] <= N_MEMBERS


def test_one_read_does_not_walk_the_container(folder, daemon, client):
    check_each(client, folder / "container.h5", NAMES[:1])
    assert daemon.stats()["layout_misses"] == 1


@pytest.mark.parametrize("change", CHANGES)
def test_a_catalog_does_not_outlast_its_version(folder, daemon, client, change):
    path = folder / f"{change}.h5"
    check_batch(client, path)
    with h5c.Client(daemon.socket) as holder, h5c.Client(daemon.socket) as newcomer:
        check_batch(holder, path, NAMES[:500])
        if change == "rename":
            os.rename(shutil.copy(folder / "next.h5", folder / "draft"), path)
        else:
            path.write_bytes((folder / "next.h5").read_bytes())
        for reader in holder, newcomer:
            check_each(reader, path, NAMES[490:510], version=1)
            check_batch(reader, path, version=1)


def test_a_catalog_is_sealed(folder, daemon, client):
    check_batch(client, folder / "container.h5")
    with RawClient(daemon.socket) as raw:
        reply = ask_for_catalog(raw, folder / "container.h5")
        n_answers, (_, size) = reply.values[2:]
        assert (reply.status, n_answers) == (rawclient.OK, N_MEMBERS)
        assert NAMES[-1].encode() in os.pread(reply.fds[0], size, 0)
        with pytest.raises(OSError):
            os.pwrite(reply.fds[0], b"x", 0)
        with pytest.raises(OSError):
            os.ftruncate(reply.fds[0], 0)


def test_an_idle_reader_keeps_no_pages_of_a_dropped_catalog(folder, daemon, client):
    check_batch(client, folder / "container.h5")
    with RawClient(daemon.socket) as raw:
        [catalog] = ask_for_catalog(raw, folder / "container.h5").fds
        assert os.fstat(catalog).st_blocks > 100
        daemon.ctl("evict", "--all")
        assert os.fstat(catalog).st_blocks <= 8


def test_a_reader_goes_on_when_its_catalog_is_dropped(folder, start_daemon):
    daemon = start_daemon("--shared", "--store", "off")  # which gives readers no tables
    with h5c.Client(daemon.socket) as first, h5c.Client(daemon.socket) as second:
        check_batch(first, folder / "container.h5")
        check_batch(second, folder / "container.h5", NAMES[:200])
        daemon.ctl("evict", "--all")
        check_batch(second, folder / "container.h5")


def test_a_catalog_takes_a_readable_descriptor_of_that_file(folder, daemon, client):
    path = folder / "container.h5"
    check_batch(client, path)
    with RawClient(daemon.socket) as raw:
        for flags in os.O_PATH, os.O_WRONLY:
            reply = ask_for_catalog(raw, path, flags=flags)
            assert (reply.status, reply.fds) == (rawclient.PERMISSION, [])
        assert ask_for_catalog(raw, folder / "next.h5", claimed=rawclient.stamp(path)).fds == []
        reply = raw.call(rawclient.ASK, rawclient.stamp(path), [], 0, rawclient.context(path),
                         rawclient.WAIT, rawclient.WHOLE, 0, 0)
        assert (reply.status, reply.fds) == (rawclient.PROTOCOL, [])


@pytest.mark.parametrize("name", ["container.h5", "next.h5"])
def test_storage_order_goes_front_to_back(folder, client, name):
    listed = client.names(folder / name, "/", h5c.BY_STORAGE)
    assert sorted(listed) == NAMES
    with h5py.File(folder / name) as file:
        headers = [file.id.links.get_info(member.encode()).u for member in listed]
        offsets = [file[member].id.get_offset() for member in listed]
    assert headers == sorted(headers)
    # libhdf5 puts a few headers into earlier gaps, away from their data.
    assert sum(later < earlier for earlier, later in zip(offsets, offsets[1:])) < N_MEMBERS / 20
