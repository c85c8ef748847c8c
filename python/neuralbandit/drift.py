"""Ways in which a stream changes over time. Pass one as a stream's `drift`.

All but `ContextShift` change what the arms pay, by moving them on one place: arm 1 pays what arm
0 paid, and so on, and arm 0 what the last arm paid. Rounds count from 0.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_FEATURES, MAX_ROUNDS

__all__ = ["Abrupt", "ContextShift", "Gradual", "Return", "Rotate"]

_Rounds = NDArray[np.int64]


class _Drift:
    def _changes(self, n_rounds: int) -> Sequence[int]:
        """The rounds at which a change starts or ends. Those from `n_rounds` on may be left out."""
        raise NotImplementedError

    def _shifts(self, rounds: _Rounds) -> _Rounds | None:
        """By how many places the arms have moved in each of the rounds."""
        return None

    def _blend(self, rounds: _Rounds) -> NDArray[np.float64] | None:
        """How far each of the rounds is on the way to the next place, from 0 to below 1."""
        return None


@dataclass(frozen=True)
class Rotate(_Drift):
    """The arms move on after each `every` rounds."""

    every: int

    def __post_init__(self) -> None:
        vars(self)["every"] = checks.integer("every", self.every, 1, MAX_ROUNDS)

    def _changes(self, n_rounds: int) -> Sequence[int]:
        return range(self.every, n_rounds, self.every)

    def _shifts(self, rounds: _Rounds) -> _Rounds:
        return rounds // self.every


@dataclass(frozen=True)
class Abrupt(_Drift):
    """The arms move on at round `at`, or at each of several rounds."""

    at: int | Sequence[int]

    def __post_init__(self) -> None:
        rounds = self.at if isinstance(self.at, Iterable) else [self.at]
        checked = tuple(checks.integer("at", each, 1, MAX_ROUNDS) for each in rounds)
        if not checked:
            raise ValueError("at must hold at least one round")
        for earlier, later in itertools.pairwise(checked):
            _require_order("each round in at", later, "the one before it", earlier)
        vars(self).update(at=checked, _at=np.array(checked))

    def _changes(self, n_rounds: int) -> Sequence[int]:
        return tuple(np.atleast_1d(self.at).tolist())

    def _shifts(self, rounds: _Rounds) -> _Rounds:
        return np.searchsorted(vars(self)["_at"], rounds, side="right").astype(np.int64)


@dataclass(frozen=True)
class _Interval(_Drift):
    start: int
    end: int

    def __post_init__(self) -> None:
        vars(self)["start"] = checks.integer("start", self.start, 0, MAX_ROUNDS)
        vars(self)["end"] = checks.integer("end", self.end, 1, MAX_ROUNDS)
        _require_order("end", self.end, "start", self.start)

    def _changes(self, n_rounds: int) -> Sequence[int]:
        return self.start, self.end


@dataclass(frozen=True)
class Gradual(_Interval):
    """The arms move on little by little, from round `start` to round `end`.

    Means slide from the old values to the new. Labels and rewards are the new ones in a growing
    share of the rounds, drawn at random; the oracle knows that share, but not the draws.
    """

    def _shifts(self, rounds: _Rounds) -> _Rounds:
        return (rounds >= self.end).astype(np.int64)

    def _blend(self, rounds: _Rounds) -> NDArray[np.float64]:
        progress = np.maximum(rounds - self.start, 0) / (self.end - self.start)
        return np.where(rounds < self.end, progress, 0.0)


@dataclass(frozen=True)
class Return(_Interval):
    """The arms move on at round `start`, and back to where they were at round `end`."""

    def _shifts(self, rounds: _Rounds) -> _Rounds:
        return ((self.start <= rounds) & (rounds < self.end)).astype(np.int64)


@dataclass(frozen=True)
class ContextShift(_Drift):
    """Other contexts arrive from round `at`, while every row pays what it always did.

    The rows are split at the median of `feature`. The stream loops over the low ones at first,
    and from round `at` over the high ones.
    """

    at: int
    _: KW_ONLY
    feature: int = 0

    def __post_init__(self) -> None:
        vars(self)["at"] = checks.integer("at", self.at, 1, MAX_ROUNDS)
        vars(self)["feature"] = checks.integer("feature", self.feature, 0, MAX_FEATURES - 1)

    def _changes(self, n_rounds: int) -> Sequence[int]:
        return (self.at,)


def _require_order(name: str, value: int, earlier_name: str, earlier: int) -> None:
    if value <= earlier:
        raise ValueError(f"{name} must come after {earlier_name}, but {value:,} ≤ {earlier:,}")
