"""Finds netCDF's groups, variables and dimensions in an HDF5 file, as netCDF-C does."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from .. import _core
from .._info import UNLIMITED, describe
from .._tree import FileTree, Item, Shape, Tree
from .netcdf_types import attribute_value, declare_anonymous, is_variable_type
from .odd_types import has_odd_type

_ONLY_A_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_NOT_A_COORDINATE = "_nc4_non_coord_"


@dataclass(eq=False, slots=True)
class Dimension:
    name: str
    length: int
    is_unlimited: bool
    scale: Hashable = None  # the address of its scale


@dataclass(slots=True)
class Variable:
    item: Item
    path: str
    own: Dimension | None  # the dimension whose scale it is
    dimensions: list[Dimension] = field(default_factory=list)  # empty until they are matched

    @property
    def shape(self) -> Shape:
        return tuple([dimension.length for dimension in self.dimensions])


@dataclass(slots=True)
class Group:
    steps: tuple[str, ...]  # the names that lead to it from the root
    item: Item
    scopes: list[list[Dimension]]  # its own dimensions, then those of each group above
    variables: dict[str, Variable] = field(default_factory=dict)
    groups: dict[str, "Group"] = field(default_factory=dict)

    @property
    def dimensions(self) -> list[Dimension]:
        return self.scopes[0]

    def in_scope(self) -> Iterator[Dimension]:
        for scope in self.scopes:
            yield from scope

    def with_subgroups(self) -> Iterator["Group"]:
        yield self
        for child in self.groups.values():
            yield from child.with_subgroups()


def group_steps(group: object) -> tuple[str, ...]:
    """The names that lead to the group of xarray's `group` option."""
    if group is not None and not isinstance(group, str):
        raise ValueError("group must be a string or None")
    return () if not group or group == "/" else tuple(group.strip("/").split("/"))


def _mark(item: Item, name: str) -> str:
    value = attribute_value(name, item.attributes[name]) if name in item.attributes else ""
    return value if isinstance(value, str) else ""


def _numbers(item: Item, name: str) -> list[int]:
    """The dimension numbers in an attribute. Those of a linked file mean nothing here."""
    stored = item.attributes.get(name)
    if item.is_elsewhere or not isinstance(stored, tuple) or getattr(stored[0], "kind", "") != "i":
        return []
    numbers: list[int] = np.frombuffer(stored[2], stored[0]).tolist()
    return numbers


