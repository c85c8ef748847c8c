"""What evaluation and warm starts need from whoever is to be scored or taught."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from neuralbandit._encoding import Encoder


@dataclass
class Learner:
    """A policy, with what ties it to named features, named arms and real rewards."""

    policy: Any
    encoder: Encoder
    arms: dict[Any, int]  # the arms that it may play, and the policy's index of each
    reward_range: tuple[float, float] = (0.0, 1.0)
    trained_on: list[Any] = field(default_factory=list)  # plain data: marks of logs it has learnt
    origin: str | None = None  # an agent's identity, which its own logs carry


@runtime_checkable
class HoldsLearner(Protocol):
    """What is needed of an agent."""

    def stats(self) -> Any:
        """Its `learnt` counts the live decisions that have been learnt from."""

    def _copy_learner(self) -> Learner:
        """Copies that the caller may change without effect on the agent."""

    def _teach(self, lesson: Callable[[Learner], None]) -> None:
        """Apply `lesson` to such copies and, unless it raises, adopt and store them."""


def check_reward_range(reward_range: tuple[float, float]) -> tuple[float, float]:
    problem = f"reward_range must be (low, high), finite and rising, got {reward_range!r}"
    try:
        low, high = map(float, reward_range)
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if not 0 < high - low < math.inf:
        raise ValueError(problem)
    return low, high
