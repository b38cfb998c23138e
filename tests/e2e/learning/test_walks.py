"""A file's metadata in one message, and in more where it does not fit."""

import ctypes
import os

import h5py
import msgpack
import numpy as np
import pytest

from support import h5c, oracle, rawclient
from support.package import h5cclient

from h5cclient._tree import read_tree  # only `package` puts it on the path

N_MANY = 4200  # more than a page of links, and more answers than a browsing walk gives


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("walks")
    with h5py.File(folder / "usual.h5", "w", track_order=True) as file:
        file.attrs["title"] = np.bytes_("usual")
        file.create_dataset("z", data=np.arange(9), chunks=(4,), fillvalue=7).attrs["n"] = [1, 2]
        file.create_group("a").create_dataset("b", (2, 3), "f4").attrs["text"] = "long"
        file["type"] = np.dtype("u2")
    with h5py.File(folder / "links.h5", "w") as file:
        file["group/data"] = [1]
        file["group/up"] = file
        file["dangling"] = h5py.SoftLink("/nothing")
        file["lost"] = h5py.ExternalLink("nothing.h5", "/")
        file["other"] = h5py.ExternalLink("usual.h5", "/a")
        file["soft"] = h5py.SoftLink("/group/data")
    with h5py.File(folder / "soft.h5", "w") as file:
        file.create_dataset("z/data", data=[2], chunks=True).attrs["n"] = 1
        file["alias"] = h5py.SoftLink("/z/data")
    with h5py.File(folder / "huge.h5", "w", libver="latest") as file:
        for i in range(N_MANY):
            group = file.create_group(f"{i:04}")
            group.attrs["i"], group["data"] = i, i
            group["shared"] = file["0000/shared"] if i else group.create_group(None)
        file["0000/shared/data"] = 1
        file["0001"].attrs["large"] = np.arange(200_000)
    settle(folder)
    return folder


@pytest.fixture(autouse=True)
def use_daemon(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)


def names(tree):
    return [item.name for item in tree.datasets], {g.item.name: names(g) for g in tree.groups}


def test_one_message_tells_all_and_where_few_chunks_are(folder, daemon):
    path = folder / "usual.h5"
    root, has_dangling_link = read_tree(bytes(path))
    assert h5cclient.File(path)["z"][...].tolist() == list(range(9))
    figures = daemon.stats()
    assert figures["layout_misses"] + figures["layout_hits"] == 1
    assert not has_dangling_link
    assert names(root) == (["z"], {"a": (["b"], {})})
    assert root.item.attributes == {"title": b"usual"}
    assert [(item.name, item.type) for item in root.types] == [("type", np.dtype("u2"))]
    (z,), (b,) = root.datasets, root.groups[0].datasets
    assert (z.shape, z.chunk_shape, z.fill) == ((9,), (4,), np.int64(7).tobytes())
    assert z.attributes == {"n": (np.dtype("i8"), (2,), np.array([1, 2]).tobytes())}
    assert b.attributes["text"][1:] == ((), (b"long",))


def test_spare_slashes_cost_no_message(folder, daemon):
    read_tree(bytes(path := folder / "usual.h5"))
    file = h5cclient.File(path)
    assert list(file["a/"]) == ["b"] and file["//a//b/"].attrs["text"] == "long"
    assert daemon.stats()["layout_misses"] == 1


def test_links_are_followed_unless_they_dangle_or_loop(folder):
    root, has_dangling_link = read_tree(bytes(folder / "links.h5"))
    assert has_dangling_link
    assert [group.item.name for group in root.groups if group.item.is_elsewhere] == ["other"]
    assert names(root) == (["soft"], {"group": (["data"], {}), "other": (["b"], {})})


def test_it_tells_of_soft_links_and_their_targets(folder, daemon):
    read_tree(bytes(path := folder / "soft.h5"))
    file = h5cclient.File(path)
    assert file.get("alias", getlink=True).path == "/z/data"
    assert dict(file["alias"].attrs) == {"n": 1} and file["alias"][...].tolist() == [2]
    assert daemon.stats()["layout_misses"] == 1


def test_what_does_not_fit_is_asked_for(folder, daemon):
    root = read_tree(bytes(folder / "huge.h5")).root
    found = [np.frombuffer(group.item.attributes["i"][2], "i8")[0] for group in root.groups]
    assert found == list(range(N_MANY))
    assert root.groups[1].item.attributes["large"][2] == np.arange(200_000).tobytes()


def test_a_file_that_was_just_written_is_walked_anew(tmp_path):
    for name in "old", "new":
        with h5py.File(tmp_path / "live.h5", "w") as file:
            file[name] = 1
        assert names(read_tree(bytes(tmp_path / "live.h5")).root) == ([name], {})


def test_failures_name_the_file(tmp_path):
    (tmp_path / "text").write_text("no signature" * 100)
    with pytest.raises(OSError, match="text.*no HDF5 signature"):
        read_tree(bytes(tmp_path / "text"))


