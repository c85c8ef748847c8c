"""Brings the tables of versions 1 and 2 up to date, within the caller's transaction.

No decision's row is rewritten, but for those of version 1 that list their offer.
"""

import hashlib
import json
import math
import struct
from collections.abc import Iterator
from typing import Any

from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._policies.native import from_bytes
from neuralbandit._serving import settings
from neuralbandit._serving.state import Identity, State
from neuralbandit._serving.stores import schema
from neuralbandit._serving.stores.database import DamagedError, Database, as_json
from neuralbandit._serving.stores.images import Capture
from neuralbandit._serving.stores.tables import Tables

_ZERO, _UNKNOWN = "INTEGER NOT NULL DEFAULT 0", "INTEGER NOT NULL DEFAULT -1"
_ADDED_IN_2 = {
    "decisions": {
        "released": _UNKNOWN,
        "arms_as_of": _UNKNOWN,
        **dict.fromkeys(["position", "flags", "offer", "description", "overlay"], _ZERO),
        "visitor": "TEXT NOT NULL DEFAULT ''",
    },
    "rewards": {"released": _UNKNOWN, "given": "REAL"},
    "events": {"released": _UNKNOWN, "description": _ZERO},
}
_ADDED_IN_3 = {
    "decisions": {"checksum": _ZERO},
    "events": {
        **dict.fromkeys(["decision", "checksum"], _ZERO),
        **dict.fromkeys(["given", "reward"], "REAL NOT NULL DEFAULT 0"),
        "lag": "REAL NOT NULL DEFAULT -1",
    },
}
_OLD_TABLES = ["rewards", "arms", "dropped", "checkpoint", "checkpoint_policy"]
_OLD_TABLES += ["parts", "offers", "descriptions", "old_marks", "old_pruned"]
_INTO_EVENTS = """INSERT INTO @events (number, time, expired_through, released, decision, reward,
    given, kind, detail) SELECT number, time, expired_through, released, decision, reward"""
_COPIES = {
    1: [
        f"{_INTO_EVENTS}, coalesce(given, reward), 'reward', '' FROM @rewards",
        "INSERT INTO @marks SELECT decision, 32, 0 FROM @dropped",
        "INSERT INTO @texts SELECT -number, time, available, '', 0 FROM @decisions "
        "WHERE available IS NOT NULL",
        "UPDATE @decisions SET offer = -number, available = NULL WHERE available IS NOT NULL",
    ],
    2: [
        f"{_INTO_EVENTS}, given, 'part', part FROM @parts",
        "INSERT INTO @marks SELECT decision, flag, 0 FROM @old_marks",
        "INSERT INTO @texts SELECT id, used_until, features, '', 0 FROM @descriptions",
        "INSERT INTO @texts SELECT id, used_until, names, overlays, 0 FROM @offers",
        "INSERT INTO @pruned SELECT through FROM @old_pruned",
    ],
}


def migrate(store: Tables, version: int) -> None:
    database = store.database
    if version not in _COPIES or not database.has_table(f"{database.prefix}checkpoint"):
        raise DamagedError(f"{database.label} is damaged: it is not of the version that it says")
    database.write("DROP VIEW @outcomes")
    checkpoints = list(_read_checkpoints(database, version))
    versions = _read_versions(database, version)
    if version == 1:
        database.write("ALTER TABLE @decisions RENAME COLUMN ticket TO memo")
        _add_columns(database, _ADDED_IN_2)
    else:
        database.write("DROP TABLE @versions")
        for table in "marks", "pruned":
            database.write(f"ALTER TABLE @{table} RENAME TO @old_{table}")
    _add_columns(database, _ADDED_IN_3)
    schema.create_tables(database, {k: v for k, v in schema.TABLES.items() if k not in _ADDED_IN_3})
    for statement in _COPIES[1] + (_COPIES[2] if version > 1 else []):
        database.write(statement)
    database.insert("versions", schema.COLUMNS["versions"], versions)
    latest = _convert_events(database, checkpoints[-1][1], checkpoints[-1][0][1])
    # A window then applied to every pending decision, whenever it was made.
    window = converted(latest["settings"])["reward_window"]
    _add_columns(database, {"decisions": {"reward_window": f"REAL NOT NULL DEFAULT {window!r}"}})
    for (serial, *place, is_kept), header, parts in checkpoints:
        try:
            state = _restore(database, place, header, parts, latest)
        except DamagedError:
            if len(checkpoints) == 1:
                raise
            continue
        others = store.checkpoints.entries()
        store.checkpoints.put(Capture(state), others, is_kept=bool(is_kept), serial=serial)
    for table in _OLD_TABLES:
        database.write(f"DROP TABLE IF EXISTS @{table}")
    database.write(schema.OUTCOMES)


def converted(old: dict[str, Any]) -> dict[str, float]:
    """Settings. Defaults were stored as if they had been stated, and `sync` was off by default."""
    given = {**old, "sync": True, "keep": old.get("keep") or math.inf}
    stored = settings.to_stored(given)
    stored["silence"] = settings.STATED if old["default_reward"] else settings.UNSTATED
    stored["has_stated_window"] = old["reward_window"] != settings.DEFAULTS["reward_window"]
    return {name: float(value) for name, value in stored.items()}


