"""Reads HDF5 files as h5py does, through the h5cached daemon."""

import os as _os
import sys as _sys

import numpy as _np

from . import _core, _dtypes, _elements, _errors
from ._attributes import AttributeManager
from ._batch import prefetch, read_many
from ._dataset import Dataset, is_current
from ._dtypes import check_enum_dtype, check_ref_dtype, check_string_dtype, check_vlen_dtype
from ._file import File
from ._group import Datatype, Group
from ._multiblock import MultiBlockSlice
from ._patch import patch_h5py, unpatch_h5py
from ._series import open_mfdataset
from ._values import Empty, ExternalLink, HardLink, Reference, RegionReference, SoftLink

__version__ = _core.VERSION
__all__ = [
    "AttributeManager",
    "Dataset",
    "Datatype",
    "Empty",
    "ExternalLink",
    "File",
    "Group",
    "HardLink",
    "MultiBlockSlice",
    "Reference",
    "RegionReference",
    "SoftLink",
    "check_enum_dtype",
    "check_ref_dtype",
    "check_string_dtype",
    "check_vlen_dtype",
    "is_current",
    "open_mfdataset",
    "patch_h5py",
    "prefetch",
    "read_many",
    "unpatch_h5py",
]

_core.configure(
    _np.ndarray, _dtypes.NUMBER_DTYPES, _errors.make_error, _elements.make_value,
    _elements.make_column, b":".join(map(_os.fsencode, _sys.path))
)
