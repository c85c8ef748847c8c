"""Keeps a run's running totals at a few thousand marks, so that memory is flat in rounds."""

import functools
from collections import deque

import numpy as np
from numpy.typing import NDArray

from neuralbandit._simulation.results import Curve

_MAX_WINDOWS = 1000
# Where a stream does not say how long it is, marks from its end reach back this far.
_TAIL_ROUNDS = 1_000_000

Floats = NDArray[np.float64]


@functools.cache
def _round_numbers() -> NDArray[np.int64]:
    """Those of at most three significant digits. They include the end of every whole window."""
    return np.unique(np.outer(10 ** np.arange(14, dtype=np.int64), np.arange(1000)))


def window_ends(rounds: int) -> NDArray[np.int64]:
    width = 1
    while width * _MAX_WINDOWS < rounds:
        width *= 10
    return np.append(np.arange(width, rounds, width, dtype=np.int64), rounds)


def _marks_of(rounds: int) -> NDArray[np.int64]:
    counts = _round_numbers()[_round_numbers() <= rounds]
    return np.union1d(counts, rounds - counts)


class Recorder:
    def __init__(self, expected_rounds: int | None) -> None:
        self.rounds = 0
        self._wanted = _round_numbers() if expected_rounds is None else _marks_of(expected_rounds)
        self._totals = {0: (0.0, 0.0)}  # reward and regret, by the number of rounds played
        self._tail: deque[tuple[int, Floats, Floats]] = deque()
        self._tail_rounds = _TAIL_ROUNDS if expected_rounds is None else 0

    def add(self, reward_so_far: Floats, regret_so_far: Floats) -> None:
        """Takes the running totals after each round of the next block."""
        block = (self.rounds, reward_so_far, regret_so_far)
        self._keep(self._wanted, *block)
        self.rounds += len(reward_so_far)
        self._tail.append(block)
        while len(self._tail) > 1 and self._tail[1][0] < self.rounds - self._tail_rounds:
            self._tail.popleft()

    def finish(self, model_probabilities: list[Floats]) -> tuple[Curve, NDArray[np.int64], Floats]:
        """The curve, the marks, and the total reward at each mark."""
        from_the_end = _marks_of(self.rounds)
        for block in self._tail:
            self._keep(from_the_end, *block)
        ends = window_ends(self.rounds)
        reward, regret = np.diff([self._totals[end] for end in [0, *ends.tolist()]], axis=0).T
        sampled = np.array(model_probabilities) if len(model_probabilities) == len(ends) else None
        marks = sorted(self._totals)
        reward_at_marks = np.array([self._totals[mark][0] for mark in marks])
        return Curve(ends, reward, regret, sampled), np.array(marks, np.int64), reward_at_marks

    def _keep(self, marks: NDArray[np.int64], before: int, reward: Floats, regret: Floats) -> None:
        begin, end = marks.searchsorted([before, before + len(reward)], side="right")
        rows = marks[begin:end] - before - 1
        totals = zip(reward[rows].tolist(), regret[rows].tolist(), strict=True)
        self._totals.update(zip(marks[begin:end].tolist(), totals, strict=True))
