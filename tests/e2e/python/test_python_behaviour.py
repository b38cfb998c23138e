"""What the package does beyond h5py: changing files, mappings, threads, signals and processes."""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import threading
import tracemalloc

import h5py
import numpy as np
import pytest

from support import harness, oracle, package
from support.harness import MIB
from support.package import h5cclient


@pytest.fixture(autouse=True)
def use_daemon(daemon, monkeypatch):
    monkeypatch.setenv("H5C_SOCKET", daemon.socket)


@pytest.fixture(scope="module")
def path(tmp_path_factory, settle):
    path = tmp_path_factory.mktemp("behaviour") / "data.h5"
    oracle.write(path, rows=np.arange(12.0).reshape(4, 3), large=np.ones(8 * MIB))
    with h5py.File(path, "a") as file:
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)  # so that each read of it needs the daemon
        file.create_dataset("words", data=["a", "b"], dtype=h5py.string_dtype(), dcpl=compact)
        file.create_dataset("chunked", data=[1, 2], chunks=1)
        layout = h5py.VirtualLayout((3, 3), "f8")
        layout[0] = h5py.VirtualSource("missing.h5", "rows", (3,))
        layout[1] = h5py.VirtualSource(".", "missing", (3,))
        layout[2] = h5py.VirtualSource(".", "rows", (9, 3))[8]
        file.create_virtual_dataset("holes", layout, fillvalue=-1)
    settle(path)
    return path


@pytest.mark.parametrize("mode", ["r+", "w", "w-", "x", "a"])
def test_a_write_mode_is_refused_and_harms_nothing(path, mode):
    with pytest.raises(ValueError, match="only reads"):
        h5cclient.File(path, mode)
    file = h5cclient.File(path)
    for write in (lambda: file.create_group("g"), lambda: file["rows"].__setitem__(0, 1),
                  lambda: file.attrs.__setitem__("a", 1)):
        with pytest.raises(OSError, match="only reads"):
            write()
    assert file["rows"][3, 2] == 11


def test_closing_ends_the_objects_but_not_their_values(path):
    with h5cclient.File(path) as file:
        rows = file["rows"]
        values, mapped = rows[...], rows.map()
    assert not file and not rows
    for use in lambda: rows[0], lambda: file["rows"], lambda: rows.attrs["a"]:
        with pytest.raises(ValueError, match="closed"):
            use()
    values += 1
    assert type(values) is np.ndarray and (values - mapped == 1).all()


def test_objects_follow_their_path_and_block_no_writer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oracle.write("a.h5", x=[1, 2])
    x = h5cclient.File("a.h5")["x"]
    monkeypatch.chdir("/")
    assert x[...].tolist() == [1, 2]
    with h5py.File(tmp_path / "a.h5", "w") as writer:
        writer["x"] = np.ones((1, 3), "f4")
        writer.flush()
        with pytest.raises(BlockingIOError):
            x[...]
    assert (x.shape, x.dtype, x[-1].tolist()) == ((1, 3), "f4", [1, 1, 1])
    os.unlink(tmp_path / "a.h5")
    with pytest.raises(FileNotFoundError, match="a.h5"):
        x[...]


