"""The store: what a later daemon gets from it, what it must not hold, and what may befall it."""

import contextlib
import fcntl
import json
import os
import random
import shutil
import struct
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import accounts, h5c, harness, mounts, oracle, rawclient, shims, twins
from support.peer import Peer

N_FILES = 40
N_MEMBERS = 3000
NAMES = ["plain", "group/chunked"]
SECRETS = [f"secret-{what}".encode() for what in (
    "name", "attribute", "value", "compact", "fill", "link", "file", "source", "raw", "target")]


def write_secrets(path):
    with h5py.File(path, "w", track_order=True) as file:
        file["secret-name"] = np.arange(9)
        file["secret-name"].attrs["secret-attribute"] = "secret-value"
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=np.frombuffer(b"secret-compact", "u1"), dcpl=compact)
        file.create_dataset("filled", (2,), h5py.string_dtype(), fillvalue=b"secret-fill")
        file["secret-link"] = h5py.ExternalLink("secret-file", "secret-target")
        file.create_dataset("external", (4,), "i1", external=[("secret-raw", 0, 4)])
        layout = h5py.VirtualLayout((4,), "i1")
        layout[:] = h5py.VirtualSource("secret-file", "secret-source", (4,))
        file.create_virtual_dataset("virtual", layout)


def write_late_lookalike(path, which):
    """Lookalike files whose first 4 KiB are the same too."""
    with h5py.File(path, "w", userblock_size=4096) as file:
        for name in sorted(twins.VALUES, reverse=bool(which)):
            file[name] = twins.VALUES[name]
        file.attrs["which"] = which
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("store")
    for n in range(N_FILES):
        with h5py.File(folder / f"{n}.h5", "w") as file:
            file["gap"] = np.zeros(n + 1)
            file["plain"] = np.arange(100) + n
            file.create_dataset("group/chunked", data=np.arange(600) * n, chunks=2, shuffle=True)
    with h5py.File(folder / "container.h5", "w") as file:
        for n in range(N_MEMBERS):
            file[str(n)] = [n]
    write_secrets(folder / "secrets.h5")
    for which in range(2):
        twins.write(folder / f"lookalike{which}.h5", which)
    settle(folder)
    return folder


@pytest.fixture
def cache(tmp_path):
    """An XDG_CACHE_HOME that several daemons share."""
    return tmp_path / "cache"


def user_store(cache):
    return cache / "h5cached" / str(os.geteuid())


def stored(cache):
    return sorted(user_store(cache).glob("*.v1"))


def check(socket, folder, numbers=range(N_FILES), batched=False):
    """As a new reader."""
    wanted = [(folder / f"{n}.h5", name) for n in numbers for name in NAMES]
    with h5c.Client(socket) as client:
        requests = [h5c.request(*each) for each in wanted]
        results = client.read_many(requests) if batched else list(map(client.submit, requests))
    for (path, name), got in zip(wanted, results, strict=True):
        with h5py.File(path) as file:
            oracle.assert_same(got, file[name][()])


def sync(daemon, *options, **run_options):
    return json.loads(daemon.ctl("store", "--json", *options, **run_options).stdout)


def fill(start_daemon, folder, *options, **keywords):
    daemon = start_daemon(*options, **keywords)
    check(daemon.socket, folder)
    daemon.stop()


def n_opens(daemon):
    return daemon.stats()["file_misses"]


def n_asked(daemon):
    stats = daemon.stats()
    return stats["layout_hits"] + stats["layout_misses"]


def shimmed(traits):
    return {**os.environ, **shims.shimmed(traits), "LD_PRELOAD": shims.PRELOAD}


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["own", "shared"])
def test_a_later_daemon_opens_nothing(folder, start_daemon, cache, options, batched):
    fill(start_daemon, folder, *options, cache=cache)
    later = start_daemon(*options, cache=cache)
    check(later.socket, folder, batched=batched)
    stats = later.stats()
    assert (stats["file_misses"], stats["hit_rate"]) == (0, 1)
    assert stats["store_hits"] == N_FILES * (2 + 2)  # two layouts, and two pages of chunks


