"""Prints what round_trips.py has counted, as Markdown. usage: table.py SAVED..."""

import json
import sys
from pathlib import Path

TITLES = {"3": "NFS 3", "4.2": "NFS 4.2", "4.2d": "NFS 4.2, delegations"}


def number(value):
    return f"{round(value, 1):g}"


def total(counts):
    apart = [f" + {number(counts[kind])} {kind}" for kind in ("close", "lockd")
             if counts.get(kind, 0) >= 0.05]
    return number(counts.get("total", 0) - counts.get("close", 0)) + "".join(apart)


def kinds(counts):
    return ", ".join(f"{number(n)} {kind}" for kind, n in sorted(counts.items())
                     if kind not in ("total", "lockd") and n >= 0.05)


def show(columns):
    """`columns` has the counts by server, then by row, then by kind."""
    for heading, cell in ("Round trips for each read", total), ("Operations", kinds):
        print(f"\n| {heading} |", " | ".join(TITLES.get(name, name) for name in columns), "|")
        print("|---" * (1 + len(columns)) + "|")
        for row in next(iter(columns.values())):
            print(f"| {row} |", " | ".join(cell(rows[row]) for rows in columns.values()), "|")
    print()


if __name__ == "__main__":
    show({name: rows for path in sys.argv[1:]
          for name, rows in json.loads(Path(path).read_text()).items()})
