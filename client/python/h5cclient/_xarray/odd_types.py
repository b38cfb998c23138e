"""The types that netCDF does not write, and that the netCDF4 package changes, skips or warns of."""

from .._dtypes import Class, Type, type_of
from .._tree import Item

_SPACE_PADDED = 2  # of h5c_padding


def _is_netcdf_number(kind: Type) -> bool:
    return kind.kind in (Class.INTEGER, Class.FLOAT) and kind.stored.char not in "eg"


def _is_netcdf_member(kind: Type) -> bool:
    if kind.kind == Class.ARRAY:
        kind = kind.parts[0]
    is_character = kind.kind == Class.FIXED_STRING and kind.size == 1
    return _is_netcdf_number(kind) or (is_character and kind.padding != _SPACE_PADDED)


def has_odd_type(item: Item) -> bool:
    if not isinstance(item.type, tuple):
        return False
    kind = type_of(item.type)
    if kind.kind in (Class.STRING, Class.FIXED_STRING):
        is_text = kind.kind == Class.STRING or kind.size > 1
        return kind.padding == _SPACE_PADDED or (is_text and "_Encoding" in item.attributes)
    if kind.kind == Class.ENUM:
        return not kind.stored.isnative
    if kind.kind == Class.SEQUENCE:
        return item.shape == () or not _is_netcdf_number(kind.parts[0])
    if kind.kind == Class.COMPOUND:
        return not all(map(_is_netcdf_member, kind.parts))
    return kind.kind not in (Class.REFERENCE, Class.BITFIELD, Class.ARRAY)  # left out in silence
