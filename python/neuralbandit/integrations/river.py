"""Our policies as a River bandit policy."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from neuralbandit._encoding.encoder import DEFAULT_WIDTH
from neuralbandit._policies import base
from neuralbandit._policies.decision import Decision
from neuralbandit.integrations._bridge import Bridge

try:
    from river.bandit.base import ArmID, ContextualPolicy
except ImportError as error:
    raise ImportError("this adapter needs River (the 'river' extra): pip install river") from error

__all__ = ["Policy"]

_MAX_WAITING = 10_000  # pulls kept for their update; River's replay never updates most of them


class Policy(ContextualPolicy):
    """A River contextual policy.

    `make_policy(n_features, n_arms, seed=...)` is called at the first pull, so a policy class
    will do. `n_features` is the width that contexts are encoded to.
    """

    def __init__(
        self,
        make_policy: Callable[..., base.Policy],
        *,
        n_features: int = DEFAULT_WIDTH,
        reward_range: tuple[float, float] = (0.0, 1.0),
        seed: int | None = None,
    ) -> None:
        super().__init__()
        # River clones an object from the attributes that are named like its parameters.
        self.make_policy, self.n_features = make_policy, n_features
        self.reward_range, self.seed = reward_range, seed
        self._bridge = Bridge(make_policy, n_features, reward_range, seed)
        self._waiting: OrderedDict[tuple[ArmID, int], Decision] = OrderedDict()

    def _pull(self, arm_ids: list[ArmID], context: Any = None) -> ArmID:
        x = self._bridge.encode(context)
        policy, arms = self._bridge.prepare(x, arm_ids)
        decision = policy.choose(x, available=arms)
        arm_id = list(arm_ids)[arms.index(decision.arm)]
        self._waiting[arm_id, hash(x.tobytes())] = decision
        if len(self._waiting) > _MAX_WAITING:
            self._waiting.popitem(last=False)
        return arm_id

    def update(self, arm_id: ArmID, context: Any = None, reward: Any = None) -> None:
        """Learn a reward. River's loops without contexts call this as `update(arm_id, reward)`."""
        if reward is None:
            context, reward = None, context
        x = self._bridge.encode(context)
        self._bridge.learn(x, arm_id, reward, self._waiting.get((arm_id, hash(x.tobytes()))))
        super().update(arm_id, context, reward)  # type: ignore[no-untyped-call]
