"""A ctypes binding of h5cclient.h, close enough to C that a test can also misuse it."""

import collections
import contextlib
import ctypes
import enum
import functools
import os
import re
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

from support import elements, harness
from support.elements import NUMBER_TYPES

MAX_RANK = 32
SERVED, FILL_MISSING, STORED_ORDER, ZERO_PADDED, PACKED, RAW_CHUNK = (1 << bit for bit in range(6))
REFS_BY_ADDRESS, LOCK = 64, 1
DATASET, GROUP, NAMED_DATATYPE = range(3)
CONTIGUOUS, COMPACT, CHUNKED, EXTERNAL, VIRTUAL = range(5)
BY_NAME, BY_CREATION, BY_STORAGE, ATTRIBUTES = range(4)
HARD_LINK, SOFT_LINK, EXTERNAL_LINK, USER_LINK = range(4)
UNLIMITED = ALL_ROWS = 2**64 - 1

_TYPES_HEADER = (harness.SOURCE_DIR / "proto/include/h5ctypes.h").read_text()
Status = enum.IntEnum(
    "Status",
    {name: int(n) for name, n in re.findall(r"X\(H5C_(?:ERR_)?(\w+), (-?\d+),", _TYPES_HEADER)},
)


Interrupted = ctypes.CFUNCTYPE(c_bool, c_void_p)


class Options(ctypes.Structure):
    _fields_ = [
        ("socket", c_char_p),
        ("daemon_program", c_char_p),
        ("no_start", c_bool),
        ("timeout_ms", c_uint),
        ("layout_cache_bytes", c_size_t),
        ("chunk_cache_bytes", c_size_t),
        ("max_threads", c_uint),
        ("interrupted", Interrupted),
        ("interrupted_context", c_void_p),
        ("max_age_ms", c_uint64),
        ("reserved", c_uint64 * 11),
    ]


class Entry(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("link", c_int),
        ("target", c_char_p),
        ("target_file", c_char_p),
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
        ("kind", c_int),
        ("file", c_char_p),
        ("name", c_char_p),
        ("identity", c_uint64 * 3),
        ("n_links", c_uint64),
        ("datatype", POINTER(elements.Datatype)),
        ("is_null", c_bool),
        ("rank", c_int),
        ("shape", c_uint64 * MAX_RANK),
        ("max_shape", c_uint64 * MAX_RANK),
        ("fill_value", c_void_p),
        ("storage", c_int),
        ("chunk_shape", c_uint64 * MAX_RANK),
        ("n_filters", c_size_t),
        ("filters", POINTER(Filter)),
        ("n_sources", c_size_t),
        ("served_because", c_char_p),
    ]


class Subscript(ctypes.Structure):
    INDEX = 1
    _fields_ = [
        ("kind", c_int),
        ("start", ctypes.c_int64),
        ("stop", ctypes.c_int64),
        ("step", ctypes.c_int64),
        ("indices", c_void_p),
        ("n_indices", c_size_t),
    ]


class Request(ctypes.Structure):
    _fields_ = [
        ("file", c_char_p),
        ("dataset", c_char_p),
        ("attribute", c_char_p),
        ("type", c_int),
        ("flags", c_uint),
        ("fields", POINTER(c_char_p)),
        ("n_fields", c_size_t),
        ("rank", c_int),
        ("start", POINTER(c_uint64)),
        ("count", POINTER(c_uint64)),
        ("stride", POINTER(c_uint64)),
        ("points", POINTER(c_uint64)),
        ("n_points", c_size_t),
        ("indices", POINTER(c_uint64)),
        ("n_indices", c_size_t),
        ("index_axis", c_int),
        ("subscripts", POINTER(Subscript)),
        ("n_subscripts", c_size_t),
        ("buffer", c_void_p),
        ("buffer_size", c_size_t),
        ("status", c_int),
        ("message", c_char_p),
        ("size", c_size_t),
        ("served", c_bool),
        ("skipped_filters", ctypes.c_uint32),
        ("result_type", c_int),
        ("datatype", POINTER(elements.Datatype)),
        ("is_null", c_bool),
        ("result_rank", c_int),
        ("result_shape", c_uint64 * MAX_RANK),
        ("internal", c_void_p * 3),
        ("reserved", c_uint64 * 16),
    ]


