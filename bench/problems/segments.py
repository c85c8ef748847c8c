"""A shop whose visitors fall into known segments, among features that favour no arm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import neuralbandit as nb
from bench.problems.visitors import Clock

ARMS = ["shoes", "bags", "hats"]
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Shop:
    keys: set[str]  # those that tell the segments apart
    best: Callable[[Columns], Any] = lambda _: 0  # each visitor's best arm
    gain: float = 1.0  # by which share the best arm pays more than the others
    sells: bool = False

    def visitors(self, n: int, rng: np.random.Generator) -> tuple[list[dict], NDArray, NDArray]:
        """Contexts, and each arm's mean and drawn reward. Members and regulars are keener."""
        columns = {
            "country": rng.choice(["FR", "DE", "US", "UK", "ES"], n, p=[0.3, 0.25, 0.2, 0.15, 0.1]),
            "age": rng.integers(18, 70, n),
            "device": rng.choice(["phone", "desktop", "tablet"], n),
            "browser": rng.integers(8, size=n).astype(str),
            "session": rng.integers(2**60, size=n).astype(str),
            "basket": rng.lognormal(3, 1, n).round(2),
            "member": rng.random(n) < 0.3,
            "visits": rng.geometric(0.2, n),
        }
        keenness = 0.04 * (1 + columns["member"]) * (1 + columns["visits"].clip(max=10) / 10)
        is_best = np.reshape(self.best(columns), (-1, 1)) == np.arange(len(ARMS))
        means = keenness[:, None] * (1 + self.gain * is_best)
        rewards = 1.0 * (rng.random((n, 1)) < means)
        if self.sells:
            means, rewards = means * 40, rewards * 40 * rng.lognormal(-0.32, 0.8, (n, 1))
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows], means, rewards

    def served(self, decisions: int, seed: int, **settings: Any) -> nb.Agent:
        """An agent with the default policy, after so many decisions, a second apart."""
        contexts, _, rewards = self.visitors(decisions, np.random.default_rng(seed))
        clock = Clock(1.8e9)
        agent = nb.Agent(ARMS, reward_window=60, clock=clock, seed=seed, **settings)
        for context, paid in zip(contexts, rewards.tolist(), strict=True):
            clock.now += 1
            choice = agent.choose(context)
            if reward := paid[ARMS.index(choice.arm)]:
                agent.reward(choice.id, reward)
        return agent


def _by_country(columns: Columns) -> NDArray[Any]:
    return np.select(
        [columns["country"] == "FR", np.isin(columns["country"], ["DE", "ES"])], [0, 1], 2
    )


def _by_device_and_age(columns: Columns) -> NDArray[Any]:
    return np.select([columns["device"] == "phone", columns["age"] < 40], [0, 1], 2)


SHOPS = {
    "Three segments, by country": Shop({"country"}, _by_country),
    "Three segments, by device and age": Shop({"device", "age"}, _by_device_and_age),
    "Three segments, paid in revenue": Shop({"country"}, _by_country, sells=True),
    "One arm is best for all": Shop(set()),
    "One arm is best for all, by a tenth": Shop(set(), gain=0.1),
    "All arms are alike": Shop(set(), gain=0),
}
