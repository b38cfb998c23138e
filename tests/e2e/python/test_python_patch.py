"""Patched, h5py gives what it gave before, and h5cached does the reading."""

import os
import shutil
import signal
import subprocess

import h5py
import numpy as np
import pytest

from support import oracle, other_locks, package
from support.harness import is_locked
from support.package import h5cclient
from support.transcript import differences, transcribe

VALUES = list(range(60))
N_WIDE = 500


def write_assorted(path):
    with h5py.File(path, "w", track_order=True) as file:
        file["x"] = VALUES
        zipped = file.create_dataset("group/zipped", data=np.arange(24.0).reshape(4, 6),
                                     compression="gzip", shuffle=True, maxshape=(None, 6))
        file["type"] = np.dtype(">i2")
        file["scalar"], file["text"], file["empty"] = 1.5, "é", h5py.Empty("f4")
        file["flags"], file["waves"] = [True, False], [1j, 2]
        file.create_dataset("texts", data=["a", "bc"], dtype=h5py.string_dtype())
        file.create_dataset("references", data=[zipped.ref, h5py.Reference()], dtype=h5py.ref_dtype)
        file.create_dataset("regions", data=[zipped.regionref[1:3]], dtype=h5py.regionref_dtype)
        file["table"] = np.array([(1, zipped.ref)], [("n", "i4"), ("to", h5py.ref_dtype)])
        file["scale"] = np.arange(4)
        file["scale"].make_scale("rows")
        zipped.dims[0].attach_scale(file["scale"])
        file["soft"], file["dangling"] = h5py.SoftLink("/group"), h5py.SoftLink("/nowhere")
        file["loop"] = h5py.SoftLink("/loop")
        file["outer"] = h5py.ExternalLink("other.h5", "/")
        file["broken"] = h5py.ExternalLink("absent.h5", "/")
        layout = h5py.VirtualLayout((2, 60), "i8")
        for row, source in enumerate(["other.h5", "absent.h5"]):
            layout[row] = h5py.VirtualSource(source, "x", (60,))
        file.create_virtual_dataset("virtual", layout, fillvalue=-1)
        file.attrs.update(z="text", a=[1, 2], b=np.bytes_("fixed"), to=zipped.ref,
                          none=h5py.Empty("i4"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, settle):
    folder = tmp_path_factory.mktemp("patch")
    write_assorted(folder / "assorted.h5")
    oracle.write(folder / "other.h5", x=VALUES)
    with h5py.File(folder / "wide.h5", "w") as file:
        for n in range(N_WIDE):
            file.create_group(f"{n:03}").attrs["n"] = n
    settle(folder)
    return folder


@pytest.fixture
def patched(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    with h5cclient.patch_h5py():
        yield


@pytest.fixture
def path(folder, tmp_path):
    return shutil.copy(folder / "other.h5", tmp_path / "mine.h5")


def n_real_files():
    """The patch's own count would hand every file over."""
    return h5py.h5f.get_obj_count.__wrapped__(types=h5py.h5f.OBJ_FILE)


def test_it_tells_the_same(folder, daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    expected = transcribe(folder / "assorted.h5")
    with h5cclient.patch_h5py():
        found = differences(transcribe(folder / "assorted.h5"), expected)
    assert not found, "\n".join(found)
    assert len(expected) > 400 and daemon.stats()["reads"] > 50


def test_usual_reads_never_open_the_real_file(folder, patched):
    before = n_real_files()
    with h5py.File(folder / "assorted.h5", rdcc_nbytes=1 << 20) as file:
        zipped = file[file.attrs["to"]]
        assert (type(file), type(file["group"]), type(zipped)) == (h5py.File, h5py.Group,
                                                                   h5py.Dataset)
        assert type(file["references"][0]) is h5py.Reference
        assert (zipped.name, zipped.compression, zipped[1, 2]) == ("/group/zipped", "gzip", 8)
        assert file["outer/x"][...].tolist() == file["virtual"][0].tolist() == VALUES
        assert "absent" not in file and file.get("absent") is file.attrs.get("absent") is None
        assert file.visit(lambda name: name if name == "texts" else None) == "texts"
        assert n_real_files() == before
        assert set(file["virtual"][1]) == {-1} and n_real_files() == before + 1
        assert zipped.id.get_num_chunks() == 1
    assert n_real_files() == before and not zipped and not zipped.id.valid


def test_browsing_takes_few_messages(folder, patched, daemon):
    with h5py.File(folder / "wide.h5") as file:
        assert [group.attrs["n"] for group in file.values()] == list(range(N_WIDE))
    figures = daemon.stats()
    assert figures["layout_misses"] + figures["layout_hits"] < N_WIDE / 4


@pytest.mark.parametrize("fate", ["renamed", "unlinked", "replaced"])
def test_the_late_open_reaches_the_same_file(patched, path, fate, monkeypatch):
    monkeypatch.chdir(path.parent)
    dataset = h5py.File("mine.h5")["x"]
    monkeypatch.chdir("/")
    if fate == "replaced":
        os.replace(oracle.write(path.with_name("new.h5"), x=[0]), path)
    else:
        path.unlink() if fate == "unlinked" else path.rename(path.with_name("moved.h5"))
    assert dataset[...].tolist() == VALUES and dataset.file.filename == "mine.h5"
    assert dataset.id.get_storage_size() == 8 * len(VALUES)


def test_a_rewrite_in_place_is_an_error(patched, path):
    with h5py.File(path) as file:
        dataset = file["x"]
        with open(path, "ab") as raw:
            raw.write(b"more")
        for action in lambda: dataset[...], lambda: dataset.id:
            with pytest.raises(OSError, match="changed since it was opened"):
                action()


@pytest.mark.parametrize("locking", [True, False])
def test_another_file_under_its_descriptor_is_an_error(patched, path, locking):
    other = oracle.write(path.with_name("twin.h5"), x=VALUES[::-1])
    with h5py.File(path, locking=locking) as file, open(other) as twin:
        dataset = file["x"]
        assert dataset[...].tolist() == VALUES
        for number in os.listdir("/proc/self/fd"):
            if os.path.realpath(f"/proc/self/fd/{number}") == str(path):
                os.dup2(twin.fileno(), int(number))
        with pytest.raises(OSError, match="changed since it was opened"):
            dataset[...]


@pytest.mark.parametrize("mode", ["w", "r+"])
def test_a_writer_is_refused_before_it_does_harm(patched, path, mode):
    dataset = h5py.File(path)["x"]
    assert is_locked(path)
    with pytest.raises(OSError):
        h5py.File(path, mode)
    assert dataset[...].tolist() == VALUES
    del dataset
    assert not is_locked(path)
    with h5py.File(path, locking=False):
        assert not is_locked(path)


def test_a_file_that_this_process_writes_is_shared(patched, path):
    dataset = h5py.File(path, "r+", locking=False)["x"]
    dataset[0] = 99
    with h5py.File(path, locking=False) as reader:
        assert reader["x"][0] == 99


@pytest.mark.parametrize("locking", [None, False])
def test_new_files_are_read_without_a_scan_of_the_nodes_locks(patched, daemon, tmp_path, locking):
    def read_new_version():
        with h5py.File(oracle.write(tmp_path / "new.h5", x=VALUES), locking=locking) as file:
            assert file["x"][...].tolist() == VALUES and n_real_files() == 0

    read_new_version()
    assert not other_locks.are_scanned_during(read_new_version, daemon, tmp_path)


def test_undoing_leaves_open_files_usable(daemon, path, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    original = vars(h5py.Dataset)["__getitem__"]
    h5cclient.patch_h5py()
    file = h5py.File(path)
    dataset = file["x"]
    h5cclient.unpatch_h5py()
    assert vars(h5py.Dataset)["__getitem__"] is original
    assert dataset[...].tolist() == VALUES and daemon.stats()["reads"] == 0
    file.close()
    assert not dataset and not is_locked(path)


def test_a_stopped_daemon_holds_up_one_open_at_most(patched, daemon, folder):
    """With the library's own patience, or a wait for each file, it would run out of time."""
    held = h5py.File(folder / "wide.h5")
    daemon.process.send_signal(signal.SIGSTOP)
    for _ in range(100):
        with h5py.File(folder / "other.h5") as file:
            assert file["x"][...].tolist() == VALUES
    assert held["499"].attrs["n"] == 499


def test_an_open_beside_a_writer_goes_to_libhdf5_at_once(patched, daemon, path):
    """A wait for the file to settle would end in a read through the daemon."""
    writing = "import h5py, sys; f = h5py.File(sys.argv[1], 'r+', locking=False); print(); input()"
    writer = package.start("-c", writing, path, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    writer.stdout.readline()
    with h5py.File(path, locking=False) as file:
        assert file["x"][...].tolist() == VALUES
    writer.communicate(b"\n")
    assert daemon.stats()["reads"] == 0


AT_EXIT = """
import atexit, pickle, sys

class Result:
    pass

atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Result()))).__module__))
print(sorted(set(globals()) - {"__annotations__"}), __file__, __spec__ and __spec__.name, sys.argv,
      sys.path[0], type(__builtins__))
"""


@pytest.mark.parametrize("target", ["job/__main__.py", "job", "-m job", "-m job.__main__"])
def test_a_script_is_main_until_the_exit(tmp_path, target):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/__main__.py").write_text(AT_EXIT)
    plain, ours = (
        package.start(*launcher, *target.split(), "-x", cwd=tmp_path, stdout=subprocess.PIPE,
                      stderr=subprocess.STDOUT, text=True).communicate()[0]
        for launcher in ([], ["-m", "h5cclient"]))
    assert ours == plain and ours.endswith("\n__main__\n")


SCRIPT = """
import multiprocessing, sys

def read(path):
    import h5py
    with h5py.File(path) as file:
        return int(file["x"][...].sum())

if __name__ == "__main__":
    assert "numpy" not in sys.modules
    print(read(sys.argv[1]), end=" ") if sys.argv[2] == "first" else None
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(read, [sys.argv[1]]), end=" ")
"""


def run_unedited(tmp_path, *arguments):
    (tmp_path / "script.py").write_text(SCRIPT)
    process = package.start("-m", "h5cclient", tmp_path / "script.py", *arguments,
                            stdout=subprocess.PIPE, text=True)
    output = process.communicate()[0]
    assert process.returncode == 0
    return output.split()


@pytest.mark.parametrize("parent, n_reads", [("first", 4), ("never", 3)])
def test_a_script_and_its_workers(unsanitized, daemon, folder, tmp_path, monkeypatch, parent,
                                  n_reads):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)
    assert run_unedited(tmp_path, folder / "other.h5", parent) == [str(sum(VALUES))] * n_reads
    assert daemon.stats()["reads"] == n_reads


def test_a_script_runs_with_no_daemon(unsanitized, folder, tmp_path):
    assert run_unedited(tmp_path, folder / "other.h5", "first") == [str(sum(VALUES))] * 4
