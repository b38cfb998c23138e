"""Reads one variable's stored values from many members at once."""

import os
from collections.abc import Sequence
from typing import Any

from ... import _core
from ..._values import Array
from ..netcdf_types import as_netcdf
from ..stored_values import read_arguments
from .coding import Coding
from .members import Member, opened_alone, version_of

Key = tuple[Any, ...]


def _read_alone(member: Member, group: str | None, name: str, key: Key) -> tuple[Array, Coding]:
    known = member.contents.variables[name]
    with opened_alone(member.path, group) as (dataset, contents):
        stored = contents.variables.get(name)
        if stored is None or (stored.dims, stored.shape) != (known.dims, known.shape):
            raise OSError(f"{os.fsdecode(member.path)!r} has changed since the dataset was opened, "
                          f"and its variable {name!r} no longer fits")
        return dataset.variables[name][key].values, stored.coding


def read_stored(members: Sequence[Member], group: str | None, name: str, keys: Sequence[Key]
                ) -> list[tuple[Array, Coding]]:
    """Each key keeps an axis. A file that has changed is read alone, with its new coding."""
    variables = [member.contents.variables[name] for member in members]
    batch = iter(_core.read_many([
        read_arguments(member.path, stored.dataset, key)
        for member, stored, key in zip(members, variables, keys) if stored.dataset]))
    results = []
    for member, stored, key in zip(members, variables, keys):
        values = next(batch) if stored.dataset else None
        if (values is None or isinstance(values, Exception)
                or version_of(member.path) != member.version):
            results.append(_read_alone(member, group, name, key))
        else:
            results.append((as_netcdf(values, stored.coding.dtype), stored.coding))
    return results
