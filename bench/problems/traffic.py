"""Simulated click traffic: twelve kinds of world, whose sizes and shapes are drawn from the seed.

    world = WORLDS["outages"](seed=0)
    result = nb.run(policy, world, trace=True)
    share_of_random_regret(result), recoveries(world, result.trace.arms)

On average, a random player earns at least 1% and the oracle at most 8%. Regret is measured in the
true rates of people's clicks, which go on during an outage. Features are raw, and have no bias.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import neuralbandit as nb

ROUNDS = 300_000
SEEDS = 15
LOWEST_RATE, HIGHEST_RATE = 0.01, 0.08
RECOVERY_ROUNDS = 10_000
_BLOCK_ROUNDS = 4000

Array = NDArray[Any]


class World(nb.Stream):
    """An arm's odds of a click are its appeal to the visitor, times a level that all arms share.

    `drift_rounds` are the rounds at which the best arms really change. In `outages` no click is
    recorded, and in `bots` some or all of the visitors click on any arm alike.
    """

    rounds: int
    outages: Sequence[range] = ()
    bots: Sequence[range] = ()

    def __init__(self, seed: int, rounds: int = ROUNDS) -> None:
        self.seed, self.rounds = seed, rounds
        self._key = [seed, zlib.crc32(type(self).__name__.encode())]
        rng = np.random.default_rng([*self._key, 0])
        self._draw(rng)
        contexts, log_odds = self._visitors(rng, np.linspace(0, rounds - 1, 5000).astype(int))
        self.n_features, self.n_arms = contexts.shape[1], log_odds.shape[1]
        self._level = _level_within_the_rates(np.exp(log_odds), rng.uniform(0.2, 0.9))

    def blocks(self) -> Iterator[nb.Block]:
        rng = np.random.default_rng([*self._key, 1])
        for first in range(0, self.rounds, _BLOCK_ROUNDS):
            times = np.arange(first, min(first + _BLOCK_ROUNDS, self.rounds))
            contexts, log_odds = self._visitors(rng, times)
            means = _rates(self._level * np.exp(log_odds))
            self._let_in_bots(rng, times, contexts, means)
            # Only one arm is played, so one draw serves them all.
            clicks = rng.random((len(times), 1)) < means
            clicks[_within(times, self.outages)] = False
            yield nb.Block(contexts.astype(np.float32), clicks.astype(np.float64), means)

    def _draw(self, rng: Generator) -> None:
        """Draws the world's sizes and shapes."""
        raise NotImplementedError

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        """The contexts of these rounds, and each arm's log odds up to a constant."""
        raise NotImplementedError

    def _let_in_bots(self, rng: Generator, times: Array, contexts: Array, means: Array) -> None:
        """Turns some of the visitors into bots, in place."""

    def _spans(self, rng: Generator) -> list[range]:
        """A short, a middling and a long span, in any order and far apart."""
        lengths = rng.permutation(rng.uniform([500, 2000, 15_000], [1500, 8000, 35_000]))
        starts = np.array([60_000, 145_000, 230_000]) + rng.uniform(0, 20_000, 3)
        edges = np.stack([starts, starts + lengths], axis=1) * self.rounds / ROUNDS
        return [range(int(start), int(stop)) for start, stop in edges]


class Steady(World):
    """Segments that each have their own tastes, beside a device and an age that matter little."""

    def _draw(self, rng: Generator) -> None:
        segments, arms = rng.integers(3, 9), rng.integers(4, 11)
        self._shares = rng.dirichlet(np.full(segments, 4.0))
        self._tastes = rng.normal(0, rng.uniform(0.2, 0.4), (segments, arms))
        self._tastes[np.arange(segments), rng.integers(arms, size=segments)] += rng.uniform(
            0.4, 0.9
        )
        self._devices = rng.normal(0, 0.15, rng.integers(2, 4))

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        segment = rng.choice(len(self._shares), len(times), p=self._shares)
        device = rng.integers(len(self._devices), size=len(times))
        age = rng.integers(18, 80, len(times))
        contexts = np.column_stack(
            [_one_hot(segment, len(self._shares)), _one_hot(device, len(self._devices)), age]
        )
        return contexts, self._appeal(segment, times) + self._devices[device, None]

    def _appeal(self, segment: Array, times: Array) -> Array:
        return self._tastes[segment]


class Cycle(Steady):
    """All rates rise and fall over the day, by a factor of 2 to 6. The hour is not a feature."""

    def _draw(self, rng: Generator) -> None:
        super()._draw(rng)
        self.day = rng.uniform(8000, 40_000) * self.rounds / ROUNDS
        self._swing = np.log(rng.uniform(2, 6)) / 2
        self._phase = rng.random()

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        contexts, log_odds = super()._visitors(rng, times)
        hour = 2 * np.pi * (times / self.day + self._phase)
        return contexts, log_odds + self._swing * np.sin(hour)[:, None]


