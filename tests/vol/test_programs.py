"""What a program meets under the connector: its counters, versions, locks, plugins and daemons."""

import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import h5py
import numpy as np
import pytest

import programs
import sample_files
from support import harness

PRELUDE = "import ctypes, os, sys, h5py, numpy as np, pytest\n"
COPIES = "replaced", "unlinked", "rewritten", "locked", "truncated", "written"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    sample_files.write(folder / "a.h5", 1)
    sample_files.write(folder / "b.h5", 2)
    for name in COPIES:
        sample_files.write(folder / f"{name}.h5", 3, other="b.h5")
    with h5py.File(folder / "large.h5", "w") as file:
        file.create_dataset("frames", data=np.arange(2**21).reshape(8, -1), chunks=(1, 2**18),
                            compression=1)
        file.create_dataset("lzf", data=np.arange(999), compression="lzf")
        file.create_dataset("unknown", (1,), "u1", compression=40000, allow_unknown_filter=True)
        file["unknown"].id.write_direct_chunk((0,), b"x")
        for n in range(3000):
            file[f"many/g{n}/x"] = [n]
    with h5py.File(folder / "grown.h5", "w") as file:
        file.create_dataset("rows", data=np.zeros(4), maxshape=(None,))
    (folder / "row").mkdir()
    for n in range(100):
        with h5py.File(folder / f"row/{n}.h5", "w") as file:
            file["x"] = [n]
    harness.settle(folder)
    return folder


@pytest.fixture
def run(daemon, files):
    """Runs Python in the files' folder. Returns its output, and the figures that have moved."""
    def run_python(source, *known, **variables):
        if known:
            programs.teach(daemon, *(files / name for name in known))
        before = daemon.stats()
        output = programs.python(daemon, PRELUDE + textwrap.dedent(source), cwd=files, **variables)
        figures = programs.growth(daemon, before)
        figures.pop("file_misses", None)
        harness.await_learning(daemon)
        return output.strip(), figures

    return run_python


READ = "print(h5py.File('a.h5')['data/swapped'][1, 2])"
CACHED = {"connector_files": 1, "direct_reads": 1}


def native(reason, n=1, **more):
    return {"connector_files": n, "native_files": n, f"native_for_{reason}": n, **more}


def test_unknown_file_goes_native_and_is_learnt(run, daemon):
    assert run(READ) == ("1007", native("unknown"))
    assert run(READ) == ("1007", CACHED)
    summary = daemon.ctl("stats").stdout
    assert "1 of 2 files needed no native open" in summary and "had yet to learn" in summary


def test_restart_needs_no_open(start_daemon, files, run_dir):
    first = start_daemon(cache=run_dir / "kept")
    programs.teach(first, files / "a.h5")
    first.stop()
    second = start_daemon(cache=run_dir / "kept")
    before = second.stats()
    assert programs.python(second, PRELUDE + READ, cwd=files) == "1007\n"
    assert programs.growth(second, before) == CACHED
    stored = b"".join(path.read_bytes() for path in (run_dir / "kept").rglob("*") if path.is_file())
    assert not any(word in stored for word in (b"swapped", b"first axis", "métres".encode()))


def test_warm_teaches_the_connector(run, daemon, files):
    daemon.ctl("warm", files / "a.h5")
    assert run(READ + "; print(h5py.File('a.h5')['data'].attrs['scale'])") == (
        "1007\n1.0", {"connector_files": 2, "direct_reads": 1})


def test_h5py_browses_without_a_native_open(run):
    source = """
        with h5py.File("a.h5") as file:
            file.visititems(lambda name, each: print(name, list(each.attrs), each.name))
            plain = file["data/plain"]
            print(plain.dims[0][0].name, file[file["data/pointers"][1]] == plain, "x" in file,
                  file["data/packed"].compression, file["data/texts"][...], plain[[1, 4], 2:4],
                  file["data"].attrs["words"], file.get("soft", getlink=True).path, file.libver)
    """
    expected, _ = run(source)
    assert run(source) == (expected, {"connector_files": 1, "direct_reads": 3})


