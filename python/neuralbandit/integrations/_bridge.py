"""What both adapters need: a policy built on first use, for arms and contexts of any kind."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._encoding import Encoder
from neuralbandit._offline.learner import check_reward_range
from neuralbandit._policies.base import Policy
from neuralbandit._policies.decision import Decision

MAX_ARMS = 1000  # more means that every round brings new ones


class Bridge:
    def __init__(
        self,
        make_policy: Callable[..., Policy],
        n_features: int,
        reward_range: tuple[float, float],
        seed: int | None,
    ) -> None:
        if not callable(make_policy):
            raise TypeError(
                "make_policy must be a policy class, or a function of (n_features, n_arms, "
                f"seed=...), got {make_policy!r:.80}"
            )
        self._make_policy, self._seed = make_policy, seed
        self._low, self._high = check_reward_range(reward_range)
        self._encoder = Encoder(n_features)
        self._is_dense: bool | None = None
        self._policy: Policy | None = None
        self._arms: dict[Hashable, int] = {}

    def encode(self, context: Any) -> NDArray[np.float64]:
        """A row of numbers passes through; anything else goes by name, or by position."""
        if isinstance(context, (str, Real)):
            context = [context]
        is_row = context is not None and not hasattr(context, "items")
        if self._is_dense is None:
            numeric = is_row and all(isinstance(value, Real) for value in context)
            self._is_dense = numeric and len(context) > 0
        if self._is_dense:
            x = np.array(list(context), float)
            return np.where(np.isnan(x), 0.0, x)
        items = enumerate(context) if is_row else (context or {}).items()
        # Both libraries' data sets write a missing value as NaN.
        named = {str(key): value for key, value in items if value == value}
        return self._encoder.encode(named, learn=True)

    def prepare(self, x: NDArray[Any], arms: Iterable[Hashable]) -> tuple[Policy, list[int]]:
        """The policy, and its index of each arm."""
        arms = list(arms)
        if len(self._arms) + sum(arm not in self._arms for arm in arms) > MAX_ARMS:
            raise ValueError(
                f"more than {MAX_ARMS:,} different arms have been offered; an arm is known by its "
                "name, so arms described by features that change each round are not supported"
            )
        indices = [self._arms.setdefault(arm, len(self._arms)) for arm in arms]
        if self._policy is None:
            self._policy = self._make_policy(len(x), max(len(self._arms), 2), seed=self._seed)
        while self._policy.n_arms < len(self._arms):
            self._policy.add_arm()
        return self._policy, indices

    def learn(
        self,
        x: NDArray[Any],
        arm: Hashable,
        reward: float,
        decision: Decision | None,
        probability: float | None = None,
    ) -> None:
        """Without a decision of ours the row is someone else's, and unweighted if need be."""
        if not self._low <= reward <= self._high:
            raise ValueError(
                f"the reward {reward!r} is outside reward_range=({self._low:g}, {self._high:g}); "
                "pass a range that holds every reward"
            )
        policy, (index,) = self.prepare(x, [arm])
        decision = decision or Decision(index, probability or 1.0)
        policy.learn(x, decision, (reward - self._low) / (self._high - self._low))
