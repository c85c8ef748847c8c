"""A log as the core's loop over logged rounds takes it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.matching import Match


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
    rows = log._decisions
    if number:
        _check_rewards(log, named.reward_range)

    def ordered(values: Any, dtype: Any = np.int64) -> Any:
        if values is None:
            return None
        return np.ascontiguousarray(values if order is None else values[order], dtype)

    # Where none were recorded, all that was on offer is taken to have been equally likely.
    chances = log.probabilities
    if chances is None:
        chances = (1 / np.diff(rows.offers.starts)).take(rows.offered)
    rounds = {  # cpp/neuralbandit/simulation/log_loop.hpp explains these
        "contexts": (rows.columns if order is None else rows.columns.take(order)).for_core(),
        "descriptions": rows.candidates.descriptions.for_core(),
        "arms": match.arms,
        "named": np.ascontiguousarray(rows.candidates.arms, np.int64),
        "names": match.names,
        "offer_starts": np.ascontiguousarray(rows.offers.starts, np.int64),
        "members": np.ascontiguousarray(rows.offers.members, np.int32),
        "offered": ordered(rows.offered),
        "played": ordered(rows.played),
        "rewards": ordered(rows.rewards, float),
        "probabilities": ordered(chances, float),
        "positions": ordered(rows.positions),
        "taken": rows.taken,
        "taken_starts": ordered(rows.taken_starts),
    }
    return core.LogLoop(named.engine, rounds, number, seed)


def _check_rewards(log: Log, reward_range: tuple[float, float]) -> None:
    low, high = reward_range
    if (outside := (log.rewards < low) | (log.rewards > high)).any():
        row = int(outside.argmax())
        raise ValueError(
            f"row {row + 1}: the reward {log.rewards[row]:g} is outside the range that is being "
            f"learnt, ({low:g}, {high:g}); set reward_range to hold every reward"
        )