def test_another_host_has_other_device_numbers(folder, start_daemon, cache):
    for traits, opens_files in ("", True), ("elsewhere", False):
        daemon = start_daemon(cache=cache, env=shimmed(traits))
        with Peer(**shims.shimmed(traits)) as reader:
            reader.call(check, daemon.socket, folder)
        assert (n_opens(daemon) > 0) == opens_files
        daemon.stop()


def assert_lookalikes_stay_apart(start_daemon, cache, paths):
    for which in 0, 1, 0:
        daemon = start_daemon(cache=cache, env=shimmed("alike"))
        with Peer(**shims.shimmed("alike")) as reader:
            reader.call(twins.check_as_newcomer, daemon.socket, paths[which], which)
        stats = daemon.stats()
        daemon.stop()
    assert stats["store_hits"] > 0


def test_files_with_one_stamp_share_nothing(folder, start_daemon, cache):
    paths = [folder / f"lookalike{n}.h5" for n in range(2)]
    assert_lookalikes_stay_apart(start_daemon, cache, paths)


def test_nor_do_those_of_two_disks_that_start_alike(start_daemon, cache, tmp_path):
    with contextlib.ExitStack() as stack:
        disks = [stack.enter_context(mounts.mounted(tmp_path / n, "-t", "tmpfs", n)) for n in "ab"]
        paths = [write_late_lookalike(disk / "file.h5", which) for which, disk in enumerate(disks)]
        assert_lookalikes_stay_apart(start_daemon, cache, paths)


def test_a_changed_file_is_learnt_anew(folder, start_daemon, cache, tmp_path, settle):
    path = twins.write(tmp_path / "file.h5", 0)
    for which in range(2):
        twins.write(path, which)
        daemon = start_daemon(cache=cache)
        twins.check_as_newcomer(daemon.socket, path, which)
        assert sync(daemon)["files"] == which, "a live file was stored"
        settle(path)
        twins.check_as_newcomer(daemon.socket, path, which)
        assert daemon.stats()["store_hits"] == 0
        daemon.stop()


@pytest.mark.parametrize("kind", ["sshfs", "squashfs"])
def test_stamps_that_prove_too_little_are_not_stored(folder, daemon, tmp_path, kind):
    source = tmp_path / "source"
    source.mkdir()
    shutil.copy2(folder / "0.h5", source)
    os.utime(source / "0.h5", (1000, 1000))
    mount = (mounts.sshfs(source, tmp_path / "mount") if kind == "sshfs" else
             mounts.mounted(tmp_path / "mount", "-r", mounts.make_image(kind, source)))
    with mount as place:
        check(daemon.socket, place, [0])
        assert sync(daemon)["files"] == 0
        daemon.ctl("evict", "--all")


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("options", [[], ["--store", "off"]], ids=["on", "off"])
def test_a_new_reader_sends_no_message_for_each_file(folder, start_daemon, cache, options, batched):
    daemon = start_daemon(*options, cache=cache)
    check(daemon.socket, folder)
    sync(daemon)
    before = n_asked(daemon)
    check(daemon.socket, folder, batched=batched)
    assert n_asked(daemon) - before < 8
    assert daemon.stats()["store_hits"] == 0
    assert cache.exists() == (not options)


def test_tables_are_read_only_and_only_for_the_daemons_own_user(folder, start_daemon):
    own, shared = start_daemon(), start_daemon("--shared")
    for daemon in own, shared:
        check(daemon.socket, folder)
        sync(daemon)
    with rawclient.RawClient(own.socket) as raw:
        assert raw.call(rawclient.TABLES, 0).status == rawclient.UNSUPPORTED  # an older library
        reply = raw.call(rawclient.TABLES, 0, True)
        serial, tables = reply.values
        assert len(reply.fds) == len(tables) > 0
        with pytest.raises(OSError):
            os.pwrite(reply.fds[0], b"x", 0)
        assert raw.call(rawclient.TABLES, serial, True).values == [serial, []]
    with rawclient.RawClient(shared.socket) as raw:
        reply = raw.call(rawclient.TABLES, 0, True)
        assert (reply.status, reply.fds) == (rawclient.UNSUPPORTED, [])


