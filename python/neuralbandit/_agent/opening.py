"""From an agent's arguments to its state: a new one, or a recovered one that they must fit."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from neuralbandit import _checks
from neuralbandit._agent.arms import Arm, Name, Roster, listed
from neuralbandit._agent.backlog import DROPPED
from neuralbandit._agent.settings import (
    MakePolicy,
    Settings,
    build_policy,
    check_width,
    policy_options,
)
from neuralbandit._agent.state import State
from neuralbandit._encoding import Encoder
from neuralbandit._offline.learner import check_reward_range
from neuralbandit._policies.adaptive import AdaptiveBandit


@dataclass(frozen=True)
class Arguments:
    """None, or a setting's absence, means as stored, or else the default."""

    arms: list[Name] | None
    policy: MakePolicy | None
    seed: int | None
    n_features: int | None
    settings: dict[str, Any]


def new_state(given: Arguments) -> State:
    if given.arms is None:
        raise ValueError("there is no journal to reopen, and a new agent needs a list of arms")
    settings, seed = Settings().updated(given.settings), _checks.seed(given.seed)
    encoder = Encoder() if given.n_features is None else Encoder(check_width(given.n_features))
    make = AdaptiveBandit if given.policy is None else given.policy
    policy = build_policy(make, encoder.n_features, len(given.arms), seed)
    roster = Roster([Arm(name, slot) for slot, name in enumerate(given.arms)], policy.n_arms)
    return State(policy, encoder, roster, settings, seed, [given.arms, given.arms])


def reopening(state: State, given: Arguments, now: float) -> dict[str, Any]:
    """The detail of the "open" event, or an error that lists every conflict."""
    if conflicts := _conflicts(state, given):
        raise ValueError(
            f"these arguments conflict with the journal: {'; '.join(conflicts)}. Leave an argument "
            "out to keep what the journal has, or use a new path"
        )
    settings = state.settings.updated(given.settings)
    first, latest = state.declared_arms
    return {
        "settings": asdict(settings),
        "declared_arms": [first, given.arms or latest],
        "dropped_from": _first_unwatched(state, settings, now),
    }


def _first_unwatched(state: State, settings: Settings, now: float) -> int | None:
    """The first pending decision that spent over half of its window with the agent down.

    Its silence says little. The later ones go with it even if rewarded: keeping the clicks and
    dropping the rest would mislead the policy as badly.
    """
    if settings.expire_while_down:
        return None
    window, stopped = settings.reward_window, state.now
    for record in state.backlog.pending.values():
        if record.place != DROPPED and min(record.time + window, now) - stopped > window / 2:
            return record.number
    return None


def _conflicts(state: State, given: Arguments) -> list[str]:
    pairs: dict[str, tuple[Any, Any]] = {}
    if given.seed is not None:
        pairs["seed"] = _checks.seed(given.seed), state.seed
    if given.n_features is not None:
        pairs["n_features"] = check_width(given.n_features), state.encoder.n_features
    if "reward_range" in given.settings:
        asked_range = check_reward_range(given.settings["reward_range"])
        pairs["reward_range"] = asked_range, state.settings.reward_range
    if given.policy is not None:
        n_arms = len(state.declared_arms[0])
        fresh = build_policy(given.policy, state.encoder.n_features, n_arms, state.seed)
        asked, stored = policy_options(fresh), policy_options(state.policy)
        names = stored.keys() | asked.keys() if asked["kind"] == stored["kind"] else ["kind"]
        pairs |= {f"the policy's {key}": (asked.get(key), stored.get(key)) for key in sorted(names)}
    conflicts = [
        f"{name} is {new!r:.80}, but was {old!r:.80}"
        for name, (new, old) in pairs.items()
        if new != old
    ]
    # A program that restarts passes the list that it always has, whatever it has added since.
    current = state.roster.by_name
    if given.arms is not None and set(given.arms) not in map(set, [current, *state.declared_arms]):
        extra = listed(name for name in given.arms if name not in current)
        lacking = listed(sorted(current.keys() - given.arms, key=repr))
        conflicts.append(
            f"arms differ (only in the list: {extra}; only in the journal: {lacking}), and are "
            "changed by add_arm and remove_arm"
        )
    return conflicts
