"""What users of a shared daemon can and cannot reach, with real uids."""

import errno
import os
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import accounts, h5c, harness, oracle, rawclient
from support.accounts import ALICE, BOB, SERVICE, call_as
from support.rawclient import RawClient, describe

SECRET = [11, 22, 33, 44]
ROUTES = ["link", "virtual", "external"]
FAULTY_FILTER, CRASH, REACH_OUT, N_ATTEMPTS = 400, 1, 3, 11


def write_faulty(path, fault, values):
    values = np.array(values, "i4")
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(
            "data", values.shape, "i4", chunks=values.shape, compression=FAULTY_FILTER,
            compression_opts=(fault,), allow_unknown_filter=True,
        )
        dataset.id.write_direct_chunk((0,), values.tobytes())


@pytest.fixture(scope="module")
def folder(settle):
    with accounts.public_folder() as name:
        folder = Path(name)
        oracle.write(folder / "alice.h5", secret=SECRET)
        oracle.write(folder / "bob.h5", numbers=[1, 2])
        np.array(SECRET).tofile(folder / "alice.raw")
        with h5py.File(folder / "public.h5", "w") as file:
            file["link"] = h5py.ExternalLink(folder / "alice.h5", "secret")
            layout = h5py.VirtualLayout((4,), "i8")
            layout[:] = h5py.VirtualSource(str(folder / "alice.h5"), "secret", (4,))
            file.create_virtual_dataset("virtual", layout)
            file.create_dataset("external", (4,), "i8", external=[(folder / "alice.raw", 0, 32)])
            file.create_dataset("szip", data=np.arange(64), compression="szip")
        write_faulty(folder / "crash.h5", CRASH, [0])
        for name, uid in ("alice.h5", ALICE), ("alice.raw", ALICE), ("bob.h5", BOB):
            accounts.give(folder / name, uid)
        settle(folder)
        yield folder


@pytest.fixture
def daemon(start_daemon, folder, run_dir):
    plugins = {**os.environ, "HDF5_PLUGIN_PATH": str(run_dir / "test-plugins")}
    return accounts.start_shared(start_daemon, folder, env=plugins)


def read_as(uid, daemon, path, name, **options):
    """The values, or the error's status."""

    def read():
        with h5c.Client(daemon.socket) as client:
            try:
                return client.read(path, name, **options).tolist()
            except h5c.Error as error:
                return error.status

    return call_as(uid, read)


def raw_as(uid, daemon, function):
    def run():
        with RawClient(daemon.socket) as raw:
            return function(raw)

    return call_as(uid, run)


def listed_for(uid, daemon):
    rows = raw_as(uid, daemon, lambda raw: raw.call(rawclient.FILES, [1, 0]).values[0])
    return sorted((row[0], os.path.basename(row[3].decode())) for row in rows)


@pytest.mark.parametrize("served", [False, True])
def test_it_serves_what_only_the_caller_can_open(daemon, folder, served):
    assert harness.process_status(daemon.pid)["Uid"].split() == [str(SERVICE)] * 4
    assert read_as(ALICE, daemon, folder / "alice.h5", "secret", served=served) == SECRET
    for uid in BOB, SERVICE:
        refusal = read_as(uid, daemon, folder / "alice.h5", "secret", served=served)
        assert refusal == rawclient.PERMISSION


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_a_public_file_is_no_way_into_a_private_one(daemon, folder, route, served):
    path = folder / "public.h5"
    assert read_as(ALICE, daemon, path, route, served=served) == SECRET
    assert read_as(BOB, daemon, path, route, served=served) == rawclient.PERMISSION


def test_a_worker_follows_no_name_by_itself(daemon, folder):
    assert read_as(ALICE, daemon, folder / "public.h5", "link", served=True) == SECRET
    questions = [rawclient.read_boxes(route, None, [(0, 1, 4)]) for route in ROUTES]
    for uid in ALICE, BOB:
        reply = raw_as(uid, daemon, lambda raw: raw.ask(folder / "public.h5", *questions))
        assert [answer[0] for answer in reply.values[1]] == [rawclient.UNSUPPORTED] * 3


