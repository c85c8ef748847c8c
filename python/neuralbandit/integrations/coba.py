"""Our policies as a coba learner."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from neuralbandit._policies.base import Policy
from neuralbandit._policies.decision import Decision
from neuralbandit.integrations._bridge import DEFAULT_WIDTH, Bridge

try:
    from coba import primitives
except ImportError as error:
    raise ImportError("this adapter needs coba (the 'coba' extra): pip install coba") from error

__all__ = ["Learner"]


class Learner(primitives.Learner):  # type: ignore[misc]
    """A coba learner for discrete actions.

    `make_policy(n_features, n_arms, seed=...)` is called at the first interaction, so a policy
    class will do. `n_features` is the width that sparse or mixed contexts are encoded to.
    Actions that have features are offered as candidates.
    """

    _has_features = False  # once true it stays so, since one described action may look one-hot

    def __init__(
        self,
        make_policy: Callable[..., Policy],
        *,
        n_features: int = DEFAULT_WIDTH,
        reward_range: tuple[float, float] | None = None,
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
        decision = self._bridge.choose(
            self._bridge.features(context), names, self._described(actions)
        )
        return actions[decision.arm], decision.probability, {"decision": decision}

    def score(self, context: Any, actions: Sequence[Any], action: Any) -> float:
        names = _names(actions)  # first, because coba probes this method with None
        features = self._bridge.features(context)
        chances = self._bridge.probabilities(features, names, self._described(actions))
        return chances.get(_name(action), 0.0)

    def learn(
        self,
        context: Any,
        action: Any,
        reward: float,
        probability: float | None,
        decision: Decision | None = None,
    ) -> None:
        name, features = _name(action), self._bridge.features(context)
        self._bridge.learn(features, name, reward, decision, probability, self._described([action]))

    def _described(self, actions: Sequence[Any]) -> Sequence[Any]:
        self._has_features = self._has_features or not all(map(_is_only_a_name, actions))
        return actions if self._has_features else ()


def _is_only_a_name(action: Any) -> bool:
    """coba often writes a label one-hot."""
    if isinstance(action, primitives.Sparse):
        action = [value for _, value in action.items()]
    elif not isinstance(action, primitives.Dense):
        return True
    return [value for value in action if value != 0] == [1]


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
