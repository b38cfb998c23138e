"""The files that scenario.c reads. Each number in a dataset is its own index."""

import os

import h5py
import numpy as np

from support import filter_streams as streams

LENGTH, LONG, CHUNK = 4096, 1 << 21, 512
N_MEMBERS = 160  # enough for a batch to fetch a catalog


def indices(length=LENGTH):
    return np.arange(length, dtype="<i4")


def write_encoded(file, name, number, parameters):
    """Debian's libhdf5 lacks these filters."""
    if number == streams.BITSHUFFLE and not h5py.h5z.filter_avail(number):
        parameters = (0, 4, 4, *parameters)  # as its plugin would
    dataset = file.create_dataset(name, (LENGTH,), "<i4", chunks=(CHUNK,), compression=number,
                                  compression_opts=parameters, allow_unknown_filter=True)
    stored_parameters = dataset.id.get_create_plist().get_filter(0)[2]
    for start in range(0, LENGTH, CHUNK):
        chunk = indices()[start:start + CHUNK].tobytes()
        dataset.id.write_direct_chunk((start,), streams.apply(number, stored_parameters, chunk))


def write_virtual(file):
    layout = h5py.VirtualLayout((LENGTH,), "<i4")
    layout[0::2] = h5py.VirtualSource("other.h5", "plain", (LENGTH,))[0::2]
    layout[1::2] = h5py.VirtualSource(".", "deflate", (LENGTH,))[1::2]
    file.create_virtual_dataset("virtual", layout, fillvalue=-1)

    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    target = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
    target.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (LENGTH // 2,), (LENGTH // 2,))
    creation.set_virtual(target, b"half%b.h5", b"plain", h5py.h5s.create_simple((LENGTH // 2,)))
    h5py.h5d.create(file.id, b"growing", h5py.h5t.STD_I32LE, target, dcpl=creation)


def write_main(file):
    file["plain"] = indices()
    file["long"] = indices(LONG)
    file["big_endian"] = indices().astype(">i2")
    file.create_dataset("deflate", data=indices(), chunks=(CHUNK,), compression="gzip",
                        shuffle=True, fletcher32=True)
    file.create_dataset("long_deflate", data=indices(LONG // 8), chunks=(1 << 14,),
                        compression="gzip", shuffle=True)
    file.create_dataset("lzf", data=indices(), chunks=(CHUNK,), compression="lzf", shuffle=True)
    file.create_dataset("chunked", data=indices(), chunks=(CHUNK,))
    write_encoded(file, "zstd", streams.ZSTD, (3,))
    write_encoded(file, "bitshuffle", streams.BITSHUFFLE, (0, streams.WITH_LZ4))
    file["strings"] = np.array([str(i) for i in range(LENGTH)], h5py.string_dtype())
    file["plain"].attrs["numbers"] = indices(64)
    file["plain"].attrs["strings"] = [str(i) for i in range(64)]
    file["link"] = h5py.ExternalLink("other.h5", "plain")
    file.create_dataset("external", (LENGTH,), "<i4",
                        external=[("data/raw", 0, 1001), ("data/raw", 1001, 4 * LENGTH - 1001)])
    write_virtual(file)
    for i in range(N_MEMBERS):
        file[f"group/{i:03}"] = indices(8)


def write(folder):
    """The scenario finds them under data/, from its working folder."""
    os.mkdir(folder)
    with h5py.File(folder / "main.h5", "w") as file:
        write_main(file)
    (folder / "raw").write_bytes(indices().tobytes())
    halves = np.split(indices(), 2)
    for name, data in ("other", indices()), ("half0", halves[0]), ("half1", halves[1]):
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file["plain"] = data
    with h5py.File(folder / "family%d.h5", "w", driver="family", memb_size=8192) as file:
        file["plain"] = indices()
    with h5py.File(folder / "split", "w", driver="split") as file:
        file["plain"] = indices()
