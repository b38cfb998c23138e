"""Makes a seeded sequence of calls in each folder, and prints all that they tell.

usage: random_calls.py N_CALLS SEED FOLDER...
"""

import ctypes as c
import os
import random
import struct
import sys

from libhdf5 import (ATTRIBUTE, DATASET, DATATYPE, DEFAULT, FILE, GROUP, ID, LIBRARY, SIZE, Failure,
                     buffer, closing, constant, encoded, h5, properties, shape_of)
from random_reads import creation_properties, read_attribute, read_dataset, read_references

FILES = "a.h5", "b.h5", "c.h5"
DATASETS = [f"/data/{name}".encode() for name in """plain swapped scalar null empty packed packed
    holed unwritten texts fixed records labelled colours ragged pointers compact
    unfilled""".split()]
DATASETS += [b"/x", b"//deep/./again", b"/deep/er/leaf", b"/deep/typed", b"/deep/rows"]
TYPES = [b"/deep/record", b"/deep/colour", b"/deep/ragged"]
GROUPS = [b"/", b"/data", b"/data/", b"/deep", b"/deep/er", b"/soft"]
RARE = [b"/nothing", b"/dangling", b"/x/y", b"data/.", b"leaf", b"/soft/up/er/leaf",
        b"/odd/outside/plain", b"/odd/virtual", b"/odd/regions"]
ATTRIBUTES = [b"units", b"scale", b"fixed"] * 2 + [
    b"none", b"words", b"grid", b"record", b"parent", b"flag", b"nothing", b"z", b"DIMENSION_LIST",
    b"REFERENCE_LIST"]
VISITOR = c.CFUNCTYPE(c.c_int, ID, c.c_char_p, c.c_void_p, c.c_void_p)
EVERYTHING = 0x1F
CALLS = []


def call(weight, *kinds):
    """Lists a call, which gets an open id of one of these kinds."""
    def add(function):
        CALLS.extend([(function, kinds)] * weight)
        return function

    return add


def text_from(get, *arguments):
    room = buffer(random.choice([3, 200, 200]))
    return get(*arguments, room, len(room)), room.value


def some(usual):
    return random.choice(RARE if random.random() < 0.04 else usual)


def some_order():
    """An index and a direction."""
    return int(random.random() < 0.15), random.choice([0, 0, 1, 2])


