"""From an agent's arguments to its state: a new one, or a recovered one that they must fit."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from neuralbandit._base import checks
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy, names
from neuralbandit._data.encoding.names import Name
from neuralbandit._policies.adaptive import AdaptiveBandit
from neuralbandit._serving import settings as options
from neuralbandit._serving.settings import MakePolicy, Settings, build_policy, policy_options
from neuralbandit._serving.state import Description, Header, State, read_description

Arms = dict[Name, Any]  # and the features of each, or None


class NoAgentError(ValueError):
    pass


@dataclass(frozen=True)
class Arguments:
    """None, or a setting's absence, means as stored, or else the default."""

    arms: Arms | None
    policy: MakePolicy | None
    seed: int | None
    n_features: int | None
    settings: dict[str, Any]


def check_arms(arms: Any) -> Arms:
    listed = [names.check_name(name) for name in names.listed_names("arms", arms)]
    names.check_distinct("arms", listed)
    if isinstance(arms, Mapping) and names.has_descriptions(arms):
        return dict(zip(listed, arms.values(), strict=True))
    # A set of strings has another order in every process, and a seed must give the same run.
    return dict.fromkeys(sorted(listed, key=repr) if isinstance(arms, (set, frozenset)) else listed)


def new_state(
    given: Arguments, *, in_memory: bool = False
) -> tuple[State, list[Description | None]]:
    """The state, and the description of each of its arms."""
    if given.arms is None and not in_memory:
        raise NoAgentError(
            "there is no agent to reopen, and a new one needs a list of arms, which may be []"
        )
    arms = given.arms or {}
    settings, seed = Settings().updated(given.settings), checks.seed(given.seed)
    make = AdaptiveBandit if given.policy is None else given.policy
    is_adaptive = getattr(make, "func", make) is AdaptiveBandit
    width = options.ADAPTIVE_WIDTH if is_adaptive else options.OTHER_WIDTH
    width = width if given.n_features is None else options.check_width(given.n_features)
    policy = build_policy(make, width, max(len(arms), 1), seed)

    def with_arms(described: bool) -> NamedPolicy:
        named = NamedPolicy.growing(policy, settings.reward_range)
        for name, features in arms.items():
            named.engine.add_arm(name, features if described else None)
        return named

    try:
        named = with_arms(True)
    except (TypeError, ValueError) as error:
        _warn_of_unused_features(error)
        named, arms = with_arms(False), dict.fromkeys(arms)
    named.origin = os.urandom(16).hex()
    reader = core.Reader(named.engine)
    descriptions = [read_description(reader, features) for features in arms.values()]
    header = Header(settings, seed, [list(arms), list(arms)], _ids_of(descriptions))
    return State(named, header, in_memory=in_memory), descriptions


def reopening(state: State, given: Arguments) -> tuple[dict[str, Any], dict[Name, Description]]:
    """The detail of the "open" event, and the descriptions that were edited since the last one."""
    check_fits(state, given)
    first, latest = state.header.declared_arms
    ids, edited = state.header.declared_descriptions, {}
    if given.arms is not None:
        before = dict(zip(latest, ids, strict=False))
        descriptions = _usable_descriptions(state, given.arms)
        latest, ids = list(given.arms), _ids_of(descriptions)
        for name, description in zip(latest, descriptions, strict=True):
            if description and description.id != before.get(name) and state.engine.has_arm(name):
                edited[name] = description
    detail = {
        "settings": asdict(state.settings.updated(given.settings)),
        "declared_arms": [first, latest],
        "declared_descriptions": ids,
        "dropped_from": None,
    }
    return detail, edited


def is_news(state: State, detail: dict[str, Any]) -> bool:
    """Whether an "open" event would change anything."""
    header = state.header
    before = asdict(header.settings), header.declared_arms, header.declared_descriptions
    return before != (detail["settings"], detail["declared_arms"], detail["declared_descriptions"])


def check_fits(state: State, given: Arguments) -> None:
    if conflicts := _conflicts(state, given):
        raise ValueError(
            f"these arguments conflict with the journal: {'; '.join(conflicts)}. Leave an argument "
            "out to keep what the journal has, or start a new one"
        )


def arms_fit(state: State, arms: Arms | None) -> bool:
    # A program that restarts passes the list that it always has, whatever it has added since.
    return arms is None or set(arms) in map(set, [state.named.arms, *state.header.declared_arms])


def _usable_descriptions(state: State, arms: Arms) -> list[Description | None]:
    reader = core.Reader(state.named.engine)
    try:
        for features in arms.values():
            state.engine.check_description(features)
    except (TypeError, ValueError) as error:
        _warn_of_unused_features(error)
        arms = dict.fromkeys(arms)
    return [read_description(reader, features) for features in arms.values()]


def _warn_of_unused_features(error: Exception) -> None:
    # Not an error: any dict has always served as a list of its keys.
    warnings.warn(f"only the keys of arms are used, not its features: {error}", stacklevel=5)


def _ids_of(descriptions: list[Description | None]) -> list[int]:
    return [one.id if one else 0 for one in descriptions] if any(descriptions) else []


def _conflicts(state: State, given: Arguments) -> list[str]:
    pairs: dict[str, tuple[Any, Any]] = {}
    policy, header = state.named.policy, state.header
    if given.seed is not None:
        pairs["seed"] = checks.seed(given.seed), header.seed
    if given.n_features is not None:
        pairs["n_features"] = options.check_width(given.n_features), policy.n_features
    if "reward_range" in given.settings:
        asked_range = checks.check_reward_range(given.settings["reward_range"])
        pairs["reward_range"] = asked_range, state.settings.reward_range
    if given.policy is not None:
        n_arms = max(len(header.declared_arms[0]), 1)
        fresh = build_policy(given.policy, policy.n_features, n_arms, header.seed)
        asked, stored = policy_options(fresh), policy_options(policy)
        keys = stored.keys() | asked.keys() if asked["kind"] == stored["kind"] else ["kind"]
        pairs |= {f"the policy's {key}": (asked.get(key), stored.get(key)) for key in sorted(keys)}
    conflicts = [
        f"{name} is {new!r:.80}, but was {old!r:.80}"
        for name, (new, old) in pairs.items()
        if new != old
    ]
    if given.arms is not None and not arms_fit(state, given.arms):
        current = state.named.arms
        extra = names.listed(name for name in given.arms if name not in current)
        lacking = names.listed(sorted(current.keys() - given.arms, key=repr))
        conflicts.append(
            f"arms differ (only in the list: {extra}; only in the journal: {lacking}), and are "
            "changed by add_arm and remove_arm"
        )
    return conflicts
