"""Threads read while files and the daemon are replaced. tests/threads/run adds ThreadSanitizer."""

import os
import shutil
import subprocess

import pytest

from support import harness, scenario_files

PROGRAM = harness.BUILD_DIR / "bin/h5cstress"
ROUNDS = int(os.environ.get("H5C_STRESS_ROUNDS") or 4)
STEPS_PER_CHANGE = 60


def point_at(folder, name):
    """A swapped link leads to settled files, which the library caches."""
    (folder / "next").symlink_to(name)
    (folder / "next").replace(folder / "data")


def rename_over(folder, name):
    """This makes the file live."""
    shutil.copy(folder / name, folder / "next")
    (folder / "next").replace(folder / name)


@pytest.mark.timeout(60 * ROUNDS)
def test_threads_share_a_client_through_changes(start_daemon, run_dir, monkeypatch):
    monkeypatch.setenv("TSAN_OPTIONS", f"log_path={run_dir}/sanitizer")
    scenario_files.write(run_dir / "first")
    for name in "second", "live":
        shutil.copytree(run_dir / "first", run_dir / name)
    point_at(run_dir, "first")
    harness.settle(run_dir / "live")
    options = "--workers", "2", "--max-files", "4"
    daemon = start_daemon(*options)

    def read_on():
        print(STEPS_PER_CHANGE, file=readers.stdin, flush=True)
        assert readers.stdout.readline() == "done\n"

    readers = subprocess.Popen([PROGRAM, daemon.socket, harness.SEED], cwd=run_dir, text=True,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        for number in range(ROUNDS):
            for name in "live", "second", "first":
                point_at(run_dir, name)
                read_on()
                for file in "main.h5", "other.h5":
                    rename_over(run_dir / "live", file)
                read_on()
            (daemon.kill if number % 2 else daemon.stop)()
            daemon = start_daemon(*options, socket=daemon.socket)
        read_on()
        print(readers.communicate()[0])
    finally:
        readers.kill()
    assert readers.returncode == 0
