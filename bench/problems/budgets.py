"""Visitors under a budget, with each arm's true mean, and the best that the budget allows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
DAY = 86400
SEGMENTS = ["new", "lapsed", "regular", "loyal"]


@dataclass(frozen=True)
class Campaign:
    people: list[dict[str, object]]
    times: Array
    means: Array  # by visitor and arm
    rewards: Array
    costs: Array  # ascending
    mean_cost: float  # that the budget allows


def campaign(name: str, seed: int, days: int, daily: int) -> Campaign:
    """Traffic is nine times as heavy in the evening as at dawn, and varies by 10% from day to day.

    In "evening buyers", those who gain most also come mostly in the evening.
    """
    random = np.random.default_rng(seed)
    counts = (daily * random.normal(1, 0.1, days)).astype(int)
    phases = np.linspace(0, 1, 1441)
    intensity = np.cumsum(1 + 0.8 * np.cos(2 * np.pi * (phases - 0.8)))
    drawn = np.interp(random.random(counts.sum()), intensity / intensity[-1], phases)
    times = np.sort((np.repeat(np.arange(days), counts) + drawn) * DAY)
    segments, spend = random.integers(4, size=len(times)), random.normal(size=len(times))
    if name == "evening buyers":
        spend += 0.6 * np.cos(2 * np.pi * (times / DAY - 0.8))
    keenness = 1 / (1 + np.exp(-random.permutation([-2, -1, 0, 1])[segments] - 1.5 * spend))
    if name == "models":
        chances = 0.9 - np.outer(keenness, [0.7, 0.3, 0.05])
        costs, mean_cost, size = np.array([0.001, 0.005, 0.03]), 0.005, np.ones(len(times))
    else:
        chances = random.permutation([0.04, 0.06, 0.08, 0.1])[segments, None] + np.outer(
            keenness - 0.15, [0, 0.25]
        )
        costs, mean_cost, size = np.array([0, 1.0]), 0.1, np.ones(len(times))
    rewards = (random.random(chances.shape) < chances) * size[:, None]
    if name == "revenue":
        rewards, chances = rewards * random.gamma(4, 15, (len(times), 1)), chances * 60
    pairs = zip(segments.tolist(), spend.round(2).tolist(), strict=True)
    people: list[dict[str, object]] = [{"segment": SEGMENTS[s], "spend": x} for s, x in pairs]
    return Campaign(people, times, chances, rewards, costs, mean_cost)


def best_reward(means: Array, costs: Array, budget: float) -> float:
    """The optimum of the linear programme, as the least of its dual."""

    def dual(price: float) -> float:
        return float((means - price * costs).max(axis=1).sum() + price * budget)

    low, high = 0.0, float(np.ptp(means) / np.diff(costs).min())
    for _ in range(40):
        price = (low + high) / 2
        is_over = costs[(means - price * costs).argmax(axis=1)].sum() > budget
        low, high = (price, high) if is_over else (low, price)
    return dual(high)


def share_of_lift(means: Array, played: NDArray[np.int64], costs: Array, budget: float) -> Array:
    """Lift over the best mix of arms that ignores the visitor: the played arms', and the best."""
    blind = best_reward(means.sum(axis=0, keepdims=True), costs * len(means), budget)
    earned = means[np.arange(len(means)), played].sum()
    return np.array([earned, best_reward(means, costs, budget)]) - blind
