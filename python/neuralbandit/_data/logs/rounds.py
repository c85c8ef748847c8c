"""A log as the core's loop over logged rounds takes it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.limits import MAX_SLOTS
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.matching import Match

_Integers = NDArray[np.int64]


class Rounds(NamedTuple):
    """cpp/neuralbandit/simulation/log_loop.hpp explains the fields."""

    contexts: tuple[Any, ...]
    descriptions: tuple[Any, ...]
    arms: _Integers
    named: _Integers
    names: list[Any]
    offer_starts: _Integers
    members: NDArray[np.int32]
    offered: _Integers
    played: _Integers
    rewards: NDArray[np.float64]
    probabilities: NDArray[np.float64]
    positions: _Integers | None
    taken: NDArray[np.int32] | None
    taken_starts: _Integers | None


def log_loop(
    named: NamedPolicy,
    log: Log,
    match: Match,
    order: NDArray[np.intp] | None,
    *,
    number: int,
    seed: int = 0,
) -> core.LogLoop:
    """It learns rows as decisions with this `number`; with 0, it learns nothing."""
    rows, taken = log._decisions, log._decisions.taken
    if number:
        _check_lessons(log, named.reward_range)

    def ordered(values: Any, dtype: Any = np.int64) -> Any:
        if values is None:
            return None
        return np.ascontiguousarray(values if order is None else values[order], dtype)

    rounds = Rounds(
        (rows.columns if order is None else rows.columns.take(order)).for_core(),
        rows.candidates.descriptions.for_core(),
        match.arms,
        np.ascontiguousarray(rows.candidates.arms, np.int64),
        match.names,
        np.ascontiguousarray(rows.offers.starts, np.int64),
        np.ascontiguousarray(rows.offers.members, np.int32),
        ordered(rows.offered),
        ordered(rows.played),
        ordered(rows.rewards, float),
        ordered(_probabilities(log), float),
        ordered(rows.positions),
        taken.places if taken else None,
        ordered(taken.starts if taken else None),
    )
    return core.LogLoop(named.engine, rounds, number, seed)


def _probabilities(log: Log) -> NDArray[Any]:
    """Where none were recorded, all that was on offer is taken to have been equally likely."""
    if log.probabilities is not None:
        return log.probabilities
    return (1 / np.diff(log._decisions.offers.starts)).take(log._decisions.offered)


def _check_lessons(log: Log, reward_range: tuple[float, float]) -> None:
    low, high = reward_range
    if (outside := (log.rewards < low) | (log.rewards > high)).any():
        row = int(outside.argmax())
        raise ValueError(
            f"row {row + 1}: the reward {log.rewards[row]:g} is outside the range that is being "
            f"learnt, ({low:g}, {high:g}); set reward_range to hold every reward"
        )
    if log.positions is not None and log.positions.max() >= MAX_SLOTS:
        raise ValueError(
            f"row {log.positions.argmax() + 1}: a policy learns from at most {MAX_SLOTS} slots; "
            f"pass log[log.positions < {MAX_SLOTS}]"
        )
