"""Our policies as a River bandit policy."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from neuralbandit._core import core
from neuralbandit._policies import base
from neuralbandit._policies.decision import Decision
from neuralbandit.integrations._bridge import DEFAULT_WIDTH, Bridge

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
        reward_range: tuple[float, float] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        # River clones an object from the attributes that are named like its parameters.
        self.make_policy, self.n_features = make_policy, n_features
        self.reward_range, self.seed = reward_range, seed
        self._bridge = Bridge(make_policy, n_features, reward_range, seed)
        self._waiting: OrderedDict[tuple[ArmID, int], Decision] = OrderedDict()

    def _pull(self, arm_ids: list[ArmID], context: Any = None) -> ArmID:
        features, names = self._bridge.features(context), list(arm_ids)
        decision = self._bridge.choose(features, names)
        arm_id = names[decision.arm]
        self._waiting[arm_id, _hash(features)] = decision
        if len(self._waiting) > _MAX_WAITING:
            self._waiting.popitem(last=False)
        return arm_id

    def update(self, arm_id: ArmID, context: Any = None, reward: Any = None) -> None:
        """Learn a reward. River's loops without contexts call this as `update(arm_id, reward)`."""
        if reward is None:
            context, reward = None, context
        features = self._bridge.features(context)
        self._bridge.learn(features, arm_id, reward, self._waiting.get((arm_id, _hash(features))))
        super().update(arm_id, context, reward)  # type: ignore[no-untyped-call]


def _hash(features: dict[str, Any]) -> int:
    return hash(core.context_json(dict(sorted(features.items()))))