def test_named_types_need_no_native_open(run):
    source = """
        deep = h5py.File("a.h5")["deep"]
        print(deep["typed"].id.get_type().committed(), deep["typed"][1]["a"], deep["colour"].dtype,
              deep["record"].attrs["units"], deep["/x"].attrs["flag"])
    """
    assert run(source, "a.h5") == ("True 1.0 int8 none 7", CACHED)


def test_names_in_a_large_file_are_learnt(run):
    source = """
        file = h5py.File("large.h5")
        print(sum(file[f"many/g{n}/x"][0] for n in range(0, 3000, 30)))
    """
    for _ in range(2):
        run(source)
    assert run(source) == ("148500", {"connector_files": 1, "direct_reads": 100})


def test_heavy_read_of_an_unknown_file_is_ours(run):
    assert run("print(h5py.File('large.h5')['frames'][...].sum())") == (
        str(sum(range(2**21))), native("unknown", direct_reads=1))


def test_small_gzip_datasets_of_an_unknown_file_need_no_worker(start_daemon, tmp_path):
    daemon = start_daemon("--workers", 1)
    values = np.random.default_rng(0).integers(100, size=(3, 200, 170))
    kinds = [{"dtype": kind} for kind in "u1 i2 u4 i8 f4 f8".split()] + [
        {"shuffle": True, "fletcher32": True, "chunks": (2, 150, 100)}]
    with h5py.File(path := tmp_path / "small.h5", "w") as file:
        for n, options in enumerate(kinds):
            file.create_dataset(f"d{n}", data=values, compression=1,
                                **{"chunks": values.shape, **options})
        file.create_dataset("holed", values.shape, "u1", chunks=(2, 200, 170), compression=1,
                            fillvalue=7)[:2] = values[:2]
    harness.settle(path)
    source = PRELUDE + textwrap.dedent("""
        import zlib
        for each in h5py.File(sys.argv[1]).values():
            print(zlib.crc32(each[...]), zlib.crc32(each.astype("f8")[1:, 140:160]))""")
    daemon.stats()
    harness.wait_until(daemon.worker_pids, "the worker runs")
    os.kill(worker := daemon.worker_pids()[0], signal.SIGSTOP)
    try:
        assert programs.python(daemon, source, path) == programs.python(None, source, path)
        assert daemon.stats()["direct_reads"] == 2 * len(kinds)
    finally:
        os.kill(worker, signal.SIGCONT)


@pytest.mark.parametrize("source, reason", [
    ("h5py.File('a.h5', driver='core')['x'][0]", "access"),
    ("h5py.File('a.h5', swmr=True)['x'][0]", "access"),
    ("h5py.File('a.h5').get('absent')", "unknown"),
    ("h5py.File('a.h5').get('dangling')", "object"),
    ("h5py.File('a.h5').id.get_file_image()", "call"),
    ("h5py.File('a.h5')['data/unfilled'][...]", "read"),
])
def test_reasons(run, source, reason):
    assert run(source, "a.h5")[1] == native(reason)


def test_each_file_keeps_its_own_access_list(run):
    source = """
        slots = {"a.h5": 7, "b.h5": 7, "large.h5": 9}
        files = [h5py.File(name, rdcc_nslots=n) for name, n in slots.items()]
        files[0].close()
        print([file.id.get_access_plist().get_cache()[1] for file in files[1:]])
    """
    assert run(source, "a.h5", "b.h5", "large.h5") == ("[7, 9]", {"connector_files": 3})


def test_a_long_row_of_unknown_files_is_learnt(daemon, files):
    source = "print(sum(h5py.File(f'row/{n}.h5')['x'][0] for n in range(100)))"
    for n_native in 100, 0:
        before = daemon.stats()
        assert programs.python(daemon, PRELUDE + source, cwd=files) == "4950\n"
        harness.await_learning(daemon)
        assert programs.growth(daemon, before).get("native_files", 0) == n_native


def test_held_dataset_goes_native(run):
    source = "x = h5py.File('a.h5')['x']; print(sum(x[i % 6] for i in range(600)))"
    assert run(source, "a.h5") == ("1500.0", native("small_reads", direct_reads=8))


