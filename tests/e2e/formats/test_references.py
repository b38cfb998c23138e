"""References that are followed by address, from C and from Python."""

import ctypes
import os
import pickle
import shutil

import h5py
import numpy as np
import pytest

from support import h5c, oracle
from support.h5c import Status
from support.oracle import fails_with
from support.package import h5cclient
from test_heap import create_file

BY_ADDRESS = 64
FORMATS = [("earliest", 8, 8, 0), ("latest", 8, 8, 512), ("earliest", 8, 4, 512)]
PATHS = ["/cells/0", "/cells/1", "/cells", "/", "/type", None, ""]


def write(file):
    cells = [file.create_dataset(f"cells/{n}", data=np.arange(6) + n, chunks=2) for n in range(2)]
    cells[0].attrs["unit"] = "m"
    file["type"], file["cells/up"] = np.dtype("i2"), h5py.SoftLink("/cells/1")
    file["cells/away"] = h5py.ExternalLink("0.h5", "/refs")
    nameless = file.create_dataset(None, data=7)
    oracle.call("H5Oincr_refcount", nameless.id)
    refs = [file[path].ref for path in PATHS[:5]] + [h5py.Reference(), nameless.ref]
    file["refs"] = np.array(refs, h5py.ref_dtype)
    file.create_dataset("packed", data=file["refs"][...], chunks=(3,), compression="gzip")
    record = np.dtype([("text", h5py.string_dtype()), ("to", h5py.ref_dtype)])
    file["records"] = np.array([("first", refs[0])], record)
    file["regions"] = np.array([cells[1].regionref[2:4]], h5py.regionref_dtype)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("references")
    for number, settings in enumerate(FORMATS):
        with create_file(folder / f"{number}.h5", *settings) as file:
            write(file)
    with create_file(folder / "short.h5", "earliest", 4, 4, 512) as file:
        write(file)
    for name in "stale", "stale in python":
        shutil.copy(folder / "0.h5", folder / f"{name}.h5")
    settle(folder)
    return folder


@pytest.fixture(autouse=True)
def use_daemon(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)


def names_of(client, path, dataset="refs", **options):
    got = client.values(path, dataset, flags=BY_ADDRESS, **options)
    return [reference and reference.path for reference in got.values], got.served


def find_path(client, path, name):
    found = ctypes.c_char_p()
    arguments = os.fsencode(path), os.fsencode(name), ctypes.byref(found)
    h5c.check(h5c.library().h5c_find_path(client.handle, *arguments))
    text = os.fsdecode(found.value)
    ctypes.CDLL(None).free(found)
    return text


@pytest.mark.parametrize("number", range(len(FORMATS)), ids=map(str, FORMATS))
def test_address_names_lead_where_paths_do(folder, client, number):
    path = folder / f"{number}.h5"
    names, served = names_of(client, path)
    assert not served and names_of(client, path, "packed") == (names, False)
    assert names_of(client, path, served=True) == (names, True)
    assert [name and find_path(client, path, name) for name in names] == PATHS
    for name, usual in zip(names, PATHS[:5]):
        assert name != usual
        assert client.describe(path, name)["identity"] == client.describe(path, usual)["identity"]
    for served in False, True:
        assert client.read(path, names[1], served=served).tolist() == [1, 2, 3, 4, 5, 6]
    assert client.read(path, names[6]) == 7
    assert client.values(path, names[0], attribute="unit").values == [b"m"]
    assert client.values(path, "records", flags=BY_ADDRESS).values[0][1].path == names[0]
    assert [each and each.path for each in client.values(path, "refs").values] == PATHS


def test_short_addresses_are_served(folder, client):
    """libhdf5 1.14 and 2.2 make room for only the first half of them, and lose the rest."""
    path = folder / "short.h5"
    names, served = names_of(client, path)
    with h5py.File(path) as file:
        expected = [file[ref].name if ref else None for ref in file["refs"][...][:3]]
    assert served and [name and find_path(client, path, name) for name in names[:3]] == expected
    assert client.read(path, names[0]).tolist() == [0, 1, 2, 3, 4, 5]