def _add_columns(database: Database, tables: dict[str, dict[str, str]]) -> None:
    for table, columns in tables.items():
        for name, kind in columns.items():
            database.write(f"ALTER TABLE @{table} ADD COLUMN {name} {kind}")


def _read_checkpoints(database: Database, version: int) -> Iterator[tuple[Any, Any, Any]]:
    more = (
        "0, 1, 0, 1 << 62, ''"
        if version == 1
        else "serial, is_kept, first_part, last_part, checksum"
    )
    query = f"SELECT number, time, expired_through, state, {more} FROM @checkpoint ORDER BY 5"
    rows = database.read(query)
    if not rows:
        raise DamagedError(f"cannot recover from {database.label}: its checkpoint is missing")
    for *place, text, serial, is_kept, first, last, checksum in rows:
        yield (serial, *place, is_kept), json.loads(text), (text, first, last, checksum)


def _read_versions(database: Database, version: int) -> list[list[Any]]:
    changes = database.read(
        "SELECT removed, 0, name, 0 FROM @arms WHERE removed IS NOT NULL UNION ALL "
        "SELECT added, 1, name, 0 FROM @arms"
        + (" UNION ALL SELECT number, 2, name, description FROM @versions" if version > 1 else "")
    )
    changes.sort(key=lambda change: change[:2])
    return [[number, name, key, min(kind, 1), 0] for number, kind, name, key in changes]


def _convert_events(database: Database, header: dict[str, Any], number: int) -> dict[str, Any]:
    """Returns the latest settings and lists of arms, which followed from the `header` on."""
    query = "SELECT number, kind, detail FROM @events WHERE kind IN ('open', 'pace', 'keep')"
    for event, kind, text in sorted(database.read(query)):
        detail = json.loads(text)
        if kind == "open":
            header = header | detail if event > number else header
            new = converted(detail["settings"]) | {"dropped_from": detail["dropped_from"] or 0}
        else:
            new = {"taught_share" if kind == "pace" else "horizon": detail}
        statement = "UPDATE @events SET kind = 'open', detail = ? WHERE number = ?"
        database.write(statement, (as_json(new), event))
    return header


def _restore(
    database: Database, place: list[Any], header: dict[str, Any], parts: Any, latest: dict[str, Any]
) -> State:
    text, first, last, checksum = parts
    query = "SELECT bytes FROM @checkpoint_policy WHERE part BETWEEN ? AND ? ORDER BY part"
    whole = b"".join(part for (part,) in database.read(query, (first, last)))
    signed = [place[0], float(place[1]) + 0.0, place[2], text]
    start = json.dumps(signed, ensure_ascii=False, separators=(",", ":")).encode()
    if checksum and hashlib.sha256(start + whole).hexdigest() != checksum:
        raise DamagedError(f"cannot recover from {database.label}: its checkpoint is damaged")
    stored = converted(header["settings"]) | {"taught_share": header.get("taught_share", 1)}
    if "version" in header:
        policy_end, names_end = header["ends"]
        named = NamedPolicy.loaded(from_bytes(whole[:policy_end]), whole[policy_end:names_end])
        ledger = whole[names_end:]
    else:
        reward_range = settings.reward_range(stored)
        named = NamedPolicy.pinned(from_bytes(whole), reward_range, header["encoder"], grows=True)
        for name, index, *_ in header["arms"]:
            named.engine.adopt_arm(name, index)
        ledger = _ledger_of_version_1(header, *place)
    named.origin, named.trained_on = header["origin"], header["trained_on"]
    founders, declared = latest["declared_arms"]
    state = State(named, Identity(header["seed"], header["key"], len(founders)))
    state.engine.load(ledger, False)
    described = zip(declared, latest.get("declared_descriptions", []), strict=False)
    listed = dict.fromkeys([*founders, *declared], 0) | dict(described)
    holdouts = [(int(end), share) for end, share in header.get("former_holdouts", [])]
    state.engine.adopt_header(stored | {"horizon": header.get("horizon", 0)}, listed, holdouts)
    return state


def _ledger_of_version_1(header: dict[str, Any], number: int, time: float, expired: int) -> bytes:
    """Version 1 held as JSON what version 2 packed, in the section `ledger`."""
    counts, arms = header["counts"], {index: rest for _, index, *rest in header["arms"]}
    tally = [counts[key] for key in ("decisions", "rewarded", "expired", "total_reward")]
    others = [counts[key] for key in ("repeated", "late", "learnt", "dropped")]
    body = struct.pack("<3qd11q2di", *tally, number, expired, 0, *others, 0, 0, 0, 0, time, 0, 0)
    for index in range(max(arms, default=-1) + 1):
        added, *tally, released = arms.get(index, [1 << 56, 0, 0, 0, 0, 0])
        body += struct.pack("<3qd2q", *tally, added, released)
    body += struct.pack("<dii", 0, 0, len(header["held"]))
    for decision, start, place, reward in header["held"]:
        body += struct.pack("<q2d4B", decision, start, reward or 0, reward is not None, place, 0, 0)
    return struct.pack("<i6sIQ", 6, b"ledger", 1, len(body)) + body
