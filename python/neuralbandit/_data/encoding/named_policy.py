"""A policy with what ties it to the user's world: features and arms by name, and real rewards."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, field
from typing import Any

from neuralbandit._core import core
from neuralbandit._data.encoding.names import Name
from neuralbandit._policies.base import Policy

RewardRange = tuple[float, float]

ANY_REWARD = -math.inf, math.inf


@dataclass
class NamedPolicy:
    """Agents, logs and adapters all hold one of these, so a context means the same in each."""

    policy: Policy
    engine: core.NamedEngine
    trained_on: list[Any] = field(default_factory=list)  # plain data: marks of logs it has learnt
    origin: str | None = None  # an agent's identity, which its own logs carry

    @classmethod
    def growing(cls, policy: Policy, reward_range: RewardRange) -> NamedPolicy:
        """With no arm named yet, and a vocabulary that gives positions to what recurs."""
        return cls(policy, core.NamedEngine(policy._engine, policy.config["seed"], reward_range))

    @classmethod
    def pinned(
        cls, policy: Policy, reward_range: RewardRange, encoder: dict[str, Any], *, grows: bool
    ) -> NamedPolicy:
        """With no arm named yet, and the positions of `Encoder.data`.

        The policy knows the ends of `reward_range` as 0 and 1, even if it takes any reward.
        """
        vocabulary = core.Vocabulary(encoder, policy.config["seed"], grows)
        return cls(policy, core.NamedEngine(policy._engine, vocabulary, reward_range))

    @classmethod
    def loaded(cls, policy: Policy, names: bytes, *, snapshot: bool = False) -> NamedPolicy:
        """`names` is from `engine.write()`."""
        self = cls.growing(policy, (0, 1))
        self.engine.read(names, snapshot)
        return self

    @property
    def arms(self) -> dict[Name, int]:
        """The arms in service, oldest first, and the policy's index of each."""
        return self.engine.arms()

    @property
    def reward_range(self) -> RewardRange:
        return self.engine.reward_range()

    def take_any_reward(self) -> None:
        """Lifts the range, if the policy can do without one."""
        if self.engine.takes_any_reward():
            self.engine.set_reward_range(ANY_REWARD)

    def copy(self) -> NamedPolicy:
        twin = self.loaded(copy.deepcopy(self.policy), self.engine.write(False))
        twin.trained_on, twin.origin = list(self.trained_on), self.origin
        return twin