def test_paths_below_an_address(folder, client):
    path = folder / "1.h5"
    group = names_of(client, path)[0][2]
    assert client.names(path, group) == ["0", "1", "away", "up"]
    assert client.read(path, f"{group}/up")[0] == 1
    assert find_path(client, path, f"{group}/0") == "/cells/0"
    # An address in the other file would mean nothing in this one.
    assert names_of(client, path, f"{group}/away")[0] == PATHS
    with fails_with(Status.NO_DATASET, "nothing in the file"):
        client.read(path, f"{group}/absent")
    with fails_with(Status.NO_DATASET, "group"):
        client.read(path, group)


def test_made_up_addresses_name_nothing(folder, daemon, client):
    path = folder / "0.h5"
    names = names_of(client, path)[0]
    start, address = names[0].split(":")
    heap = path.read_bytes().index(b"GCOL")
    for made_up in 0, 1, int(address, 16) + 1, heap, path.stat().st_size, 2**64 - 1:
        with fails_with(Status.NO_DATASET, "no object"):
            client.describe(path, f"{start}:{made_up:016x}")
    for malformed in start, f"{start}:", names[0] + "0", names[0] + "x", names[0][:-1]:
        with fails_with(Status.NO_DATASET, "nothing in the file"):
            client.describe(path, malformed)
    assert client.read(path, names[0])[5] == 5 and daemon.stats()["worker_restarts"] == 0


def test_an_address_holds_for_one_version_of_one_file(folder, client):
    path = folder / "stale.h5"
    name = names_of(client, path)[0][0]
    assert client.read(path, name)[0] == 0
    with fails_with(Status.NO_DATASET, "another file"):
        client.read(folder / "0.h5", name)
    with h5py.File(path, "a") as file:
        file["cells/0"][0] = 9
    with fails_with(Status.NO_DATASET, "read it again"):
        client.read(path, name)
    assert names_of(client, path)[0] == PATHS  # the stamp of a live file proves nothing


def test_python_follows_by_address_and_names_on_demand(folder, daemon):
    file = h5cclient.File(folder / "1.h5")
    refs = file["refs"][...]
    assert file[refs[1]][...].tolist() == [1, 2, 3, 4, 5, 6] and file[refs[6]][()] == 7
    assert daemon.stats()["served_reads"] == 0
    assert [ref.path for ref in refs] == [path and path.encode() for path in PATHS[:6]] + [b""]
    with h5py.File(file.filename) as theirs:
        assert [file[ref].name for ref in refs if ref] == [
            theirs[ref].name for ref in theirs["refs"] if ref
        ]
    group, visited = file[refs[2]], []
    group.visit(visited.append)
    assert visited == ["0", "1"] and "up" in group and "absent" not in group
    assert (group["0"].name, group["0"].parent, group.parent) == ("/cells/0", group, file)
    assert group.get("up", getlink=True) == h5cclient.SoftLink("/cells/1")
    assert group["/type"] == file[refs[4]] and group["away"].name == "/refs"
    assert refs[0] == file["cells/0"].ref != refs[1] and len({refs[0], file["cells/0"].ref}) == 1
    assert "anonymous" in repr(file[refs[6]]) and '"0"' in repr(file[refs[0]])
    assert file[pickle.loads(pickle.dumps(refs[1]))] == pickle.loads(pickle.dumps(file[refs[1]]))
    region = file["regions"][0]
    assert file[region][region].tolist() == file["cells/1"][region].tolist() == [3, 4]
    assert file[h5cclient.read_many([(file.filename, "refs", 1)])[0]][0] == 1


def test_python_refuses_a_stale_reference(folder):
    file = h5cclient.File(folder / "stale in python.h5")
    ref = file["refs"][0]
    cell = file[ref]
    oracle.write(file.filename, other=np.arange(6))
    for follow in file.__getitem__, file.get:
        with pytest.raises(ValueError, match="read it again"):
            follow(ref)
    with pytest.raises(KeyError, match="read it again"):
        cell[...]
