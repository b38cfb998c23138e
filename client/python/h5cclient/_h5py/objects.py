"""What files, groups, datasets and named types have in common."""

from typing import Any, TypeVar

from .._dtypes import type_of, unshared
from .._info import Info, describe
from .._object import Object, Opening, make_object
from .._values import decode, path_of
from . import classes
from .patches import answers
from .references import reference_to
from .values import adopt_dtype

T = TypeVar("T", bound=Object)
CLASSES = classes.Dataset, classes.Group, classes.Datatype  # by Kind

_OPENING = Opening()
_OPENING.flags, _OPENING.is_closed = 0, False


def make(handle: Any, kind: int, name: bytes) -> Any:
    """Takes a kind from _core.locate."""
    if kind < len(CLASSES):
        return handle.make(CLASSES[kind], name)
    return handle.make_virtual(classes.Dataset, name)


def where(self: Any) -> tuple[bytes, bytes]:
    handle, name = self._h5c_place
    return handle.name, name


def as_package_object(cls: type[T], self: Any) -> T:
    """The h5cclient object for the same file and name as a patched h5py object."""
    handle, name = self._h5c_place
    return make_object(cls, _OPENING, handle.name, (), name)


def info(self: Any) -> Info:
    try:
        known: Info = self._h5c_info
    except AttributeError:
        known = self._h5c_info = describe(*where(self))
    return known


def is_tidy(name: bytes) -> bool:
    return name == b"/" or not (b"//" in name or b"/./" in name or name.endswith((b"/", b"/.")))


@answers(classes.HLObject, "name")
def _name(self: Any) -> Any:
    file, name = where(self)
    name = path_of(file, name)  # libhdf5 too searches for the path of a referenced object
    if not name or not is_tidy(name):
        raise NotImplementedError
    return decode(name)


@answers(classes.HLObject, "file")
def _file(self: Any) -> Any:
    return self._h5c_place[0].make(classes.File, b"/")


@answers(classes.HLObject, "ref")
def _ref(self: Any) -> Any:
    return reference_to(info(self).identity[2])


answers(classes.HLObject, "__bool__")(lambda self: True)


@answers(classes.HLObject, "__eq__")
def _equals(self: Any, other: Any) -> bool:
    place = other._h5c_place if type(other) is type(self) else None
    # Named types are equal if they are alike.
    if not (place and place[0].name) or isinstance(self, classes.Datatype):
        raise NotImplementedError
    return info(self).identity == info(other).identity


@answers(classes.Datatype, "dtype")
@answers(classes.Dataset, "dtype", "_h5c_dtype")
def _dtype(self: Any) -> Any:
    if "_h5c_dtype" not in vars(self):
        self._h5c_dtype = unshared(adopt_dtype(type_of(info(self).datatype).dtype))
    return self._h5c_dtype