class View(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("size", c_size_t),
        ("datatype", POINTER(elements.Datatype)),
        ("rank", c_int),
        ("shape", c_uint64 * MAX_RANK),
    ]

    def array(self):
        """Shares the mapped memory."""
        dtype = elements.type_of(self.datatype.contents).dtype
        memory = (ctypes.c_char * self.size).from_address(self.data)
        return np.frombuffer(memory, dtype).reshape(self.shape[: self.rank])

    def is_current(self):
        return library().h5c_view_is_current(self)


@functools.cache
def library():
    loaded = ctypes.CDLL(str(harness.LIBRARY))
    for name, result, *arguments in [
        ("connect", c_int, POINTER(c_void_p), POINTER(Options)),
        ("disconnect", None, c_void_p),
        ("open", c_int, c_void_p, c_char_p, c_uint, POINTER(c_void_p)),
        ("file_name", c_char_p, c_void_p),
        ("file_path", c_int, c_void_p, POINTER(c_char_p)),
        ("close", None, c_void_p),
        ("read", c_int, c_void_p, POINTER(Request)),
        ("read_many", c_int, c_void_p, POINTER(Request), c_size_t),
        ("prefetch", c_int, c_void_p, POINTER(c_char_p), POINTER(c_char_p), c_size_t),
        ("release", None, POINTER(Request)),
        ("map", c_int, c_void_p, c_char_p, c_char_p, c_uint64, c_uint64, POINTER(POINTER(View))),
        ("view_is_current", c_bool, POINTER(View)),
        ("unmap", None, POINTER(View)),
        ("describe", c_int, c_void_p, c_char_p, c_char_p, POINTER(POINTER(Info))),
        ("describe_attribute", c_int, c_void_p, *[c_char_p] * 3, POINTER(POINTER(Info))),
        ("info_free", None, POINTER(Info)),
        ("list", c_int, c_void_p, c_char_p, c_char_p, c_int, POINTER(c_void_p)),
        ("list_next", c_int, c_void_p, POINTER(POINTER(Entry))),
        ("listing_free", None, c_void_p),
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


def request(
    file, dataset, dtype=None, served=False, out=None, attribute=None, fields=(), flags=0,
    index_axis=0, subscripts=(), **selection,
):
    """A Request. `selection` is any of start, count, stride and indices, or rows of points."""
    made = Request(os.fsencode(file), os.fsencode(dataset), flags=flags | SERVED * served)
    made.index_axis = index_axis
    if attribute is not None:
        made.attribute = os.fsencode(attribute)
    if dtype is not None:
        made.type = NUMBER_TYPES.index(np.dtype(dtype)) + 1
    if fields:
        made.fields = (c_char_p * len(fields))(*map(os.fsencode, fields))
        made.n_fields = len(fields)
    if subscripts:
        made.subscripts = (Subscript * len(subscripts))(*((Subscript.INDEX, i) for i in subscripts))
        made.n_subscripts = len(subscripts)
    if out is not None:
        made.buffer, made.buffer_size = out.ctypes.data, out.nbytes
    for name, numbers in selection.items():
        numbers = np.array(numbers, np.uint64)
        setattr(made, name, (c_uint64 * numbers.size).from_buffer_copy(numbers.tobytes()))
        if name in ("points", "indices"):
            setattr(made, f"n_{name}", len(numbers))
        if name != "indices":
            made.rank = numbers.shape[-1]
    return made


# The shape is None for a null dataspace. The values are in row-major order.
Result = collections.namedtuple("Result", "type shape values served")


def as_values(done):
    found = elements.type_of(done.datatype.contents)
    shape = None if done.is_null else tuple(done.result_shape[: done.result_rank])
    values = elements.decode(found, ctypes.string_at(done.buffer, done.size))
    return Result(found, shape, values, done.served)


def as_array(done):
    dtype = elements.type_of(done.datatype.contents).dtype
    flat = np.frombuffer(ctypes.string_at(done.buffer, done.size), dtype)
    return flat if done.is_null else flat.reshape(done.result_shape[: done.result_rank])


def take_result(done, convert=as_array):
    """The result or the Error of a finished Request, which is then released."""
    try:
        return Error(done.status, done.message) if done.status else convert(done)
    finally:
        library().h5c_release(done)


def _describe_dataset(info, stored):
    return {
        "shape": None if info.is_null else tuple(info.shape[: info.rank]),
        "max_shape": tuple(info.max_shape[: info.rank]),
        "fill": elements.decode(stored, ctypes.string_at(info.fill_value, stored.size))[0],
        "storage": info.storage,
        "chunks": tuple(info.chunk_shape[: info.rank]) if info.storage == CHUNKED else None,
        "filters": [
            (each.id, each.parameters[: each.n_parameters])
            for each in info.filters[: info.n_filters]
        ],
        "n_sources": info.n_sources,
        "served_because": info.served_because,
    }


def _describe(info):
    found = {
        "kind": info.kind,
        "file": os.fsdecode(info.file),
        "name": os.fsdecode(info.name),
        "identity": tuple(info.identity),
    }
    if info.kind == GROUP:
        return {**found, "n_links": info.n_links}
    found["type"] = elements.type_of(info.datatype.contents)
    return {**found, **_describe_dataset(info, found["type"])} if info.kind == DATASET else found


class File:
    def __init__(self, client, path, flags):
        self.handle = c_void_p()
        check(library().h5c_open(client.handle, os.fsencode(path), flags, byref(self.handle)))
        self.name = library().h5c_file_name(self.handle)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        library().h5c_close(self.handle)

    def path(self):
        found = c_char_p()
        check(library().h5c_file_path(self.handle, byref(found)))
        return found.value


class Client:
    def __init__(self, socket=None, timeout_ms=1000 * harness.PATIENCE, **options):
        self.socket, self.handle = socket, c_void_p()
        options = Options(socket and os.fsencode(socket), timeout_ms=timeout_ms, **options)
        check(library().h5c_connect(byref(self.handle), options))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        library().h5c_disconnect(self.handle)
        self.handle = c_void_p()

    def open(self, path, flags=0):
        return File(self, path, flags)

    def submit(self, made, convert=as_array):
        """Runs a Request, and returns its result or raises its Error."""
        status = library().h5c_read(self.handle, made)
        assert status == made.status
        result = take_result(made, convert)
        if status:
            raise result
        return result

    def read(self, file, dataset, **options):
        """The options are those of `request`."""
        return self.submit(request(file, dataset, **options))

    def values(self, file, dataset, **options):
        """As `read`, but for any type: returns a Result."""
        return self.submit(request(file, dataset, **options), as_values)

    def prefetch(self, files, datasets=None):
        def texts(names):
            return (c_char_p * len(names))(*(name and os.fsencode(name) for name in names))

        check(library().h5c_prefetch(self.handle, texts(files), datasets and texts(datasets),
                                     len(files)))

    def read_many(self, requests):
        """An array or an Error for each Request."""
        batch = (Request * len(requests))(*requests)
        status = library().h5c_read_many(self.handle, batch, len(batch))
        assert status == next((done.status for done in batch if done.status), Status.OK)
        return [take_result(done) for done in batch]

    def raw_chunk(self, file, dataset, start):
        """The mask of skipped filters and the stored bytes, as h5py's read_direct_chunk gives."""
        made = request(file, dataset, flags=RAW_CHUNK, start=start)
        return self.submit(made, lambda done: (done.skipped_filters, as_array(done).tobytes()))

    @contextlib.contextmanager
    def map(self, file, dataset, first_row=0, n_rows=ALL_ROWS):
        view, names = POINTER(View)(), [os.fsencode(file), os.fsencode(dataset)]
        check(library().h5c_map(self.handle, *names, first_row, n_rows, view))
        try:
            yield view.contents
        finally:
            library().h5c_unmap(view)

    def describe(self, file, name, attribute=None):
        found, names = POINTER(Info)(), [os.fsencode(file), os.fsencode(name)]
        if attribute is None:
            check(library().h5c_describe(self.handle, *names, found))
        else:
            names.append(os.fsencode(attribute))
            check(library().h5c_describe_attribute(self.handle, *names, found))
        try:
            return _describe(found.contents)
        finally:
            library().h5c_info_free(found)

    def entries(self, file, name, order=BY_NAME):
        """Yields (name, link, target, target_file), and asks for each only when it is wanted."""
        listing, entry = c_void_p(), POINTER(Entry)()
        check(library().h5c_list(self.handle, os.fsencode(file), os.fsencode(name), order, listing))
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(library().h5c_listing_free, listing)
            while check(library().h5c_list_next(listing, entry)) or entry:
                found = entry.contents
                targets = map(os.fsdecode, [found.target, found.target_file])
                yield os.fsdecode(found.name), found.link, *targets

    def names(self, file, name, order=BY_NAME):
        return [entry[0] for entry in self.entries(file, name, order)]
