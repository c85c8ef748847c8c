"""AdaptiveBandit's reward, against LinUCB and Vowpal Wabbit on the same streams.

The tables are read from the folder NEURALBANDIT_DATA. All sections together take over an hour,
most of it VW's on Covertype.
"""

import argparse
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping

import numpy as np

import neuralbandit as nb
from bench import adaptive_problems as problems
from bench.adaptive_problems import Problem
from bench.common import machine, print_table
from bench.peers import VowpalWabbit

Learner = Callable[..., nb.Policy]

FIRST_PASS = 581_000  # Covertype has 581,012 rows
OURS = {"AdaptiveBandit": nb.AdaptiveBandit}
LIN_UCB = {
    f"α={alpha}": functools.partial(nb.baselines.LinUCB, alpha=alpha)
    for alpha in (0.05, 0.1, 0.25, 0.5, 1)
}
VW = {name: functools.partial(VowpalWabbit, configuration=name) for name in ("linear", "cubic")}
SECTIONS = {
    "short": problems.SHORT,
    "clicks": problems.CLICKS,
    "ordered": problems.ORDERED,
    "synthetic": problems.SYNTHETIC,
    "held-out": problems.HELD_OUT,
}


def play(problem: Problem, learner: Learner, seed: int, scaled: bool = False) -> nb.Result:
    stream = problem.stream(seed, scaled)
    return nb.run(learner(stream.n_features, stream.n_arms, seed=seed), stream, progress=False)


def loss(problem: Problem, result: nb.Result) -> float:
    """Mistakes on labels, and otherwise regret."""
    labelled = problem.build is nb.Stream.from_labels
    return result.rounds - result.total_reward if labelled else result.regret


def best_of(learners: Mapping[str, Learner], problem: Problem, seeds: int) -> str:
    """The least mean loss, with its standard error. A peer's setting is picked with hindsight."""
    losses = {
        name: [
            loss(problem, play(problem, learner, seed, scaled=learners is not OURS))
            for seed in range(seeds)
        ]
        for name, learner in learners.items()
    }
    name = min(losses, key=lambda name: np.mean(losses[name]))
    error = f" ± {np.std(losses[name], ddof=1) / np.sqrt(seeds):.0f}" if seeds > 1 else ""
    return f"{np.mean(losses[name]):.0f}{error}" + ("" if learners is OURS else f" ({name})")


def compare(section: str, sides: Mapping[str, Mapping[str, Learner]], seeds: int) -> None:
    def row(name: str, problem: Problem) -> list[str]:
        # With hundreds of features set, a round of LinUCB or of cubic VW takes a millisecond.
        wide = {"LinUCB": {"α=0.25": LIN_UCB["α=0.25"]}, "VW": {"linear": VW["linear"]}}
        cells = (
            best_of(wide.get(side, learners) if name == "MNIST" else learners, problem, seeds)
            for side, learners in sides.items()
        )
        return [name, *cells]

    print_table([section, *sides], (row(*item) for item in SECTIONS[section].items()))


def covertype_rows(sides: Mapping[str, object], seeds: int, rounds: int) -> Iterator[list[str]]:
    learners = {"AdaptiveBandit": nb.AdaptiveBandit, "LinUCB": LIN_UCB["α=0.5"], "VW": VW["cubic"]}
    for side in sides:
        for name, whole in problems.COVERTYPE.items():
            problem = dataclasses.replace(whole, rounds=rounds)
            scaled = side != "AdaptiveBandit"
            results = [play(problem, learners[side], seed, scaled) for seed in range(seeds)]
            spans = ({"first": FIRST_PASS}, {}, {"last": 100_000})
            means = [np.mean([result.mean_reward(**span) for result in results]) for span in spans]
            yield [name, side, *(f"{mean:.4f}" for mean in means)]


def main() -> None:
    everyone = {"AdaptiveBandit": OURS, "LinUCB": LIN_UCB, "VW": VW}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=[*SECTIONS, "covertype"])
    parser.add_argument("--learners", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--seeds", type=int, help="default: 5, or 3 on covertype")
    parser.add_argument("--rounds", type=int, default=5_000_000, help="on covertype")
    arguments = parser.parse_args()
    sides = {name: everyone[name] for name in arguments.learners}

    print(machine())
    for section in arguments.sections or [*SECTIONS, "covertype"]:
        if section == "covertype":
            header = ["Covertype", "Learner", "First pass", "All rounds", "Last 100,000"]
            print_table(header, covertype_rows(sides, arguments.seeds or 3, arguments.rounds))
        else:
            compare(section, sides, arguments.seeds or 5)


if __name__ == "__main__":
    main()
