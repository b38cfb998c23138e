"""The chunk cache: what it takes, what it hits, and when chunks go."""

import json
import mmap
import os
import resource
import shutil
import signal

import h5py
import hdf5plugin  # noqa: F401  (registers its plugins)
import numpy as np
import pytest

from support import filter_streams, h5c, harness, oracle
from support.chunked_frames import FRAME_BYTES, FRAME_SHAPE, frames, read_frames, write_frames
from support.harness import MIB, Child, wait_until

N_FRAMES, N_MANY, N_DAYS = 12, 384, 40
SERVED = {"szip": {"compression": "szip"}, "scale-offset": {"scaleoffset": 0},
          "bzip2": {"compression": filter_streams.BZIP2}}
BLOCKS = {
    "bitshuffle": (filter_streams.BITSHUFFLE, (0, 4, 2, 0, filter_streams.WITH_LZ4)),
    "blosc": (filter_streams.BLOSC, (2, 2, 2, 0, 5, 1, 1)),
}
LARGE = np.random.default_rng(0).poisson(3, (2048, 2051)).astype("u2")


def write_blocks(file, name, number, parameters):
    """One large chunk. libhdf5 encodes it if it has the plugin."""
    is_plugin = h5py.h5z.filter_avail(number)
    dataset = file.create_dataset(
        name, LARGE.shape, LARGE.dtype, chunks=LARGE.shape, compression=number,
        compression_opts=parameters[3:] if is_plugin and name == "bitshuffle" else parameters,
        allow_unknown_filter=True,
    )
    if is_plugin:
        dataset[...] = LARGE
    else:
        dataset.id.write_direct_chunk((0, 0), filter_streams.apply(number, parameters,
                                                                   LARGE.tobytes()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("chunks")
    for name in "frames", "rewritten", "replaced", "deleted":
        write_frames(folder / f"{name}.h5", N_FRAMES)
    write_frames(folder / "other.h5", N_FRAMES, seed=1)
    write_frames(folder / "many.h5", N_MANY)
    for day in range(N_DAYS):
        write_frames(folder / f"day{day}.h5", 4)
    for name, options in SERVED.items():
        write_frames(folder / f"{name}.h5", N_FRAMES, **options)
    with h5py.File(folder / "blocks.h5", "w") as file:
        for name, (number, parameters) in BLOCKS.items():
            write_blocks(file, name, number, parameters)
    settle(folder)
    return folder


def counts(daemon):
    stats = daemon.stats()
    return stats["chunk_hits"], stats["chunk_misses"]


def shuffled(n, seed=0):
    return np.random.default_rng(seed).permutation(n).tolist()


def test_a_new_process_decodes_nothing(folder, daemon):
    for expected in (0, N_FRAMES), (N_FRAMES, N_FRAMES):
        Child(lambda: read_frames(daemon, folder / "frames.h5", shuffled(N_FRAMES))).result()
        assert counts(daemon) == expected
    stats = daemon.stats()
    assert stats["chunk_hit_rate"] == 0.5 and stats["chunk_bytes"] >= N_FRAMES * FRAME_BYTES


def test_the_figures_are_shown(folder, daemon):
    for _ in range(2):
        read_frames(daemon, folder / "frames.h5", [5])
    assert "50.0 %: 1 of 2 needed no decoding" in daemon.ctl("stats").stdout
    assert "h5cached_chunk_hits_total 1\n" in daemon.ctl("stats", "--prometheus").stdout
    top = "top", "-n", 1, "--interval", 0.1
    assert "chunk hit rate" in daemon.ctl(*top).stdout
    assert json.loads(daemon.ctl(*top, "--json").stdout)["chunk_evictions_per_second"] == 0


@pytest.mark.parametrize("name", ["frames", *SERVED])
def test_any_part_of_a_cached_chunk_is_right(folder, daemon, name):
    path, random = folder / f"{name}.h5", np.random.default_rng(int(harness.SEED))
    shape = np.array([N_FRAMES, *FRAME_SHAPE])
    with h5py.File(path) as file:
        for _ in range(40):
            start = random.integers(shape)
            stride = random.choice([1, 1, 1, 2, 7], 3)
            count = 1 + random.integers((shape - start - 1) // stride + 1)
            selection = [{"start": start, "count": count, "stride": stride},
                         {"points": random.integers(shape, size=(9, 3))}][random.integers(2)]
            selection = {name: numbers.tolist() for name, numbers in selection.items()}
            dtype = random.choice([None, "u1", "f4", "i8"])
            with h5c.Client(daemon.socket) as client:
                oracle.assert_same(client.read(path, "frames", dtype=dtype, **selection),
                                   oracle.read(file["frames"], dtype, **selection))
    assert counts(daemon)[0] > 40


@pytest.mark.parametrize("name", SERVED)
def test_a_worker_decodes_a_chunk_once(folder, daemon, name):
    path = folder / f"{name}.h5"
    for row in range(20):
        with h5c.Client(daemon.socket) as client:
            got = client.read(path, "frames", start=[3, row, 0], count=[1, 1, FRAME_SHAPE[1]])
        assert (got == frames(N_FRAMES)[3, row]).all()
    assert counts(daemon) == (19, 1)


@pytest.mark.parametrize("name", BLOCKS)
def test_quick_codecs_are_cached_only_for_their_parts(folder, daemon, client, name):
    path = folder / "blocks.h5"
    for _ in range(2):
        assert (client.read(path, name) == LARGE).all()
    assert (client.read(path, name, start=[700, 5], count=[9, 30]) == LARGE[700:709, 5:35]).all()
    assert daemon.stats()["chunk_bytes"] == 0
    for row in shuffled(len(LARGE))[:200]:
        assert (client.read(path, name, start=[row, 0], count=[1, 2051]) == LARGE[row]).all()
    hits, misses = counts(daemon)
    assert hits > 100 and misses == 1


def test_a_live_file_is_not_cached(tmp_path, daemon):
    path = tmp_path / "live.h5"
    write_frames(path, N_FRAMES)
    for _ in range(3):
        os.utime(path)
        read_frames(daemon, path, [1, 5])
    assert daemon.stats()["chunk_bytes"] == 0


def await_empty(daemon):
    wait_until(lambda: daemon.stats()["chunk_bytes"] == 0, "the chunks have gone")


@pytest.mark.parametrize("name", ["rewritten", "replaced", "deleted"])
def test_chunks_go_with_their_version(folder, daemon, name):
    path = folder / f"{name}.h5"
    read_frames(daemon, path, range(N_FRAMES))
    assert daemon.stats()["chunk_bytes"] > 0
    if name != "rewritten":
        path.unlink()
    if name != "deleted":
        shutil.copy2(folder / "other.h5", path)
        read_frames(daemon, path, range(N_FRAMES), seed=1)
        os.utime(path)  # in case that took so long that the file has settled
    await_empty(daemon)


def test_evict_takes_a_files_chunks(folder, daemon):
    read_frames(daemon, folder / "frames.h5", shuffled(N_FRAMES))
    alone = daemon.stats()["chunk_bytes"]
    read_frames(daemon, folder / "other.h5", shuffled(N_FRAMES), seed=1)
    daemon.ctl("evict", folder / "other.h5")
    assert daemon.stats()["chunk_bytes"] == alone
    daemon.ctl("evict", "--all")
    assert daemon.stats()["chunk_bytes"] == 0
    read_frames(daemon, folder / "frames.h5", shuffled(N_FRAMES))
    assert counts(daemon)[0] == 0


def test_shuffled_epochs_over_thrice_its_size_hit_a_third(folder, start_daemon):
    size = N_MANY * (FRAME_BYTES + 4096) // 3  # a large chunk takes a page more
    daemon = start_daemon("--chunk-cache", size)
    for epoch in range(6):
        hits = counts(daemon)[0]
        read_frames(daemon, folder / "many.h5", shuffled(N_MANY, epoch), n_frames=N_MANY)
        assert epoch == 0 or counts(daemon)[0] - hits > 0.29 * N_MANY
        assert daemon.stats()["chunk_bytes"] <= size


def test_a_full_cache_turns_to_new_data(folder, start_daemon):
    daemon = start_daemon("--chunk-cache", "2M")
    read_frames(daemon, folder / "many.h5", shuffled(N_MANY), n_frames=N_MANY)
    for epoch in range(4):
        hits = counts(daemon)[0]
        read_frames(daemon, folder / "frames.h5", shuffled(N_FRAMES, epoch))
    assert counts(daemon)[0] - hits > N_FRAMES / 2 and daemon.stats()["chunk_evictions"] > 0


def test_a_pass_over_more_than_fits_fills_nothing(folder, start_daemon):
    daemon = start_daemon("--chunk-cache", "2M")
    with h5c.Client(daemon.socket) as client:
        assert (client.read(folder / "many.h5", "frames") == frames(N_MANY)).all()
    assert daemon.stats()["chunk_bytes"] == 0


def test_a_pass_over_many_files_fills_a_part_and_the_next_pass_the_rest(folder, start_daemon):
    daemon = start_daemon("--chunk-cache", "8M")
    for least in MIB, 7 * MIB:  # how much more the first one fills depends on its speed
        with h5c.Client(daemon.socket) as client:
            for day in range(N_DAYS):
                assert (client.read(folder / f"day{day}.h5", "frames") == frames(4)).all()
        assert least <= daemon.stats()["chunk_bytes"] <= 8 * MIB


def test_by_default_it_is_inside_the_memory_budget(folder, start_daemon):
    daemon = start_daemon("--memory", "64M")
    read_frames(daemon, folder / "many.h5", shuffled(N_MANY), n_frames=N_MANY)
    stats = daemon.stats()
    assert stats["chunk_bytes"] <= 48 * MIB and stats["chunk_limit_bytes"] <= 48 * MIB


@pytest.mark.parametrize("by_variable", [False, True])
def test_it_can_be_off(folder, start_daemon, monkeypatch, by_variable):
    if by_variable:
        monkeypatch.setenv("H5C_CHUNK_CACHE", "off")
    daemon = start_daemon(*[] if by_variable else ["--chunk-cache", "off"])
    for name in "frames", "szip":
        read_frames(daemon, folder / f"{name}.h5", [1, 1, 7])
    assert counts(daemon) == (0, 0) and daemon.stats()["chunk_bytes"] == 0


def test_stopped_and_killed_readers_spoil_nothing(folder, start_daemon, unsanitized):
    daemon, path = start_daemon("--chunk-cache", "1M"), folder / "many.h5"

    def read_forever(seed):
        for first in shuffled(N_MANY - 24, seed) * 1000:
            read_frames(daemon, path, [first + i for i in shuffled(24)] * 3, n_frames=N_MANY)

    frames(N_MANY)  # made once, before the forks
    for seed in range(8):
        victim, before = Child(lambda: read_forever(seed)), counts(daemon)
        try:
            wait_until(lambda: counts(daemon) != before, "it is reading")
            os.kill(victim.pid, signal.SIGSTOP)
            read_frames(daemon, path, shuffled(24, seed) * 4, n_frames=N_MANY)
            os.kill(victim.pid, signal.SIGCONT)
            read_frames(daemon, path, shuffled(N_MANY, seed)[:40], n_frames=N_MANY)
        finally:
            os.kill(victim.pid, signal.SIGKILL)
        assert victim.wait() == -signal.SIGKILL
    assert counts(daemon)[0] > 0


def test_a_reader_outlives_its_daemon(folder, start_daemon):
    first, path = start_daemon(), folder / "frames.h5"
    with h5c.Client(first.socket) as client:
        assert (client.read(path, "frames") == frames(N_FRAMES)).all()
        first.kill()
        second = start_daemon(socket=first.socket)

        def has_joined():
            assert (client.read(path, "frames") == frames(N_FRAMES)).all()
            return second.stats()["chunk_bytes"] > 0

        wait_until(has_joined, "it uses the new daemon's cache")


def test_a_limit_on_file_size_kills_no_reader(folder, daemon):
    def read():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        read_frames(daemon, folder / "frames.h5", range(N_FRAMES))

    Child(read).result()


def test_a_file_that_takes_the_descriptors_number_stays_whole(folder, daemon, client, tmp_path):
    path, own = folder / "frames.h5", tmp_path / "own"
    client.read(path, "frames", start=[0, 0, 0], count=[1, 1, 1])
    (number,) = (number for number, target in harness.descriptors(os.getpid()).items()
                 if "memfd:" in target and os.fstat(number).st_size > MIB)
    with open(own, "wb") as file:
        os.dup2(file.fileno(), number)
    assert (client.read(path, "frames") == frames(N_FRAMES)).all()
    assert os.fstat(number).st_ino == own.stat().st_ino and own.stat().st_size == 0
    os.close(number)


@pytest.mark.parametrize("text", ["1", " 2\n", "0", ""])
def test_a_bound_on_threads_changes_no_value(folder, daemon, monkeypatch, text):
    monkeypatch.setenv("H5C_THREADS", text)
    with h5c.Client(daemon.socket, max_threads=8) as client:
        assert (client.read(folder / "blocks.h5", "bitshuffle") == LARGE).all()


def test_a_bound_of_one_leaves_other_threads_no_work(folder, daemon, monkeypatch):
    def faults_of_other_threads():
        return (resource.getrusage(resource.RUSAGE_SELF).ru_minflt
                - resource.getrusage(resource.RUSAGE_THREAD).ru_minflt)

    monkeypatch.setenv("H5C_THREADS", "1")
    out = np.frombuffer(mmap.mmap(-1, N_MANY * FRAME_BYTES), "u2")  # pages that are yet to fault
    with h5c.Client(daemon.socket, max_threads=8) as client:
        before = faults_of_other_threads()
        client.submit(h5c.request(folder / "many.h5", "frames", out=out), lambda done: None)
        assert faults_of_other_threads() - before < 500
    assert (out == frames(N_MANY).ravel()).all()


def test_a_bad_bound_on_threads_is_named(daemon, monkeypatch):
    monkeypatch.setenv("H5C_THREADS", "many")
    with oracle.fails_with(h5c.Status.INVALID, "H5C_THREADS"):
        h5c.Client(daemon.socket)
