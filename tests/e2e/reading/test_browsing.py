"""Listings, descriptions and attributes, and tests/compare, which rests on them."""

import itertools
import os
import random

import h5py
import numpy as np
import pytest

from support import comparison, h5c, harness, oracle
from support.h5c import Status
from support.oracle import fails_with

PAGE = 4096
NAMES = [f"n{n}" for n in random.Random(0).sample(range(10**6), 2 * PAGE + 5)]
ODD_NAMES = ["two words", "größe", "测试", "new\nline", "%s", "..", "x" * 3000]
# The three ways in which libhdf5 keeps a large group.
GROUP_STYLES = {
    "symbol table": {},
    "dense": {"libver": "latest"},
    "tracked": {"libver": "latest", "track_order": True},
}


def write_crowd(path, names, **options):
    with h5py.File(path, "w", **options) as file:
        file[names[0]], root = 1, file["/"]
        for name in names[1:]:
            root.id.links.create_hard(name.encode(), root.id, names[0].encode())


def write_tree(path):
    with h5py.File(path, "w", libver="latest") as file:
        for name in ODD_NAMES:
            file[f"odd/{name}"] = file.attrs[name] = len(name)
        odd = file["odd"]
        odd.id.links.create_hard(b"not utf-8 \xff", odd.id, b"%s")
        file["odd/up"], file["type"] = file["/"], np.dtype("f4")
        file["type"].attrs["unit"] = "m"
        file.create_group("empty")
        file["soft"] = h5py.SoftLink("/odd/two words")
        file["far"] = h5py.ExternalLink(path.name, "/odd")
        grid = file.create_dataset("grid", (4, 6), ">i2", chunks=(2, 3), fillvalue=-7)
        grid.attrs["large"] = np.arange(300_000.0).reshape(3, -1)
        tracked = file.create_group("tracked", track_order=True)
        for name in NAMES[:20]:
            tracked.attrs[name] = tracked[name] = name


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    made = tmp_path_factory.mktemp("browsing")
    for style, options in GROUP_STYLES.items():
        write_crowd(made / style, NAMES, **options)
    for name in "full page", "changing":
        write_crowd(made / name, NAMES[: PAGE + (name == "changing")])
    (made / "small").mkdir()
    write_tree(made / "small/tree.h5")
    settle(made)
    return made


@pytest.fixture
def tree(folder):
    return folder / "small/tree.h5"


@pytest.mark.parametrize("style", GROUP_STYLES)
def test_each_order_across_pages(folder, client, style):
    path = folder / style
    assert client.describe(path, "/")["n_links"] == len(NAMES)
    for _ in "cold", "warm":
        assert client.names(path, "/", h5c.BY_NAME) == sorted(NAMES)
        by_creation = NAMES if style == "tracked" else sorted(NAMES)
        assert client.names(path, "/", h5c.BY_CREATION) == by_creation
        assert sorted(client.names(path, "/", h5c.BY_STORAGE)) == sorted(NAMES)


def test_storage_order_goes_front_to_back(tree, client):
    with h5py.File(tree, "r") as file:
        places = {name: h5py.h5o.get_info(item.id).addr for name, item in file["tracked"].items()}
    assert client.names(tree, "tracked", h5c.BY_STORAGE) == sorted(places, key=places.get)


def test_listings_that_end_with_a_page(folder, tree, client):
    assert client.names(folder / "full page", "/") == sorted(NAMES[:PAGE])
    assert client.names(tree, "empty") == client.names(tree, "empty", h5c.ATTRIBUTES) == []


def test_a_change_in_mid_listing_is_an_error(folder, client):
    path = folder / "changing"
    entries = client.entries(path, "/")
    assert len(list(itertools.islice(entries, PAGE))) == PAGE
    with h5py.File(path, "r+") as file:
        file.move(NAMES[0], "a new first name")
    with fails_with(Status.CHANGED, path):
        next(entries)
    assert client.names(path, "/") == sorted(["a new first name", *NAMES[1:][:PAGE]])


