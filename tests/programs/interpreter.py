"""Imports a driver, and then takes the steps that arrive on a socket, each program in a fork.

usage: interpreter.py INTERFACE plain|cached DESCRIPTOR
"""

import gc
import importlib
import os
import resource
import sys
import warnings
from multiprocessing.connection import Connection

from generator import TOP
from support import harness


def outcome_of(function, *arguments):
    """("gives", the value's text, "") or ("raises", the class, the words)."""
    try:
        return "gives", repr(function(*arguments)), ""
    except Exception as error:
        return "raises", type(error).__name__, str(error)[:200]


def serve(channel, driver):
    """A child takes over the channel until it ends, and its parent then tells how it ended."""
    top = None
    while True:
        name, arguments = channel.recv()
        if name == "fork":
            if pid := os.fork():
                code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                channel.send(("ends", f"with {code}", ""))
            else:
                channel.send(("starts", os.getpid(), ""))
        elif name == "exit":
            os._exit(0)
        elif name == "begin":
            top, limit = arguments
            os.chdir(top)
            if limit:
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        else:
            arguments = [each.replace(TOP, top) if isinstance(each, str) else each
                         for each in arguments]
            verb, text, words = outcome_of(getattr(driver, name), *arguments)
            driver.tidy()
            channel.send((verb, text.replace(os.path.dirname(top), f"{TOP}/..").replace(
                f"{TOP}/../top", TOP), words))


def main(interface, side, descriptor):
    warnings.simplefilter("ignore")
    sys.modules.update(scipy=None, distributed=None)  # optional for Dask, and they slow each fork
    driver = importlib.import_module(f"{interface}_driver").Driver(side == "cached")
    harness.drop_capabilities()
    # When the collector runs depends on the side, and what it frees closes files.
    gc.collect()
    gc.freeze()
    gc.disable()
    try:
        serve(Connection(int(descriptor)), driver)
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