@pytest.mark.parametrize("name", ["usual.h5", "links.h5", "soft.h5"])
def test_a_walk_gives_what_single_questions_do(folder, daemon, start_daemon, name):
    with rawclient.RawClient(daemon.socket) as raw:
        question = rawclient.walk(most_answers=1000)
        catalog = raw.ask(folder / name, question, catalog=rawclient.LIKELY).values[3][1]
    answers = {question: rest for question, *rest in rawclient.catalog_items(catalog)}
    assert len(answers) > 20
    with rawclient.RawClient(start_daemon().socket) as raw:
        for question, answer in answers.items():
            assert raw.ask(folder / name, question).values[1] == [answer], msgpack.unpackb(question)


@pytest.mark.parametrize("flags, kinds", [
    (rawclient.LAYOUTS, {0}), (rawclient.CHUNKS, {1}), (rawclient.LISTINGS, {4}),
    (rawclient.HEADERS, {8}), (rawclient.NATIVE_LISTINGS, {4}), (rawclient.ATTRIBUTES, {0, 4})])
def test_a_walk_gives_only_what_is_wanted(folder, daemon, flags, kinds):
    with rawclient.RawClient(daemon.socket) as raw:
        question = rawclient.walk(flags=flags | rawclient.BELOW)
        catalog = raw.ask(folder / "usual.h5", question, catalog=rawclient.LIKELY).values[3][1]
    assert {msgpack.unpackb(item[0])[0] for item in rawclient.catalog_items(catalog)} == kinds


def test_warming_leaves_nothing_to_ask_in_a_large_file(folder, daemon):
    assert f" {N_MANY + 1} datasets" in daemon.ctl("warm", folder / "huge.h5").stdout
    n_misses = daemon.stats()["layout_misses"]
    with rawclient.RawClient(daemon.socket) as raw:
        for order in 0, 1:
            raw.ask(folder / "huge.h5", msgpack.packb([4, b"", order, 1]))
    file = h5cclient.File(folder / "huge.h5")
    for i in range(0, N_MANY, 50):
        assert dict(file[f"{i:04}"].attrs) == {"i": i} and file[f"{i:04}/data"][()] == i
    assert len(file["0001"].attrs["large"]) == 200_000
    assert daemon.stats()["layout_misses"] == n_misses


def test_a_walk_after_a_cached_question_is_left_out(folder, daemon):
    with rawclient.RawClient(daemon.socket) as raw:
        raw.ask(folder / "usual.h5", rawclient.describe("z"))
        reply = raw.ask(folder / "usual.h5", rawclient.describe("z"), rawclient.walk())
    assert reply.values[0] == rawclient.KNOWN and reply.values[1][1] == [rawclient.OK, b""]


def test_warming_covers_large_attributes_and_dangling_links(tmp_path, settle, daemon):
    with h5py.File(path := tmp_path / "a.h5", "w", libver="latest") as file:
        file["dangling"] = h5py.SoftLink("/nothing")
        for owner in file, file.create_group("g"):
            owner.attrs.update({f"a/{i}": np.full(5000 * (1 + i % 2), i) for i in range(20)})
    settle(path)
    daemon.ctl("warm", path)
    n_misses, file = daemon.stats()["layout_misses"], h5cclient.File(path)
    assert file.get("dangling") is None and file.get("dangling", getlink=True).path == "/nothing"
    assert all(file[name].attrs[f"a/{i}"][-1] == i for name in "/g" for i in range(20))
    assert daemon.stats()["layout_misses"] == n_misses


def test_a_walk_reads_no_large_attribute(folder, daemon):
    with rawclient.RawClient(daemon.socket) as raw:
        question = rawclient.walk("0001", rawclient.ATTRIBUTES, most_answers=100)
        catalog = raw.ask(folder / "huge.h5", question, catalog=rawclient.LIKELY).values[3][1]
    asked = [msgpack.unpackb(item[0]) for item in rawclient.catalog_items(catalog)]
    assert [question[2] for question in asked if question[0] == 0] == [b"i"]


def test_warming_ends_in_a_loop_whose_count_of_names_is_wrong(tmp_path, settle, daemon):
    with h5py.File(path := tmp_path / "loop.h5", "w") as file:
        group = file.create_group("g")
        for i in range(30):
            group.create_dataset(str(i), (4096,), "i1", chunks=1)[0] = 1  # 64 KiB of addresses
        group["y"] = group["z"] = group
        address = h5py.h5o.get_info(group.id).addr
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), b"\1", address + 4)
    settle(path)
    assert "Warmed 1 file" in daemon.ctl("warm", path).stdout
    assert daemon.stats()["layout_misses"] < 500


def test_a_short_listing_outlasts_its_file(tmp_path, client):
    path = oracle.write(tmp_path / "a.h5", x=[1])
    listing, entry = ctypes.c_void_p(), ctypes.POINTER(h5c.Entry)()
    library = h5c.library()
    h5c.check(library.h5c_list(client.handle, bytes(path), b"/", h5c.BY_NAME,
                               ctypes.byref(listing)))
    path.unlink()
    h5c.check(library.h5c_list_next(listing, ctypes.byref(entry)))
    assert entry.contents.name == b"x"
    library.h5c_listing_free(listing)
