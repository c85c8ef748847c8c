"""Our policies as a coba learner."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from neuralbandit._encoding.encoder import DEFAULT_WIDTH
from neuralbandit._policies.base import Policy
from neuralbandit._policies.decision import Decision
from neuralbandit.integrations._bridge import Bridge

try:
    from coba import primitives
except ImportError as error:
    raise ImportError("this adapter needs coba (the 'coba' extra): pip install coba") from error

__all__ = ["Learner"]


class Learner(primitives.Learner):  # type: ignore[misc]
    """A coba learner for discrete actions.

    `make_policy(n_features, n_arms, seed=...)` is called at the first interaction, so a policy
    class will do. `n_features` is the width that sparse or mixed contexts are encoded to.
    """

    def __init__(
        self,
        make_policy: Callable[..., Policy],
        *,
        n_features: int = DEFAULT_WIDTH,
        reward_range: tuple[float, float] = (0.0, 1.0),
        seed: int | None = None,
    ) -> None:
        self._bridge = Bridge(make_policy, n_features, reward_range, seed)
        maker = getattr(make_policy, "func", make_policy)  # sees through functools.partial
        self._params = {
            "family": getattr(maker, "__name__", "neuralbandit"),
            **getattr(make_policy, "keywords", {}),
            "seed": seed,
        }

    @property
    def params(self) -> dict[str, Any]:
        return dict(self._params)

    def predict(self, context: Any, actions: Sequence[Any]) -> tuple[Any, float, dict[str, Any]]:
        names = _names(actions)
        x = self._bridge.encode(context)
        policy, arms = self._bridge.prepare(x, names)
        decision = policy.choose(x, available=sorted(set(arms)))
        return actions[arms.index(decision.arm)], decision.probability, {"decision": decision}

    def score(self, context: Any, actions: Sequence[Any], action: Any) -> float:
        names = _names(actions)  # first, because coba probes this method with None
        x = self._bridge.encode(context)
        policy, (*arms, arm) = self._bridge.prepare(x, [*names, _name(action)])
        return float(policy.probabilities(x, available=sorted(set(arms)))[arm])

    def learn(
        self,
        context: Any,
        action: Any,
        reward: float,
        probability: float | None,
        decision: Decision | None = None,
    ) -> None:
        x = self._bridge.encode(context)
        self._bridge.learn(x, _name(action), reward, decision, probability)


def _names(actions: Sequence[Any] | None) -> list[Hashable]:
    if not actions or hasattr(actions, "is_batch"):  # coba then retries a batch row by row
        raise ValueError("this learner needs one list of discrete actions at a time")
    return [_name(action) for action in actions]


def _name(action: Any) -> Hashable:
    if hasattr(action, "is_batch"):
        raise ValueError("this learner takes one action at a time")
    if isinstance(action, primitives.Sparse):
        return frozenset(action.items())
    name: Hashable = tuple(action) if isinstance(action, primitives.Dense) else action
    return name
