"""Takes one program through an interpreter, and notes the outcome of each step."""

import os
import signal
import subprocess
import sys
from multiprocessing import Pipe
from pathlib import Path
from typing import NamedTuple

import programs
from folders import take_remains
from generator import Step
from interpreter import outcome_of
from outside import Outside
from support import harness

READS = "read", "fetch"
STEPS_OF_CHILDREN = *READS, "lookup", "describe", "attributes", "identify", "close", "drop"


class Outcome(NamedTuple):
    verb: str  # gives, raises, ends or hangs
    text: str
    words: str = ""  # of an error, which are shown and not compared

    @property
    def is_fatal(self):
        return self.verb in ("ends", "hangs")

    def __str__(self):
        return f"{self.verb} {self.text}" + f": {self.words}" * bool(self.words)


class Run:
    """`outcomes` has a step's index, the step, and its outcome. A fork's steps come twice."""

    def __init__(self, decisions):
        self.outcomes, self.remains, self.decisions = [], {}, decisions
        self.most_descriptors = self.n_reads = self.n_cached_reads = 0

    def comparable(self):
        return [outcome[:2] for _, _, outcome in self.outcomes], self.remains


def environment(interface, daemon, is_locking):
    variables = programs.environment(daemon if interface == "connector" else None,
                                     OPENBLAS_NUM_THREADS="1", PYTHONHASHSEED="0")
    if not is_locking:
        variables["HDF5_USE_FILE_LOCKING"] = "FALSE"
    if daemon and interface != "connector":
        variables["H5C_SOCKET"] = daemon.socket
        variables["PYTHONPATH"] += f":{harness.BUILD_DIR}/python"
        if runtime := harness.sanitizer_runtime():
            variables["LD_PRELOAD"] = runtime
    return variables


class Interpreter:
    """A process of interpreter.py. It uses h5cached unless `daemon` is None."""

    def __init__(self, interface, daemon, is_locking):
        self._channel, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("interpreter.py"), interface,
                 "cached" if daemon else "plain", str(theirs.fileno())],
                env=environment(interface, daemon, is_locking), pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL)
        self._forks = []

    def stop(self):
        self._channel.close()
        self._process.kill()
        self._process.wait()

    def ask(self, name, *arguments):
        self._channel.send((name, arguments))
        has_hung = bool(self._forks) and not self._channel.poll(harness.PATIENCE)
        if has_hung:
            os.kill(self._forks[-1], signal.SIGKILL)
        outcome = Outcome(*self._channel.recv())
        if outcome.verb == "starts":
            self._forks.append(outcome.text)
        elif has_hung and outcome.verb != "ends":
            outcome = Outcome(*self._channel.recv())
        if outcome.verb == "ends":
            self._forks.pop()
        return Outcome("hangs", "") if has_hung else outcome

    def _take_in_child(self, steps):
        if (start := self.ask("fork")).is_fatal:
            yield Step("fork", ()), start
            return
        for step in steps:
            if step.name in STEPS_OF_CHILDREN or (step.name, *step.arguments[2:3]) == ("open", "r"):
                outcome = self.ask(step.name, *step.arguments)
                yield step._replace(name=f"child's {step.name}"), outcome
                if outcome.is_fatal:
                    return
        self.ask("exit")

    def run(self, program, top, models, limit=None, decisions=None, count_reads=None):
        """`decisions` are the plain run's, and `count_reads` gives the daemon's figure."""
        run = Run(list(decisions or ()))
        pid = self.ask("fork").text
        self._channel.send(("begin", (top, limit)))
        with Outside(top, models, program.is_locking, pid if decisions is None else None,
                     run.decisions) as outside:
            steps = [*program.steps, Step("finish", ())]
            for index, step in enumerate(steps):
                if step.name == "fork":
                    following = steps[index + 1:][:step.arguments[0]]
                    run.outcomes += [(index, *each) for each in self._take_in_child(following)]
                elif hasattr(outside, step.name):
                    outcome = outcome_of(getattr(outside, step.name), *step.arguments)
                    run.outcomes.append((index, step, Outcome(*outcome)))
                else:
                    run.outcomes.append((index, step, self._take(step, run, count_reads)))
                if run.outcomes and run.outcomes[-1][2].is_fatal:
                    break
                if program.is_limited and not limit:
                    n_open = len(os.listdir(f"/proc/{pid}/fd"))
                    run.most_descriptors = max(run.most_descriptors, n_open)
            while self._forks:
                self.ask("exit")
        run.remains = take_remains(top)
        return run

    def _take(self, step, run, count_reads):
        is_counted = count_reads and step.name in READS
        before = is_counted and count_reads()
        outcome = self.ask(step.name, *step.arguments)
        if is_counted and outcome.verb == "gives":
            run.n_reads += 1
            run.n_cached_reads += count_reads() > before
        return outcome
