"""h5py's own classes. A program may have put a wrapper or a mock in the place of `h5py.File`."""

from importlib import import_module

from h5py import _hl

# On Debian, `h5py._hl` is an alias, and importing a module through that name would copy it.
attrs, base, dataset, datatype, files, group = (
    import_module(f"{_hl.__name__}.{name}")
    for name in ("attrs", "base", "dataset", "datatype", "files", "group"))

AttributeManager = attrs.AttributeManager
Dataset = dataset.Dataset
Datatype = datatype.Datatype
File = files.File
Group = group.Group
HLObject = base.HLObject
phil = base.phil