def test_objects_follow_an_external_link_to_its_new_target(tmp_path):
    for name, group, value in ("a", "in", 1), ("b", "other", 2):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file[f"{group}/x"], file["top"], file[f"{group}/{name}"] = [value] * value, value, 0
            file[group].attrs.update(n=value, ref=file["top"].ref)

    def link(name, group):
        oracle.write(tmp_path / "main.h5", g=h5py.ExternalLink(f"{name}.h5", group),
                     x=h5py.ExternalLink(f"{name}.h5", f"{group}/x"))

    oracle.write(tmp_path / "main.h5", **{"g/x": [0], "top": 0})
    file = h5cclient.File(tmp_path / "main.h5")
    once_plain = file["g"]
    link("a", "in")
    group = file["g"]
    xs = [file["x"], file["g/x"], group["x"], pickle.loads(pickle.dumps(group["x"]))]
    attrs, tops = group.attrs, [group["/top"], group[group.attrs["ref"]], xs[0].file["top"]]
    for name, there, value in ("a", "in", 1), ("b", "other", 2):
        link(name, there)
        for x in xs:
            assert (x[...].tolist(), x.shape, x.name) == ([value] * value, (value,), f"/{there}/x")
            assert x.file.filename.endswith(f"{name}.h5") and x.parent.attrs["n"] == value
        assert (list(group), attrs["n"], name in group) == ([name, "x"], value, True)
        assert [top[()] for top in (*tops, once_plain[attrs["ref"]])] == [value] * 4
    oracle.write(tmp_path / "main.h5", x=[3])
    assert xs[0][...].tolist() == [3]
    with pytest.raises(KeyError):
        xs[2][...]


def test_a_failed_listing_is_raised(tmp_path, daemon, settle):
    path = oracle.write(tmp_path / "a.h5", x=1, soft=h5py.SoftLink("/x"), lost=h5py.SoftLink("/no"))
    settle(path)
    file = h5cclient.File(path)
    assert file["soft"][()] == 1 and file.get("lost") is None
    daemon.kill()
    for ask in (lambda: file.get("soft", getlink=True), lambda: "lost" in file,
                lambda: "lost" in file.keys(), lambda: file.get("lost", getlink=True)):
        with pytest.raises(ConnectionRefusedError):
            ask()


def test_a_link_to_a_busy_or_damaged_file_is_not_taken_for_a_missing_name(tmp_path):
    path = oracle.write(tmp_path / "a.h5", out=h5py.ExternalLink("b.h5", "/"),
                        loop=h5py.ExternalLink("a.h5", "/loop"))
    file = h5cclient.File(path)
    assert file.get("loop") is None and "loop" in file and "out/x" not in file
    with h5py.File(tmp_path / "b.h5", "w") as writer:
        writer["x"] = np.arange(1000)
        writer.flush()
        with pytest.raises(BlockingIOError):
            "out/x" in file
    os.truncate(tmp_path / "b.h5", 2000)
    for ask in lambda: "out/x" in file, lambda: file.get("out/x"):
        with pytest.raises(OSError, match="b.h5"):
            ask()


def test_a_half_float_in_a_field_is_exact(tmp_path):
    path = oracle.write(tmp_path / "a.h5", t=np.array([(1,), (-2,), (np.nan,)], [("h", "f2")]))
    for code in "<i8", ">i8":
        assert h5cclient.File(path)["t"].astype([("h", code)])["h"][:2].tolist() == [1, -2]


def test_a_signal_handler_may_read_during_a_batch(path):
    script = """if True:
        import signal, sys, h5cclient
        path, n_handled = sys.argv[1], 0
        def read(*_):
            global n_handled
            h5cclient.read_many([(path, "inner")] * 50, return_exceptions=True)
            n_handled += 1
            signal.setitimer(signal.ITIMER_REAL, 0.002)
        signal.signal(signal.SIGALRM, read)
        read()
        names = [f"no {n}" for n in range(20000)]
        for _ in range(3):
            errors = h5cclient.read_many([(path, name) for name in names], return_exceptions=True)
            assert all(f"data.h5: {name}:" in str(error) for name, error in zip(names, errors))
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        assert n_handled > 1"""
    assert package.start("-c", script, path).wait() == 0


def test_a_missing_source_is_an_oserror_unless_it_is_to_be_filled(path):
    for key in 0, 1, 2, [2]:
        with pytest.raises(OSError, match="source"):
            h5cclient.File(path)["holes"][key]
    with pytest.raises(IndexError):
        h5cclient.File(path)["holes"][3]
    assert (h5cclient.File(path, fill_missing=True)["holes"][...] == -1).all()
    assert (h5cclient.read_many([(path, "holes")], fill_missing=True)[0] == -1).all()


