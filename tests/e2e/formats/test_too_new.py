"""A file in a later format than the daemon's libhdf5 knows is not called damaged."""

import struct

import h5py
import numpy as np
import pytest

from support.h5c import Status
from support.oracle import fails_with

DATASPACE, DATATYPE, FILL, LAYOUT, FILTERS, ATTRIBUTE = 1, 3, 5, 8, 11, 12
MASK = 2**32 - 1
SURELY, PERHAPS = "is too new", "is either too new"


def checksum(data):
    """Jenkins's lookup3, as HDF5 uses it."""
    def rotated(value, bits):
        return (value << bits | value >> 32 - bits) & MASK

    state = [0xDEADBEEF + len(data) & MASK] * 3
    blocks = list(struct.iter_unpack("<3I", bytes(data) + bytes(-len(data) % 12)))
    for n, block in enumerate(blocks, 1):
        state = [old + new & MASK for old, new in zip(state, block)]
        for i, bits in enumerate([4, 6, 8, 16, 19, 4] if n < len(blocks) else []):
            x, y, z = i % 3, (i + 1) % 3, (i + 2) % 3
            state[x] = (state[x] - state[z] & MASK) ^ rotated(state[z], bits)
            state[z] = state[z] + state[y] & MASK
    for i, bits in enumerate([14, 11, 25, 16, 4, 14, 24]):
        x, y = (i + 2) % 3, (i + 1) % 3
        state[x] = (state[x] ^ state[y]) - rotated(state[y], bits) & MASK
    return struct.pack("<I", state[2])


class Sample:
    """A file whose dataset x can be patched."""

    def __init__(self, folder, libver):
        self.path = folder / "sample.h5"
        with h5py.File(self.path, "w", libver=(libver, "v110")) as file:
            x = file.create_dataset("x", data=np.arange(8), chunks=(2,), compression="gzip")
            x.attrs["a"] = np.int8(1)
            file["fine"] = [1, 2]
            file.create_dataset("region", (1,), h5py.regionref_dtype)[0] = x.regionref[:2]
            self.header = h5py.h5o.get_info(x.id).addr
        self.data = bytearray(self.path.read_bytes())

    def _messages(self):
        """Yields each one's type and offset, and the span that a checksum follows."""
        at, data = self.header, self.data
        if data[at:at + 4] != b"OHDR":
            form, start = "<HH4x", at + 16
            size, span = struct.unpack_from("<I", data, at + 8)[0], None
        else:
            flags = data[at + 5]
            size_at = at + 6 + (16 if flags & 32 else 0) + (4 if flags & 16 else 0)
            form, start = "<BH3x" if flags & 4 else "<BHx", size_at + (1 << (flags & 3))
            size = int.from_bytes(data[size_at:start], "little")
            span = slice(at, start + size)
        at = start
        while at + struct.calcsize(form) <= start + size:
            kind, length = struct.unpack_from(form, data, at)
            at += struct.calcsize(form)
            yield kind, at, span
            at += length

    def patch(self, at, value, checksummed=None):
        self.data[at] = value
        if checksummed:
            self.data[checksummed.stop:checksummed.stop + 4] = checksum(self.data[checksummed])
        self.path.write_bytes(self.data)

    def patch_message(self, wanted, value, mend=True):
        at, span = next((at, span) for kind, at, span in self._messages() if kind == wanted)
        self.patch(at, value, mend and span)


def refuses(daemon, path, *words):
    version = daemon.stats()["libhdf5_version"]
    return fails_with(Status.UNSUPPORTED, path, f"libhdf5 {version}", "a newer libhdf5", *words)


@pytest.mark.parametrize("libver, verdict", [("v110", SURELY), ("earliest", PERHAPS)])
@pytest.mark.parametrize("message, first_byte, part", [
    (DATASPACE, 9, "dataspace"),
    (DATATYPE, 0xF0, "datatype"),
    (DATATYPE, 0x1E, "datatype"),  # a class
    (FILL, 9, "fill value"),
    (LAYOUT, 9, "layout"),
    (FILTERS, 9, "filters"),
    (ATTRIBUTE, 9, "attribute"),
])
def test_messages(daemon, client, tmp_path, libver, verdict, message, first_byte, part):
    sample = Sample(tmp_path, libver)
    sample.patch_message(message, first_byte)
    with refuses(daemon, sample.path, f"{part} {verdict}"):
        client.read(sample.path, "x", attribute="a" if message == ATTRIBUTE else None)
    assert client.read(sample.path, "fine").tolist() == [1, 2]


def test_superblock(daemon, client, tmp_path):
    sample = Sample(tmp_path, "v110")
    sample.patch(8, 9, slice(0, 44))
    with refuses(daemon, sample.path, f"superblock {PERHAPS}"):
        client.read(sample.path, "x")


def test_object_header(daemon, client, tmp_path):
    sample = Sample(tmp_path, "v110")
    sample.patch(sample.header + 4, 3)
    with refuses(daemon, sample.path, f"object header {PERHAPS}"):
        client.read(sample.path, "x")


def test_chunk_index(daemon, client, tmp_path):
    sample = Sample(tmp_path, "v110")
    at = sample.data.index(b"FAHD")
    sample.patch(at + 4, 1, slice(at, at + 24))
    with refuses(daemon, sample.path, f"chunk index {SURELY}"):
        client.read(sample.path, "x")


def test_a_reference_to_it_does_not_pass_for_dangling(daemon, client, tmp_path):
    sample = Sample(tmp_path, "v110")
    sample.patch_message(LAYOUT, 9)
    with refuses(daemon, sample.path, "too new"):
        client.read(sample.path, "region")


def test_damage_is_still_damage(client, tmp_path):
    sample = Sample(tmp_path, "v110")
    sample.patch_message(LAYOUT, 9, mend=False)
    with fails_with(Status.CORRUPT, "checksum"):
        client.read(sample.path, "x")
    sample = Sample(tmp_path, "earliest")
    sample.patch(sample.header, 0)
    with fails_with(Status.CORRUPT, "object header"):
        client.read(sample.path, "x")
