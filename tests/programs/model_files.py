"""Writes the files of which programs get copies. No two have the same values, and none a time."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np

SHAPE = 4, 6


def values(number, shape=SHAPE, dtype="i4"):
    return (1000 * number + np.arange(np.prod(shape))).reshape(shape).astype(dtype)


def write_unfilled(file, number):
    """Half of it is unwritten, and a read leaves the caller's values there."""
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk((2, 6))
    creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    creation.set_obj_track_times(False)
    h5py.h5d.create(file.id, b"unfilled", h5py.h5t.STD_I32LE, h5py.h5s.create_simple(SHAPE),
                    creation)
    file["unfilled"][:2] = values(number)[:2]


def write_frames(file, number):
    """Looks so costly that the connector reads it even from a file that libhdf5 has open."""
    frames = file.create_dataset("frames", (4, 1100), "f8", chunks=(1, 70000), maxshape=(4, None),
                                 compression="gzip")
    frames[0] = number
    file["padding"] = np.zeros(1 << 16, "u1")


def create(path, oldest_format):
    """h5py 3.7 has no option that keeps times out of a root group of the newer formats."""
    creation, access = map(h5py.h5p.create, [h5py.h5p.FILE_CREATE, h5py.h5p.FILE_ACCESS])
    creation.set_obj_track_times(False)
    access.set_libver_bounds(oldest_format, h5py.h5f.LIBVER_V110)
    return h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access))


def write_ordinary(path, number, is_for_xarray, shape=SHAPE,
                   oldest_format=h5py.h5f.LIBVER_EARLIEST):
    with create(path, oldest_format) as file:
        file.attrs.update(number=number, title=f"file {number:02}")
        file.create_dataset("packed", data=values(number, dtype="f8"), chunks=(2, 6),
                            compression="gzip", shuffle=True)
        file.create_dataset("chunked", data=values(number) + 100, chunks=(2, 3),
                            maxshape=(None, 6), fillvalue=-number)
        file["texts"] = np.array([f"{number:02} {i}" for i in range(4)], h5py.string_dtype())
        file["fixed"] = np.array([b"%02d\0%d" % (number, i) for i in range(4)])
        timeless = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
        timeless.set_obj_track_times(False)
        h5py.h5g.create(file.id, b"group", gcpl=timeless)
        file["group/inner"] = values(number, dtype=">i2") + 200
        if not is_for_xarray:  # netCDF4 would show stale memory for unfilled elements
            write_unfilled(file, number)
            write_frames(file, number)
        file["plain"] = values(number, shape)
        file["plain"].attrs.update(units=f"unit {number:02}", limits=[number, 99.5])


def write_netcdf(path, number):
    """It has no strings of variable length: with those, libhdf5 can crash on a file open twice."""
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"number": number, "title": f"file {number:02}"})
        for name, length in ("time", None), ("row", 4), ("x", 6), ("lat", 4), ("lon", 4):
            file.createDimension(name, length)
        for name in "lat", "lon":
            file.createVariable(name, "f4", [name])[:] = values(number, 4) + ord(name[1])
        file.createVariable("packed", "f8", ["time", "x"], zlib=True)[:] = values(number)
        file.createVariable("chunked", "i4", ["time", "x"], fill_value=-1)[:3] = values(number)[:3]
        file.createVariable("square", "i4", ["lon", "lat"])[:] = values(number, (4, 4))
        letters = values(number, 4, "S6").view("S1").reshape(SHAPE)
        file.createVariable("texts", "S1", ["row", "x"])[:] = letters
        file.createGroup("group").createVariable("inner", "i2", ["row", "x"])[:] = values(number)
        file.createVariable("plain", "i4", ["row", "x"])[:] = values(number)
        file["plain"].units = f"unit {number:02}"


def write_master(path, number):
    with h5py.File(path, "w") as file:
        file.attrs["number"] = number
        file["plain"] = values(number)
        for name, sources in {
            "virtual": [("a.h5", "plain"), ("b.h5", "plain")],
            "mosaic": [(".", "plain"), ("sub/a.h5", "chunked")],
        }.items():
            layout = h5py.VirtualLayout(SHAPE, "i4")
            for rows, source in zip([slice(0, 2), slice(2, 4)], sources):
                layout[rows] = h5py.VirtualSource(*source, shape=SHAPE)[rows]
            file.create_virtual_dataset(name, layout, fillvalue=-number)


def write_links(path, number):
    with h5py.File(path, "w") as file:
        file.attrs["number"] = number
        file["plain"] = values(number)
        file["soft"] = h5py.SoftLink("/plain")
        file["outside"] = h5py.ExternalLink("a.h5", "/plain")
        file["group"] = h5py.ExternalLink("sub/a.h5", "/group")
        for name in "lat", "lon", "square":
            file[name] = h5py.ExternalLink("n.nc", name)


def write_scales(path, number):
    """What netCDF's conventions make much of, and netCDF would not have written."""
    with h5py.File(path, "w") as file:
        file["plain"] = values(number)
        flags = file.create_dataset("flags", (5,), h5py.enum_dtype({"FALSE": 0, "TRUE": 1}, "i1"),
                                    fillvalue=-1)
        flags[:2] = 0, 1
        flags.attrs["_FillValue"] = np.int8(-1)
        file["counts"], file["edges"] = values(number, 7), values(number, 8, "f4")
        file["edges"].make_scale()
        file["counts"].dims[0].attach_scale(file["edges"])


def write_all(folder, is_for_xarray):
    """Returns the contents by name."""
    folder = Path(folder)
    (folder / "sub").mkdir(parents=True)
    for number, name in enumerate(["a.h5", "b.h5", "c.h5", "sub/a.h5", "spare.h5"], 1):
        write_ordinary(folder / name, number, is_for_xarray)
    write_ordinary(folder / "new.h5", 6, is_for_xarray, oldest_format=h5py.h5f.LIBVER_V110)
    write_ordinary(folder / "short.h5", 7, is_for_xarray, (1, 6))
    write_netcdf(folder / "n.nc", 8)
    write_netcdf(folder / "m.nc", 9)
    write_master(folder / "master.h5", 10)
    write_links(folder / "links.h5", 11)
    write_scales(folder / "scales.h5", 12)
    models = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}
    twins = "a.h5", "b.h5", "c.h5", "sub/a.h5"
    size = max(len(models[name]) for name in twins)
    models.update({name: models[name].ljust(size, b"\0") for name in twins})
    return {**models, "empty.h5": b"", "cut.h5": models["spare.h5"][:3000]}
