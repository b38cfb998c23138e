"""A file's metadata in one message, and in more where it does not fit."""


import h5py
import msgpack
import numpy as np
import pytest

from support import rawclient
from support.package import h5cclient

from h5cclient._survey import survey  # only `package` puts it on the path

N_MANY = 4200  # more than a page of links, and more answers than a bundle holds


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("bundle")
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
            file.create_group(f"{i:04}").attrs["i"] = i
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
    root, has_dangling_link = survey(bytes(path))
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
    survey(bytes(path := folder / "usual.h5"))
    file = h5cclient.File(path)
    assert list(file["a/"]) == ["b"] and file["//a//b/"].attrs["text"] == "long"
    assert daemon.stats()["layout_misses"] == 1


def test_links_are_followed_unless_they_dangle_or_loop(folder):
    root, has_dangling_link = survey(bytes(folder / "links.h5"))
    assert has_dangling_link
    assert [group.item.name for group in root.groups if group.item.is_elsewhere] == ["other"]
    assert names(root) == (["soft"], {"group": (["data"], {}), "other": (["b"], {})})


def test_it_tells_of_soft_links_and_their_targets(folder, daemon):
    survey(bytes(path := folder / "soft.h5"))
    file = h5cclient.File(path)
    assert file.get("alias", getlink=True).path == "/z/data"
    assert dict(file["alias"].attrs) == {"n": 1} and file["alias"][...].tolist() == [2]
    assert daemon.stats()["layout_misses"] == 1


def test_what_does_not_fit_is_asked_for(folder, daemon):
    with rawclient.RawClient(daemon.socket) as raw:
        few, all_that_fit = (
            len(raw.ask(folder / "huge.h5", msgpack.packb([7, b"", most])).values[1][0][1])
            for most in (1, 0))
    assert 0 < few < 1000 < all_that_fit < 1.25 * 2**20
    root = survey(bytes(folder / "huge.h5")).root
    found = [np.frombuffer(group.item.attributes["i"][2], "i8")[0] for group in root.groups]
    assert found == list(range(N_MANY))
    assert root.groups[1].item.attributes["large"][2] == np.arange(200_000).tobytes()


def test_a_file_that_was_just_written_is_surveyed_anew(tmp_path):
    for name in "old", "new":
        with h5py.File(tmp_path / "live.h5", "w") as file:
            file[name] = 1
        assert names(survey(bytes(tmp_path / "live.h5")).root) == ([name], {})


def test_failures_name_the_file(tmp_path):
    (tmp_path / "text").write_text("no signature" * 100)
    with pytest.raises(OSError, match="text.*no HDF5 signature"):
        survey(bytes(tmp_path / "text"))
