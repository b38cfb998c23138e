"""HDF5's types as the NumPy dtypes that h5py gives them, metadata included."""

import enum
import functools
from typing import Any, NamedTuple

import numpy as np

from ._values import Reference, RegionReference, decode

Dtype = np.dtype[Any]

# In the order of h5c_type, whose first is no number.
_NUMBER_CODES = ["V1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"]
_NATIVE = [np.dtype(code) for code in _NUMBER_CODES]
NUMBER_DTYPES = tuple(np.dtype(order + code) for code in _NUMBER_CODES for order in "<>")


class Class(enum.IntEnum):
    """h5c_class."""

    INTEGER = 0
    FLOAT = 1
    BITFIELD = 2
    ENUM = 3
    COMPLEX = 4
    OPAQUE = 5
    FIXED_STRING = 6
    COMPOUND = 7
    ARRAY = 8
    STRING = 9
    SEQUENCE = 10
    REFERENCE = 11


class Type:
    """An h5c_datatype. `stored` is how the library lays it out, and `dtype` what h5py makes it."""

    def __init__(self, description: tuple[Any, ...]) -> None:
        (kind, self.number, self.size, big_endian, self.has_pointers, self.is_utf8, self.is_region,
         self.padding, self.tag, base, self.shape, members) = description
        self.kind = Class(kind)
        self.parts = [type_of(part) for part in (base, *(row[1] for row in members)) if part]
        self.members = members
        self.dtype: Dtype
        self.stored: Dtype
        self.dtype = self.stored = NUMBER_DTYPES[2 * self.number + big_endian]
        if self.kind >= Class.ENUM:
            self.stored, self.dtype = self._layout("stored"), self._public()
        self.is_as_stored = not self.has_pointers and self.stored == self.dtype

    def member(self, name: str) -> "Type":
        """The type of that member, or this type if it has no such member."""
        names = self.stored.names or ()
        return self.parts[names.index(name)] if self.members and name in names else self

    def _layout(self, which: str) -> Dtype:
        parts: list[Dtype] = [getattr(part, which) for part in self.parts]
        if self.kind == Class.COMPOUND:
            names = [row[0].decode("utf-8", "surrogateescape") for row in self.members]
            return _structure(names, parts, [row[2] for row in self.members], self.size)
        if self.kind == Class.ARRAY:
            return np.dtype((parts[0], self.shape))
        if self.kind == Class.COMPLEX:
            return _structure(["r", "i"], parts * 2, [0, self.size // 2], self.size)
        if self.kind == Class.FIXED_STRING:
            return _marked(f"S{self.size}", h5py_encoding="utf-8" if self.is_utf8 else "ascii")
        if self.kind == Class.OPAQUE:
            return _opaque(self.tag or b"", self.size)
        return self.stored if self.kind == Class.ENUM else np.dtype(f"V{self.size}")

    def _public(self) -> Dtype:
        if self.kind == Class.STRING:
            return _marked("O", vlen=str if self.is_utf8 else bytes)
        if self.kind == Class.SEQUENCE:
            return _marked("O", vlen=self.parts[0].dtype)
        if self.kind == Class.REFERENCE:
            return _marked("O", ref=RegionReference if self.is_region else Reference)
        if self.kind == Class.ENUM:
            values = {decode(row[0]): row[3] for row in self.members}
            is_boolean = values == {"FALSE": 0, "TRUE": 1}
            return np.dtype(bool) if is_boolean else _marked(self.stored, enum=values)
        return _as_complex(self._layout("dtype"))


@functools.lru_cache(maxsize=4096)
def type_of(description: tuple[Any, ...]) -> Type:
    return Type(description)


def _marked(base: Any, **metadata: object) -> Dtype:
    marked: Dtype = np.dtype(base, metadata=metadata)  # type: ignore[call-overload]
    return marked


def _structure(names: list[str], parts: list[Dtype], offsets: list[int], size: int) -> Dtype:
    return np.dtype({"names": names, "formats": parts, "offsets": offsets, "itemsize": size})


def _opaque(tag: bytes, size: int) -> Dtype:
    """h5py keeps dates, which HDF5 lacks, under a tag that names their dtype."""
    try:
        named = np.dtype(tag[len("NUMPY:"):].decode()) if tag.startswith(b"NUMPY:") else None
    except (TypeError, ValueError, SyntaxError):
        named = None
    # Refuse object dtypes, or a file could have its bytes taken for pointers.
    if named is None or named.hasobject or named.itemsize != size:
        return np.dtype(f"V{size}")
    return _marked(named, h5py_opaque=True)


def _as_complex(dtype: Dtype) -> Dtype:
    if dtype.names != ("r", "i") or dtype[0] != dtype[1] or dtype[0].kind != "f":
        return dtype
    part = dtype[0]
    return dtype if part.itemsize < 4 else np.dtype(f"{part.byteorder}c{2 * part.itemsize}")


def number_type(dtype: Dtype) -> int:
    """The h5c_type of an integer or float in either byte order, else 0."""
    return _NATIVE.index(dtype.newbyteorder("=")) if dtype.kind in "iuf" else 0


class StringInfo(NamedTuple):
    encoding: str
    length: int | None


def _mark(dtype: Dtype, key: str) -> Any:
    return dtype.metadata.get(key) if dtype.metadata else None


def check_vlen_dtype(dtype: Dtype) -> Any:
    """What a variable-length dtype holds (a dtype, str or bytes), or None."""
    return _mark(dtype, "vlen")


def check_enum_dtype(dtype: Dtype) -> Any:
    """An enum's names and values, or None."""
    return _mark(dtype, "enum")


def check_ref_dtype(dtype: Dtype) -> Any:
    """Reference, RegionReference or None."""
    return _mark(dtype, "ref")


def check_string_dtype(dtype: Dtype) -> StringInfo | None:
    """The encoding of a string dtype, and its length if that is fixed."""
    held = check_vlen_dtype(dtype)
    if held is str or held is bytes:
        return StringInfo("utf-8" if held is str else "ascii", None)
    if dtype.kind == "S":
        return StringInfo(_mark(dtype, "h5py_encoding") or "ascii", dtype.itemsize)
    return None


def unshared(dtype: Dtype) -> Dtype:
    """A dtype that is safe to give to the program, which may rename its fields in place."""
    return dtype.newbyteorder("|") if dtype.names else dtype  # newbyteorder makes a copy
