"""The commands that pip puts on the PATH. Each becomes the program of that name in the package.

This module lies outside the package, so that a command does not wait for NumPy to load.
"""

import os
import signal
import sys


def become(name: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "h5cclient", name)
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores them, and so would the program
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{name}: cannot run {program}: {error.strerror}")


def h5cached() -> None:
    become("h5cached")


def h5cctl() -> None:
    become("h5cctl")
