"""h5cctl warm and evict."""

import json
import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest

from support import harness, numbered_files, oracle
from support.terminal import Terminal

ODD_NAMES = ["plain.h5", "two words.h5", "größe.h5"]


@pytest.fixture(scope="module")
def data(tmp_path_factory, settle):
    root = tmp_path_factory.mktemp("warm")
    for name in "tree/deep", "listed", "many", "a", "ab", "from", "to", "gone", "linked":
        (root / name).mkdir(parents=True)
    with h5py.File(root / "tree/deep/nested.dat", "w") as file:
        file.create_dataset("g/h/chunked", data=np.arange(600), chunks=(1,))
        file["g/plain"] = [1, 2]
        file["g/h/cycle"] = file["g"]
        file["soft"] = h5py.SoftLink("/g/plain")
        file["dangling"] = h5py.SoftLink("/nothing")
        file["outside"] = h5py.ExternalLink("missing.h5", "/x")
    (root / "tree/notes.h5").write_text("not HDF5\n" * 200)
    (root / "tree/empty").touch()
    (root / "tree/loop").symlink_to(".")
    (root / "tree/link").symlink_to("../a/x.h5")
    os.mkfifo(root / "tree/pipe")
    for name in *ODD_NAMES, ' "odd" ':
        oracle.write(root / "listed" / name, x=1)
    for name in "a/x", "a/y", "ab/x", "from/x", "gone/x", "from/linked":
        oracle.write(root / f"{name}.h5", x=np.arange(5))
    os.link(root / "from/linked.h5", root / "linked/x.h5")
    numbered_files.make(root / "many", 1200)
    (root / "many/template").unlink()
    settle(root)
    return root


def run_json(daemon, *words, **options):
    return json.loads(daemon.ctl(*words, "--json", **options).stdout)


def known(daemon):
    return [file["path"] for file in run_json(daemon, "files", "--all")]


def test_reads_after_warming_need_no_worker(daemon, client, data):
    outcome = run_json(daemon, "warm", data / "tree")
    assert [outcome[key] for key in ("files", "datasets", "passed_over", "failed")] == [2, 3, 2, 0]
    before = daemon.stats()
    assert (before["open_files"], before["reads"]) == (2, 0)
    path = data / "tree/deep/nested.dat"
    for name in "/g/h/chunked", "g/h/chunked":
        assert client.read(path, name).tolist() == list(range(600))
    assert client.read(path, "soft").tolist() == [1, 2]
    after = daemon.stats()
    assert (after["layout_misses"], after["hit_rate"]) == (before["layout_misses"], 1)


def test_named_files_that_fail_are_errors(daemon, data):
    bad = [str(data / "tree/notes.h5"), str(data / "missing\x1b.h5"), str(data / "tree/pipe")]
    result = daemon.ctl("warm", "--json", *bad, data / "a/x.h5", check=False)
    outcome = json.loads(result.stdout)
    assert (result.returncode, outcome["files"], outcome["failed"]) == (1, 1, 3)
    assert [error["path"] for error in outcome["errors"]] == bad
    assert "not an HDF5 file" in result.stderr and "\x1b" not in result.stderr


def test_a_growing_log_is_passed_over(daemon, tmp_path):
    with open(tmp_path / "job.log", "w") as log:
        logger = subprocess.Popen(["sh", "-c", "while echo working; do :; done"], stdout=log)
    try:
        totals = json.loads(daemon.ctl("warm", "--json", tmp_path).stdout)
    finally:
        logger.kill()
        logger.wait()
    assert (totals["passed_over"], totals["failed"]) == (1, 0)


def test_a_new_file_is_left_to_settle(daemon, client, tmp_path):
    path = oracle.write(tmp_path / "new.h5", x=3)
    assert daemon.ctl("warm", path).stdout.startswith("Warmed 1 file with 1 dataset in ")
    misses = daemon.stats()["layout_misses"]
    assert client.read(path, "x") == 3 and daemon.stats()["layout_misses"] == misses


