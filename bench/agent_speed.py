"""An agent's choose and reward against Vowpal Wabbit's, with 10 features and 10 arms.

The agent gets dicts. VW gets text that has been prepared beforehand, and keeps no journal.
"""

import argparse
import functools
import gc
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

import neuralbandit as nb
from bench import peers
from bench.common import machine, print_table

N_ARMS = 10
TURN = 2000  # rounds; the contenders take turns, so that a slow spell of the machine hits all alike
YOUNG_ROUNDS = 10_000
SLOW_SHARE = 10  # the two slowest contenders play only one round in this many
CATEGORIES = {"country": 20, "device": 3, "browser": 6, "page": 50, "referrer": 10}
NUMBERS = ("age", "hour", "visits", "basket", "recency")

Round = Callable[[int], None]


class Visitors:
    """Five categories and five numbers. Click rates depend on both, and average about 10%."""

    def __init__(self, rounds: int) -> None:
        rng = np.random.default_rng(0)
        numbers = rng.random((rounds, len(NUMBERS))).round(3)
        codes = {key: rng.integers(size, size=rounds) for key, size in CATEGORIES.items()}
        logits = (numbers - 0.5) @ rng.normal(size=(len(NUMBERS), N_ARMS)) - 2.5
        for key, size in CATEGORIES.items():
            logits += rng.normal(0, 0.3, (size, N_ARMS))[codes[key]]
        self.rewards = (rng.random(logits.shape) < 1 / (1 + np.exp(-logits))).astype(float).tolist()
        self.contexts: list[dict[str, Any]] = [
            {key: f"v{codes[key][i]}" for key in CATEGORIES} | dict(zip(NUMBERS, row, strict=True))
            for i, row in enumerate(numbers.tolist())
        ]
        self.texts = [
            " ".join(f"{key}{'=' if key in CATEGORIES else ':'}{v}" for key, v in context.items())
            for context in self.contexts
        ]


def agent_round(agent: nb.Agent, visitors: Visitors) -> Round:
    def play(i: int) -> None:
        choice = agent.choose(visitors.contexts[i])
        agent.reward(choice.id, visitors.rewards[i][choice.arm])

    return play


def vw_round(learner: peers.Learner, visitors: Visitors) -> Round:
    def play(i: int) -> None:
        arm, probability = learner.choose(visitors.texts[i])
        learner.learn(arm, probability, visitors.rewards[i][arm])

    return play


def timed(play: Round, rounds: range) -> list[float]:
    times = [time.perf_counter()]
    for i in rounds:
        play(i)
        times.append(time.perf_counter())
    return np.diff(times).tolist()


def compare(folder: Path, rounds: int) -> None:
    visitors = Visitors(rounds)
    gc.freeze()  # or the collector would charge the contenders for scanning the visitors
    make = functools.partial(nb.Agent, range(N_ARMS), seed=0)
    agents = {
        "Agent in memory": make(),
        "Agent with a journal": make(path=folder / "a.db"),
        "Agent with sync=True": make(path=folder / "b.db", sync=True),
        "Agent in memory, policy=NeuralBandit1": make(policy=nb.NeuralBandit1),
    }
    documented, lean = "VW linear, documented calls", "VW linear, private calls"
    contenders = {name: agent_round(agent, visitors) for name, agent in agents.items()} | {
        documented: vw_round(peers.Learner(N_ARMS, "linear"), visitors),
        lean: vw_round(peers.LeanLearner(N_ARMS, "linear"), visitors),
    }
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for start in range(0, rounds, TURN):
        for name, play in contenders.items():
            step = SLOW_SHARE if name in (documented, "Agent with sync=True") else 1
            seconds[name] += timed(play, range(start, min(start + TURN, rounds), step))
    means = {name: np.mean(times) for name, times in seconds.items()}
    print_table(
        ["", "Mean, µs", "Median", "99th percentile", "Longest", "× documented", "× private"],
        (
            [
                name,
                f"{means[name] * 1e6:.1f}",
                *(f"{value * 1e6:,.0f}" for value in np.percentile(times, [50, 99, 100])),
                *(f"{means[peer] / means[name]:.2f}" for peer in (documented, lean)),
            ]
            for name, times in seconds.items()
        ),
    )
    young = np.mean(seconds["Agent in memory"][:YOUNG_ROUNDS])
    print(
        f"\nThe default policy trains hardest at first: its first {YOUNG_ROUNDS:,} rounds in "
        f"memory take {young * 1e6:.0f} µs each, {means[documented] / young:.2f} times as fast as "
        "VW's documented calls."
    )
    report_journal(agents["Agent with a journal"], folder / "a.db", rounds)
    for agent in agents.values():
        agent.close()


def report_journal(agent: nb.Agent, path: Path, rounds: int) -> None:
    crashed = path.with_name("crashed.db")  # a copy taken while serving is what a kill leaves
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM INTO ?", (str(crashed),))
        checkpointed, size = connection.execute(
            "SELECT number, (SELECT sum(length(bytes)) FROM checkpoint_policy) FROM checkpoint"
        ).fetchone()
    reading, stopping = seconds_for(agent.log), seconds_for(agent.close)
    reopening = seconds_for(lambda: nb.Agent(path=path))
    recovery = seconds_for(lambda: nb.Agent(path=crashed))
    print(
        f"The journal holds {(crashed.stat().st_size - size) / rounds:.0f} bytes a decision and a "
        f"checkpoint of {size / 1e6:.0f} MB. Closing takes {stopping:.2f} s and reopening "
        f"{reopening:.2f} s; after a crash {2 * rounds - checkpointed:,} events past the "
        f"checkpoint, {recovery:.2f} s. log() takes {reading / rounds * 1e6:.0f} µs a decision."
    )


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=240_000)
    parser.add_argument("--folder", default=".", help="on the disk to be measured (default: .)")
    arguments = parser.parse_args()
    print(f"{machine()}, SQLite {sqlite3.sqlite_version}; {arguments.rounds:,} rounds")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        compare(Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
