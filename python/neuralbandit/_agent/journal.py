"""Writes what an agent does. Each fact is committed before the state in memory takes it in."""

from __future__ import annotations

import json
import sqlite3
from pathlib import Path
from typing import Any

from neuralbandit._agent import checkpoints
from neuralbandit._agent.arms import Name
from neuralbandit._agent.backlog import Record
from neuralbandit._agent.database import Database, JournalError
from neuralbandit._agent.state import State, logger

PRUNED_AT_ONCE = 2000  # a few milliseconds, after which other threads get their turn
RETRIES_PER_CHECKPOINT = 4

_INSERT_EVENT = "INSERT INTO events VALUES (?, ?, ?, ?, ?)"


class Journal:
    def __init__(self, path: Path) -> None:
        self.database = Database(path)
        self.checkpointed = 0  # the number of the latest event that the checkpoint includes
        self.needed: set[int] = set()  # earlier decisions that it refers to
        self.checkpoint_due = 0

    def decision(self, state: State, record: Record, offer: tuple[Name, ...] | None) -> None:
        self.database.write(
            "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                record.number,
                record.time,
                state.expired_through,
                record.id,
                record.arm.name,
                record.probability,
                record.context,
                None if offer is None else _as_json(offer),
                record.default_reward,
                record.ticket,
                state.policy._engine.random_state(),
            ),
        )

    def reward(self, state: State, record: Record, reward: float) -> None:
        self.database.write(
            "INSERT INTO rewards VALUES (?, ?, ?, ?, ?)",
            (state.number + 1, state.now, state.expired_through, record.number, reward),
        )

    def event(self, state: State, kind: str, detail: Any, into: sqlite3.Connection) -> None:
        """Any other event, and the rows that follow from it, within a transaction."""
        number = state.number + 1
        into.execute(
            _INSERT_EVENT, (number, state.now, state.expired_through, kind, _as_json(detail))
        )
        if kind == "add_arm":
            into.execute("INSERT INTO arms VALUES (?, ?, NULL)", (detail, number))
        elif kind == "remove_arm":
            into.execute(
                "UPDATE arms SET removed = ? WHERE name = ? AND removed IS NULL", (number, detail)
            )
        elif kind == "open" and detail["dropped_from"] is not None:
            dropped = state.backlog.unreleased_from(detail["dropped_from"])
            into.executemany("INSERT INTO dropped VALUES (?)", [(one.number,) for one in dropped])

    def start(self, state: State) -> None:
        """The first checkpoint. Until it is committed, the journal counts as new."""
        with self.database.transaction() as connection:
            names = [(name,) for name in state.roster.by_name]
            connection.executemany("INSERT INTO arms VALUES (?, 0, NULL)", names)
            checkpoints.write(connection, state, [])
        self.note_checkpoint(state, [])

    def checkpoint(self, state: State) -> None:
        held = state.backlog.held()
        with self.database.transaction() as connection:
            checkpoints.write(connection, state, held)
        self.note_checkpoint(state, held)

    def try_checkpoint(self, state: State) -> None:
        """A checkpoint only shortens recovery, so its failure is no reason to fail a call."""
        try:
            self.checkpoint(state)
        except JournalError as error:
            logger.warning("a checkpoint failed, and will be tried again: %s", error.__cause__)
            wait = state.settings.checkpoint_every // RETRIES_PER_CHECKPOINT
            self.checkpoint_due = state.number + wait

    def note_checkpoint(self, state: State, held: list[Record]) -> None:
        self.checkpointed, self.needed = state.number, {record.number for record in held}
        self.checkpoint_due = state.number + state.settings.checkpoint_every

    def prune(self, before: float, after: int) -> tuple[int, int | None]:
        """Deletes one batch of old history, from the event `after` on.

        Returns how many decisions it held, and where the next batch starts, if there is one.
        """
        with self.database.transaction() as connection:
            (first,) = connection.execute(
                "SELECT min(number) FROM (SELECT min(number) AS number FROM decisions "
                "WHERE number > ?1 UNION ALL SELECT min(number) FROM events WHERE number > ?1)",
                (after,),
            ).fetchone()
            if first is None or first > self.checkpointed:
                connection.execute(
                    "DELETE FROM arms WHERE removed < "
                    "coalesce((SELECT min(number) FROM decisions), ?)",
                    (self.checkpointed + 1,),
                )
                return 0, None
            last = min(first + PRUNED_AT_ONCE, self.checkpointed)
            old, span = "WHERE number BETWEEN ? AND ? AND time < ?", (first, last, before)
            found = connection.execute(f"SELECT number FROM decisions {old}", span)
            numbers = [row for row in found if row[0] not in self.needed]
            connection.executemany("DELETE FROM decisions WHERE number = ?", numbers)
            connection.executemany("DELETE FROM rewards WHERE decision = ?", numbers)
            connection.executemany("DELETE FROM dropped WHERE decision = ?", numbers)
            connection.execute(f"DELETE FROM events {old}", span)
        return len(numbers), last


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
