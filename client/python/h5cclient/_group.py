"""Groups, and the way from a name to an object."""

import os
from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core
from ._dataset import Dataset
from ._dtypes import Dtype, type_of
from ._errors import leads_nowhere
from ._info import BY_CREATION, Entry, Link, list_links, list_names, traverse
from ._object import Object, closed_error, join, make_object
from ._values import ExternalLink, HardLink, Names, Reference, SoftLink, decode, encode, is_address

_new = object.__new__
_SLASH = ord("/")
_PRELOADED_NAMES = 1024


def _explain(error: OSError, path: bytes) -> Exception:
    """Turns the error of a link that cannot be followed into a KeyError, as h5py does."""
    if not leads_nowhere(error):
        return error
    _core.locate(path, b"/")  # raises if it is this file that does not open
    return KeyError(error.strerror or str(error))


def _find_link(path: bytes, name: bytes) -> Entry | None:
    """The link of this name. None only if it is known not to exist; other failures raise."""
    parent, _, last = name.rstrip(b"/").rpartition(b"/")
    try:
        return next(iter(list_links(path, parent or b"/", last)), None)
    except KeyError:
        return None
    except OSError as error:
        if _explain(error, path) is error:
            raise
        return None


def _make_link(entry: Entry) -> HardLink | SoftLink | ExternalLink:
    if entry.link == Link.HARD:
        return HardLink()
    if entry.link == Link.SOFT:
        return SoftLink(decode(entry.target))
    if entry.link == Link.EXTERNAL:
        return ExternalLink(os.fsdecode(entry.target_file), decode(entry.target))
    raise TypeError("the link is of a kind that only its own program knows")


class Datatype(Object):
    """A type that has a name in the file."""

    __slots__ = ()

    @property
    def dtype(self) -> Dtype:
        return type_of(self._info().datatype).dtype

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 named type>"
        return f'<HDF5 named type {self._last_name()} (dtype {self.dtype.str})>'


# As in h5py, a dangling link has the value None in these two views.
class _Values(ValuesView[Any]):
    _mapping: "Group"

    def __iter__(self) -> Iterator[Any]:
        return (child for _, child in self._mapping.items())

    def __contains__(self, value: object) -> bool:
        return any(value == child for child in self)


class _Items(ItemsView[str, Any]):
    _mapping: "Group"

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        group = self._mapping
        names = list_names(*group._where(), BY_CREATION)
        return ((decode(name), group.get(name)) for name in group._preloading(names))

    def __contains__(self, item: Any) -> bool:
        return item[0] in self._mapping and bool(self._mapping.get(item[0]) == item[1])


