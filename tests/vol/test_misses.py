"""What the patch and the connector spend on a file that is new, or on a file server."""

import os
import sys

import pytest

import programs
from support import harness, mounts, numbered_files

N_FILES = 20
READ = """
import h5py, sys
for path in sys.argv[2:]:
    with h5py.File(path, "r") as file:
        print([int(file[name][i]) for name in list(file) for i in range(int(sys.argv[1]))])
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("misses")
    numbered_files.make(folder, N_FILES)
    settle(folder)
    (folder / "later").touch()  # this stamp proves the age of the other files
    return folder


def patched(daemon, *arguments):
    source = f"import h5cclient; h5cclient.patch_h5py()\n{READ}"
    variables = programs.environment(daemon)
    variables["LD_PRELOAD"] = harness.sanitizer_runtime() or ""
    return programs.python(None, source, *arguments, **variables)


def connected(daemon, *arguments):
    return programs.python(daemon, READ, *arguments)


@pytest.mark.parametrize("read", [patched, connected])
def test_an_open_file_asks_no_more_of_a_server_than_libhdf5(folder, daemon, tmp_path, read):
    with mounts.mirror(folder, tmp_path / "mirror") as mirror:
        def counted(run):
            before = mirror.counts()
            output = run()
            counts = mirror.counts() - before
            # The mirror counts an unlock, but not the one that a close makes in its place.
            assert N_FILES <= counts.pop("lock") <= 2 * N_FILES
            return output, counts.total()

        paths = sorted(mirror.place.glob("*.h5"))
        programs.python(None, READ, 16, *paths)  # for the page cache
        expected, by_libhdf5 = counted(lambda: programs.python(None, READ, 16, *paths))
        for _ in "new", "learnt":
            output, by_us = counted(lambda: read(daemon, 16, *paths))
            # The library asks a few questions about each mount.
            assert output == expected and by_us < by_libhdf5 + N_FILES // 2
            harness.await_learning(daemon)
    assert daemon.stats()["reads"] > 0


@pytest.mark.parametrize("n_passes, most_learnt", [(1, 1), (2, N_FILES)])
def test_a_daemon_that_ends_with_its_command_learns_only_what_is_met_again(
        folder, n_passes, most_learnt):
    paths = sorted(folder.glob("*.h5")) * n_passes
    script = """"$@" >/dev/null; until "$0" stats --json | grep -q '"backlog": *0'; do :; done
                "$0" files --json | grep -o '[0-9][.]h5' | wc -l"""
    done = programs.run(None, harness.CTL, "run", "--vol", "--workers=1", "--", "sh", "-c", script,
                        harness.CTL, sys.executable, "-c", READ, 1, *paths,
                        LD_PRELOAD=harness.sanitizer_runtime() or "",
                        ASAN_OPTIONS=programs.SANITIZER_OPTIONS)
    assert int(done.stdout) == most_learnt, done.stderr


def test_what_is_known_is_not_learnt_again(folder, daemon):
    paths = sorted(map(os.fspath, folder.glob("*.h5")))
    for _ in range(2):
        connected(daemon, 1, *paths)
        harness.await_learning(daemon)
    learnt = daemon.stats()
    connected(daemon, 1, *paths)
    harness.await_learning(daemon)
    assert daemon.stats()["layout_misses"] == learnt["layout_misses"]
    assert learnt["file_misses"] == N_FILES
