"""Replaces attributes of h5py's classes, and falls back on the originals."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from .. import _core
from .._errors import status_of

Maker = TypeVar("Maker", bound=Callable[[Any], Any])
Answer = TypeVar("Answer", bound=Callable[..., Any])

# After any of these, the real h5py is asked. So it is h5py that words and classes the errors.
FAILURES = OSError, LookupError, ValueError, TypeError, NotImplementedError


class Missing(KeyError):
    """A name that is plainly absent, which is too common to open the real file for."""


def raise_if_final(error: Exception) -> None:
    if isinstance(error, Missing):
        raise KeyError(*error.args) from None
    if status_of(error) == _core.ERR_REWRITTEN:
        raise error


class Patches:
    def __init__(self) -> None:
        self._makers: list[tuple[Any, str, Callable[[Any], Any]]] = []
        self._originals: list[tuple[Any, str, Any]] = []

    @property
    def are_applied(self) -> bool:
        return bool(self._originals)

    def add(self, owner: Any, name: str, maker: Callable[[Any], Any]) -> None:
        self._makers.append((owner, name, maker))

    def apply(self) -> None:
        for owner, name, maker in self._makers:
            if (original := vars(owner).get(name)) is not None:  # older releases lack some
                self._originals.append((owner, name, original))
                setattr(owner, name, maker(original))

    def revert(self) -> None:
        while self._originals:
            setattr(*self._originals.pop())


PATCHES = Patches()


def replaces(owner: Any, name: str) -> Callable[[Maker], Maker]:
    """For a function that takes the original function, and returns its replacement."""

    def register(maker: Maker) -> Maker:
        PATCHES.add(owner, name, lambda original: functools.wraps(original)(maker(original)))
        return maker

    return register


def _preferring(answer: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        place = self._place
        if place is not None and place[0].name is not None:
            try:
                return answer(self, *arguments, **options)
            except FAILURES as error:
                raise_if_final(error)
        return original(self, *arguments, **options)

    return call


class _Computed:
    """Stands for an attribute that real objects keep for themselves, or work out once."""

    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else self._get(instance)


def answers(owner: Any, name: str) -> Callable[[Answer], Answer]:
    """For a method or property that is tried first on objects whose handle is open."""

    def register(answer: Answer) -> Answer:
        def make(original: Any) -> Any:
            if isinstance(original, property) and original.fget:
                get = _preferring(answer, original.fget)
                return property(get, original.fset, original.fdel, original.__doc__)
            if callable(original):
                return functools.wraps(original)(_preferring(answer, original))
            return _Computed(_preferring(answer, lambda self: original.__get__(self, owner)))

        PATCHES.add(owner, name, make)
        return answer

    return register
