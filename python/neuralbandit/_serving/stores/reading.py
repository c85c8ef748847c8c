"""Reads an agent's past from its tables, while it goes on serving."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any

from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.history import Lineup, Past, Row, kept_since
from neuralbandit._serving.results import Stats
from neuralbandit._serving.state import State
from neuralbandit._serving.stores.database import Database

_ROWS = """
SELECT d.number, d.time, d.context, d.arm,
    coalesce(
        r.reward,
        (SELECT reward FROM @parts WHERE decision = d.number ORDER BY number DESC LIMIT 1),
        d.default_reward
    ),
    d.probability, d.flags, d.visitor, d.available, d.offer, d.arms_as_of, d.position,
    EXISTS (SELECT 1 FROM @dropped WHERE decision = d.number)
        OR EXISTS (SELECT 1 FROM @marks WHERE decision = d.number)
FROM @decisions d LEFT JOIN @rewards r ON r.decision = d.number
WHERE d.number <= ? AND d.time >= ? ORDER BY d.number
"""


@dataclass(frozen=True)
class Moment:
    """Which decisions had been released at some point."""

    state: State
    stats: Stats
    now: float
    last: int
    overtaken: frozenset[int]

    @classmethod
    def of(cls, state: State, now: float) -> Moment:
        first_queued, overtaken = state.engine.unreleased()
        last = min(first_queued - 1, state.progress.number)
        return cls(state, state.stats(), now, last, frozenset(overtaken))


def past(database: Database, moment: Moment, since: float) -> Past:
    """It closes the connection once its rows have been read."""
    state, lineups = moment.state, _Lineups(database)
    rows = _rows(database, moment, kept_since(state, since, moment.now), lineups)
    return Past(rows, lineups.get, moment.stats, state, moment.now)


def _rows(database: Database, moment: Moment, since: float, lineups: _Lineups) -> Iterator[Row]:
    with closing(database), database.transaction(writing=False):
        lineups.load()
        context = ""
        ranking: list[Name] = []
        for row in database.stream(_ROWS, (moment.last, since)):
            number, time, text, arm, reward, probability, flags, visitor = row[:8]
            available, offer, arms_as_of, position, is_left_out = row[8:]
            if position == 0:
                context, ranking = text, []
            ranking.append(database.read_name(arm))
            if is_left_out or number in moment.overtaken:
                continue
            edition = lineups.edition(number - 1 if arms_as_of < 0 else arms_as_of)
            key, above = (available or offer, edition), tuple(ranking[:-1])
            yield Row(
                number, time, context, ranking[-1], reward, probability, flags, visitor, key, above
            )


class _Lineups:
    """The arms in service and their descriptions, as they were after any event."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._changes: list[Any] = []  # the number, then in order: removed, added, described
        self._undoing: list[tuple[Name, int | None]] = []  # for each change that has been made
        self._arms: dict[Name, int] = {}  # and the id of each one's description
        self._text_of = cache(self._read_description)

    def load(self) -> None:
        self._changes = self._database.read(
            "SELECT added, 1, name, 0 FROM @arms UNION ALL "
            "SELECT removed, 0, name, 0 FROM @arms WHERE removed IS NOT NULL UNION ALL "
            "SELECT number, 2, name, description FROM @versions"
        )
        self._changes.sort(key=lambda change: change[:2])

    def edition(self, number: int) -> int:
        """Moves to an event, and says how many changes there had been by then."""
        changes, undoing, arms = self._changes, self._undoing, self._arms
        while len(undoing) < len(changes) and changes[len(undoing)][0] <= number:
            _, kind, stored, description = changes[len(undoing)]
            name = self._database.read_name(stored)
            undoing.append((name, arms.get(name)))
            if kind == 0:
                arms.pop(name, None)
            elif kind == 1 or name in arms:
                arms[name] = description
        while undoing and changes[len(undoing) - 1][0] > number:  # a worker's snapshot was older
            name, before = undoing.pop()
            if before is None:
                arms.pop(name, None)
            else:
                arms[name] = before
        return len(undoing)

    def get(self, key: tuple[int | str, int]) -> Lineup:
        """For the row that was read last."""
        offer, overlays = key[0], []
        if isinstance(offer, str):  # version 1 listed the names in each row
            names = json.loads(offer)
        elif offer:
            found = self._database.read(
                "SELECT names, overlays FROM @offers WHERE id = ?", (offer,)
            )
            if not found:
                raise ValueError(f"{self._database.label} is damaged: the offer {offer} is missing")
            names, overlays = json.loads(found[0][0]), json.loads(found[0][1] or "[]")
        else:
            names = list(self._arms)
        descriptions = [self._text_of(self._arms.get(name, 0)) for name in names]
        return Lineup(names, descriptions, list(map(self._text_of, overlays)))

    def _read_description(self, key: int) -> str | None:
        query = "SELECT features FROM @descriptions WHERE id = ?"
        text: str | None = self._database.value(query, (key,)) if key else None
        return text
