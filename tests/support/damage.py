"""Reads all there is in damaged copies of generated files. The reader and the daemon must survive.

A damaged file may give any error, and any value: most of HDF5 has no checksum.
"""

import argparse
import collections
import contextlib
import ctypes
import dataclasses
import math
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

from support import h5c, harness

SOURCE = "source.h5"  # stays healthy, and is what links and virtual datasets point to
NUMBERS = np.arange(24 * 20, dtype="<i4").reshape(24, 20)
LARGEST_READ = harness.MIB  # damage can make a dataset of any size
MOST_OBJECTS = 500
COPY_PATIENCE = 120  # seconds


def fill_chunks(file):
    """In the latest format, these have one kind of chunk index each."""
    file.create_dataset("single", data=NUMBERS, chunks=NUMBERS.shape, compression="gzip")
    file.create_dataset("fixed", data=NUMBERS, chunks=(2, 3))
    file.create_dataset("extensible", data=NUMBERS, chunks=(1, 7), maxshape=(None, 20))
    file.create_dataset("btree", data=NUMBERS, chunks=(2, 3), maxshape=(None, None))
    early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    file.create_dataset("implicit", data=NUMBERS, chunks=(5, 5), dcpl=early)
    file.create_dataset("sparse", (40, 40), "f4", chunks=(8, 8), fillvalue=7)[9, 9] = 1
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    file.create_dataset("compact", data=NUMBERS[0], dcpl=compact)
    file["contiguous"] = NUMBERS.astype(">f8")


def fill_filters(file):
    for name, filters in {
        "gzip": {"compression": "gzip", "shuffle": True},
        "checked": {"compression": "gzip", "fletcher32": True},
        "lzf": {"compression": "lzf"},
        "scaled": {"scaleoffset": 0},
        **({"szip": {"compression": "szip"}} if "szip" in h5py.filters.encode else {}),
    }.items():
        file.create_dataset(name, data=NUMBERS, chunks=(12, 10), **filters)


def fill_types(file):
    text, sequence = h5py.string_dtype(), h5py.vlen_dtype("i2")
    file["type"] = np.dtype([("id", ">u2"), ("at", "f4", (2, 3)), ("in", [("tag", "S5")])])
    file.create_dataset("compound", data=np.ones(6, file["type"].dtype), dtype=file["type"])
    file.create_dataset("strings", data=["é" * n for n in range(9)], dtype=text, chunks=(4,))
    ragged = file.create_dataset("ragged", (5,), sequence)
    for n in range(5):
        ragged[n] = np.arange(n + 1)
    file["records"] = np.array([(1, "one"), (2, "two")], [("n", "i8"), ("name", text)])
    file["enum"] = np.array([0, 1, 1], h5py.enum_dtype({"off": 0, "on": 1}, "i1"))
    file["complex"] = np.array([1 + 2j, 3j])
    file["opaque"] = np.void(b"opaque")
    file["half"] = NUMBERS[0].astype("f2")
    file["null"] = h5py.Empty("f4")
    file.create_dataset("objects", data=[file.ref, ragged.ref], dtype=h5py.ref_dtype)
    file.create_dataset("regions", data=[ragged.regionref[1:3]], dtype=h5py.regionref_dtype)


def fill_groups(file):
    # More than 8 links or attributes move to a heap in the latest format.
    many = file.create_group("many", track_order=True)
    for n in range(10):
        many[f"member{n}"] = n
        many.attrs[f"attribute{n}"] = np.arange(n + 1.0)
    leaf = file.create_dataset("a/b/leaf", data=NUMBERS[0])
    leaf.attrs.update(text="metres", texts=["a", "bc"], fixed=np.bytes_("m"), to=many.ref)
    file.attrs["record"] = np.ones(2, [("x", "f8"), ("y", "u1")])
    file["a/b/up"] = file["a"]
    file["soft"] = h5py.SoftLink("/a/b/leaf")
    file["external"] = h5py.ExternalLink(SOURCE, "/data")


