"""Writes a store by the rules of docs/daemon.md, with the volume that the caller gives."""

import ctypes
import os
import struct
import sys

import numpy as np

from support import rawclient


class Hash128(ctypes.Structure):
    _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]


_xxhash = ctypes.CDLL("libxxhash.so.0")
_xxhash.XXH3_64bits.restype, _xxhash.XXH3_128bits.restype = ctypes.c_uint64, Hash128
_MACHINE = (
    (sys.byteorder == "big") << 16 | struct.calcsize("P") << 8 | np.finfo(np.longdouble).nmant + 1
)


def _hash64(data):
    return _xxhash.XXH3_64bits(data, ctypes.c_size_t(len(data)))


def _hash128(data):
    halves = _xxhash.XXH3_128bits(data, ctypes.c_size_t(len(data)))
    return struct.pack("<2Q", halves.low, halves.high)


def fingerprint(path, volume):
    with open(path, "rb") as file:
        return _hash64(struct.pack("<3Q", _hash64(file.read(4096)), volume, _MACHINE)) | 1


def key(path, stamp, volume, question):
    numbers = struct.pack("<6Q", *stamp[1:], fingerprint(path, volume), 0)
    return _hash128(numbers + _hash128(question))


def write(cache, socket, path, names, volume, stamp=None):
    """Files the layouts of `names` in `path`, as the daemon at `socket` gives them."""
    records = b""
    with rawclient.RawClient(socket) as client:
        for question in map(rawclient.describe, names):
            [(status, body)] = client.ask(path, question).values[1]
            records += key(path, stamp or rawclient.stamp(path), volume, question)
            records += struct.pack("<Ib", len(body), status) + body
    write_file(cache, records)


def records_of(file):
    content, at = file.read_bytes(), 24
    while at < len(content):
        start, at = at, at + 21 + struct.unpack_from("<I", content, at + 16)[0]
        yield content[start:at]


def write_file(cache, records):
    """With no index, like the first release."""
    folder = cache / "h5cached" / str(os.geteuid())
    folder.mkdir(0o700, parents=True, exist_ok=True)
    file = folder / f"{os.urandom(16).hex()}.v1"
    file.write_bytes(b"H5CSTORE" + struct.pack("<IIQ", 1, len(records), _hash64(records)) + records)
    file.chmod(0o600)
    return file
