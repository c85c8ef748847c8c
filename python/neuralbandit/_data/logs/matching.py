"""Ties a policy or an agent to a log's features and arms by name, or refuses."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.messages import counted, listed
from neuralbandit._core import core
from neuralbandit._data.encoding import Columns, Encoder, NamedPolicy
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.naming import Serving, as_name

NO_ARM = -1  # a candidate that is none of the policy's arms
LEFT_OUT = -2  # an arm that the policy lacks
SAMPLED_VALUES = 20  # of a column; numbers match a key of text if one of them is a known code


class Match(NamedTuple):
    arms: NDArray[np.int64]  # for each of the log's candidates: the policy's arm, or one of those
    names: list[Any]  # the log's, if candidates that are not arms earn a reputation by name


def check_log(log: Log) -> None:
    if not isinstance(log, Log):
        raise TypeError(f"log must be a Log (see Log.from_table), got {type(log).__name__}")
    if not len(log):
        raise ValueError("the log is empty")
    if not (leaks := log._screening.leaks):
        return
    key, problem = next(iter(leaks.items()))
    message = (
        f"column {key!r} {problem}, so it seems to have been recorded after the decision, and "
        f"would mislead; use log.without({', '.join(map(repr, leaks))}), or pass --ignore. If it "
        "was known before, check the probabilities, and confirm it in features= (--features)"
    )
    if not log._decisions.has_chosen_features:
        raise ValueError(message)
    warnings.warn(message.partition(";")[0], stacklevel=3)


def is_own_log(named: NamedPolicy, log: Log) -> bool:
    return named.origin is not None and named.origin == log._decisions.origin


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
    has_others = bool((indices == NO_ARM).any())
    if (has_others or candidates.descriptions.columns) and not named.engine.takes_descriptions():
        raise ValueError(
            f"the log offers candidates, but {type(named.policy).__name__} knows arms only by name "
            "and cannot use candidates or their features; AdaptiveBandit, LinUCB and "
            "ContextualThompson can"
        )
    problems = []
    if not is_agent:
        note = owner._notes.get("log", {})
        parts = {"encoder": log._decisions.columns, "descriptions": candidates.descriptions}
        problems = [
            unmatched_features(Encoder(note[part]).vocabulary, columns, note[part])
            for part, columns in parts.items()
            if part in note
        ]
    elif not is_own:
        problems = [unmatched_features(named.engine.vocabulary(), log._decisions.columns, None)]
    for problem in filter(None, problems):
        raise ValueError(
            f"{problem}; rename the columns, or pass features= or categorical= to Log.from_table"
        )
    return Match(indices, list(map(as_name, log.arms)) if is_agent and has_others else [])


def unmatched_features(
    vocabulary: core.Vocabulary, columns: Columns, encoder: Any, source: str = "log"
) -> str:
    """What is wrong, if anything. A policy has an `encoder`, whose keys must be those of `columns`.

    An agent takes new and missing keys, but both at once is a renaming or another type.
    """
    who, absent, new = "policy" if encoder else "agent", set(vocabulary.keys()), []
    for column in columns.columns:
        keys: set[int] = set()
        for part in replace(column, values=column.values[:SAMPLED_VALUES]).without_dates():
            values: Any = part.python_values() or part.levels[:1] or (0,)  # a slice may hold none
            keys.update(vocabulary.key_of(part.key, value) for value in set(values))
        absent -= keys
        # A rare key is no evidence: every log of sparse features has some that are new.
        if keys == {-1} and (encoder or 2 * len(column.values) > columns.n_rows):
            new.append(f"{column.key} ({column.kind})")
    lacking = counted(len(absent), "other feature")
    if encoder and absent:
        numbers = [key for key in encoder["numbers"] if vocabulary.key_of(key, 0.5) in absent]
        texts = [key for key in encoder["categories"] if vocabulary.key_of(key, "") in absent]
        lacking = listed(numbers + texts)
    only = [f"only the {who} has {lacking}"] * bool(absent)
    only += [f"only the {source} has {listed(new)}"] * bool(new)
    if len(only) <= (0 if encoder else 1):
        return ""
    return f"the {source}'s features are not this {who}'s: {' and '.join(only)}"
