from collections.abc import Callable, Sequence
from typing import Any, TypeVar

H = TypeVar("H", bound="Handle")
T = TypeVar("T")

VERSION: str
FILL_MISSING: int
FILL_ABSENT: int
FILL_STRINGS: int
NATIVE_FOR_ACCESS: int
NATIVE_FOR_CALL: int
NATIVE_FOR_ENGINE: int
NATIVE_FOR_NO_DAEMON: int
NATIVE_FOR_OBJECT: int
NATIVE_FOR_SECOND_OPEN: int
NATIVE_FOR_WRITER: int
NATIVE_FOR_WRITING: int
ERR_INVALID: int
ERR_NO_FILE: int
ERR_PERMISSION: int
ERR_NOT_HDF5: int
ERR_NO_DATASET: int
ERR_RANGE: int
ERR_TYPE: int
ERR_UNSUPPORTED: int
ERR_BUSY: int
ERR_CHANGED: int
ERR_PROTOCOL: int
ERR_NO_MEMORY: int
ERR_LIMIT: int
ERR_NO_DAEMON: int
ERR_TIMEOUT: int
ERR_REWRITTEN: int

# Keeps the libhdf5 of a loaded extension module from writing to held files, and returns whether it
# locks files. OSError if it cannot be watched.
def watch(__extension: bytes) -> bool: ...
def count_open(__path: bytes, __native_for: int, __is_open_already: bool) -> None: ...
def print_summary(__if_unused: bytes) -> None: ...

# One hold on a held file. Every function takes the handle's name in place of a path.
class Handle:
    name: Any  # bytes, and None once it is closed
    device: int
    inode: int
    is_in_doubt: bool  # libhdf5 had the file open for reading, or it was held by another path

    # Given another handle's name in place of a path, this adds a hold on the same file.
    def __new__(cls: type[H], __path: bytes, __locks: bool) -> H: ...
    def close(self) -> None: ...
    def is_alone(self) -> bool: ...  # no other holder, and not open in libhdf5
    def give_up(self) -> None: ...  # closes it, and leaves the program's fcntl locks alone
    def path(self) -> bytes: ...  # a path that leads to the held file now

    # Calls the function. The first file that libhdf5 opens meanwhile is this one, with this
    # descriptor. With `only`, it is the file of that path, and libhdf5 finds no other.
    def lend(self, __function: Callable[[], T], __only: bytes = ...) -> T: ...

    # Takes one source that the virtual dataset at that address holds. Returns the index of its
    # mapping, the path under which it was found, and its handle.
    def take_source(self, __address: int) -> tuple[int, bytes, Handle] | None: ...

# The open handles of one file, or of all files.
def open_handles(__device: int = ..., __inode: int = ...) -> list[Any]: ...

def configure(
    __ndarray: type,
    __number_dtypes: tuple[object, ...],  # two for each h5c_type: little-endian, then big
    __make_error: Callable[[int, bytes], Exception],
    __make_value: Callable[[Any, Any, Any, bool, bytes], Any],
    __make_column: Callable[[Any, int], Any],
    __package_path: bytes,  # where to look for hdf5plugin
) -> None: ...

# The kind of object; behind an external link, with its file and its name there.
# In a held file, a virtual dataset is of a fourth kind.
def locate(
    __path: bytes, __name: bytes, __accepts_cached_stat: bool = ...
) -> int | tuple[int, bytes, bytes]: ...
def describe(__path: bytes, __name: bytes, __attribute: bytes = ...) -> tuple[Any, ...]: ...

# The description, then tuples of the filters, the stretches of external storage and the mappings.
def describe_storage(__path: bytes, __name: bytes) -> tuple[Any, ...]: ...
def user_block_size(__path: bytes) -> int: ...

# The path in the file of what an address name stands for; empty if it has none.
def find_path(__path: bytes, __name: bytes) -> bytes: ...

# Takes a path, then a name or None, and so on in turn.
def prefetch(__pairs: tuple[bytes | None, ...]) -> None: ...

# Learns about many names at once. What fails is left to fail when it is used.
def preload(__path: bytes, __names: tuple[bytes, ...]) -> None: ...

# For each entry its name, kind of link as a digit, target and target file, each ended by a NUL.
def entries(__path: bytes, __name: bytes, __order: int, __only: bytes = ...) -> bytes: ...

def traverse(__path: bytes, __name: bytes, __of_links: bool) -> object: ...

# A link's entry, its object's kind or -1, and what went wrong there; or None at the end.
def traversal_next(__traversal: object) -> tuple[tuple[Any, ...], int, Exception | None] | None: ...

# The fields of each of the file's objects, as in _tree.py, and whether a link dangles.
def read_tree(__path: bytes) -> tuple[list[tuple[Any, ...]], bool]: ...

# Whether the key is made of integers, slices and `...` alone.
def is_basic(__key: object) -> bool: ...

# NotImplemented unless the key is basic. With `out`, the shape and type of what went there.
def read(
    __path: bytes,
    __name: bytes,
    __key: object,
    __flags: int,
    __attribute: bytes | None = ...,
    __fields: tuple[bytes, ...] | None = ...,
    __number_type: int = ...,
    __indices: bytes | None = ...,  # of 64 bits, for the axis where the key has None
    __rank: int = ...,  # if not 0, the indices are points instead
    __out: object = ...,
) -> Any: ...

# Takes the arguments of many reads, and gives a value or an exception for each.
def read_many(__calls: Sequence[tuple[Any, ...]]) -> list[Any]: ...

# A type is its h5c_type (0 for a fixed string), size, whether it is big-endian, and its padding.
def convert(
    __path: bytes,
    __from: tuple[int, int, bool, int],
    __elements: object,
    __to: tuple[int, int, bool, int],
    __out: object,
) -> None: ...
def map(__path: bytes, __name: bytes, __first_row: int, __n_rows: int) -> tuple[Any, Any, Any]: ...
def is_current(__block: object) -> bool: ...
