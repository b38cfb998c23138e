"""A dataset's file, which xarray opens, evicts, reopens and pickles as it does a netCDF4 one."""

import functools
import os
import threading
from typing import Any

from xarray.backends import CachingFileManager
from xarray.backends.locks import ensure_lock
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from .._dtypes import Dtype
from .._tree import Shape
from .._values import Array
from . import real_library
from .cached_file import CachedFile
from .dimensions import Model
from .handover import Doubt, cached_else_real
from .real_library import RealFile


class _OpenFile:
    """An entry in xarray's cache of open files: cached until the first doubt, and then real.

    The file is opened at its first use, so that no wait for the daemon holds xarray's lock.
    """

    def __init__(self, path: str, mode: str) -> None:
        """The mode is always "r". A manager that has been pickled passes one in any case."""
        real_library.watch()  # while the manager holds xarray's lock
        self._path = path
        self._cached: CachedFile | None = None
        self._real: RealFile | None = None
        self._changing = threading.Lock()

    @property
    def is_real(self) -> bool:
        return self._real is not None

    def cached(self, *numbering: Any) -> CachedFile:
        with self._changing:
            if self._real is not None:
                raise Doubt(f"{self._path}: another thread has handed it over")
            if self._cached is None:
                self._cached = CachedFile(os.fsencode(self._path), *numbering)
            return self._cached

    def real(self) -> RealFile:
        """Hands over the file that was held, whatever has become of its name."""
        with self._changing:
            if self._real is None:
                self._real = self._cached.hand_over() if self._cached else RealFile(self._path)
                self._close_cached()
            return self._real

    def _close_cached(self) -> None:
        cached, self._cached = self._cached, None
        if cached is not None:
            cached.close()

    def close(self) -> None:
        with self._changing:
            self._close_cached()
            real, self._real = self._real, None
            if real is not None:
                real.close()


class ManagedFile:
    """`lock` is the netcdf4 engine's option. Any open may evict a netCDF4 file, so it needs one."""

    def __init__(self, path: str, lock: Any) -> None:
        self.path = path
        self._lock = NETCDF4_PYTHON_LOCK if lock is None else ensure_lock(lock)
        self._manager = CachingFileManager(_OpenFile, path, mode="r", lock=self._lock)

    def open(self, *numbering: Any) -> Model:
        file: _OpenFile = self._manager.acquire()
        return file.cached(*numbering).model

    def read(self, group: tuple[str, ...], name: str, shape: Shape, dtype: Dtype,
             key: tuple[Any, ...]) -> Array:
        """As with netCDF4, a file that has been opened again gives whatever now has that name."""
        file: _OpenFile = self._manager.acquire()
        read_real = functools.partial(self._read_real, group, name, dtype, key)
        if file.is_real:
            return read_real()
        return cached_else_real(lambda: file.cached().read(group, name, shape, key),
                                lambda: read_real, os.fsencode(self.path))

    def _read_real(self, group: tuple[str, ...], name: str, dtype: Dtype,
                   key: tuple[Any, ...]) -> Array:
        # Another thread may have closed the file since it was last acquired.
        with self._lock, self._manager.acquire_context(needs_lock=False) as acquired:
            file: _OpenFile = acquired
            if real_library.is_installed():
                return file.real().read(group, name, key, dtype)
            return file.cached().read_by_path(group, name, key)

    def close(self) -> None:
        self._manager.close()
