"""Many reads in one call."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from . import _core
from ._selection import Selection, select
from ._values import encode


def read_many(
    requests: Iterable[Sequence[Any]], *, fill_missing: bool = False,
    return_exceptions: bool = False
) -> list[Any]:
    """Reads each (path, name, selection), and returns the values in the same order.

    A selection is whatever indexes a Dataset. None, or leaving it out, means everything. The first
    failure is raised, unless `return_exceptions` puts each in the place of its value.
    """
    flags = _core.FILL_MISSING if fill_missing else 0
    calls: list[tuple[Any, ...]] = []
    selections: dict[int, Selection] = {}
    refusals: list[tuple[int, Exception]] = []
    for at, request in enumerate(requests):
        if isinstance(request, (str, bytes)) or not 2 <= len(request) <= 3:
            raise TypeError(f"request {at} is not (path, name) or (path, name, selection)")
        path, name = os.fsencode(request[0]), encode(request[1])
        key = () if len(request) == 2 or request[2] is None else request[2]
        if _core.is_basic(key):
            calls.append((path, name, key, flags))
            continue
        try:
            selection = selections[len(calls)] = select(path, name, key)
            calls.append(selection.arguments(flags))
        except (LookupError, OSError, TypeError, ValueError) as error:
            refusals.append((at, error))

    values = _core.read_many(calls)
    for at, value in enumerate(values):
        if isinstance(value, Exception):
            values[at] = (selections.get(at) or select(*calls[at][:3])).explain(value)
        elif at in selections:
            values[at] = selections[at].finish(value)
    for at, refusal in refusals:
        values.insert(at, refusal)
    for value in () if return_exceptions else values:
        if isinstance(value, Exception):
            raise value
    return values
