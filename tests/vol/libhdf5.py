"""The environment's libhdf5, called as a C program would."""

import contextlib
import ctypes as c
import sys
from pathlib import Path

LIBRARY = c.CDLL(str(Path(sys.prefix) / "lib/libhdf5.so"))
ID, SIZE = c.c_int64, c.c_uint64
DEFAULT = ALL = 0
FILE, GROUP, DATATYPE, DATASPACE, DATASET, ATTRIBUTE = 1, 2, 3, 4, 5, 7
_WIDE_RESULTS = ("open", "create", "get_type", "get_space", "_plist", "copy", "dereference", "size",
                 "get_name", "comment", "obj_count", "obj_ids", "offset", "file_id", "npoints",
                 "get_super", "member_type", "native_type", "decode")
_NARROW_RESULTS = "H5Rcreate", "H5Fget_filesize", "H5Iget_type", "H5Tset_size", "H5Soffset_simple"


class Failure(Exception):
    """It has the function and the minor number of each entry on the error stack."""


class _Error(c.Structure):
    _fields_ = [("ids", ID * 3), ("line", c.c_uint), ("function", c.c_char_p)]


def _error_stack():
    entries = []

    @c.CFUNCTYPE(c.c_int, c.c_uint, c.POINTER(_Error), c.c_void_p)
    def note(_, error, __):
        entries.append(error.contents.function.decode())
        return 0

    LIBRARY.H5Ewalk2(ID(DEFAULT), 0, note, None)
    return entries


class _Calls:
    """h5.Fopen(...) is H5Fopen. Whole numbers go as 64 bits, which suits any narrower one too."""

    def __getattr__(self, name):
        function = getattr(LIBRARY, f"H5{name}")
        is_wide = any(part in name for part in _WIDE_RESULTS) and f"H5{name}" not in _NARROW_RESULTS
        function.restype = ID if is_wide else c.c_int

        def call(*arguments):
            result = function(*(ID(each) if isinstance(each, int) else each for each in arguments))
            if result < 0:
                raise Failure(name, result, _error_stack())
            return result

        setattr(self, name, call)
        return call


h5 = _Calls()
h5.open()
h5.Eset_auto2(DEFAULT, None, None)


def constant(name):
    return ID.in_dll(LIBRARY, f"H5{name}_g").value


def sizes(values):
    return (SIZE * len(values))(*values)


def buffer(size, fill=0xEE):
    return c.create_string_buffer(bytes([fill]) * size, size)


@contextlib.contextmanager
def closing(hid):
    try:
        yield hid
    finally:
        LIBRARY.H5Idec_ref(ID(hid))


def encoded(encode, hid, *more):
    size = SIZE()
    encode(hid, None, c.byref(size), *more)
    room = buffer(size.value, 0)
    encode(hid, room, c.byref(size), *more)
    return room.raw


def properties(plist):
    """All of a list. Decoding puts them in one order, whichever have been set."""
    with closing(h5.Pdecode(encoded(h5.Pencode2, plist, DEFAULT))) as copy:
        return encoded(h5.Pencode2, copy, DEFAULT)


def shape_of(space):
    shape, most = sizes([0] * 32), sizes([0] * 32)
    rank = h5.Sget_simple_extent_dims(space, shape, most)
    return shape[:rank], most[:rank]


def decode(type_id, data):
    """One element, with its pointers followed and its padding left out."""
    kind, size = h5.Tget_class(type_id), h5.Tget_size(type_id)
    if kind == 3 and h5.Tis_variable_str(type_id):
        return c.c_char_p.from_buffer_copy(data).value
    if kind == 6:
        members = []
        for i in range(h5.Tget_nmembers(type_id)):
            with closing(h5.Tget_member_type(type_id, i)) as member:
                members.append(decode(member, data[h5.Tget_member_offset(type_id, i):]))
        return sorted(members, key=repr)
    if kind == 9:
        length, address = (SIZE * 2).from_buffer_copy(data)
        with closing(h5.Tget_super(type_id)) as base:
            step = h5.Tget_size(base)
            return [decode(base, c.string_at(address + i * step, step)) for i in range(length)]
    return data[:size].hex()
