"""The package's values and dtypes, with h5py's classes in the place of its own."""

from typing import Any

import h5py
import numpy as np

from .._dtypes import Dtype, check_ref_dtype, check_vlen_dtype
from .._elements import owning
from .._values import Array, Empty, Reference, RegionReference
from .references import fill_with_references

_CONFIG = h5py.get_config()
_USUAL_NAMES = ("r", "i"), (b"FALSE", b"TRUE")


def adopt_dtype(dtype: Dtype) -> Dtype:
    """The dtype with h5py's reference classes in it; the same object if it has no references."""
    if (_CONFIG.complex_names, _CONFIG.bool_names) != _USUAL_NAMES:
        raise NotImplementedError
    if not dtype.hasobject:
        return dtype
    if (kind := check_ref_dtype(dtype)) is not None:
        if kind is RegionReference:  # h5py's needs a heap address, which the library omits
            raise NotImplementedError
        adopted: Dtype = h5py.ref_dtype
    elif isinstance(item := check_vlen_dtype(dtype), np.dtype):
        adopted = dtype if adopt_dtype(item) is item else h5py.vlen_dtype(adopt_dtype(item))
    elif dtype.subdtype:
        item, shape = dtype.subdtype
        adopted = dtype if adopt_dtype(item) is item else np.dtype((adopt_dtype(item), shape))
    elif dtype.names and dtype.fields:
        own, offsets = zip(*(dtype.fields[name][:2] for name in dtype.names))
        formats = list(map(adopt_dtype, own))
        adopted = dtype if all(a is b for a, b in zip(own, formats)) else np.dtype(
            {"names": dtype.names, "formats": formats, "offsets": offsets,
             "itemsize": dtype.itemsize})
    else:
        adopted = dtype
    return adopted


def _adopt_array(array: Array, file: bytes) -> Array:
    dtype = adopt_dtype(array.dtype)
    if dtype is array.dtype:
        return array
    adopted = np.zeros(array.shape, dtype)
    if check_ref_dtype(array.dtype):
        fill_with_references(adopted, array, file)
    elif dtype.names:
        for name in dtype.names:
            adopted[name] = _adopt_array(array[name], file)
    else:
        for at in np.ndindex(*array.shape):
            items = _adopt_array(array[at], file)
            adopted[at] = items.view(object) if items.dtype.kind == "O" else items  # as in h5py
    return adopted


def adopt(value: Any, file: bytes) -> Any:
    """`file` is the pinned name that it was read from."""
    if isinstance(value, np.ndarray):
        return owning(_adopt_array(value, file))
    if isinstance(value, (np.void, np.bool_, np.complexfloating)):
        return _adopt_array(np.asarray(value), file)[()]
    if isinstance(value, Reference):
        marked = np.dtype("O", metadata={"ref": type(value)})  # type: ignore[call-overload]
        return _adopt_array(np.array(value, marked), file)[()]
    return h5py.Empty(adopt_dtype(value.dtype)) if isinstance(value, Empty) else value
