"""Ties a policy or an agent to a log's features and arms by name, or refuses."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._encoding import Encoder
from neuralbandit._messages import listed
from neuralbandit._offline.learner import Learner
from neuralbandit._offline.log import Log
from neuralbandit._policies.base import Policy

NOTE_VERSION = 1


def check_log(log: Log) -> None:
    if not isinstance(log, Log):
        raise TypeError(f"log must be a Log (see Log.from_table), got {type(log).__name__}")
    if not len(log):
        raise ValueError("the log is empty")


def probabilities(log: Log) -> NDArray[np.float64]:
    if log.probabilities is None:
        raise ValueError("this log has no probabilities")
    return log.probabilities


def learner_of(policy: Policy, log: Log) -> Learner:
    """A policy knows no names, so it takes the log's unless a warm start has given it some."""
    if not isinstance(policy, Policy):
        raise TypeError(f"expected a policy or an agent, got {policy!r:.80}")
    if note := policy._notes.get("log"):
        if note["version"] != NOTE_VERSION:
            raise ValueError("this policy was warmed by a later release; upgrade neuralbandit")
        encoder, names = Encoder.from_data(note["encoder"]), note["arms"]
        if policy.n_arms != len(names):
            raise ValueError(
                f"this policy has {policy.n_arms} arms, but the log that warmed it named only "
                f"{len(names)}; an Agent keeps the names of arms that are added"
            )
        arms = {name: at for at, name in enumerate(names)}
        return Learner(policy, encoder, arms, tuple(note["reward_range"]), list(note["trained_on"]))
    if (policy.n_features, policy.n_arms) != (log.n_features, log.n_arms):
        raise ValueError(
            f"the log has {log.n_features} features and {log.n_arms} arms, but this policy was "
            f"built for {policy.n_features} and {policy.n_arms}; build it with log.n_features and "
            "log.n_arms"
        )
    arms = {name: at for at, name in enumerate(log.arms)}
    return Learner(policy, log._encoder, arms, log._reward_range)


def keep_names(learner: Learner) -> None:
    learner.policy._notes["log"] = {
        "version": NOTE_VERSION,
        "encoder": learner.encoder.to_data(),
        "arms": [str(arm) for arm in learner.arms],
        "reward_range": list(learner.reward_range),
        "trained_on": learner.trained_on,
    }


def is_own_log(learner: Learner, log: Log) -> bool:
    return learner.origin is not None and learner.origin == log._origin


def match(learner: Learner, log: Log, *, is_agent: bool, scoring: bool) -> NDArray[np.intp]:
    """The learner's index of each of the log's arms, or -1 for one that it has removed."""
    # A file does not say whether 7 was a number or a string.
    index = {str(arm): at for arm, at in learner.arms.items()}
    names = [str(arm) for arm in log.arms]
    if not is_own_log(learner, log):
        who = "agent" if is_agent else "policy"
        if unknown := [arm for arm in log.arms if str(arm) not in index]:
            raise ValueError(
                f"the log has arms that this {who} lacks: {listed(unknown)}; it has "
                f"{listed(list(learner.arms))}"
            )
        if scoring and (untried := sorted(index.keys() - set(names))):
            raise ValueError(
                f"this {who} has arms that the log lacks, and so cannot score: {listed(untried)}; "
                "if they were on offer, name all the arms in Log.from_table(arms=...)"
            )
        _check_features(learner.encoder.known(), log._encoder.known(), who)
    learner.encoder.learn_columns(log._decisions.columns)
    return np.array([learner.arms.get(arm, index.get(str(arm), -1)) for arm in log.arms])


def _check_features(known: set[Any], logged: set[Any], who: str) -> None:
    absent, new = sorted(known - logged), sorted(logged - known)
    # An agent takes new keys and missing keys, but both at once is a renaming or another type.
    if (absent and new) if who == "agent" else (absent or new):
        only = [
            f"only the {side} has {listed([f'{key} ({kind})' for key, kind in features])}"
            for side, features in ((who, absent), ("log", new))
            if features
        ]
        raise ValueError(
            f"the log's features are not this {who}'s: {' and '.join(only)}; rename the columns, "
            "or pass features= or categorical= to Log.from_table"
        )


def unit_rewards(learner: Learner, log: Log) -> list[float]:
    """The log's rewards, mapped from the learner's range onto [0, 1]."""
    low, high = learner.reward_range
    outside = (log.rewards < low) | (log.rewards > high)
    if outside.any():
        row = int(outside.argmax())
        raise ValueError(
            f"row {row + 1}: the reward {log.rewards[row]:g} is outside the range that is being "
            f"learnt, ({low:g}, {high:g}); set reward_range to hold every reward"
        )
    scaled: list[float] = ((log.rewards - low) / (high - low)).tolist()
    return scaled
