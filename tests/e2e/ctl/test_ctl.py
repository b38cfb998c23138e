"""h5cctl: its command line, its selections against NumPy's, and what it writes."""

import ast
import io
import json
import os
import random
import re
import resource
import shutil
import stat
import subprocess
import threading
from decimal import Decimal

import h5py
import numpy as np
import pytest

from support import harness, oracle
from support.harness import ctl

CUBE = np.arange(4 * 5 * 6, dtype="<i4").reshape(4, 5, 6)
NUMBER_TYPES = [order + code for code in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()
                for order in "<>"]


def extremes(dtype):
    limits = (np.finfo if np.dtype(dtype).kind == "f" else np.iinfo)(dtype)
    return np.array([limits.min, 0, 1, limits.max], dtype)


def hard_floats(dtype):
    """Every power of two, where rounding is lopsided, and values of every magnitude."""
    limits = np.finfo(dtype)
    exponents = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    powers = np.ldexp(np.ones(len(exponents), dtype), exponents)
    rng = np.random.default_rng(0)
    others = [-powers * rng.random(len(powers), dtype) for _ in range(20)]
    short = rng.integers(1, 1000, 20_000) * 10.0 ** rng.integers(-25, 25, 20_000)
    return np.concatenate([powers, *others, short.astype(dtype), [limits.max]])


FLOATS = {
    "half": np.arange(1 << 16, dtype="u2").view("f2"),
    "single": hard_floats("f4"),
    "double": hard_floats("f8"),
}
LONG_DOUBLES = np.array([np.longdouble(1) / 3, np.longdouble("0.1"), np.finfo("g").max])


@pytest.fixture(scope="module")
def sample(tmp_path_factory, settle):
    path = oracle.write(
        tmp_path_factory.mktemp("ctl") / "données 測定.h5",
        cube=CUBE, scalar=2.5, empty=np.zeros((3, 0)), null=h5py.Empty("f8"),
        large=np.arange(100_000.0), long_double=LONG_DOUBLES,
        special=[0.1, -0.0, 100.0, 1e300, np.inf, -np.inf, np.nan],
        **FLOATS, **{code: extremes(code) for code in NUMBER_TYPES},
    )
    settle(path)
    return path


def read_npy(daemon, *arguments):
    return np.load(io.BytesIO(daemon.ctl("read", *arguments, "--npy", "-", text=False).stdout))


def read_words(daemon, *arguments):
    return re.findall(r"[^][,\s]+", daemon.ctl("read", *arguments).stdout)


def assert_fails(result, code, *named):
    assert result.returncode == code, result.stderr
    assert not result.stdout
    for text in named:
        assert str(text) in result.stderr


def test_help_and_version(no_socket_named, run_dir):
    for command in "ping", "stats", "top", "files", "warm", "evict", "run", "ls", "read", "stop":
        assert re.search(rf"^ +{command} +\w", ctl("--help").stdout, re.MULTILINE)
        text = ctl(command, "--help").stdout
        assert text.startswith(f"Usage: h5cctl {command} ") and "--socket" in text
        assert ctl(command, "--version").stdout == ctl("--version").stdout
    assert re.fullmatch(r"h5cctl \d+\.\d+\.\d+\n.*h5cached --version.*\n", ctl("--version").stdout)
    assert not list(run_dir.glob("**/*.sock"))


@pytest.mark.parametrize("words", [
    [], ["frobnicate"], ["--frobnicate"], ["ping", "extra"], ["ping", "--json"], ["--socket"],
    ["ping", "--socket="], ["read"], ["read", "file"], ["read", "file", "name", "1", "2"],
    ["read", "file", "name", "--npy"], ["read", "file", "name", "--npy="],
    ["ls"], ["ls", "file", "name", "extra"], ["read", "file", "name", "--attribute="],
    *(["read", "file", "name", f"--fields={names}"] for names in ("", "a,,b", "a,a")),
    ["stats", "--json", "--prometheus"], ["stats", "--output="], ["files", "--sort=size"],
    ["top", "-n0"], ["top", "-dnan"], ["top", "--interval="], ["warm"], ["warm", "-j0", "file"],
    ["evict"], ["evict", ""], ["evict", "--all", "file"], ["run"], ["run", "--workers=1", "--"],
    ["run", "--workers", "1", "true"], ["run", "--priv", "--", "true"],
    ["run", "--socket=s", "--", "true"],
])
def test_wrong_usage(words):
    assert_fails(ctl(*words, check=False), 2, "--help")


def test_socket_before_or_after_the_command(daemon):
    for words in ["--socket", daemon.socket, "ping"], ["ping", f"--socket={daemon.socket}"]:
        assert f"pid {daemon.pid}, at {daemon.socket}" in ctl(*words).stdout