@pytest.mark.parametrize("uid, flags", [(BOB, os.O_PATH), (ALICE, os.O_PATH), (ALICE, os.O_WRONLY)])
def test_a_hit_needs_a_readable_descriptor(daemon, folder, uid, flags):
    path = folder / "alice.h5"
    assert read_as(ALICE, daemon, path, "secret") == SECRET

    def ask(raw):
        return (
            raw.ask(path, describe("secret"), flags=flags).status,
            raw.ask(path, describe("secret"), flags=flags, catalog=rawclient.WHOLE).status,
        )

    assert raw_as(uid, daemon, ask) == (rawclient.PERMISSION,) * 2


@pytest.mark.parametrize("uid", [ALICE, BOB])
def test_a_claimed_stamp_proves_nothing(daemon, folder, uid):
    assert read_as(ALICE, daemon, folder / "alice.h5", "secret") == SECRET
    claimed = rawclient.stamp(folder / "alice.h5")

    def ask(raw):
        return (
            raw.call(rawclient.ASK, claimed, [describe("secret")]).status,
            raw.ask(folder / "public.h5", describe("secret"), claimed=claimed).status,
        )

    assert raw_as(uid, daemon, ask) == (rawclient.PROTOCOL, rawclient.CHANGED)


def test_users_see_and_evict_only_their_own(daemon, folder):
    read_as(ALICE, daemon, folder / "alice.h5", "secret")
    read_as(BOB, daemon, folder / "bob.h5", "numbers")
    both = [(ALICE, "alice.h5"), (BOB, "bob.h5")]
    assert listed_for(BOB, daemon) == both[1:]
    assert listed_for(0, daemon) == listed_for(SERVICE, daemon) == both

    hers = [rawclient.stamp(folder / "alice.h5")[:2]]
    assert raw_as(BOB, daemon, lambda raw: raw.call(rawclient.EVICT, hers).values) == [0, 0]
    assert raw_as(BOB, daemon, lambda raw: raw.call(rawclient.EVICT, None).values) == [1, 1]
    assert daemon.open_files() == [str(folder / "alice.h5")]
    assert raw_as(SERVICE, daemon, lambda raw: raw.call(rawclient.EVICT, hers).values) == [1, 1]
    assert daemon.open_files() == listed_for(0, daemon) == []


def test_users_see_only_their_own_readers(daemon):
    def uids(raw):
        return {row[1] for row in raw.call(rawclient.CLIENTS).values[0]}

    with RawClient(daemon.socket):
        assert raw_as(BOB, daemon, uids) == {BOB}
        assert raw_as(SERVICE, daemon, uids) >= {0, SERVICE}


@pytest.mark.parametrize("admin", [0, SERVICE])
def test_only_an_administrator_can_stop_it(daemon, admin):
    assert raw_as(BOB, daemon, lambda raw: raw.call(rawclient.STOP).status) == rawclient.PERMISSION
    assert raw_as(admin, daemon, lambda raw: raw.call(rawclient.STOP).status) == rawclient.OK
    assert daemon.process.wait(harness.PATIENCE) == 0


def test_each_user_has_confined_workers(daemon, folder):
    seen = set(harness.wait_until(daemon.worker_pids, "the daemon has its own worker"))
    assert read_as(ALICE, daemon, folder / "alice.h5", "secret", served=True) == SECRET
    hers = set(daemon.worker_pids()) - seen
    assert read_as(BOB, daemon, folder / "public.h5", "szip") == list(range(64))
    his = set(daemon.worker_pids()) - seen - hers
    for pid in min(hers), min(his):
        targets, status = harness.descriptors(pid).values(), harness.process_status(pid)
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        assert os.stat(f"/proc/{pid}/mem").st_uid == 0, "it is dumpable"
        assert sum(target.startswith("socket:") for target in targets) == 1
        assert not any(target.endswith(".log") for target in targets)


def test_code_inside_a_worker_reaches_nothing(daemon, folder):
    write_faulty(folder / "reach.h5", REACH_OUT, [daemon.pid] * N_ATTEMPTS)
    assert read_as(BOB, daemon, folder / "reach.h5", "data") == [errno.EPERM] * N_ATTEMPTS


def test_a_crash_costs_only_its_user(daemon, folder):
    assert read_as(ALICE, daemon, folder / "alice.h5", "secret") == SECRET
    assert read_as(BOB, daemon, folder / "crash.h5", "data") == rawclient.CRASHED
    assert daemon.open_files() == [str(folder / "alice.h5")]
