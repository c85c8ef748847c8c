"""Timers for `interleaved`. Each call of one plays some rounds and returns the seconds a round."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import neuralbandit as nb

Timer = Callable[[], float]


@functools.cache
def covertype() -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Binned, and shuffled, so that any first rows are a fair sample."""
    X, y = nb.datasets.covertype()
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


@functools.cache
def covertype_stream(rounds: int) -> nb.Stream:
    X, y = covertype()
    return nb.Stream.from_labels(X[:rounds], y[:rounds], rounds=rounds, seed=0)


class Unsized(nb.Stream):
    """Hides a stream's length. Given one, `run` samples a committee's Exp3 a thousand times, which
    is nothing in a long run but would slow a short one, the reference's most of all."""

    def __init__(self, stream: nb.Stream) -> None:
        self.n_features, self.n_arms, self.blocks = stream.n_features, stream.n_arms, stream.blocks


def simulation(policy: nb.Policy, stream: nb.Stream) -> Timer:
    """The whole of `nb.run`, without probabilities. The policy is warmed by one run."""

    def timer() -> float:
        return nb.run(policy, Unsized(stream), progress=False).seconds / stream.rounds

    timer()
    return timer


def python_loop(policy: nb.Policy, rounds: int) -> Timer:
    """`choose` and `learn` on float64 rows of Covertype, with probabilities."""
    X, y = covertype()
    rows, labels = list(X[:rounds].astype(np.float64)), y[:rounds].tolist()

    def timer() -> float:
        choose, learn = policy.choose, policy.learn
        started = time.perf_counter()
        for x, label in zip(rows, labels, strict=True):
            decision = choose(x)
            learn(x, decision, 1.0 if decision.arm == label else 0.0)
        return (time.perf_counter() - started) / rounds

    return timer


def vw_driver(options: str, rounds: int, folder: Path) -> Timer:
    """VW's own loop over a text file, less the time that it takes over a file of one line."""
    from vowpalwabbit import Workspace

    from bench.peers import features_text

    X, y = covertype()
    lines = [f"{y[i] + 1} | {features_text(X[i])}\n" for i in range(rounds)]
    whole, first_line = folder / f"{rounds}.vw", folder / "1.vw"
    whole.write_text("".join(lines))
    first_line.write_text(lines[0])

    def seconds_over(path: Path, expected: int) -> float:
        started = time.perf_counter()
        vw = Workspace(arg_list=[*options.split(), "--cbify", "7", "--quiet", "-d", str(path)])
        seconds = time.perf_counter() - started
        assert vw.get_weighted_examples() == expected
        vw.finish()
        return seconds

    return lambda: (seconds_over(whole, rounds) - seconds_over(first_line, 1)) / (rounds - 1)


def vw_loop(learner: Any, rounds: int) -> Timer:
    """Predict and learn from Python, on contexts that are VW's text already."""
    from bench.peers import features_text, seconds_a_round

    X, y = covertype()
    texts = [features_text(x) for x in X[:rounds]]
    rewards = np.eye(7)[y[:rounds]].tolist()
    return lambda: seconds_a_round(learner, texts, rewards)
