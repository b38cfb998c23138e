"""The steps that are the same for every interface: the process's own, and netCDF4's."""

import fcntl
import os
import zlib

import netCDF4
import numpy as np

HOARD_SIZE = 6  # more than the descriptors that h5cached may add
FEW_ELEMENTS = 100
ROWS = {"all": slice(None), "first half": slice(0, 2), "second half": slice(2, None),
        "alternate rows": slice(0, None, 2), "last row": slice(3, 4)}


class Unset(Exception):
    """The step that would have set a variable has failed, or is not in the program."""


class Variables(dict):
    def __missing__(self, name):
        raise Unset(name)


def digest(data):
    return f"{data[:16].hex()}..., CRC {zlib.crc32(data):08x}"


def told(value):
    """A value with its types."""
    if isinstance(value, (np.ndarray, np.generic)):
        elements = value.tolist() if value.size <= FEW_ELEMENTS else digest(value.tobytes())
        return type(value).__name__, str(value.dtype), value.shape, elements
    if isinstance(value, np.dtype):  # its own text tells "<" from "=", which are equal
        return value.str, value.metadata
    return value


def each_told(owner, *names):
    """Properties, of which one may fail and hide no other."""
    results = {}
    for name in names:
        try:
            results[name] = told(getattr(owner, name))
        except Exception as error:
            results[name] = type(error).__name__
    return results


class CommonDriver:
    def __init__(self):
        self.kept, self.netcdf_files = Variables(), Variables()
        self.has_used_netcdf = False

    def tidy(self):
        """Follows each step."""

    def drop(self, variable):
        self.kept.pop(variable, None)

    def chdir(self, path):
        os.chdir(path)

    def lock(self, path):
        """The descriptor stays open, since any close of the file would drop the lock."""
        fcntl.lockf(os.open(path, os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)

    def netcdf_open(self, variable, path, mode):
        self.has_used_netcdf = True
        file = self.netcdf_files[variable] = netCDF4.Dataset(path, mode)
        if mode == "w":
            file.createDimension("row", 4)
            file.createDimension("x", 6)
            file.createVariable("plain", "i4", ["row", "x"])[:] = -5
        return told(file["plain"][:])

    def netcdf_write(self, variable, number, flushing):
        file = self.netcdf_files[variable]
        file["plain"][1:3] = number
        if flushing == "flushed":
            file.sync()

    def netcdf_close(self, variable):
        file = self.netcdf_files[variable]
        del self.netcdf_files[variable]
        file.close()

    def close_netcdf_files(self):
        for variable in list(self.netcdf_files):
            self.netcdf_close(variable)

    def finish(self):
        """The last step of every program."""
        self.close_netcdf_files()
        self.kept.clear()
