"""The files of a series, and what each one holds."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from ... import _core
from ..._dtypes import Dtype
from ..._errors import raise_if_foreign
from ..._tree import Item, Shape, tree_of
from ..dimensions import Model, group_steps
from ..handover import Doubt
from ..netcdf_types import CHARACTER, TEXT, variable_dtype, visible_attributes
from ..opening import open_target
from .coding import Coding

_UNDECODED = dict.fromkeys(
    ("mask_and_scale", "decode_times", "concat_characters", "decode_coords", "decode_timedelta"),
    False)
_ADDRESS, _ATTRIBUTES = Item._fields.index("address"), Item._fields.index("attributes")
_FILES_IN_TASK = 32
_MOST_THREADS = 8


class Stored(NamedTuple):
    """A variable as one file has it."""

    dims: tuple[str, ...]
    shape: Shape
    coding: Coding
    roles: str  # the attributes that make other variables coordinates
    dataset: bytes | None  # its name in the file, if that has just these values


class Contents(NamedTuple):
    """Files that differ only in their values and global attributes share one."""

    variables: dict[str, Stored]
    roles: str


class Member(NamedTuple):
    path: bytes
    version: tuple[int, ...]
    contents: Contents


def version_of(path: bytes) -> tuple[int, ...]:
    """It leaves out the device, which other nodes of a cluster number otherwise."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _roles(attributes: Mapping[str, Any]) -> str:
    return repr([attributes.get(name) for name in ("coordinates", "bounds", "grid_mapping")])


def _contents(attributes: Mapping[str, Any],
              variables: dict[str, tuple[tuple[str, ...], Shape, Dtype, Any, bytes | None]]
              ) -> Contents:
    inherited = {
        str(own["bounds"]): {name: own[name] for name in ("units", "calendar") if name in own}
        for *_, own, _ in variables.values() if "bounds" in own and "since" in str(own.get("units"))
    }
    return Contents({
        name: Stored(dims, shape, Coding(dtype, {**inherited.get(name, {}), **own}), _roles(own),
                     dataset)
        for name, (dims, shape, dtype, own, dataset) in variables.items()
    }, _roles(attributes))


def _contents_of_model(model: Model, steps: tuple[str, ...]) -> Contents:
    if model.doubts:
        raise Doubt(model.doubts[0])
    group, variables = model.group(steps), {}
    for name, variable in group.variables.items():
        item = variable.item
        if (dtype := variable_dtype(item.type)) is None:
            continue
        is_plain = not isinstance(item.type, tuple) or dtype is TEXT or dtype is CHARACTER
        dataset = variable.path.encode("utf-8", "surrogateescape")
        variables[name] = (tuple([each.name for each in variable.dimensions]), variable.shape,
                           dtype, visible_attributes(item, model.types),
                           dataset if is_plain and variable.shape == item.shape else None)
    return _contents(visible_attributes(group.item._replace(attributes={
        name: value for name, value in group.item.attributes.items() if name == "coordinates"
    }), model.types), variables)


@contextmanager
def opened_alone(path: bytes, group: str | None) -> Iterator[tuple[Any, Contents]]:
    """The slow way to a member's stored values: the engine, which takes any kind of file."""
    with open_target("open_dataset", os.fsdecode(path), {**_UNDECODED, "group": group}) as dataset:
        yield dataset, _contents(dataset.attrs, {
            name: (each.dims, each.shape, each.dtype, each.attrs, None)
            for name, each in dataset.variables.items()})


def _outline(rows: list[tuple[Any, ...]]) -> list[Any]:
    """All of a file's tree that its Contents depend on."""
    addresses = [row[_ADDRESS] for row in rows if len(row) > _ADDRESS]
    return [rows[0][_ATTRIBUTES].get("coordinates"),
            None if len(set(addresses)) == len(addresses) else addresses,
            *(row[:_ADDRESS] + row[_ADDRESS + 1:] for row in rows[1:])]


def _survey_in_turn(paths: list[bytes], group: str | None) -> list[Member]:
    members: list[Member] = []
    last_outline = None
    for path in paths:
        version = version_of(path)
        try:
            rows, has_dangling_link = _core.read_tree(path)
            outline = [has_dangling_link, *_outline(rows)]
            contents = members[-1].contents if outline == last_outline else _contents_of_model(
                Model(path, tree_of(rows, has_dangling_link)), group_steps(group))
            last_outline = outline
        except Exception as error:
            raise_if_foreign(error)
            last_outline = None
        if last_outline is None:
            with opened_alone(path, group) as (_, contents):
                pass
        members.append(Member(path, version, contents))
    return members


def survey(paths: list[bytes], group: str | None) -> list[Member]:
    """Uses threads, so that the daemon's workers learn several files at once."""
    tasks = [paths[start:start + _FILES_IN_TASK] for start in range(0, len(paths), _FILES_IN_TASK)]
    threads = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_THREADS))
    try:
        parts = threads.map(_survey_in_turn, tasks, [group] * len(tasks))
        return [member for part in parts for member in part]
    finally:
        threads.shutdown(cancel_futures=True)


def _misfit(stored: Stored, model: Stored, concat_dim: str) -> str | None:
    def sizes(variable: Stored) -> dict[str, int | None]:
        n_axes = len(variable.dims) - (variable.coding.dtype == CHARACTER)  # strings may be longer
        return {dim: None if dim == concat_dim else length
                for dim, length in zip(variable.dims[:n_axes], variable.shape)}

    if sizes(stored) == sizes(model):
        return None
    return "the sizes {}, not {}".format(
        *(dict(zip(each.dims, each.shape)) for each in (stored, model)))


def require_fit(members: list[Member], concat_dim: str, dropped: set[str]) -> None:
    """Raises ValueError for the first file whose variables or shapes are not the first one's."""
    first = members[0]
    models = first.contents.variables
    for before, member in zip(members, members[1:]):
        if member.contents is before.contents:
            continue
        variables = member.contents.variables
        for name in {**models, **variables}:
            if name in dropped:
                continue
            if name not in variables or name not in models:
                fault = f"it {'has' if name in variables else 'lacks'} the variable {name!r}"
            elif sizes := _misfit(variables[name], models[name], concat_dim):
                fault = f"its variable {name!r} has {sizes}"
            else:
                continue
            raise ValueError(f"{os.fsdecode(member.path)!r} does not fit the first file, "
                             f"{os.fsdecode(first.path)!r}: {fault}")
