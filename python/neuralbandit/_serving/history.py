"""An agent's past, for a Log or a report. It holds released decisions, so delays do not bias it."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from neuralbandit._data.encoding import Context, load_context
from neuralbandit._data.encoding.names import Name
from neuralbandit._data.logs.decisions import Served
from neuralbandit._data.logs.log import Log
from neuralbandit._serving import settings
from neuralbandit._serving.state import State
from neuralbandit._serving.stores.store import Store

# A decision's flags, as cpp/neuralbandit/agent/record.hpp has them.
HELD_OUT, NAMELESS = 1, 16


class Past:
    """It notes the moment when it is made, and `read` may then take its time.

    `columns` has a row for each decision, by number: arrays of `numbers`, `times`, `windows`,
    `rewards` (NaN if skipped), `probabilities`, `positions`, `flags`, `offers` and `arms_as_of`;
    `arms`, which are places in `names`; `visitors`, as codes or -1; and the `contexts` as JSON.
    """

    def __init__(self, state: State, now: float, since: float) -> None:
        self.stats, self.settings, self.now = state.stats(now), state.settings(), now
        self.former_holdouts = state.engine.former_holdouts()  # each until an event
        self._since = max(since, now - self.settings["keep"])
        self._released = state.status().number, state.engine.unreleased()
        self._origin = state.named.origin or ""

    def read(self, store: Store, with_texts: bool = False) -> Past:
        """A log needs the texts of offers and descriptions, and a report does not."""
        reading = store.read_history(self._since, *self._released, with_texts)
        self.columns, self._versions, self._text_of, self.has_overflowed = reading
        return self

    def as_log(self) -> Log:
        """Its arms are those in service, then the other names that its rows offered."""
        columns, arms = self.columns, _Arms(self._versions)
        offers = _Offers(arms, self._text_of)
        is_logged = (columns["flags"] & HELD_OUT == 0) & ~np.isnan(columns["rewards"])
        listed = "offers", "arms_as_of", "flags", "arms", "rewards", "probabilities", "times"
        rows = (
            np.flatnonzero(is_logged).tolist(),
            *(columns[it][is_logged].tolist() for it in listed),
        )
        served = []
        for row, key, as_of, flags, arm, reward, probability, time in zip(*rows, strict=True):
            offer, places = offers.get(key, arms.edition(as_of), bool(flags & NAMELESS))
            slots = [*columns["above"].get(row, ()), columns["names"][arm]]
            for name in slots:
                if name not in places:  # a worker chose it just as its record was being pruned
                    places[name] = len(offer)
                    offer.append((name, None))
            *above, played = (places[name] for name in slots)
            context = load_context(columns["contexts"][row])
            outcome = reward, probability, time
            served.append(Served(context, offer, played, len(above), *outcome, above))
        reward_range = settings.reward_range(self.settings)
        return Log._from_served(
            served, arms=self.stats.arms, reward_range=reward_range, origin=self._origin
        )


class _Arms:
    """Each arm's description and whether it was in service, as they were after any event."""

    def __init__(self, versions: list[Any]) -> None:
        self._versions = versions
        self._undoing: list[tuple[int, int] | None] = []  # for each version that is in force
        self.now: dict[Name, tuple[int, int]] = {}

    def edition(self, number: int) -> int:
        """Moves to an event, and says how many versions there had been by then."""
        versions, undoing = self._versions, self._undoing
        while len(undoing) < len(versions) and versions[len(undoing)][0] <= number:
            _, name, description, is_in_service = versions[len(undoing)]
            undoing.append(self.now.get(name))
            self._set(name, (description, is_in_service) if description or is_in_service else None)
        while undoing and versions[len(undoing) - 1][0] > number:  # a worker's snapshot was older
            self._set(versions[len(undoing) - 1][1], undoing.pop())
        return len(undoing)

    def _set(self, name: Name, version: tuple[int, int] | None) -> None:
        if version is None:
            self.now.pop(name, None)
        else:
            self.now[name] = version


class _Offers:
    """Equal offers and equal descriptions are the same objects."""

    def __init__(self, arms: _Arms, text_of: Callable[[int], tuple[str, str]]) -> None:
        self._arms, self._text_of = arms, text_of
        self.get, self._features = cache(self._offer), cache(self._read_features)

    def _offer(
        self, key: int, edition: int, is_nameless: bool
    ) -> tuple[list[Any], dict[Name, int]]:
        arms = {} if is_nameless else self._arms.now
        if key:
            names, overlays = (json.loads(text or "[]") for text in self._text_of(key))
        else:
            names, overlays = [name for name, (_, is_there) in arms.items() if is_there], []
        offer = [
            (None if is_nameless else name, self._features(arms.get(name, (0, 0))[0], overlay))
            for name, overlay in zip(names, overlays or [0] * len(names), strict=True)
        ]
        return offer, {name: place for place, name in enumerate(names)}

    def _read_features(self, description: int, overlay: int) -> Context | None:
        both = [load_context(self._text_of(key)[0]) for key in (description, overlay) if key]
        return _flat(both[0]) | _flat(both[1]) if len(both) == 2 else next(iter(both), None)


def _flat(features: Context, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in features.items():
        flat |= _flat(value, f"{prefix}{key}.") if type(value) is dict else {prefix + key: value}
    return flat
