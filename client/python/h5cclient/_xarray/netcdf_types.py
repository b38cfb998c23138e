"""HDF5's types, attributes and filters as the netCDF4 package presents them."""

from typing import Any

import numpy as np

from .._dtypes import Class, Dtype, Type, type_of
from .._elements import make_array
from .._info import Kind
from .._tree import Item
from .._values import Array

TEXT: Dtype = np.dtype("O", metadata={"element_type": str})  # type: ignore[call-overload]
CHARACTER: Dtype = np.dtype("S1")

_HIDDEN = frozenset(
    "CLASS NAME DIMENSION_LIST REFERENCE_LIST _Netcdf4Dimid _Netcdf4Coordinates _NCProperties "
    "_nc3_strict _IsNetcdf4 _SuperblockVersion _Format _Codecs _ARRAY_DIMENSIONS _nczarr_attr "
    "_nczarr_array _nczarr_group _nczarr_superblock".split()
)
_DEFAULT_FILLS = {
    "i1": -127, "u1": 255, "i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295,
    "i8": -9223372036854775806, "u8": 18446744073709551614,
    "f4": 9.969209968386869e36, "f8": 9.969209968386869e36,
}
_DEFLATE, _SHUFFLE, _FLETCHER32, _SZIP, _BZIP2, _BLOSC, _ZSTD = 1, 2, 3, 4, 307, 32001, 32015
_LEVELLED = {_DEFLATE: "zlib", _BZIP2: "bzip2", _ZSTD: "zstd"}
_BLOSC_CODECS = dict(enumerate("lz lz4 lz4hc snappy zlib zstd".split()))
_SZIP_NEAREST_NEIGHBOUR = 32


def _member_dtype(kind: Type) -> Dtype | None:
    """The dtype of a type with no pointers, laid out as a C compiler would; else None."""
    if kind.kind in (Class.INTEGER, Class.FLOAT, Class.ENUM):
        return kind.stored.newbyteorder("=")
    if kind.kind == Class.FIXED_STRING:
        return np.dtype(f"S{kind.size}")
    parts = [_member_dtype(part) for part in kind.parts]
    if any(part is None for part in parts):
        return None
    if kind.kind == Class.ARRAY:
        return np.dtype((parts[0], kind.shape))
    if kind.kind in (Class.COMPOUND, Class.COMPLEX):
        members = parts * 2 if kind.kind == Class.COMPLEX else parts
        return np.dtype(list(zip(kind.stored.names or (), members)), align=True)
    return None


def _widened(number: Dtype) -> Dtype:
    """netCDF has no float of two bytes."""
    return number if number.char != "e" else np.dtype(number.byteorder + "f4")


def variable_dtype(stored: Any) -> Dtype | None:
    """A variable's dtype, or that of a sequence's items. None if netCDF4 leaves it out."""
    if not isinstance(stored, tuple):
        return _widened(stored)
    kind = type_of(stored)
    if kind.kind in (Class.STRING, Class.FIXED_STRING):
        return CHARACTER if kind.size == 1 else TEXT
    if kind.kind == Class.ENUM:
        return kind.stored
    if kind.kind == Class.SEQUENCE:
        item = kind.parts[0]
        return _member_dtype(item) if item.kind in (Class.INTEGER, Class.FLOAT) else None
    return None if kind.kind == Class.ARRAY else _member_dtype(kind)


def is_variable_type(stored: Any) -> bool:
    """Whether netCDF-C makes a variable of this type, even one that netCDF4 does not show."""
    unknown = Class.REFERENCE, Class.BITFIELD, Class.ARRAY
    return not isinstance(stored, tuple) or type_of(stored).kind not in unknown


def declare_anonymous(item: Item, declared: list[Item]) -> None:
    """netCDF makes up a name for a variable's enum or compound, if the file has none."""
    words = {Class.ENUM: "Enum", Class.COMPOUND: "Compound"}
    word = words.get(type_of(item.type).kind) if isinstance(item.type, tuple) else None
    if word and not any(_is_same_type(each.type, item.type) for each in declared):
        number = 1 + sum(each.kind == Kind.DATASET for each in declared)
        declared.append(item._replace(name=f"_Anonymous{word}{number}"))


def enum_number(stored: Any) -> int:
    """The h5c_type to read an enum as, since h5py's booleans would lose its other values; or 0."""
    is_enum = isinstance(stored, tuple) and type_of(stored).kind == Class.ENUM
    return int(type_of(stored).number) if is_enum else 0


def _elements(kind: Type, shape: tuple[int, ...], column: Any) -> Array:
    """Makes an array in which enums stay numbers, and do not become h5py's booleans."""
    if kind.has_pointers:
        return make_array(kind, shape, column)
    return np.ndarray(shape, kind.stored, column)


def is_sequence(stored: Any) -> bool:
    return isinstance(stored, tuple) and type_of(stored).kind == Class.SEQUENCE


