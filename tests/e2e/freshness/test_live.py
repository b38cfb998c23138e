"""What a read of a live file costs, and that none of the savings lets an old byte through."""

import contextlib
import os
import socket
import threading

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t, h5z

from support import frames, h5c, harness, oracle
from support.filter_streams import BITSHUFFLE, WITH_LZ4, bitshuffle
from support.frames import held
from support.peer import Peer

N_LINKS = 30000  # eight pages
PICTURES = np.random.default_rng(0).integers(0, 4000, (3, 128, 128)).astype("u2")


@pytest.fixture
def writer():
    with Peer() as peer:
        yield peer


@pytest.fixture
def daemon(start_daemon, tmp_path):
    """A daemon with no plugins and one worker, since each worker would open the file itself."""
    return start_daemon("--workers", "1", env={**os.environ, "HDF5_PLUGIN_PATH": str(tmp_path)})


def opens(daemon):
    return daemon.stats()["file_misses"]


def start_detector(path):
    held.append(h5py.File(path, "w", libver="latest"))
    creation, frame = h5p.create(h5p.DATASET_CREATE), PICTURES.shape[1:]
    creation.set_chunk((1, *frame))
    filled_in = () if h5z.filter_avail(BITSHUFFLE) else (0, 4, 2)  # by its plugin, if there is one
    creation.set_filter(BITSHUFFLE, h5z.FLAG_OPTIONAL, (*filled_in, 0, WITH_LZ4))
    space = h5s.create_simple((0, *frame), (h5s.UNLIMITED, *frame))
    h5d.create(held[-1].id, b"data", h5t.STD_U16LE, space, creation)
    frames.start_swmr()


def announce_picture(n):
    held[-1]["data"].resize(n + 1, 0)
    held[-1]["data"].flush()


def store_picture(n):
    data = held[-1]["data"]
    data.id.write_direct_chunk((n, 0, 0), bitshuffle(PICTURES[n].tobytes(), 2, 0, WITH_LZ4))
    data.flush()


def test_frames_are_decoded_by_the_reader_as_they_arrive(tmp_path, writer, daemon, client):
    path = tmp_path / "a.h5"
    writer.call(start_detector, path)
    for n, picture in enumerate(PICTURES):
        for step, expected in (announce_picture, 0 * picture), (store_picture, picture):
            writer.call(step, n)
            for _ in range(5):
                oracle.assert_same(client.read(path, "data", subscripts=[-1]), expected)
    oracle.assert_same(client.read(path, "data"), PICTURES)
    stats = daemon.stats()
    assert (stats["direct_reads"], stats["served_reads"]) == (31, 0)
    assert stats["file_misses"] <= 2 * len(PICTURES)
    assert str(path) not in daemon.open_files()


def start_scan(path, values, name="data", chunks=(1, 4), **options):
    """Ends the last writer first."""
    while held:
        held.pop().close()
    held.append(h5py.File(path, "w", libver="latest"))
    data = held[-1].create_dataset(name, data=values, maxshape=(None, 4), chunks=chunks, **options)
    data.attrs["first"] = values[0, 0]
    frames.start_swmr()


RAMP = np.arange(32, dtype="i4").reshape(8, 4)
LONGER = np.arange(1000, 5000, dtype="i4").reshape(-1, 4)
SUCCESSORS = {
    "values": (RAMP + 100,),
    "type": (RAMP.astype("f4") + 0.5,),
    "chunks": (LONGER, "data", (8, 1)),
    "places": (LONGER, "data", (1, 4)),
}


@pytest.mark.parametrize("served", [False, True])
def test_another_writer_takes_over_between_two_reads(tmp_path, writer, client, served):
    path = tmp_path / "a.h5"
    for successor in SUCCESSORS.values():
        for scan in (RAMP,), successor:
            writer.call(start_scan, path, *scan)
            oracle.assert_same(client.read(path, "data", served=served), scan[0])
            assert client.read(path, "data", attribute="first") == scan[0][0, 0]
    writer.call(start_scan, path, LONGER, "date")
    assert client.names(path, "/") == ["date"]
    with oracle.fails_with(h5c.Status.NO_DATASET):
        client.read(path, "data")


def overwrite(value):
    held[-1]["data"][...] = value
    held[-1]["data"].flush()


@pytest.mark.parametrize("served", [False, True])
def test_a_chunk_is_rewritten_in_place(tmp_path, writer, client, served):
    writer.call(start_scan, tmp_path / "a.h5", RAMP)
    for value in range(3):
        writer.call(overwrite, value)
        oracle.assert_same(client.read(tmp_path / "a.h5", "data", served=served), 0 * RAMP + value)


@contextlib.contextmanager
def relay(daemon, path, before_reply):
    """A socket that leads to the daemon, and calls a function before it passes each reply on."""
    def pump(source, target, hook):
        with contextlib.suppress(OSError):
            while (received := socket.recv_fds(source, 1 << 20, 16))[0]:
                hook()
                socket.send_fds(target, [received[0]], received[1])
                for fd in received[1]:
                    os.close(fd)
            target.shutdown(socket.SHUT_WR)

    def serve():
        with listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
            far.connect(str(daemon.socket))
            replies = threading.Thread(target=pump, args=(far, near, before_reply), daemon=True)
            replies.start()
            pump(near, far, lambda: None)
            replies.join()

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield path


