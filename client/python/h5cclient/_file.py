"""Files."""

import errno
import os
import sys
from typing import Any, TypeVar

from . import _core
from ._group import Group
from ._object import Opening, absolute

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
F = TypeVar("F", bound="File")

_ENCODING = sys.getfilesystemencoding()
_WRITE_MODES = "r+", "w", "w-", "x", "a"
# These options tune a libhdf5 in this process, which h5cclient does not use.
_IGNORED_OPTIONS = {
    "libver", "userblock_size", "swmr", "locking", "track_order", "backing_store", "block_size",
    "memb_size", "meta_block_size", "page_buf_size", "min_meta_keep", "min_raw_keep",
    "rdcc_nslots", "rdcc_nbytes", "rdcc_w0", "meta_ext", "raw_ext",
}
_DRIVERS = None, "sec2", "stdio", "core", "family", "split"


def _check_options(mode: str | None, driver: str | None, options: dict[str, Any]) -> None:
    if mode in _WRITE_MODES:
        raise ValueError(f"h5cclient only reads, so the mode must be 'r'; use h5py for {mode!r}")
    if mode not in ("r", None):
        raise ValueError(f"{mode!r} is not a mode; h5cclient takes only 'r'")
    if driver not in _DRIVERS:
        raise ValueError(f"h5cclient reads local paths, and has no driver {driver!r}")
    for name in options.keys() - _IGNORED_OPTIONS:
        raise TypeError(f"File() has no option {name!r}")


class File(Group):
    """The root group of the file at a path. Each read sees the file as it is at that moment.

    With `fill_missing`, a virtual dataset gives its fill value for a source that is missing, as
    in h5py, instead of raising OSError.
    """

    __slots__ = ()

    def __init__(
        self, name: Path, mode: str | None = "r", driver: str | None = None, *,
        fill_missing: bool = False, **options: Any
    ) -> None:
        self._opening = opening = Opening()
        if mode != "r" or driver or options:
            _check_options(mode, driver, options)
            opening.is_swmr = bool(options.get("swmr"))
        path = name.encode(_ENCODING, "surrogateescape") if type(name) is str else os.fsencode(name)
        if path[:1] != b"/":
            path = absolute(path)
        opening.filename = name
        opening.path = self._path = path
        opening.flags = _core.FILL_MISSING if fill_missing else 0
        opening.is_closed = False
        self._links, self._name = (), b"/"
        try:
            _core.locate(path, b"/", True)
        except OSError as error:
            if type(error) is OSError and os.path.isdir(path):
                raise OSError(errno.EISDIR, str(error)) from None
            raise

    @property
    def filename(self) -> str:
        path, opening = self._where()[0], self._opening
        return os.fsdecode(opening.filename if path == opening.path else path)

    @property
    def mode(self) -> str:
        return "r"

    @property
    def swmr_mode(self) -> bool:
        """Whether the file was opened with `swmr`. A SWMR writer is followed either way."""
        self._where()  # raises if it is closed
        return getattr(self._opening, "is_swmr", False)

    @property
    def userblock_size(self) -> int:
        return _core.user_block_size(self._where()[0])

    def close(self) -> None:
        """Makes the file and its objects unusable. They keep nothing open."""
        if self._path == self._opening.path and not self._links:
            self._opening.is_closed = True

    def flush(self) -> None:
        """Does nothing, as in h5py for a file that is only read."""

    def __enter__(self: F) -> F:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 file>"
        return f'<HDF5 file "{os.path.basename(self.filename)}" (mode r)>'