def test_the_frames_of_a_running_scan(tmp_path):
    layout = h5py.VirtualLayout((10, 2), "i8")
    layout[...] = h5py.VirtualSource(".", "scan", (10, 2))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("scan", data=np.arange(8).reshape(4, 2), maxshape=(None, 2))
        file.create_virtual_dataset("frames", layout)
    frames, seen = h5cclient.File(tmp_path / "a.h5")["frames"], []
    assert frames[1].tolist() == [2, 3] and frames[[3, 0], 1].tolist() == [7, 1]
    with pytest.raises(OSError, match="source"):
        for frame in frames:
            seen.append(frame[0])
    assert seen == [0, 2, 4, 6]


def test_a_batch_keeps_its_order_and_its_failures_apart(path):
    requests = [(path, "rows", (1, 2)), (path, "no"), (path, "rows", [1.5]), ("/no.h5", "x", None),
                (str(path), b"words"), (path, "rows", 9), (path, "rows", ([3, 0, 3], 0))]
    values = h5cclient.read_many(requests, return_exceptions=True)
    got = [type(value) if isinstance(value, Exception) else value.tolist() for value in values]
    assert got == [5, KeyError, TypeError, FileNotFoundError, [b"a", b"b"], IndexError, [9, 0, 9]]
    with pytest.raises(KeyError, match="data.h5: no"):
        h5cclient.read_many(requests)
    requests = [(path, "a\0b"), (path, "rows", slice(1.0, 2)), (path, "rows", (0, 1))]
    values = h5cclient.read_many(requests, return_exceptions=True)
    assert list(map(type, values)) == [ValueError, TypeError, np.float64]
    assert h5cclient.read_many([]) == []


def test_a_mapping(tmp_path, path):
    oracle.write(tmp_path / "m.h5", x=np.arange(12, dtype=">i4").reshape(4, 3))
    file = h5cclient.File(tmp_path / "m.h5")
    mapped = file["x"].map(slice(-3, 3))
    assert mapped.dtype == ">i4" and mapped.tolist() == [[3, 4, 5], [6, 7, 8]]
    assert not mapped.flags.writeable and "m.h5" in harness.read_proc("self", "maps")
    os.replace(oracle.write(tmp_path / "new.h5", x=1), tmp_path / "m.h5")
    assert not h5cclient.is_current(mapped[1:])
    del mapped
    assert "m.h5" not in harness.read_proc("self", "maps")

    file = h5cclient.File(path)
    assert h5cclient.is_current(file["rows"].map())
    with pytest.raises(OSError, match="chunked"):
        file["chunked"].map()
    with pytest.raises(TypeError):
        h5cclient.is_current(file["rows"][...])


def test_a_result_is_not_copied(unsanitized, path):
    def growth(read):
        with open("/proc/self/clear_refs", "w") as peak:
            peak.write("5")
        before = int(harness.process_status("self")["VmHWM"].split()[0])
        read()
        return (int(harness.process_status("self")["VmHWM"].split()[0]) - before) * 1024

    large, out = h5cclient.File(path)["large"], np.ones(8 * MIB, "f4")
    assert growth(lambda: large[...]) < 1.5 * 64 * MIB
    assert growth(lambda: large.read_direct(out)) < 16 * MIB


def test_nothing_leaks(path):
    def use():
        file = h5cclient.File(path)
        file["rows"][[1, 0], 1:], file["words"][...], file["rows"].map(), file["rows"].fillvalue
        list(file), "no" in file, file["rows"].read_direct(np.zeros((4, 3)))
        h5cclient.read_many([(path, "rows", 0), (path, "no")], return_exceptions=True)

    def allocated_after(n):
        for _ in range(n):
            use()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert -allocated_after(100) + allocated_after(500) < 500 * 16
    finally:
        tracemalloc.stop()


