import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._base.exports import exported


@dataclass(frozen=True, eq=False)
class Curve:
    """Totals for each of at most 1,000 windows of rounds. The last window may be shorter."""

    rounds: NDArray[np.int64]
    """The number of rounds played by the end of the window."""
    reward: NDArray[np.float64]
    regret: NDArray[np.float64]
    model_probabilities: NDArray[np.float64] | None = None
    """A committee's, at the end of the window."""


@dataclass(frozen=True, eq=False)
class Trace:
    """Every round's arm, its probability and its reward.

    A candidate is given by its column in the block's tables. Rankings have a column for each slot,
    where one that stayed empty has arm -1.
    """

    arms: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    rewards: NDArray[np.float64]


@exported
@dataclass(frozen=True, eq=False)
class Result:
    """What one policy earned on one stream."""

    rounds: int
    total_reward: float
    regret: float
    oracle_reward: float
    """The oracle's total; its expectation where the stream knows its means."""
    random_reward: float
    """The expected total of a player who picks among the available arms at random."""
    seconds: float
    curve: Curve = field(repr=False)
    trace: Trace | None = field(repr=False)
    # The total reward after each of a few thousand rounds, from round 0 to the last.
    _marks: NDArray[np.int64] = field(repr=False)
    _reward_at_marks: NDArray[np.float64] = field(repr=False)

    def mean_reward(self, *, first: int | None = None, last: int | None = None) -> float:
        """The mean over all rounds, or over the `first` or the `last` so many.

        It is exact for counts of up to three significant digits, and for any count with a trace.
        Otherwise it is interpolated, with a warning.
        """
        if first is not None and last is not None:
            raise ValueError("give first or last, not both")
        if first is not None:
            count = checks.integer("first", first, 1, self.rounds)
            return self._reward_after(count) / count
        count = self.rounds if last is None else checks.integer("last", last, 1, self.rounds)
        return (self.total_reward - self._reward_after(self.rounds - count)) / count

    def _reward_after(self, rounds: int) -> float:
        if rounds not in self._marks:
            if self.trace is not None:
                return float(self.trace.rewards[:rounds].sum())
            warnings.warn(
                f"this mean is not exact: the total after round {rounds:,} was not kept, so it is "
                "interpolated; ask for a rounder count, or run with trace=True",
                stacklevel=3,
            )
        return float(np.interp(rounds, self._marks, self._reward_at_marks))


def last_rounds(result: Result) -> int:
    """About the last tenth, as a power of ten up to 100,000."""
    return min(100_000, int("1" + "0" * (len(str(result.rounds // 5)) - 1)))