def test_a_reader_that_gives_no_fingerprint_gets_no_store(folder, start_daemon, cache):
    fill(start_daemon, folder, cache=cache)
    later = start_daemon(cache=cache)
    with rawclient.RawClient(later.socket) as raw:
        assert raw.ask(folder / "0.h5", rawclient.describe("plain")).status == rawclient.OK
    assert (n_opens(later), later.stats()["store_hits"]) == (1, 0)


@pytest.mark.parametrize("options", [[], ["--store", "off"]], ids=["on", "off"])
def test_evict_empties_memory_and_clear_the_disk_too(folder, start_daemon, cache, options):
    daemon = start_daemon(*options, cache=cache)
    check(daemon.socket, folder)
    daemon.ctl("evict", "--all")
    before = n_opens(daemon)
    check(daemon.socket, folder)
    assert (n_opens(daemon) - before >= N_FILES) == bool(options)
    assert (daemon.stats()["store_hits"] > 0) != bool(options)

    assert sync(daemon, "--clear")["files"] == 0 and not stored(cache)
    before = n_opens(daemon)
    check(daemon.socket, folder)
    assert n_opens(daemon) - before >= N_FILES


def browse(socket, path):
    with h5c.Client(socket) as client, h5py.File(path) as file:
        assert client.names(path, "/", h5c.BY_CREATION) == list(file["/"])
        assert client.names(path, "secret-name", h5c.ATTRIBUTES) == ["secret-attribute"]
        attribute = client.values(path, "secret-name", attribute="secret-attribute")
        assert attribute.values == [b"secret-value"]
        for name in "secret-name", "compact":
            oracle.assert_same(client.read(path, name), file[name][()])


def bytes_in(root):
    return b"".join(path.read_bytes() for path in Path(root).rglob("*") if path.is_file())


def test_the_default_store_holds_no_names_or_values(folder, start_daemon, cache):
    daemon = start_daemon(cache=cache)
    daemon.ctl("warm", folder / "secrets.h5")
    browse(daemon.socket, folder / "secrets.h5")
    with h5c.Client(daemon.socket) as client, pytest.raises(h5c.Error):
        client.read(folder / "secrets.h5", "secret-guess")
    assert not sync(daemon)["keeps_contents"]
    content = bytes_in(cache)
    assert content and b"secret" not in content
    for path in [cache, *cache.rglob("*")]:
        assert path.stat().st_mode & 0o077 == 0

    later = start_daemon(cache=cache)
    with h5c.Client(later.socket) as client, pytest.raises(h5c.Error, match="nothing in the file"):
        client.read(folder / "secrets.h5", "secret-guess")
    assert n_opens(later) == 0


def test_warm_puts_all_that_an_open_needs_into_a_named_store(folder, start_daemon, tmp_path):
    first = start_daemon("--store", "named", cwd=tmp_path)
    first.ctl("warm", folder / "secrets.h5")
    first.kill()
    assert [secret for secret in SECRETS if secret not in bytes_in(tmp_path / "named")] == []
    later = start_daemon(env={**os.environ, "H5C_STORE": str(tmp_path / "named")})
    browse(later.socket, folder / "secrets.h5")
    assert n_opens(later) == 0


def test_warm_refills_a_store_that_was_deleted(folder, start_daemon, cache):
    daemon = start_daemon(cache=cache)
    daemon.ctl("warm", folder)
    shutil.rmtree(cache)
    daemon.ctl("warm", folder)
    later = start_daemon(cache=cache)
    check(later.socket, folder)
    assert n_opens(later) == 0


def test_a_private_daemon_takes_its_store_from_the_environment(
    folder, no_socket_named, monkeypatch, tmp_path
):
    monkeypatch.setenv("H5C_STORE", str(tmp_path / "named"))
    monkeypatch.setenv("H5C_STORE_SIZE", "3M")
    check(None, folder, [0])
    status = json.loads(harness.ctl("store", "--json").stdout)
    assert (status["folder"], status["max_bytes"]) == (str(tmp_path / "named"), 3 * harness.MIB)
    assert status["bytes"] == len(bytes_in(tmp_path / "named")) > 0
    assert str(tmp_path / "named") in harness.ctl("store").stdout


