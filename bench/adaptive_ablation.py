"""AdaptiveBandit's mistakes or regret with one part left out at a time. About ten minutes."""

import dataclasses
import functools
import sys

import numpy as np

import neuralbandit as nb
from bench import adaptive_problems as problems
from bench.adaptive import loss, play
from bench.common import machine, print_table

SEEDS = range(3)
PARTS = {
    "Nothing": None,
    "Network": "network",
    "Linear model's vote": "linear",
    "Exclusive head": "exclusive_head",
    "Caution with that head": "caution",
    "Knots": "knots",
    "Weight averaging": "averaging",
    "Streaks": "streaks",
    "Optimism": "optimism",
    "More of it for neglected arms": "neglect",
    "Change detector": "detector",
    "Former heads": "former_heads",
}
PROBLEMS = {
    "pendigits": problems.SHORT["pendigits"],
    "MAGIC": problems.SHORT["MAGIC"],
    "50 classes": problems.SYNTHETIC["50 classes"],
    "electricity": problems.ORDERED["electricity"],
    "paper's synthetic": dataclasses.replace(
        problems.SYNTHETIC["paper's synthetic"], rounds=50_000
    ),
    "clicks": dataclasses.replace(problems.CLICKS["clicks"], rounds=200_000),
    "Covertype, rotating": dataclasses.replace(
        problems.COVERTYPE["raw"], rounds=150_000, drift=nb.drift.Abrupt(100_000)
    ),
}


def row(part: str) -> list[str]:
    switches = {PARTS[part]: False} if PARTS[part] else {}
    learner = functools.partial(nb.AdaptiveBandit, _switches=switches)
    means = (
        np.mean([loss(problem, play(problem, learner, seed)) for seed in SEEDS])
        for problem in PROBLEMS.values()
    )
    return [part, *(f"{mean:.0f}" for mean in means)]


def main() -> None:
    print(machine())
    print_table(["Left out", *PROBLEMS], map(row, sys.argv[1:] or PARTS))


if __name__ == "__main__":
    main()
