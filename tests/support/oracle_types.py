"""What libhdf5 reads for types of any kind, in the form that `elements` gives ours."""

import ctypes
import math
import os

import numpy as np
from h5py import h5, h5a, h5f, h5g, h5i, h5l, h5o, h5r, h5s, h5t

from support import elements, oracle
from support.elements import Class, Member, Reference, Type
from support.oracle import hid, libhdf5

CLASSES = {
    h5t.INTEGER: Class.INTEGER,
    h5t.FLOAT: Class.FLOAT,
    h5t.BITFIELD: Class.BITFIELD,
    h5t.ENUM: Class.ENUM,
    h5t.OPAQUE: Class.OPAQUE,
    h5t.STRING: Class.FIXED_STRING,
    h5t.COMPOUND: Class.COMPOUND,
    h5t.ARRAY: Class.ARRAY,
    h5t.VLEN: Class.SEQUENCE,
    h5t.REFERENCE: Class.REFERENCE,
}
_NUMBERS = [dtype.newbyteorder(order) for dtype in elements.NUMBER_TYPES for order in "<>"]
_STANDARD = [(h5t.py_create(dtype), dtype.str) for dtype in _NUMBERS] + [
    (getattr(h5t, f"STD_B{8 * size}{name}"), np.dtype(f"{order}u{size}").str)
    for size in (1, 2, 4, 8)
    for order, name in [("<", "LE"), (">", "BE")]
]
_STANDARD += [(h5t.STD_I8BE, "|i1"), (h5t.STD_U8BE, "|u1")]
# libhdf5 1.12 brought a kind of reference that h5py does not know.
NEW_REFERENCE_BYTES = 64
_NEW_REGION = 3  # H5R_DATASET_REGION2


def class_of(stored):
    is_string = stored.get_class() == h5t.STRING
    return Class.STRING if is_string and stored.is_variable_str() else CLASSES[stored.get_class()]


def standard_number(stored):
    """NumPy's name for it, or None if it is no number or has an odd format."""
    if stored.get_class() == h5t.ENUM:
        return standard_number(stored.get_super())
    return next((name for known, name in _STANDARD if stored.equal(known)), None)


def _is_signed(stored):
    return libhdf5.H5Tget_sign(hid(stored)) == h5t.SGN_2


def _can_have_region(stored):
    is_new = stored.get_class() == h5t.REFERENCE and stored.get_size() == NEW_REFERENCE_BYTES
    return is_new or stored.equal(h5t.STD_REF_DSETREG)


def _packed(stored):
    parts = [_in_memory(stored.get_member_type(n)) for n in range(stored.get_nmembers())]
    memory, members, offset = h5t.create(h5t.COMPOUND, sum(kind.size for _, kind in parts)), [], 0
    for n, (part, kind) in enumerate(parts):
        memory.insert(stored.get_member_name(n), offset, part)
        members.append(Member("", kind, offset))
        offset += kind.size
    return memory, Type(Class.COMPOUND, offset, members=tuple(members))


def _in_memory(stored):
    """A type to read into, which changes as little as it can, and its description."""
    kind = class_of(stored)
    if kind == Class.COMPOUND:
        return _packed(stored)
    if kind in (Class.ARRAY, Class.SEQUENCE):
        part, base = _in_memory(stored.get_super())
        shape = kind == Class.ARRAY and stored.get_array_dims()
        made = h5t.array_create(part, shape) if shape else h5t.vlen_create(part)
        return made, Type(kind, made.get_size(), base=base)
    memory, number = stored.copy(), standard_number(stored)
    if kind <= Class.ENUM and not number:
        widest = "g" if kind == Class.FLOAT else "i8" if _is_signed(stored) else "u8"
        # With another byte order and the same size, libhdf5 1.10 would keep the padding bits.
        is_big = kind != Class.FLOAT and libhdf5.H5Tget_order(hid(stored)) == h5t.ORDER_BE
        number = np.dtype(widest).newbyteorder(">" if is_big else "<").str
        bits = h5t.STD_B64BE if is_big else h5t.STD_B64LE
        memory = bits if kind == Class.BITFIELD else h5t.py_create(number)
    return memory, Type(kind, memory.get_size(), number, is_region=_can_have_region(stored))


def _region(space):
    if space.get_select_type() == h5s.SEL_ALL:
        return elements.ALL, ()
    if space.get_select_type() == h5s.SEL_POINTS:
        return elements.POINTS, tuple(space.get_select_elem_pointlist().ravel().tolist())
    corners = space.get_select_hyper_blocklist() if space.get_select_npoints() else np.zeros(0)
    return elements.BLOCKS, tuple(corners.ravel().tolist())


_paths_by_file = {}


def _paths(holder):
    """The path of each address, as H5Rget_name finds it, but in one walk and not one for each."""
    root = h5g.open(h5i.get_file_id(holder), b"/")
    info = h5o.get_info(root)
    if info.fileno not in _paths_by_file:
        _paths_by_file.clear()
        paths = _paths_by_file[info.fileno] = {info.addr: "/"}

        def add(name, link):
            if link.type == h5l.TYPE_HARD:
                paths.setdefault(link.u, "/" + os.fsdecode(name))

        root.links.visit(add, info=True, order=h5.ITER_NATIVE)
    return _paths_by_file[info.fileno]


