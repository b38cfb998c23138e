"""An object's attributes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _core
from ._dtypes import check_string_dtype
from ._info import ATTRIBUTES, list_names
from ._object import Object
from ._values import Empty, Names, decode, encode


class AttributeManager(Mapping[str, Any]):
    def __init__(self, owner: Object) -> None:
        self._owner = owner

    def __getitem__(self, name: str | bytes) -> Any:
        value = _core.read(*self._owner._where(), ..., 0, encode(name))
        if isinstance(value, Empty):
            return value
        # As in h5py, variable-length strings are str here, though they are bytes in a dataset.
        if value.dtype.kind == "O" and check_string_dtype(value.dtype):
            texts = [text.decode("utf-8", "surrogateescape") for text in value.flat]
            value = np.array(texts, value.dtype).reshape(value.shape)
        return value if value.ndim else value[()]

    def _names(self) -> list[bytes]:
        return list_names(*self._owner._where(), ATTRIBUTES)

    def __iter__(self) -> Iterator[Any]:
        return map(decode, self._names())

    def keys(self) -> Names:
        return Names(self)

    def __len__(self) -> int:
        return len(self._names())

    def __contains__(self, name: Any) -> bool:
        try:
            _core.describe(*self._owner._where(), encode(name))
        except KeyError:
            return False
        except OSError:  # perhaps only its type cannot be read
            return encode(name) in self._names()
        return True

    def __repr__(self) -> str:
        return f"<Attributes of {self._owner!r}>"

    def __setitem__(self, *arguments: object, **options: object) -> None:
        self._owner._refuse_to_write()

    __delitem__ = create = modify = __setitem__
