"""Small values that stand for things in a file."""

from collections.abc import Iterator, KeysView
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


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


class Names(KeysView[str]):
    """It shows them, since `keys()` is how people look into a file."""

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


@dataclass(frozen=True, repr=False)
class Reference:
    """Points to an object. Index a group of the same file with it."""

    path: bytes | None = None  # empty if no name leads to the object
    file: bytes | None = None
    attribute: bytes | None = None
    region: int = 0  # an h5c_region
    coordinates: bytes = b""

    def __bool__(self) -> bool:
        return self.path is not None

    def __repr__(self) -> str:
        kind = "region" if isinstance(self, RegionReference) else "object"
        return f"<HDF5 {kind} reference{'' if self else ' (null)'}>"


class RegionReference(Reference):
    """Points to elements of a dataset. Index that dataset with it."""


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
