"""Many files in one call."""

import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any

from . import _core
from ._file import Path
from ._object import absolute, join
from ._selection import Selection, select
from ._values import encode


def prefetch(
    files: Path | Iterable[Path], datasets: str | bytes | Iterable[str | bytes | None] | None = None
) -> None:
    """Names files that will be read soon, in that order, and returns at once.

    `datasets` is one name for all the files, or a name or None for each. Without a name, all of a
    small file is learnt. Failures are left for the reads to report.
    """
    each = [files] if isinstance(files, (str, bytes, os.PathLike)) else files
    paths = [absolute(os.fsencode(file)) for file in each]
    if datasets is None or isinstance(datasets, (str, bytes)):
        datasets = [datasets] * len(paths)
    # Spell the names as File does, so that its reads find the cached answers.
    names = [name if name is None else join(b"/", encode(name)) for name in datasets]
    if len(names) != len(paths):
        raise ValueError(f"there are {len(paths)} files, but {len(names)} datasets")
    # Prefetch the root too: File asks about it first, and a miss would take another H5Fopen.
    pairs = ((path, b"/", path, name) if name else (path, None) for path, name in zip(paths, names))
    _core.prefetch(tuple(itertools.chain.from_iterable(pairs)))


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
