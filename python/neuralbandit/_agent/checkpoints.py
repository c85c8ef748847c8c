"""An agent's state as rows: JSON, and the bytes of a saved policy."""

from __future__ import annotations

import json
import sqlite3
from dataclasses import asdict

from neuralbandit._agent.arms import Arm, Roster
from neuralbandit._agent.backlog import Backlog, Record
from neuralbandit._agent.ids import Ids
from neuralbandit._agent.settings import Settings
from neuralbandit._agent.state import Counts, State
from neuralbandit._encoding import Encoder
from neuralbandit._policies.native import from_bytes

PART_BYTES = 1 << 22  # SQLite copies a value as it writes it, and holds none over 1 GB


def write(connection: sqlite3.Connection, state: State, held: list[Record]) -> None:
    """Replaces the checkpoint. It lists the `held` decisions, whose rows are in the journal."""
    data = {
        "settings": asdict(state.settings),
        "seed": state.seed,
        "declared_arms": state.declared_arms,
        "origin": state.origin,
        "key": state.ids.key,
        "trained_on": state.trained_on,
        "counts": asdict(state.counts),
        "arms": state.roster.to_data(),
        "encoder": state.encoder.to_data(),
        "held": [(record.number, record.time, record.place, record.reward) for record in held],
    }
    connection.execute("DELETE FROM checkpoint")
    connection.execute(
        "INSERT INTO checkpoint VALUES (?, ?, ?, ?)",
        (state.number, state.now, state.expired_through, json.dumps(data, separators=(",", ":"))),
    )
    connection.execute("DELETE FROM checkpoint_policy")
    parts = (
        (memoryview(section)[start : start + PART_BYTES],)
        for section in state.policy._saved_parts()
        for start in range(0, len(section), PART_BYTES)
    )
    connection.executemany("INSERT INTO checkpoint_policy (bytes) VALUES (?)", parts)


def read(connection: sqlite3.Connection) -> State | None:
    row = connection.execute("SELECT * FROM checkpoint").fetchone()
    if row is None:
        return None
    number, time, expired_through, text = row
    data = json.loads(text)
    parts = connection.execute("SELECT bytes FROM checkpoint_policy ORDER BY part")
    policy = from_bytes(b"".join(part for (part,) in parts))
    roster = Roster([Arm(*fields) for fields in data["arms"]], policy.n_arms)
    return State(
        policy,
        Encoder.from_data(data["encoder"]),
        roster,
        Settings().updated(data["settings"]),
        data["seed"],
        data["declared_arms"],
        origin=data["origin"],
        ids=Ids(data["key"]),
        trained_on=data["trained_on"],
        counts=Counts(**data["counts"]),
        backlog=Backlog(_held(connection, roster, *entry) for entry in data["held"]),
        number=number,
        now=time,
        expired_through=expired_through,
    )


def _held(
    connection: sqlite3.Connection,
    roster: Roster,
    number: int,
    time: float,
    place: int,
    reward: float | None,
) -> Record:
    row = connection.execute(
        "SELECT id, arm, probability, context, default_reward, ticket FROM decisions "
        "WHERE number = ?",
        (number,),
    ).fetchone()
    if row is None:
        raise ValueError(f"decision {number} is missing")
    decision_id, name, probability, context, default_reward, ticket = row
    arm = roster.played_in(number, name)
    return Record(
        number,
        time,
        decision_id,
        arm,
        probability,
        context,
        default_reward,
        ticket,
        (),
        place,
        reward,
    )
