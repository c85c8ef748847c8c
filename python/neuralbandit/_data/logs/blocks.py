"""A log's rows a block at a time, each with all that it offered."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.encoding.columns import ranges
from neuralbandit._data.logs.decisions import Decisions

# These keep a block's arrays in cache, and Python's share of the time small.
MAX_ROWS = 4096
MAX_PLACES = 1 << 16


@dataclass(frozen=True)
class OfferBlock:
    """The rows' offers lie end to end. A *place* is an index into them."""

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


def offer_blocks(decisions: Decisions, order: NDArray[np.intp] | None) -> Iterator[OfferBlock]:
    offers, begin = decisions.offers, 0
    offer_sizes = np.diff(offers.starts)
    in_order = decisions.offered if order is None else decisions.offered[order]
    while begin < len(decisions):
        sizes = offer_sizes[in_order[begin : begin + MAX_ROWS]]
        ends = np.cumsum(sizes)
        count = max(int(np.searchsorted(ends, MAX_PLACES, "right")), 1)
        turns, sizes, starts = slice(begin, begin + count), sizes[:count], (ends - sizes)[:count]
        rows = np.arange(begin, begin + count) if order is None else order[turns]
        if len(offers) == 1:
            candidates = np.tile(offers.members, count)
        else:
            candidates = offers.members[ranges(offers.starts[in_order[turns]], sizes)]
        yield OfferBlock(turns, rows, sizes, starts, starts + decisions.played[rows], candidates)
        begin += count
