"""A shared daemon under an account of its own, and code that runs as other users."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support import harness

SERVICE, ALICE, BOB, CAROL = range(64001, 64005)


def start_as(uid, function):
    def run():
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
        return function()

    return harness.Child(run)


def call_as(uid, function):
    return start_as(uid, function).result()


def give(path, uid):
    os.chown(path, uid, uid)
    os.chmod(path, 0o600)


def public_folder():
    """Only root may write above it, or readers would not trust a socket there."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as other users")
    folder = tempfile.TemporaryDirectory(prefix="h5c-test-", dir="/run")
    os.chmod(folder.name, 0o755)
    return folder


def start_shared(start_daemon, folder, *options, **popen_options):
    """Other accounts may not be able to reach the build, so it runs from a copy."""
    home = Path(tempfile.mkdtemp(dir=folder))
    home.chmod(0o755)
    os.chown(home, SERVICE, SERVICE)
    programs = Path(os.environ["TMPDIR"])
    programs.chmod(0o755)
    if not (programs / "h5cached").exists():
        shutil.copy(harness.DAEMON, programs)
        shutil.copytree(harness.BUILD_DIR / "test-plugins", programs / "test-plugins")
    return start_daemon(
        "--shared", *options, socket=home / "socket", program=programs / "h5cached",
        user=SERVICE, group=SERVICE, extra_groups=[], **{"cache": home, **popen_options},
    )
