"""A news site's front page: articles that last a day, three slots, and late clicks."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_ROUNDS
from neuralbandit._simulation.blocks import Block
from neuralbandit._simulation.streams import Stream

Floats = NDArray[np.float64]

_SEGMENTS = ("student", "commuter", "parent", "retired", "abroad")
_TOPICS = ("world", "politics", "business", "sport", "science", "culture", "travel", "food")
_EMBEDDING_SIZE = 8
_ARTICLES_A_DAY = 100
_VISITS_A_DAY = 10_000
_POSITION_BIAS = np.array([1.0, 0.6, 0.35])  # the share who read as far as each slot

# In log odds of a click. Each spread is the standard deviation of that part.
_BASE = -4.0
_CYCLE = 0.4
_MOBILE = -0.3
_LOSS_AN_HOUR = 0.03
_TOPIC_SPREAD = 0.3
_TOPIC_TASTE_SPREAD = 0.4
_EMBEDDING_SPREAD = 0.3
_EMBEDDING_TASTE_SPREAD = 0.3
_QUALITY_SPREAD = 0.3  # what no feature tells

# In seconds. The longest is inside an agent's default reward window.
_MEAN_DELAY, _LONGEST_DELAY = 90, 540

_TASTES, _ARTICLES, _VISITS = 1, 2, 3  # each draws from a generator of its own


def front_page(*, rounds: int = 50_000, seed: int | None = 0) -> "FrontPage":
    """A stream of 10,000 visits a day, each of which is shown 3 of 100 live articles.

    `run` and `compare` play it as numbers. Its `visits()` are the same rounds as dicts.
    """
    return FrontPage(checks.integer("rounds", rounds, 1, MAX_ROUNDS), checks.seed(seed))


class _Articles(NamedTuple):
    """Those that are live in one hour."""

    names: NDArray[np.int64]
    topics: NDArray[np.int64]
    ages: Floats
    embeddings: Floats
    qualities: Floats


class _Hour(NamedTuple):
    articles: _Articles
    times: Floats
    segments: NDArray[np.int64]
    mobile: NDArray[np.bool_]
    means: Floats
    clicks: Floats
    looks: Floats
    delays: Floats


@dataclass(frozen=True, eq=False, slots=True)
class Visit:
    """One round, as an `Agent` meets it."""

    time: float
    """In seconds since the first midnight."""
    context: dict[str, Any]
    candidates: dict[str, dict[str, Any]]
    """The visits of one hour share this dict, so leave it unchanged."""
    delay: float
    """Seconds until the visit's clicks are reported."""
    _columns: dict[str, int]
    _means: Floats
    _clicks: Floats
    _looks: Floats

    def rewards(self, names: Sequence[str]) -> list[float]:
        """For each article of a page, from the top: 1 if it is clicked, and otherwise 0."""
        paid: list[float] = self._seen(self._clicks, names).tolist()
        return paid

    def regret(self, names: Sequence[str]) -> float:
        """The clicks that this page is expected to lose against the best one."""
        best = np.sort(self._means)[::-1][: len(self._looks)]
        return float(best @ self._looks - self._seen(self._means, names).sum())

    def _seen(self, values: Floats, names: Sequence[str]) -> Floats:
        columns = [self._columns.get(name, -1) for name in names]
        if -1 in columns or not len(set(columns)) == len(columns) <= len(self._looks):
            raise ValueError(
                f"a page holds up to {len(self._looks)} different names of this visit's "
                f"candidates, but got {checks.describe(names)}"
            )
        return values[columns] * self._looks[: len(columns)]