def test_the_newest_frame_takes_one_message(tmp_path, run_dir, writer, daemon):
    path, replies = tmp_path / "a.h5", []
    writer.call(start_detector, path)
    with relay(daemon, run_dir / "relay", lambda: replies.append(1)) as near:
        with h5c.Client(near) as client:
            for n, picture in enumerate(PICTURES):
                writer.call(announce_picture, n)
                writer.call(store_picture, n)
                replies.clear()
                oracle.assert_same(client.read(path, "data", subscripts=[-1]), picture)
                assert len(replies) == 1 or n == 0  # the first read also gets the greeting


def rewrite_and_close(path, values):
    start_scan(path, values, compression="gzip", chunks=(8, 4))
    held.pop().close()


@pytest.mark.parametrize(
    "served, first, n_replies", [(False, 0, 1), (False, 0, 2), (False, 7, 1), (True, 0, 1)]
)
@pytest.mark.parametrize("successor", ["type", "chunks", "places", "no SWMR"])
def test_another_writer_takes_over_during_a_read(
    tmp_path, run_dir, writer, daemon, successor, served, first, n_replies
):
    """The reader gets a layout or addresses that were right when they were sent."""
    path, plan = tmp_path / "a.h5", []
    scan = SUCCESSORS.get(successor, (LONGER,))
    change = start_scan if successor in SUCCESSORS else rewrite_and_close

    def interfere():
        if plan and plan.pop():
            writer.call(change, path, *scan)

    writer.call(start_scan, path, RAMP)
    with relay(daemon, run_dir / "relay", interfere) as near, h5c.Client(near) as client:
        oracle.assert_same(client.read(path, "data"), RAMP)
        plan += [True] + [False] * (n_replies - 1)
        got = client.read(path, "data", start=[first, 0], count=[8 - first, 4], served=served)
    assert not plan
    assert any(got.dtype == one.dtype and (got == one[first:8]).all()
               for one in (RAMP, scan[0]))


def fill_slowly(path, ready, stop):
    with h5py.File(path, "w", libver="latest") as file:
        data = file.create_dataset(
            "data", (1,), "i4", maxshape=(None,), chunks=(500,), compression="gzip", fillvalue=-1
        )
        data[0] = 0
        file.swmr_mode = True
        os.mkdir(ready)
        while not os.path.exists(stop):
            data.resize(len(data) + 1, 0)
            data[-1] = len(data) - 1
            data.flush()


def test_a_filtered_chunk_moves_as_it_fills(tmp_path, writer, daemon, client):
    path, ready, stop = (tmp_path / name for name in ("a.h5", "ready", "stop"))
    writer.start(fill_slowly, path, ready, stop)
    try:
        harness.wait_until(ready.exists, "the writer is at work")
        n_seen = 0
        while n_seen < 2000:
            got = client.read(path, "data")
            assert len(got) >= n_seen
            n_seen = len(got)
            assert (got[:-1] == np.arange(n_seen - 1)).all() and got[-1] in (n_seen - 1, -1)
    finally:
        stop.touch()
        writer.result()
    assert daemon.stats()["direct_reads"] > 0


def start_with_links(path):
    start_scan(path, RAMP)
    held.pop().close()
    held.append(h5py.File(path, "r+", libver="latest"))
    group = held[-1].create_group("many")
    for n in range(N_LINKS):
        group.id.links.create_hard(b"%05d" % n, held[-1].id, b"data")
    frames.start_swmr()


def bytes_read(daemon):
    return sum(int(harness.read_proc(pid, "io").split()[1]) for pid in daemon.worker_pids())


def test_a_large_group_is_walked_once(tmp_path, writer, daemon, client, settle):
    path, names = tmp_path / "a.h5", [f"{n:05}" for n in range(N_LINKS)]
    writer.call(start_with_links, path)
    assert client.names(path, "many") == names
    assert opens(daemon) <= 2  # one for the group, and one for its names
    settle(tmp_path)
    assert client.names(path, "many") == names
    before = bytes_read(daemon)
    assert client.names(path, "many") == names
    assert bytes_read(daemon) - before < path.stat().st_size / 10
    assert opens(daemon) <= 2


def write_live(path, first):
    with h5py.File(path, "w") as file:
        data = file.create_dataset("data", data=np.arange(first, first + 3000), chunks=(1,))
        data.attrs["note"] = f"from {first}"
        file["large"] = np.full(1 << 20, first)
        file["texts"] = [f"text {first + n}" for n in range(3)]


def test_a_young_file_is_opened_once_for_each_version(tmp_path, daemon, client):
    path = tmp_path / "a.h5"
    for first in range(3):
        write_live(path, first)
        before = opens(daemon)
        oracle.assert_same(client.read(path, "data"), np.arange(first, first + 3000))
        oracle.assert_same(client.read(path, "large", served=True), np.full(1 << 20, first))
        assert client.names(path, "/") == ["data", "large", "texts"]
        assert f"from {first}" in str(client.values(path, "data", attribute="note").values)
        assert f"text {first + 2}" in str(client.values(path, "texts", served=True).values)
        assert opens(daemon) - before <= 2  # a second open if the file has settled meanwhile
