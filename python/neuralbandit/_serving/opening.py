"""From an agent's arguments to its state: a new one, or a stored one that they must fit."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from neuralbandit._base import checks
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy, names
from neuralbandit._data.encoding.names import Name
from neuralbandit._policies.adaptive import AdaptiveBandit
from neuralbandit._policies.base import Policy
from neuralbandit._policies.native import KINDS, NativePolicy
from neuralbandit._serving import settings
from neuralbandit._serving.state import Identity, State, logger, policy_options

Arms = dict[Name, Any]  # and the features of each, or None
MakePolicy = Callable[..., Policy]

MIN_WIDTH, MAX_WIDTH = 8, 1 << 20
ADAPTIVE_WIDTH = 1 << 14  # AdaptiveBandit pays only for the features that it has seen
OTHER_WIDTH = 512  # the other policies pay for every position, and LinUCB for its square


class NoAgentError(ValueError):
    pass


@dataclass(frozen=True)
class Arguments:
    """None, or a setting's absence, means as stored, or else the default."""

    arms: Arms | None
    policy: MakePolicy | None
    seed: int | None
    n_features: int | None
    settings: dict[str, float]


def check_arms(arms: Any) -> Arms:
    listed = [names.check_name(name) for name in names.listed_names("arms", arms)]
    names.check_distinct("arms", listed)
    if isinstance(arms, Mapping) and names.has_descriptions(arms):
        return dict(zip(listed, arms.values(), strict=True))
    # A set of strings has another order in every process, and a seed must give the same run.
    return dict.fromkeys(sorted(listed, key=repr) if isinstance(arms, (set, frozenset)) else listed)


def new_state(given: Arguments, now: float, history: core.History | None = None) -> State:
    """Its first events are in its outbox, or else in the `history` of an agent in memory."""
    if given.arms is None and history is None:
        raise NoAgentError(
            "there is no agent to reopen, and a new one needs a list of arms, which may be []"
        )
    identity = Identity(checks.seed(given.seed), os.urandom(16).hex(), len(given.arms or ()))
    make = AdaptiveBandit if given.policy is None else given.policy
    width = ADAPTIVE_WIDTH if getattr(make, "func", make) is AdaptiveBandit else OTHER_WIDTH
    policy = _build(make, width if given.n_features is None else _width(given), identity)
    named = NamedPolicy.growing(policy, (0, 1))
    takes_any_reward = named.engine.takes_any_reward()
    bounds = {} if takes_any_reward else {"reward_low": 0.0, "reward_high": 1.0}
    stored = {**settings.DEFAULTS, **bounds, **given.settings}
    settings.check_together(stored, takes_any_reward=takes_any_reward)
    named.origin = os.urandom(16).hex()
    state = State(named, identity)
    state.record_to(history)
    session = state.new_session()
    session.configure(stored, now)
    session.declare(given.arms or {}, now)
    return state


def changed_settings(state: State, given: Arguments) -> dict[str, float]:
    """Refuses arguments that conflict with a stored agent."""
    policy, pairs = state.named.policy, dict[str, tuple[Any, Any]]()
    if given.seed is not None:
        pairs["seed"] = checks.seed(given.seed), state.identity.seed
    if given.n_features is not None:
        pairs["n_features"] = _width(given), policy.n_features
    if given.policy is not None:
        asked = policy_options(_build(given.policy, policy.n_features, state.identity))
        stored = policy_options(policy)
        keys = stored.keys() | asked.keys() if asked["kind"] == stored["kind"] else ["kind"]
        pairs |= {f"the policy's {key}": (asked.get(key), stored.get(key)) for key in sorted(keys)}
    if conflicts := _differences(pairs):
        raise ValueError(
            f"these arguments conflict with the stored agent: {conflicts}. Leave an argument out "
            "to keep what is stored, or start a new agent"
        )
    before = state.settings()
    after = before | given.settings
    settings.check_together(after, takes_any_reward=state.named.engine.takes_any_reward())
    return {} if after == before else given.settings


def announce(state: State, changes: dict[str, float]) -> None:
    old, new = map(settings.as_arguments, (state.settings(), state.settings() | changes))
    if differences := _differences({name: (new[name], old[name]) for name in old}):
        logger.warning("the agent's settings have changed: %s", differences)


def _differences(pairs: Mapping[str, tuple[Any, Any]]) -> str:
    return "; ".join(
        f"{name} is {new!r:.80}, but was {old!r:.80}"
        for name, (new, old) in pairs.items()
        if new != old
    )


def _width(given: Arguments) -> int:
    return checks.integer("n_features", given.n_features, MIN_WIDTH, MAX_WIDTH)


def _build(make: MakePolicy, n_features: int, identity: Identity) -> NativePolicy:
    if not callable(make):
        raise TypeError(
            "policy must be a class, such as nb.AdaptiveBandit, or a function that takes "
            f"(n_features, n_arms, seed=...), but got {checks.describe(make)}"
        )
    n_arms = max(identity.n_first_arms, 1)
    policy = make(n_features, n_arms, seed=identity.seed)
    if not isinstance(policy, NativePolicy) or type(policy) not in KINDS.values():
        raise TypeError(
            f"an agent needs a built-in policy, but got {type(policy).__name__}; one written in "
            "Python cannot be stored, since loading it would run code"
        )
    if (policy.n_features, policy.n_arms) != (n_features, n_arms):
        raise ValueError(
            f"policy was asked for {n_features} features and {n_arms} arms, but built "
            f"{policy.n_features} and {policy.n_arms}"
        )
    return policy
