"""The order in which a log's rows are taught."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.logs.log import Log

MAX_COINCIDENCE = 1e-6  # rows are plainly sorted if chance would leave them so less often than this
# Of the rewards that are not the commonest. Chance puts half or more out of order, and joining
# sorted files only a few.
MAX_OUT_OF_ORDER = 0.01


def teaching_order(log: Log, seed: int) -> tuple[NDArray[np.intp] | None, tuple[str, ...]]:
    """The rows to teach, or None for all as they stand, and a warning if they were shuffled.

    Times decide, if there are any. What they leave open is shuffled if it is plainly sorted.
    """
    times, rewards, actions = log.times, log.rewards, log._decisions.actions
    order = None
    if times is not None and (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        times, rewards, actions = times[order], rewards[order], actions[order]
    tied = np.ones(len(log) - 1, bool) if times is None else times[1:] == times[:-1]
    if log._decisions.origin is not None or not tied.any():  # an agent knows the true order
        return order, ()
    if _is_sorted(rewards, tied):
        key = "reward"
    elif _is_grouped(actions, tied):
        key = "arm"
    else:
        return order, ()
    order = np.random.default_rng(seed).permutation(len(log))
    if log.times is None:
        advice = "to teach them in their true order, name a column of times in time="
        return order, (f"the log's rows are sorted by {key}, so they were shuffled; {advice}",)
    order = order[np.argsort(log.times[order], kind="stable")]
    return order, (f"rows with the same time are sorted by {key}, so they were shuffled",)


def _is_sorted(values: NDArray[Any], tied: NDArray[np.bool_]) -> bool:
    steps = np.diff(values)[tied]
    uncommon = len(steps) - np.unique(values[1:][tied], return_counts=True)[1].max()
    if min((steps > 0).sum(), (steps < 0).sum()) > MAX_OUT_OF_ORDER * uncommon:
        return False
    in_runs = tied & (values[1:] == values[:-1])
    return _log_orders(tied) - _log_orders(in_runs) > math.log(2 / MAX_COINCIDENCE)


def _is_grouped(arms: NDArray[np.intp], tied: NDArray[np.bool_]) -> bool:
    """Whether each arm's rows stand together. The arms may be sorted by anything."""
    in_runs = tied & (arms[1:] == arms[:-1])
    firsts, span = np.flatnonzero(np.append(True, ~in_runs)), int(arms.max()) + 2
    if len(firsts) > span * (1 + np.count_nonzero(~tied)):
        return False
    ties = np.append(0, np.cumsum(~tied))[firsts]
    if len(np.unique(ties * span + arms[firsts])) < len(firsts):
        return False
    groupings = _log_orders(in_runs) + _log_orders(ties[1:] == ties[:-1])
    return _log_orders(tied) - groupings > math.log(1 / MAX_COINCIDENCE)


def _log_orders(joined: NDArray[np.bool_]) -> float:
    """The log of the number of ways to reorder things within their runs. `joined` links a run."""
    sizes = np.diff(np.flatnonzero(np.concatenate([[True], ~joined, [True]])))
    log_factorials = np.log(np.arange(1, sizes.max() + 1)).cumsum()
    return float(log_factorials[sizes - 1].sum())
