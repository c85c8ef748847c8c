"""What both adapters need: a policy built on first use, for actions and contexts of any kind."""

import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from types import SimpleNamespace
from typing import Any

from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_FEATURES
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._policies.base import Policy
from neuralbandit._policies.decision import Decision

DEFAULT_WIDTH = 512  # room for dozens of features, even in a policy that pays for each
MIN_WIDTH = 8
MAX_ARMS = 1000  # more means that every round brings new ones
_PICKLE_VERSION = 2
_ROW = "x"  # the key under which a row of numbers goes, as a vector


class _EncoderV1:
    """Holds the state of the encoder in a pickle of version 1."""


# Such a pickle names an adapter, and so loads this module, before it names that encoder.
sys.modules["neuralbandit._encoding.encoder"] = SimpleNamespace(Encoder=_EncoderV1)  # type: ignore[assignment]


class Bridge:
    """An action has a name, which may be anything hashable, and perhaps features."""

    def __init__(
        self,
        make_policy: Callable[..., Policy],
        n_features: int,
        reward_range: tuple[float, float] | None,
        seed: int | None,
    ) -> None:
        if not callable(make_policy):
            raise TypeError(
                "make_policy must be a policy class, or a function of (n_features, n_arms, "
                f"seed=...), got {make_policy!r:.80}"
            )
        self._make_policy, self._seed = make_policy, seed
        self._reward_range = reward_range and checks.check_reward_range(reward_range)
        self._width = checks.integer("n_features", n_features, MIN_WIDTH, MAX_FEATURES)
        self._is_dense: bool | None = None
        self._named: NamedPolicy | None = None
        self._arms: dict[Hashable, int] = {}

    def features(self, context: Any) -> dict[str, Any]:
        """Rows of numbers pass through to the policy; anything else goes by name or by position."""
        if isinstance(context, (str, Real)):
            context = [context]
        if self._is_dense is None:
            self._is_dense = _is_row(context) and len(context) > 0 and _are_numbers(context)
            self._width = len(context) if self._is_dense else self._width
        if not self._is_dense:
            return _by_name(context)
        row = list(context) if _is_row(context) else []
        if len(row) != self._width or isinstance(row[0], str):
            raise ValueError(
                f"each context must be a row of {self._width} numbers, as the first was, but got "
                f"{context!r:.60}"
            )
        return {_ROW: row}

    def choose(
        self, features: dict[str, Any], names: Sequence[Hashable], actions: Sequence[Any] = ()
    ) -> Decision:
        """Its `arm` is an index into `names`. `actions` are their features, if they have any."""
        engine, offer = self._offer(names, actions)
        place, probability, memo = core.named_choose(engine, features, list(offer.values()))
        decision = Decision(names.index(list(offer)[place]), probability)
        decision._memo = memo
        return decision

    def probabilities(
        self, features: dict[str, Any], names: Sequence[Hashable], actions: Sequence[Any] = ()
    ) -> dict[Hashable, float]:
        engine, offer = self._offer(names, actions)
        chances = core.named_probabilities(engine, features, list(offer.values()))
        return dict(zip(offer, chances, strict=True))

    def learn(
        self,
        features: dict[str, Any],
        name: Hashable,
        reward: float,
        decision: Decision | None,
        probability: float | None = None,
        actions: Sequence[Any] = (),
    ) -> None:
        """Without a decision of ours the row is someone else's, and unweighted if need be."""
        engine, offer = self._offer([name], actions)
        low, high = engine.reward_range()
        if not low <= reward <= high:
            raise ValueError(
                f"the reward {reward!r} is outside reward_range=({low:g}, {high:g}); pass a range "
                "that holds every reward"
            )
        decision = decision or Decision(0, probability or 1.0)
        core.named_learn(
            engine, features, offer[name], decision.probability, decision._memo, float(reward)
        )

    def _offer(
        self, names: Sequence[Hashable], actions: Sequence[Any]
    ) -> tuple[core.NamedEngine, dict[Hashable, Any]]:
        """For each distinct name, the policy's arm or the description."""
        if self._named is None:
            n_arms = min(max(len(set(names)), 2), MAX_ARMS)
            self._hold(self._make_policy(self._width, n_arms, seed=self._seed))
        assert self._named is not None
        engine = self._named.engine
        if actions and engine.takes_descriptions():
            return engine, dict(zip(names, map(_description, actions), strict=True))
        new = [name for name in dict.fromkeys(names) if name not in self._arms]
        if len(self._arms) + len(new) > MAX_ARMS:
            raise ValueError(
                f"more than {MAX_ARMS:,} different arms have been offered; for actions that change "
                "each round, give them features, and use a policy that takes candidates"
            )
        if actions and not self._arms:
            warnings.warn(
                f"{type(self._named.policy).__name__} cannot use the actions' features, so each "
                "distinct action is an arm; AdaptiveBandit, LinUCB and ContextualThompson can",
                stacklevel=4,
            )
        for name in new:
            engine.add_arm(len(self._arms), None)
            self._arms[name] = len(self._arms)
        return engine, {name: self._arms[name] for name in names}

    def _hold(self, policy: Policy, encoder: dict[str, Any] | None = None) -> None:
        if self._is_dense:
            numbers = {f"{_ROW}[{at}]": (at, 0.0, 1.0) for at in range(self._width)}
            encoder = {"n_features": self._width, "n_shared": 0, "numbers": numbers}
            encoder |= {"categories": {}, "missing": {}}
        stated = self._reward_range or (0.0, 1.0)
        if encoder is None:
            self._named = NamedPolicy.growing(policy, stated)
        else:
            self._named = NamedPolicy.pinned(policy, stated, encoder, grows=not self._is_dense)
        if self._reward_range is None:
            self._named.take_any_reward()

    def __getstate__(self) -> dict[str, Any]:
        named = self._named and (self._named.policy, self._named.engine.write(False))
        return {**vars(self), "_named": named, "version": _PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.pop("version", 1)
        if version > _PICKLE_VERSION:
            raise ValueError("this adapter was pickled by a newer neuralbandit; upgrade to read it")
        if version == 1:
            return self._migrate(state)
        vars(self).update(state, _named=state["_named"] and NamedPolicy.loaded(*state["_named"]))

    def _migrate(self, old: dict[str, Any]) -> None:
        policy, reward_range = old["_policy"], (old["_low"], old["_high"])
        encoder = {name.lstrip("_"): value for name, value in vars(old["_encoder"]).items()}
        Bridge.__init__(
            self, old["_make_policy"], encoder["n_features"], reward_range, old["_seed"]
        )
        if policy is None:
            return
        self._is_dense, self._width, self._arms = old["_is_dense"], policy.n_features, old["_arms"]
        self._hold(policy, encoder)
        assert self._named is not None
        for index in range(len(self._arms)):
            self._named.engine.adopt_arm(index, index)


def _is_row(features: Any) -> bool:
    return features is not None and not hasattr(features, "items")


def _are_numbers(row: Any) -> bool:
    return all(isinstance(value, Real) for value in row)


def _by_name(features: Any) -> dict[str, Any]:
    items = enumerate(features) if _is_row(features) else (features or {}).items()
    return {str(key): value for key, value in items}


def _description(action: Any) -> dict[str, Any]:
    return _by_name([action] if isinstance(action, (str, Real)) else action)
