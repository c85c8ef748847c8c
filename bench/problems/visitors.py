"""Visitors as an agent meets them: dicts of named features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

N_ARMS = 10
CATEGORIES = {"country": 20, "device": 3, "browser": 6, "page": 50, "referrer": 10}
NUMBERS = ("age", "hour", "visits", "basket", "recency")


@dataclass(frozen=True)
class Visitors:
    contexts: list[dict[str, Any]]
    means: NDArray[np.float64]
    rewards: list[list[float]]

    def rounds(self, part: slice = slice(None)) -> list[tuple[dict[str, Any], list[float]]]:
        return list(zip(self.contexts[part], self.rewards[part], strict=True))

    def regret(self, arms: Any, part: slice = slice(None)) -> float:
        means = self.means[part]
        return float((means.max(axis=1) - means[np.arange(len(means)), arms]).sum())


class Clock:
    """Moves only when it is told to."""

    def __init__(self, now: float = 0.0) -> None:
        self.now = now

    def __call__(self) -> float:
        return self.now


def shoppers(rounds: int, seed: int = 0) -> Visitors:
    """Five categories and five numbers. Click rates depend on both, and average about 10%."""
    rng = np.random.default_rng(seed)
    numbers = rng.random((rounds, len(NUMBERS))).round(3)
    log_odds = (numbers - 0.5) @ rng.normal(size=(len(NUMBERS), N_ARMS)) - 2.5
    columns = dict(zip(NUMBERS, numbers.T.tolist(), strict=True))
    for key, size in CATEGORIES.items():
        codes, values = rng.integers(size, size=rounds), [f"v{i}" for i in range(size)]
        log_odds += rng.normal(0, 0.3, (size, N_ARMS))[codes]
        columns[key] = [values[code] for code in codes.tolist()]
    contexts = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    means = expit(log_odds)
    return Visitors(contexts, means, (rng.random(means.shape) < means).astype(float).tolist())


def categories_among_ids(categories: int, rounds: int, seed: int) -> Visitors:
    """The category fixes which of two arms pays. Beside it are three ids that never recur."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(categories, size=rounds)
    means = np.eye(2)[rng.integers(2, size=categories)[codes]]
    contexts = [
        {"user": f"u{i}", "session": f"s{i}", "request": f"r{i}", "category": f"c{code}"}
        for i, code in enumerate(codes.tolist())
    ]
    return Visitors(contexts, means, means.tolist())
