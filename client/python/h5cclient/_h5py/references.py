"""h5py's references, which only libhdf5's conversions can make or look into, and addresses."""

import ctypes
import functools
from typing import Any

import h5py
import numpy as np
from h5py import h5t

from .._info import describe
from .._values import Array, Reference, is_address

_NO_VERSION = b"/.//@0000000000000000:"  # a pinned file supplies its own
_ADDRESS_DIGITS = 16


@functools.cache
def _python_type() -> Any:
    return h5t.py_create(h5py.ref_dtype)


def references_to(addresses: Any) -> list[Any]:
    slots = np.array(addresses, np.uint64)
    h5t.convert(h5t.STD_REF_OBJ, _python_type(), len(slots), slots, np.zeros_like(slots))
    made = (ctypes.py_object * len(slots)).from_buffer(slots.data)[:]
    for reference in made:
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(reference))  # the slot had a reference
    return list(made)


def reference_to(address: int) -> Any:
    return references_to([address])[0]


def name_for(reference: Any) -> bytes:
    slot = np.array([id(reference)], np.uint64)
    h5t.convert(_python_type(), h5t.STD_REF_OBJ, 1, slot, np.zeros_like(slot))
    return _NO_VERSION + b"%016x" % int(slot[0])


def address_in(name: bytes) -> tuple[int | None, bytes]:
    """The address that a name starts from, if any, and the path from there."""
    if not is_address(name):
        return None, name
    end = len(_NO_VERSION) + _ADDRESS_DIGITS
    return int(name[len(_NO_VERSION):end], 16), name[end:].lstrip(b"/")


def _address_of(reference: Reference, file: bytes) -> int:
    if reference.file or reference.attribute or reference._name == b"":
        raise NotImplementedError
    if reference._name is None:
        return 0
    address = address_in(reference._name)[0]
    return describe(file, reference._name).identity[2] if address is None else address


def fill_with_references(target: Array, source: Array, file: bytes) -> None:
    made = references_to([_address_of(each, file) for each in source.flat])
    target[...] = np.array(made, object).reshape(source.shape)
