"""What a log's decisions chose among. A description or an offer that repeats is stored once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.encoding import Columns

NAMELESS = -1


@dataclass(frozen=True)
class Candidates:
    """The distinct things on offer. An arm whose description changed is there once a version."""

    arms: NDArray[np.intp]  # each one's index among the log's arms, or NAMELESS
    descriptions: Columns  # a row for each

    @classmethod
    def plain(cls, n_arms: int) -> Candidates:
        return cls(np.arange(n_arms), Columns(n_arms, []))

    @property
    def are_plain(self) -> bool:
        """Whether they are just the log's arms, in order and undescribed."""
        in_order = np.array_equal(self.arms, np.arange(len(self.arms)))
        return in_order and not self.descriptions.columns


@dataclass(frozen=True)
class Offers:
    """The distinct offers. Offer k is the candidates `members[starts[k]:starts[k + 1]]`."""

    starts: NDArray[np.int64]
    members: NDArray[np.int32]

    @classmethod
    def of(cls, offers: Sequence[Sequence[int]]) -> Offers:
        starts = np.cumsum([0, *map(len, offers)], dtype=np.int64)
        return cls(starts, np.fromiter(chain.from_iterable(offers), np.int32, starts[-1]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, offer: int) -> NDArray[np.int32]:
        return self.members[self.starts[offer] : self.starts[offer + 1]]

    def places(self, offered: NDArray[Any], candidates: NDArray[Any]) -> NDArray[np.intp]:
        """Where each candidate stands in its offer, or -1. The offers must be sorted."""
        span = int(max(self.members.max(initial=0), candidates.max(initial=0))) + 1
        keys = np.repeat(np.arange(len(self)) * span, np.diff(self.starts)) + self.members
        found = np.searchsorted(keys, wanted := offered * span + candidates)
        return np.where(np.append(keys, -1)[found] == wanted, found - self.starts[offered], -1)


@dataclass(frozen=True)
class OfferBlock:
    """Some rows, whose offers lie end to end. A *place* is an index into those."""

    turns: slice  # in the order of play
    rows: NDArray[np.intp]  # in the log
    sizes: NDArray[np.int64]  # of each row's offer
    starts: NDArray[np.int64]  # each row's first place
    played: NDArray[np.int64]  # the place that it played
    candidates: NDArray[np.int32]  # by place

    def spread(self, by_row: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(by_row, self.sizes, axis=0)

    def total(self, by_place: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(by_place, self.starts)