def test_users_of_a_shared_daemon_share_nothing(folder, start_daemon):
    with accounts.public_folder() as name:
        place = Path(name)
        shutil.copy(folder / "0.h5", place)
        harness.settle(place)
        (place / "cache").mkdir()
        os.chown(place / "cache", accounts.SERVICE, accounts.SERVICE)
        for uid, opens in (accounts.ALICE, 1), (accounts.BOB, 1), (accounts.ALICE, 0):
            daemon = accounts.start_shared(start_daemon, place, cache=place / "cache")
            accounts.call_as(uid, lambda: check(daemon.socket, place, [0]))
            assert min(n_opens(daemon), 1) == opens
            daemon.stop()
        folders = sorted((place / "cache/h5cached").iterdir())
        assert [int(each.name) for each in folders] == [accounts.ALICE, accounts.BOB]
        assert not accounts.call_as(accounts.ALICE, lambda: os.access(folders[1], os.R_OK))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[random.Random(harness.SEED).randrange(12, len(content))] ^= 4
    path.write_bytes(content)


def replace_with(make):
    def replace(path):
        path.rename(path.with_suffix(".moved"))
        make(path)

    return replace


def make_newer(path):
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), struct.pack("<I", 2), 8)


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(path, accounts.BOB, accounts.BOB)


DAMAGE = {
    "flipped": flip_a_bit,
    "cut short": lambda path: os.truncate(path, path.stat().st_size - 1),
    "empty": lambda path: os.truncate(path, 0),
    "huge": lambda path: os.truncate(path, 1 << 40),
    "junk": lambda path: path.write_text("not a store\n" * 9),
}
FOREIGN = {
    "newer": make_newer,
    "another's": give_away,
    "writable by all": lambda path: path.chmod(0o666),
    "a link": replace_with(lambda path: path.symlink_to(path.with_suffix(".moved"))),
    "a pipe": replace_with(os.mkfifo),
    "a folder": replace_with(os.mkdir),
}


@pytest.mark.parametrize("harm", [*DAMAGE, *FOREIGN])
def test_a_bad_file_costs_only_speed(folder, start_daemon, cache, harm):
    fill(start_daemon, folder, cache=cache)
    victims = stored(cache)
    for path in victims:
        {**DAMAGE, **FOREIGN}[harm](path)
    later = start_daemon(cache=cache)
    check(later.socket, folder)
    assert later.stats()["store_hits"] == 0
    later.stop()
    assert {os.path.lexists(path) for path in victims} == {harm in FOREIGN}
    healed = start_daemon(cache=cache)
    check(healed.socket, folder)
    assert n_opens(healed) == 0


@pytest.mark.parametrize("harm", ["another's", "writable by all", "a link"])
def test_a_folder_that_others_could_change_is_not_used(folder, start_daemon, cache, harm):
    fill(start_daemon, folder, cache=cache)
    before = stored(cache)
    FOREIGN[harm](user_store(cache))
    later = start_daemon(cache=cache)
    check(later.socket, folder)
    result = later.ctl("store", check=False)
    assert result.returncode == 1 and "does not work" in result.stderr
    assert later.stats()["store_hits"] == 0 and stored(cache) == before


def test_root_makes_no_default_store_in_anothers_home(folder, start_daemon, tmp_path):
    give_away(tmp_path)
    fill(start_daemon, folder, cache=tmp_path / ".cache")
    assert not list(tmp_path.iterdir())


def test_a_read_only_store_still_serves(folder, start_daemon, cache):
    with mounts.mounted(cache, "-t", "tmpfs", "store"):
        first = start_daemon(cache=cache)
        check(first.socket, folder, range(20))
        first.stop()
        subprocess.run(["mount", "-o", "remount,ro", cache], check=True)
        later = start_daemon(cache=cache)
        check(later.socket, folder, range(20))
        assert n_opens(later) == 0
        check(later.socket, folder)
        later.stop()
        assert later.log.count("Read-only file system") == 1


