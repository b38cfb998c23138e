"""Descriptions and listings from the compiled module, with names for their parts."""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import _core

BY_NAME, BY_CREATION, ATTRIBUTES = 0, 1, 3  # of h5c_order
_CHUNKED, _VIRTUAL = 2, 4  # of h5c_storage
UNLIMITED = 2**64 - 1
Region = tuple[int, int, bytes]  # the kind, rank and numbers of a struct region


class Kind(enum.IntEnum):
    """h5c_kind."""

    DATASET = 0
    GROUP = 1
    DATATYPE = 2


class Link(enum.IntEnum):
    """h5c_link."""

    HARD = 0
    SOFT = 1
    EXTERNAL = 2


class Info(NamedTuple):
    kind: int
    identity: tuple[int, int, int]
    n_links: int
    datatype: Any
    shape: tuple[int, ...] | None
    max_shape: tuple[int, ...]
    fill_value: Any
    storage: int
    chunk_shape: tuple[int, ...]
    filters: dict[int, bytes]
    never_fills: int

    @property
    def is_chunked(self) -> bool:
        return self.storage == _CHUNKED

    @property
    def is_virtual(self) -> bool:
        return self.storage == _VIRTUAL


class Storage(NamedTuple):
    """A dataset's Info, with the parts of its storage that few callers need."""

    info: Info
    filters: tuple[tuple[int, bytes], ...]  # number and name, in the writer's order
    stretches: tuple[tuple[bytes, int, int], ...]  # file, offset and size
    mappings: tuple[tuple[Region, bytes, bytes, Region], ...]  # target, file, dataset, source


class Entry(NamedTuple):
    name: bytes
    link: int
    target: bytes
    target_file: bytes


def describe(path: bytes, name: bytes) -> Info:
    return Info(*_core.describe(path, name))


def describe_storage(path: bytes, name: bytes) -> Storage:
    info, *parts = _core.describe_storage(path, name)
    return Storage(Info(*info), *parts)


def list_names(path: bytes, name: bytes, order: int) -> list[bytes]:
    return _core.entries(path, name, order).split(b"\0")[:-1:len(Entry._fields)]


def list_links(path: bytes, name: bytes, *only: bytes) -> list[Entry]:
    words = iter(_core.entries(path, name, BY_NAME, *only).split(b"\0"))
    return [Entry(child, int(link), *rest) for child, link, *rest in zip(*[words] * 4)]


def traverse(path: bytes, name: bytes, of_links: bool = False) -> Iterator[tuple[Any, int]]:
    """Yields an Entry's fields and a Kind for each object below a group, or for each link."""
    traversal = _core.traverse(path, name, of_links)
    while step := _core.traversal_next(traversal):
        entry, kind, error = step
        if entry[0] and (of_links or kind >= 0):
            yield entry, kind
        if error:
            raise error