class Group(Object, Mapping[str, Any]):
    """A mapping from names to groups, datasets and named types."""

    __slots__ = ()

    def __getitem__(self, name: str | bytes | Reference) -> Any:
        # This is on the path of every read, so it does without helpers where it can.
        opening, links = self._opening, self._links
        if opening.is_closed:
            raise closed_error()
        if isinstance(name, str):
            full = name.encode("utf-8", "surrogateescape")
        elif isinstance(name, Reference):
            return self._follow(name)
        else:
            full = encode(name)
        if not full:
            raise ValueError("a name cannot be empty")
        if self._name == b"/":
            full = full if full[0] == _SLASH else b"/" + full
        elif full[0] == _SLASH:
            return self._root(Group)[full]
        else:
            full = join(self._name, full)
        path, there = self._find(encode(name)) if links else (self._path, full)
        try:
            found = _core.locate(path, there, True)
        except OSError as error:
            raise _explain(error, path) from None
        if isinstance(found, int):
            child = _new(_CLASSES[found])
        else:
            child, links, full = _new(_CLASSES[found[0]]), (*links, full), b""
        child._opening, child._path, child._links, child._name = opening, self._path, links, full
        return child

    def _follow(self, reference: Reference) -> Any:
        if not reference._name:
            raise ValueError("the reference is null, or no name leads to what it points to")
        root = self._root(Group)
        if reference.file:
            path = os.path.join(os.path.dirname(root._where()[0]), reference.file)
            root = make_object(Group, self._opening, path, (), b"/")
        try:
            target = root[reference._name]
        except KeyError as error:
            if not is_address(reference._name):
                raise
            raise ValueError(*error.args) from None  # `get` would hide a KeyError
        return target.attrs[reference.attribute] if reference.attribute else target

    def _find(self, name: bytes) -> tuple[bytes, bytes]:
        """The file in which to look for a name, and its full form there."""
        path, own = (self._root(Group) if name[:1] == b"/" else self)._where()
        return path, join(own, name)

    def __contains__(self, name: Any) -> bool:
        if not self or not name:
            return False
        path, full = self._find(encode(name))
        try:
            _core.locate(path, full)
        except (KeyError, OSError):  # a dangling link still counts, as in h5py
            return _find_link(path, full) is not None
        return True

    def get(
        self, name: Any, default: Any = None, getclass: bool = False, getlink: bool = False
    ) -> Any:
        if getlink:
            return self._get_link(name, default, getclass) if name in self else default
        try:
            child = self[name]
        except KeyError:
            return default
        return type(child) if getclass else child

    def _get_link(self, name: str | bytes, default: Any, getclass: bool) -> Any:
        path, full = self._find(encode(name))
        is_own_name = full.rstrip(b"/").rpartition(b"/")[2] in (b"", b".")
        entry = None if is_own_name else _find_link(path, full)
        if not entry and not is_own_name:
            return default  # it has just been removed
        link = _make_link(entry) if entry else HardLink()
        return type(link) if getclass else link

    def require_group(self, name: str | bytes) -> "Group":
        group = self[name] if name in self else self._refuse_to_write()
        if not isinstance(group, Group):
            raise TypeError(f"{group.name} is not a group")
        return group

    def require_dataset(
        self, name: str | bytes, shape: Any, dtype: npt.DTypeLike, exact: bool = False,
        **options: Any
    ) -> Dataset:
        """The dataset, if it has this shape (or the option `maxshape`) and can hold this dtype."""
        self._where()  # raises if the file is closed
        dataset = self[name] if name in self else self._refuse_to_write()
        if not isinstance(dataset, Dataset):
            raise TypeError(f"{dataset.name} is not a dataset")
        if dataset.shape != ((shape,) if isinstance(shape, int) else shape):
            if "maxshape" not in options:
                raise TypeError(f"its shape is {dataset.shape}, not {shape}")
            if dataset.maxshape != options["maxshape"]:
                raise TypeError(f"its maxshape is {dataset.maxshape}, not {options['maxshape']}")
        if not (dataset.dtype == dtype if exact else np.can_cast(dtype, dataset.dtype)):
            raise TypeError(f"its dtype is {dataset.dtype}, which does not suit {dtype}")
        return dataset

    def __iter__(self) -> Iterator[Any]:
        return map(decode, list_names(*self._where(), BY_CREATION))

    def __reversed__(self) -> Iterator[Any]:
        return reversed(list(self))

    def __len__(self) -> int:
        return self._info().n_links

    def keys(self) -> Names:
        return Names(self)

    def values(self) -> ValuesView[Any]:
        return _Values(self)

    def items(self) -> ItemsView[str, Any]:
        return _Items(self)

    def _preloading(self, names: list[bytes]) -> Iterator[bytes]:
        """Yields the names, and asks the daemon about each batch of them beforehand."""
        for at in range(0, len(names), _PRELOADED_NAMES):
            some = names[at:at + _PRELOADED_NAMES]
            path, own = self._where()
            _core.preload(path, tuple(join(own, name) for name in some))
            yield from some

    def visititems(self, func: Callable[[Any, Any], Any]) -> Any:
        """Calls func(name, object) for all below this group, until it returns other than None."""
        for (name, *_), kind in traverse(*self._where()):
            if not self:
                raise closed_error()
            full = join(self._name, name)
            child = make_object(_CLASSES[kind], self._opening, self._path, self._links, full)
            if (result := func(decode(name), child)) is not None:
                return result
        return None

    def visit(self, func: Callable[[Any], Any]) -> Any:
        """As visititems, with func(name)."""
        return self.visititems(lambda name, _: func(name))

    def _visit_entries(self, func: Callable[[Entry], Any]) -> Any:
        for entry, _ in traverse(*self._where(), of_links=True):
            if not self:
                raise closed_error()
            if (result := func(Entry(*entry))) is not None:
                return result
        return None

    def visititems_links(self, func: Callable[[Any, Any], Any]) -> Any:
        """As visititems, with func(name, link) for every link. Only hard ones are followed."""
        return self._visit_entries(lambda entry: func(decode(entry.name), _make_link(entry)))

    def visit_links(self, func: Callable[[Any], Any]) -> Any:
        """As visititems_links, with func(name)."""
        return self._visit_entries(lambda entry: func(decode(entry.name)))

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 group>"
        name = f'"{self.name}"' if self.name else "(anonymous)"
        return f"<HDF5 group {name} ({len(self)} members)>"

    __setitem__ = __delitem__ = Object._refuse_to_write
    create_dataset = create_group = copy = move = Object._refuse_to_write


_CLASSES: tuple[type[Object], ...] = Dataset, Group, Datatype  # by Kind
