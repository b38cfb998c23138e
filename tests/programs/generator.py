"""Makes the program of a seed. A step names a method of a driver, or of outside.Outside."""

import os
import random
from typing import NamedTuple

TOP = "$TOP"  # stands for the program's folder

ORDINARY = ["plain", "chunked", "packed", "texts", "fixed", "group/inner", "unfilled", "frames"]
NETCDF = ["plain", "chunked", "packed", "texts", "square", "lat", "group/inner"]
NOT_FOR_XARRAY = "unfilled", "frames", "lat"  # the last is an index, which it reads at the open
DATASETS = {
    "n.nc": NETCDF, "m.nc": NETCDF,
    "master.h5": ["virtual", "virtual", "mosaic", "plain"],
    "links.h5": ["outside", "outside", "group/inner", "square", "soft", "plain"],
    "scales.h5": ["flags", "counts", "plain"],
}
LEADS_TO = {"master.h5": ["a.h5", "b.h5", "sub/a.h5"], "links.h5": ["a.h5", "sub/a.h5", "n.nc"]}
# A file is opened as often as it is named.
SCENES = [
    ["a.h5", "b.h5", "c.h5"], ["a.h5", "b.h5", "c.h5", "sub/a.h5"], ["a.h5", "new.h5", "n.nc"],
    ["n.nc", "m.nc"], ["n.nc", "m.nc", "c.h5"], ["n.nc", "b.h5", "scales.h5"],
    ["master.h5", "master.h5", "a.h5", "c.h5"], ["links.h5", "links.h5", "a.h5", "m.nc"],
]
REPLACEMENTS = ["spare.h5"] * 4 + ["m.nc", "short.h5", "cut.h5", "empty.h5"]
SELECTIONS = ["all", "all", "first half", "second half", "alternate rows", "last row"]

# What a driver can do besides the usual, by step.
WAYS = {
    "patch": {
        "open": ["unlocked", "subclass", "pathlib"],
        "lookup": ["get", "low level"],
        "read": ["direct", "converted", "blocks", "listed", "array", "resized", "low level"],
        "close": ["low level", "through file"],
    },
    "connector": {
        "open": ["unlocked", "strong", "semi", "link cache"],
        "lookup": ["object", "object", "by address"],
        "read": ["converted", "seeded", "seeded"],
        "close": ["reference count", "through file"],
    },
    "xarray": {
        "open": ["cached", "dask", "raw", "mode r", "tree", "group"],
        "lookup": ["copied", "pickled"],
        "read": ["computed", "listed"],
        "close": ["with"],
    },
}

USUAL = {"open": 8, "lookup": 12, "read": 26, "describe": 5, "attributes": 5, "identify": 2,
         "close": 7, "drop": 4, "probe_flock": 4}
# A fetch opens, reads and closes. xarray's is slow. The connector's is its surest cached read,
# since a file that it has once handed to libhdf5 stays there.
FETCHES = {"patch": 12, "connector": 28, "xarray": 5}
# A program takes a few themes. With all at once, few of its files would stay cached.
THEMES = {
    "own writes": {"open_to_write": 7, "write": 8, "write_through_link": 4},
    "second library": {"netcdf_open": 7, "write": 6},
    "other writers": {"other_writes": 6, "other_holds": 1, "other_lets_go": 1},
    "names": {"rename": 4, "replace": 4, "delete": 2, "repoint": 1, "chdir": 2, "move_folder": 1,
              "read_across_change": 4},
    "metadata": {"chmod": 5, "touch": 2, "set_xattr": 1, "hard_link": 2},
    "fcntl": {"lock": 5, "probe_fcntl": 10},
    "forks": {"fork": 4},
    "descriptors": {"hoard": 4, "identify": 5},
}


class Step(NamedTuple):
    name: str
    arguments: tuple

    def __str__(self):
        return f"{self.name}({', '.join(map(repr, self.arguments))})"


class Program(NamedTuple):
    seed: int
    files: list
    steps: list
    is_locking: bool
    is_warm: bool
    is_limited: bool


