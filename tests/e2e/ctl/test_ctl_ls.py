"""h5cctl ls: what it shows, and that it ends on any graph of links."""

import json
import resource

import h5py
import numpy as np
import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scan.h5"


def listed(daemon, *words, **options):
    def refuse(constant):
        pytest.fail(f"{constant} is not JSON")

    text = daemon.ctl("ls", "--json", *words, **options).stdout
    items = json.loads(text, parse_constant=refuse)
    by_path = {item["path"]: item for item in items}
    assert len(by_path) == len(items)
    return by_path


def test_table_and_json(daemon, path):
    with h5py.File(path, "w") as file:
        file.attrs["title"] = "first light"
        data = file.create_dataset("entry/data", (4, 5, 6), "i4", chunks=(1, 5, 6),
                                   maxshape=(None, 5, 6), compression=4)
        data.attrs["units"] = "counts"
        file["latest"] = h5py.SoftLink("/entry")
    assert daemon.ctl("ls", "-r", path).stdout.splitlines() == [
        "/  group  2 links",
        '    @title = "first light"',
        "/entry  group  1 link",
        "/entry/data  dataset  (4, 5, 6)  int32",
        "    chunked (1, 5, 6); max shape (unlimited, 5, 6); filters deflate#1(4); direct",
        '    @units = "counts"',
        "/latest -> /entry  group  1 link  same as /entry",
    ]
    assert list(listed(daemon, path)) == ["/", "/entry", "/latest"]
    assert list(listed(daemon, path, "entry/")) == ["/entry", "/entry/data"]
    assert listed(daemon, path, "latest/data") == {"/latest/data": {
        "path": "/latest/data", "kind": "dataset", "type": "int32", "shape": [4, 5, 6],
        "max_shape": [None, 5, 6], "storage": "chunked", "chunks": [1, 5, 6], "direct": True,
        "filters": [{"id": 1, "name": "deflate", "parameters": [4]}],
        "attributes": [{"name": "units", "type": "utf8 string", "shape": [], "value": "counts"}],
    }}
    result = daemon.ctl("ls", "--json", path, "absent", check=False)
    assert (result.returncode, result.stdout) == (1, "") and "absent" in result.stderr


def test_other_kinds_and_why_a_dataset_is_served(daemon, path):
    with h5py.File(path, "w") as file:
        file.create_dataset("scaled", data=np.arange(9), scaleoffset=0)
        file["null"] = h5py.Empty(">f4")
        file["type"] = np.dtype([("n", "u1", (2,)), ("s", "S3"), ("v", h5py.vlen_dtype("i2"))])
    items = listed(daemon, path)
    assert not items["/scaled"]["direct"]
    assert f"served: {items['/scaled']['served_because']}\n" in daemon.ctl("ls", path).stdout
    assert (items["/null"]["shape"], items["/null"]["type"]) == (None, "float32be")
    assert items["/type"]["kind"] == "datatype"
    assert items["/type"]["type"] == "{n: array (2) of uint8, s: string[3], v: sequence of int16}"


def test_attribute_values(daemon, path):
    with h5py.File(path, "w") as file:
        grid = file.create_dataset("grid", (4, 4), "i1")
        cases = {
            "floats": ([0.1, np.nan, np.inf, -np.inf], [0.1, "NaN", "Infinity", "-Infinity"]),
            "unsigned": (np.array([1, 2**64 - 1], "u8"), [1, str(2**64 - 1)]),
            "signed": (-2**63, -2**63),
            "flags": ([[True], [False]], [[True], [False]]),
            "complex": (1 - 2j, {"r": 1, "i": -2}),
            "opaque": (np.void(b"\x00\xff"), "0x00ff"),
            "latin": (np.bytes_(b"\xb5m"), r"\xb5m"),
            "null": (h5py.Empty("i4"), None),
            "region": (grid.regionref[1:3, :], {"path": "/grid", "blocks": [[[1, 0], [2, 3]]]}),
            "long": (np.arange(5000), list(range(5000))),
            "long text": ("測" * 1000, "測" * 1000),
        }
        file.attrs.update({name: stored for name, (stored, _) in cases.items()})
    values = {each["name"]: each["value"] for each in listed(daemon, path)["/"]["attributes"]}
    assert values == {name: shown for name, (_, shown) in cases.items()}
    lines = daemon.ctl("ls", path).stdout.splitlines()
    assert f"    @long = {str(list(range(99)))[:80]}..." in lines
    assert f'    @"long text" = "{"測" * 26}...' in lines


