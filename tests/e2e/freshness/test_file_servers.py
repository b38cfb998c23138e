"""Round trips to a file server, descriptors left on it, and H5C_MAX_AGE."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import accounts, h5c, harness, mounts, numbered_files, oracle, twins
from support.h5c import Status
from support.harness import wait_until
from support.numbered_files import check_batch, check_each
from support.oracle import fails_with
from support.package import h5cclient

N_FILES = 40
NAMES = "changing expiring revoked read polled one/same two/same private/public".split()
LOOKUPS = {
    "get": lambda file, path: h5cclient.File(path).get("x") is not None,
    "get in an open file": lambda file, path: file.get("x") is not None,
    "in": lambda file, path: "x" in file,
    "getitem": lambda file, path: finds(file, "x"),
}
AN_HOUR = 3600 * 1000
CACHED_STAT_TIME = 0.05


@pytest.fixture(scope="module")
def folder(settle):
    with accounts.public_folder() as name:
        folder = Path(name, "exported")
        folder.mkdir()
        numbered_files.make(folder, N_FILES)
        for name in *NAMES, *LOOKUPS, "removed":
            (folder / name).parent.mkdir(exist_ok=True)
            twins.write(folder / f"{name}.h5", name.startswith("two"))
        (folder / "private").chmod(0o700)
        os.chown(folder / "revoked.h5", accounts.ALICE, accounts.ALICE)
        settle(folder)
        (folder / "later").touch()  # this stamp proves the age of the other files
        yield folder


@pytest.fixture
def mirror(folder):
    with mounts.mirror(folder, folder.with_name("mounted")) as mounted:
        for path in mounted.place.glob("*.h5"):
            path.read_bytes()
        yield mounted


@pytest.fixture
def paths(mirror):
    return sorted(map(str, mirror.place.glob("0*.h5")))


def trips(mirror, action, *arguments):
    """Round trips for each file. A mount takes a few more, once."""
    before = mirror.counts()
    action(*arguments)
    return (mirror.counts() - before).total() // N_FILES


@pytest.mark.parametrize("check", [check_each, check_batch])
def test_round_trips(mirror, paths, start_daemon, tmp_path, check):
    daemon = start_daemon("--store", tmp_path)
    with h5c.Client(daemon.socket) as client:
        assert trips(mirror, check, client, paths) == 2
        assert trips(mirror, check, client, paths) == 1
    with h5c.Client(daemon.socket) as client:
        assert trips(mirror, check, client, paths) == 2
    daemon.stop()
    with h5c.Client(start_daemon("--store", tmp_path).socket) as client:
        assert trips(mirror, check, client, paths) == 2


def test_workers_outnumber_the_processors_only_for_a_file_server(folder, start_daemon):
    one = {min(os.sched_getaffinity(0))}
    daemon = start_daemon(preexec_fn=lambda: os.sched_setaffinity(0, one))

    def workers_after_reading(place):
        daemon.ctl("evict", "--all")
        with h5c.Client(daemon.socket) as client:
            check_batch(client, sorted(map(str, place.glob("0*.h5"))), served=True)
        return daemon.stats()["workers"]

    assert workers_after_reading(folder) == 1
    with mounts.mirror(folder, folder.with_name("slow"), delay=2000) as mirror:
        wait_until(lambda: workers_after_reading(mirror.place) > 1, "there are more workers")


def test_an_idle_daemon_holds_and_asks_nothing(mirror, paths, daemon):
    with h5c.Client(daemon.socket) as client:
        check_each(client, paths)
        client.prefetch(paths)
    wait_until(lambda: not daemon.held_files(), "the daemon has let go")
    before = mirror.counts()
    time.sleep(2.3)  # workers look for changes every two seconds
    assert mirror.counts() == before
    with h5c.Client(daemon.socket) as client:
        check_each(client, paths, "b", served=True)
    stats = daemon.stats()
    assert (stats["open_files"], stats["file_misses"]) == (N_FILES, N_FILES)
    subprocess.run(["umount", mirror.place], check=True)


def test_a_small_file_is_fetched_in_few_reads(folder, daemon, client):
    with mounts.mirror(folder, folder.with_name("cold")) as mirror:
        check_each(client, sorted(map(str, mirror.place.glob("0*.h5"))))
        assert mirror.counts()["read"] <= 2 * N_FILES


@pytest.mark.parametrize("check", [check_each, check_batch])
@pytest.mark.parametrize("user", [0, accounts.ALICE])
def test_no_round_trip_within_the_max_age(folder, mirror, paths, start_daemon, user, check):
    daemon = accounts.start_shared(start_daemon, folder.parent)
    h5c.library()

    def read_twice():
        os.environ["H5C_MAX_AGE"] = " 3600.5 "
        with h5c.Client(daemon.socket) as client:
            check(client, paths)
            before = mirror.counts()
            check(client, paths)
            return mirror.counts() - before

    assert not accounts.call_as(user, read_twice)


@pytest.mark.parametrize("max_age_ms, n_round_trips", [(0, 10), (AN_HOUR, 0)])
def test_a_pin_honours_the_max_age(mirror, paths, daemon, max_age_ms, n_round_trips):
    with h5c.Client(daemon.socket, max_age_ms=max_age_ms) as client, client.open(paths[0]) as pin:
        for _ in range(2):
            client.read(pin.name, "a")
        before = mirror.counts()
        for _ in range(10):
            assert client.read(pin.name, "a").tolist() == numbered_files.expected(paths[0], "a")
        assert (mirror.counts() - before).total() == n_round_trips


@pytest.mark.parametrize("name, max_age_ms", [("changing", 0), ("expiring", 200)])
def test_a_change_at_the_server_is_seen(folder, mirror, daemon, name, max_age_ms):
    with h5c.Client(daemon.socket, max_age_ms=max_age_ms) as client:
        for _ in range(2):
            twins.check(client, mirror.place / f"{name}.h5", 0)
        shutil.copy(folder / "two/same.h5", folder / f"{name}.h5")
        time.sleep(max_age_ms / 1000)
        twins.check(client, mirror.place / f"{name}.h5", 1)


def test_a_max_age_does_not_hide_a_change_of_folder(folder, daemon, monkeypatch):
    with h5c.Client(daemon.socket, max_age_ms=AN_HOUR) as client:
        for which, name in [(0, "one"), (0, "one"), (1, "two")]:
            monkeypatch.chdir(folder / name)
            twins.check(client, "same.h5", which)


def test_a_max_age_gives_no_right_through_a_closed_folder(folder, daemon):
    def give_up_root():
        with h5c.Client(daemon.socket, max_age_ms=AN_HOUR) as client:
            for _ in range(3):
                twins.check(client, folder / "private/public.h5", 0)
            os.setgid(accounts.ALICE)
            os.setuid(accounts.ALICE)
            with fails_with(Status.PERMISSION, folder / "private/public.h5"):
                client.read(folder / "private/public.h5", "x")

    harness.Child(give_up_root).result()


def test_a_max_age_gives_no_right_that_was_revoked(folder, start_daemon):
    daemon, path = accounts.start_shared(start_daemon, folder.parent), folder / "revoked.h5"
    h5c.library()

    def revoke():
        with h5c.Client(daemon.socket, max_age_ms=AN_HOUR) as client:
            for _ in range(3):
                twins.check(client, path, 0)
            path.chmod(0)
            with fails_with(Status.PERMISSION, path):
                client.read(path, "x")

    accounts.call_as(accounts.ALICE, revoke)


@pytest.mark.parametrize("text", ["soon", "-1", "nan", "5 minutes"])
def test_a_max_age_that_is_no_time_is_refused(daemon, monkeypatch, text):
    monkeypatch.setenv("H5C_MAX_AGE", text)
    with pytest.raises(h5c.Error, match="H5C_MAX_AGE must be a number of seconds"):
        h5c.Client(daemon.socket)


def test_python_opens_finds_and_reads_in_two_round_trips(mirror, paths, daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)

    def read_all():
        return [h5cclient.File(path)["a"][...].tolist() for path in paths]

    with h5c.Client(daemon.socket) as client:
        assert read_all() == [client.read(path, "a").tolist() for path in paths]
    time.sleep(CACHED_STAT_TIME)
    assert trips(mirror, read_all) == 2


def finds(file, name):
    with contextlib.suppress(KeyError):
        return file[name] is not None
    return False


@pytest.mark.parametrize("lookup", LOOKUPS)
def test_python_finds_no_deleted_dataset(folder, mirror, daemon, monkeypatch, lookup):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    file = h5cclient.File(path := mirror.place / f"{lookup}.h5")
    assert file["x"][1] == 1
    oracle.write(folder / path.name, y=[1])
    time.sleep(CACHED_STAT_TIME)
    assert not LOOKUPS[lookup](file, path)


def test_python_opens_no_removed_file(folder, mirror, daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    assert h5cclient.File(mirror.place / "removed.h5")["x"][1] == 1
    (folder / "removed.h5").unlink()
    time.sleep(CACHED_STAT_TIME)
    with pytest.raises(FileNotFoundError):
        h5cclient.File(mirror.place / "removed.h5")


def test_python_notices_a_removal_at_the_server(folder, mirror, daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    read, polled = (h5cclient.File(mirror.place / f"{name}.h5") for name in ("read", "polled"))
    for name, file in ("read", read), ("polled", polled):
        assert file["x"][1] == 1
        (folder / f"{name}.h5").unlink()
    with pytest.raises(FileNotFoundError):
        read["x"][1]
    with pytest.raises(FileNotFoundError):
        wait_until(lambda: polled["x"] is None, "the lookup fails")
