"""Mean rewards and their difference, where the rows of one cluster are not independent.

A cluster is a visitor or, without one, a request: that is what the hold-out draws.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Z = 1.959964  # for 95%
MIN_CLUSTERS = 10  # fewer say too little of their own spread to bound anything


@dataclass(frozen=True)
class Mean:
    value: float
    rows: int
    clusters: int
    error: float  # the standard error
    skew: float
    freedom: float  # the error's degrees of freedom: few, if a few clusters hold most rows


def mean_of(rewards: NDArray[Any], weights: NDArray[Any], clusters: NDArray[Any]) -> Mean | None:
    """Its moments come from a jackknife, which leaves out one cluster at a time."""
    if not len(rewards):
        return None
    _, codes = np.unique(clusters, return_inverse=True)
    weights = weights / weights.sum()
    value, shares = float(weights @ rewards), np.bincount(codes, weights)
    if len(shares) < MIN_CLUSTERS:
        return Mean(value, len(rewards), len(shares), math.inf, 0, 1)
    influences = np.bincount(codes, weights * (rewards - value)) / (1 - shares)
    error = float(np.hypot.reduce(influences))  # extreme squares would overflow or vanish
    skew = float(np.sum((influences / error) ** 3)) if error else 0
    return Mean(value, len(rewards), len(shares), error, skew, float(1 / (shares @ shares)))


def typical_reward(rewards: NDArray[Any]) -> float:
    """The size of a click or a purchase, measured from the usual outcome."""
    sizes = np.abs(rewards - np.median(rewards))
    return float(np.average(sizes, weights=sizes / sizes.max())) if sizes.any() else 0.0


def interval(agent: Mean, holdout: Mean, typical: float) -> tuple[float, float]:
    """A 95% interval for the agent's mean less the hold-out's."""
    # A group that has seen no click yet is not certain, so each is as unsure as one click makes it.
    errors = [max(mean.error, typical / mean.rows) for mean in (agent, holdout)]
    lift, error = agent.value - holdout.value, math.hypot(*errors)
    if error in (0, math.inf):
        return lift - error, lift + error
    parts = [(own / error) ** 2 for own in errors]
    quantile = _student(1 / (parts[0] ** 2 / agent.freedom + parts[1] ** 2 / holdout.freedom))
    # A group that happens to see few rare rewards also looks steadier than it is, so the side of
    # the long tail gets the Cornish-Fisher term for skew. The other side is not narrowed to match:
    # the skew is itself too noisy for that.
    skew = parts[0] ** 1.5 * _skew(agent, holdout) - parts[1] ** 1.5 * _skew(holdout, agent)
    shift = skew * (2 * Z**2 + 1) / 6
    return lift - error * (quantile - min(shift, 0)), lift + error * (quantile + max(shift, 0))


def _student(freedom: float) -> float:
    """Student's quantile, by its series in 1 / freedom."""
    return Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)


def _skew(own: Mean, other: Mean) -> float:
    """A small group may not have met its long tail yet, but the larger one has."""
    if other.clusters <= own.clusters:
        return own.skew
    borrowed = other.skew * math.sqrt(other.clusters / own.clusters)
    return max(own.skew, min(max(borrowed, -1), 1), key=abs)  # no sample shows more than 1
