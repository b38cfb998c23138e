"""The library leaves its host's locks, descriptor numbers, threads and memory as it found them."""

import fcntl
import os
import resource
import shutil
import subprocess

import h5py
import numpy as np
import pytest

from support import h5c, harness, twins

N_FILES = 1100


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("guest")
    twins.write(folder / "0.h5", 0)
    for n in range(1, N_FILES):
        shutil.copy(folder / "0.h5", folder / f"{n}.h5")
    for name in "cancel", "outlive":
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file.create_dataset("data", data=np.full(32 << 20, 7, "u1"), compression="gzip")
    settle(folder)
    return folder


def is_locked(path):
    def try_to_lock():
        with open(path, "r+b") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True

    return harness.Child(try_to_lock).result()


def holdings(path):
    return list(harness.descriptors(os.getpid()).values()).count(str(path))


def test_the_programs_fcntl_locks_stay(folder, daemon, tmp_path):
    idle, unlocked, disconnected = (folder / f"{n}.h5" for n in range(3))
    live = twins.write(tmp_path / "live.h5", 0)
    with open(idle, "r+b") as first, open(disconnected, "rb") as second, open(live, "r+b") as third:
        with h5c.Client(daemon.socket) as client:
            twins.check(client, idle, 0)
            twins.check(client, unlocked, 0)
            fcntl.lockf(first, fcntl.LOCK_EX)
            fcntl.lockf(third, fcntl.LOCK_EX, 1, 100)
            twins.check(client, live, 0)
            assert holdings(live) == 2
            harness.wait_until(lambda: not holdings(unlocked), "idle descriptors are closed")
            twins.check(client, disconnected, 0)
            fcntl.lockf(second, fcntl.LOCK_SH)
        assert all(map(is_locked, [idle, disconnected, live]))
    harness.wait_until(lambda: not any(map(holdings, [idle, disconnected, live])), "they follow")


@pytest.mark.parametrize("batched", [False, True], ids=["one by one", "batched"])
@pytest.mark.parametrize("limit", [1024, 1500, 8192])
def test_select_can_take_the_programs_next_descriptors(folder, daemon, limit, batched):
    def read_all():
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        with h5c.Client(daemon.socket) as client:
            requests = [h5c.request(folder / f"{n}.h5", "x") for n in range(N_FILES)]
            for got in client.read_many(requests) if batched else map(client.submit, requests):
                assert got[1] == 1
            return max(os.open("/dev/null", os.O_RDONLY) for _ in range(600))

    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < limit:
        pytest.skip("the hard limit on descriptors is lower")
    assert harness.Child(read_all).result() < 1024


def test_closed_standard_streams_stay_closed(folder, no_socket_named):
    def read_without_streams():
        os.closerange(0, 3)
        with h5c.Client() as client:
            twins.check(client, folder / "5.h5", 0)
            return [fd for fd in range(3) if os.path.exists(f"/proc/self/fd/{fd}")]

    assert harness.Child(read_without_streams).result() == []


@pytest.mark.parametrize("scenario", ["cancel", "outlive"])
def test_what_only_a_c_program_does(folder, daemon, scenario):
    command = [harness.BUILD_DIR / "bin/h5cguest", scenario, folder / f"{scenario}.h5"]
    environment = {**os.environ, "H5C_SOCKET": daemon.socket, "MALLOC_PERTURB_": "165"}
    # AddressSanitizer trips over the frames that a cancellation has unwound, as it cleans up.
    environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":use_sigaltstack=0"
    subprocess.run(command, check=True, env=environment, timeout=harness.PATIENCE)