def fill_virtual(file):
    file["own"] = NUMBERS
    other = h5py.VirtualSource(SOURCE, "data", NUMBERS.shape)
    own = h5py.VirtualSource(".", "own", NUMBERS.shape)
    stacked = h5py.VirtualLayout((3, *NUMBERS.shape), "i4")
    stacked[0], stacked[2] = other, own
    file.create_virtual_dataset("stacked", stacked, fillvalue=-1)
    woven = h5py.VirtualLayout(NUMBERS.shape, "f8")
    woven[::2], woven[1::2] = other[:12], own[12:]
    file.create_virtual_dataset("woven", woven)
    file.create_dataset("outside", data=NUMBERS, external=[("raw.bin", 0, NUMBERS.nbytes)])


class Sample:
    def __init__(self, path, fill, libver):
        self.path, self.numbers, data_ranges = path, {}, []

        def note(name, found):
            if not isinstance(found, h5py.Dataset):
                return
            if found.dtype.kind in "iuf" and found.shape is not None:
                self.numbers[f"/{name}"] = np.ravel(found[()]).tolist()
            if found.chunks:
                chunks = map(found.id.get_chunk_info, range(found.id.get_num_chunks()))
                data_ranges.extend((chunk.byte_offset, chunk.size) for chunk in chunks)
            elif found.id.get_offset():
                data_ranges.append((found.id.get_offset(), found.id.get_storage_size()))

        with h5py.File(path, "w", libver=libver) as file:
            fill(file)
        with h5py.File(path) as file:
            file.visititems(note)
        self.content = path.read_bytes()
        # Most metadata is unused padding, so aim at the bytes near those that are set.
        in_use = np.convolve(np.frombuffer(self.content, "u1") != 0, np.ones(7), "same") > 0
        for start, size in data_ranges:
            in_use[start:start + size] = False
        self.metadata = np.flatnonzero(in_use).tolist()


def flip_metadata(content, metadata, rng):
    for at in rng.sample(metadata, rng.choice([1, 2, 4, 16])):
        content[at] ^= rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)])


def flip_anywhere(content, metadata, rng):
    flip_metadata(content, range(len(content)), rng)


def overwrite_range(content, metadata, rng):
    at = rng.choice(metadata)
    size = min(rng.choice([4, 8, 64, 512]), len(content) - at)
    content[at:at + size] = rng.choice([b"\0", b"\0", b"\xff"]) * size


def truncate(content, metadata, rng):
    del content[rng.randrange(len(content)):]


def swap_blocks(content, metadata, rng):
    size = rng.choice([8, 64, 512])
    a, b = (min(at - at % 8, len(content) - size) for at in rng.sample(metadata, 2))
    content[a:a + size], content[b:b + size] = content[b:b + size], content[a:a + size]


DAMAGES = [flip_metadata] * 5 + [overwrite_range, swap_blocks] * 2 + [flip_anywhere, truncate]


def make_copy(samples, seed, number):
    sample, rng = samples[number % len(samples)], random.Random(f"{seed}/{number}")
    content, damage = bytearray(sample.content), rng.choice(DAMAGES)
    while content == sample.content:
        damage(content, sample.metadata, rng)
    path = sample.path.with_name(f"{number}-{damage.__name__}-{sample.path.name}")
    path.write_bytes(content)
    return path


