"""Compares what two of xarray's engines make of a file."""

import warnings

import numpy as np
import xarray as xr


def open_ours(target, **options):
    return xr.open_dataset(target, engine="h5cached", **options)


def outline(value):
    """With the types and metadata that == overlooks."""
    if isinstance(value, dict):
        return {key: outline(each) for key, each in value.items()}
    if isinstance(value, np.dtype):
        return str(value), value.itemsize, outline(dict(value.metadata or {}))
    if isinstance(value, (np.ndarray, np.generic)):
        return type(value), outline(value.dtype), repr(value.tolist())
    return type(value), value


def outline_dataset(dataset):
    variables = {
        name: (type(each), each.dims, each.shape, outline(each.dtype), each.chunks,
               outline(each.attrs), outline(each.encoding))
        for name, each in dataset.variables.items()
    }
    return {
        **variables, "/order": list(variables), "/coords": list(dataset.coords),
        "/sizes": list(dataset.sizes.items()), "/indexes": list(dataset.xindexes),
        "/attrs": outline(dataset.attrs), "/encoding": dataset.encoding, "/type": type(dataset),
    }


def outcome(path, engine):
    """All that a program could see of a file: with its errors and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            with xr.open_dataset(path, engine=engine, cache=False) as dataset:
                variables = dataset.variables.values()
                seen = [outline_dataset(dataset), [outline(each.values) for each in variables],
                        [outline(each[-1].values) for each in variables]]
        except Exception as error:
            seen = repr(error)
    return seen, [str(each.message) for each in caught if each.category is UserWarning]


def assert_same(ours, theirs):
    mine, expected = outline_dataset(ours), outline_dataset(theirs)
    for name in {**expected, **mine}:
        assert mine.get(name) == expected.get(name), (name, mine.get(name), expected.get(name))
    ragged = []
    for name, variable in theirs.variables.items():
        got, wanted = ours.variables[name].values, variable.values
        assert got.dtype == wanted.dtype, (name, got.dtype, wanted.dtype)
        if wanted.dtype.names or any(isinstance(each, np.ndarray) for each in wanted.flat[:1]):
            assert repr(got.tolist()) == repr(wanted.tolist()), name
            ragged.append(name)  # `identical` cannot compare these
    xr.testing.assert_identical(ours.drop_vars(ragged), theirs.drop_vars(ragged))


def opened_with_warnings(opener, path, engine, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", xr.SerializationWarning)
        opened = opener(path, engine=engine, **options)
    return opened, [str(w.message) for w in caught if w.category is xr.SerializationWarning]


def assert_engines_agree(path, opener=xr.open_dataset, **options):
    for _ in range(2):  # the second time, with all that the first has taught it
        theirs, expected = opened_with_warnings(opener, path, "netcdf4", options)
        ours, warned = opened_with_warnings(opener, path, "h5cached", options)
        assert warned == expected
        if isinstance(theirs, xr.Dataset):
            assert_same(ours, theirs)
        elif isinstance(theirs, dict):
            assert list(ours) == list(theirs)
            for name in theirs:
                assert_same(ours[name], theirs[name])
        else:
            assert (ours.groups, ours.encoding) == (theirs.groups, theirs.encoding)
            for mine, node in zip(ours.subtree, theirs.subtree):
                assert_same(mine.to_dataset(), node.to_dataset())
        for opened in ours, theirs:
            for each in opened.values() if isinstance(opened, dict) else [opened]:
                each.close()