def test_entries_tell_links_apart(tree, client):
    entries = {name: rest for name, *rest in client.entries(tree, "/")}
    assert entries["grid"] == [h5c.HARD_LINK, "", ""]
    assert entries["soft"] == [h5c.SOFT_LINK, "/odd/two words", ""]
    assert entries["far"] == [h5c.EXTERNAL_LINK, "/odd", "tree.h5"]


def test_what_a_name_is(tree, client):
    kinds = [client.describe(tree, name)["kind"] for name in ["/", "far", "type", "soft"]]
    assert kinds == [h5c.GROUP, h5c.GROUP, h5c.NAMED_DATATYPE, h5c.DATASET]
    identities = [client.describe(tree, name)["identity"] for name in ["/", "far/up", "odd"]]
    assert identities[0] == identities[1] != identities[2]
    grid = client.describe(tree, "grid")
    assert (grid["type"].number, grid["fill"], grid["chunks"]) == (">i2", -7, (2, 3))


def test_names_of_any_script(tree, client):
    names = [*ODD_NAMES, "up", os.fsdecode(b"not utf-8 \xff")]
    assert client.names(tree, "odd") == sorted(names, key=os.fsencode)
    for name in ODD_NAMES:
        assert client.read(tree, f"odd/{name}") == len(name)
        assert client.read(tree, "/", attribute=name) == len(name)


def test_attributes_of_every_kind_of_object(tree, client):
    assert client.names(tree, "tracked", h5c.ATTRIBUTES) == NAMES[:20]
    assert client.values(tree, "type", attribute="unit").values == [b"m"]
    assert client.describe(tree, "grid", "large")["shape"] == (3, 100_000)
    got = client.read(tree, "grid", attribute="large", dtype="i4", start=[1, 5], stride=[1, 50_000])
    assert got.tolist() == [[100_005, 150_005], [200_005, 250_005]]


def test_what_cannot_be_listed_or_found(tree, client):
    for name in "grid", "absent":
        with fails_with(Status.NO_DATASET, tree, name):
            client.names(tree, name)
    with fails_with(Status.INVALID):
        client.names(tree, "/", order=9)
    for call in client.read, client.describe:
        with fails_with(Status.NO_DATASET, tree, "grid", "absent"):
            call(tree, "grid", attribute="absent")


def test_compare_passes_and_counts(tree):
    result = harness.compare(tree.parent)
    assert result.returncode == 0, result.stdout + result.stderr
    counts = {what: int(n) for n, what in (x.split(None, 1) for x in result.stdout.splitlines())}
    assert (counts["files"], counts["groups"], counts["differences"]) == (1, 4, 0)
    assert counts["datasets"] == counts["attributes"] - 1 == len(ODD_NAMES) + 21


def test_compare_fails_on_a_difference(tmp_path):
    """Every libhdf5 reads an integer that needs more than 64 bits, and we refuse."""
    wide = h5py.h5t.STD_I64LE.copy()
    wide.set_precision(128)
    with h5py.File(tmp_path / "odd.h5", "w") as file:
        dataset = oracle.create(file, "long", wide, (1,))
        dataset.id.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([1e30]))
    result = harness.compare(tmp_path)
    assert result.returncode == 1 and "odd.h5: /long" in result.stdout


def test_the_comparison_notices_wrong_values(tmp_path, client, monkeypatch):
    path = oracle.write(tmp_path / "mine.h5", numbers=[1.0, 0.0], words=["a", "b"])
    other = oracle.write(tmp_path / "other.h5", numbers=[1.0, -0.0], words=["a", "c"])
    request = h5c.request
    monkeypatch.setattr(h5c, "request", lambda _, name, **options: request(other, name, **options))
    found = comparison.Comparison(client)
    found.add_file(path)
    assert sorted(line.split(": ")[1] for line in found.differences) == ["/numbers", "/words"]