def test_cycles_end_and_broken_links_are_shown(daemon, path):
    with h5py.File(path.with_name("other.h5"), "w") as file:
        file["back"] = h5py.ExternalLink(path.name, "/")
        file["x"] = 1
    with h5py.File(path, "w") as file:
        file["a soft"] = h5py.SoftLink("/group")
        file["dangling"] = h5py.SoftLink("/nowhere")
        file["gone"] = h5py.ExternalLink("gone.h5", "/")
        file["group/root"] = file["/"]
        file["group/up"] = h5py.SoftLink("/group")
        file["loop"] = h5py.SoftLink("/loop")
        file["other"] = h5py.ExternalLink("other.h5", "/")
        file["twin"] = file["group"]
    items = listed(daemon, "-r", path)
    assert {name: item.get("same_as") for name, item in items.items() if "error" not in item} == {
        "/": None, "/a soft": None, "/group": None, "/group/root": "/", "/group/up": "/group",
        "/other": None, "/other/back": "/", "/other/x": None, "/twin": "/group",
    }
    assert "nowhere" in items["/dangling"]["error"] and "gone.h5" in items["/gone"]["error"]
    assert items["/loop"]["error"] and items["/loop"]["target"] == "/loop"
    assert (items["/other"]["link"], items["/other"]["target_file"]) == ("external", "other.h5")
    assert "/group/root/twin" in listed(daemon, "-r", path, "group")
    assert "/gone -> gone.h5:/\n    error: " in daemon.ctl("ls", path).stdout


def test_a_chain_of_soft_links_is_followed_to_its_end(daemon, path):
    with h5py.File(path, "w") as file:
        for number in range(40):
            file.create_group(str(number))["next"] = h5py.SoftLink(f"/{number + 1}")
        file["40"] = 1
    assert listed(daemon, "-r", path, "0")["/0" + "/next" * 40]["kind"] == "dataset"


def test_any_name_stays_text(daemon, path):
    names = ["two words", "line\nbreak", "\x1b[2J", "測定", '"\\', "\u202eabc", "\x9b"]
    with h5py.File(path, "w") as file:
        for name in *names, b"bad\xff":
            h5py.Group(h5py.h5g.create(file.id, name if name == b"bad\xff" else name.encode()))
        file.attrs.update(dict.fromkeys(names, 1))
    items = listed(daemon, path)
    assert set(items) == {"/", r"/bad\xff", *(f"/{name}" for name in names)}
    assert all(item["kind"] == "group" for item in items.values())
    assert items[r"/bad\xff"]["path_bytes"] == "0x" + b"/bad\xff".hex()
    assert {each["name"] for each in items["/"]["attributes"]} == set(names)
    lines = daemon.ctl("ls", path).stdout.split("\n")[:-1]
    assert len(lines) == len(items) + len(names) and all(map(str.isprintable, lines))


def test_deep_and_wide(daemon, path):
    with h5py.File(path, "w", libver="latest") as file:
        group = file
        for _ in range(300):
            group = group.create_group("d")
        wide = file.create_group("wide")
        for number in range(4200):
            wide[f"{number:04}"] = group

    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (128 << 10, 128 << 10))

    assert list(listed(daemon, "-r", path, preexec_fn=limit_stack)) == [
        "/", *("/d" * depth for depth in range(1, 301)),
        "/wide", *(f"/wide/{number:04}" for number in range(4200)),
    ]
