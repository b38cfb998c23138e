"""What files, groups, datasets and named types have in common."""

import contextlib
import os
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core
from ._info import Info, describe
from ._values import Reference, decode, path_of

if TYPE_CHECKING:
    from ._attributes import AttributeManager
    from ._file import File
    from ._group import Group
    from ._regions import RegionProxy

T = TypeVar("T", bound="Object")
Links = tuple[bytes, ...]


class Opening:
    """One call of File(), which all the objects that came from it share."""

    __slots__ = "filename", "path", "flags", "is_closed", "is_swmr"
    filename: Any
    path: bytes
    flags: int
    is_closed: bool
    is_swmr: bool  # mostly unset, which spares every open a step


def absolute(path: bytes) -> bytes:
    """Does not normalise, which would change the meaning of `..` after a symbolic link."""
    return path if path[:1] in (b"/", b"") else os.getcwdb() + b"/" + path


def closed_error() -> ValueError:
    return ValueError("the file is closed")


def join(group: bytes, name: bytes) -> bytes:
    if name[:1] == b"/" or not group:
        return name
    return group.rstrip(b"/") + b"/" + name if name else group


def make_object(cls: type[T], opening: Opening, path: bytes, links: Links, name: bytes) -> T:
    made = object.__new__(cls)
    made._opening, made._path, made._links, made._name = opening, path, links, name
    return made


def _revive(
    cls: type[T], filename: Any, opened: bytes, flags: int, path: bytes, name: bytes,
    links: Links = (), is_swmr: bool = False
) -> T:
    opening = Opening()
    opening.filename, opening.path, opening.flags = filename, opened, flags
    opening.is_closed, opening.is_swmr = False, is_swmr
    return make_object(cls, opening, path, links, name)


class Object:
    """A path and a name. An object keeps nothing open, and looks itself up at each use.

    The external links that led to the object are followed anew too. Each of `_links`, and then
    `_name`, starts from where the one before leads: from that file's root if it is absolute.
    """

    __slots__ = "_opening", "_path", "_links", "_name", "_identity", "__weakref__"
    _opening: Opening
    _path: bytes
    _links: Links
    _name: bytes
    _identity: object

    def _resolve(self) -> tuple[bytes, bytes]:
        path, name = self._path, b"/"
        for link in self._links:
            name = join(name, link)
            found = _core.locate(path, name)
            if not isinstance(found, int):
                path, name = absolute(found[1]), b"/" + found[2]
        return path, join(name, self._name)

    def _where(self) -> tuple[bytes, bytes]:
        if self._opening.is_closed:
            raise closed_error()
        return self._resolve() if self._links else (self._path, self._name)

    def _root(self, cls: type[T]) -> T:
        """The root of the object's file. The object's own name may have become a link."""
        (path, name), links = self._where(), self._links
        with contextlib.suppress(KeyError, OSError):  # a deleted object still has a file
            if name != b"/" and not isinstance(_core.locate(path, name), int):
                links += (self._name,)
        return make_object(cls, self._opening, self._path, links, b"/")

    def _info(self) -> Info:
        return describe(*self._where())

    def _name_parts(self) -> list[bytes] | None:
        """None if the object was reached by a reference, and no path leads to it."""
        path = path_of(*self._where())
        return [part for part in path.split(b"/") if part not in (b"", b".")] if path else None

    def _last_name(self) -> str:
        return f'"{os.fsdecode(os.path.basename(name))}"' if (name := self.name) else "(anonymous)"

    @property
    def name(self) -> Any:
        parts = self._name_parts() if self else None
        return None if parts is None else decode(b"/" + b"/".join(parts))

    @property
    def file(self) -> "File":
        from ._file import File

        return self._root(File)

    @property
    def parent(self) -> "Group":
        if (parts := self._name_parts()) is None:
            raise ValueError("an object that has no name has no parent")
        parent: Group = self.file[b"/" + b"/".join(parts[:-1])]
        return parent

    @property
    def attrs(self) -> "AttributeManager":
        from ._attributes import AttributeManager

        return AttributeManager(self)

    @property
    def ref(self) -> Reference:
        path, name = self._where()
        return Reference(name, origin=path)

    @property
    def regionref(self) -> "RegionProxy":
        from ._regions import RegionProxy

        return RegionProxy(self)

    def _identify(self) -> object:
        """The identity is cached, since a hash must not change when the file is replaced."""
        if not hasattr(self, "_identity"):
            try:
                self._identity = describe(*self._resolve()).identity
            except (KeyError, FileNotFoundError):
                self._identity = self._path, self._links, self._name
        return self._identity

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Object):
            return NotImplemented
        return self is other or self._identify() == other._identify()

    def __hash__(self) -> int:
        return hash(self._identify())

    def __bool__(self) -> bool:
        return not self._opening.is_closed

    def __reduce__(self) -> tuple[Any, ...]:
        opening = self._opening
        state = opening.filename, opening.path, opening.flags, self._path, self._name, self._links
        is_swmr = getattr(opening, "is_swmr", False)
        return _revive, (type(self), *state, is_swmr), getattr(self, "__dict__", None) or None

    def _refuse_to_write(self, *arguments: object, **options: object) -> Any:
        raise OSError("h5cclient only reads; use h5py to write")
