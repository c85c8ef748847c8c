"""A log's content, as arrays. Every reader builds one, and a `Log` is its public face."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.encoding import Columns, Context
from neuralbandit._data.encoding.columns import ranges
from neuralbandit._data.logs.offers import NAMELESS, Candidates, OfferBlock, Offers

# These keep a block's arrays in cache, and Python's share of the time small.
MAX_ROWS = 4096
MAX_PLACES = 1 << 16

_BY_ROW = (
    "offered",
    "played",
    "rewards",
    "probabilities",
    "times",
    "positions",
    "weights",
    "taken_starts",
    "contexts",
)


class Served(NamedTuple):
    """One decision of an agent. Equal offers and descriptions are the same objects."""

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
    """Row r chose `played[r]`, a place in the offer `offers[offered[r]]`."""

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
    # The places that the earlier slots of row r took, one a slot, are in `taken` from
    # `taken_starts[r]`. None if no row's probability is conditional on them.
    taken: NDArray[np.int32] | None = None
    taken_starts: NDArray[np.int64] | None = None
    offers_are_known: bool = True  # if not, there is one offer: every arm
    contexts: NDArray[Any] | None = None  # as they were passed, if they came as dicts
    reward_range: tuple[float, float] | None = None  # if one was stated
    origin: str | None = None  # the identity of the agent that made them
    has_chosen_features: bool = False  # the user listed them

    def __post_init__(self) -> None:
        for name in _BY_ROW:
            if (shown_to_users := getattr(self, name)) is not None:
                shown_to_users.flags.writeable = False

    @classmethod
    def of_served(cls, rows: Sequence[Served], arms: Iterable[Any]) -> Decisions:
        """The names are `arms`, then the others that the rows offer."""
        pages = {id(row.offer): row.offer for row in rows}
        names, candidates, offers = _pooled(list(pages.values()), arms)
        offer_numbers = {key: number for number, key in enumerate(pages)}
        contexts = [row.context for row in rows]
        positions = np.array([row.position for row in rows], np.intp)
        decisions = cls(
            names,
            candidates,
            offers,
            Columns.from_contexts(contexts),
            np.array([offer_numbers[id(row.offer)] for row in rows], np.intp),
            np.array([row.played for row in rows], np.intp),
            np.array([row.reward for row in rows], float),
            np.array([row.probability for row in rows], float),
            np.array([row.time for row in rows], float),
            offers_are_known=bool(rows),
            contexts=np.fromiter(contexts, object, len(rows)),
        )
        if not positions.any():
            return decisions
        above = Offers.of([row.ranking[: row.position] for row in rows])
        return replace(
            decisions, positions=positions, taken=above.members, taken_starts=above.starts[:-1]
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

    def select(self, rows: slice | NDArray[np.intp]) -> Decisions:
        """They share this one's candidates and offers."""
        arrays = {name: getattr(self, name) for name in _BY_ROW}
        kept = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, columns=self.columns.take(rows), **kept)

    def taken_before(self, rows: NDArray[np.intp]) -> tuple[NDArray[Any], NDArray[Any]]:
        """How many places the earlier slots took from each row's offer, and those, end to end."""
        if self.taken is None or self.taken_starts is None or self.positions is None:
            return np.zeros(len(rows), np.intp), rows[:0]
        counts = self.positions[rows]
        return counts, self.taken[ranges(self.taken_starts[rows], counts)]

    def blocks(self, order: NDArray[np.intp] | None) -> Iterator[OfferBlock]:
        offers, begin = self.offers, 0
        offer_sizes = np.diff(offers.starts)
        in_order = self.offered if order is None else self.offered[order]
        while begin < len(self):
            sizes = offer_sizes[in_order[begin : begin + MAX_ROWS]]
            ends = np.cumsum(sizes)
            count = max(int(np.searchsorted(ends, MAX_PLACES, "right")), 1)
            turns, sizes, starts = (
                slice(begin, begin + count),
                sizes[:count],
                (ends - sizes)[:count],
            )
            rows = np.arange(begin, begin + count) if order is None else order[turns]
            if len(offers) == 1:
                candidates = np.tile(offers.members, count)
            else:
                candidates = offers.members[ranges(offers.starts[in_order[turns]], sizes)]
            yield OfferBlock(turns, rows, sizes, starts, starts + self.played[rows], candidates)
            begin += count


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
