"""What files, groups, datasets and named types have in common."""

import os
from typing import Any, TypeVar

import h5py

from .. import _core
from .._dtypes import type_of
from .._info import Info, describe
from .._object import Object, Opening, make_object
from .._values import decode, is_address, path_of
from .patches import answers
from .references import reference_to
from .values import adopt_dtype

T = TypeVar("T", bound=Object)
CLASSES = h5py.Dataset, h5py.Group, h5py.Datatype  # by Kind

_OPENING = Opening()
_OPENING.flags, _OPENING.is_closed = _core.FILL_MISSING, False


def make(cls: type, handle: Any, name: bytes) -> Any:
    made: Any = object.__new__(cls)
    made._place = handle, name
    return made


def where(self: Any) -> tuple[bytes, bytes]:
    handle, name = self._place
    return handle.name, name


def twin(cls: type[T], self: Any) -> T:
    """The package's own object for the same place."""
    handle, name = self._place
    return make_object(cls, _OPENING, handle.name, (), name)


def info(self: Any) -> Info:
    try:
        known: Info = self._info
    except AttributeError:
        known = self._info = describe(*where(self))
    return known


def is_tidy(name: bytes) -> bool:
    return name == b"/" or not (b"//" in name or b"/./" in name or name.endswith((b"/", b"/.")))


@answers(h5py.HLObject, "name")
def _name(self: Any) -> Any:
    file, name = where(self)
    if is_address(name) and name.count(b"/") == 3:
        name = path_of(file, name)
    if not name or not is_tidy(name):
        raise NotImplementedError
    return decode(name)


@answers(h5py.HLObject, "file")
def _file(self: Any) -> Any:
    return make(h5py.File, self._place[0], b"/")


@answers(h5py.HLObject, "ref")
def _ref(self: Any) -> Any:
    return reference_to(info(self).identity[2])


@answers(h5py.HLObject, "__bool__")
def _is_open(self: Any) -> bool:
    return "_id" not in vars(self) or bool(self._id)


@answers(h5py.HLObject, "__eq__")
def _equals(self: Any, other: Any) -> bool:
    if type(other) is not type(self) or not (other._place and other._place[0].name) or (
        isinstance(self, h5py.Datatype)  # which are equal if they are alike
    ):
        raise NotImplementedError
    return info(self).identity == info(other).identity


@answers(h5py.Datatype, "dtype")
@answers(h5py.Dataset, "dtype")
def _dtype(self: Any) -> Any:
    return adopt_dtype(type_of(info(self).datatype).dtype)


@answers(h5py.File, "filename")
def _filename(self: Any) -> str:
    return os.fsdecode(self._place[0].filename)


answers(h5py.File, "mode")(lambda self: "r")
answers(h5py.File, "driver")(lambda self: "sec2")
answers(h5py.File, "swmr_mode")(lambda self: False)
