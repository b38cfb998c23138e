"""xarray's own CF decoding, spared the work that is the same for every file of a collection."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from xarray import conventions
from xarray.coders import CFTimedeltaCoder
from xarray.coding.variables import lazy_elemwise_func

from ..._dtypes import Dtype
from .times import QuickDatetimeCoder

_PACKING = "_FillValue", "scale_factor", "add_offset"
# With these attributes, decoding depends on more than the key, or must warn for each file.
_UNUSUAL = frozenset(["missing_value", "_Unsigned", "dtype", "_Encoding"])
_MOST_RECIPES = 4096


class _Recipe(NamedTuple):
    """What xarray did to mask and scale a variable."""

    moved: list[str]  # from the attributes to the encoding
    steps: list[tuple[Callable[[Any], Any], Dtype]]


_recipes: dict[tuple[Any, ...], _Recipe | None] = {}


def _key_of(variable: Any) -> tuple[Any, ...] | None:
    attributes, dtype = variable.attrs, variable.dtype
    units = attributes.get("units", "")
    if (dtype.kind not in "iuf" or not dtype.isnative or not isinstance(units, str)
            or "since" in units or not _UNUSUAL.isdisjoint(attributes)):
        return None
    key = [dtype, units, *attributes]
    for name in _PACKING:
        if name in attributes:
            value = attributes[name]
            if not isinstance(value, np.number) or (name == "_FillValue" and value.dtype != dtype):
                return None
            key += value.dtype, value.tobytes()
    return tuple(key)


def _learn(name: str, variable: Any) -> _Recipe | None:
    """None if xarray does anything that a recipe cannot repeat."""
    decoded = conventions.decode_cf_variable(name, variable)
    moved = [each for each in decoded.encoding if each not in variable.encoding]
    steps, data = [], decoded._data
    while hasattr(data, "func"):
        steps.append((data.func, data.dtype))
        data = data.array
    is_repeatable = (
        data is variable._data
        and set(moved) == variable.attrs.keys() - decoded.attrs.keys() <= set(_PACKING)
        and all(decoded.encoding[each] is variable.attrs[each] for each in moved)
    )
    return _Recipe(moved, steps[::-1]) if is_repeatable else None


def _unpack_by_recipe(name: str, variable: Any) -> bool:
    """Changes the variable in place, if it can."""
    key = _key_of(variable)
    if key is None:
        return False
    try:
        recipe = _recipes[key]
    except KeyError:
        if len(_recipes) >= _MOST_RECIPES:
            _recipes.clear()
        recipe = _recipes[key] = _learn(name, variable)
    if recipe is None:
        return False
    for each in recipe.moved:
        variable.encoding[each] = variable.attrs.pop(each)
    for function, dtype in recipe.steps:
        variable._data = lazy_elemwise_func(variable._data, function, dtype)
    return True


def _unless(is_done: dict[str, bool], decoder: Any) -> dict[str, Any]:
    return {name: False if done else decoder for name, done in is_done.items()}


def decode(variables: dict[str, Any], attributes: dict[str, Any], **options: Any) -> Any:
    """As `decode_cf_variables`, but it may change the variables that it is given."""
    if options.get("decode_times", True) is True and options.get("decode_timedelta") is None:
        is_done = dict.fromkeys(variables, False)
        if options.get("mask_and_scale", True) is True:
            # Bounds inherit their units later, and times are masked differently.
            bounds = [str(each.attrs.get("bounds")) for each in variables.values()]
            is_done = {name: name not in bounds and _unpack_by_recipe(name, variable)
                       for name, variable in variables.items()}
            options["mask_and_scale"] = _unless(is_done, True)
        if options.get("concat_characters", True) is True:
            options["concat_characters"] = _unless(is_done, True)
        if options.get("use_cftime") is None:
            options.update(decode_times=_unless(is_done, QuickDatetimeCoder()),
                           decode_timedelta=_unless(is_done, CFTimedeltaCoder()))
    return conventions.decode_cf_variables(variables, attributes, **options)
