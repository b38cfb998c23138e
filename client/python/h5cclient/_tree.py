"""Every object and attribute of one version of a file, from one call."""

from typing import Any, NamedTuple

from . import _core
from ._info import Kind

Shape = tuple[int, ...]


class Item(NamedTuple):
    """A group, dataset or named type.

    A type is a dtype for plain numbers, and else a description for `type_of`.
    An attribute is bytes if it is one fixed string with no axes, and else (type, shape, column).
    """

    name: str
    depth: int
    kind: int
    is_elsewhere: bool  # behind an external link
    attributes: dict[str, Any]
    type: Any
    address: int = 0  # tells the datasets of one file apart
    has_sources: bool = False  # it is virtual, or has external storage
    shape: Shape | None = None
    max_shape: Shape = ()
    chunk_shape: Shape | None = None
    filters: tuple[tuple[int, bytes], ...] = ()
    fill: Any = None  # a column of one element, if the dataset defines a fill value


class Tree(NamedTuple):
    """A group. Its members are in the order of creation."""

    item: Item
    datasets: list[Item]
    types: list[Item]
    groups: list[Any]  # of Tree


class FileTree(NamedTuple):
    root: Tree
    has_dangling_link: bool


def read_tree(path: bytes) -> FileTree:
    return tree_of(*_core.read_tree(path))


def tree_of(rows: list[tuple[Any, ...]], has_dangling_link: bool) -> FileTree:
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
    return FileTree(trail[0], has_dangling_link)
