"""Encoders for the filters that Debian's libhdf5 has no plugin for, and for crafted chunks."""

import ctypes
import struct

import numpy as np

from support.random_datasets import encode

SHUFFLE, FLETCHER32, BZIP2 = 2, 3, 307
LZF, BLOSC, LZ4, BITSHUFFLE, ZFP, ZSTD = 32000, 32001, 32004, 32008, 32013, 32015
PLAIN, WITH_LZ4, WITH_ZSTD = 0, 2, 3  # bitshuffle's compressors


def _room_for(data):
    return ctypes.create_string_buffer(2 * len(data) + 128)


def lz4_block(data):
    out = _room_for(data)
    size = ctypes.CDLL("liblz4.so.1").LZ4_compress_default(data, out, len(data), len(out))
    return out[:size]


def zstd_frame(data, checksum=False):
    library, out = ctypes.CDLL("libzstd.so.1"), _room_for(data)
    library.ZSTD_createCCtx.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.ZSTD_createCCtx())
    library.ZSTD_CCtx_setParameter(context, 201, checksum)  # ZSTD_c_checksumFlag
    size = library.ZSTD_compress2(
        context, out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data))
    )
    library.ZSTD_freeCCtx(context)
    return out[:size]


def _rows_of_bits(elements):
    bits = np.unpackbits(elements, axis=1, bitorder="little")
    return np.packbits(bits.T, axis=1, bitorder="little").tobytes()


def bitshuffle(data, width, block_length, compressor):
    block_length = block_length or max(8192 // width // 8 * 8, 128)
    elements = np.frombuffer(data, np.uint8).reshape(-1, width)
    in_blocks = elements[: len(elements) // 8 * 8]
    starts = range(0, len(in_blocks), block_length)
    parts = [_rows_of_bits(in_blocks[start:start + block_length]) for start in starts]
    if compressor != PLAIN:
        blocks = map(lz4_block if compressor == WITH_LZ4 else zstd_frame, parts)
        parts = [struct.pack(">QI", len(data), block_length * width)]
        parts += [struct.pack(">I", len(block)) + block for block in blocks]
    return b"".join(parts) + data[in_blocks.size:]


def apply(number, parameters, data):
    """One filter, with the parameters that the file holds."""
    if number == ZSTD:
        return zstd_frame(data)
    if number == BITSHUFFLE:
        return bitshuffle(data, *parameters[2:5])
    if number == FLETCHER32:
        return bytes(encode(np.frombuffer(data, np.uint8), ["fletcher32"]))
    assert number == SHUFFLE
    whole = len(data) - len(data) % parameters[0]
    elements = np.frombuffer(data[:whole], np.uint8).reshape(-1, parameters[0])
    return elements.T.tobytes() + data[whole:]
