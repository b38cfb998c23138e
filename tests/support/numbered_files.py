"""Thousands of small files, each of which tells its number."""

import os

import numpy as np

from support import h5c, oracle

NAMES = ["a", "b", "c"]


def values(number, name):
    return np.full(16, 10 * number + NAMES.index(name), "i8")


def make(folder, count):
    """Patches copies of one file, which is far quicker than libhdf5."""
    mark = 0x1234_5678_9ABC
    template = oracle.write(folder / "template", **{name: values(mark, name) for name in NAMES})
    image = template.read_bytes()
    offsets = {name: image.index(values(mark, name).tobytes()) for name in NAMES}
    copy = bytearray(image)
    paths = [str(folder / f"{number:05}.h5") for number in range(count)]
    for number, path in enumerate(paths):
        for name, offset in offsets.items():
            data = values(number, name).tobytes()
            copy[offset:offset + len(data)] = data
        with open(path, "wb") as file:
            file.write(copy)
        # A time of whole milliseconds looks like a coarse clock's, and the file would stay live.
        if os.stat(path).st_ctime_ns % 1_000_000 == 0:
            os.utime(path)
    return paths


def expected(path, name):
    return values(int(path[-8:-3]), name).tolist()


def check_each(client, paths, name="a", **options):
    for path in paths:
        assert client.read(path, name, **options).tolist() == expected(path, name)


def check_batch(client, paths, name="a", **options):
    results = client.read_many([h5c.request(path, name, **options) for path in paths])
    for path, result in zip(paths, results):
        assert not isinstance(result, h5c.Error), result
        assert result.tolist() == expected(path, name)
