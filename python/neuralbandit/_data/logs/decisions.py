"""A log's content, as arrays. Every reader builds one, and a `Log` is its public face."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralbandit._data.encoding import Column, Columns, Context
from neuralbandit._data.logs.offers import NAMELESS, Candidates, Offers, Taken


class Served(NamedTuple):
    """One decision of an agent. Equal offers, descriptions and rankings are the same objects."""

    context: Context
    offer: Sequence[tuple[Any, Context | None]]  # the page's: (name or None, description or None)
    played: int  # a place in `offer`
    position: int
    reward: float
    probability: float
    time: float
    ranking: Sequence[int] = ()  # what the page's slots played, up to this one's at least


@dataclass(frozen=True)
class Decisions:
    """Row r chose `played[r]`, a place in the offer `offers[offered[r]]`, less `taken[r]`."""

    arms: tuple[Any, ...]  # every name
    candidates: Candidates
    offers: Offers
    columns: Columns  # the contexts
    offered: NDArray[np.intp]
    played: NDArray[np.intp]
    rewards: NDArray[np.float64]
    probabilities: NDArray[np.float64] | None
    times: NDArray[np.float64] | None = None
    positions: NDArray[np.intp] | None = None  # each row's slot, from 0
    weights: NDArray[np.float64] | None = None  # how many decisions each row stands for
    taken: Taken | None = None  # None if no row's probability is conditional on earlier slots
    offers_are_known: bool = True  # if not, there is one offer: every arm
    contexts: Sequence[Context] | None = None  # as they were passed, if they came as dicts

    def __post_init__(self) -> None:
        for shown_to_users in (
            self.rewards,
            self.probabilities,
            self.times,
            self.positions,
            self.weights,
        ):
            if shown_to_users is not None:
                shown_to_users.flags.writeable = False

    @classmethod
    def of_arms(
        cls,
        contexts: Sequence[Context] | Columns,
        actions: Sequence[Any],
        rewards: ArrayLike,
        probabilities: ArrayLike | None,
        *,
        arms: Iterable[Any],
        available: Sequence[Iterable[Any] | None] | None = None,
        times: ArrayLike | None = None,
    ) -> Decisions:
        """Checked rows of plain arms. None in `available` stands for all of `arms`."""
        names = tuple(arms)
        index = {arm: at for at, arm in enumerate(names)}
        columns = contexts if isinstance(contexts, Columns) else Columns.from_contexts(contexts)
        played = np.array([index[action] for action in actions], np.intp)
        offers, offered = Offers.of([range(len(names))]), np.zeros(len(played), np.intp)
        if available:
            distinct: dict[tuple[Any, ...] | None, int] = {}
            offered[:] = [
                distinct.setdefault(None if offer is None else tuple(offer), len(distinct))
                for offer in available
            ]
            offers = Offers.of([sorted({index[arm] for arm in one or names}) for one in distinct])
            played = offers.places(offered, played)
        return cls(
            names,
            Candidates.plain(len(names)),
            offers,
            columns,
            offered,
            played,
            np.array(rewards, float),
            None if probabilities is None else np.array(probabilities, float),
            None if times is None else np.array(times, float),
            offers_are_known=bool(available),
            contexts=None if isinstance(contexts, Columns) else contexts,
        )

    @classmethod
    def of_served(cls, rows: Sequence[Served], arms: Iterable[Any]) -> Decisions:
        """The names are `arms`, then the others that the rows offer."""
        pages = {id(row.offer): row.offer for row in rows}
        names, candidates, offers = _pooled(list(pages.values()), arms)
        offer_numbers = {key: number for number, key in enumerate(pages)}
        contexts = [row.context for row in rows]
        positions = np.array([row.position for row in rows], np.intp)
        return cls(
            names,
            candidates,
            offers,
            Columns.from_contexts(contexts),
            np.array([offer_numbers[id(row.offer)] for row in rows], np.intp),
            np.array([row.played for row in rows], np.intp),
            np.array([row.reward for row in rows], float),
            np.array([row.probability for row in rows], float),
            np.array([row.time for row in rows], float),
            positions if positions.any() else None,
            taken=_taken(rows, positions) if positions.any() else None,
            offers_are_known=bool(rows),
            contexts=contexts,
        )

    def __len__(self) -> int:
        return self.columns.n_rows

    @cached_property
    def chosen(self) -> NDArray[np.int32]:
        """The candidate that each row played."""
        return self.offers.members.take(self.offers.starts[self.offered] + self.played)

    @cached_property
    def actions(self) -> NDArray[np.intp]:
        """The arm that each row played, or NAMELESS."""
        return self.candidates.arms[self.chosen]

    def select(self, rows: slice | NDArray[np.bool_]) -> Decisions:
        """Adjacent rows, or those of a mask. They share this one's candidates and offers."""
        contexts = self.contexts
        if isinstance(rows, slice):
            columns = self.columns.between(rows.start, rows.stop)
            contexts = contexts and contexts[rows]
        else:
            numbers = np.cumsum(rows) - 1
            kept = [_masked(column, rows, numbers) for column in self.columns.columns]
            columns = Columns(int(rows.sum()), kept)
            contexts = contexts and list(compress(contexts, rows))
        return replace(
            self,
            columns=columns,
            contexts=contexts,
            offered=self.offered[rows],
            played=self.played[rows],
            rewards=self.rewards[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            times=None if self.times is None else self.times[rows],
            positions=None if self.positions is None else self.positions[rows],
            weights=None if self.weights is None else self.weights[rows],
            taken=None if self.taken is None else self.taken.select(rows),
        )


def _masked(column: Column, mask: NDArray[np.bool_], numbers: NDArray[Any]) -> Column:
    if column.rows is None:
        return replace(column, values=column.values[mask])
    kept = mask[column.rows]
    return replace(column, values=column.values[kept], rows=numbers[column.rows[kept]])


def _pooled(
    offers: Sequence[Sequence[tuple[Any, Context | None]]], arms: Iterable[Any]
) -> tuple[tuple[Any, ...], Candidates, Offers]:
    names = {name: at for at, name in enumerate(dict.fromkeys(arms))}
    # The arms come first, undescribed, so that a log of plain arms has plain candidates.
    numbers = {(name, id(None)): at for name, at in names.items()}
    arm_of, members = list(names.values()), []
    descriptions: list[Context] = [{}] * len(names)
    for offer in offers:
        listed = []
        for name, description in offer:
            number = numbers.setdefault((name, id(description or None)), len(numbers))
            if number == len(arm_of):
                arm_of.append(NAMELESS if name is None else names.setdefault(name, len(names)))
                descriptions.append(description or {})
            listed.append(number)
        members.append(listed)
    candidates = Candidates(np.array(arm_of, np.intp), Columns.from_contexts(descriptions))
    return tuple(names), candidates, Offers.of(members)


def _taken(rows: Sequence[Served], positions: NDArray[np.intp]) -> Taken:
    if any(len(row.ranking) < row.position for row in rows):
        raise ValueError("a slot below the first needs the ranking of its page")
    pages = {id(row.ranking): row.ranking for row in rows}
    rankings = Offers.of(list(pages.values()))
    start_of = dict(zip(pages, rankings.starts.tolist(), strict=False))
    starts = np.array([start_of[id(row.ranking)] for row in rows], np.int64)
    return Taken(rankings.members, starts, starts + positions)