class FrontPage(Stream):
    """Each hour's articles and visits are drawn for that hour, so a longer stream starts alike."""

    rounds: int
    n_features = len(_SEGMENTS) + 2
    n_arms = 128  # more than are live, so an article's last clicks are in before its arm is reused

    def __init__(self, rounds: int, seed: int) -> None:
        self.rounds, self.seed = rounds, seed
        rng = np.random.default_rng([seed, _TASTES])

        def tastes(size: int, common: float, own: float) -> Floats:
            return rng.normal(0, common, size) + rng.normal(0, own, (len(_SEGMENTS), size))

        self._topic_tastes = tastes(len(_TOPICS), _TOPIC_SPREAD, _TOPIC_TASTE_SPREAD)
        self._embedding_tastes = tastes(_EMBEDDING_SIZE, _EMBEDDING_SPREAD, _EMBEDDING_TASTE_SPREAD)

    def blocks(self) -> Iterator[Block]:
        for hour in self._hours():
            articles = hour.articles
            segments = np.eye(len(_SEGMENTS))[hour.segments]
            topics = np.eye(len(_TOPICS))[articles.topics]
            yield Block(
                np.column_stack([segments, hour.mobile, _hour_of_day(hour.times)]),
                hour.clicks,
                hour.means,
                candidates=np.column_stack([topics, articles.ages, articles.embeddings]),
                names=articles.names,
                attention=hour.looks,
                delays=_rounds_within(hour.times, hour.delays),
            )

    def visits(self) -> Iterator[Visit]:
        """The same rounds, with their features by name."""
        for hour in self._hours():
            names, topics, ages, embeddings, _ = (part.tolist() for part in hour.articles)
            candidates = {
                f"article {name}": {"topic": _TOPICS[topic], "age": age, "embedding": embedding}
                for name, topic, age, embedding in zip(names, topics, ages, embeddings, strict=True)
            }
            columns = {name: column for column, name in enumerate(candidates)}
            for row, time in enumerate(hour.times.tolist()):
                context = {
                    "segment": _SEGMENTS[hour.segments[row]],
                    "mobile": bool(hour.mobile[row]),
                    "hour": _hour_of_day(time),
                }
                outcomes = hour.means[row], hour.clicks[row], hour.looks[row]
                yield Visit(time, context, candidates, float(hour.delays[row]), columns, *outcomes)

    def _hours(self) -> Iterator[_Hour]:
        left = self.rounds
        for number, articles in enumerate(self._live_articles()):
            hour = self._draw_visits(number, articles)
            yield hour._replace(**{name: getattr(hour, name)[:left] for name in hour._fields[1:]})
            if (left := left - len(hour.times)) <= 0:
                return

    def _live_articles(self) -> Iterator[_Articles]:
        """Hour by hour. Articles appear on the hour, and the first day starts with a full page."""
        rng = np.random.default_rng([self.seed, _ARTICLES])
        topics, qualities = np.empty(0, np.int64), np.empty(0)
        embeddings = np.empty((0, _EMBEDDING_SIZE))
        published = 0
        for hour in itertools.count():
            count = _ARTICLES_A_DAY + hour * _ARTICLES_A_DAY // 24 - published
            published += count
            new = rng.normal(0, _EMBEDDING_SIZE**-0.5, (count, _EMBEDDING_SIZE))
            embeddings = np.vstack([embeddings[count:], new])
            topics = np.append(topics[count:], rng.integers(len(_TOPICS), size=count))
            qualities = np.append(qualities[count:], rng.normal(0, _QUALITY_SPREAD, count))
            names = np.arange(published - _ARTICLES_A_DAY, published, dtype=np.int64)
            ages = hour + 23 - ((names + 1) * 24 - 1) // _ARTICLES_A_DAY
            yield _Articles(names, topics, ages.astype(np.float64), embeddings, qualities)

    def _draw_visits(self, hour: int, articles: _Articles) -> _Hour:
        rng = np.random.default_rng([self.seed, _VISITS, hour])
        count = _visits_before(hour + 1) - _visits_before(hour)
        times = 3600 * (hour + np.sort(rng.random(count)))
        segments = rng.integers(len(_SEGMENTS), size=count)
        mobile = rng.random(count) < 0.6
        appeal = (
            self._topic_tastes[:, articles.topics]
            + self._embedding_tastes @ articles.embeddings.T
            + articles.qualities
            - _LOSS_AN_HOUR * articles.ages
        )
        keenness = _BASE + _MOBILE * mobile - _CYCLE * np.sin(2 * np.pi * times / 86_400)
        means = 1 / (1 + np.exp(-keenness)[:, None] * np.exp(-appeal)[segments])
        clicks = (rng.random(means.shape) < means).astype(np.float64)
        looks = (rng.random((count, 1)) < _POSITION_BIAS).astype(np.float64)
        delays = np.minimum(rng.exponential(_MEAN_DELAY, count), _LONGEST_DELAY)
        return _Hour(articles, times, segments, mobile, means, clicks, looks, delays)

    def __repr__(self) -> str:
        return f"front_page(rounds={self.rounds}, seed={self.seed})"


def _hour_of_day(time: Any) -> Any:
    return time / 3600 % 24


def _visits_before(hour: int) -> int:
    """Traffic swings by half around its mean, and is lowest at 6 in the morning."""
    days, turn = divmod(hour, 24)
    share = turn / 24 + 0.5 * (np.cos(2 * np.pi * turn / 24) - 1) / (2 * np.pi)
    return days * _VISITS_A_DAY + round(float(share) * _VISITS_A_DAY)


def _rounds_within(times: Floats, delays: Floats) -> NDArray[np.int64]:
    """How many visits come during each delay, at the rate of its hour."""
    hour = int(times[0] // 3600)
    rate = (_visits_before(hour + 1) - _visits_before(hour)) / 3600
    return np.rint(delays * rate).astype(np.int64)
