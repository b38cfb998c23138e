"""A pytest plugin. Tests make and change files under /writer, and h5cached reads under /reader."""

import os

WRITER, READER = "/writer/", "/reader/"


def on_reader(path):
    return os.fsdecode(path).replace(WRITER, READER, 1)


def pytest_configure():
    from support import h5c  # only after conftest.py, which has pytest rewrite its assertions

    request, describe, error, chdir = h5c.request, h5c.Client.describe, h5c.Error.__init__, os.chdir
    h5c.request = lambda file, *rest, **options: request(on_reader(file), *rest, **options)
    h5c.Client.describe = lambda self, file, *rest: describe(self, on_reader(file), *rest)
    os.chdir = lambda path: chdir(on_reader(path))
    h5c.Error.__init__ = lambda self, status, message: error(
        self, status, os.fsdecode(message).replace(READER, WRITER))