class Model:
    """Made-up dimensions are numbered as by netCDF-C, or with `phony_dims` as by h5netcdf.

    `start` is the group that is being opened. Where the file breaks netCDF's rules, the model
    keeps each value in its place, and says in `doubts` that netCDF-C may do otherwise.
    """

    def __init__(self, file: bytes, tree: FileTree, phony_dims: str | None = None,
                 start: tuple[str, ...] = ()) -> None:
        root, has_dangling_link = tree
        self.types: list[Item] = []
        self.doubts = ["a link dangles"] if has_dangling_link else []
        self.linked: list[Variable] = []  # those behind external links
        self._file = file
        self._by_id: dict[int, Dimension] = {}
        self._scale_addresses: dict[bytes, Hashable] = {}  # by their paths in this file
        self._next_id = 0
        self._root = self._read(root, (), [])
        groups = list(
            self._root.with_subgroups() if phony_dims else self._children_first(self._root))
        self._first_made_up = self._next_id if phony_dims == "access" else 0
        if phony_dims == "access":
            groups.sort(key=lambda group: group.steps[:len(start)] != start[:len(group.steps)])
        for group in groups:
            for variable in group.variables.values():
                self._match(group, variable)

    def group(self, steps: tuple[str, ...]) -> Group:
        group = self._root
        for step in steps:
            if step not in group.groups:
                raise OSError(f"group not found: {step}")
            group = group.groups[step]
        return group

    def locate(self, path: str) -> tuple[bytes, bytes]:
        """The file that holds an object, and its name there."""
        name = path.encode("utf-8", "surrogateescape")
        found = _core.locate(self._file, name)
        return (self._file, name) if isinstance(found, int) else found[1:]

    def _children_first(self, group: Group) -> Iterator[Group]:
        for child in group.groups.values():
            yield from self._children_first(child)
        yield group

    def _add(self, group: Group, dimension: Dimension, number: int) -> Dimension:
        if number in self._by_id:
            self.doubts.append(f"two dimensions have the number {number}")
        group.dimensions.append(dimension)
        self._by_id.setdefault(number, dimension)
        self._next_id = max(self._next_id, number + 1)
        return dimension

    def _add_scale(self, group: Group, item: Item, path: str) -> Dimension:
        assert item.shape
        if item.is_elsewhere:
            address: Hashable = describe(*self.locate(path)).identity
        else:
            address = self._scale_addresses[path.encode("utf-8", "surrogateescape")] = item.address
        is_unlimited = item.max_shape[0] == UNLIMITED or item.shape[0] == 0
        length = 0 if is_unlimited else item.shape[0]
        number, *_ = _numbers(item, "_Netcdf4Dimid") or [self._next_id]
        return self._add(group, Dimension(item.name, length, is_unlimited, address), number)

    def _read(self, tree: Tree, steps: tuple[str, ...], scopes: list[list[Dimension]]) -> Group:
        group = Group(steps, tree.item, [[], *scopes])
        self.types += tree.types
        for item in tree.item, *tree.types, *tree.datasets:
            # libhdf5 finds other files from this one's name, which may be gone by a later read.
            if item.is_elsewhere or item.has_sources:
                self.doubts.append(f"{item.name} lies in other files")
            if has_odd_type(item):
                self.doubts.append(f"{item.name} has an odd type")
        for item in tree.datasets:
            self._read_dataset(group, item, "/".join(["", *steps, item.name]))
        for child in tree.groups:
            name = child.item.name
            group.groups[name] = self._read(child, (*steps, name), group.scopes)
        return group

    def _read_dataset(self, group: Group, item: Item, path: str) -> None:
        own = None
        if _mark(item, "CLASS") == "DIMENSION_SCALE":
            if not item.shape:
                self.doubts.append(f"the scale {path} has no axis")
            else:
                own = self._add_scale(group, item, path)
                if _mark(item, "NAME").startswith(_ONLY_A_DIMENSION):
                    return
        if is_variable_type(item.type):
            declare_anonymous(item, self.types)
            name = item.name.removeprefix(_NOT_A_COORDINATE) or item.name
            if name in group.variables:
                self.doubts.append(f"two variables have the name {name}")
            group.variables[name] = variable = Variable(item, path, own)
            if item.is_elsewhere:
                self.linked.append(variable)

    def _attached_scales(self, variable: Variable) -> list[Hashable]:
        """The address of the last scale on each axis, or None. A scale may have many names."""
        try:
            paths = [references[-1][0] if length else b""
                     for length, references in variable.item.attributes["DIMENSION_LIST"][2]]
        except (TypeError, ValueError, IndexError):
            self.doubts.append(f"the DIMENSION_LIST of {variable.path} is of some other kind")
            return []
        if not variable.item.is_elsewhere:
            return [self._scale_addresses.get(path, path or None) for path in paths]
        file, _ = self.locate(variable.path)
        return [describe(file, path).identity if path else None for path in paths]

    def _declared(self, group: Group, variable: Variable, rank: int) -> list[Dimension | None]:
        """None for an axis that has no dimension of its own."""
        item, own = variable.item, variable.own
        if own and rank == 1:
            return [own]
        numbers = _numbers(item, "_Netcdf4Coordinates")
        if len(numbers) == rank and all(number in self._by_id for number in numbers):
            return [self._by_id[number] for number in numbers]
        scales = self._attached_scales(variable) if "DIMENSION_LIST" in item.attributes else []
        found = [
            next((each for each in group.in_scope() if each.scale == scale), None)
            if scale is not None else None for scale in (scales + [None] * rank)[:rank]
        ]
        if own or "_Netcdf4Coordinates" in item.attributes or (
                "DIMENSION_LIST" in item.attributes and not all(found)):
            self.doubts.append(f"not every dimension of {variable.path} is known")
        return [own, *found[1:]] if own else found

    def _make_up(self, group: Group, taken: list[Dimension], length: int,
                 is_unlimited: bool) -> Dimension:
        for dimension in group.dimensions:
            if dimension.is_unlimited != is_unlimited or dimension in taken:
                continue
            if self._length_to_match(group, dimension) == length:
                return dimension
        name = f"phony_dim_{self._next_id - self._first_made_up}"
        return self._add(group, Dimension(name, length, is_unlimited or length == 0), self._next_id)

    def _length_to_match(self, group: Group, dimension: Dimension) -> int:
        """For an unlimited dimension, netCDF-C takes the length of its coordinate variable."""
        coordinate = group.variables.get(dimension.name)
        if coordinate and coordinate.own is dimension and coordinate.item.shape:
            return coordinate.item.shape[0]
        if dimension.is_unlimited and dimension.scale:
            self.doubts.append(f"an axis with no scale may count as {dimension.name}")
        return dimension.length

    def _fits(self, group: Group, dimension: Dimension, length: int) -> bool:
        """netCDF4 finds dimensions by name, so a nearer dimension of that name hides this one."""
        nearest = next((each for each in group.in_scope() if each.name == dimension.name), None)
        return nearest is dimension and (dimension.is_unlimited or length == dimension.length)

    def _match(self, group: Group, variable: Variable) -> None:
        shape, max_shape = variable.item.shape, variable.item.max_shape
        if not shape:
            return
        declared = self._declared(group, variable, len(shape))
        # netCDF-C goes by lengths only for a variable that names no scale at all.
        names_scales = any(declared) or "DIMENSION_LIST" in variable.item.attributes
        for dimension, length, most in zip(declared, shape, max_shape):
            if dimension is not None and not self._fits(group, dimension, length):
                self.doubts.append(f"{variable.path} does not fit its scale {dimension.name}")
                dimension = None
            if dimension is None:
                barred = [each for each in group.dimensions if names_scales and each.scale]
                dimension = self._make_up(
                    group, variable.dimensions + barred, length, most == UNLIMITED)
            if dimension.is_unlimited and length > dimension.length:
                dimension.length = length
            variable.dimensions.append(dimension)
