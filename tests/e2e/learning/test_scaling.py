"""Learning costs what the job needs. These count bytes, opens and messages, and never time."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

from support import harness
from support.package import h5cclient

N_LINKS = 40_000
N_ATTRIBUTES = 3000


def link_name(number):
    return f"a name that takes some room in the heap {number:06}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("scaling")
    with h5py.File(folder / "flat.h5", "w") as file:
        group, space = file.create_group("g").id, h5py.h5s.create_simple((1,))
        for number in range(N_LINKS):
            h5py.h5d.create(group, link_name(number).encode(), h5py.h5t.NATIVE_INT8, space)
        file["g/dangling"] = h5py.SoftLink("/nothing")
    with h5py.File(folder / "attributes.h5", "w", libver="latest") as file:
        file.attrs.update({f"a{number}": number for number in range(N_ATTRIBUTES)})
    for number in range(24):
        with h5py.File(folder / f"image{number}.h5", "w") as file:
            file.create_dataset("image", data=np.full((40, 40), number), chunks=(2, 2))
    settle(folder)
    return folder


@pytest.fixture(autouse=True)
def use_daemon(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)


def bytes_read(daemon):
    """By it and its workers, past and present."""
    pids = daemon.pid, *daemon.worker_pids()
    return sum(int(harness.read_proc(pid, "io").split()[1]) for pid in pids)


def n_questions(daemon):
    figures = daemon.stats()
    return figures["layout_hits"] + figures["layout_misses"]


def test_warming_reads_a_large_group_only_a_few_times(folder, start_daemon, unsanitized):
    daemon = start_daemon("--memory", "96M", "--store", "off", "--workers", 1)
    assert f"{N_LINKS} datasets" in daemon.ctl("warm", folder / "flat.h5").stdout
    assert daemon.stats()["layout_evictions"] > 0 and n_questions(daemon) < 1.1 * N_LINKS
    assert bytes_read(daemon) < 16 * os.path.getsize(folder / "flat.h5")


def test_one_link_of_a_large_group_takes_no_listing(folder, daemon):
    group = h5cclient.File(folder / "flat.h5")["g"]
    assert "absent" not in group and "dangling" in group and link_name(7) in group
    assert group.get("absent", getlink=True) is None
    assert group.get("dangling", getlink=True).path == "/nothing"
    assert isinstance(group.get(link_name(9), getlink=True), h5cclient.HardLink)
    assert daemon.stats()["layout_bytes"] < 20_000  # a page of the listing has 200,000


PATCHED_ATTRIBUTES = """
import sys, h5py, h5cclient
from h5cclient import _core
listings, entries = [], _core.entries
_core.entries = lambda *arguments: listings.append(arguments) or entries(*arguments)
with h5py.File(sys.argv[1]) as file:
    assert all(file.attrs[f"a{n}"] == n and f"b{n}" not in file.attrs for n in range(%d))
print(len(listings))
""" % N_ATTRIBUTES


def test_many_attributes_are_listed_once_and_come_together(folder, daemon, tmp_path):
    (tmp_path / "job.py").write_text(PATCHED_ATTRIBUTES)
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(h5cclient.__path__[0])}
    assert subprocess.check_output(
        [sys.executable, "-m", "h5cclient", tmp_path / "job.py", folder / "attributes.h5"],
        env=environment) == b"1\n"
    assert 0 < n_questions(daemon) < 30


def test_a_prefetched_file_is_opened_once(folder, start_daemon, monkeypatch):
    daemon = start_daemon("--max-files", 2, "--workers", 1)
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    paths = sorted(folder.glob("image*.h5"), key=lambda path: int(path.stem[5:]))
    h5cclient.prefetch(paths, "image")
    harness.wait_until(lambda: daemon.stats()["file_misses"] >= len(paths), "all is prefetched")
    for number, path in enumerate(paths):
        assert (h5cclient.File(path)["image"][...] == number).all()
    assert daemon.stats()["file_misses"] == len(paths)


def cached_bytes_after(paths, read):
    """How much of the files `read` brings into the page cache."""
    for path in paths:
        with open(path) as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    read()
    sizes = subprocess.check_output(["fincore", "--bytes", "--noheadings", "-o", "RES", *paths])
    return sum(map(int, sizes.split()))


def test_looking_ahead_in_vain_at_most_doubles_what_is_read(tmp_path, daemon, settle):
    paths = [tmp_path / f"{number}.h5" for number in range(150)]
    with h5py.File(paths[0], "w") as file:
        for index in range(101):
            file[f"d{index}"] = np.full(1024, index, "f4")
    for path in paths[1:]:
        path.write_bytes(paths[0].read_bytes())
    settle(tmp_path)
    if cached_bytes_after(paths, lambda: None):
        pytest.skip("this file system keeps files in memory")

    def read_with(open_file):
        for path in paths:
            with open_file(path) as file:
                assert file["d50"][0] == 50

    needed = cached_bytes_after(paths, lambda: read_with(h5py.File))
    assert cached_bytes_after(paths, lambda: read_with(h5cclient.File)) <= 2 * needed
