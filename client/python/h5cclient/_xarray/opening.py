"""Opens a dataset, all groups, or a tree: through the daemon if it can."""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import xarray

from . import real_library
from .dimensions import group_steps
from .handover import Doubt, cached_else_real

DECODERS = frozenset(
    "mask_and_scale decode_times concat_characters decode_coords drop_variables use_cftime "
    "decode_timedelta".split()
)
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9]*(://|::)")


def open_target(method: str, target: Any, options: dict[str, Any]) -> Any:
    """`method` names one of BackendEntrypoint's."""
    if (phony_dims := options.get("phony_dims")) not in (None, "sort", "access"):
        raise ValueError(f"phony_dims must be 'sort' or 'access', not {phony_dims!r}")
    path = os.fsencode(target) if isinstance(target, (str, os.PathLike)) else b""
    return cached_else_real(functools.partial(_open_cached, method, target, **options),
                            functools.partial(real_library.find_engine, method, target, options),
                            path, is_open=True)


def local_path(target: Any) -> str:
    path = os.fspath(target) if isinstance(target, os.PathLike) else target
    if not isinstance(path, str) or _URL.match(path):
        raise Doubt("the daemon reads only files that have a path")
    return os.path.abspath(os.path.expanduser(path))


def _decoders_among(options: dict[str, Any]) -> dict[str, Any]:
    defaults = real_library.NETCDF4_DEFAULTS
    for name in options.keys() - DECODERS:
        if name not in defaults or options[name] != defaults[name]:
            raise Doubt(f"the daemon does not read with {name}={options[name]!r}")
    return {name: value for name, value in options.items() if name in DECODERS}


def _open_cached(method: str, target: Any, group: Any = None, phony_dims: str | None = None,
                 lock: Any = None, **options: Any) -> Any:
    # Import here, so that an ImportError from a changed xarray leads to a handover too.
    from .managed_file import ManagedFile
    from .store import GroupStore

    decoders = _decoders_among(options)
    steps = group_steps(group)
    file = ManagedFile(local_path(target), lock)
    try:
        model = file.open(phony_dims, steps)
        start = model.group(steps)
        if method == "open_dataset":
            return GroupStore(file, model, start).dataset(decoders, is_alone=True)
        datasets = {}
        for each in start.with_subgroups():
            below = "/".join(each.steps[len(steps):])
            name = (below or ".") if group else f"/{below}"
            datasets[name] = GroupStore(file, model, each).dataset(decoders, is_alone=False)
        return _tree_of(datasets, file.close) if method == "open_datatree" else datasets
    except BaseException:
        file.close()
        raise


def _tree_of(datasets: dict[str, Any], close: Callable[[], None]) -> Any:
    tree = xarray.DataTree.from_dict(datasets)
    for node in tree.subtree:
        node.set_close(close)
    return tree
