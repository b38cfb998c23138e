"""Whole programs at default settings, with h5cached and without. Use tests/bench/whole/run."""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path

import chart
from jobs import CHARTED, JOBS, Setting
from support import harness, mounts


def written(write, top):
    folder = top / write.__name__
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=top) as partial:
            Path(partial, "files").mkdir()
            write(Path(partial, "files"))
            Path(partial, "files").rename(folder)
    harness.settle(folder)
    return folder


def sockets_in(scratch):
    return [path for path in scratch.rglob("*") if path.is_socket()]


def daemons_cpu_seconds(scratch):
    daemons = filter(None, map(harness.listener_pid, sockets_in(scratch)))
    processes = [pid for daemon in daemons for pid in (daemon, *harness.descendants(daemon))]
    fields = (harness.read_proc(pid, "stat").rpartition(")")[2].split() for pid in processes)
    return sum(int(ticks) for each in fields for ticks in each[11:15]) / os.sysconf("SC_CLK_TCK")


def with_daemons(run, setting):
    before = daemons_cpu_seconds(setting.scratch)
    outcome = run(setting)
    return outcome._replace(
        cpu_seconds=outcome.cpu_seconds + daemons_cpu_seconds(setting.scratch) - before)


def one_round(run, folder, shows_figures):
    """Without h5cached, then with no daemon and an empty store, then the same again."""
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        env = {name: value for name, value in os.environ.items() if not name.startswith("H5C_")}
        env.update(XDG_RUNTIME_DIR=scratch, XDG_CACHE_HOME=scratch)
        try:
            outcomes = [with_daemons(run, Setting(folder, Path(scratch), env, is_cached))
                        for is_cached in (False, True, True)]
        finally:
            for socket in sockets_in(Path(scratch)):
                if shows_figures:
                    print(harness.ctl("--socket", socket, "stats").stdout.partition("\n\n")[0])
                harness.ctl("--socket", socket, "stop")
    assert len({each.digest for each in outcomes}) == 1, "the two sides have read other data"
    return outcomes


def measure(name, top, options):
    write, run = JOBS[name]
    folder = written(write, top)
    with contextlib.ExitStack() as stack:
        if options.server is not None:
            place = Path(stack.enter_context(tempfile.TemporaryDirectory()), "mirror")
            folder = stack.enter_context(mounts.mirror(folder, place, options.server)).place
        for path in folder.iterdir():
            path.read_bytes()  # for the page cache
        rounds = [one_round(run, folder, options.stats) for _ in range(options.repeats)]
    return [min(outcomes) for outcomes in zip(*rounds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("-r", "--repeats", type=int, default=3, help="the best of so many counts")
    parser.add_argument("--server", type=int, metavar="MICROSECONDS",
                        help="read through a file server that takes so long for each request")
    parser.add_argument("--stats", action="store_true", help="show the daemon's figures too")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the main jobs")
    options = parser.parse_args()
    top = Path(os.environ.get("H5C_BENCH_DIR", harness.BUILD_DIR / "whole-bench"))
    top.mkdir(exist_ok=True)
    print("| Job | Without | First run | Second run | CPU without | First | Second |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    bars = {}
    for name in options.jobs or JOBS:
        plain, *ours = outcomes = measure(name, top, options)
        cells = [f"{plain.seconds:.2f} s",
                 *(f"{each.seconds:.2f} s, {plain.seconds / each.seconds:.2f}×" for each in ours),
                 *(f"{each.cpu_seconds:.2f} s" for each in outcomes)]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
        bars[name] = [plain.seconds / each.seconds for each in ours]
    if options.chart:
        options.chart.write_text(
            chart.draw([(label, *bars[name]) for name, label in CHARTED.items() if name in bars]))


if __name__ == "__main__":
    main()
