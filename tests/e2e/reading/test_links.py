"""Soft and external links, and where the files that a file names are looked for."""

import os

import h5py
import pytest
from h5py import ExternalLink, SoftLink

from support import h5c, oracle
from support.h5c import Status
from support.oracle import fails_with

MOST_HOPS = 16


@pytest.fixture
def main(tmp_path):
    (tmp_path / "sub").mkdir()
    oracle.write(tmp_path / "sub/last.h5", value=3, back=ExternalLink("../main.h5", "/group"))
    middle = {"group/value": 2, "onward": ExternalLink("last.h5", "/"), "soft": SoftLink("group")}
    oracle.write(tmp_path / "sub/middle é.h5", **middle)
    with h5py.File(tmp_path / "sub/last.h5", "r+") as file:
        file.attrs["where"] = "last"
    return oracle.write(
        tmp_path / "main.h5",
        **{"group/value": 1, "group/sibling": SoftLink("value"), "group/root": SoftLink("/")},
        soft=SoftLink("/group"),
        far=ExternalLink("sub/middle é.h5", "/"),
        soft_to_far=SoftLink("/far/soft"),
        ping=SoftLink("pong"),
        pong=SoftLink("ping"),
        loop=ExternalLink("main.h5", "loop"),
        dangling=SoftLink("/nowhere"),
        no_file=ExternalLink("absent.h5", "/value"),
        no_object=ExternalLink("sub/last.h5", "/nowhere"),
    )


def test_links_anywhere_in_a_path(main, client):
    names = ["soft/sibling", "group/root/soft/value", "far/group/value", "soft_to_far/value"]
    names += ["far/onward/value", "/far//./onward/back/sibling"]
    names += ["far/onward/back/root/far/soft/value"]
    with h5py.File(main, "r") as file:
        expected = [file[name][()] for name in names]
    assert [client.read(main, name) for name in names] == expected == [1, 1, 2, 2, 3, 1, 2]


def test_browsing_follows_links(main, client):
    assert client.names(main, "far/onward") == ["back", "value"]
    assert client.values(main, "far/onward", attribute="where").values == [b"last"]
    found = client.describe(main, "far/onward/value")
    assert os.path.samefile(found["file"], main.parent / "sub/last.h5")
    assert found["identity"] == client.describe(found["file"], found["name"])["identity"]


def test_cycles_end_and_dangling_links_are_named(main, client):
    for name, status, *causes in [
        ("ping", Status.NO_DATASET),
        ("loop", Status.NO_DATASET, "loop"),
        ("dangling", Status.NO_DATASET),
        ("no_file", Status.NO_FILE, "absent.h5"),
        ("no_object", Status.NO_DATASET, "last.h5", "nowhere"),
    ]:
        for call in client.read, client.describe, client.names:
            with fails_with(status, main, name, *causes):
                call(main, name)


def test_a_chain_may_be_as_long_as_libhdf5_allows(tmp_path, client):
    oracle.write(tmp_path / "0.h5", value=7)
    for n in range(MOST_HOPS + 1):
        oracle.write(tmp_path / f"{n + 1}.h5", value=ExternalLink(f"{n}.h5", "value"))
    with h5py.File(tmp_path / f"{MOST_HOPS}.h5", "r") as file:
        assert client.read(file.filename, "value") == file["value"][()]
    with fails_with(Status.NO_DATASET, MOST_HOPS):
        client.read(tmp_path / f"{MOST_HOPS + 1}.h5", "value")


def write_pointer(path, variable, target):
    if variable == "HDF5_EXT_PREFIX":
        return oracle.write(path, value=ExternalLink(str(target), "value"))
    layout = h5py.VirtualLayout((1,), "i8")
    layout[:] = h5py.VirtualSource(str(target), "value", (1,))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("value", layout)
    return path


both_pointers = pytest.mark.parametrize("variable", ["HDF5_EXT_PREFIX", "HDF5_VDS_PREFIX"])


@both_pointers
def test_the_search_order_in_the_readers_setting(variable, tmp_path, start_daemon, monkeypatch):
    order = ["absolute", "prefix 1", "prefix 2", "parent", "working", "behind symlink"]
    for n, place in enumerate([*order, "daemon's"]):
        (tmp_path / place).mkdir()
        oracle.write(tmp_path / place / "target.h5", value=[n])
    real = tmp_path / "behind symlink/main.h5"
    path = tmp_path / "parent/main.h5"
    path.symlink_to(write_pointer(real, variable, tmp_path / "absolute/target.h5"))
    decoy = tmp_path / "daemon's"
    daemon = start_daemon(cwd=decoy, env={**os.environ, variable: str(decoy)})
    monkeypatch.setenv(variable, f"{tmp_path}/none::{tmp_path}/prefix 1:../prefix 2/")
    monkeypatch.chdir(tmp_path / "working")
    with h5c.Client(daemon.socket) as client:
        for n, place in enumerate(order):
            with h5py.File(path, "r") as file:
                assert client.read(path, "value")[0] == file["value"][0] == n, place
            # What is not HDF5 ends the search, as in libhdf5 1.14.6. In 1.10 it is passed over.
            (tmp_path / place / "target.h5").write_text("text")
            with fails_with(Status.NOT_HDF5, "target.h5" if place == "working" else place):
                client.read(path, "value")
            (tmp_path / place / "target.h5").unlink()
        with fails_with(Status.NO_FILE, "target.h5"):
            client.read(path, "value")
        oracle.write(tmp_path / "working/target.h5", value=[99])
        assert client.read(path, "value")[0] == 99


@pytest.mark.parametrize("prefix", ["${ORIGIN}/12:00", "{}/12:00"])
def test_the_whole_virtual_prefix_is_tried_as_one_folder(tmp_path, client, monkeypatch, prefix):
    (tmp_path / "12:00").mkdir()
    oracle.write(tmp_path / "12:00/target.h5", value=[1])
    oracle.write(tmp_path / "target.h5", value=[2])
    path = write_pointer(tmp_path / "main.h5", "HDF5_VDS_PREFIX", "target.h5")
    monkeypatch.setenv("HDF5_VDS_PREFIX", prefix.replace("{}", str(tmp_path)))
    assert client.read(path, "value").tolist() == oracle.read_afresh(path, "value") == [1]


def test_targets_are_stamped_like_the_main_file(tmp_path, daemon, client, settle):
    """The same name in every file shows it if a target is mistaken for its parent."""
    target = oracle.write(tmp_path / "target.h5", value=[1])
    variables = "HDF5_EXT_PREFIX", "HDF5_VDS_PREFIX"
    paths = [write_pointer(tmp_path / variable, variable, "target.h5") for variable in variables]
    settle(tmp_path)

    def read_both():
        return [client.read(path, "value")[0] for path in paths]

    assert read_both() == read_both() == [1, 1]
    assert daemon.stats()["file_misses"] == 3
    with h5py.File(target, "r+") as file:
        file["value"][0] = 2
    assert read_both() == [2, 2]
    oracle.write(tmp_path / "new.h5", padding=[0] * 99, value=[3]).rename(target)
    assert read_both() == [3, 3]
    target.unlink()
    for path in paths:
        with fails_with(Status.NO_FILE, path, "target.h5"):
            client.read(path, "value")