class Program:
    def __init__(self, folder):
        self.folder, self.ids, self.file_numbers, self.n_opened = folder, {}, {}, 0

    def keep(self, hid):
        self.n_opened += 1
        self.ids[hid] = self.n_opened
        return self.n_opened, text_from(h5.Iget_name, hid)

    def numbered(self, file_number):
        return self.file_numbers.setdefault(file_number, len(self.file_numbers))

    def object_info(self, address):
        number, token, kind, count, *rest = struct.unpack("Q16siI5q", c.string_at(address, 72))
        return self.numbered(number), token.hex(), kind, count, rest

    def link_info(self, address):
        info = c.string_at(address, 32)
        kind, is_ordered, order, encoding, value = struct.unpack("i?qi4x8s", info)
        return kind, is_ordered, is_ordered and order, encoding, value.hex()

    def visiting(self, describe):
        """A function for an iteration, and the list that it fills."""
        seen, stop_at = [], random.choice([None, None, 2, 5])
        result = random.choice([1, 7, -3])

        def visit(hid, name, info, _):
            seen.append((name, describe(info), hid in self.ids, text_from(h5.Iget_name, hid)))
            return result if len(seen) == stop_at else 0

        return VISITOR(visit), seen

    def iterate(self, describe, start):
        visit, seen = self.visiting(describe)
        try:
            return start(visit), seen
        except Failure as failure:
            return failure.args[1], seen

    @call(5)
    def open_file(self):
        if random.random() < 0.7:  # a file that is open twice goes native
            self.close_all()
        with closing(h5.Pcreate(constant("P_CLS_FILE_ACCESS_ID"))) as access:
            h5.Pset_fclose_degree(access, random.choice([0, 0, 1, 2, 3]))
            h5.Pset_cache(access, 0, 101, 4096, c.c_double(0.5))
            access = random.choice([access, DEFAULT])
            name = random.choice(FILES)
            name = random.choice([name, os.path.join(self.folder, name)])
            return self.keep(h5.Fopen(name.encode(), 0, access))

    @call(2)
    def close_all(self):
        for hid in sorted(self.ids, key=self.ids.get, reverse=True):
            LIBRARY.H5Idec_ref(ID(hid))
        self.ids.clear()
        self.file_numbers.clear()
        return h5.Fget_obj_count(EVERYTHING, EVERYTHING)

    @call(1)
    def disturb(self):
        first, second = (os.path.join(self.folder, name) for name in random.sample(FILES, 2))
        way = random.choice(["nothing"] * 3 + ["chdir", "swap", "replace"])
        if way == "chdir":
            os.chdir(random.choice([self.folder, self.folder, "/"]))
        elif way == "swap":
            for old, new in (first, first + "~"), (second, first), (first + "~", second):
                os.rename(old, new)
        elif way == "replace" and os.path.exists(spare := os.path.join(self.folder, "spare.h5")):
            os.rename(spare, first)
        return way

    @call(3, FILE, GROUP, DATASET, DATATYPE, ATTRIBUTE)
    def close(self, hid):
        letters = {FILE: "F", GROUP: "G", DATASET: "D", DATATYPE: "T", ATTRIBUTE: "A"}
        return getattr(h5, f"{letters[h5.Iget_type(hid)]}close")(hid)

    @call(3, FILE)
    def count_objects(self, hid):
        kinds, found = random.randint(1, 63) | random.choice([1, 2, 16]), (ID * 99)()
        n = h5.Fget_obj_ids(hid, kinds, random.choice([2, 99]), found)
        return h5.Fget_obj_count(hid, kinds), [self.ids.get(each) for each in found[:n]]

    @call(2, FILE)
    def inspect_file(self, hid):
        h5.Fget_filesize(hid, c.byref(size := SIZE()))
        h5.Fget_intent(hid, c.byref(intent := c.c_uint(9)))
        h5.Fget_fileno(hid, c.byref(number := SIZE()))
        with closing(h5.Fget_create_plist(hid)) as made, closing(h5.Fget_access_plist(hid)) as used:
            lists = [properties(each) for each in (made, used)]
        return size.value, intent.value, self.numbered(number.value), lists, h5.Fflush(hid, 0)

    @call(3, FILE, GROUP, DATASET, DATATYPE, ATTRIBUTE)
    def find_file(self, hid):
        file = h5.Iget_file_id(hid)
        name = buffer(999, 0)
        h5.Fget_name(hid, name, len(name))
        told = self.ids.get(file), h5.Iget_ref(file), name.value.replace(self.folder.encode(), b"~")
        if file in self.ids or random.random() < 0.5:
            return told, h5.Idec_ref(file)
        return told, self.keep(file)

    @call(12, FILE, GROUP)
    def open_dataset(self, hid):
        with closing(h5.Pcreate(constant("P_CLS_DATASET_ACCESS_ID"))) as access:
            h5.Pset_chunk_cache(access, 13, 999, c.c_double(-1))
            return self.keep(h5.Dopen2(hid, some(DATASETS), random.choice([access, 0, 0, 0])))

    @call(3, FILE, GROUP)
    def open_group(self, hid):
        return self.keep(h5.Gopen2(hid, some(GROUPS + [b"."]), DEFAULT))

    @call(2, FILE, GROUP)
    def open_type(self, hid):
        return self.keep(random.choice([h5.Topen2, h5.Oopen])(hid, some(TYPES), DEFAULT))

    @call(2, DATASET, ATTRIBUTE)
    def keep_named_type(self, hid):
        type_id = (h5.Dget_type if h5.Iget_type(hid) == DATASET else h5.Aget_type)(hid)
        return self.keep(type_id) if h5.Tcommitted(type_id) else h5.Tclose(type_id)

    @call(3, DATATYPE)
    def inspect_type(self, hid):
        h5.Oget_info3(hid, info := buffer(72), 7)
        h5.Oget_info2(hid, old := buffer(160), 1)
        with closing(h5.Tget_native_type(hid, 0)) as native, \
                closing(h5.Tget_create_plist(hid)) as made:
            return (self.object_info(info), h5.Tget_class(hid), h5.Tget_size(hid), properties(made),
                    h5.Tequal(hid, native), h5.Aexists(hid, b"units"), old.raw[8:16])

    @call(1, DATATYPE)
    def use_type_in_a_new_file(self, hid):
        with closing(h5.Fcreate(os.path.join(self.folder, "new.h5").encode(), 2, 0, 0)) as file, \
                closing(h5.Screate(0)) as space, \
                closing(h5.Dcreate2(file, b"d", hid, space, 0, 0, 0)) as dataset, \
                closing(h5.Dget_type(dataset)) as stored:
            return h5.Tcommitted(stored), h5.Tequal(stored, hid), h5.Tcommitted(hid)

    @call(3, FILE, GROUP)
    def open_object(self, hid):
        if random.random() < 0.3:
            return self.keep(h5.Oopen_by_idx(hid, b"/data", *some_order(), random.randrange(17), 0))
        return self.keep(h5.Oopen(hid, some(GROUPS + DATASETS), DEFAULT))

    @call(2, FILE, GROUP)
    def open_by_address(self, hid):
        h5.Rcreate(c.byref(address := SIZE()), hid, some(GROUPS + DATASETS), 0, -1)
        return address.value, self.keep(h5.Oopen_by_addr(hid, address.value))

    @call(2, FILE, GROUP)
    def follow_reference(self, hid):
        is_region = random.random() < 0.1
        name, kind, size = ((b"/odd/regions", "T_STD_REF_DSETREG", 12) if is_region
                            else (b"/data/pointers", "T_STD_REF_OBJ", 8))
        with closing(h5.Dopen2(hid, name, DEFAULT)) as dataset:
            reference = random.choice(read_references(dataset, kind, size)[:2])
        h5.Rget_obj_type2(hid, int(is_region), reference, c.byref(found := c.c_int()))
        return (found.value, text_from(h5.Rget_name, hid, int(is_region), reference),
                self.keep(h5.Rdereference2(hid, DEFAULT, int(is_region), reference)))

    @call(30, DATASET)
    def read(self, hid):
        return read_dataset(random, hid)

    @call(6, DATASET)
    def inspect_dataset(self, hid):
        with closing(h5.Dget_space(hid)) as space, closing(h5.Dget_type(hid)) as type_id:
            told = shape_of(space), h5.Sget_simple_extent_type(space), h5.Tcommitted(type_id)
            return (told, h5.Tget_size(type_id), LIBRARY.H5Tset_order(ID(type_id), 1),
                    h5.Dget_storage_size(hid), creation_properties(hid))

    @call(1, DATASET)
    def inspect_storage(self, hid):
        h5.Dget_space_status(hid, c.byref(status := c.c_int()))
        LIBRARY.H5Dget_offset.restype = ID
        return status.value, LIBRARY.H5Dget_offset(ID(hid))

    @call(3, FILE, GROUP)
    def inspect_unopened_dataset(self, hid):
        name = random.choice(DATASETS)
        if any(text_from(h5.Iget_name, each)[0] for each in self.ids
               if h5.Iget_type(each) == DATASET):
            return None  # libhdf5 would answer for the first open of it
        with closing(h5.Dopen2(hid, name, DEFAULT)) as dataset:
            with closing(h5.Dget_type(dataset)) as stored, \
                    closing(h5.Dget_access_plist(dataset)) as used:
                return encoded(h5.Tencode, stored), properties(used)

    @call(3, GROUP)
    def inspect_group(self, hid):
        h5.Gget_info(hid, info := buffer(32))
        with closing(h5.Gget_create_plist(hid)) as made:
            return struct.unpack_from("iQq?", info), properties(made)

    @call(5, FILE, GROUP, DATASET)
    def inspect_object(self, hid):
        name = some(GROUPS + DATASETS + [b"."])
        h5.Oget_info_by_name3(hid, name, info := buffer(72), random.choice([1, 7, 7, 6]), DEFAULT)
        h5.Oget_native_info_by_name(hid, name, native := buffer(96), random.choice([8, 24]),
                                    DEFAULT)
        h5.Gget_objinfo(hid, name, 1, old := buffer(80))
        return (self.object_info(info), native.raw.hex(), old.raw[8:].hex(),
                h5.Oget_comment_by_name(hid, name, comment := buffer(9), 8, DEFAULT), comment.raw,
                h5.Oexists_by_name(hid, name, DEFAULT))

    @call(5, FILE, GROUP)
    def inspect_link(self, hid):
        name = some(DATASETS + [b"/soft", b"/dangling", b"/absent", b"/data/absent"])
        if not h5.Lexists(hid, name, DEFAULT):
            return False
        h5.Lget_info2(hid, name, info := buffer(40), DEFAULT)
        value = buffer(random.choice([4, 30]))
        if self.link_info(info)[0]:
            h5.Lget_val(hid, name, value, len(value), DEFAULT)
        return self.link_info(info), value.raw

    @call(2, FILE, GROUP)
    def name_link(self, hid):
        room = buffer(random.choice([3, 30]))
        length = h5.Lget_name_by_idx(hid, b"/data", *some_order(), random.randrange(18), room,
                                     len(room), 0)
        return length, room.value

    @call(4, FILE, GROUP)
    def iterate_links(self, hid):
        at = SIZE(random.choice([0, 0, 1]))
        return self.iterate(self.link_info, lambda visit: h5.Literate_by_name2(
            hid, some(GROUPS), *some_order(), c.byref(at), visit, None, DEFAULT)), at.value

    @call(2, FILE, GROUP)
    def visit_links(self, hid):
        return self.iterate(self.link_info,
                            lambda visit: h5.Lvisit2(hid, *some_order(), visit, None))

    @call(2, FILE, GROUP, DATASET)
    def visit_objects(self, hid):
        return self.iterate(self.object_info,
                            lambda visit: h5.Ovisit3(hid, *some_order(), visit, None, 7))

    @call(4, FILE, GROUP, DATASET)
    def iterate_attributes(self, hid):
        at = SIZE(random.choice([0] * 9 + [2]))
        return self.iterate(
            lambda info: struct.unpack("?IiQ", c.string_at(info, 24)),
            lambda visit: h5.Aiterate2(hid, *some_order(), c.byref(at), visit, None)), at.value

    @call(8, FILE, GROUP)
    def open_attribute(self, hid):
        owner = random.choice([b"/", b"/data", b"/data/packed", b"/data/plain", b"/x"])
        if random.random() < 0.2:
            return self.keep(h5.Aopen_by_idx(hid, owner, *some_order(), random.randrange(3), 0, 0))
        name = random.choice(ATTRIBUTES)
        return (h5.Aexists_by_name(hid, owner, name, DEFAULT) and
                self.keep(h5.Aopen_by_name(hid, owner, name, DEFAULT, DEFAULT)))

    @call(10, ATTRIBUTE)
    def read_attribute(self, hid):
        room = buffer(random.choice([3, 30]))
        with closing(h5.Aget_create_plist(hid)) as made, closing(h5.Aget_space(hid)) as space:
            return (h5.Aget_name(hid, len(room), room), room.value, h5.Aget_storage_size(hid),
                    properties(made), shape_of(space), read_attribute(random, hid))

    def step(self):
        self.ids = {hid: n for hid, n in self.ids.items() if h5.Iis_valid(hid)}
        while True:
            function, kinds = random.choice(CALLS)
            fitting = [hid for hid in self.ids if h5.Iget_type(hid) in kinds]
            if fitting or not kinds:
                break
        arguments = [random.choice(fitting[-3:])] if kinds else []
        try:
            told = function(self, *arguments)
        except Failure as failure:
            told = failure.args
        print(function.__name__, *map(self.ids.get, arguments), told)


def main(n_calls, seed, *folders):
    for n, folder in enumerate(folders):
        random.seed(f"{seed} {n}")
        os.chdir(folder)
        program = Program(folder)
        print("sequence", n)
        for _ in range(int(n_calls)):
            program.step()
        program.close_all()


if __name__ == "__main__":
    main(*sys.argv[1:])
