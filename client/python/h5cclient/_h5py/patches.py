"""Replaces attributes of h5py's classes, and falls back on the originals."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from .failures import raise_if_final

Maker = TypeVar("Maker", bound=Callable[[Any], Any])
Answer = TypeVar("Answer", bound=Callable[..., Any])

_makers: list[tuple[Any, str, Callable[[Any], Any]]] = []
_originals: list[tuple[Any, str, Any]] = []


def are_applied() -> bool:
    return bool(_originals)


def apply() -> None:
    for owner, name, maker in _makers:
        if (original := vars(owner).get(name)) is not None:  # older releases lack some
            _originals.append((owner, name, original))
            setattr(owner, name, maker(original))


def revert() -> None:
    while _originals:
        setattr(*_originals.pop())


def replaces(owner: Any, name: str) -> Callable[[Maker], Maker]:
    """Registers a function that takes the original function, and returns its replacement."""

    def register(maker: Maker) -> Maker:
        _makers.append((owner, name, lambda original: functools.wraps(original)(maker(original))))
        return maker

    return register


def _preferring(answer: Callable[..., Any], original: Callable[..., Any],
                memory: str | None) -> Callable[..., Any]:
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        place = self._h5c_place
        if (place is not None and place[0].name is not None) or (memory and memory in vars(self)):
            try:
                return answer(self, *arguments, **options)
            except Exception as error:  # h5py then picks the error's class and message
                raise_if_final(error, place)
        return original(self, *arguments, **options)

    return call


class _Computed:
    """Replaces an attribute that an h5py object computes once, and then keeps."""

    def __init__(self, name: str, get: Callable[[Any], Any]) -> None:
        self._name, self._get = name, get

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self._name, self._get(instance))


def answers(owner: Any, name: str, memory: str | None = None) -> Callable[[Answer], Answer]:
    """Registers a method or property that is tried first on objects whose handle is open.

    h5py remembers some facts, which then outlast a close. So does this answer, on an object that
    has the attribute which `memory` names.
    """

    def register(answer: Answer) -> Answer:
        def make(original: Any) -> Any:
            if isinstance(original, property) and original.fget:
                get = _preferring(answer, original.fget, memory)
                return property(get, original.fset, original.fdel, original.__doc__)
            if callable(original):
                return functools.wraps(original)(_preferring(answer, original, memory))
            return _Computed(
                name, _preferring(answer, lambda self: original.__get__(self, owner), memory))

        _makers.append((owner, name, make))
        return answer

    return register
