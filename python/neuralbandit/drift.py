"""Ways in which a stream changes over time. Pass one as a stream's `drift`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralbandit import _checks
from neuralbandit._limits import MAX_ROUNDS

__all__ = ["Rotate"]


@dataclass(frozen=True)
class Rotate:
    """After each `every` rounds, every arm takes over from the one before: 0→1, ..., last→0."""

    every: int

    def __post_init__(self) -> None:
        vars(self)["every"] = _checks.integer("every", self.every, 1, MAX_ROUNDS)

    def _shifts(self, rounds: NDArray[np.int64]) -> NDArray[np.int64]:
        """By how many places the arms have moved in each of the rounds, counted from 0."""
        return rounds // self.every
