"""Trees of types, and elements for them, drawn from a seeded generator."""

import ctypes
import math
import struct

import h5py
import numpy as np
from h5py import h5a, h5p, h5r, h5s, h5t

from support import h5c, oracle
from support.elements import Class
from support.oracle import hid
from support.oracle_types import class_of

TARGET_SHAPE = (6, 7)


def _number(rng, choices=h5c.NUMBER_TYPES[:-1]):
    return h5t.py_create(rng.choice(choices).newbyteorder(rng.choice("<>"))).copy()


def _integer(rng):
    return _number(rng, h5c.NUMBER_TYPES[:8])


def _narrow_integer(rng):
    made = _integer(rng)
    made.set_precision(rng.randint(2, 8 * made.get_size() - 1))
    return made


def _bitfield(rng):
    return getattr(h5t, f"STD_B{rng.choice([8, 16, 32, 64])}{rng.choice(['LE', 'BE'])}").copy()


def _enum(rng):
    made = h5t.enum_create(_integer(rng))
    for n, byte in enumerate(rng.sample(range(256), rng.randint(1, 4))):
        value = rng.randbytes(made.get_size() - 1) + bytes([byte])
        oracle.call("H5Tenum_insert", made, f"name {n}".encode(), value)
    return made


def _opaque(rng):
    made = h5t.create(h5t.OPAQUE, rng.randint(1, 9))
    made.set_tag(rng.choice([b"t", b"image/png"]))
    return made


def _fixed_string(rng):
    made = h5t.C_S1.copy()
    made.set_size(rng.randint(1, 9))
    made.set_strpad(rng.choice([h5t.STR_NULLTERM, h5t.STR_NULLPAD, h5t.STR_SPACEPAD]))
    made.set_cset(rng.choice([h5t.CSET_ASCII, h5t.CSET_UTF8]))
    return made


def _string(rng):
    return h5t.py_create(h5py.string_dtype(rng.choice(["ascii", "utf-8"])), logical=True)


def _reference(rng):
    return rng.choice([h5t.STD_REF_OBJ, h5t.STD_REF_DSETREG]).copy()


def _compound(rng, parts):
    """Has gaps, and members that are not in the order of their offsets."""
    placed, size = [], 0
    for n, part in enumerate(parts):
        size += rng.choice([0, 0, 1, 5])
        placed.append((f"field é{n}".encode(), size, part))
        size += part.get_size()
    made = h5t.create(h5t.COMPOUND, size + rng.choice([0, 3]))
    for member in rng.sample(placed, len(placed)):
        made.insert(*member)
    return made


def random_type(rng, is_plain, depth=3):
    """A plain type has a fixed size and only standard numbers."""
    if depth == 0 or rng.random() < 0.3:
        leaves = [_number, _number, _bitfield, _enum, _opaque, _fixed_string]
        return rng.choice(leaves + [_string, _reference, _narrow_integer] * (not is_plain))(rng)
    parts = [random_type(rng, is_plain, depth - 1) for _ in range(rng.randint(1, 4))]
    branch = rng.choice(["compound", "compound", "array"] + ["sequence"] * (not is_plain))
    if branch == "array":
        return h5t.array_create(parts[0], tuple(rng.choices([1, 2, 3], k=rng.randint(1, 2))))
    return _compound(rng, parts) if branch == "compound" else h5t.vlen_create(parts[0])


class Writer:
    """Fills a file with datasets and attributes of any type."""

    def __init__(self, rng, file):
        self.rng, self.file, self._memory = rng, file, []
        self._target = file.create_dataset("branch/target", data=np.zeros(TARGET_SHAPE))

    def _keep(self, data):
        self._memory.append(ctypes.create_string_buffer(data))
        return ctypes.addressof(self._memory[-1])

    def _region(self):
        rng, space = self.rng, self._target.id.get_space()
        style = rng.choice(["all", "points", "blocks"])
        if style == "points":
            space.select_elements([list(map(rng.randrange, TARGET_SHAPE)) for _ in range(3)])
        elif style == "blocks":
            space.select_hyperslab((rng.randrange(2), 1), (2, 2), (2, 3), (1, rng.randint(1, 3)))
        return space

    def _reference(self, kind):
        made = ctypes.create_string_buffer(kind.get_size())
        if self.rng.random() < 0.2:
            return made.raw
        if kind.equal(h5t.STD_REF_DSETREG):
            space = self._region()
            how = b"branch/target", h5r.DATASET_REGION, hid(space)
        else:
            name = self.rng.choice([b"/", b"branch", b"branch/target"])
            how = name, h5r.OBJECT, ctypes.c_int64(-1)
        assert oracle.libhdf5.H5Rcreate(made, hid(self.file.id), *how) >= 0
        return made.raw

    def _members(self, kind):
        made = bytearray(kind.get_size())
        for n in range(kind.get_nmembers()):
            part, offset = self._elements(kind.get_member_type(n), 1), kind.get_member_offset(n)
            made[offset:offset + len(part)] = part
        return bytes(made)

    def _element(self, kind):
        rng, length = self.rng, self.rng.choice([0, 1, 3])
        match class_of(kind):
            case Class.COMPOUND:
                return self._members(kind)
            case Class.ARRAY:
                return self._elements(kind.get_super(), math.prod(kind.get_array_dims()))
            case Class.SEQUENCE:
                items = self._keep(self._elements(kind.get_super(), length))
                return struct.pack("NP", length, items)
            case Class.STRING:
                text = "".join(rng.choices("ab é测\n", k=length)).encode()
                return struct.pack("P", self._keep(text) if rng.random() < 0.9 else 0)
            case Class.REFERENCE:
                return self._reference(kind)
            case Class.FIXED_STRING:
                return bytes(rng.choices(b"abc \0", k=kind.get_size()))
        return rng.randbytes(kind.get_size())

    def _elements(self, kind, count):
        return b"".join(self._element(kind) for _ in range(count))

    def dataset(self, name, kind, shape, dcpl=None):
        made = oracle.create(self.file, name, kind, shape, dcpl)
        data = self._elements(kind, math.prod(shape))
        oracle.call("H5Dwrite", made.id, hid(kind), hid(), hid(), hid(), data)
        return made

    def attribute(self, owner, name, kind, shape):
        space = h5s.create_simple(shape) if shape else h5s.create(h5s.SCALAR)
        made = h5a.create(owner.id, name.encode(), kind, space)
        oracle.call("H5Awrite", made, hid(kind), self._elements(kind, math.prod(shape)))

    def add_random(self, name, kind):
        """A dataset in any storage, with an attribute of the same type."""
        shape = tuple(self.rng.choices([1, 2, 3, 4], k=self.rng.choice([0, 1, 2, 2])))
        dcpl = h5p.create(h5p.DATASET_CREATE)
        if shape and self.rng.random() < 0.6:
            dcpl.set_chunk(tuple(self.rng.randint(1, size) for size in shape))
            dcpl.set_deflate(1)
        elif self.rng.random() < 0.3:
            dcpl.set_layout(h5py.h5d.COMPACT)
        self.attribute(self.dataset(name, kind, shape, dcpl), "twin", kind, shape[:1])
