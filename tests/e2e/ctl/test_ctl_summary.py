"""stats says why reads were served or missed, and every tool names the daemon's libhdf5."""

import ctypes
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import harness, oracle


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("summary")
    with h5py.File(folder / "kinds.h5", "w") as file:
        file["plain"] = np.arange(4)
        file.create_dataset("filtered", data=np.arange(40), scaleoffset=0)
        file["reference"] = np.array([file.ref], h5py.ref_dtype)
        file["nan"] = [np.nan]
        odd = h5py.h5t.STD_I32LE.copy()
        odd.set_precision(20)
        h5py.h5d.create(file.id, b"odd", odd, h5py.h5s.create_simple((4,)))
    with h5py.File(folder / "part%d.h5", "w", driver="family", memb_size=2**20) as file:
        file["plain"] = np.arange(4)
    oracle.write(folder / "other.h5", plain=np.arange(4))
    settle(folder)
    return folder


def reasons(daemon, what):
    figures, prefix = daemon.stats(), f"{what}_for_"
    found = {name[len(prefix):]: n for name, n in figures.items() if name.startswith(prefix) and n}
    assert sum(found.values()) == figures[f"{what}_reads"]
    return found


def summary(text):
    return [tuple(re.split("  +", line)) for line in text.partition("\n\n")[0].splitlines()]


@pytest.mark.parametrize("file, name, options, reason", [
    ("kinds.h5", "plain", {"served": True}, "request"),
    ("kinds.h5", "filtered", {}, "filter"),
    ("kinds.h5", "reference", {}, "pointers"),
    ("kinds.h5", "odd", {}, "numbers"),
    ("kinds.h5", "nan", {"dtype": "i4"}, "conversion"),
    ("part%d.h5", "plain", {}, "parts"),
])
def test_why_a_read_was_served(daemon, client, folder, file, name, options, reason):
    client.read(folder / "other.h5", "plain")
    for _ in range(2):
        (client.values if name == "reference" else client.read)(folder / file, name, **options)
    assert reasons(daemon, "served") == {reason: 2}


def test_a_swmr_writer_is_a_reason_for_both(daemon, client, tmp_path):
    with h5py.File(tmp_path / "live.h5", "w", libver="v110") as file:
        file["plain"] = np.arange(4)
        file.swmr_mode = True
        client.read(tmp_path / "live.h5", "plain")
    assert reasons(daemon, "served") == reasons(daemon, "missed") == {"writer": 1}


def test_why_reads_missed(daemon, client, folder, tmp_path):
    client.read(folder / "kinds.h5", "plain")
    daemon.ctl("evict", "--all")
    client.read(folder / "kinds.h5", "plain", served=True)
    client.read(folder / "part%d.h5", "plain")
    client.read(oracle.write(tmp_path / "new.h5", plain=[1]), "plain")
    expected = {"first_use": 1, "closed_file": 1, "parts": 1, "writer": 1}
    assert reasons(daemon, "missed") == expected


def test_stats_leads_with_plain_lines(daemon, client, folder):
    assert ("Hit rate", "nothing has been read yet") in summary(daemon.ctl("stats").stdout)
    client.read(folder / "kinds.h5", "plain", served=True)
    for name in ["plain"] * 7 + ["filtered"] * 2:
        client.read(folder / "kinds.h5", name)
    text = daemon.ctl("stats").stdout
    _, hit_rate, opens, memory, *why = summary(text)
    assert hit_rate == ("Hit rate", "90.0 %: 9 of 10 needed no file to be opened")
    assert opens == ("Opens", "1 by the daemon, and 0 by programs' own libhdf5")
    assert re.fullmatch(r"[\d.]+ MiB of 1\.0 GiB, with 1 file open", memory[1])
    assert why == [
        ("Missed", "1 (10.0 %): the first use of a file, or of a new version of it"),
        ("Served", "2 (20.0 %): a filter that only libhdf5 decodes"),
        ("Served", "1 (10.0 %): the program asked for that"),
    ]
    assert not set(re.findall(r"\w+", text.partition("\n\n")[0])) & set(daemon.stats())


def test_all_name_the_libhdf5_that_is_loaded(daemon, client, folder):
    client.read(folder / "other.h5", "plain")
    maps = Path(f"/proc/{daemon.worker_pids()[0]}/maps").read_text()
    library = re.search(r"/\S*/libhdf5(?!\w*_hl)[^/\s]*\.so\S*", maps)
    if not library:
        pytest.skip("libhdf5 is linked statically")
    numbers = [ctypes.c_uint() for _ in range(3)]
    assert ctypes.CDLL(library[0]).H5get_libversion(*map(ctypes.byref, numbers)) == 0
    version = ".".join(str(number.value) for number in numbers)
    assert daemon.stats()["libhdf5_version"] == version
    assert f"libhdf5: {version})" in daemon.log
    assert f'libhdf5_info{{version="{version}"}} 1' in daemon.ctl("stats", "--prometheus").stdout
    assert f"libhdf5 {version}" in subprocess.check_output([harness.DAEMON, "--version"], text=True)
    for word in "ping", "stats", "--version":
        assert f"libhdf5 {version}" in daemon.ctl(word).stdout
