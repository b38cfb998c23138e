"""What astype, asstr and fields return: a dataset, read in another way."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from ._conversion import convert, refusal
from ._dtypes import Dtype, number_type, type_of
from ._selection import fields_dtype, select
from ._values import Array, Empty

if TYPE_CHECKING:
    from ._dataset import Dataset


class View:
    def __init__(self, dataset: "Dataset", dtype: Dtype, read: Callable[[Any], Any]) -> None:
        self._dataset, self.dtype, self._read = dataset, dtype, read

    def __getitem__(self, key: Any) -> Any:
        return self._read(key)

    def __array__(self, dtype: npt.DTypeLike = None, copy: bool | None = None) -> Array:
        refuse_no_copy(copy)
        return np.asarray(self[...], dtype)

    def __len__(self) -> int:
        return len(self._dataset)

    def __iter__(self) -> Iterator[Any]:
        return map(self._read, range(len(self)))

    @property
    def shape(self) -> Any:
        return self._dataset.shape

    @property
    def ndim(self) -> int:
        return self._dataset.ndim

    @property
    def size(self) -> int:
        return int(math.prod(self.shape))


def refuse_no_copy(copy: bool | None) -> None:
    if copy is False:
        raise ValueError("reading makes a new array; Dataset.map() gives a view")


def read_converted(dataset: "Dataset", dtype: Dtype, key: Any) -> Any:
    selection = select(*dataset._where(), key)
    kind = type_of(dataset._info().datatype)
    own = kind.dtype
    number = number_type(dtype) if kind.number and dtype.isnative else 0
    if selection.fields:
        own, dtype = (fields_dtype(t, selection.fields, selection.lone_field) for t in (own, dtype))
        kind = kind.member(selection.fields[0]) if selection.lone_field else kind
    value = selection.read(dataset._opening.flags, number)
    if isinstance(value, Empty):
        return Empty(dtype)
    if number or dtype.kind == own.kind == "O":
        return value  # as in h5py, sequences keep the type of their items
    if dtype.shape not in ((), own.shape):
        raise refusal(own, dtype)
    if isinstance(value, np.ndarray):
        return convert(selection.path, kind, value, dtype)
    return convert(selection.path, kind, np.array(value, own), dtype)[()]


def read_text(dataset: "Dataset", encoding: str, errors: str, key: Any) -> Any:
    value = dataset[key]
    if isinstance(value, Empty):
        return value
    if isinstance(value, bytes):
        return value.decode(encoding, errors)
    texts = [item.decode(encoding, errors) for item in value.flat]
    return np.array(texts, object).reshape(value.shape)


def read_fields(dataset: "Dataset", names: str | tuple[str, ...], key: Any) -> Any:
    selection = select(*dataset._where(), key)
    if selection.fields:
        fields_dtype(dataset.fields(names).dtype, selection.fields, selection.lone_field)
    else:
        selection.take_fields(names)
    return selection.read(dataset._opening.flags)
