"""Reads with random selections, memory types and transfer lists, for random_calls.py."""

import contextlib
import ctypes as c
import math

from libhdf5 import (ALL, DEFAULT, SIZE, buffer, closing, constant, decode, h5, shape_of, sizes)

SET, OR, XOR = 0, 1, 3
NUMBERS = "NATIVE_DOUBLE", "NATIVE_INT", "NATIVE_UCHAR", "STD_I64BE", "IEEE_F32BE", "STD_I16LE"


def select_slab(random, space, shape, operation):
    axes = []
    for length in shape:
        start = random.randrange(length)
        block = random.randint(1, min(2, length - start))
        stride = block + random.choice([0, 0, 1, 2])
        most = (length - start - block) // stride + 1
        axes.append((start, stride, random.choice([1, most, random.randint(1, most)]), block))
    h5.Sselect_hyperslab(space, operation, *map(sizes, zip(*axes)))


def select_at_random(random, space):
    shape = shape_of(space)[0]
    way = random.choice(["all", "slab", "slab", "union", "rows", "points", "none", "moved"])
    if way == "none":
        h5.Sselect_none(space)
    elif way == "all" or not shape or 0 in shape:
        h5.Sselect_all(space)
    elif way == "points":
        n = random.randint(1, 6)
        points = [random.randrange(length) for length in shape * n]
        h5.Sselect_elements(space, SET, n, sizes(points))
    elif way == "rows":
        h5.Sselect_none(space)
        axis = random.randrange(len(shape))
        for index in random.choices(range(shape[axis]), k=3):
            start = [index if i == axis else length // 3 for i, length in enumerate(shape)]
            count = [1 if i == axis else length - length // 3 for i, length in enumerate(shape)]
            h5.Sselect_hyperslab(space, OR, sizes(start), None, sizes(count), None)
    else:
        select_slab(random, space, [max(length - (way == "moved"), 1) for length in shape], SET)
        if way == "union":
            select_slab(random, space, shape, random.choice([OR, XOR]))
        if way == "moved":
            h5.Soffset_simple(space, sizes([random.randint(0, 1) for _ in shape]))


def memory_space_for(random, n):
    way = random.choice(["flat", "within", "strided", "points"]) if n else "flat"
    space = h5.Screate_simple(1, sizes([n if way == "flat" else 2 * n + 3]), None)
    if way == "points":
        h5.Sselect_elements(space, SET, n, sizes(random.sample(range(2 * n), n)))
    elif way != "flat":
        stride = 1 + (way == "strided")
        h5.Sselect_hyperslab(space, SET, sizes([2]), sizes([stride]), sizes([n]), None)
    return space


def memory_type_for(random, stored):
    kind = h5.Tget_class(stored)
    way = random.random()
    if way < 0.02 or (kind in (0, 1, 8) and way < 0.5):
        return h5.Tcopy(constant("T_" + random.choice(NUMBERS)))
    if kind == 6 and way < 0.5:
        chosen = h5.Tcreate(6, 24)
        for name, offset in (b"a", 0), (b"count", 8), (b"absent", 16):
            h5.Tinsert(chosen, name, offset, constant("T_NATIVE_DOUBLE"))
        return chosen
    copy = h5.Tget_native_type(stored, 0) if way > 0.7 else h5.Tcopy(stored)
    if kind == 3 and way < 0.3 and not h5.Tis_variable_str(copy):
        h5.Tset_size(copy, random.randint(1, 9))
    return copy


def elements_of(type_id, room, n):
    size = h5.Tget_size(type_id)
    return [decode(type_id, room.raw[i * size:(i + 1) * size]) for i in range(n)]


def room_for(type_id, n):
    has_pointers = h5.Tdetect_class(type_id, 9) or h5.Tdetect_class(type_id, 3)
    return buffer(max(n, 1) * h5.Tget_size(type_id), 0 if has_pointers else 0xEE)


def transfer_list(random):
    transfer = h5.Pcreate(constant("P_CLS_DATASET_XFER_ID"))
    if random.random() < 0.3:
        h5.Pset_data_transform(transfer, b"2*x+1")
    return transfer


def read_dataset(random, dataset):
    with contextlib.ExitStack() as stack:
        def keep(hid):
            return stack.enter_context(closing(hid))

        whole = keep(h5.Dget_space(dataset))
        type_id = keep(memory_type_for(random, keep(h5.Dget_type(dataset))))
        file_space = memory_space = ALL
        if random.random() < 0.8:
            select_at_random(random, file_space := whole)
        if random.random() < 0.7:
            memory_space = keep(memory_space_for(random, h5.Sget_select_npoints(whole)))
        transfer = keep(transfer_list(random)) if random.random() < 0.1 else DEFAULT
        n = h5.Sget_simple_extent_npoints(memory_space or whole)
        room = room_for(type_id, n)
        h5.Dread(dataset, type_id, memory_space, file_space, transfer, room)
        return elements_of(type_id, room, n)


def read_attribute(random, attribute):
    with closing(h5.Aget_space(attribute)) as space, closing(h5.Aget_type(attribute)) as stored:
        n = h5.Sget_simple_extent_npoints(space)
        with closing(memory_type_for(random, stored)) as type_id:
            room = room_for(type_id, n)
            h5.Aread(attribute, type_id, room)
            return elements_of(type_id, room, n)


def read_references(dataset, type_name, size):
    """Each as a buffer for H5Rdereference2."""
    with closing(h5.Dget_space(dataset)) as space:
        n = math.prod(shape_of(space)[0])
    room = buffer(n * size)
    h5.Dread(dataset, constant(type_name), ALL, ALL, DEFAULT, room)
    return [(c.c_char * size).from_buffer_copy(room, i * size) for i in range(n)]


def creation_properties(dataset):
    with closing(h5.Dget_create_plist(dataset)) as plist, closing(h5.Dget_type(dataset)) as type_id:
        told = [h5.Pget_layout(plist), h5.Pget_external_count(plist)]
        if told[0] == 2:
            chunk = sizes([0] * 8)
            told += chunk[:h5.Pget_chunk(plist, 8, chunk)]
        for i in range(h5.Pget_nfilters(plist)):
            flags, n, values, name = c.c_uint(), SIZE(8), (c.c_uint * 8)(), buffer(64, 0)
            number = h5.Pget_filter2(plist, i, c.byref(flags), c.byref(n), values, 64, name, None)
            told.append((number, flags.value, values[:n.value], name.value))
        for getter in ("fill_value_defined", "get_alloc_time", "get_fill_time",
                       "get_attr_creation_order", "get_obj_track_times"):
            getattr(h5, f"P{getter}")(plist, c.byref(value := c.c_int()))
            told.append(value.value)
        h5.Pget_fill_value(plist, type_id, fill := buffer(h5.Tget_size(type_id), 0))
        return told, decode(type_id, fill.raw)
