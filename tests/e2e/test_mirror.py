"""The FUSE mirror costs and caches what an NFS client does, so that its counts mean something."""

import os

import pytest

import mounts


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
