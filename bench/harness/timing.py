"""The one timing loop, and the way in which contenders take turns at it."""

import gc
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import neuralbandit as nb

Name = TypeVar("Name")
Times = NDArray[np.float64]
Timer = Callable[[], Times | float]
"""Plays some rounds, and returns the seconds that each took, or their mean."""


def seconds_each(play: Callable[..., object], rounds: Iterable[tuple[Any, ...]]) -> Times:
    """Calls `play` with each round's arguments. The loop itself takes about 0.1 µs a round."""
    clock = time.perf_counter
    ticks = [clock()]
    for arguments in rounds:
        play(*arguments)
        ticks.append(clock())
    return np.diff(ticks)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    return float(seconds_each(work, [arguments])[0])


def in_parts(play: Callable[..., object], rounds: Sequence[tuple[Any, ...]], parts: int) -> Timer:
    """Each call plays the next part of the rounds."""
    size = len(rounds) // parts
    starts = iter(range(0, len(rounds), size))
    return lambda: seconds_each(play, rounds[(start := next(starts)) : start + size])


def in_turns(timers: Mapping[Name, Timer], turns: int) -> dict[Name, list[Times]]:
    """Each timer's turns. They alternate, so that a slow spell of the machine hits all alike."""
    gc.freeze()  # or the collector would charge the contenders for scanning their rounds
    times = [{name: np.atleast_1d(timer()) for name, timer in timers.items()} for _ in range(turns)]
    gc.unfreeze()
    return {name: [turn[name] for turn in times] for name in timers}


def medians(timers: Mapping[Name, Timer], turns: int) -> dict[Name, float]:
    """For each timer, the seconds a round in its median turn."""
    times = in_turns(timers, turns)
    return {name: float(np.median([turn.mean() for turn in times[name]])) for name in timers}


def simulation(policy: nb.Policy, stream: nb.Stream) -> Timer:
    """The whole of `nb.run`, without probabilities. The policy is warmed by one run."""

    def timer() -> float:
        return seconds(lambda: nb.run(policy, _Unsized(stream), progress=False)) / stream.rounds

    timer()
    return timer


def choose_and_learn(policy: nb.Policy, X: NDArray[Any], y: NDArray[Any]) -> Timer:
    """One round at a time from Python, with probabilities, on labelled rows of float64."""
    choose, learn = policy.choose, policy.learn

    def play(x: NDArray[Any], label: int) -> None:
        decision = choose(x)
        learn(x, decision, 1.0 if decision.arm == label else 0.0)

    rounds = list(zip(X.astype(np.float64), y.tolist(), strict=True))
    return lambda: seconds_each(play, rounds)


def micros(seconds: float) -> str:
    return short(1e6 * seconds)


def short(value: float) -> str:
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"


class _Unsized(nb.Stream):
    """Hides a stream's length. Given one, `run` samples a committee's Exp3 a thousand times, which
    is nothing in a long run but would slow a short one, the reference's most of all."""

    def __init__(self, stream: nb.Stream) -> None:
        self.n_features, self.n_arms, self.blocks = stream.n_features, stream.n_arms, stream.blocks