class Outages(Steady):
    """Click tracking fails three times, for 500 to 35,000 rounds."""

    def _draw(self, rng: Generator) -> None:
        super()._draw(rng)
        self.outages = self._spans(rng)


class Bots(Steady):
    """Three waves of bots, which click on 30% to 100% of whatever they are shown.

    They are all of the traffic in the two shorter waves, and 10% to 50% of it in the long one. In
    one wave they all have the same context; in the others they look like anyone.
    """

    def _draw(self, rng: Generator) -> None:
        super()._draw(rng)
        self.bots = self._spans(rng)
        self._bot_shares = np.ones(3)
        self._bot_shares[np.argmax([len(span) for span in self.bots])] = rng.uniform(0.1, 0.5)
        self._bot_rates = rng.uniform(0.3, 1, 3)
        self._wave_of_clones = rng.integers(3)
        self._clone = self._visitors(rng, np.zeros(1, int))[0]

    def _let_in_bots(self, rng: Generator, times: Array, contexts: Array, means: Array) -> None:
        for wave, span in enumerate(self.bots):
            bot = _within(times, [span]) & (rng.random(len(times)) < self._bot_shares[wave])
            means[bot] = self._bot_rates[wave]
            if wave == self._wave_of_clones:
                contexts[bot] = self._clone


class NoSignal(World):
    """Some arms are better than others, and 30 to 80 features say nothing about it."""

    def _draw(self, rng: Generator) -> None:
        self._numbers, self._flags = rng.integers(15, 41, 2)
        self._appeal = rng.normal(0, rng.uniform(0.2, 0.4), rng.integers(4, 11))

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        numbers = rng.standard_normal((len(times), self._numbers), np.float32)
        flags = rng.random((len(times), self._flags), np.float32) < 0.2
        return np.hstack([numbers, flags]), np.tile(self._appeal, (len(times), 1))


class Curved(World):
    """Each arm appeals most around a point of its own, and to one diagonal of two features."""

    def _draw(self, rng: Generator) -> None:
        self._size, arms = rng.integers(4, 9), rng.integers(4, 9)
        self._centres = rng.normal(0, 0.8, (arms, rng.integers(2, 4)))
        self._width, self._height = rng.uniform(0.7, 1.2), rng.uniform(1.0, 1.6)
        self._pairs = np.array([rng.choice(self._size, 2, replace=False) for _ in range(arms)])
        self._twists = rng.normal(0, 0.4, arms)

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        x = rng.standard_normal((len(times), self._size))
        offsets = x[:, None, : self._centres.shape[1]] - self._centres
        bumps = self._height * np.exp(-(offsets**2).sum(axis=2) / (2 * self._width**2))
        return x, bumps + self._twists * np.tanh(x[:, self._pairs].prod(axis=2))


class LowRank(World):
    """200 arms, whose appeal depends on two to four directions of the context."""

    def _draw(self, rng: Generator) -> None:
        size, rank = rng.integers(6, 13), rng.integers(2, 5)
        directions = np.linalg.qr(rng.standard_normal((size, rank)))[0]
        loadings = rng.normal(0, rng.uniform(0.35, 0.55) / np.sqrt(rank), (rank, 200))
        self._weights, self._quality = directions @ loadings, rng.normal(0, 0.2, 200)

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        x = rng.standard_normal((len(times), len(self._weights)))
        return x, x @ self._weights + self._quality


class Keen(World):
    """The features move all arms together four to six times as much as they tell them apart."""

    def _draw(self, rng: Generator) -> None:
        size, arms = rng.integers(5, 13), rng.integers(4, 9)
        spread = rng.uniform(0.9, 1.3)
        keenness = rng.standard_normal((size, 1))
        tastes = rng.normal(0, spread / rng.uniform(4, 6) / np.sqrt(size), (size, arms))
        self._weights = spread * keenness / np.linalg.norm(keenness) + tastes
        self._quality = rng.normal(0, 0.1, arms)

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        x = rng.standard_normal((len(times), len(self._weights)))
        return x, x @ self._weights + self._quality


class LongTail(World):
    """One of 80 to 200 categories, by Zipf's law. Each has its own keenness and tastes."""

    def _draw(self, rng: Generator) -> None:
        categories, arms = rng.integers(80, 201), rng.integers(4, 9)
        weights = np.arange(1, categories + 1) ** -rng.uniform(0.9, 1.3)
        self._shares = rng.permutation(weights / weights.sum())
        tastes = rng.normal(0, rng.uniform(0.3, 0.55), (categories, arms))
        self._tastes = tastes + rng.normal(0, 0.25, arms) + rng.normal(0, 0.25, (categories, 1))

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        category = rng.choice(len(self._shares), len(times), p=self._shares)
        return _one_hot(category, len(self._shares)), self._tastes[category]


