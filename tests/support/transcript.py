"""All that h5py tells of a file, as plain values that can be compared."""

import warnings

import h5py
import numpy as np

MOST_ELEMENTS = 100_000
PROPERTIES = """name shape ndim size nbytes dtype maxshape chunks compression compression_opts
    shuffle fletcher32 scaleoffset is_virtual is_scale filter_ids ref""".split()


def plain_dtype(dtype):
    marks = {key: plain_dtype(mark) if isinstance(mark, np.dtype) else mark
             for key, mark in (dtype.metadata or {}).items()}
    if dtype.str[1:] == "u8" and "enum" in marks:  # h5py garbles values past 2**63
        marks["enum"] = list(marks["enum"])
    fields = [(name, plain_dtype(dtype[name]), dtype.fields[name][1]) for name in dtype.names or ()]
    return dtype.str, marks, fields, dtype.shape, dtype.subdtype and plain_dtype(dtype.base)


def plain(value, file):
    if isinstance(value, np.dtype):
        return plain_dtype(value)
    if isinstance(value, h5py.Reference):
        return type(value), bool(value) and attempt(lambda: file[value].name, file)
    if isinstance(value, h5py.Empty):
        return type(value), plain_dtype(value.dtype)
    if not isinstance(value, (np.ndarray, np.generic)):
        return type(value), vars(value) if type(value).__name__.endswith("Link") else value
    if value.dtype.names:
        content = [plain(value[name], file) for name in value.dtype.names]
    elif value.dtype.hasobject:
        content = [plain(each, file) for each in value.flat]
    else:
        content = repr(value.tolist()) if value.dtype.kind in "fc" else value.tobytes()
    return type(value), plain_dtype(value.dtype), value.shape, content


def attempt(action, file):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return plain(action(), file)
    except Exception as error:
        return "raises", type(error)


def questions_about_data(dataset):
    for name in PROPERTIES:
        yield name, lambda: getattr(dataset, name)
    if (dataset.size or 0) > MOST_ELEMENTS:
        return
    for key in (), ..., 0, -1, slice(1, None, 2), (..., 0), [0, 1], [1, 0], slice(None, None, -1):
        yield f"[{key}]", lambda: dataset[key]
    yield "asarray", lambda: np.asarray(dataset)
    yield "asstr", lambda: dataset.asstr()[()]
    yield "len", lambda: len(dataset)
    if dataset.dtype.kind in "iu":
        yield "astype", lambda: dataset.astype("f8")[()]
    for field in (dataset.dtype.names or ())[:2]:
        yield f"field {field}", lambda: dataset[field]


def questions_about_group(group):
    yield "names", lambda: (list(group), list(reversed(group)), len(group))
    for name in [*list(group)[:50], "absent", "absent/below", ".", "/"]:
        yield f"{name} in", lambda: name in group
        yield f"{name} leads to", lambda: (group[name].name, group[name].file.filename)
        yield f"{name} is", lambda: group.get(name, getclass=True)
        yield f"{name} by", lambda: group.get(name, getlink=True)


def questions(item):
    yield "type", lambda: (type(item), item.name, item.parent.name, item == item.file[item.name])
    yield "attributes", lambda: (list(item.attrs), len(item.attrs), item.attrs.get("absent"))
    for name in item.attrs:
        yield f"attribute {name}", lambda: item.attrs[name]
        yield f"type of {name}", lambda: item.attrs.get_id(name).dtype
    if isinstance(item, h5py.Group):
        yield from questions_about_group(item)
    elif isinstance(item, h5py.Dataset):
        yield from questions_about_data(item)
    else:
        yield "dtype", lambda: item.dtype


def transcribe(path, most_objects=300):
    told = {}

    def note(name, item):
        def ask_all():
            for question, action in questions(item):
                told[name, question] = attempt(action, file)

        told[name] = attempt(ask_all, file)
        return True if sum(isinstance(key, str) for key in told) > most_objects else None

    try:
        file = h5py.File(path, "r")
    except OSError as error:
        return {"open": type(error)}
    with file:
        note("", file)
        told["visit", ""] = attempt(lambda: file.visititems(note), file)
    return told


def differences(told, expected):
    return [f"{key}: {str(told.get(key))[:300]}, not {str(expected.get(key))[:300]}"
            for key in told | expected if told.get(key) != expected.get(key)]
