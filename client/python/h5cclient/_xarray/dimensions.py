"""Finds netCDF's groups, variables and dimensions in an HDF5 file, as netCDF-C does."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .._info import UNLIMITED
from .._survey import Item, Tree
from .netcdf_types import attribute_value, declare_anonymous, is_variable_type

_ONLY_A_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_NOT_A_COORDINATE = "_nc4_non_coord_"


@dataclass(eq=False, slots=True)
class Dimension:
    name: str
    length: int
    is_unlimited: bool


@dataclass(slots=True)
class Variable:
    item: Item
    path: str
    dimensions: list[Dimension]  # empty until they are matched


@dataclass(slots=True)
class Group:
    path: str  # it ends in a slash
    item: Item
    dimensions: list[Dimension] = field(default_factory=list)
    variables: dict[str, Variable] = field(default_factory=dict)
    groups: dict[str, "Group"] = field(default_factory=dict)

    def walk(self) -> Iterator["Group"]:
        yield self
        for child in self.groups.values():
            yield from child.walk()


def _mark(item: Item, name: str) -> str:
    value = attribute_value(name, item.attributes[name]) if name in item.attributes else ""
    return value if isinstance(value, str) else ""


def _numbers(item: Item, name: str) -> list[int]:
    stored = item.attributes.get(name)
    if not isinstance(stored, tuple) or getattr(stored[0], "kind", None) != "i":
        return []
    numbers: list[int] = attribute_value(name, stored).reshape(-1).tolist()
    return numbers


def _attached_scales(item: Item) -> list[str]:
    """The path of the last scale on each axis, or "" for an axis that has none."""
    try:
        return [
            references[-1][0].decode("utf-8", "surrogateescape") if length else ""
            for length, references in item.attributes.get("DIMENSION_LIST", (0, 0, ()))[2]
        ]
    except (TypeError, ValueError, AttributeError, IndexError):  # some other use of the name
        return []


class Model:
    """Made-up dimensions are numbered as by netCDF-C, or with `phony_dims` as by h5netcdf.

    `start` is the path of the group that is being opened.
    """

    def __init__(self, tree: Tree, phony_dims: str | None, start: str) -> None:
        self.types: list[Item] = []
        self._by_id: dict[int, Dimension] = {}
        self._by_path: dict[str, Dimension] = {}
        self._next_id = 0
        self.root = self._read(tree, "/")
        groups = list(self.root.walk() if phony_dims else self._children_first(self.root))
        self._first_made_up = self._next_id if phony_dims == "access" else 0
        if phony_dims == "access":
            groups.sort(key=lambda group: not (
                group.path.startswith(start) or start.startswith(group.path)))
        for group in groups:
            for variable in group.variables.values():
                self._match(group, variable)

    def _children_first(self, group: Group) -> Iterator[Group]:
        for child in group.groups.values():
            yield from self._children_first(child)
        yield group

    def _add(self, group: Group, dimension: Dimension, number: int) -> Dimension:
        group.dimensions.append(dimension)
        self._by_id[number] = dimension
        self._next_id = max(self._next_id, number + 1)
        return dimension

    def _read(self, tree: Tree, path: str) -> Group:
        group = Group(path, tree.item)
        self.types += tree.types
        for item in tree.datasets:
            if item.shape and _mark(item, "CLASS") == "DIMENSION_SCALE":
                is_variable = not _mark(item, "NAME").startswith(_ONLY_A_DIMENSION)
                is_unlimited = item.max_shape[0] == UNLIMITED or item.shape[0] == 0
                dimension = Dimension(item.name, 0 if is_unlimited else item.shape[0], is_unlimited)
                number, *_ = _numbers(item, "_Netcdf4Dimid") or [self._next_id]
                self._by_path[path + item.name] = self._add(group, dimension, number)
                if not is_variable:
                    continue
            if is_variable_type(item.type):
                declare_anonymous(item, self.types)
                name = item.name.removeprefix(_NOT_A_COORDINATE) or item.name
                group.variables[name] = Variable(item, path + item.name, [])
        for child in tree.groups:
            group.groups[child.item.name] = self._read(child, f"{path}{child.item.name}/")
        return group

    def _declared(self, variable: Variable, rank: int) -> list[Dimension | None]:
        own = self._by_path.get(variable.path)
        if own and rank == 1:
            return [own]
        numbers = _numbers(variable.item, "_Netcdf4Coordinates")
        if len(numbers) == rank and all(number in self._by_id for number in numbers):
            return [self._by_id[number] for number in numbers]
        paths = _attached_scales(variable.item)
        attached = [self._by_path.get(path) for path in (paths + [""] * rank)[:rank]]
        return [own, *attached[1:]] if own else attached

    def _make_up(self, group: Group, taken: list[Dimension], length: int,
                 is_unlimited: bool) -> Dimension:
        for dimension in group.dimensions:
            if (self._stored_length(group, dimension) == length
                    and dimension.is_unlimited == is_unlimited and dimension not in taken):
                return dimension
        name = f"phony_dim_{self._next_id - self._first_made_up}"
        return self._add(group, Dimension(name, length, is_unlimited or length == 0), self._next_id)

    @staticmethod
    def _stored_length(group: Group, dimension: Dimension) -> int:
        """An unlimited one may not have met its own coordinate variable yet."""
        own = group.variables.get(dimension.name)
        return own.item.shape[0] if own and own.item.shape else dimension.length

    def _match(self, group: Group, variable: Variable) -> None:
        shape, max_shape = variable.item.shape, variable.item.max_shape
        if not shape:
            return
        for dimension, length, most in zip(self._declared(variable, len(shape)), shape, max_shape):
            if dimension is None:
                dimension = self._make_up(group, variable.dimensions, length, most == UNLIMITED)
            if dimension.is_unlimited and length > dimension.length:
                dimension.length = length
            variable.dimensions.append(dimension)
