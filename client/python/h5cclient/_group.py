"""Groups, and the way from a name to an object."""

import os
from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from time import monotonic
from typing import Any

from . import _core
from ._dataset import Dataset
from ._dtypes import Dtype, type_of
from ._info import BY_CREATION, Entry, Kind, Link, describe, list_links, list_names
from ._object import Object, absolute, closed_error, make_object
from ._values import ExternalLink, HardLink, Names, Reference, SoftLink, decode, encode

_new = object.__new__
_SLASH = ord("/")
_MOMENT = 20e-6  # seconds
_PRELOADED_NAMES = 1024


class Datatype(Object):
    """A type that has a name in the file."""

    __slots__ = ()

    @property
    def dtype(self) -> Dtype:
        return type_of(self._info().datatype).dtype

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 named type>"
        return f'<HDF5 named type "{os.path.basename(self.name)}" (dtype {self.dtype.str})>'


# As in h5py, a dangling link has the value None in these.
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
        opening, path = self._opening, self._path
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
        if full[0] != _SLASH:
            full = self._name + full if self._name == b"/" else self._name + b"/" + full
        # In File(path)[name], one look at the file serves both. Any read looks again.
        was_just_checked = path is opening.path and monotonic() - opening.checked_at < _MOMENT
        try:
            found = _core.locate(path, full, was_just_checked)
        except OSError as error:
            raise self._explain(error, full) from None
        if isinstance(found, int):
            child = _new(_CLASSES[found])
        else:
            child, path, full = _new(_CLASSES[found[0]]), absolute(found[1]), b"/" + found[2]
        child._opening, child._path, child._name = opening, path, full
        return child

    def _explain(self, error: OSError, name: bytes) -> Exception:
        """To h5py, an external link to a file that does not open is a missing name."""
        if type(error) not in (OSError, FileNotFoundError, PermissionError):
            return error
        parts = name.split(b"/")
        try:
            _core.locate(self._path, b"/")
        except OSError:
            return error
        for n in range(len(parts), 0, -1):
            link = self._find_link(b"/" + b"/".join(parts[:n]))
            if link and link.link != Link.HARD:
                return KeyError(error.strerror or str(error))
        return error

    def _follow(self, reference: Reference) -> Any:
        if not reference.path:
            raise ValueError("the reference is null, or no name leads to what it points to")
        path = os.path.join(os.path.dirname(self._path), reference.file or self._path)
        target = make_object(Group, self._opening, path, b"/")[reference.path]
        return target.attrs[reference.attribute] if reference.attribute else target

    def _join(self, name: str | bytes) -> bytes:
        encoded = encode(name)
        return encoded if encoded[:1] == b"/" else self._name.rstrip(b"/") + b"/" + encoded

    def _find_link(self, name: bytes) -> Entry | None:
        parent, _, last = name.rstrip(b"/").rpartition(b"/")
        try:
            return next(iter(list_links(self._where()[0], parent or b"/", last)), None)
        except (KeyError, OSError):
            return None

    def __contains__(self, name: Any) -> bool:
        if not self or not name:
            return False
        try:
            _core.locate(self._path, self._join(name))
        except (KeyError, OSError) as error:
            if self._find_link(self._join(name)):
                return True
            if isinstance(error, OSError) and self._explain(error, self._join(name)) is error:
                raise
            return False
        return True

    def get(
        self, name: Any, default: Any = None, getclass: bool = False, getlink: bool = False
    ) -> Any:
        if getlink:
            return self._get_link(name, getclass) if name in self else default
        try:
            child = self[name]
        except KeyError:
            return default
        return type(child) if getclass else child

    def _get_link(self, name: str | bytes, getclass: bool) -> Any:
        entry = self._find_link(self._join(name))
        link: object
        if not entry or entry.link == Link.HARD:
            link = HardLink()
        elif entry.link == Link.SOFT:
            link = SoftLink(decode(entry.target))
        elif entry.link == Link.EXTERNAL:
            link = ExternalLink(os.fsdecode(entry.target_file), decode(entry.target))
        else:
            raise TypeError("the link is of a kind that only its own program knows")
        return type(link) if getclass else link

    def require_group(self, name: str | bytes) -> "Group":
        group = self[name] if name in self else self._refuse_to_write()
        if not isinstance(group, Group):
            raise TypeError(f"{group.name} is not a group")
        return group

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
        """The same names, with the daemon asked about many of them at a time."""
        for at in range(0, len(names), _PRELOADED_NAMES):
            some = names[at:at + _PRELOADED_NAMES]
            _core.preload(self._where()[0], tuple(map(self._join, some)))
            yield from some

    def _walk(self) -> Iterator[tuple[bytes, int]]:
        """Depth first and by name, through hard links, to each object once."""
        seen = {self._info().identity}
        entered = [self._hard_links(b"")]
        while entered:
            name = next(entered[-1], None)
            if name is None:
                entered.pop()
                continue
            info = describe(self._where()[0], self._join(name))
            if info.identity not in seen:
                seen.add(info.identity)
                yield name, info.kind
                if info.kind == Kind.GROUP and info.n_links:
                    entered.append(self._hard_links(name + b"/"))

    def _hard_links(self, prefix: bytes) -> Iterator[bytes]:
        links = list_links(self._path, self._join(prefix))
        return self._preloading([prefix + link.name for link in links if link.link == Link.HARD])

    def visititems(self, func: Callable[[Any, Any], Any]) -> Any:
        """Calls func(name, object) for all below this group, until it returns other than None."""
        for name, kind in self._walk():
            child = make_object(_CLASSES[kind], self._opening, self._path, self._join(name))
            result = func(decode(name), child)
            if result is not None:
                return result
        return None

    def visit(self, func: Callable[[Any], Any]) -> Any:
        """The same with func(name)."""
        return self.visititems(lambda name, _: func(name))

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 group>"
        return f'<HDF5 group "{self.name}" ({len(self)} members)>'

    __setitem__ = __delitem__ = Object._refuse_to_write
    create_dataset = create_group = require_dataset = copy = move = Object._refuse_to_write


_CLASSES: tuple[type[Object], ...] = Dataset, Group, Datatype  # by Kind
