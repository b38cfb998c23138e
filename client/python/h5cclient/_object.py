"""What files, groups, datasets and named types have in common."""

import math
import os
from typing import TYPE_CHECKING, Any, TypeVar

from ._info import Info, describe
from ._values import Reference, decode

if TYPE_CHECKING:
    from ._attributes import AttributeManager
    from ._file import File
    from ._group import Group

T = TypeVar("T", bound="Object")


class Opening:
    """One call of File(), which all the objects that came from it share."""

    __slots__ = "filename", "path", "flags", "is_closed", "checked_at"
    filename: Any
    path: bytes
    flags: int
    is_closed: bool
    checked_at: float  # when File() saw the file, by time.monotonic


def absolute(path: bytes) -> bytes:
    """Without tidying, which would change the meaning of `..` after a symbolic link."""
    return path if path[:1] in (b"/", b"") else os.getcwdb() + b"/" + path


def closed_error() -> ValueError:
    return ValueError("the file is closed")


def make_object(cls: type[T], opening: Opening, path: bytes, name: bytes) -> T:
    made = object.__new__(cls)
    made._opening, made._path, made._name = opening, path, name
    return made


def _revive(cls: type[T], filename: Any, opened: bytes, flags: int, path: bytes, name: bytes) -> T:
    opening = Opening()
    opening.filename, opening.path, opening.flags = filename, opened, flags
    opening.is_closed, opening.checked_at = False, -math.inf
    return make_object(cls, opening, path, name)


class Object:
    """A path and a name. It holds nothing open, and asks anew for whatever it is asked."""

    __slots__ = "_opening", "_path", "_name", "_identity", "__weakref__"
    _opening: Opening
    _path: bytes
    _name: bytes
    _identity: object

    def _where(self) -> tuple[bytes, bytes]:
        if self._opening.is_closed:
            raise closed_error()
        return self._path, self._name

    def _info(self) -> Info:
        return describe(*self._where())

    def _name_parts(self) -> list[bytes]:
        return [part for part in self._name.split(b"/") if part not in (b"", b".")]

    @property
    def name(self) -> Any:
        return decode(b"/" + b"/".join(self._name_parts())) if self else None

    @property
    def file(self) -> "File":
        from ._file import File

        return make_object(File, self._opening, self._where()[0], b"/")

    @property
    def parent(self) -> "Group":
        parent: Group = self.file[b"/" + b"/".join(self._name_parts()[:-1])]
        return parent

    @property
    def attrs(self) -> "AttributeManager":
        from ._attributes import AttributeManager

        return AttributeManager(self)

    @property
    def ref(self) -> Reference:
        return Reference(self._where()[1])

    def _identify(self) -> object:
        """It is kept, since a hash must not change when the file is replaced."""
        if not hasattr(self, "_identity"):
            try:
                self._identity = describe(self._path, self._name).identity
            except (KeyError, FileNotFoundError):
                self._identity = self._path, self._name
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
        state = opening.filename, opening.path, opening.flags, self._path, self._name
        return _revive, (type(self), *state), getattr(self, "__dict__", None) or None

    def _refuse_to_write(self, *arguments: object, **options: object) -> Any:
        raise OSError("h5cclient only reads; use h5py to write")
