"""Decodes ordinary times with NumPy alone. pandas takes longer than the rest of an open."""

import functools
from typing import Any, NamedTuple

import numpy as np
import xarray
from xarray.coders import CFDatetimeCoder
from xarray.coding.times import decode_cf_datetime
from xarray.coding.variables import lazy_elemwise_func
from xarray.core.indexing import NumpyIndexingAdapter

from ..._values import Array

_NANOSECONDS = np.dtype("datetime64[ns]")
_SAFE_NANOSECONDS = 9e18  # a little short of what 64 bits hold
_MOST_READ_AT_OPEN = 4096  # elements. Of more, xarray reads only the first and the last.
_PROBES = [0, 1], [-3.0, 1 / 3, 0.5, 4321.987]


class _Scale(NamedTuple):
    """The origin and step of a time axis, in nanoseconds."""

    origin: int
    step: int

    def covers(self, numbers: Array) -> bool:
        """Whether all the numbers give dates that 64 bits hold. False for NaN."""
        if numbers.size == 0:
            return False
        for offset in float(numbers.min()) * self.step, float(numbers.max()) * self.step:
            if not (abs(offset) < _SAFE_NANOSECONDS > abs(offset + self.origin)):
                return False
        return True

    def apply(self, numbers: Array) -> Array:
        wide = numbers.astype(np.float64 if numbers.dtype.kind == "f" else np.int64)
        offsets = (wide * self.step).astype(np.int64)
        return np.asarray(offsets + self.origin).view(_NANOSECONDS)


@functools.lru_cache(maxsize=4096)
def _scale_of(units: str, calendar: str | None) -> _Scale | None:
    """Derives the scale from how xarray decodes a few probes. None unless it matches them."""
    try:
        whole, broken = (decode_cf_datetime(np.array(p), units, calendar, False) for p in _PROBES)
    except (ValueError, KeyError, OverflowError):
        return None
    if whole.dtype != _NANOSECONDS:
        return None
    origin, following = whole.view(np.int64).tolist()
    scale = _Scale(origin, following - origin)
    return scale if np.array_equal(scale.apply(np.array(_PROBES[1])), broken) else None


def _to_dates(scale: _Scale, units: str, calendar: str | None, numbers: Any) -> Any:
    numbers = np.asarray(numbers)
    if scale.covers(numbers):
        return scale.apply(numbers)
    return decode_cf_datetime(numbers, units, calendar)


class QuickDatetimeCoder(CFDatetimeCoder):  # type: ignore[misc]
    """A faster coder, which is right only for xarray's default options."""

    def decode(self, variable: Any, name: Any = None) -> Any:
        units = variable.attrs.get("units")
        if not isinstance(units, str) or "since" not in units:
            return variable
        calendar = variable.attrs.get("calendar")
        is_ordinary = (variable.dtype.kind in "iuf" and variable.size <= _MOST_READ_AT_OPEN
                       and isinstance(calendar, str | None))
        scale = _scale_of(units, calendar) if is_ordinary else None
        if scale is None or not scale.covers(numbers := np.asarray(variable.data)):
            return super().decode(variable, name)
        attributes, encoding = dict(variable.attrs), dict(variable.encoding)
        for each in "units", "calendar":
            if each in attributes:
                encoding[each] = attributes.pop(each)
        to_dates = functools.partial(_to_dates, scale, units, calendar)
        # An index is made at once, and need not read the numbers again.
        stored = NumpyIndexingAdapter(numbers) if variable.dims == (name,) else variable._data
        dates = lazy_elemwise_func(stored, to_dates, _NANOSECONDS)
        return xarray.Variable(variable.dims, dates, attributes, encoding, fastpath=True)
