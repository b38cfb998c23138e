"""The FUSE mirror costs and caches what an NFS client does, so that its counts mean something."""

import fcntl
import os

import pytest

from support import mounts


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    (folder / "file").write_text("old")
    return folder


@pytest.fixture
def mirror(source, tmp_path):
    with mounts.mirror(source, tmp_path / "mirror") as mounted:
        assert (mounted.place / "file").read_text() == "old"
        yield mounted


def test_reading_again_costs_only_the_open(source, mirror):
    before = mirror.counts()
    assert (mirror.place / "file").read_text() == "old"
    real, seen = os.stat(source / "file"), os.stat(mirror.place / "file")
    assert (seen.st_ino, seen.st_ctime_ns) == (real.st_ino, real.st_ctime_ns)
    assert mirror.counts() - before == {"open": 1}


def test_a_lock_is_taken_at_the_server(source, mirror):
    with open(mirror.place / "file") as reader, open(source / "file") as writer:
        before = mirror.counts()
        fcntl.flock(reader, fcntl.LOCK_SH | fcntl.LOCK_NB)
        assert mirror.counts() - before == {"lock": 1}
        with pytest.raises(BlockingIOError):
            fcntl.flock(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_an_open_sees_a_rewrite_and_a_replacement(source, mirror):
    (source / "file").write_text("longer")
    assert (mirror.place / "file").stat().st_size == 3
    assert (mirror.place / "file").read_text() == "longer"
    (source / "other").write_text("replaced")
    (source / "other").rename(source / "file")
    assert (mirror.place / "file").read_text() == "replaced"


def test_a_long_listing_is_whole(source, mirror):
    for number in range(500):
        (source / f"link{number}").symlink_to("file")
    assert sorted(os.listdir(mirror.place)) == sorted(os.listdir(source))
    assert (mirror.place / "link7").read_text() == "old"