def _follow_new(holder, stored):
    """One that leads into another file has neither path nor region."""
    reference, name = ctypes.create_string_buffer(stored), ctypes.create_string_buffer(1 << 16)
    libhdf5.H5Rget_file_name(reference, name, ctypes.c_size_t(len(name)))
    if name.value != h5f.get_name(holder):
        return Reference("")
    name.value = b""
    libhdf5.H5Rget_obj_name(reference, hid(), name, ctypes.c_size_t(len(name)))
    if not name.value or libhdf5.H5Rget_type(reference) != _NEW_REGION:
        return Reference(os.fsdecode(name.value))
    libhdf5.H5Ropen_region.restype = ctypes.c_int64
    space = h5s.SpaceID(libhdf5.H5Ropen_region(reference, hid(), hid()))
    return Reference(os.fsdecode(name.value), *_region(space))


def _follow(holder, kind, stored):
    if not any(stored):
        return None
    if kind.size == NEW_REFERENCE_BYTES:
        return _follow_new(holder, stored)
    if not kind.is_region:
        return Reference(_paths(holder).get(int.from_bytes(stored, "little"), ""))
    name, style = ctypes.create_string_buffer(1 << 16), h5r.DATASET_REGION
    libhdf5.H5Rget_name(hid(holder), style, stored, name, ctypes.c_size_t(len(name)))
    space = libhdf5.H5Rget_region(hid(holder), style, stored)
    return Reference(os.fsdecode(name.value), *(_region(h5s.SpaceID(space)) if space > 0 else ()))


def values(holder, **selection):
    """The elements of a DatasetID or an AttrID. Raises OSError if libhdf5 cannot read them."""
    memory, kind = _in_memory(holder.get_type())
    space = holder.get_space()
    count = 0 if holder.shape is None else math.prod(oracle.select(space, **selection))
    if count == 0:
        return []
    out, flat = ctypes.create_string_buffer(count * kind.size), h5s.create_simple((count,))
    if isinstance(holder, h5a.AttrID):
        status = libhdf5.H5Aread(hid(holder), hid(memory), out)
    else:
        status = libhdf5.H5Dread(hid(holder), hid(memory), hid(flat), hid(space), hid(), out)
    if status < 0:
        raise OSError("libhdf5 cannot read it")
    followed = {}

    def follow(kind, slot):
        key = slot.tobytes()
        if key not in followed:
            followed[key] = _follow(holder, kind, key)
        return followed[key]

    decoded = elements.decode(kind, out.raw, follow, null_string=b"")
    libhdf5.H5Dvlen_reclaim(hid(memory), hid(flat), hid(), out)
    return decoded


def _require(got, expected, what):
    assert got == expected, f"{what}: {got}, not {expected}"


def _check_members(got, stored):
    indices = range(stored.get_nmembers())
    names = [os.fsdecode(stored.get_member_name(n)) for n in indices]
    members = {member.name: member for member in got.members}
    _require(sorted(members), sorted(names), "members")
    if got.type_class == Class.COMPOUND:
        _require(list(members), names, "order of members")
        return all([check_type(members[names[n]].type, stored.get_member_type(n)) for n in indices])
    if not (number := standard_number(stored)):
        return False
    for n in indices:
        value = np.zeros((), number)
        oracle.call("H5Tget_member_value", stored, n, ctypes.c_void_p(value.ctypes.data))
        _require(members[names[n]].value % 2**64, int(value) % 2**64, names[n])
    return True


def check_type(got, stored):
    """Requires `got` to describe a TypeID. Returns whether its elements are as in the file."""
    kind = class_of(stored)
    _require(got.type_class, kind, "class")
    is_exact = kind < Class.STRING
    if kind <= Class.ENUM and (is_exact := bool(standard_number(stored))):
        _require(got.number, standard_number(stored), "number type")
    if kind in (Class.ENUM, Class.COMPOUND):
        is_exact &= _check_members(got, stored)
    elif kind in (Class.ARRAY, Class.SEQUENCE):
        is_exact &= check_type(got.base, stored.get_super())
    if kind in (Class.FIXED_STRING, Class.STRING):
        _require(got.is_utf8, stored.get_cset() == h5t.CSET_UTF8, "UTF-8")
    if kind == Class.FIXED_STRING:
        _require(got.padding, stored.get_strpad(), "padding")
    _require(got.shape, stored.get_array_dims() if kind == Class.ARRAY else (), "array shape")
    _require(got.tag, stored.get_tag() if kind == Class.OPAQUE else b"", "tag")
    _require(got.is_region, _can_have_region(stored), "region")
    if is_exact:
        _require(got.size, stored.get_size(), "size")
    for n, member in enumerate(got.members if is_exact and kind == Class.COMPOUND else ()):
        _require(member.offset, stored.get_member_offset(n), f"offset of {member.name}")
    return is_exact