@pytest.mark.parametrize("command", ["ping", "stats", "stop", "files", "top", "evict --all"])
def test_never_starts_a_daemon(command, no_socket_named, run_dir):
    assert_fails(ctl(*command.split(), check=False), 1, "daemon")
    assert not list(run_dir.glob("**/*.sock"))


def test_read_starts_a_daemon(sample, no_socket_named):
    assert ctl("read", sample, "scalar").stdout == "2.5\n"
    assert ctl("ping").stdout.startswith("h5cached ")


def test_stop_returns_once_the_daemon_has_gone(daemon, sample):
    daemon.ctl("read", sample, "scalar")
    daemon.ctl("stop")
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (AttributeError, OSError):  # then it sees the socket close, a moment before the end
        daemon.process.wait(1)
    assert daemon.process.poll() == 0
    assert not os.path.exists(daemon.socket)


def test_stats_table_shows_what_the_json_does(daemon, sample):
    for _ in range(4):
        daemon.ctl("read", sample, "cube")
    figures = json.loads(daemon.ctl("stats", "--json").stdout)
    del figures["libhdf5_version"]
    lines = daemon.ctl("stats").stdout.splitlines()
    rows = [line for line in lines if line.startswith(" ")]
    table = dict(row.split(maxsplit=1) for row in rows)
    assert sorted(table) == sorted(figures) and len(rows) == len(figures)
    assert "Latency" in lines and "Other" not in lines
    assert len({len(row.split("  (")[0]) for row in rows}) == 1
    assert (figures["reads"], figures["hit_rate"]) == (4, 0.75)
    assert (table["reads"], table["hit_rate"]) == ("4", "75.0 %")
    assert re.fullmatch(r"\d+\.\d [KM]iB  \(\d+\.\d % of 1\.0 GiB\)", table["rss_bytes"])


@pytest.mark.parametrize("text", [
    "0:10:2,4,:", "-1", "-3:", "-1,-2,-3", "::-1", "...", "...,1", "1,...,::-2", "1,2,3,...", "2,",
    " 1 , 2 : 4 ", "+1", "-0", "3:1", "-99:99", "99:-99:-1", "::", f"{-10**30}:{10**30}:{10**30}",
    "()", "(1, 2)",
])
def test_selection_as_numpy_reads_it(daemon, sample, text):
    expected = eval(f"CUBE[{text}]")
    for spelling in text, f"[{text}]":
        oracle.assert_same(read_npy(daemon, sample, "cube", spelling), expected, spelling)


def test_random_selections(daemon, sample):
    rng = random.Random(0)

    def subscript(length):
        if rng.random() < 0.25:
            return str(rng.randrange(-length, length))
        bounds = [rng.choice(["", str(rng.randint(-length - 2, length + 2))]) for _ in range(2)]
        return ":".join([*bounds, rng.choice(["", "2", "3", "-1", "-2", "-7"])])

    for _ in range(150):
        parts = [subscript(length) for length in CUBE.shape]
        if rng.random() < 0.4:
            first = rng.randint(0, 3)
            parts[first:rng.randint(first, 3)] = ["..."]
        text = ",".join(parts)
        oracle.assert_same(read_npy(daemon, sample, "cube", text), eval(f"CUBE[{text}]"), text)


@pytest.mark.parametrize("text", [
    "x", "1.5", "1 2", ",", "1,,2", "::0", "1:2:3:4", "...,...", "[1", "1]", "-1x", "1:-", "[[1]]",
    "0," * 33,
])
def test_malformed_selection(text):
    assert_fails(ctl("read", "file", "name", text, check=False), 2, f"bad selection '{text}'")


@pytest.mark.parametrize("text, message", [
    ("4", "index 4 is out of range for axis 0, of length 4"),
    ("...,-7", "index -7 is out of range for axis 2, of length 6"),
    (f"0,{2**64 + 1}", "is out of range for axis 1, of length 5"),
    ("0,0,0,0", "too many indices"),
])
def test_selection_out_of_range(daemon, sample, text, message):
    assert_fails(daemon.ctl("read", sample, "cube", text, check=False), 1, sample, "cube", message)


def test_messages_escape_control_characters(daemon, sample):
    for words in [sample, "a\x1b[2J"], [sample, "cube", "\x1b[2J"], ["\x1b[2J", "cube"]:
        result = daemon.ctl("read", *words, check=False)
        assert result.returncode and "\\x1b[2J" in result.stderr and "\x1b" not in result.stderr


def test_text(daemon, sample):
    def text(*words):
        return daemon.ctl("read", sample, *words).stdout

    assert text("cube", "0,:2,3:") == "[[ 3,  4,  5],\n [ 9, 10, 11]]\n"
    assert ast.literal_eval(text("cube")) == CUBE.tolist()
    assert [text("cube", "1,2,3"), text("empty"), text("null")] == ["45\n", "[]\n", "null\n"]
    assert read_words(daemon, sample, "special") == "0.1 -0.0 100.0 1e+300 inf -inf nan".split()
    assert max(map(len, text("large").splitlines())) <= 100