def encoded_dtype(stored: Any, dtype: Dtype, declared: list[Item]) -> Any:
    """What xarray keeps as `encoding["dtype"]`."""
    if dtype is TEXT:
        return str
    if not isinstance(stored, tuple) or type_of(stored).kind != Class.ENUM:
        return dtype
    members = {row[0].decode("utf-8", "replace"): row[3] for row in type_of(stored).members}
    name = next(item.name for item in declared if _is_same_type(item.type, stored))
    marks = {"enum": members, "enum_name": name}
    return np.dtype(dtype, metadata=marks)  # type: ignore[call-overload]


def _is_same_type(one: Any, other: Any) -> bool:
    """Compares two types, ignoring their byte order and padding."""
    if not isinstance(one, tuple):
        return False
    a, b = type_of(one), type_of(other)
    if a.kind == b.kind == Class.ENUM:
        return a.number == b.number and set(a.members) == set(b.members)
    return a.kind == b.kind and _member_dtype(a) == _member_dtype(b)


def as_netcdf(values: Array, dtype: Dtype) -> Array:
    """Converts values from what h5py would have read to what netCDF4 would."""
    if dtype.kind == "O":
        texts = np.empty(values.shape, object)
        texts.reshape(-1)[:] = [text.partition(b"\0")[0].decode() for text in values.flat]
        return texts
    if values.dtype.kind == "b":  # an enum, whose byte may be neither 0 nor 1
        values = values.view(np.int8)
    if values.dtype.kind == "c":
        pairs = np.empty(values.shape, dtype)
        pairs["r"], pairs["i"] = values.real, values.imag
        return pairs
    if values.dtype.kind == "O":  # sequences, whose dtype has h5py's marks
        return values.view(np.dtype(object))
    return values.astype(dtype, copy=False).view(dtype)


def padding_of(item: Item, dtype: Dtype) -> Array:
    """The element that lies past a variable's end, where its dimension has grown without it."""
    if is_sequence(item.type):
        nothing = np.empty((), object)
        nothing[()] = np.empty(0, dtype)
        return nothing
    if item.fill is None:
        default = "" if dtype.kind == "O" else _DEFAULT_FILLS.get(dtype.str[1:])
        return np.zeros((), dtype) if default is None else np.array(default, dtype)
    if isinstance(item.type, tuple):
        return as_netcdf(_elements(type_of(item.type), (), item.fill), dtype)
    return np.ndarray((), item.type, item.fill).astype(dtype)


def attribute_value(name: str, stored: Any) -> Any:
    """None if netCDF has no such type."""
    if isinstance(stored, bytes):
        if name == "_FillValue":
            return stored
        return stored.decode("utf-8", "replace").replace("\0", "")
    description, shape, column = stored
    if not isinstance(description, tuple):
        if description.char == "g":
            return None
        values = np.frombuffer(column, description)
        if len(values) != 1 or description.char == "e":
            values = values.astype(_widened(description).newbyteorder("="))
        return values[0] if len(values) == 1 else values
    kind = type_of(description)
    values = _elements(kind, (0,) if shape is None else shape, column).reshape(-1)
    if kind.kind in (Class.STRING, Class.FIXED_STRING):
        texts = [text.partition(b"\0")[0].decode("utf-8", "replace") for text in values]
        return texts[0] if len(texts) == 1 else texts
    dtype = None if kind.kind == Class.ARRAY else _member_dtype(kind)
    if dtype is None:
        return None
    values = as_netcdf(values, dtype)
    return values[0] if len(values) == 1 else values


def _is_declared(stored: Any, declared: list[Item]) -> bool:
    """netCDF hides an attribute whose enum or compound the file does not otherwise have."""
    if isinstance(stored, bytes) or not isinstance(stored[0], tuple):
        return True
    return type_of(stored[0]).kind not in (Class.ENUM, Class.COMPOUND) or any(
        _is_same_type(item.type, stored[0]) for item in declared)


def visible_attributes(item: Item, declared: list[Item]) -> dict[str, Any]:
    return {
        name: value
        for name, stored in item.attributes.items()
        if name not in _HIDDEN and _is_declared(stored, declared)
        and (value := attribute_value(name, stored)) is not None
    }


def _parameters(packed: bytes) -> tuple[int, ...]:
    """A filter's parameters, padded with zeros, since a writer need not store them all."""
    return (*memoryview(packed).cast("I"), *[0] * 7)


def filter_settings(item: Item) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "zlib": False, "szip": False, "zstd": False, "bzip2": False, "blosc": False,
        "shuffle": False, "complevel": 0, "fletcher32": False,
    }
    for number, packed in item.filters:
        values = _parameters(packed)
        if number in _LEVELLED:
            settings[_LEVELLED[number]] = True
            settings["complevel"] = values[0] - (values[0] >> 31 << 32)  # zstd's may be negative
        elif number in (_SHUFFLE, _FLETCHER32):
            settings["shuffle" if number == _SHUFFLE else "fletcher32"] = True
        elif number == _SZIP:
            coding = "nn" if values[0] & _SZIP_NEAREST_NEIGHBOUR else "ec"
            settings["szip"] = {"coding": coding, "pixels_per_block": values[1]}
        elif number == _BLOSC:
            codec = f"blosc_{_BLOSC_CODECS.get(values[6], values[6])}"
            settings["blosc"] = {"compressor": codec, "shuffle": values[5]}
            settings["complevel"] = values[4]
    return settings
