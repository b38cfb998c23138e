"""Takes a program's steps with libhdf5's C API. The environment decides on the connector."""

import contextlib
import ctypes as c
import random
import struct

from common_driver import FEW_ELEMENTS, HOARD_SIZE, ROWS, CommonDriver, digest
from libhdf5 import (ALL, DATASET, DEFAULT, FILE, GROUP, ID, LIBRARY, SIZE, Failure, buffer,
                     closing, constant, h5, shape_of, sizes)
from random_reads import (SET, creation_properties, elements_of, read_dataset, room_for)

READ_ONLY, READ_WRITE, TRUNCATE, EXCLUSIVE = 0, 1, 2, 4
STRING = 3
FILE_OR_OBJECT, EVERYTHING = 0x07, 0x1F
UNLIMITED = 2**64 - 1
ACCESS = {
    "unlocked": lambda access: h5.Pset_file_locking(access, 0, 0),
    "semi": lambda access: h5.Pset_fclose_degree(access, 2),
    "strong": lambda access: h5.Pset_fclose_degree(access, 3),
    "link cache": lambda access: h5.Pset_elink_file_cache_size(access, 4),
}


def text_from(get, *arguments):
    get(*arguments, room := buffer(400, 0), len(room))
    return room.value.decode()


@contextlib.contextmanager
def timeless(kind):
    """A creation list that keeps times out of the file."""
    with closing(h5.Pcreate(constant(f"P_CLS_{kind}_CREATE_ID"))) as creation:
        h5.Pset_obj_track_times(creation, 0)
        yield creation


def create_file(path, flags, access):
    with timeless("FILE") as creation:
        return h5.Fcreate(path, flags, creation, access)


def open_file(path, mode, access=DEFAULT):
    if mode == "w":
        return create_file(path.encode(), TRUNCATE, access)
    try:
        return h5.Fopen(path.encode(), READ_ONLY if mode == "r" else READ_WRITE, access)
    except Failure:
        if mode != "a":
            raise
    return create_file(path.encode(), EXCLUSIVE, access)


@contextlib.contextmanager
def selecting(dataset, rows):
    """Yields a space for memory, one for the file, and the number of elements."""
    with closing(h5.Dget_space(dataset)) as space:
        length, *rest = shape_of(space)[0]
        rows = range(length)[rows]
        h5.Sselect_hyperslab(space, SET, sizes([rows.start] + [0] * len(rest)),
                             sizes([rows.step] + [1] * len(rest)), sizes([len(rows), *rest]), None)
        n = h5.Sget_select_npoints(space)
        with closing(h5.Screate_simple(1, sizes([n]), None)) as memory:
            yield memory, space, n


def read_rows(dataset, selection, is_converted=False):
    with closing(h5.Dget_type(dataset)) as stored, \
            selecting(dataset, ROWS[selection]) as (memory, space, n):
        is_text = h5.Tget_class(stored) == STRING
        type_id = constant("T_NATIVE_DOUBLE") if is_converted and not is_text else stored
        room = room_for(type_id, n)
        h5.Dread(dataset, type_id, *((ALL, ALL) if selection == "all" else (memory, space)),
                 DEFAULT, room)
        if is_text:
            return elements_of(type_id, room, n)
        return room.raw.hex(" ", h5.Tget_size(type_id)) if n <= FEW_ELEMENTS else digest(room.raw)


def is_small(dataset):
    with closing(h5.Dget_space(dataset)) as space:
        return h5.Sget_simple_extent_npoints(space) <= FEW_ELEMENTS


def write_rows(dataset, rows, number):
    with selecting(dataset, rows) as (memory, space, n):
        h5.Dwrite(dataset, constant("T_NATIVE_INT"), memory, space, DEFAULT,
                  struct.pack("i", number) * n)


def add_dataset(parent, name, number):
    with timeless("DATASET") as creation, \
            closing(h5.Screate_simple(2, sizes([4, 6]), None)) as space, \
            closing(h5.Dcreate2(parent, name, constant("T_STD_I32LE"), space, DEFAULT, creation,
                                DEFAULT)) as dataset:
        write_rows(dataset, ROWS["all"], number)


def read_attribute(owner, index):
    with closing(h5.Aopen_by_idx(owner, b".", 0, 0, index, DEFAULT, DEFAULT)) as attribute, \
            closing(h5.Aget_type(attribute)) as stored, closing(h5.Aget_space(attribute)) as space:
        h5.Aget_name(attribute, 99, name := buffer(99, 0))
        n = h5.Sget_simple_extent_npoints(space)
        h5.Aread(attribute, stored, room := room_for(stored, n))
        return name.value, elements_of(stored, room, n)


def object_info(hid, fields):
    """The file's number, the object's token, and its number of attributes."""
    h5.Oget_info3(hid, info := buffer(72, 0), fields)
    return struct.unpack("Q16s40xQ", info)


