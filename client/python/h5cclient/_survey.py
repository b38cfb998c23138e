"""Every object and attribute of one version of a file, from one call."""

import os
from typing import Any, NamedTuple

from . import _core
from ._info import Kind

Version = tuple[int, ...]  # inode, size, mtime and ctime. The device differs between nodes.
Shape = tuple[int, ...]


class Item(NamedTuple):
    """A type is a dtype for plain numbers, and else a description for `type_of`.

    An attribute is bytes if it is one fixed string with no axes, and else (type, shape, column).
    """

    name: str
    depth: int
    kind: int
    attributes: dict[str, Any]
    type: Any
    shape: Shape | None = None
    max_shape: Shape = ()
    chunk_shape: Shape | None = None
    filters: tuple[tuple[int, bytes], ...] = ()
    fill: Any = None  # a column, if the file has chosen one


class Tree(NamedTuple):
    """A group. Its members are in the order of creation."""

    item: Item
    datasets: list[Item]
    types: list[Item]
    groups: list[Any]  # of Tree


def survey(path: bytes) -> tuple[Version, Tree]:
    version, rows = _core.survey(path)
    trail: list[Tree] = []
    for row in rows:
        item = Item(*row)
        if item.kind == Kind.DATASET:
            trail[item.depth - 1].datasets.append(item)
        elif item.kind == Kind.DATATYPE:
            trail[item.depth - 1].types.append(item)
        else:
            trail[item.depth:] = [Tree(item, [], [], [])]
            if item.depth:
                trail[-2].groups.append(trail[-1])
    return version, trail[0]


def require_version(path: bytes, version: Version) -> None:
    status = os.stat(path)
    if (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) != version:
        raise OSError(f"{os.fsdecode(path)}: the file has been changed since it was opened")
