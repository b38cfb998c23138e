"""Turns the type descriptions of h5ctypes.h, and elements of any type, into Python values."""

import ctypes
import enum
import math
import os
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64
from typing import NamedTuple

import numpy as np

# In the order of h5c_type, which starts with H5C_STORED.
NUMBER_TYPES = [np.dtype(code) for code in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g".split()]
Class = enum.IntEnum(
    "Class",
    "INTEGER FLOAT BITFIELD ENUM COMPLEX OPAQUE FIXED_STRING COMPOUND ARRAY STRING SEQUENCE "
    "REFERENCE",
    start=0,
)
NUL_TERMINATED, NUL_PADDED, SPACE_PADDED = range(3)
NO_REGION, ALL, BLOCKS, POINTS = range(4)


class Datatype(ctypes.Structure):
    pass


class _Member(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", POINTER(Datatype)),
        ("offset", c_size_t),
        ("value", c_int64),
    ]


Datatype._fields_ = [
    ("type_class", c_int),
    ("number", c_int),
    ("size", c_size_t),
    ("is_signed", c_bool),
    ("big_endian", c_bool),
    ("has_pointers", c_bool),
    ("is_utf8", c_bool),
    ("is_region", c_bool),
    ("padding", c_int),
    ("tag", c_char_p),
    ("base", POINTER(Datatype)),
    ("rank", c_int),
    ("shape", POINTER(c_uint64)),
    ("n_members", c_size_t),
    ("members", POINTER(_Member)),
]


class _Reference(ctypes.Structure):
    _fields_ = [
        ("path", c_char_p),
        ("file", c_char_p),
        ("attribute", c_char_p),
        ("region", c_int),
        ("rank", c_int),
        ("count", c_size_t),
        ("coordinates", POINTER(c_uint64)),
    ]


class Reference(NamedTuple):
    path: str
    region: int = NO_REGION
    coordinates: tuple = ()


class Member(NamedTuple):
    name: str
    type: object = None
    offset: int = 0
    value: int = 0


class Type(NamedTuple):
    type_class: Class
    size: int
    number: str = None  # as NumPy spells it, with the byte order
    is_utf8: bool = False
    is_region: bool = False
    padding: int = 0
    tag: bytes = b""
    base: object = None
    shape: tuple = ()
    members: tuple = ()

    @property
    def dtype(self):
        assert self.number, f"{self.type_class.name} is no number"
        return np.dtype(self.number)

    @property
    def parts(self):
        return [part for part in [self.base, *(each.type for each in self.members)] if part]

    @property
    def has_pointers(self):
        return self.type_class >= Class.STRING or any(part.has_pointers for part in self.parts)


def type_of(datatype):
    def follow(pointer):
        return type_of(pointer.contents) if pointer else None

    order = ">" if datatype.big_endian else "<"
    found = Type(
        Class(datatype.type_class),
        datatype.size,
        NUMBER_TYPES[datatype.number - 1].newbyteorder(order).str if datatype.number else None,
        datatype.is_utf8,
        datatype.is_region,
        datatype.padding,
        datatype.tag or b"",
        follow(datatype.base),
        tuple(datatype.shape[: datatype.rank]),
        tuple(
            Member(os.fsdecode(each.name), follow(each.type), each.offset, each.value)
            for each in datatype.members[: datatype.n_members]
        ),
    )
    assert found.has_pointers == datatype.has_pointers
    return found


def _reference(_, slot):
    found = _Reference.from_address(int(slot.view(np.uintp)[0]))
    if found.path is None:
        return None
    n_numbers = found.count * found.rank * (2 if found.region == BLOCKS else 1)
    return Reference(os.fsdecode(found.path), found.region, tuple(found.coordinates[:n_numbers]))


def _numbers(dtype, data):
    """Every NaN is the one object, so that lists with NaNs in the same places are equal."""
    array = np.frombuffer(data, dtype).astype(dtype.newbyteorder("="))
    values = array.tolist()
    for index in np.flatnonzero(array != array):
        values[index] = math.nan
    return values


def decode(kind, data, reference=_reference, null_string=None):
    """A list of the elements in `data`: numbers, bytes, tuples for compounds, lists for arrays and
    sequences, and whatever `reference(type, bytes)` makes of references.
    """

    def decode_part(part, part_data):
        return decode(part, part_data, reference, null_string)

    if kind.number:
        return _numbers(kind.dtype, data)
    rows = np.frombuffer(data, np.uint8).reshape(-1, kind.size)
    if kind.type_class == Class.COMPOUND:
        columns = [
            decode_part(part, rows[:, offset:][:, : part.size].tobytes())
            for _, part, offset, _ in kind.members
        ]
        return list(zip(*columns))
    if kind.type_class in (Class.ARRAY, Class.COMPLEX):
        items = iter(decode_part(kind.base, data))
        return list(map(list, zip(*[items] * (kind.size // kind.base.size))))
    if kind.type_class == Class.STRING:
        addresses = np.frombuffer(data, np.uintp).tolist()
        return [ctypes.string_at(address) if address else null_string for address in addresses]
    if kind.type_class == Class.SEQUENCE:
        return [
            decode_part(kind.base, ctypes.string_at(address, length * kind.base.size))
            for length, address in rows.view(np.uintp).tolist()
        ]
    if kind.type_class == Class.REFERENCE:
        return [reference(kind, row) for row in rows]
    return [row.tobytes() for row in rows]