@pytest.mark.parametrize("line, separator, encoding", [
    ("{}", "\n", "utf-8"), ("{}", "\r\n", "utf-8-sig"), ("{}", "\r", "utf-8"),
    ("{}\r\n", "", "utf-16"), ("\ufeff{}", "\n", "utf-16-be"), (" {} \t\u00a0", "\n \n\n", "utf-8"),
    ('"{}" ', "\n# a remark\n", "utf-8"), ("'~/{}'", "\n", "utf-8"), ("~/{}", "\n", "utf-8"),
])
def test_lists_as_people_save_them(daemon, data, tmp_path, line, separator, encoding):
    listing = tmp_path / "list.txt"
    listing.write_bytes(separator.join(map(line.format, ODD_NAMES)).encode(encoding))
    folder = data / "listed"
    daemon.ctl("warm", "--list", listing, cwd=tmp_path if "~" in line else folder,
               env={**os.environ, "HOME": str(folder)})
    assert known(daemon) == sorted(str(folder / name) for name in ODD_NAMES)


def test_lists_on_standard_input(daemon, data):
    options = {"cwd": data / "listed"}
    assert run_json(daemon, "warm", "-", input=' "odd" \n', **options)["files"] == 1
    assert run_json(daemon, "warm", "-0", "-", input="plain.h5\0../a\0", **options)["files"] == 3
    assert "no files" in daemon.ctl("warm", "-", input="").stderr
    result = daemon.ctl("warm", "-", input="plain.h5\0", check=False, **options)
    assert result.returncode == 1 and "--null" in result.stderr


def test_progress_shows_only_on_a_terminal(daemon, data):
    with Terminal("warm", data / "a", H5C_SOCKET=daemon.socket) as terminal:
        assert terminal.wait() == 0
        assert b" of 2 files" in terminal.output and b"\r\x1b[KWarmed 2 files" in terminal.output
    assert daemon.ctl("warm", data / "a").stderr == ""


def test_many_files_in_and_out(start_daemon, data):
    daemon = start_daemon("--max-files", 100)
    assert run_json(daemon, "warm", data / "many")["datasets"] == 3600
    assert len(set(known(daemon))) == 1200
    assert run_json(daemon, "evict", data / "many")["evicted"] == 1200
    assert (known(daemon), daemon.open_files()) == ([], [])


def test_evict_takes_only_what_is_named(daemon, data):
    daemon.ctl("warm", data / "a", data / "ab")
    assert run_json(daemon, "evict", data / "tree/link") == dict(evicted=1, closed=1, holders=[])
    assert known(daemon) == [str(data / "a/y.h5"), str(data / "ab/x.h5")]
    assert daemon.ctl("evict", "../a/", cwd=data / "ab").stdout == "Evicted 1 file (1 open).\n"
    assert set(daemon.open_files()) == {str(data / "ab/x.h5")}
    daemon.ctl("evict", "--all")
    assert (known(daemon), daemon.open_files()) == ([], [])


def test_evict_finds_files_that_came_by_another_name(daemon, data):
    daemon.ctl("warm", data / "from", data / "a/x.h5")
    (data / "from/x.h5").rename(data / "to/x.h5")
    daemon.ctl("evict", data / "to", data / "linked")
    assert set(daemon.open_files()) == set(known(daemon)) == {str(data / "a/x.h5")}


def test_evict_takes_deleted_files_and_names_their_readers(daemon, client, data):
    path = data / "gone/x.h5"
    client.read(path, "x")
    with open(path):
        shutil.rmtree(path.parent)
        result = daemon.ctl("evict", path)
    assert "does not exist" in result.stderr and (known(daemon), daemon.open_files()) == ([], [])
    assert f"Reader {os.getpid()} (" in result.stdout and f"  {path} (deleted)\n" in result.stdout


def test_evict_names_a_reader_that_has_only_a_mapping(daemon, client, data):
    path = str(data / "a/y.h5")

    def evict_in_child():
        client.read(data / "ab/x.h5", "x")  # the fork dropped the connection and the descriptors
        assert path not in harness.descriptors(os.getpid()).values()
        holders = run_json(daemon, "evict", data / "a")["holders"]
        return [holder["files"] for holder in holders if holder["pid"] == os.getpid()]

    with client.map(path, "x"):
        assert harness.Child(evict_in_child).result() == [[path]]