class Kept(NamedTuple):
    """What the generator expects a variable to hold. It is a guess, since steps can fail."""
    variable: str
    kind: str
    file: str
    is_writable: bool


class Generator:
    """Each method that has a weight adds a step or a few, if the program has what they need."""

    def __init__(self, interface, seed):
        self.interface, self.seed = interface, seed
        self.random = random.Random(f"{interface} {seed}")
        self.pick = self.random.choice
        self.scene = list(self.pick(SCENES))
        reached = [other for name in self.scene for other in LEADS_TO.get(name, ())]
        self.files = sorted({*self.scene, *reached})
        self.steps, self.kept, self.closed, self.folder = [], [], [], "."
        self.origins = {}  # of the names that steps have made
        self.disturbed, self.recreated = set(), set()

    def program(self):
        themes = self.random.sample(list(THEMES), self.pick([1, 2, 2, 3]))
        usual = {**USUAL, "fetch": FETCHES[self.interface]}
        weights, is_warm = dict(usual), self.chance(0.85)
        for theme in themes:
            weights.update(THEMES[theme])
        if self.interface == "connector" and self.chance(0.3):
            weights.update(restart=5, survey=2)
            if not is_warm:  # while the daemon knows none of the files
                self.survey()
        length = self.random.randint(15, 40)
        calm = self.random.randint(0, length // 2)
        while len(self.steps) < length:
            among = usual if len(self.steps) < calm else weights
            getattr(self, self.random.choices(list(among), list(among.values()))[0])()
        return Program(self.seed, self.files, self.steps, is_locking=self.chance(0.65),
                       is_warm=is_warm, is_limited="descriptors" in themes)

    def chance(self, share):
        return self.random.random() < share

    def add(self, name, *arguments):
        self.steps.append(Step(name, arguments))

    def way(self, step, share=0.25):
        return [self.pick(WAYS[self.interface][step])] if self.chance(share) else []

    def keep(self, kind, file, is_writable=False, may_fail=False):
        """Names a variable. Later steps mostly pass over one that may well be unset."""
        kept = Kept(f"{kind[0]}{len(self.steps)}", kind, file, is_writable)
        (self.closed if may_fail else self.kept).append(kept)
        return kept.variable

    def is_read(self, name):
        return any(each.file == name and not each.is_writable for each in self.kept)

    def some(self, *kinds, closed_share=0.05):
        among = self.closed if self.chance(closed_share) else self.kept
        fitting = [each for each in among if each.kind in kinds]
        return self.pick(fitting[-4:]) if fitting else None

    def file_to_read(self):
        """Mostly one that is neither open nor changed, since those are left to libhdf5."""
        avoided = self.disturbed | {each.file for each in self.kept}
        if self.chance(0.12):
            return self.pick(self.scene)
        return self.pick([name for name in self.scene if name not in avoided] or [None])

    def file_in_use(self):
        """Or one that was, or that such a file leads to. At times, any."""
        used = [each.file for each in self.kept + self.closed[-1:]]
        if not used or self.chance(0.15):
            return self.pick(self.files)
        name = self.pick(used)
        return self.pick([name, *LEADS_TO.get(self.origins.get(name, name), ())])

    def file_to_disturb(self):
        self.disturbed.add(name := self.file_in_use())
        return name

    def dataset_in(self, file):
        names = DATASETS.get(self.origins.get(file, file), ORDINARY)
        if file in self.recreated and self.chance(0.8):
            return "plain"
        if self.interface == "xarray":
            names = [name for name in names if name not in NOT_FOR_XARRAY]
        return self.pick(["absent", "added"] if self.chance(0.03) else names)

    def spell(self, name):
        if self.chance(0.3):
            symbolic = f"sub/to-{name}" if name in self.files and "/" not in name else name
            name = self.pick([f"./{name}", f"sub/../{name}", f"here/{name}", symbolic])
        if self.chance(0.3):
            return f"{TOP}/{name}"
        return name if self.folder == "." or self.chance(0.2) else f"../{name}"

    def another_name(self, name):
        other = f"{self.pick(['', '', 'sub/'])}{len(self.steps)}{os.path.splitext(name)[1]}"
        self.origins[other] = self.origins.get(name, name)
        self.scene.append(other)
        self.disturbed.add(other)
        return other

    def number(self):
        """A value that is in no file yet."""
        return 20000 + 100 * len(self.steps)

    def open(self):
        if name := self.file_to_read():
            self.add("open", self.keep("file", name), self.spell(name), "r",
                     *self.way("open", 0.15))
            if self.chance(0.6):
                self.lookup(self.kept[-1])

    def lookup(self, parent=None):
        if parent := parent or self.some("file", "file", "group"):
            kind, name = "dataset", "inner"
            if parent.kind == "file":
                name = self.dataset_in(parent.file)
                if name == "group/inner" and self.interface != "xarray" and self.chance(0.5):
                    kind, name = "group", "group"
            if self.interface == "xarray" and name == "group/inner":
                name = "plain"
            may_fail = parent in self.closed or name in ("absent", "added")
            self.add("lookup", self.keep(kind, parent.file, parent.is_writable, may_fail),
                     parent.variable, name, *self.way("lookup", 0.15))

    def read(self):
        if dataset := self.some("dataset"):
            self.add("read", dataset.variable, self.pick(SELECTIONS), *self.way("read"))

    def fetch(self):
        if name := self.file_to_read():
            self.add("fetch", self.spell(name), self.dataset_in(name), self.pick(SELECTIONS))

    def inspect(self, step):
        if kept := self.some("file", "group", "dataset", closed_share=0.2):
            self.add(step, kept.variable)

    def describe(self):
        self.inspect("describe")

    def attributes(self):
        self.inspect("attributes")

    def identify(self):
        self.inspect("identify")

    def close(self):
        kinds = ["file", "netcdf"] + ["group", "dataset"] * self.chance(0.4)
        if kept := self.some(*kinds):
            self.add("netcdf_close" if kept.kind == "netcdf" else "close", kept.variable,
                     *([] if kept.kind == "netcdf" else self.way("close")))
            # h5py closes a file and its objects together. Elsewhere they outlive each other.
            ends_all = kept.kind != "netcdf" and (
                self.interface == "patch" or kept.kind == "file" and self.chance(0.6))
            ended = [each for each in self.kept if each == kept or
                     ends_all and each.file == kept.file and each.kind != "netcdf"]
            self.closed += ended
            self.kept = [each for each in self.kept if each not in ended]

    def drop(self):
        if kept := self.some("file", "group", "dataset", closed_share=0):
            self.add("drop", kept.variable)
            self.kept.remove(kept)

    def hoard(self):
        name = self.pick(self.scene)
        self.add("hoard", f"h{len(self.steps)}", self.spell(name), self.dataset_in(name),
                 self.pick(["files", "objects"]))

    def restart(self):
        self.add("restart")
        self.kept, self.closed = [], []

    def survey(self):
        """The same read of each file, as by a library that ends each with H5close."""
        name = self.pick([self.dataset_in(self.scene[0]), "frames"])
        for file in self.scene[:3]:
            self.restart()
            self.add("fetch", self.spell(file), name, "all")

    def fork(self):
        self.add("fork", self.random.randint(2, 8))

    def chdir(self):
        self.folder = "sub" if self.folder == "." else "."
        self.add("chdir", f"{TOP}/{self.folder}")

    def lock(self):
        self.add("lock", f"{TOP}/{self.file_in_use()}")

    def file_to_write(self, mode, among=()):
        name = self.pick(among or self.scene) if among or self.chance(0.4) else self.file_in_use()
        if not self.is_read(name):
            self.disturbed.add(name)
            self.recreated.update([name] * (mode == "w"))
        return name

    def open_to_write(self):
        mode = self.pick("wa" if self.interface == "xarray" else ["w", "r+", "r+", "a"])
        name = self.file_to_write(mode)
        if self.interface != "xarray":
            self.add("open", self.keep("file", name, True, may_fail=self.is_read(name)),
                     self.spell(name), mode)
            return
        source = self.some("file") if self.chance(0.6) else None
        name = self.another_name(source.file) if source and self.chance(0.2) else name
        self.add("save", source and source.variable, self.spell(name), mode, self.number())

    def netcdf_open(self):
        mode = self.pick(["r", "w", "r+", "a"])
        own = [name for name in self.scene if name.endswith(".nc")]
        if mode in ("r+", "a") and self.chance(0.85):  # netCDF appends only to its own files
            mode = mode if own else "w"
            name = self.file_to_write(mode, own)
        else:
            name = self.file_in_use() if mode == "r" else self.file_to_write(mode)
        variable = self.keep("netcdf", name, mode != "r", mode != "r" and self.is_read(name))
        self.add("netcdf_open", variable, self.spell(name), mode)

    def write(self):
        if writers := [each for each in self.kept if each.is_writable]:
            kept = self.pick(writers[-3:])
            variable = kept.variable
            if kept.kind == "file" and self.chance(0.6):
                self.lookup(kept)
                variable = self.steps[-1].arguments[0]
            self.add("netcdf_write" if kept.kind == "netcdf" else "write", variable,
                     self.number(), self.pick(["flushed", "unflushed"]))
            if self.chance(0.4):
                self.add("fetch", self.spell(kept.file), "plain", "all")

    def write_through_link(self):
        if "links.h5" in self.scene and self.interface != "xarray":
            file = self.keep("file", "links.h5", True, may_fail=self.is_read("links.h5"))
            self.add("open", file, self.spell("links.h5"), "r+")
            self.add("lookup", dataset := self.keep("dataset", "a.h5", True), file, "outside")
            self.add("write", dataset, self.number(), self.pick(["flushed", "unflushed"]))
            self.add("fetch", self.spell("a.h5"), "plain", "all")

    def other_writes(self):
        mode = self.pick(["w", "r+", "a"])
        self.add("other_writes", self.file_to_write(mode), mode, self.number())

    def other_holds(self):
        self.add("other_holds", self.file_to_write("r+"), self.number())

    def other_lets_go(self):
        if any(step.name == "other_holds" for step in self.steps):
            self.add("other_lets_go")

    def read_across_change(self):
        """The halves of a virtual dataset come from two files, each opened at its first use."""
        if dataset := self.some("dataset", closed_share=0):
            self.add("read", dataset.variable, "first half")
            name = self.pick([dataset.file, *LEADS_TO.get(dataset.file, ())])
            self.disturbed.add(name)
            self.pick([self.rename, self.replace, self.delete])(name)
            self.add("read", dataset.variable, self.pick(["all", "second half"]), *self.way("read"))

    def rename(self, name=None):
        name = name or self.file_to_disturb()
        self.add("rename", name,
                 self.pick(self.files) if self.chance(0.25) else self.another_name(name))

    def hard_link(self):
        name = self.file_to_disturb()
        self.add("hard_link", name, self.another_name(name))

    def replace(self, name=None):
        self.add("replace", name or self.file_to_disturb(), self.pick(REPLACEMENTS))

    def repoint(self):
        self.add("repoint", f"sub/to-{os.path.basename(self.file_to_disturb())}",
                 f"../{self.pick(self.files)}")

    def move_folder(self):
        self.add("move_folder")

    def chmod(self):
        self.add("chmod", self.file_to_disturb(), self.pick(["000", "444", "664", "664"]))

    def delete(self, name=None):
        self.add("delete", name or self.file_to_disturb())

    def touch(self):
        self.add("touch", self.file_to_disturb())

    def set_xattr(self):
        self.add("set_xattr", self.file_to_disturb())

    def probe_flock(self):
        self.add("probe_flock", self.file_in_use())

    def probe_fcntl(self):
        if locks := [step for step in self.steps if step.name == "lock"]:
            self.add("probe_fcntl", self.pick(locks).arguments[0].removeprefix(f"{TOP}/"))


def generate(interface, seed):
    return Generator(interface, seed).program()
