"""An agent's past, as a Log or a report. It holds released decisions, so delays do not bias it."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

from neuralbandit._data.encoding import Context, load_context
from neuralbandit._data.encoding.names import Name
from neuralbandit._data.logs.decisions import Served
from neuralbandit._data.logs.log import Log
from neuralbandit._serving.results import Stats
from neuralbandit._serving.state import State

# A decision's flags, as cpp/neuralbandit/agent/record.hpp has them.
HELD_OUT, ERASED, FORGOTTEN, CANDIDATE, NAMELESS = 1, 2, 4, 8, 16


class Row(NamedTuple):
    number: int
    time: float
    context: str
    arm: Name
    reward: float
    probability: float
    flags: int
    visitor: str
    lineup: Any  # a key for `Past.lineup_of`
    above: tuple[Name, ...]  # what the earlier slots of its page played


class Lineup(NamedTuple):
    """What was on offer. The features are JSON; an empty list means that nothing has any."""

    names: list[Name]
    descriptions: list[str | None]  # of the arms
    overlays: list[str | None]  # what came with the request


@dataclass
class Past:
    rows: Iterable[Row]  # by number; to be read once
    lineup_of: Callable[[Any], Lineup]
    stats: Stats
    state: State  # only for its header and its origin
    now: float
    has_overflowed: bool = False

    @classmethod
    def in_memory(cls, state: State, since: float, now: float) -> Past:
        rows, lineups, has_overflowed = state.engine.history(kept_since(state, since, now))

        def lineup_of(key: int) -> Lineup:
            names, descriptions, overlays = lineups[key]
            return Lineup(json.loads(names), descriptions, overlays)

        def in_order() -> Iterable[Row]:
            yield from map(Row._make, sorted(rows))

        return cls(in_order(), lineup_of, state.stats(), state, now, has_overflowed)

    def as_log(self) -> Log:
        """Its arms are those in service, then the other names that its rows offered."""
        context_of = lru_cache(1)(load_context)  # the slots of a page share theirs

        @cache
        def features_of(description: str | None, overlay: str | None) -> Context | None:
            if description and overlay:
                return _flat(load_context(description)) | _flat(load_context(overlay))
            text = description or overlay
            return load_context(text) if text else None

        @cache
        def offer_of(key: Any, is_nameless: int) -> tuple[list[Any], dict[Name, int]]:
            names, descriptions, overlays = self.lineup_of(key)
            nothing = [None] * len(names)
            features = map(features_of, descriptions or nothing, overlays or nothing)
            offer = list(zip(nothing if is_nameless else names, features, strict=True))
            return offer, {name: place for place, name in enumerate(names)}

        served = []
        for row in self.rows:
            if row.flags & HELD_OUT:
                continue
            offer, places = offer_of(row.lineup, row.flags & NAMELESS)
            for name in (*row.above, row.arm):
                if name not in places:  # a worker chose it just as its record was being pruned
                    places[name] = len(offer)
                    offer.append((name, None))
            context = context_of(row.context) if row.above else load_context(row.context)
            ranking = [places[name] for name in row.above]
            outcome = row.reward, row.probability, row.time
            served.append(Served(context, offer, places[row.arm], len(ranking), *outcome, ranking))
        reward_range, origin = self.state.settings.reward_range, self.state.named.origin or ""
        return Log._from_served(
            served, arms=self.stats.arms, reward_range=reward_range, origin=origin
        )


def kept_since(state: State, since: float, now: float) -> float:
    return max(since, now - (state.settings.keep or math.inf))


def _flat(features: Context, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in features.items():
        flat |= _flat(value, f"{prefix}{key}.") if type(value) is dict else {prefix + key: value}
    return flat
