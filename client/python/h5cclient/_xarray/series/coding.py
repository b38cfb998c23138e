"""How one file has encoded a variable, and xarray's own decoding of that."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray
from xarray.conventions import decode_cf_variable

from ..._dtypes import Dtype
from ..._values import Array

_SCALING = "scale_factor", "add_offset"
_ATTRIBUTES = *_SCALING, "_FillValue", "missing_value", "_Unsigned", "units", "calendar", "dtype", \
    "_Encoding"
_DECODERS = "concat_characters", "mask_and_scale", "decode_times", "use_cftime", "decode_timedelta"


def _hashable(value: Any) -> tuple[Hashable, Hashable]:
    """Its type and its content."""
    if isinstance(value, (str, bytes)):
        return "", value
    array = np.asarray(value)
    return array.dtype.str, array.tobytes()


class Coding:
    """Codings with the same `key` decode alike, and those of the same `kind` to the same dtype."""

    __slots__ = "dtype", "attributes", "key", "kind"

    def __init__(self, dtype: Dtype, attributes: Mapping[str, Any]) -> None:
        self.dtype = dtype
        self.attributes = {name: attributes[name] for name in _ATTRIBUTES if name in attributes}
        parts = [(name, *_hashable(value)) for name, value in self.attributes.items()]
        self.key = dtype.str, *parts
        self.kind = dtype.str, *(part[:2] if part[0] in _SCALING else part for part in parts)

    @property
    def has_dates(self) -> bool:
        """If so, the values decide between NumPy's dates and cftime's."""
        return "since" in str(self.attributes.get("units"))


class Decoder:
    """Decodes one variable. With `joins_characters`, its last stored axis spells strings."""

    def __init__(self, name: str, options: Mapping[str, Any], joins_characters: bool) -> None:
        self.name, self.joins_characters = name, joins_characters
        self._options = {}
        for option in _DECODERS:
            value = options.get(option)
            value = value.get(name) if isinstance(value, Mapping) else value
            if value is not None:
                self._options[option] = value

    def decode(self, stored: Array, coding: Coding) -> Array:
        axes = [f"axis_{i}" for i in range(stored.ndim)]
        encoding = {"dtype": str} if stored.dtype.kind == "O" else {}
        variable = xarray.Variable(axes, stored, coding.attributes, encoding, fastpath=True)
        decoded: Array = decode_cf_variable(
            self.name, variable, stack_char_dim=self.joins_characters, **self._options).values
        return decoded
