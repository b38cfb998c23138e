"""A ctypes binding of h5cclient.h, close enough to C that a test can also misuse it."""

import ctypes
import enum
import functools
import os
import re
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

import harness

MAX_RANK = 32
SERVED = 1
CONTIGUOUS, COMPACT, CHUNKED = range(3)
UNLIMITED = 2**64 - 1
# In the order of h5c_type, which starts with H5C_STORED.
NUMBER_TYPES = [np.dtype(code) for code in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g".split()]

_TYPES_HEADER = (harness.SOURCE_DIR / "proto/include/h5ctypes.h").read_text()
Status = enum.IntEnum(
    "Status",
    {name: int(n) for name, n in re.findall(r"X\(H5C_(?:ERR_)?(\w+), (-?\d+),", _TYPES_HEADER)},
)


class Options(ctypes.Structure):
    _fields_ = [
        ("socket", c_char_p),
        ("daemon_program", c_char_p),
        ("no_start", c_bool),
        ("timeout_ms", c_uint),
        ("layout_cache_bytes", c_size_t),
        ("reserved", c_uint64 * 16),
    ]


class Datatype(ctypes.Structure):
    _fields_ = [
        ("type_class", c_int),
        ("number", c_int),
        ("size", c_size_t),
        ("is_signed", c_bool),
        ("big_endian", c_bool),
    ]


class Filter(ctypes.Structure):
    _fields_ = [
        ("id", c_uint),
        ("name", c_char_p),
        ("n_parameters", c_size_t),
        ("parameters", POINTER(ctypes.c_uint32)),
    ]


class Info(ctypes.Structure):
    _fields_ = [
        ("datatype", POINTER(Datatype)),
        ("is_null", c_bool),
        ("rank", c_int),
        ("shape", c_uint64 * MAX_RANK),
        ("max_shape", c_uint64 * MAX_RANK),
        ("storage", c_int),
        ("chunk_shape", c_uint64 * MAX_RANK),
        ("n_filters", c_size_t),
        ("filters", POINTER(Filter)),
        ("served_because", c_char_p),
    ]


class Request(ctypes.Structure):
    _fields_ = [
        ("file", c_char_p),
        ("dataset", c_char_p),
        ("type", c_int),
        ("flags", c_uint),
        ("rank", c_int),
        ("start", POINTER(c_uint64)),
        ("count", POINTER(c_uint64)),
        ("stride", POINTER(c_uint64)),
        ("points", POINTER(c_uint64)),
        ("n_points", c_size_t),
        ("buffer", c_void_p),
        ("buffer_size", c_size_t),
        ("status", c_int),
        ("message", c_char_p),
        ("size", c_size_t),
        ("served", c_bool),
        ("result_type", c_int),
        ("datatype", POINTER(Datatype)),
        ("result_rank", c_int),
        ("result_shape", c_uint64 * MAX_RANK),
        ("internal", c_void_p * 3),
        ("reserved", c_uint64 * 16),
    ]


@functools.cache
def library():
    loaded = ctypes.CDLL(str(harness.LIBRARY))
    for name, result, *arguments in [
        ("connect", c_int, POINTER(c_void_p), POINTER(Options)),
        ("disconnect", None, c_void_p),
        ("read", c_int, c_void_p, POINTER(Request)),
        ("read_many", c_int, c_void_p, POINTER(Request), c_size_t),
        ("release", None, POINTER(Request)),
        ("describe", c_int, c_void_p, c_char_p, c_char_p, POINTER(POINTER(Info))),
        ("info_free", None, POINTER(Info)),
        ("strerror", c_char_p, c_int),
        ("last_error", c_char_p),
    ]:
        function = getattr(loaded, f"h5c_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


class Error(Exception):
    def __init__(self, status, message):
        self.status, self.message = Status(status), os.fsdecode(message)
        super().__init__(f"{self.status.name}: {self.message}")


def check(status):
    if status:
        raise Error(status, library().h5c_last_error())


def request(file, dataset, dtype=None, served=False, out=None, **selection):
    """A Request. `selection` is any of start, count and stride, or rows of points."""
    made = Request(os.fsencode(file), os.fsencode(dataset), flags=SERVED if served else 0)
    if dtype is not None:
        made.type = NUMBER_TYPES.index(np.dtype(dtype)) + 1
    if out is not None:
        made.buffer, made.buffer_size = out.ctypes.data, out.nbytes
    for name, numbers in selection.items():
        numbers = np.array(numbers, np.uint64)
        setattr(made, name, (c_uint64 * numbers.size).from_buffer_copy(numbers.tobytes()))
        made.rank = numbers.shape[-1]
        if name == "points":
            made.n_points = len(numbers)
    return made


def take_result(done):
    """The array or the Error of a finished Request, which is then released."""
    try:
        if done.status:
            return Error(done.status, done.message)
        data = ctypes.string_at(done.buffer, done.size)
        elements = np.frombuffer(data, NUMBER_TYPES[done.result_type - 1])
        is_null = done.result_rank == 0 and done.size == 0
        return elements if is_null else elements.reshape(done.result_shape[: done.result_rank])
    finally:
        library().h5c_release(done)


class Client:
    def __init__(self, socket=None, timeout_ms=1000 * harness.PATIENCE, **options):
        self.handle = c_void_p()
        options = Options(socket and os.fsencode(socket), timeout_ms=timeout_ms, **options)
        check(library().h5c_connect(byref(self.handle), options))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        library().h5c_disconnect(self.handle)
        self.handle = c_void_p()

    def submit(self, made):
        """Runs a Request, and returns its array or raises its Error."""
        status = library().h5c_read(self.handle, made)
        assert status == made.status
        result = take_result(made)
        if status:
            raise result
        return result

    def read(self, file, dataset, **options):
        """The options are those of `request`."""
        return self.submit(request(file, dataset, **options))

    def read_many(self, requests):
        """An array or an Error for each Request."""
        batch = (Request * len(requests))(*requests)
        status = library().h5c_read_many(self.handle, batch, len(batch))
        assert status == next((done.status for done in batch if done.status), Status.OK)
        return [take_result(done) for done in batch]

    def describe(self, file, dataset):
        found = POINTER(Info)()
        check(library().h5c_describe(self.handle, os.fsencode(file), os.fsencode(dataset), found))
        info = found.contents
        datatype = info.datatype.contents
        description = {
            "dtype": NUMBER_TYPES[datatype.number - 1],
            "big_endian": datatype.big_endian,
            "shape": None if info.is_null else tuple(info.shape[: info.rank]),
            "max_shape": tuple(info.max_shape[: info.rank]),
            "storage": info.storage,
            "chunks": tuple(info.chunk_shape[: info.rank]) if info.storage == CHUNKED else None,
            "filters": [
                (each.id, each.parameters[: each.n_parameters])
                for each in info.filters[: info.n_filters]
            ],
            "served_because": info.served_because,
        }
        library().h5c_info_free(found)
        return description
