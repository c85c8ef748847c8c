"""An agent's past as a Log. It holds the released decisions only, so delays do not bias it."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from neuralbandit._agent.arms import Name
from neuralbandit._agent.backlog import Record
from neuralbandit._encoding import load_context
from neuralbandit._offline.log import Log

KEPT_IN_MEMORY = 100_000  # decisions, by an agent without a journal: 20 MB, plus their contexts


class Row(NamedTuple):
    number: int
    time: float
    context: str
    arm: Name
    reward: float
    probability: float
    offer: tuple[Name, ...]


def row_of(one: Record, reward: float) -> Row:
    return Row(one.number, one.time, one.context, one.arm.name, reward, one.probability, one.offer)


def from_journal(
    connection: sqlite3.Connection, since: float, last: int, held: set[int]
) -> Iterator[Row]:
    """The decisions up to the event `last`, but for those that were `held` then."""
    lineups = _Lineups(connection)
    decisions = connection.execute(
        "SELECT number, time, context, arm, coalesce(reward, default_reward), probability, "
        "available FROM decisions LEFT JOIN (SELECT decision, reward FROM rewards) "
        "ON decision = number WHERE number <= ? AND time >= ? AND number NOT IN dropped "
        "ORDER BY number",
        (last, since),
    )
    for number, time, context, arm, reward, probability, available in decisions:
        if number not in held:
            offer = lineups.at(number) if available is None else tuple(json.loads(available))
            yield Row(number, time, context, arm, reward, probability, offer)


def as_log(
    rows: list[Row], arms: Iterable[Name], reward_range: tuple[float, float], origin: str
) -> Log:
    """Its arms are those in service, then the removed ones that its rows offered."""
    offers = [row.offer for row in rows]
    offered = (name for offer in dict.fromkeys(offers) for name in offer)
    return Log._from_records(
        [load_context(row.context) for row in rows],
        [row.arm for row in rows],
        [row.reward for row in rows],
        [row.probability for row in rows],
        arms=dict.fromkeys([*arms, *offered]),
        available=offers,
        times=[row.time for row in rows],
        reward_range=reward_range,
        origin=origin,
    )


class _Lineups:
    """The arms that were in service at each of a rising series of events."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._changes = connection.execute(
            "SELECT added, rowid, name FROM arms UNION ALL "
            "SELECT removed, rowid, name FROM arms WHERE removed IS NOT NULL "
            "ORDER BY 1 DESC, 2 DESC"
        ).fetchall()
        self._in_service: dict[int, Name] = {}
        self._lineup: tuple[Name, ...] = ()

    def at(self, number: int) -> tuple[Name, ...]:
        n_changes = len(self._changes)
        while self._changes and self._changes[-1][0] < number:
            _, row, name = self._changes.pop()
            if self._in_service.pop(row, None) is None:
                self._in_service[row] = name
        if len(self._changes) < n_changes:
            self._lineup = tuple(self._in_service.values())
        return self._lineup
