"""Compares random whole programs with h5cached and without, under this Python's libraries."""

import argparse
import collections
import os
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import model_files
import programs
from generator import WAYS, generate
from support import harness
from support.accounts import ALICE
from trials import LENIENCE, SPARE_DESCRIPTORS, Bench

LEAST_CACHED_SHARE = 0.5
FEW_PROGRAMS = 30  # whose share says little


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface", choices=WAYS)
    parser.add_argument("--count", type=int, default=10000, help="how many programs")
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--shrink", type=int, default=8, metavar="N",
                        help="how many differing programs to shrink and list, by kinds in turn")
    parser.add_argument("--control", action="store_true", help="use h5cached on neither side")
    parser.add_argument("--folder", default="/dev/shm", help="where the programs' files lie")
    return parser.parse_args()


def give_up_root():
    """Root stays only if no other user could reach the programs."""
    needed = [Path(each).resolve() for each in (__file__, sys.executable, harness.DAEMON)]
    if os.geteuid() == 0 and all(folder.stat().st_mode & 1
                                 for path in needed for folder in path.parents):
        os.setgroups([])
        os.setgid(ALICE)
        os.setuid(ALICE)
        os.chdir("/")


def listing(program, trial, first_difference):
    notes = [f"seed {program.seed}", f"locking {'on' if program.is_locking else 'off'}"]
    notes += ["a cold daemon"] * (not program.is_warm)
    if trial.limit:
        notes.append(f"at most {trial.limit} descriptors, and {SPARE_DESCRIPTORS} more if cached")
    lines = [", ".join(notes)]
    outcomes = {index: outcome for index, _, outcome in trial.plain.outcomes}
    for index, step in enumerate(program.steps):
        outcome = outcomes.get(index) if step.name != "fork" else None
        is_telling = outcome and outcome.text != "None"
        lines.append(f"  {index:2} {step}" + f"  # {str(outcome)[:50]}" * bool(is_telling))
    if not trial.difference:
        lines.append("  It did not differ when it was run again.")
    _, where, plain, cached = trial.difference or first_difference
    start = max(0, len(os.path.commonprefix([plain, cached])) - 100)
    return "\n".join([*lines, f"  At {where}:", f"    plain:  {plain[start:][:250]}",
                      f"    cached: {cached[start:][:250]}"])


def some_of(seeds):
    return textwrap.shorten(" ".join(map(str, sorted(seeds))), 60)


def try_seeds(setting, seeds):
    """Returns totals, the differences by seed, and the seeds that crash the plain way."""
    totals, differences, crashed = collections.Counter(), {}, []
    with Bench(*setting) as bench:
        for program, trial in bench.try_all(generate(setting[0], seed) for seed in seeds):
            totals.update(steps=len(trial.plain.outcomes), reads=trial.cached.n_reads,
                          cached=trial.cached.n_cached_reads)
            crashed += [program.seed] * trial.plain.outcomes[-1][2].is_fatal
            if trial.difference is LENIENCE:
                totals.update(lenient=1)
            elif trial.difference:
                differences[program.seed] = trial.difference
    return totals, differences, crashed


def shrink_seeds(setting, found):
    with Bench(*setting) as bench:
        return [f"{first.kind}: {listing(*bench.shrink(generate(setting[0], seed)), first)}"
                for seed, first in found]


def share_out(function, setting, work, n_jobs):
    shares = [work[i::n_jobs] for i in range(min(n_jobs, len(work)))]
    with ProcessPoolExecutor(n_jobs, get_context("fork")) as pool:
        return list(pool.map(function, [setting] * len(shares), shares))


def compare(options, setting):
    """Prints what it finds, and returns whether all is well."""
    started, totals, differences, crashed = time.monotonic(), collections.Counter(), {}, []
    seeds = range(options.first, options.first + options.count)
    results = share_out(try_seeds, setting, seeds, options.jobs)
    for own_totals, own_differences, own_crashed in results:
        totals.update(own_totals)
        crashed += own_crashed
        differences.update(own_differences)
    by_kind = collections.defaultdict(list)
    for seed in sorted(differences):
        by_kind[differences[seed].kind].append(seed)
    share = totals["cached"] / max(totals["reads"], 1)
    print(f"{options.interface}: {options.count} programs, {totals['steps']} steps, "
          f"{share:.0%} of {totals['reads']} sampled reads cached, "
          f"{len(differences)} differ, in {time.monotonic() - started:.0f} s")
    if totals["lenient"]:
        print(f"{totals['lenient']} count up to where {LENIENCE.kind}")
    if crashed:
        print(f"{len(crashed)} crash without h5cached, and count up to there: {some_of(crashed)}")
    for kind, own in sorted(by_kind.items(), key=lambda item: -len(item[1])):
        print(f"{len(own):5}  {kind}: {some_of(own)}", flush=True)

    in_turns = sorted((turn, -len(own), seed) for own in by_kind.values()
                      for turn, seed in enumerate(own))
    chosen = [(seed, differences[seed]) for *_, seed in in_turns[:options.shrink]]
    for listings in share_out(shrink_seeds, setting, chosen, options.jobs):
        print(*(f"\n{text}" for text in listings), sep="\n")
    is_cached_enough = share > LEAST_CACHED_SHARE or options.control or options.count < FEW_PROGRAMS
    if not is_cached_enough:
        print("Too few reads took the cached way.")
    return is_cached_enough and not differences


def main():
    options = parse_options()
    give_up_root()
    with tempfile.TemporaryDirectory(prefix="h5c-", dir=options.folder) as home:
        os.environ.update(HOME=home, TMPDIR=home, XDG_RUNTIME_DIR=home, UBSAN_OPTIONS="",
                          ASAN_OPTIONS=programs.SANITIZER_OPTIONS)
        models = model_files.write_all(f"{home}/models", options.interface == "xarray")
        return compare(options, (options.interface, home, models, options.control))


if __name__ == "__main__":
    sys.exit(not main())
