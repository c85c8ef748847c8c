"""Ties a policy or an agent to a log's features and arms by name, or refuses."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.messages import counted, listed
from neuralbandit._data.encoding import Encoder, NamedPolicy
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.naming import Serving, as_name

NO_ARM = -1  # a candidate that is none of the policy's arms
LEFT_OUT = -2  # an arm that the policy lacks


class Match(NamedTuple):
    arms: NDArray[np.int64]  # for each of the log's candidates: the policy's arm, or one of those
    names: list[Any]  # the log's, if candidates that are not arms earn a reputation by name


def check_log(log: Log) -> None:
    if not isinstance(log, Log):
        raise TypeError(f"log must be a Log (see Log.from_table), got {type(log).__name__}")
    if not len(log):
        raise ValueError("the log is empty")


def is_own_log(named: NamedPolicy, log: Log) -> bool:
    return named.origin is not None and named.origin == log._origin


def match(
    named: NamedPolicy, log: Log, owner: Any, *, scoring: bool = False, skips_unknown: bool = False
) -> Match:
    """`owner` is the policy or the agent that `named` stands for."""
    candidates, arms = log._decisions.candidates, named.arms
    is_agent, is_own = isinstance(owner, Serving), is_own_log(named, log)
    who = "agent" if is_agent else "policy"
    # Among plain arms, a name that the policy lacks is a mistake. Otherwise it is a candidate.
    are_plain = candidates.are_plain and bool(arms)
    # A file does not say whether 7 was a number or a string.
    by_text = {} if is_own else {str(arm): index for arm, index in arms.items()}
    lacking = LEFT_OUT if are_plain else NO_ARM
    found = [arms.get(arm, by_text.get(str(arm), lacking)) for arm in log.arms]
    indices = np.array([*found, NO_ARM], np.int64)[candidates.arms]

    if are_plain and not is_own:
        unknown = [arm for arm, index in zip(log.arms, found, strict=True) if index == LEFT_OUT]
        if unknown and (not skips_unknown or len(unknown) == len(found)):
            advice = "" if scoring or skips_unknown else "; unknown_arms='skip' leaves them out"
            raise ValueError(
                f"the log has arms that this {who} lacks: {listed(unknown)}; it has "
                f"{listed(list(arms))}{advice}"
            )
        if scoring and (untried := sorted(by_text.keys() - set(map(str, log.arms)))):
            raise ValueError(
                f"this {who} has arms that the log lacks, and so cannot score: {listed(untried)}; "
                "if they were on offer, name all the arms in Log.from_table(arms=...)"
            )
    has_strangers = bool((indices == NO_ARM).any())
    if (has_strangers or candidates.descriptions.columns) and not named.engine.takes_descriptions():
        raise ValueError(
            f"the log offers candidates, but {type(named.policy).__name__} knows arms only by name "
            "and cannot use candidates or their features; AdaptiveBandit, LinUCB and "
            "ContextualThompson can"
        )
    if not is_agent:
        _check_policys_features(owner._notes.get("log", {}), log)
    elif not is_own:
        _check_agents_features(named, log)
    return Match(indices, list(map(as_name, log.arms)) if is_agent and has_strangers else [])


def _check_policys_features(note: dict[str, Any], log: Log) -> None:
    for part, encoder in ("encoder", log._encoder), ("descriptions", log._description_encoder):
        if part not in note:
            continue
        known, logged = Encoder.from_data(note[part]).known(), encoder.known() if encoder else set()
        sides = ("policy", known - logged), ("log", logged - known)
        if only := [f"only the {side} has {_listed(keys)}" for side, keys in sides if keys]:
            raise _mismatch("policy", only)


def _check_agents_features(named: NamedPolicy, log: Log) -> None:
    """An agent takes new and missing keys, but both at once is a renaming or another type."""
    known, logged, new = set(named.engine.known_keys()), set(), set()
    for column in log._decisions.columns.columns:
        parts = [(part.key, part.kind == "number") for part in column.without_dates()]
        parts += [(column.key, False)] * (column.kind == "date")
        ids = {named.engine.key_id(*part) for part in parts}
        logged |= ids
        # A rare key is no evidence: every log of sparse features has some that are new.
        if not ids & known and 2 * len(column.values) > len(log):
            new.add((column.key, column.kind))
    if new and (absent := known - logged):
        lacking = f"only the agent has {counted(len(absent), 'other feature')}"
        raise _mismatch("agent", [f"only the log has {_listed(new)}", lacking])


def _listed(features: set[Any]) -> str:
    return listed([f"{key} ({kind})" for key, kind in sorted(features)])


def _mismatch(who: str, differences: list[str]) -> ValueError:
    return ValueError(
        f"the log's features are not this {who}'s: {' and '.join(differences)}; rename the "
        "columns, or pass features= or categorical= to Log.from_table"
    )
