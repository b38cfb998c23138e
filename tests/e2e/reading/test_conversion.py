"""Conversions between number types, and odd formats: exact where a value fits, else as H5Dread."""

import h5py
import numpy as np
import pytest
from h5py import h5t

from support import h5c, oracle, random_virtual

STORED_TYPES = sorted({dtype.newbyteorder(o).str for dtype in h5c.NUMBER_TYPES for o in "<>"})
# Around the limits of the integers, and where each float runs out of digits.
POWERS = [0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64]
INTEGERS = sorted({sign * (2**n + near) for n in POWERS for near in (-1, 0, 1) for sign in (1, -1)})
INTEGERS += [2**24 + 3, 2**53 + 3, 2**60 + 2**36 + 1, 65504, 65519, 65520]


def edge_floats(dtype):
    one = np.longdouble(1)
    values = [np.longdouble(str(number)) for number in INTEGERS]
    values += [-0.0, 0.5, -0.5, -0.99, 1.5, 2.5, 127.5, -128.5, 255.5, one / 3, np.inf, -np.inf]
    values += [-0.25, -0.4999, -1e-30]
    for kind in map(np.finfo, "efdg"):
        most, least = one * kind.max, one * kind.smallest_subnormal
        values += [most, -most, np.nextafter(most, np.inf), kind.tiny, least, least * 0.75]
        values += [one + kind.eps / 2, one + kind.eps * one * 1.5]
    return np.array(values + [np.nan, -np.nan], np.longdouble).astype(dtype)


def edge_values(dtype):
    if dtype.kind == "f":
        with np.errstate(all="ignore"):
            return edge_floats(dtype)
    limits = np.iinfo(dtype)
    return np.array([n for n in INTEGERS if limits.min <= n <= limits.max], dtype)


def odd_integer(base, size, precision, offset, padding=h5t.PAD_ZERO):
    made = base.copy()
    made.set_precision(precision)
    made.set_offset(offset)
    made.set_size(size)
    made.set_pad(padding, padding)
    return made


