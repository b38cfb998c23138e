"""Files with most of what HDF5 can hold. `n` sets their values apart."""

import h5py
import numpy as np

RECORD = np.dtype([("b", ">i2"), ("a", "<f8"), ("text", "S5"), ("pair", "<u1", (2,))], align=True)
LABELLED = np.dtype([("label", h5py.string_dtype()), ("count", "<i4")])
COLOUR = h5py.enum_dtype({"red": 0, "green": 7, "blue": 2}, "i1")


def add_attributes(owner, n, how_many):
    values = {
        "units": "métres", "scale": np.float32(n), "fixed": np.bytes_("abc"),
        "none": h5py.Empty("f"),
        "words": ["", "two", f"n{n}"], "grid": np.arange(6, dtype=">u2").reshape(2, 3) + n,
        "record": np.array([(1, n, b"ab", (3, 4))], RECORD), "parent": owner.file.ref,
        "flag": True, "nothing": np.zeros(0), "z": 1 + 2j,
    }
    for name in list(values)[:how_many]:
        owner.attrs[name] = values[name]


def add_datasets(group, n):
    grid = np.arange(6 * 7 * 5).reshape(6, 7, 5) + 1000 * n
    group["plain"] = grid.astype("<f8")
    group["swapped"] = grid[0].astype(">i4")
    group["scalar"] = np.uint8(n)
    group["null"] = h5py.Empty("i4")
    group["empty"] = np.zeros((0, 3))
    group.create_dataset("packed", data=grid, chunks=(2, 3, 2), compression=4, shuffle=True,
                         fletcher32=True, maxshape=(None, 7, 9), track_order=True, track_times=True)
    group.create_dataset("holed", (6, 8), "i2", chunks=(2, 4), fillvalue=-n)[:2] = 5
    group.create_dataset("unwritten", (4,), "f4", fillvalue=1.5)
    group.create_dataset("texts", (5,), h5py.string_dtype())[:3] = ["one", "", f"thrée {n}"]
    group["fixed"] = np.array([b"a", b"bcd", b""])
    group["records"] = np.array([(i, i * n, b"xyz", (i, 2)) for i in range(9)], RECORD)
    group["labelled"] = np.array([("x", 1), ("yy", n)], LABELLED)
    group.create_dataset("colours", data=[0, 7, 2, 7], dtype=COLOUR)
    ragged = group.create_dataset("ragged", (3,), h5py.vlen_dtype("i4"))
    ragged[0], ragged[2] = [1, n], [3, 4, 5]
    group.create_dataset("pointers", (3,), h5py.ref_dtype)[:2] = group.ref, group["plain"].ref
    for name, layout in ("compact", h5py.h5d.COMPACT), ("unfilled", h5py.h5d.CHUNKED):
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_layout(layout)
        if name == "unfilled":
            creation.set_chunk((2,))
            creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        made = h5py.h5d.create(group.id, name.encode(), h5py.h5t.NATIVE_INT32,
                               h5py.h5s.create_simple((6,)), creation)
        h5py.Dataset(made)[:2] = n


def add_named_types(group, n):
    group["record"], group["colour"], group["ragged"] = RECORD, COLOUR, h5py.vlen_dtype("i4")
    group["record"].attrs["units"] = "none"
    group.create_dataset("typed", (2,), group["record"])[1] = 1, n, b"ab", (3, 4)
    group.create_dataset("rows", (2,), group["ragged"])[1] = [n, 2]
    group["/x"].attrs.create("flag", 7, dtype=group["colour"])


def add_what_goes_native(group, other):
    group["outside"] = h5py.ExternalLink(other, "/data")
    layout = h5py.VirtualLayout((2, 5), "i4")
    layout[0] = h5py.VirtualSource(other, "data/swapped", (7, 5))[1]
    layout[1] = h5py.VirtualSource("missing.h5", "gone", (5,))
    group.create_virtual_dataset("virtual", layout, fillvalue=-1)
    group.create_dataset("regions", (1,), h5py.regionref_dtype)[0] = group["/x"].regionref[1:]


def write(path, n, other=None, **options):
    """With `other`, it also has objects that only the native connector opens."""
    with h5py.File(path, "w", **options) as file:
        data = file.create_group("data", track_order=n % 2 == 1)
        add_datasets(data, n)
        for owner, how_many in (file, 3), (data, 11), (data["packed"], 11), (data["plain"], 5):
            add_attributes(owner, n, how_many)
        file["x"] = np.arange(6.0)
        file["x"].make_scale("x")
        data["plain"].dims[0].attach_scale(file["x"])
        file["deep/er/leaf"] = [n]
        add_named_types(file["deep"], n)
        file["deep/again"] = data["scalar"]
        file["deep/er/up"] = file["deep"]
        file["soft"] = h5py.SoftLink("/deep/er")
        file["dangling"] = h5py.SoftLink("nowhere")
        file.id.set_comment(b"x", b"the first axis")
        if other:
            add_what_goes_native(file.create_group("odd"), other)