def test_a_waiting_read_lets_other_threads_run(path, daemon):
    rows, values = h5cclient.File(path)["words"], []
    daemon.process.send_signal(signal.SIGSTOP)
    reader = threading.Thread(target=lambda: values.append(rows[...].tolist()))
    reader.start()
    harness.wait_until(
        lambda: "poll" in harness.read_proc("self", f"task/{reader.native_id}/wchan"), "it waits"
    )
    assert not values
    daemon.process.send_signal(signal.SIGCONT)
    reader.join()
    assert values == [[b"a", b"b"]]


@pytest.mark.parametrize("read", ["words[...]", "h5cclient.read_many([(sys.argv[1], 'words')])"])
def test_ctrl_c_interrupts_a_read(path, daemon, read):
    script = f"""if True:
        import signal, sys, h5cclient
        signal.signal(signal.SIGINT, signal.default_int_handler)
        words = h5cclient.File(sys.argv[1])["words"]
        input("ready\\n")
        try:
            {read}
        except KeyboardInterrupt:
            input("interrupted\\n")
        print(words[0])"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with package.start("-c", script, path, **pipes) as child:
        assert child.stdout.readline() == "ready\n"
        daemon.process.send_signal(signal.SIGSTOP)
        print(file=child.stdin)
        harness.wait_until(lambda: "poll" in harness.read_proc(child.pid, "wchan"), "it waits")
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline() == "interrupted\n"
        daemon.process.send_signal(signal.SIGCONT)
        assert child.communicate("\n")[0] == "b'a'\n"


def test_prefetch_opens_files_ahead_of_their_reads(tmp_path, daemon, settle, monkeypatch):
    paths = [oracle.write(tmp_path / f"{n}.h5", x=n, y=-n) for n in range(6)]
    settle(tmp_path)
    monkeypatch.chdir(tmp_path)
    h5cclient.File(paths[0])  # connects
    daemon.process.send_signal(signal.SIGSTOP)
    h5cclient.prefetch(paths[1])
    h5cclient.prefetch(iter(["2.h5", b"missing.h5", bytes(paths[3])]), "x")
    h5cclient.prefetch(paths[4:], [b"y", None])
    h5cclient.prefetch([])
    daemon.process.send_signal(signal.SIGCONT)
    harness.wait_until(lambda: daemon.stats()["file_misses"] == len(paths), "all are open")
    assert [h5cclient.File(path)["y"][()] for path in paths] == [0, -1, -2, -3, -4, -5]
    assert daemon.stats()["file_misses"] == len(paths)
    for error, *arguments in (ValueError, paths, ["x"]), (ValueError, "a\0"), (TypeError, [1]):
        with pytest.raises(error):
            h5cclient.prefetch(*arguments)


def second(dataset):
    return dataset[1]


def test_objects_survive_fork(unsanitized, path):
    words = h5cclient.File(path)["words"]
    assert words[0] == b"a"
    children = [harness.Child(lambda: [words[1] for _ in range(50)]) for _ in range(3)]
    assert [words[0] for _ in range(50)] == [b"a"] * 50
    assert [child.result() for child in children] == [[b"b"] * 50] * 3
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(second, [words, words.asstr()]) == [b"b", "b"]


def test_a_pickle_finds_the_daemon_of_where_it_lands(path, start_daemon, monkeypatch):
    monkeypatch.chdir(path.parent)
    file = h5cclient.File(path.name, fill_missing=True)
    pickled = pickle.dumps([file, file["large"], file["holes"]])
    assert len(pickled) < 1000
    elsewhere = start_daemon()
    monkeypatch.setenv("H5C_SOCKET", elsewhere.socket)
    script = """if True:
        import pickle, sys
        file, large, holes = pickle.load(sys.stdin.buffer)
        assert (file["rows"][1, 1], large[5], holes[0, 0]) == (4, 1, -1)"""
    with package.start("-c", script, stdin=subprocess.PIPE, cwd="/") as child:
        child.communicate(pickled)
    assert child.returncode == 0 and elsewhere.stats()["reads"] == 3
