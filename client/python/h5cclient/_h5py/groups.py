"""The patch's replacements for the methods of h5py's Group."""

import dataclasses
import functools
import io
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import h5py

from .. import _core
from .._errors import is_plainly_missing, raise_if_foreign
from .._group import Group
from .._info import BY_CREATION, BY_NAME, Link, list_links, list_names, traverse
from .._object import join
from .._values import decode
from . import classes
from .failures import Missing, raise_if_final
from .handles import open_handle, options_for_others
from .objects import CLASSES, as_package_object, info, make, where
from .patches import answers, replaces
from .references import name_for

# h5py calls methods of `self` that a program may have overridden, by changing `__class__`.
_PLAIN_GROUPS = classes.File, classes.Group


def _encode(name: Any) -> bytes:
    encoded = name.encode() if isinstance(name, str) else name
    if type(encoded) is not bytes or not encoded or encoded.startswith(b"/.//"):
        raise NotImplementedError
    return encoded


def _refuse_soft_links(file: bytes, name: bytes) -> None:
    """Raises if a soft link precedes the external link: libhdf5 then gives another name."""
    group = b"/"
    for step in filter(None, name.split(b"/")):
        [entry] = list_links(file, group, step)
        if entry.link == Link.EXTERNAL:
            return
        if entry.link != Link.HARD:
            raise NotImplementedError
        group = join(group, step)


def _child(self: Any, key: Any) -> Any:
    handle, own = self._h5c_place
    if type(key) is h5py.Reference and key:
        name = name_for(key)
    else:
        name = join(own, _encode(key))
    try:
        found = _core.locate(handle.name, name, True)
    except KeyError as error:
        if type(key) is h5py.Reference or not is_plainly_missing(error):
            raise
        last = decode(name.rpartition(b"/")[2])
        raise Missing("object", f"object '{last}' doesn't exist") from None
    while not isinstance(found, int):
        _refuse_soft_links(handle.name, name)
        handle = open_handle(found[1], options_for_others(handle.options))
        name = join(b"/", found[2])
        if isinstance(handle, int):
            raise NotImplementedError
        _core.count_open(handle.filename, 0, False)
        found = _core.locate(handle.name, name, True)
    return make(handle, found, name)


@replaces(classes.Group, "__getitem__")
def _getitem(original: Callable[..., Any]) -> Callable[..., Any]:
    def getitem(self: Any, name: Any) -> Any:
        place = self._h5c_place
        if place is None or place[0].name is None:
            return original(self, name)
        handle, own = place
        try:
            # This is on the path of every read, so the usual case does without helpers.
            if own == b"/" and type(name) is str and name > "0":
                full = b"/" + name.encode()
                try:
                    cls = CLASSES[_core.locate(handle.name, full, True)]  # type: ignore[index]
                except (LookupError, TypeError) as error:  # missing, virtual, or in another file
                    raise_if_foreign(error)
                else:
                    return handle.make(cls, full)
            return _child(self, name)
        except Exception as error:
            raise_if_final(error, place)
        return original(self, name)

    return getitem


@answers(classes.Group, "get")
def _get(self: Any, name: Any, default: Any = None, getclass: bool = False,
         getlink: bool = False) -> Any:
    if type(self) not in _PLAIN_GROUPS:
        raise NotImplementedError
    if getlink:
        link = as_package_object(Group, self).get(_plain(name), None, False, True)
        if link is None:
            return default
        cls = getattr(h5py, type(link).__name__)
        return cls if getclass else cls(*dataclasses.astuple(link))
    try:
        child = _child(self, name)
    except Missing:
        if getclass and name in self:  # a link that leads nowhere
            raise NotImplementedError from None
        return default
    return type(child) if getclass else child


def _plain(name: Any) -> bytes:
    """Encodes a name, but leaves one with an empty or "." part to h5py, whose releases differ."""
    encoded = _encode(name)
    if {b"", b"."} & set(encoded.removeprefix(b"/").split(b"/")):
        raise NotImplementedError
    return encoded


@answers(classes.Group, "__contains__")
def _contains(self: Any, name: Any) -> bool:
    if name == "/":
        return True
    file, own = where(self)
    parent, _, last = join(own, _plain(name)).rpartition(b"/")
    try:
        _core.locate(file, parent + b"/" + last, True)
    except KeyError as error:
        if not is_plainly_missing(error):
            raise
        return name in as_package_object(Group, self)
    return True


answers(classes.Group, "__len__")(lambda self: info(self).n_links)


@functools.cache
def _order_in_files() -> int:
    """With some releases of libhdf5, a File does not know that its root tracks the order."""
    image = io.BytesIO()
    with classes.File(image, "w", track_order=True) as file:
        file["b"] = file["a"] = 0
    with classes.File(image) as file:
        return BY_CREATION if list(file) == ["b", "a"] else BY_NAME


@answers(classes.Group, "__iter__")
def _iterate(self: Any) -> Iterator[Any]:
    order = _order_in_files() if isinstance(self, classes.File) else BY_CREATION
    return map(decode, list_names(*where(self), order))


answers(classes.Group, "__reversed__")(lambda self: reversed(list(_iterate(self))))


def _traverse(self: Any, wants_objects: bool) -> Iterator[tuple[Any, ...]]:
    """Yields (name,) or (name, object). After a failure, the real h5py finds the rest."""
    n_done = 0
    try:
        for (name, *_), _ in traverse(*where(self)):
            found = (decode(name), _child(self, name)) if wants_objects else (decode(name),)
            n_done += 1
            yield found
            if not where(self)[0]:
                break
        else:
            return
    except Exception as error:
        raise_if_foreign(error)
    names: list[Any] = []
    _real_visit(self, names.append)
    for name in itertools.islice(names, n_done, None):
        yield (name, self[name]) if wants_objects else (name,)


def _visiting(original: Callable[..., Any], wants_objects: bool) -> Callable[..., Any]:
    def visit(self: Any, func: Callable[..., Any]) -> Any:
        if self._h5c_place is None or type(self) not in _PLAIN_GROUPS:
            return original(self, func)
        for step in _traverse(self, wants_objects):
            if (result := func(*step)) is not None:
                return result
        return None

    return visit


_real_visit = classes.Group.visit
replaces(classes.Group, "visit")(lambda original: _visiting(original, False))
replaces(classes.Group, "visititems")(lambda original: _visiting(original, True))