class Wandering(Steady):
    """Arms go in and out of fashion, overall and in each segment, over 50,000 to 150,000 rounds."""

    _KNOTS = 300

    def _draw(self, rng: Generator) -> None:
        super()._draw(rng)
        segments, arms = self._tastes.shape
        kept = np.exp(-ROUNDS / self._KNOTS / rng.uniform(50_000, 150_000))
        steps = rng.normal(0, rng.uniform(0.25, 0.4), (self._KNOTS, 1, arms))
        self._fashion = steps + rng.normal(0, rng.uniform(0.1, 0.3), (self._KNOTS, segments, arms))
        for knot in range(1, self._KNOTS):
            self._fashion[knot] *= np.sqrt(1 - kept**2)
            self._fashion[knot] += kept * self._fashion[knot - 1]

    def _appeal(self, segment: Array, times: Array) -> Array:
        return self._tastes[segment] + self._fashion[times * self._KNOTS // self.rounds, segment]


class Changes(Steady):
    """One to three times, all the arms swap their appeal, or the worst arm becomes the best."""

    def _draw(self, rng: Generator) -> None:
        super()._draw(rng)
        count = rng.integers(1, 4)
        places = (np.arange(1, count + 1) + rng.uniform(-0.2, 0.2, count)) / (count + 1)
        self.drift_rounds = (places * self.rounds).astype(int).tolist()
        eras = [self._tastes]
        for _ in range(count):
            tastes = eras[-1].copy()
            if rng.random() < 2 / 3:
                tastes = np.roll(tastes, rng.integers(1, tastes.shape[1]), axis=1)
            else:
                tastes[:, tastes.mean(axis=0).argmin()] = tastes.max(axis=1) + rng.uniform(0.2, 0.4)
            eras.append(tastes)
        self._eras = np.array(eras)

    def _appeal(self, segment: Array, times: Array) -> Array:
        return self._eras[np.searchsorted(self.drift_rounds, times, side="right"), segment]


class ChangesInCycle(Changes, Cycle):
    """Such changes, at any hour of a daily cycle."""


class TwoArms(World):
    """Two arms at 4% and 3%, the other way round for half of the visitors."""

    def __init__(self, seed: int, rounds: int = 100_000) -> None:
        super().__init__(seed, rounds)
        self._level = 1.0

    def _draw(self, rng: Generator) -> None:
        rates = np.array([[0.04, 0.03], [0.03, 0.04]])
        self._log_odds = np.log(rates / (1 - rates))

    def _visitors(self, rng: Generator, times: Array) -> tuple[Array, Array]:
        kind = rng.integers(2, size=len(times))
        return kind[:, None], self._log_odds[kind]


WORLDS: dict[str, type[World]] = {
    "steady": Steady,
    "cycle": Cycle,
    "outages": Outages,
    "bots": Bots,
    "no_signal": NoSignal,
    "curved": Curved,
    "low_rank": LowRank,
    "keen": Keen,
    "long_tail": LongTail,
    "wandering": Wandering,
    "changes": Changes,
    "changes_in_cycle": ChangesInCycle,
}


def share_of_random_regret(result: nb.Result) -> float:
    return result.regret / (result.oracle_reward - result.random_reward)


def recoveries(world: World, arms: Array) -> list[float]:
    """For each outage or wave of bots: the expected reward just after it, over that just before."""
    earned, first = np.empty(world.rounds), 0
    for block in world.blocks():
        assert block.means is not None
        rows = np.arange(len(block.means))
        earned[first + rows] = block.means[rows, arms[first + rows]]
        first += len(rows)
    width = RECOVERY_ROUNDS * world.rounds // ROUNDS
    return [
        float(earned[span.stop :][:width].mean() / earned[: span.start][-width:].mean())
        for span in [*world.outages, *world.bots]
    ]


def _level_within_the_rates(odds: Array, place: float) -> float:
    """At place 0 a random player earns the lowest rate, and at 1 the oracle earns the highest."""

    def level_for(rate: float, odds: Array) -> float:
        level = rate / odds.mean()
        for _ in range(5):
            level *= rate / _rates(level * odds).mean()
        return float(level)

    low, high = level_for(LOWEST_RATE, odds), level_for(HIGHEST_RATE, odds.max(axis=1))
    return low + place * (high - low)


def _rates(odds: Array) -> Array:
    return odds / (1 + odds)


def _within(times: Array, spans: Sequence[range]) -> Array:
    inside = np.zeros(len(times), bool)
    for span in spans:
        inside |= (span.start <= times) & (times < span.stop)
    return inside


def _one_hot(values: Array, size: int) -> Array:
    return np.eye(size, dtype=np.float32)[values]
