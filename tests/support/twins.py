"""Two files of one size with x and y at swapped addresses, so a stale layout gives no error."""

import os

import h5py
import numpy as np

from support import h5c, oracle

VALUES = {"x": np.arange(512.0), "y": -np.arange(512.0)}


def write(path, which):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        for name in sorted(VALUES, reverse=bool(which)):
            file.create_dataset(name, data=VALUES[name], track_times=False)
        file.attrs["which"] = which
    os.utime(path, (1000, 1000))
    return path


def check(client, path, which):
    assert client.read(path, "/", attribute="which") == which
    for name, values in VALUES.items():
        oracle.assert_same(client.read(path, name), values)
        oracle.assert_same(client.read(path, name, served=True), values)
    batch = client.read_many([h5c.request(path, name) for name in VALUES])
    for got, values in zip(batch, VALUES.values()):
        oracle.assert_same(got, values)


def check_as_newcomer(socket, path, which):
    with h5c.Client(socket) as client:
        check(client, path, which)
