"""An agent's memory over a million decisions that are never rewarded, each with a new user id."""

import argparse
import multiprocessing
import os
import random
import tempfile
from pathlib import Path

import neuralbandit as nb
from bench.common import machine, print_table

WINDOW = 10_000  # decisions
MARKS = (0.01, 0.1, 0.3, 0.5, 0.75, 1)


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(has_journal: bool, decisions: int) -> list[str]:
    now, draw, row = 0.0, random.Random(0), ["With a journal" if has_journal else "In memory"]
    marks, start = {round(mark * decisions) for mark in MARKS}, resident_megabytes()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "agent.db" if has_journal else None
        with nb.Agent(range(10), path=path, seed=0, reward_window=WINDOW, clock=lambda: now) as a:
            for made in range(1, decisions + 1):
                now += 1
                a.choose({"user": f"u{made}", "page": f"p{made % 50}", "age": draw.random()})
                if made in marks:
                    row.append(f"{resident_megabytes() - start:.0f}")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    decisions = parser.parse_args().decisions
    print(f"{machine()}; a window of {WINDOW:,} decisions")
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:  # a fresh process for each
        print_table(
            ["MB after", *(f"{round(mark * decisions):,}" for mark in MARKS)],
            (pool.apply(measure, (has_journal, decisions)) for has_journal in (False, True)),
        )


if __name__ == "__main__":
    main()