def test_a_full_store_leaves_no_litter(folder, start_daemon, cache):
    with mounts.mounted(cache, "-t", "tmpfs", "-o", "size=4k", "store"):
        daemon = start_daemon(cache=cache)
        check(daemon.socket, folder)
        daemon.stop()
        assert "No space left" in daemon.log and not list(user_store(cache).glob("*.tmp"))


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_stuck_store_holds_up_neither_reads_nor_the_exit(
    folder, start_daemon, tmp_path, from_the_start
):
    options = "--store", tmp_path / "stuck-store"
    first = start_daemon(*options)
    check(first.socket, folder, [0])
    first.stop()
    preload = f"{harness.sanitizer_runtime() or ''} {harness.BUILD_DIR / 'lib/libstuck_fs.so'}"
    environment = {**os.environ, "LD_PRELOAD": preload, "SHIM_GATE": str(tmp_path / "gate")}
    with open(tmp_path / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX if from_the_start else fcntl.LOCK_UN)
        daemon = start_daemon(*options, env=environment)
        check(daemon.socket, folder, [0])
        assert (n_opens(daemon) > 0) == from_the_start
        fcntl.flock(gate, fcntl.LOCK_EX)
        for _ in range(2):
            check(daemon.socket, folder)
            daemon.ctl("evict", "--all")
        daemon.stop()


def read_members(socket, path, numbers):
    with h5c.Client(socket) as client:
        results = client.read_many([h5c.request(path, str(n)) for n in numbers])
    assert [result.tolist() for result in results] == [[n] for n in numbers]


def test_daemons_that_are_killed_as_they_write(folder, start_daemon, cache):
    chance = random.Random(harness.SEED)
    for _ in range(12):
        daemon = start_daemon(cache=cache)
        read_members(daemon.socket, folder / "container.h5", chance.sample(range(N_MEMBERS), 300))
        time.sleep(chance.random() / 1000)  # the reader's leaving has set the write off
        daemon.kill()
    abandoned, recent = (user_store(cache) / f"{digit * 32}.tmp" for digit in "01")
    user_store(cache).mkdir(0o700, parents=True, exist_ok=True)
    for path in abandoned, recent:
        path.write_bytes(b"H5CSTORE")
    os.utime(abandoned, (1000, 1000))
    last = start_daemon(cache=cache)
    read_members(last.socket, folder / "container.h5", range(N_MEMBERS))
    assert recent.exists() and not abandoned.exists()


def test_many_daemons_fill_one_folder_which_stays_small(folder, start_daemon, cache):
    daemons = [start_daemon("--workers", 1, cache=cache) for _ in range(4)]

    def take_share(index):
        for n in range(index, N_FILES, len(daemons)):
            check(daemons[index].socket, folder, [n])
            assert sync(daemons[index])["error"] is None

    for child in [harness.Child(lambda: take_share(index)) for index in range(len(daemons))]:
        child.result()
    assert sync(daemons[0])["files"] < N_FILES
    before = n_opens(daemons[0])
    check(daemons[0].socket, folder)
    assert n_opens(daemons[0]) == before


def test_the_oldest_go_when_it_is_full(folder, start_daemon, cache):
    daemon = start_daemon("--store-size", "64K", cache=cache)
    for n in range(N_FILES):
        check(daemon.socket, folder, [n])
        assert 0 < sync(daemon)["bytes"] == len(bytes_in(cache)) <= 64 << 10
    later = start_daemon(cache=cache)
    check(later.socket, folder, [N_FILES - 1])
    assert n_opens(later) == 0
    check(later.socket, folder, [0])
    assert n_opens(later) > 0


def test_a_size_that_is_no_use_is_refused():
    command = [harness.DAEMON, "--store-size", "1K"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=harness.PATIENCE)
    assert result.returncode == 2 and "--store off" in result.stderr
