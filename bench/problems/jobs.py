"""Simulated jobs: seven kinds of business, whose sizes and tastes are drawn from the seed.

Between 1% and 6% of people respond, hours or days later. Each has six features, of which two may
say which arm suits them, and the others at most how keen they are.
"""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, logit

from bench.problems.tables import data_file, standardised

Array = NDArray[Any]

HOUR, DAY = 3600.0, 86_400.0
SEEDS = 36
HELD_OUT = 1000
"""Defaults are tuned on seeds from 0, and reported on seeds from here."""


@dataclass(frozen=True)
class Job:
    """People in the order that they come. Tables have a row for each, and a column for each arm."""

    contexts: list[dict[str, Any]]
    features: Array
    """The same contexts as the peers get them: one-hot, or standardised."""
    rewards: Array
    means: Array
    """Expected rewards where they are known, and otherwise the rewards."""
    times: Array
    """In seconds. People with the same time are one batch."""
    delays: Array
    """Seconds until a reward is reported. One that takes longer than the window is never paid."""
    window: float

    @classmethod
    def prompt(
        cls,
        contexts: list[dict[str, Any]],
        features: Array,
        rewards: Array,
        means: Array | None = None,
    ) -> "Job":
        """One whose rewards come at once."""
        times, delays = np.arange(len(rewards), dtype=float), np.zeros(rewards.shape)
        return cls(
            contexts, features, rewards, rewards if means is None else means, times, delays, DAY
        )

    def earned(self, arms: Array) -> Array:
        """The mean reward of each row of choices."""
        return self.means[np.arange(len(self.means)), arms].mean(axis=-1)

    def share_of_random_regret(self, arms: Array) -> Array:
        best = self.means.max(axis=1).mean()
        return (best - self.earned(arms)) / (best - self.means.mean())


@functools.cache
def order_values() -> Array:
    """Of a real shop, in pounds. The largest is over 500 times the median."""
    values = pd.read_csv(data_file("retail_orders.csv.gz")).query("kind == 'order'").value
    return values[values > 0].to_numpy()


class _Market:
    """The people of one job, and the log odds that each responds to each arm."""

    def __init__(self, rng: Generator, times: Array, arms: int | None = None) -> None:
        self.rng, self.times, self.arms = rng, times, arms or int(rng.integers(3, 9))
        size = len(times)
        self.segment = rng.choice(4, size, p=rng.dirichlet(np.full(4, 5.0)))
        self.people = pd.DataFrame(
            {
                "segment": np.array(["new", "regular", "lapsed", "trade"])[self.segment],
                "region": rng.choice(["north", "south", "east", "west"], size),
                "device": rng.choice(["phone", "desktop"], size),
                "member": rng.random(size) < 0.3,
                "age": rng.integers(18, 80, size),
                "visits": rng.poisson(rng.gamma(2, 2, size)),
            }
        )
        self.features = standardised(pd.get_dummies(self.people).to_numpy(float))
        age = (self.people.age.to_numpy()[:, None] - 49) / 18
        tastes = rng.normal(0, 0.35, (4, self.arms))[self.segment]
        tastes += age * rng.normal(0, 0.15, self.arms)
        self.keenness = self.features @ rng.normal(0, 0.12, (self.features.shape[1], 1))
        self.keenness += logit(rng.uniform(0.015, 0.045)) - self.keenness.mean()
        self.log_odds = self.keenness + rng.normal(0, 0.3, self.arms) + rng.random() * tastes

    def job(self, median_delay: Any, window: float, worth: Any = None) -> Job:
        """Delays are log-normal, cut off at the window. With `worth`, a response is a real order,
        and pays so much for each pound of it."""
        rng, chances = self.rng, expit(self.log_odds)
        size = (len(chances), 1)
        rewards, means = 1.0 * (rng.random(size) < chances), chances
        if worth is not None:
            rewards *= worth * rng.choice(order_values(), size)
            means = chances * worth * order_values().mean()
        delays = median_delay * rng.lognormal(0, 1, chances.shape)
        while (late := delays >= window).any():
            delays[late] = (median_delay * rng.lognormal(0, 1, chances.shape))[late]
        contexts = self.people.to_dict("records")
        return Job(contexts, self.features, rewards, means, self.times, delays, window)


def _batches(count: int, size: float, every: float) -> Array:
    return np.repeat(np.arange(count) * every, round(size))


def _arrivals(rng: Generator, days: int, a_day: float) -> Array:
    return np.sort(rng.uniform(0, days * DAY, round(days * a_day)))


def nightly(rng: Generator, scale: float) -> Job:
    """Twelve nightly batches, whose orders come over a week."""
    market = _Market(rng, _batches(12, 5000 * scale, DAY))
    return market.job(rng.uniform(1, 2.5) * DAY, 7 * DAY)


def big_batches(rng: Generator, scale: float) -> Job:
    """Five weekly batches, each answered before the next."""
    market = _Market(rng, _batches(5, 15_000 * scale, 7 * DAY))
    return market.job(rng.uniform(0.3, 1) * DAY, 5 * DAY)


def long_window(rng: Generator, scale: float) -> Job:
    """Steady traffic for six weeks, with a window of two."""
    market = _Market(rng, _arrivals(rng, 42, 1400 * scale))
    return market.job(rng.uniform(0.5, 2) * DAY, 14 * DAY)


def slow_winners(rng: Generator, scale: float) -> Job:
    """The worse an arm is, the sooner it converts: from three hours to three days."""
    market = _Market(rng, _arrivals(rng, 30, 2000 * scale))
    ranks = market.log_odds.mean(axis=0).argsort().argsort()
    return market.job(np.geomspace(3 * HOUR, 3 * DAY, market.arms)[ranks], 7 * DAY)


def discounts(rng: Generator, scale: float) -> Job:
    """A discount sells more, to some segments much more, and comes out of a margin of 40%."""
    cuts = np.array([0, 0.1, 0.2, 0.3])
    market = _Market(rng, _arrivals(rng, 30, 2000 * scale), len(cuts))
    market.log_odds = market.keenness - 0.3 + rng.uniform(0, 6, (4, 1))[market.segment] * cuts
    return market.job(rng.uniform(2, 12) * HOUR, 3 * DAY, worth=0.4 - cuts)


def heavy_tail(rng: Generator, scale: float) -> Job:
    """Offers differ both in how many buy and in how much they spend."""
    market = _Market(rng, _arrivals(rng, 30, 2000 * scale))
    worth = rng.lognormal(0, 0.3, market.arms)
    return market.job(rng.uniform(1, 6) * HOUR, 2 * DAY, worth)


def small_site(rng: Generator, scale: float) -> Job:
    """400 visitors a day for a month."""
    market = _Market(rng, _arrivals(rng, 30, 400 * scale), int(rng.integers(3, 6)))
    return market.job(rng.uniform(0.2, 2) * HOUR, DAY)


JOBS: dict[str, Callable[[Generator, float], Job]] = {
    kind.__name__: kind
    for kind in (nightly, big_batches, long_window, slow_winners, discounts, heavy_tail, small_site)
}


def job(name: str, seed: int, scale: float = 1) -> Job:
    return JOBS[name](np.random.default_rng([seed, zlib.crc32(name.encode())]), scale)


def seeds_of(name: str, count: int, held_out: bool) -> range:
    """A small site's runs are a fifth as long as the others, and noisier."""
    first = HELD_OUT * held_out
    return range(first, first + count * (4 if name == "small_site" else 1))
