"""How the core calls a policy that is written in Python."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.checks import describe
from neuralbandit._base.contexts import as_numbers
from neuralbandit._policies.decision import Decision, Slot


@dataclass(slots=True)
class Request:
    """What a hook of a `Policy` is asked about. Later releases may add fields."""

    context: NDArray[np.float64]
    available: NDArray[np.int64]
    """Arm indices, ascending and never empty."""
    needs_probability: bool = True
    """If false, `on_choose` may report a probability of 1 instead of working it out."""
    memo: Sequence[float] = ()
    """Numbers that `on_choose` leaves here come back in `on_learn`. Empty for a bare decision."""


class Hooks:
    """Builds requests, and checks what the policy answers."""

    def __init__(self, policy: Any, n_arms: int) -> None:
        # The policy owns the engine, which owns this: a strong reference would never be freed.
        self._policy = weakref.proxy(policy)
        self._indices = np.arange(0, dtype=np.int64)
        self._count_arms(n_arms)

    def choose(
        self, context: NDArray[np.float64], available: list[int] | None, needs_probability: bool
    ) -> tuple[int, float, list[float]]:
        request = Request(context, self._arms(available), needs_probability)
        decision = self._policy.on_choose(request)
        if not isinstance(decision, Decision):
            raise TypeError(f"on_choose() must return a Decision, not {describe(decision)}")
        return decision.arm, decision.probability, list(map(float, request.memo))

    def learn(
        self,
        context: NDArray[np.float64],
        arm: int,
        probability: float,
        memo: list[float],
        position: int,
        reward: float,
    ) -> None:
        decision = object.__new__(Decision)  # the core has checked its fields
        decision._arm, decision._probability, decision._memo = arm, probability, b""
        decision._slot = Slot(position, arm, [], []) if position else None
        self._policy.on_learn(Request(context, self._all_arms, False, memo), decision, reward)

    def scores(self, context: NDArray[np.float64]) -> NDArray[np.float64]:
        scores = self._policy.on_scores(Request(context, self._all_arms, False))
        return self._one_per_arm("on_scores()", scores)

    def probabilities(
        self, context: NDArray[np.float64], available: list[int] | None
    ) -> NDArray[np.float64]:
        probabilities = self._policy.on_probabilities(Request(context, self._arms(available)))
        return self._one_per_arm("on_probabilities()", probabilities)

    def add_arm(self) -> None:
        self._policy.on_add_arm()
        self._count_arms(len(self._all_arms) + 1)

    def reset_arm(self, arm: int) -> None:
        self._policy.on_reset_arm(arm)

    def _count_arms(self, n_arms: int) -> None:
        if n_arms > len(self._indices):  # with room to spare, so that adding an arm costs O(1)
            self._indices = np.arange(2 * n_arms, dtype=np.int64)
            self._indices.flags.writeable = False
        self._all_arms = self._indices[:n_arms]

    def _arms(self, available: list[int] | None) -> NDArray[np.int64]:
        return self._all_arms if available is None else np.array(available, dtype=np.int64)

    def _one_per_arm(self, hook: str, values: Any) -> NDArray[np.float64]:
        array = as_numbers(f"the result of {hook}", values)
        if array.shape != self._all_arms.shape:
            raise ValueError(
                f"{hook} must return one value for each of the {len(self._all_arms)} arms, "
                f"but returned shape {array.shape}"
            )
        return np.ascontiguousarray(array, dtype=np.float64)
