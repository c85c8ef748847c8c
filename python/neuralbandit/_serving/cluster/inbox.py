"""What workers tell the learner. Each message is a JSON list: its kind, a time, and its content.

The learner deletes the messages that it has taken in, so one that commits late is not missed.
Two small tables let a worker answer at once: `waiting` has a row for each decision that can still
be rewarded, and `names` one for each arm. A change to either commits along with its message.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.state import Description, State
from neuralbandit._serving.stores import schema
from neuralbandit._serving.stores.database import Database, as_json

ID, MEMO = map(schema.DECISION.index, ["id", "memo"])

_INBOX = "@inbox (message)"
_MAX_PARTS = 1000
_KEY_LENGTH = 24
_ARM_CHANGES = {
    "add_arm": "INSERT INTO @names VALUES (?) ON CONFLICT DO NOTHING",
    "describe_arm": "UPDATE @names SET key = key WHERE key = ?",
    "remove_arm": "DELETE FROM @names WHERE key = ?",
}


def post(database: Database, kind: str, now: float, content: Any) -> None:
    database.write(f"INSERT INTO {_INBOX} VALUES (?)", (as_json([kind, now, content]),))


def post_decisions(database: Database, now: float, rows: Sequence[tuple[Any, ...]]) -> None:
    """Posting them twice changes nothing."""
    listed, values = [], []
    for row in rows:
        listed.append((*row[:MEMO], row[MEMO].hex(), *row[MEMO + 1 :]))
        values += [row[ID], now]
    message = as_json(["decisions", now, listed])
    database.insert_if_changed(_add_waiting(len(rows)), values, _INBOX, message)


def post_reward(
    database: Database, now: float, decision_id: str, value: float, part: str, made_since: float
) -> bool:
    """Whether it counts."""
    message, waits = as_json(["reward", now, [decision_id, value, part]]), "id = ? AND time >= ?"
    if not part:
        change = f"DELETE FROM @waiting WHERE {waits}"
        return database.insert_if_changed(change, (decision_id, made_since), _INBOX, message)
    key = _part_key(part)
    change = (
        f"UPDATE @waiting SET parts = parts || ? WHERE {waits} AND replace(parts, ?, '') = parts "
        f"AND length(parts) < {_MAX_PARTS * len(key)}"
    )
    return database.insert_if_changed(change, (key, decision_id, made_since, key), _INBOX, message)


def post_arm(
    database: Database, now: float, kind: str, name: Name, description: Description | None
) -> bool:
    """False if the arm is there already, or is not there to be changed."""
    message = as_json([kind, now, [name, description.json if description else None]])
    return database.insert_if_changed(_ARM_CHANGES[kind], (_key(as_json(name)),), _INBOX, message)


def waiting_since(database: Database, decision_id: str) -> float | None:
    time: float | None = database.value("SELECT time FROM @waiting WHERE id = ?", (decision_id,))
    return time


def close_windows(database: Database, ids: Sequence[str]) -> None:
    """Once this has committed, every reward that they will ever have is in the inbox."""
    database.write("DELETE FROM @waiting WHERE id IN $texts", (as_json(ids),))


def disown_arm(database: Database, name: Name) -> None:
    database.write(_ARM_CHANGES["remove_arm"], (_key(as_json(name)),))


def take(database: Database, last: int, limit: int) -> list[tuple[int, list[Any]]]:
    """The oldest messages, up to the id `last`, each with its id."""
    # As one value: a thread gives up the GIL for each row, and may wait long to get it back.
    joined = database.value(
        "SELECT $joined('[' || id || ',' || message || ']', ',') FROM "
        "(SELECT id, message FROM @inbox WHERE id <= ? ORDER BY id LIMIT ?) AS oldest",
        (last, limit),
    )
    return sorted(map(tuple, json.loads(f"[{joined or ''}]")))


def start(database: Database, state: State, parts: Iterable[tuple[int, str]] = ()) -> None:
    """Fills the workers' tables for a state. `parts` are those that decisions have had."""
    database.insert("names", ["key"], [(_key(as_json(name)),) for name in state.named.arms])
    had: dict[int, str] = {}
    for number, part in parts:
        had[number] = had.get(number, "") + _part_key(part)
    pending = [(key, made, had.get(number, "")) for number, key, made in state.engine.pending()]
    database.insert(
        "waiting", ("id", "time", "parts"), pending, "ON CONFLICT DO NOTHING"
    )  # erased ids
    database.write("INSERT INTO @lease VALUES (1, 0, 0, 0, ?)", (state.progress.time,))


@cache
def _add_waiting(n_slots: int) -> str:
    slots = ", ".join(["(?, ?)"] * n_slots)
    return f"INSERT INTO @waiting (id, time) VALUES {slots} ON CONFLICT DO NOTHING"


def _key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_KEY_LENGTH]


def _part_key(part: str) -> str:
    return f"{_key(part)},"
