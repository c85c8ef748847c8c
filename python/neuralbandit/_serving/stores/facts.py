"""Writes the rows of an agent's events. Each is written before the state in memory takes it in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.state import Description, State
from neuralbandit._serving.stores import schema
from neuralbandit._serving.stores.database import Database, Values, as_json

# An offer or a description is sent again in each period in which it is used. That puts off its
# `used_until`, so pruning needs no search for the decisions that refer to it.
PERIOD_SECONDS = 300.0
_RENEW = (
    "ON CONFLICT (id) DO UPDATE SET used_until = $greatest(@{}.used_until, excluded.used_until)"
)


class Period:
    """Its number, never 0, tells the core what has been sent already."""

    def __init__(self) -> None:
        self.number, self._start = 0, math.inf

    def at(self, now: float) -> int:
        if not 0 <= now - self._start < PERIOD_SECONDS:
            self.number, self._start = self.number + 1, now
        return self.number

    def end(self) -> None:
        self._start = math.inf


def add_descriptions(database: Database, descriptions: Sequence[Values], now: float) -> None:
    # Sorted, so that two workers never wait for each other's rows.
    rows = sorted({(key, now + 2 * PERIOD_SECONDS, text) for key, text in descriptions})
    if rows:
        columns = "id", "used_until", "features"
        database.insert("descriptions", columns, rows, _RENEW.format("descriptions"))


def add_offer(
    database: Database, offer: Values, descriptions: Sequence[Values], now: float
) -> None:
    add_descriptions(database, descriptions, now)
    columns, row = ("id", "names", "overlays", "used_until"), (*offer, now + 2 * PERIOD_SECONDS)
    database.insert("offers", columns, [row], _RENEW.format("offers"))


def add_founders(database: Database, state: State, descriptions: list[Description | None]) -> None:
    names = [database.stored_name(name) for name in state.named.arms]
    database.insert("arms", ("name", "added"), [(name, 0) for name in names])
    described = [(name, one) for name, one in zip(names, descriptions, strict=True) if one]
    add_descriptions(database, [one[:2] for _, one in described], state.progress.time)
    versions = [(0, name, one.id) for name, one in described]
    database.insert("versions", ("number", "name", "description"), versions)


class Event:
    """The rows of the state's next event, if that is neither a decision nor a reward."""

    def __init__(
        self, state: State, kind: str, detail: Any, description: Description | None = None
    ) -> None:
        number, *progress = state.progress
        self._kind, self._detail, self._description = kind, detail, description
        self.number, self._time = state.progress.number + 1, state.progress.time
        self.row = (
            number + 1,
            *progress,
            kind,
            as_json(detail),
            description.id if description else 0,
        )
        first = detail["dropped_from"] if kind in ("open", "gap") else None
        self._dropped = state.engine.droppable_from(first) if first else []

    def apply(self, state: State) -> None:
        features = self._description.features if self._description else None
        state.apply(self._kind, self._detail, features)

    def write(self, database: Database) -> None:
        """Within a transaction."""
        database.insert("events", schema.EVENT, [self.row])
        self.write_effects(database)

    def write_effects(self, database: Database) -> None:
        if self._dropped:
            database.insert("dropped", ["decision"], [(number,) for number in self._dropped])
        if self._kind.endswith("_arm"):
            self._write_arm(database, self._detail)

    def _write_arm(self, database: Database, name: Name) -> None:
        stored, description = database.stored_name(name), self._description
        if self._kind == "add_arm":
            database.write("INSERT INTO @arms VALUES (?, ?, NULL)", (stored, self.number))
        elif self._kind == "remove_arm":
            database.write(
                "UPDATE @arms SET removed = ? WHERE name = ? AND removed IS NULL",
                (self.number, stored),
            )
        if description:
            add_descriptions(database, [description[:2]], self._time)
        if description or self._kind == "describe_arm":
            version = self.number, stored, description.id if description else 0
            database.write("INSERT INTO @versions VALUES (?, ?, ?)", version)
