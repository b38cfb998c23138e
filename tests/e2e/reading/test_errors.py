"""Each failure has its own status, and a message that names the file, the dataset and the cause."""

import os
import threading
import zlib

import h5py
import numpy as np
import pytest

from support import h5c, harness, oracle
from support.h5c import Status
from support.oracle import fails_with

GRID = np.arange(60, dtype="i4").reshape(6, 10)
NOBODY = 65534
UNREGISTERED_FILTER = 40123


def write_damaged_chunks(file):
    def with_chunk(name, chunk, **filters):
        dataset = file.create_dataset(name, GRID.shape, GRID.dtype, chunks=GRID.shape, **filters)
        dataset.id.write_direct_chunk((0, 0), chunk)

    with_chunk("bad checksum", GRID.tobytes() + b"1234", fletcher32=True)
    with_chunk("bad stream", b"this was never deflated", compression="gzip")
    with_chunk("short stream", zlib.compress(GRID.tobytes()[:100]), compression="gzip")
    with_chunk("odd filter", b"1234", compression=UNREGISTERED_FILTER, allow_unknown_filter=True)


@pytest.fixture(scope="module")
def good(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("errors")
    with h5py.File(folder / "good.h5", "w") as file:
        file["grid"] = GRID
        file["words"] = np.array([b"one", b"two"])
        file["dangling"] = h5py.SoftLink("/nowhere")
        file.create_group("branch")
        file.create_dataset("vast", (2**40, 2**40), "f8", chunks=(4, 4))
        write_damaged_chunks(file)
    (folder / "text.h5").write_text("no signature here\n" * 100)
    (folder / "empty.h5").touch()
    whole = oracle.write(folder / "whole.h5", grid=GRID).read_bytes()
    (folder / "cut.h5").write_bytes(whole[:-100])
    (folder / "folder.h5").mkdir()
    os.mkfifo(folder / "fifo.h5")
    settle(folder)
    return folder / "good.h5"


def check_failure(client, status, path, name, *causes, **options):
    """The second round gets whatever the first has cached."""
    for served in False, False, True:
        with fails_with(status, path, name, *causes):
            client.read(path, name, served=served, **options)


def test_files_that_cannot_be_read(good, client):
    for name, status, cause in [
        ("absent.h5", Status.NO_FILE, "no such file"),
        ("good.h5/below.h5", Status.NO_FILE, "directory"),
        ("text.h5", Status.NOT_HDF5, "HDF5"),
        ("empty.h5", Status.NOT_HDF5, "is empty"),
        ("folder.h5", Status.NOT_HDF5, "a folder"),
        ("fifo.h5", Status.NOT_HDF5, "a pipe"),
        ("cut.h5", Status.CORRUPT, "truncated"),
    ]:
        check_failure(client, status, good.parent / name, "grid", cause)
        with fails_with(status, name, "grid", cause):
            client.describe(good.parent / name, "grid")


def test_names_that_are_no_dataset(good, client):
    for name in "absent", "branch/absent", "absent/below", "grid/below", "dangling":
        check_failure(client, Status.NO_DATASET, good, name)
    check_failure(client, Status.NO_DATASET, good, "branch", "group")


def test_no_permission(run_dir, daemon):
    run_dir.chmod(0o755)
    path = oracle.write(run_dir / "secret.h5", grid=GRID)

    def read_without_permission():
        with h5c.Client(daemon.socket) as client:
            oracle.assert_same(client.read(path, "grid"), GRID)
            path.chmod(0)
            if os.geteuid() == 0:
                os.setuid(NOBODY)
            assert path.exists()
            check_failure(client, Status.PERMISSION, path, "grid", "permission")

    harness.Child(read_without_permission).result()


def test_selections_out_of_range(good, client):
    for selection in [
        {"start": [7, 0]},
        {"start": [0, 10], "count": [1, 1]},
        {"count": [6, 11]},
        {"count": [4, 1], "stride": [2, 1]},
        {"start": [2**64 - 1, 0], "count": [2, 1]},
        {"count": [3, 1], "stride": [2**63, 1]},
        {"points": [[0, 0], [6, 0]]},
    ]:
        check_failure(client, Status.RANGE, good, "grid", "axis", **selection)


def test_a_small_buffer_is_left_alone_and_told_the_size(good, client):
    out = np.full(GRID.size * 8 - 1, 7, np.uint8)
    check_failure(client, Status.BUFFER, good, "grid", GRID.size * 8, dtype="f8", out=out)
    request = h5c.request(good, "grid", "f8", out=out)
    with fails_with(Status.BUFFER):
        client.submit(request)
    assert (request.size, request.result_shape[:2]) == (GRID.size * 8, list(GRID.shape))
    assert (out == 7).all()


def test_requests_that_make_no_sense(good, client):
    one = h5c.request(good, "grid", start=[0, 0]).start
    for fields in [
        {"file": None},
        {"dataset": None},
        {"type": 99},
        {"rank": -1, "start": one},
        {"rank": 33, "start": one},
        {"rank": 2, "stride": one},
        {"rank": 2, "start": one, "points": one, "n_points": 1},
    ]:
        request = h5c.request(good, "grid")
        for name, value in fields.items():
            setattr(request, name, value)
        with fails_with(Status.INVALID):
            client.submit(request)


def test_selections_that_cannot_be_met(good, client):
    wrong_rank, too_large = client.read_many(
        [h5c.request(good, "grid", start=[0]), h5c.request(good, "vast")]
    )
    assert wrong_rank.status in (Status.RANGE, Status.INVALID), wrong_rank
    assert too_large.status in (Status.LIMIT, Status.NO_MEMORY), too_large


def test_damaged_chunks(good, client):
    for name in "bad checksum", "bad stream":
        check_failure(client, Status.CORRUPT, good, name)
    with fails_with(Status.CORRUPT, good, "short stream"):
        client.read(good, "short stream")


def test_a_missing_filter_is_named(good, client):
    check_failure(client, Status.FILTER, good, "odd filter", UNREGISTERED_FILTER)


def test_words_are_no_numbers(good, client):
    check_failure(client, Status.TYPE, good, "words", "strings", dtype="f8")


def test_each_item_of_a_batch_fails_alone(good, client):
    items = [(good, "grid"), (good, "absent"), (good.parent / "text.h5", "grid"), (good, "grid")]
    first, absent, text, last = client.read_many([h5c.request(*item) for item in items])
    oracle.assert_same(first, GRID)
    oracle.assert_same(last, GRID)
    assert absent.status == Status.NO_DATASET and "absent" in absent.message
    assert text.status == Status.NOT_HDF5 and "text.h5" in text.message


def test_messages_are_safe_to_print(good, client):
    with pytest.raises(h5c.Error, match="%s%n") as caught:
        client.read(good, "\x1b[2J\n%s%n")
    assert caught.value.message.isprintable()


def test_each_thread_has_its_own_last_error(good, client):
    with fails_with(Status.NO_DATASET):
        client.read(good, "mine")
    other = threading.Thread(target=client.read_many, args=([h5c.request(good, "theirs")],))
    other.start()
    other.join()
    assert b"mine" in h5c.library().h5c_last_error()


def test_every_status_has_its_own_words():
    words = {h5c.library().h5c_strerror(status) for status in [*Status, -1000]}
    assert len(words) == len(Status) + 1 and all(words)