def test_data_transform(run):
    source = """
        transfer = h5py.h5p.create(h5py.h5p.DATASET_XFER)
        library, out = ctypes.CDLL(sys.prefix + "/lib/libhdf5.so"), np.zeros(6)
        library.H5Pset_data_transform(ctypes.c_int64(transfer.id), b"x*2")
        h5py.File("a.h5")["x"].id.read(h5py.h5s.ALL, h5py.h5s.ALL, out, dxpl=transfer)
        print(out[5])
    """
    assert run(source, "a.h5") == ("10.0", native("read"))


@pytest.mark.parametrize("name, change", [
    ("replaced.h5", "open('new', 'w').close(); os.rename('new', name)"),
    ("unlinked.h5", "os.unlink(name)"),
])
def test_id_keeps_its_version_and_its_folder(run, name, change):
    source = f"""
        file = h5py.File(name := {name!r})
        swapped = file["data/swapped"]
        {change}
        os.chdir("/")
        print(swapped[1, 2], file["odd/virtual"][:, 0], file["odd/outside/swapped"][1, 2],
              file.filename, swapped.file == file)
    """
    assert run(source, name)[0] == f"3007 [2005   -1] 2007 {name} True"


def test_rewrite_in_place_is_an_error(run):
    source = """
        swapped = h5py.File("rewritten.h5")["data/swapped"]
        open("rewritten.h5", "wb").write(open("b.h5", "rb").read())
        with pytest.raises(OSError, match="changed since it was opened"):
            swapped[1, 2]
    """
    run(source, "rewritten.h5")