class Survey:
    """Lists and reads every object and attribute of a file, both directly and served."""

    def __init__(self, client, path):
        self.client, self.path = client, path
        self.values, self.errors = {}, collections.Counter()
        names, seen = ["/"], set()
        while names and len(seen) < MOST_OBJECTS:
            name = names.pop()
            with self.counting_errors():
                kind, identity, shape, element_size = self.describe(name)
                if identity in seen:
                    continue
                seen.add(identity)
                if kind == h5c.GROUP:
                    names += [f"{name.rstrip('/')}/{link}" for link in self.list(name, h5c.BY_NAME)]
                    self.list(name, h5c.BY_STORAGE)
                elif kind == h5c.DATASET:
                    self.read(name, None, shape, element_size)
                for attribute in self.list(name, h5c.ATTRIBUTES):
                    with self.counting_errors():
                        self.read(name, attribute, *self.describe(name, attribute)[2:])

    @contextlib.contextmanager
    def counting_errors(self):
        try:
            yield
        except h5c.Error as error:
            self.errors[error.status.name] += 1

    def describe(self, name, attribute=None):
        """Unlike Client.describe, it leaves the fill value alone, which may be of any size."""
        library, found = h5c.library(), ctypes.POINTER(h5c.Info)()
        arguments = [self.client.handle, os.fsencode(self.path), os.fsencode(name)]
        if attribute is None:
            h5c.check(library.h5c_describe(*arguments, found))
        else:
            h5c.check(library.h5c_describe_attribute(*arguments, os.fsencode(attribute), found))
        info = found.contents
        size = info.datatype.contents.size if info.datatype else 0
        result = info.kind, tuple(info.identity), info.shape[: info.rank], size
        library.h5c_info_free(found)
        return result

    def list(self, name, order):
        names = []
        with self.counting_errors():
            for entry in self.client.entries(self.path, name, order):
                names.append(entry[0])
        return names

    def read(self, name, attribute, shape, element_size):
        selections = [{}]
        if element_size > LARGEST_READ:
            # The library still has to work out the request before it finds the buffer too small.
            selections = [{"out": np.empty(LARGEST_READ, "u1")}]
        elif math.prod(shape) * element_size > LARGEST_READ:
            corners = [0] * len(shape), [length - 1 for length in shape]
            selections = [{"start": corner, "count": [1] * len(shape)} for corner in corners]
        for selection in selections:
            for served in (False, True) if attribute is None else (False,):
                with self.counting_errors():
                    self.values[name, attribute, served, repr(selection)] = self.client.values(
                        self.path, name, attribute=attribute, served=served, **selection
                    ).values


def check_healthy(client, sample, path):
    survey = Survey(client, path)
    assert not survey.errors, f"the healthy {path.name} gave {survey.errors}"
    for name, numbers in sample.numbers.items():
        for served in False, True:
            assert client.values(path, name, served=served).values == numbers, (path, name)
    return survey.values


def run_reader(socket, samples, copies, pipe):
    """Sends the figures of each copy, then None once the healthy files have read right."""
    with h5c.Client(socket) as client:
        before = [check_healthy(client, sample, sample.path) for sample in samples]
        for path in copies:
            survey = Survey(client, path)
            pipe.send((len(survey.values), survey.errors))
            assert np.array_equal(client.read(SOURCE, "data", served=True), NUMBERS), path
        for sample, expected in zip(samples, before):
            # No cache can answer for the twin.
            for path in sample.path, sample.path.with_suffix(".twin"):
                assert check_healthy(client, sample, path) == expected, path
    pipe.send(None)


@dataclasses.dataclass
class Summary:
    copies: int = 0
    copies_with_errors: int = 0
    reads: int = 0
    errors: collections.Counter = dataclasses.field(default_factory=collections.Counter)
    worker_restarts: int = 0
    peak_memory: int = 0
    memory_budget: int = 0

    def __str__(self):
        errors = ", ".join(f"{name} {count}" for name, count in self.errors.most_common())
        return (
            f"copies           {self.copies} ({self.copies_with_errors} gave errors)\n"
            f"successful reads {self.reads}\n"
            f"errors           {errors}\n"
            f"worker restarts  {self.worker_restarts}\n"
            f"peak memory      {self.peak_memory >> 20} of {self.memory_budget >> 20} MiB"
        )


