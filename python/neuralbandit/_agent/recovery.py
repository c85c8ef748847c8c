"""Rebuilds an agent's state: the checkpoint, then the events since, as they were recorded."""

from __future__ import annotations

import heapq
import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from neuralbandit._agent import checkpoints
from neuralbandit._agent.backlog import Record
from neuralbandit._agent.journal import Journal
from neuralbandit._agent.state import State
from neuralbandit._encoding import load_context

_REWARDS = "SELECT number, time, expired_through, 'reward', decision, reward FROM rewards"


def recover(journal: Journal) -> State | None:
    """None if the journal is new."""
    with journal.database.transaction(writing=False) as connection:
        try:
            state = checkpoints.read(connection)
            if state is not None:
                journal.note_checkpoint(state, state.backlog.held())
                _replay(connection, state)
            elif connection.execute("SELECT 1 FROM arms UNION ALL SELECT 1 FROM events").fetchone():
                raise ValueError("its checkpoint is missing")
        except ValueError as error:
            raise ValueError(f"cannot recover from {journal.database.path}: {error}") from None
        except (LookupError, TypeError) as error:
            raise ValueError(
                f"cannot recover from {journal.database.path}: its rows have been altered"
            ) from error
    return state


def _replay(connection: sqlite3.Connection, state: State) -> None:
    by_number = {record.number: record for record in state.backlog.pending.values()}
    for number, time, expired_through, kind, *fields in _events(
        connection, state.number, by_number
    ):
        if number != state.number + 1:
            raise ValueError(f"event {state.number + 1} is missing")
        state.advance_as_recorded(time, expired_through)
        if kind == "decision":
            by_number[number] = _replay_decision(state, fields)
        elif kind == "reward":
            state.reward(by_number.pop(fields[0]), fields[1])
        else:
            state.apply(kind, json.loads(fields[0]))


def _replay_decision(state: State, fields: list[Any]) -> Record:
    decision_id, name, probability, context, default_reward, ticket, random_state = fields
    arm = state.roster.by_name[name]
    record = Record(
        state.number + 1, state.now, decision_id, arm, probability, context, default_reward, ticket
    )
    state.decide(record, *state.encoder.preview(load_context(context)))
    state.policy._engine.set_random_state(random_state)
    return record


def _events(connection: sqlite3.Connection, after: int, pending: Iterable[int]) -> Iterator[Any]:
    """The events that follow the checkpoint, in order, without reading any before it."""
    decisions = connection.execute(
        "SELECT number, time, expired_through, 'decision', id, arm, probability, context, "
        "default_reward, ticket, random_state FROM decisions WHERE number > ? ORDER BY number",
        (after,),
    )
    rewards = connection.execute(f"{_REWARDS} WHERE decision > ?", (after,)).fetchall()
    for number in pending:
        rewards += connection.execute(f"{_REWARDS} WHERE decision = ?", (number,))
    others = connection.execute("SELECT * FROM events WHERE number > ? ORDER BY number", (after,))
    return heapq.merge(decisions, sorted(rewards), others)
