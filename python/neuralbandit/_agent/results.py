"""What an agent returns."""

from __future__ import annotations

from dataclasses import dataclass

from neuralbandit._agent.arms import Name
from neuralbandit._exports import exported


@exported
@dataclass(frozen=True, slots=True)
class Choice:
    """The arm that an agent chose, its chance of being chosen, and the id to reward it by."""

    id: str
    arm: Name
    probability: float


@dataclass(frozen=True)
class Tally:
    """Each of the `decisions` is `rewarded`, `expired` or `pending`."""

    decisions: int
    rewarded: int
    expired: int
    pending: int
    total_reward: float
    """Includes the default rewards of expired decisions."""


@dataclass(frozen=True)
class Stats(Tally):
    """Totals over the agent's whole life, removed arms included."""

    repeated: int
    """Rewards ignored because the decision already had one."""
    late: int
    """Rewards ignored because the window had closed."""
    learnt: int
    """Decisions that the policy has learnt from."""
    dropped: int
    """Decisions that it will not learn from, because the agent was down."""
    arms: dict[Name, Tally]
    """For each arm in service."""
