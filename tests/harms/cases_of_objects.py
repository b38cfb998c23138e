"""Patched objects are h5py's in all that programs do with them."""

import signal
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import pytest

from harm_cases import VALUES, case, write, write_one

PATCH = {"ways": ("patch",)}
LARGE = 100_000


def write_kinds(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        for size in 4, LARGE:
            file[f"{size}/numbers"] = np.arange(size)
            file[f"{size}/flags"] = np.arange(size) % 2 == 0
            file[f"{size}/waves"] = np.arange(size) * 1j
            file[f"{size}/table"] = np.ones(size, "i4,f8")
            file[f"{size}/texts"] = np.full(size, b"ab")
        file.attrs["numbers"] = VALUES
        file.create_dataset("ragged", (1,), h5py.vlen_dtype("i4"))[0] = VALUES
        file["padded"] = np.ones(18, "i4").view(np.dtype("u1,i4", align=True))


@case(files=write_kinds, **PATCH)
def what_h5py_remembers_outlasts_the_close():
    with h5py.File("a.h5") as file:
        numbers, table, unused = file["4/numbers"], file["4/table"], file["4/flags"]
        keeps_creation = "_dcpl" in vars(h5py.Dataset(file["4/texts"].id))
        assert (numbers.shape, numbers.dtype, numbers.chunks) == ((4,), "i8", None)
        numbers[...], table[...]
    assert (numbers.shape, numbers.size, len(numbers), numbers.dtype) == ((4,), 4, 4, "i8")
    assert (numbers.chunks, table.shape, table.dtype.names) == (None, (4,), ("f0", "f1"))
    with pytest.raises((ValueError, RuntimeError)):
        unused.shape
    assert not keeps_creation or unused.compression is None
    with pytest.raises(OSError if h5py.version.version_tuple >= (3, 8) else ValueError):
        numbers[...]


@case(files=write_kinds, **PATCH)
def a_result_can_be_resized():
    file = h5py.File("a.h5")
    for dataset in [*file["4"].values(), *file[str(LARGE)].values()]:
        for key in ..., np.s_[1:], [0, 2]:
            array = dataset[key]
            first = array[0].copy()
            array.resize(len(array) + 1)
            assert first == array[0]
    file.attrs["numbers"].resize(5, refcheck=False)
    assert file["ragged"][...][0].flags.owndata


@case(files=write_kinds, **PATCH)
def a_compounds_padding_is_the_files():
    np.full(2**12, 0xAB, "u1")  # leaves this pattern in freed memory
    assert h5py.File("a.h5")["padded"][...].tobytes() == b"\1\0\0\0\1\0\0\0" * 9


@case(files=write_kinds, **PATCH)
def renaming_a_results_fields_renames_no_others():
    file = h5py.File("a.h5")
    file["4/table"][...].dtype.names = file["4/table"].dtype.names = "a", "b"
    assert file["4/table"][...].dtype.names == file[f"{LARGE}/table"].dtype.names == ("f0", "f1")


@case(**PATCH)
def subclasses_are_called_as_by_h5py():
    class Logged(h5py.File):
        def __init__(self, *arguments):
            self._place, self._info, self.names = "lab", None, []
            super().__init__(*arguments)

        def __getitem__(self, name):
            self.names.append(name)
            return super().__getitem__(name)

    class Doubled(h5py.Dataset):
        def __getitem__(self, key):
            return 2 * super().__getitem__(key)

    assert h5py.File("a.h5")["x"][0] == 1
    with Logged("a.h5") as file:
        file.visititems(lambda name, found: None)
        assert file.names == ["x", "y"] and Doubled(file["x"].id)[3] == 8


@case(files=write_kinds, **PATCH)
def ids_are_real():
    file = h5py.File("a.h5")
    dataset = file["4/numbers"]
    assert dataset[1] == 1
    attribute = file.attrs.get_id("numbers")
    assert type(attribute) is h5py.h5a.AttrID and h5py.h5a.get_info(attribute).data_size == 32
    del attribute
    assert [h5py.h5i.get_name(each) for each in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_DATASET)
            ] == [b"/4/numbers"]
    assert h5py.h5f.get_obj_count(file.id, h5py.h5f.OBJ_FILE | h5py.h5f.OBJ_DATASET) == 2
    assert {dataset: 1}[file["4"]["numbers"]] == 1 and hash(dataset) == hash(dataset.id)


def write_aliases(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file["z/child"] = VALUES
        file["a"], file.attrs["to"] = file["z/child"], file["z"].ref


@case(files=write_aliases, **PATCH)
def what_a_reference_has_led_to_is_named_by_a_search():
    file = h5py.File("a.h5")
    child = file[file.attrs["to"]]["child"]
    assert child[0] == 1 and child.name == "/a"


@case(files=write_kinds, **PATCH)
def a_mounted_file_shows():
    with h5py.File("child.h5", "w") as child:
        child["numbers"] = [7]
    file, child = h5py.File("a.h5"), h5py.File("child.h5")
    assert file["4/numbers"][0] == 0
    h5py.h5f.mount(file.id, b"4", child.id)
    assert file["4/numbers"][...].tolist() == [7]


@case(**PATCH)
def a_signal_handlers_exception_is_not_swallowed():
    def expire(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, expire)
    dataset = h5py.File("a.h5")["x"]
    assert dataset[1:].tolist() == VALUES[1:]
    for _ in range(30):
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.002)
            for _ in range(1_000_000):
                dataset[1:]


@case(**PATCH)
def h5pys_names_and_methods_can_be_wrapped():
    with mock.patch("h5py.File", wraps=h5py.File):
        file = h5py.File("a.h5")
        assert list(file) == ["x", "y"] and file["x"][0] == 1 and file["x"].file.id.valid
    file.close()
    make = h5py.Dataset.__init__
    h5py.Dataset.__init__ = lambda self, *rest, **more: (
        make(self, *rest, **more), setattr(self, "unit", "m"))[0]
    assert h5py.File("a.h5")["x"].unit == "m"


def write_soft_to_external(folder):
    write_one(folder)
    write(folder / "master.h5", link=h5py.ExternalLink("a.h5", "/x"), soft=h5py.SoftLink("/link"))


@case(files=write_soft_to_external, **PATCH)
def a_soft_link_names_what_is_in_another_file():
    file = h5py.File("master.h5")
    assert file["link"][0] == 1 and (file["link"].name, file["soft"].name) == ("/x", "/soft")


@case(**PATCH)
def counting_ids_disturbs_no_other_thread():
    sys.setswitchinterval(1e-5)
    firsts = []
    thread = threading.Thread(
        target=lambda: firsts.extend(h5py.File("a.h5")["/"]["x"][0] for _ in range(1000)))
    assert h5py.File("a.h5")["x"][0] == 1
    thread.start()
    while thread.is_alive():
        h5py.h5f.get_obj_count()
    assert firsts == [1] * 1000


@case(**PATCH)
def a_finalizer_can_use_its_file_at_the_exit():
    script = """if True:
        import h5py
        class Reader:
            def __del__(self):
                print(self.x[1:].tolist(), bool(self.file.id), self.x.id.get_offset() > 0)
        reader = Reader()
        reader.file = h5py.File("a.h5")
        reader.x = reader.file["x"]
        reader.x[0]
    """
    Path("script.py").write_text(script)
    launcher = ["-m", "h5cclient"] * ("h5cclient" in sys.modules)
    done = subprocess.run([sys.executable, *launcher, "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[2, 3, 4] True True\n", ""), done