def intent_of(hid):
    with closing(h5.Iget_file_id(hid)) as file:
        h5.Fget_intent(file, c.byref(intent := c.c_uint()))
    return intent.value


class Driver(CommonDriver):
    """A closed id stays in its variable, so that later steps use it."""

    def __init__(self, _):
        super().__init__()

    def open(self, variable, path, mode, way=None):
        with closing(h5.Pcreate(constant("P_CLS_FILE_ACCESS_ID"))) as access:
            if way:
                ACCESS[way](access)
            self.kept[variable] = open_file(path, mode, access if way else DEFAULT)
        if mode == "w":
            add_dataset(self.kept[variable], b"plain", -3)

    def lookup(self, variable, parent, name, way=None):
        parent, name = self.kept[parent], name.encode()
        if way == "by address":
            h5.Rcreate(c.byref(address := SIZE()), parent, b".", 0, -1)
            with closing(h5.Oopen_by_addr(parent, address.value)) as again:
                self.kept[variable] = h5.Oopen(again, name, DEFAULT)
        else:
            opener = h5.Oopen if way else h5.Gopen2 if name == b"group" else h5.Dopen2
            self.kept[variable] = opener(parent, name, DEFAULT)

    def read(self, variable, selection, way=None):
        dataset = self.kept[variable]
        if way == "seeded" and is_small(dataset):
            return read_dataset(random.Random(variable + selection), dataset)
        return read_rows(dataset, selection, way == "converted")

    def fetch(self, path, name, selection):
        with closing(open_file(path, "r")) as file, \
                closing(h5.Dopen2(file, name.encode(), DEFAULT)) as dataset:
            return read_rows(dataset, selection)

    def describe(self, variable):
        hid = self.kept[variable]
        if h5.Iget_type(hid) == DATASET:
            with closing(h5.Dget_space(hid)) as space:
                return shape_of(space), h5.Dget_storage_size(hid), creation_properties(hid)
        h5.Gget_info(hid, info := buffer(32))
        return [text_from(lambda *room: h5.Lget_name_by_idx(hid, b".", 0, 0, i, *room, DEFAULT))
                for i in range(struct.unpack_from("iQ", info)[1])]

    def attributes(self, variable):
        hid = self.kept[variable]
        return [read_attribute(hid, i) for i in range(object_info(hid, 5)[2])]

    def identify(self, variable):
        hid = self.kept[variable]
        own = object_info(hid, 1)
        same_file = [name for name, each in self.kept.items()
                     if h5.Iis_valid(each) and object_info(each, 1)[0] == own[0]]
        with closing(h5.Iget_file_id(hid)) as file:
            return (same_file, own[1].hex(), text_from(h5.Iget_name, hid), intent_of(hid),
                    text_from(h5.Fget_name, hid), h5.Fget_obj_count(file, EVERYTHING),
                    h5.Fget_obj_count(EVERYTHING, FILE_OR_OBJECT))

    def close(self, variable, way=None):
        hid = self.kept[variable]
        if way == "reference count":
            return h5.Idec_ref(hid)
        if way == "through file":
            h5.Fclose(h5.Iget_file_id(hid))
        return {FILE: h5.Fclose, GROUP: h5.Gclose, DATASET: h5.Dclose}[h5.Iget_type(hid)](hid)

    def drop(self, variable):
        LIBRARY.H5Idec_ref(ID(self.kept[variable]))
        super().drop(variable)

    def hoard(self, _, path, name, what):
        file, datasets = None, []
        for _ in range(HOARD_SIZE):
            file = file if file and what == "objects" else open_file(path, "r")
            datasets.append(h5.Dopen2(file, name.encode(), DEFAULT))
        return sorted({repr(read_rows(dataset, "first half")) for dataset in datasets})

    def write(self, variable, number, flushing):
        hid = self.kept[variable]
        if h5.Iget_type(hid) == DATASET:
            with closing(h5.Dget_space(hid)) as space:
                shape, most = shape_of(space)
            if most[0] == UNLIMITED:
                h5.Dset_extent(hid, sizes([shape[0] + 1, *shape[1:]]))
            write_rows(hid, slice(1, 3), number)
        else:
            add_dataset(hid, b"added", number)
        if flushing == "flushed":
            h5.Fflush(hid, 0)

    def finish(self):
        """H5close, with readers' ids still open, as at a program's exit.

        Writers' are closed, since H5close can crash on a written file that is open twice.
        """
        super().finish()
        n = h5.Fget_obj_ids(EVERYTHING, FILE_OR_OBJECT, 999, ids := (ID * 999)())
        for hid in [hid for hid in ids[:n] if intent_of(hid) != READ_ONLY]:
            LIBRARY.H5Idec_ref(ID(hid))
        h5.close()

    def restart(self):
        self.finish()
        h5.open()
        h5.Eset_auto2(DEFAULT, None, None)