@pytest.mark.parametrize("setting, refuses", [("TRUE", True), ("FALSE", False)])
def test_lock(daemon, files, setting, refuses):
    path = files / "locked.h5"
    programs.teach(daemon, path)
    source = "x = h5py.File(sys.argv[1])['x']; print(x[1]); input(); del x; print(); input()"
    with open(path) as writer, subprocess.Popen(
        [sys.executable, "-uc", PRELUDE + source, path], stdin=subprocess.PIPE,
        stdout=subprocess.PIPE, text=True, bufsize=1,
        env=programs.environment(daemon, HDF5_USE_FILE_LOCKING=setting),
    ) as reader:
        def is_refused():
            reader.stdout.readline()
            try:
                fcntl.flock(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return fcntl.flock(writer, fcntl.LOCK_UN) is not None
            except BlockingIOError:
                return True
            finally:
                print(file=reader.stdin)

        assert [is_refused(), is_refused()] == [refuses, False]
    assert daemon.stats()["direct_reads"] == 1


@pytest.mark.parametrize("setting", ["TRUE", "FALSE"])
def test_own_writer_is_refused_before_it_empties_the_file(run, setting):
    source = """
        x = h5py.File("truncated.h5")["x"]
        for mode in "w", "r+":
            with pytest.raises(OSError, match="already open"):
                h5py.File("truncated.h5", mode)
        print(x[5])
    """
    assert run(source, "truncated.h5", HDF5_USE_FILE_LOCKING=setting)[0] == "5.0"


def test_reader_shares_with_its_own_unlocked_writer(run):
    source = """
        import time
        writer = h5py.File("written.h5", "r+")
        time.sleep(2.1)
        for value in range(3):
            writer["x"].attrs["unflushed"] = value
            print(h5py.File("written.h5")["x"].attrs["unflushed"], end=" ")
            time.sleep(0.1)
    """
    assert run(source, "written.h5", HDF5_USE_FILE_LOCKING="FALSE")[0] == "0 1 2"


def test_filter_that_the_program_lacks(run):
    read = "print(h5py.File('large.h5')['lzf'][7])"
    refused = f"h5py.h5z.unregister_filter(32000)\nwith pytest.raises(OSError): {read}"
    assert run(refused, "large.h5")[1] in (native("read"), native("object"))  # by h5py's release
    assert run(read) == ("7", CACHED)


def test_second_run_has_what_the_first_has_learnt(files, unsanitized):
    script = f'"$0" -c "$1" && {harness.CTL} stats | grep ^Programs'
    command = "run", "--workers=1", "--vol", "--", "sh", "-c", script, sys.executable
    outputs = [programs.run(None, harness.CTL, *command, PRELUDE + READ, cwd=files).stdout
               for _ in range(2)]
    assert [each.split()[:3] for each in outputs] == [["1007", "Programs", n] for n in "01"]


def test_summary_says_what_will_not_be_kept(files, unsanitized):
    source = PRELUDE + "for name in 'a.h5', 'b.h5': list(h5py.File(name).attrs)"
    said = programs.run(None, harness.CTL, "run", "--workers=1", "--vol", "--", sys.executable,
                        "-c", source, cwd=files, H5C_SUMMARY="1").stderr
    assert "did not help" in said and "keeps no attributes, for example b.h5" in said


def test_summary_names_a_libhdf5_that_is_too_old(files, unsanitized):
    source = "import h5py; print(h5py.version.hdf5_version_tuple < (1, 14))"
    done = programs.run(None, harness.CTL, "run", "--workers=1", "--vol", "--", "/usr/bin/python3",
                        "-c", source, H5C_SUMMARY="1")
    assert ("the connector cannot use, for example /" in done.stderr) == (done.stdout == "True\n")


def test_trace_has_native_reads(run, daemon):
    with subprocess.Popen([harness.CTL, "--socket", daemon.socket, "trace", "--json", "-n2"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as trace:
        trace.stderr.readline()
        run("h5py.File('a.h5', swmr=True)['x'][:2]")
        events = list(map(json.loads, trace.communicate(timeout=30)[0].splitlines()))
    assert [(e["event"], e["way"], e["reason"], e["file"], e.get("bytes")) for e in events] == [
        ("open", "native", "access", "a.h5", None), ("read", "native", "access", "a.h5", 16)]


def test_no_daemon(daemon, files):
    daemon.stop()
    assert programs.python(daemon, PRELUDE + READ, cwd=files) == "1007\n"


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_daemon_fails_under_an_open_file(run, daemon, files, fate):
    programs.teach(daemon, files / "large.h5")
    source = f"""
        file = h5py.File("large.h5")
        os.kill({daemon.pid}, {fate:d})
        print(file["many/g2999/x"][0], h5py.File("a.h5")["x"][2])
    """
    output = programs.python(daemon, PRELUDE + textwrap.dedent(source), cwd=files)
    daemon.kill()
    assert output == "2999 2.0\n"


def test_fork(run, unsanitized):
    source = """
        file = h5py.File("a.h5")
        if (child := os.fork()) == 0:
            os._exit(int(file["x"][3] + h5py.File("b.h5")["x"][4]))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file["x"][1])
    """
    output, figures = run(source, "a.h5", "b.h5")
    assert output == "7 1.0" and "native_files" not in figures


WITH_LIBRARY = """
    def read(library):
        for name in "H5Fopen", "H5Dopen2", "H5Topen2":
            getattr(library, name).restype = ctypes.c_int64
        library.H5open()
        none, double = ctypes.c_int64(0), ctypes.c_int64.in_dll(library, "H5T_NATIVE_DOUBLE_g")
        file = ctypes.c_int64(library.H5Fopen(b"a.h5", 0, none))
        x = ctypes.c_int64(library.H5Dopen2(file, b"x", none))
        library.H5Dread(x, double, none, none, none, values := (ctypes.c_double * 6)())
        assert library.H5Topen2(file, b"deep/record", none) > 0
        print(values[4], end=" ")
"""


def test_renamed_libhdf5_beside_another(run, tmp_path):
    """As two wheels have them. Objects stay open as both end."""
    renamed = shutil.copy(Path(sys.prefix, "lib/libhdf5.so"), tmp_path / "libhdf5-0a1b2c3d.so")
    source = WITH_LIBRARY + f"""
    print(h5py.File("b.h5")["x"][3], end=" ")
    read(ctypes.CDLL({str(renamed)!r}))
    """
    assert run(source, "a.h5", "b.h5", LD_LIBRARY_PATH=f"{sys.prefix}/lib") == (
        "3.0 4.0", {"connector_files": 2, "direct_reads": 2})


def test_a_libhdf5_with_other_internals_is_passed_through(run, tmp_path):
    original = Path(sys.prefix, "lib/libhdf5.so").read_bytes()
    (other := tmp_path / "libhdf5-other.so").write_bytes(
        original.replace(b"max soft links", b"max_soft_links"))
    source = WITH_LIBRARY + f"""
    read(ctypes.CDLL({str(other)!r}))
    """
    assert run(source, "a.h5", LD_LIBRARY_PATH=f"{sys.prefix}/lib") == ("4.0", native("release"))


def test_libhdf5_starts_again_after_h5close(daemon, files):
    programs.teach(daemon, files / "a.h5")
    source = "import ctypes, sys" + textwrap.dedent(WITH_LIBRARY) + textwrap.dedent("""
        for _ in range(3):
            read(library := ctypes.CDLL(sys.prefix + "/lib/libhdf5.so"))
            assert library.H5close() == 0
    """)
    assert programs.python(daemon, source, cwd=files) == "4.0 4.0 4.0 "
    assert daemon.stats()["direct_reads"] == 3


def test_files_of_one_size_and_ctime_stay_apart_across_h5close(daemon, tmp_path):
    paths = [tmp_path / f"{n}.h5" for n in range(4)]
    for n, path in enumerate(paths):
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=np.full(2**20, n, "u1"), chunks=(2**8,))
    for _ in range(10):  # within one tick of the clock, as a rule
        if len({path.stat().st_ctime_ns for path in paths}) > 1:
            subprocess.run(["chmod", "444", *paths], check=True)
    harness.settle(tmp_path)
    source = textwrap.dedent("""
        import ctypes, sys
        from libhdf5 import ALL, DEFAULT, ID, LIBRARY, h5
        for path in sys.argv[1:]:
            h5.open()
            dataset = h5.Dopen2(file := h5.Fopen(path.encode(), 0, DEFAULT), b"x", DEFAULT)
            byte, values = ID.in_dll(LIBRARY, "H5T_NATIVE_UCHAR_g"), (ctypes.c_ubyte * 2**20)()
            h5.Dread(dataset, byte, ALL, ALL, DEFAULT, values)
            print(*set(values), end=" ")
            h5.Dclose(dataset), h5.Fclose(file), h5.close()
    """)
    assert programs.python(daemon, source, *paths, cwd=programs.HERE) == "0 1 2 3 "
    assert daemon.stats()["direct_reads"] == 4


def test_a_grown_dataset_is_not_read_into_a_buffer_for_its_old_shape(run):
    source = """
        dataset = h5py.File("grown.h5", locking=False)["rows"]
        grow = "import h5py; h5py.File('grown.h5', 'a')['rows'].resize((99999,))"
        assert os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-c", grow) == 0
        guarded = np.full(99999, 7.0)
        dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, guarded)
        print(guarded[3:5], dataset.id.shape, dataset.refresh() or dataset.id.shape)
    """
    assert run(source, "grown.h5")[0] == "[0. 7.] (4,) (99999,)"


def test_open_file_takes_one_descriptor(run):
    source = """
        count = lambda: len(os.listdir("/proc/self/fd"))
        h5py.File("b.h5").close()
        before, file = count(), h5py.File("a.h5")
        cached = count()
        file.id.get_file_image()
        print(cached - before, count() - before)
    """
    assert run(source, "a.h5", "b.h5")[0] == "1 1"


def test_more_files_than_the_daemon_has_descriptors_are_learnt(start_daemon, files, tmp_path):
    paths = [shutil.copy(files / "grown.h5", tmp_path / f"{n}.h5") for n in range(1200)]
    harness.settle(tmp_path)
    daemon = start_daemon(
        "--workers", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
    daemon.stats()  # it answers only once it has started its worker
    harness.wait_until(daemon.worker_pids, "the worker runs")
    # The worker stands still for the first epoch, so that nearly all of its asks are dropped.
    source = PRELUDE + textwrap.dedent(f"""
        import signal, subprocess
        for epoch in range(3):
            os.kill({daemon.worker_pids()[0]}, signal.SIGCONT if epoch else signal.SIGSTOP)
            for n in range({len(paths)}):
                h5py.h5f.open(b"%d.h5" % n, h5py.h5f.ACC_RDONLY).close()
            subprocess.run([{str(harness.CTL)!r}, "stats", "--json"])
            print("--", flush=True)""")
    printed = programs.python(daemon, source, cwd=tmp_path).split("--\n")
    first, second, third = (json.loads(text)["native_for_unknown"] for text in printed[:3])
    assert first == len(paths) and third - second < len(paths) / 10
