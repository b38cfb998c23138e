"""Small values that stand for things in a file."""

import functools
from collections.abc import Iterator, KeysView
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core

Array = npt.NDArray[Any]
_ADDRESS_PREFIX = b"/.//@"


def encode(name: str | bytes) -> bytes:
    if isinstance(name, str):
        return name.encode("utf-8", "surrogateescape")
    if isinstance(name, bytes):
        return bytes(name)
    raise TypeError(f"a name is str or bytes, not {type(name).__name__}")


def decode(name: bytes) -> Any:
    """As in h5py, a name that is not UTF-8 stays bytes."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name


def is_address(name: bytes) -> bool:
    return name.startswith(_ADDRESS_PREFIX)


def path_of(file: bytes, name: bytes) -> bytes:
    """The name itself, or the path for an address name: empty if its object has none."""
    return _core.find_path(file, name) if is_address(name) else name


class Names(KeysView[str]):
    """A view of names whose repr lists them, since `keys()` is how people look into a file."""

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self))

    def __repr__(self) -> str:
        return f"<Names {list(self)}>"


class Empty:
    """The value of a dataset or attribute that has a type, but no shape."""

    shape = None
    size = None

    def __init__(self, dtype: npt.DTypeLike) -> None:
        self.dtype = np.dtype(dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Empty) and self.dtype == other.dtype

    def __repr__(self) -> str:
        return f"Empty(dtype={self.dtype!r})"


class Reference:
    """Points to an object. Index a group of the same file with it.

    A reference mostly holds an address name, since finding a path takes a search of the whole file.
    """

    __slots__ = "_name", "file", "attribute", "region", "coordinates", "_origin", "_path"
    _path: bytes | None

    def __init__(
        self, path: bytes | None = None, file: bytes | None = None, attribute: bytes | None = None,
        region: int = 0, coordinates: bytes = b"", *, origin: bytes = b""
    ) -> None:
        self._name, self._origin = path, origin
        self.file, self.attribute = file, attribute
        self.region, self.coordinates = region, coordinates  # an h5c_region, and its numbers

    @property
    def path(self) -> bytes | None:
        """None for a null reference, and empty if no name leads to the object."""
        if not hasattr(self, "_path"):
            self._path = self._name and path_of(self._origin, self._name)
        return self._path

    def _rest(self) -> tuple[object, ...]:
        return type(self), self.file, self.attribute, self.region, self.coordinates

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Reference):
            return NotImplemented
        if self._rest() != other._rest() or bool(self) != bool(other):
            return False
        return self._name == other._name or self.path == other.path

    def __hash__(self) -> int:
        return hash((self.path, self._rest()))

    def __bool__(self) -> bool:
        return self._name is not None

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(type(self), origin=self._origin)
        return make, (self._name, self.file, self.attribute, self.region, self.coordinates)

    def __repr__(self) -> str:
        kind = "region" if isinstance(self, RegionReference) else "object"
        return f"<HDF5 {kind} reference{'' if self else ' (null)'}>"


class RegionReference(Reference):
    """Points to elements of a dataset. Index that dataset with it."""

    __slots__ = ()


@dataclass(frozen=True)
class HardLink:
    pass


@dataclass(frozen=True)
class SoftLink:
    path: str


@dataclass(frozen=True)
class ExternalLink:
    filename: str
    path: str
