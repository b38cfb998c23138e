"""Dimension scales and labels, which HDF5 keeps in attributes with agreed names."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._values import decode, encode

if TYPE_CHECKING:
    from ._dataset import Dataset


def _text(value: str | bytes) -> bytes:
    return encode(value).partition(b"\0")[0]


def is_scale(dataset: "Dataset") -> bool:
    mark = dataset.attrs.get("CLASS")
    return isinstance(mark, bytes) and _text(mark) == b"DIMENSION_SCALE"


def _scale_name(scale: "Dataset") -> bytes:
    return _text(scale.attrs.get("NAME", b""))


@dataclass(frozen=True, repr=False)
class DimensionProxy:
    """One axis of a dataset. Its scales are found by position or by name."""

    _dataset: "Dataset"
    _axis: int

    def _entry(self, attribute: str, default: Any) -> Any:
        entries = self._dataset.attrs.get(attribute, ())
        return entries[self._axis] if self._axis < len(entries) else default

    def _references(self) -> Any:
        return self._entry("DIMENSION_LIST", ())

    @property
    def label(self) -> Any:
        return decode(_text(self._entry("DIMENSION_LABELS", b"")))

    def __len__(self) -> int:
        return len(self._references())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __getitem__(self, item: int | str | bytes) -> Any:
        if not isinstance(item, (str, bytes)):
            return self._dataset.file[self._references()[operator.index(item)]]
        for scale in self.values():
            if _scale_name(scale) == encode(item):
                return scale
        raise KeyError(item)

    def values(self) -> list["Dataset"]:
        file = self._dataset.file
        return [file[reference] for reference in self._references()]

    def items(self) -> list[tuple[Any, "Dataset"]]:
        return [(decode(_scale_name(scale)), scale) for scale in self.values()]

    def keys(self) -> list[Any]:
        return [name for name, _ in self.items()]

    def attach_scale(self, dset: "Dataset") -> None:
        self._dataset._refuse_to_write()

    detach_scale = attach_scale

    def __repr__(self) -> str:
        if not self._dataset:
            return "<Dimension of closed HDF5 dataset>"
        return f'<"{self.label}" dimension {self._axis} of {self._dataset!r}>'


class DimensionManager(Sequence[DimensionProxy]):
    def __init__(self, dataset: "Dataset") -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return self._dataset.ndim

    def __getitem__(self, index: Any) -> Any:
        return DimensionProxy(self._dataset, range(len(self))[operator.index(index)])

    def __repr__(self) -> str:
        if not self._dataset:
            return "<Dimensions of closed HDF5 dataset>"
        return f"<Dimensions of {self._dataset!r}>"