def watch(daemon, reader, pipe, copies):
    summary = Summary(memory_budget=daemon.stats()["memory_budget_bytes"])
    deadline = time.monotonic() + COPY_PATIENCE
    while True:
        at = copies[summary.copies].name if summary.copies < len(copies) else "the healthy files"
        assert daemon.process.poll() is None, f"the daemon died at {at}:\n{daemon.log}"
        assert time.monotonic() < deadline, f"the reader hangs at {at}"
        if not harness.sanitizer_runtime():
            summary.peak_memory = max(summary.peak_memory, daemon.pss())
        assert summary.peak_memory <= summary.memory_budget, f"over budget at {at}:\n{summary}"
        if not pipe.poll(0.02):
            continue
        try:
            figures = pipe.recv()
        except EOFError:
            reader.join()
            raise AssertionError(f"the reader ended with {reader.exitcode} at {at}") from None
        if figures is None:
            summary.worker_restarts = daemon.stats()["worker_restarts"]
            return summary
        n_reads, errors = figures
        # These would blame the daemon, or a worker's reply, rather than the file.
        assert not errors.keys() & {"TIMEOUT", "NO_DAEMON", "PROTOCOL"}, f"{at} gave {errors}"
        summary.copies += 1
        summary.copies_with_errors += bool(errors)
        summary.reads += n_reads
        summary.errors += errors
        deadline = time.monotonic() + COPY_PATIENCE


def run(folder, numbers, seed, memory="256M", job_timeout=0.5):
    """Reads the copies with these numbers. Returns a Summary, or raises AssertionError."""
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.chdir, os.getcwd())
        os.chdir(folder)  # where external storage is looked for
        with h5py.File(SOURCE, "w") as file:
            file["data"] = NUMBERS
        samples = [
            Sample(folder / f"{fill.__name__.removeprefix('fill_')}-{libver}.h5", fill, libver)
            for fill in (fill_chunks, fill_filters, fill_types, fill_groups, fill_virtual)
            for libver in ("earliest", "latest")
        ]
        for sample in samples:
            shutil.copy(sample.path, sample.path.with_suffix(".twin"))
        copies = [make_copy(samples, seed, number) for number in numbers]
        harness.settle(folder)

        daemon = harness.Daemon(
            folder / "socket", folder / "daemon.log", "--memory", memory, "--workers", 2,
            "--job-timeout", job_timeout,
        )
        cleanup.callback(daemon.stop)
        daemon.wait_until_listening()
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        reader = context.Process(target=run_reader, args=(daemon.socket, samples, copies, sender))
        reader.start()
        sender.close()
        cleanup.callback(reader.join)
        cleanup.callback(reader.kill)
        return watch(daemon, reader, receiver, copies)


def zero_string_heap(path):
    """libhdf5 steps through a heap by the sizes of its objects, so a size of 0 holds it there."""
    image = bytearray(path.read_bytes())
    first_object = image.index(b"GCOL") + 16
    image[first_object:first_object + 64] = bytes(64)
    path.write_bytes(image)


def main():
    harness.restart_under_sanitizer()
    parser = argparse.ArgumentParser(prog="tests/stress/damage", description=__doc__)
    parser.add_argument("--copies", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--first", type=int, default=0, help="the number of the first copy")
    parser.add_argument("--seed", default=harness.SEED, help="default: $H5C_TEST_SEED, else 0")
    parser.add_argument("--memory", default="256M", help="the daemon's; default: %(default)s")
    parser.add_argument("--job-timeout", default=0.5, help="the daemon's; default: %(default)s")
    options = parser.parse_args()
    folder, start = Path(tempfile.mkdtemp(prefix="h5c-damage-")), time.monotonic()
    numbers = range(options.first, options.first + options.copies)
    try:
        print(run(folder, numbers, options.seed, options.memory, options.job_timeout))
    except AssertionError as failure:
        sys.exit(f"FAILED: {failure}\nThe files and the daemon's log are in {folder}")
    print(f"seconds          {time.monotonic() - start:.0f}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