def odd_float(base, exponent_bits, mantissa_bits, bias):
    made = base.copy()
    bits = 1 + exponent_bits + mantissa_bits
    made.set_fields(bits - 1, mantissa_bits, exponent_bits, 0, mantissa_bits)
    made.set_precision(bits)
    made.set_size(-(-bits // 8))
    made.set_ebias(bias)
    return made


def quadruple():
    made = h5t.IEEE_F64LE.copy()
    made.set_size(16)
    made.set_precision(128)
    made.set_fields(127, 112, 15, 0, 112)
    made.set_ebias(16383)
    return made


ODD_TYPES = {
    "12 bits in 16": odd_integer(h5t.STD_I16LE, 2, 12, 0),
    "shifted, padded with ones": odd_integer(h5t.STD_U32BE, 4, 17, 5, h5t.PAD_ONE),
    "3 bytes": odd_integer(h5t.STD_I32LE, 3, 24, 0),
    "16 bytes": odd_integer(h5t.STD_I64LE, 16, 128, 0),
    "bfloat16": odd_float(h5t.IEEE_F32LE, 8, 7, 127),
    "24-bit float": odd_float(h5t.IEEE_F32BE, 7, 16, 63),
    "a byte-swapped half, with another bias": odd_float(h5t.IEEE_F32BE, 5, 10, 14),
    "quadruple": quadruple(),
    "another bias": odd_float(h5t.IEEE_F32LE, 8, 23, 120),
}
SMALL_NUMBERS = np.arange(-100, 100, dtype="f8")


@pytest.fixture(scope="module")
def numbers(tmp_path_factory, settle):
    path = tmp_path_factory.mktemp("conversion") / "numbers.h5"
    with h5py.File(path, "w") as file:
        for code in STORED_TYPES:
            file[code] = edge_values(np.dtype(code))
            file[f"plain {code}"] = np.arange(1, 100).astype(code)
        for name, file_type in ODD_TYPES.items():
            dataset = oracle.create(file, name, file_type, SMALL_NUMBERS.shape)
            dataset.id.write(h5py.h5s.ALL, h5py.h5s.ALL, SMALL_NUMBERS)
    settle(path)
    with h5py.File(path, "r") as file:
        yield file


@pytest.mark.parametrize("target", h5c.NUMBER_TYPES, ids=str)
def test_edge_values_of_every_type(numbers, client, target):
    for code in STORED_TYPES:
        expected = oracle.read(numbers[code], target)
        for served in False, True:
            got = client.read(numbers.filename, code, dtype=target, served=served)
            oracle.assert_same(got, expected, f"{code} to {target}, served={served}")
        # One doubtful value has the whole read served, which would hide how the others convert.
        singles = client.read_many(
            [h5c.request(numbers.filename, code, target, points=[[n]]) for n in range(len(got))]
        )
        oracle.assert_same(np.concatenate(singles), expected, f"{code} to {target}, one by one")


def test_plain_values_convert_directly(numbers, daemon, client):
    usual = [np.dtype(code) for code in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g".split()]
    for stored in usual:
        for target in usual:
            got = client.read(numbers.filename, f"plain {stored.str}", dtype=target)
            oracle.assert_same(got, np.arange(1, 100, dtype=target), f"{stored} to {target}")
    stats = daemon.stats()
    assert (stats["direct_reads"], stats["served_reads"]) == (len(usual) ** 2, 0)


@pytest.mark.parametrize("name", ODD_TYPES)
def test_odd_formats_are_served(numbers, daemon, client, name):
    stored = SMALL_NUMBERS.clip(0) if name == "shifted, padded with ones" else SMALL_NUMBERS
    for target in h5c.NUMBER_TYPES:
        got = client.read(numbers.filename, name, dtype=target, start=[3], stride=[2])
        expected = oracle.read_unmended(numbers[name], target, start=[3], stride=[2])
        oracle.assert_same(got, oracle.mend(expected, stored[3::2]), target)
    info = client.describe(numbers.filename, name)
    assert info["served_because"]
    # No standard integer holds 128 bits, so only the caller can choose a type for those.
    if numbers[name].id.get_type().get_precision() <= 64:
        unconverted = client.read(numbers.filename, name)
        oracle.assert_same(unconverted, oracle.read_unmended(numbers[name], info["type"].dtype))
        assert np.array_equal(unconverted[100:], SMALL_NUMBERS[100:])
    assert daemon.stats()["direct_reads"] == 0


def test_every_half_float(tmp_path, client):
    halves = np.arange(2**16, dtype="u2").view("f2")
    halves = halves[np.isfinite(halves)]
    path = oracle.write(tmp_path / "a.h5", half=halves, swapped=halves.astype(">f2"),
                        wide=halves.astype(">f8"), widest=halves.astype("g"))
    for served in False, True:
        for name in "half", "swapped", "wide", "widest":
            for target in "i4", "i8", "f2", "f4", "g":
                got = client.read(path, name, dtype=target, served=served)
                oracle.assert_same(got, halves.astype(target), f"{name} to {target}")


@pytest.mark.parametrize("code", ["<f2", ">f2", ">f4", "g"])
@pytest.mark.parametrize("last", [7, np.nan], ids=["all fit", "beside a misfit"])
def test_what_fits_is_exact_wherever_it_is_kept(tmp_path, client, code, last):
    values, path = np.array([1, -2, -100, -0.25, -1.5, last], code), tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file["plain"] = file["/"].attrs["a"] = values
        file.create_dataset("chunked", data=values, chunks=4, compression="gzip")
        file.create_dataset("external", data=values, external=[(str(tmp_path / "raw"), 0, 100)])
        file.create_dataset("unwritten", (2,), code, fillvalue=-100)
        whole = h5py.h5s.create_simple((6,))
        random_virtual.create(file, "virtual", (6,), [(whole, ".", "plain", whole)], code)
        random_virtual.create(file, "unmapped", (2,), [], code, fill=-100)
    for served in False, True:
        for where in "plain", "chunked", "external", "virtual", "/":
            got = client.read(path, where, attribute="a" if where == "/" else None, dtype="i8",
                              served=served)
            assert got[:5].tolist() == [1, -2, -100, 0, -1], where
        for where in "unwritten", "unmapped":
            assert client.read(path, where, dtype="i8", served=served).tolist() == [-100] * 2


def test_members_of_a_virtual_source_are_exact(tmp_path, client):
    stored = np.array([(-100, 7)], [("a", "f2"), ("b", ">i4")])
    wanted, whole = np.dtype([("a", "i8"), ("b", "u4")]), h5py.h5s.create_simple((1,))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["source"] = stored
        random_virtual.create(file, "x", (1,), [(whole, ".", "source", whole)], wanted, fill=None)
    for served in False, True:
        assert client.values(tmp_path / "a.h5", "x", served=served).values == [(-100, 7)]
