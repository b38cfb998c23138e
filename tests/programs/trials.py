"""Runs programs with h5cached and without, finds where they differ, and shrinks those that do."""

import collections
import contextlib
import itertools
import tempfile
from pathlib import Path
from typing import NamedTuple

from execution import Interpreter, Outcome, Run
from folders import Folders
from support import harness

SPARE_DESCRIPTORS = 4  # what h5cached may hold beyond libhdf5's, in all
MOST_PASSING_DESCRIPTORS = 12  # those that a step opens and closes again
REFUSALS_FOR_FLAGS = "flag values don't match", "NetCDF: HDF error", "can't open file"


class Difference(NamedTuple):
    kind: str
    where: str
    plain: str
    cached: str


# The one case in which the program goes on with h5cached, and fails without. It ends a comparison.
LENIENCE = Difference("libhdf5 refuses other locking flags, and the patch does not", "", "", "")


class Trial(NamedTuple):
    plain: Run
    cached: Run
    limit: int
    difference: Difference


def brief(outcome):
    is_verdict = outcome.text.strip("'").isalpha()
    return f"{outcome.verb} {outcome.text if outcome.verb != 'gives' or is_verdict else 'values'}"


def keeps_a_lock(step, expected, got):
    """libhdf5 and netCDF-C drop the program's fcntl lock in passing, at opens that we spare."""
    return step.name == "probe_fcntl" and (expected.text, got.text) == ("'free'", "'locked'")


def overlooks_locking_flags(plain, index, expected, got):
    """libhdf5 refuses to open a file twice with different flags, if it has met both opens."""
    is_mixed = any(step.name.endswith("open") and step.arguments[-1] == "unlocked"
                   for at, step, _ in plain.outcomes if at <= index)
    is_such_a_refusal = any(words in expected.words for words in REFUSALS_FOR_FLAGS)
    return is_mixed and (is_such_a_refusal or expected.text == "'NoneType'") and got.verb == "gives"


def first_difference(interface, plain, cached):
    """A program that crashes without h5cached is compared up to there."""
    missing = None, None, Outcome("gives", "nothing")
    for (index, step, expected), (*_, got) in zip(
            plain.outcomes, itertools.chain(cached.outcomes, itertools.repeat(missing))):
        if expected.is_fatal:
            return None
        if expected[:2] != got[:2] and not keeps_a_lock(step, expected, got):
            if interface == "patch" and overlooks_locking_flags(plain, index, expected, got):
                return LENIENCE
            name = step.name.removeprefix("child's ")
            return Difference(f"{name} {brief(expected)}, but {brief(got)}",
                              f"step {index}, {step}", str(expected), str(got))
    for name in sorted({*plain.remains, *cached.remains}):
        expected, got = (run.remains.get(name, "no file") for run in (plain, cached))
        if expected != got:
            kind = "a file is emptied" if got.startswith("0 ") else "other bytes are left on disk"
            return Difference(kind, f"the file {name}", expected, got)
    return None


class Bench(contextlib.ExitStack):
    """A daemon, and an interpreter for each side with locking and without.

    With `is_control`, neither side uses h5cached, so any difference is the comparison's own.
    """

    def __init__(self, interface, home, models, is_control):
        super().__init__()
        self._interface, self._models = interface, models
        home = Path(self.enter_context(tempfile.TemporaryDirectory(dir=home)))
        self._folders = Folders(home, models)
        self._daemon = harness.Daemon(home / "socket", home / "daemon.log")
        self.callback(self._daemon.stop)
        self._daemon.wait_until_listening()
        self._interpreters = {}
        for is_cached, is_locking in itertools.product([False, True], repeat=2):
            daemon = self._daemon if is_cached and not is_control else None
            started = Interpreter(interface, daemon, is_locking)
            self._interpreters[is_cached, is_locking] = started
            self.callback(started.stop)

    def _run_plain(self, program, limit=None):
        return self._interpreters[False, program.is_locking].run(
            program, self._folders.make(program), self._models, limit)

    def _least_limit(self, program, plain):
        """The lowest descriptor limit that changes nothing for the plain program, or None."""
        lowest = plain.most_descriptors + 1
        return next((limit for limit in range(lowest, lowest + MOST_PASSING_DESCRIPTORS)
                     if self._run_plain(program, limit).comparable() == plain.comparable()), None)

    def _expect(self, program):
        plain = self._run_plain(program)
        return plain, program.is_limited and self._least_limit(program, plain)

    def _try(self, program, top, expected=None, is_counted=False):
        plain, limit = expected or self._expect(program)
        cached = self._interpreters[True, program.is_locking].run(
            program, top, self._models, limit and limit + SPARE_DESCRIPTORS, plain.decisions,
            is_counted and (lambda: self._daemon.stats()["reads"]))
        if limit is None:
            return Trial(plain, cached, limit,
                         Difference("the plain way disagrees with itself", "any limit", "", ""))
        return Trial(plain, cached, limit, first_difference(self._interface, plain, cached))

    def try_all(self, programs):
        """Only a sample of the warm ones has its reads counted, since each count runs h5cctl."""
        expected = collections.deque()

        def run_plain_first():
            """It fills the wait for the folders, and a time in a file then differs every time."""
            for program in programs:
                expected.append(self._expect(program))
                yield program

        for n, (program, top) in enumerate(self._folders.ready(run_plain_first(), self._daemon)):
            is_counted = program.is_warm and (n < 50 or n % 50 == 0)
            yield program, self._try(program, top, expected.popleft(), is_counted)

    def shrink(self, program):
        """Drops whatever the difference does not need. Returns the program and its trial."""
        tops = (top for _, top in self._folders.ready(itertools.repeat(program), self._daemon))
        trial = self._try(program, next(tops))

        def adopt(**changes):
            nonlocal program, trial
            smaller = program._replace(**changes)
            attempt = self._try(smaller, next(tops))
            if is_alike := attempt.difference and attempt.difference.kind == trial.difference.kind:
                program, trial = smaller, attempt
            return is_alike

        if not trial.difference or trial.difference.cached.startswith("hangs"):
            return program, trial
        if program.is_limited:
            adopt(is_limited=False)
        for width in 8, 3, 1, 1:
            for end in range(len(program.steps), 0, -width):
                adopt(steps=program.steps[:max(end - width, 0)] + program.steps[end:])
        if not program.is_locking:
            adopt(is_locking=True)
        return program, trial