def test_every_number_type(daemon, sample):
    for code in NUMBER_TYPES:
        expected = extremes(code).astype(code[1:])
        oracle.assert_same(read_npy(daemon, sample, code, "::-1"), expected[::-1], code)
        parsed = [expected.dtype.type(word) for word in read_words(daemon, sample, code)]
        oracle.assert_same(np.array(parsed), expected, code)


@pytest.mark.parametrize("name", FLOATS)
def test_floats_print_in_their_shortest_form(daemon, sample, name):
    words = read_words(daemon, sample, name)
    for word, value in zip(words, FLOATS[name], strict=True):
        if np.isnan(value):
            assert word == "nan"
        else:
            assert Decimal(word) == Decimal(np.format_float_scientific(value, unique=True))


def test_long_double(daemon, sample):
    words = read_words(daemon, sample, "long_double")
    assert words[1] == "0.1"
    assert [np.longdouble(word) for word in words] == list(LONG_DOUBLES)
    oracle.assert_same(read_npy(daemon, sample, "long_double"), LONG_DOUBLES)


def test_npy_of_odd_shapes(daemon, sample):
    oracle.assert_same(read_npy(daemon, sample, "scalar"), np.array(2.5))
    oracle.assert_same(read_npy(daemon, sample, "empty", "::-2"), np.zeros((2, 0)))
    assert_fails(daemon.ctl("read", sample, "null", "--npy", "-", check=False), 1, "null dataspace")


def test_npy_goes_through_links_and_keeps_the_mode(daemon, sample, tmp_path):
    link, target = tmp_path / "link.npy", tmp_path / "target.npy"
    link.symlink_to(target.name)
    daemon.ctl("read", sample, "scalar", "--npy", link, umask=0o027)
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    target.chmod(0o600)
    daemon.ctl("read", "--npy", link, sample, "cube", "-1")
    oracle.assert_same(np.load(target), CUBE[-1])
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o600
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_failure_leaves_the_old_output(daemon, sample, tmp_path):
    out = tmp_path / "out.npy"
    out.write_text("old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    assert_fails(daemon.ctl("read", sample, "missing", "--npy", out, check=False), 1, "missing")
    result = daemon.ctl("read", sample, "large", "--npy", out, check=False,
                        preexec_fn=limit_file_size)
    assert_fails(result, 1, out, "File too large")
    assert out.read_text() == "old" and list(tmp_path.iterdir()) == [out]


def test_never_overwrites_the_input(daemon, sample, tmp_path):
    path = tmp_path / "input.h5"
    shutil.copy(sample, path)
    (tmp_path / "soft").symlink_to(path)
    os.link(path, tmp_path / "hard")
    for out in path, tmp_path / "soft", tmp_path / "hard":
        result = daemon.ctl("read", path, "cube", "--npy", out, check=False)
        assert_fails(result, 1, "it is the file being read")
    assert path.read_bytes() == sample.read_bytes()


def test_a_full_disk_is_a_failure(daemon, sample):
    reads = [["read", sample, name, *npy] for name in ("scalar", "large")
             for npy in ([], ["--npy", "-"])]
    for words in ["ping"], ["stats"], ["stats", "--json"], ["--help"], *reads:
        with open("/dev/full", "w") as full:
            result = daemon.ctl(*words, check=False, capture_output=False, stdout=full,
                                stderr=subprocess.PIPE)
        assert_fails(result, 1, "standard output", "No space left on device")


def test_shape_and_data_come_from_one_version(daemon, tmp_path):
    versions = [np.full(length, length) for length in (3, 7)]
    files = [oracle.write(tmp_path / f"{len(values)}.h5", x=values) for values in versions]
    path, staged, done = tmp_path / "current.h5", tmp_path / "staged", threading.Event()
    path.symlink_to(files[1])

    def alternate():
        while not done.wait(0.001):
            staged.symlink_to(files[0])
            staged.replace(path)
            files.reverse()

    swapper = threading.Thread(target=alternate)
    swapper.start()
    try:
        results = [daemon.ctl("read", path, "x", "1:", check=False) for _ in range(100)]
    finally:
        done.set()
        swapper.join()
    assert all("keeps changing" in result.stderr for result in results if result.returncode)
    seen = {result.stdout for result in results if not result.returncode}
    assert seen and seen <= {f"{values[1:].tolist()}\n" for values in versions}


def test_links_nothing_heavy():
    assert not re.search("hdf5|libevent", subprocess.check_output(["ldd", harness.CTL], text=True))
