"""An agent's tables. docs/formats.md describes them for those who query them."""

from __future__ import annotations

from neuralbandit._serving.stores.database import Database

VERSION = 2

# The rows that the core proposes and replays hold these values, in this order.
PROGRESS = ("number", "time", "expired_through", "released")
DECISION = (
    *PROGRESS,
    *("id", "arm", "probability", "context", "default_reward", "memo", "random_state"),
    *("position", "flags", "offer", "arms_as_of", "description", "overlay", "visitor"),
)
REWARD = (*PROGRESS, "decision", "reward", "given")
PART = (*REWARD, "part")
EVENT = (*PROGRESS, "kind", "detail", "description")

_ZERO, _UNKNOWN = "INTEGER NOT NULL DEFAULT 0", "INTEGER NOT NULL DEFAULT -1"
_EVENT = "time REAL NOT NULL, expired_through INTEGER NOT NULL"

# A call writes one row to one table without an index, so its commit is usually a single page.
# Expiries and lessons therefore have no rows: each event says how far they had got.
_VERSION_1 = {
    "decisions": f"""number INTEGER PRIMARY KEY, {_EVENT}, id TEXT NOT NULL, arm $name NOT NULL,
        probability REAL NOT NULL, context TEXT NOT NULL, available TEXT,
        default_reward REAL NOT NULL, memo BLOB NOT NULL, random_state INTEGER NOT NULL""",
    "rewards": f"""number INTEGER NOT NULL, {_EVENT}, decision INTEGER PRIMARY KEY,
        reward REAL NOT NULL""",
    "events": f"number INTEGER PRIMARY KEY, {_EVENT}, kind TEXT NOT NULL, detail TEXT NOT NULL",
    "arms": "name $name NOT NULL, added INTEGER NOT NULL, removed INTEGER",
    "dropped": "decision INTEGER PRIMARY KEY",
    "checkpoint": f"number INTEGER NOT NULL, {_EVENT}, state TEXT NOT NULL",
    "checkpoint_policy": "part INTEGER PRIMARY KEY, bytes $bulk NOT NULL",
}
_ADDED_COLUMNS = {
    "decisions": {
        "released": _UNKNOWN,
        "arms_as_of": _UNKNOWN,
        **dict.fromkeys(["position", "flags", "offer", "description", "overlay"], _ZERO),
        "visitor": "TEXT NOT NULL DEFAULT ''",
    },
    "rewards": {"released": _UNKNOWN, "given": "REAL"},
    "events": {"released": _UNKNOWN, "description": _ZERO},
    "checkpoint": {
        **dict.fromkeys(["serial", "is_kept", "oldest_needed", "first_part", "last_part"], _ZERO),
        "checksum": "TEXT NOT NULL DEFAULT ''",
    },
}
_ADDED_TABLES = {
    "parts": f"""number INTEGER NOT NULL, {_EVENT}, released INTEGER NOT NULL,
        decision INTEGER NOT NULL, reward REAL NOT NULL, given REAL NOT NULL, part TEXT NOT NULL,
        PRIMARY KEY (decision, number)""",
    "offers": """id INTEGER PRIMARY KEY, used_until REAL NOT NULL, names TEXT NOT NULL,
        overlays TEXT NOT NULL""",
    "descriptions": "id INTEGER PRIMARY KEY, used_until REAL NOT NULL, features TEXT NOT NULL",
    "versions": """number INTEGER NOT NULL, name $name NOT NULL, description INTEGER NOT NULL,
        PRIMARY KEY (number, name)""",
    "marks": "decision INTEGER NOT NULL, flag INTEGER NOT NULL, PRIMARY KEY (decision, flag)",
    "pruned": "through INTEGER NOT NULL",
}
TABLES = [*_VERSION_1, *_ADDED_TABLES]

# A later reward shows more expiries only if it is for a decision that had not expired.
_OUTCOMES = """
CREATE VIEW @outcomes AS
WITH
    at_least (number) AS (
        SELECT $greatest(
            (SELECT max(expired_through) FROM @checkpoint),
            coalesce((SELECT expired_through FROM @decisions ORDER BY number DESC LIMIT 1), 0),
            coalesce((SELECT expired_through FROM @events ORDER BY number DESC LIMIT 1), 0)
        )
    ),
    expired (number) AS (
        SELECT $greatest(
            a.number,
            coalesce((SELECT max(expired_through) FROM @rewards WHERE decision > a.number), 0),
            coalesce((SELECT max(expired_through) FROM @parts WHERE decision > a.number), 0)
        ) FROM at_least a
    )
SELECT
    d.number, d.id, d.time, d.arm, d.probability,
    CASE
        WHEN d.position = 0 THEN d.context
        ELSE (SELECT context FROM @decisions WHERE number = d.number - d.position)
    END AS context,
    coalesce(d.available, (SELECT names FROM @offers WHERE id = d.offer)) AS available,
    CASE
        WHEN r.reward IS NOT NULL THEN 'rewarded'
        WHEN d.number > (SELECT number FROM expired) THEN 'pending'
        WHEN EXISTS (SELECT 1 FROM @parts WHERE decision = d.number) THEN 'rewarded'
        ELSE 'expired'
    END AS status,
    CASE
        WHEN r.reward IS NOT NULL THEN r.reward
        WHEN d.number <= (SELECT number FROM expired) THEN coalesce(
            (SELECT reward FROM @parts WHERE decision = d.number ORDER BY number DESC LIMIT 1),
            d.default_reward
        )
    END AS reward,
    coalesce(r.time, (SELECT max(time) FROM @parts WHERE decision = d.number)) AS reward_time,
    d.number IN (SELECT decision FROM @dropped) AS dropped,
    d.position,
    (SELECT features FROM @descriptions WHERE id = d.description) AS description,
    (SELECT features FROM @descriptions WHERE id = d.overlay) AS overlay,
    nullif(d.visitor, '') AS visitor,
    d.flags & 1 > 0 AS held_out,
    d.number IN (SELECT decision FROM @marks WHERE flag = 2) AS erased,
    d.number IN (SELECT decision FROM @marks WHERE flag = 4) AS forgotten
FROM @decisions d LEFT JOIN @rewards r ON r.decision = d.number
"""


def create(database: Database) -> None:
    create_tables(database, _VERSION_1)
    database.write("CREATE $arms_index WHERE removed IS NULL")
    _extend(database)


def create_like_checkpoints(database: Database, table: str) -> None:
    added = ", ".join(f"{name} {kind}" for name, kind in _ADDED_COLUMNS["checkpoint"].items())
    create_tables(
        database,
        {
            table: f"{_VERSION_1['checkpoint']}, {added}",
            f"{table}_policy": _VERSION_1["checkpoint_policy"],
        },
    )


def create_tables(database: Database, tables: dict[str, str]) -> None:
    for table, columns in tables.items():
        database.write(f"CREATE TABLE @{table} ({columns})")


def migrate_version_1(database: Database) -> None:
    """No row is rewritten, so this takes no longer for a large journal."""
    database.write("DROP VIEW outcomes")
    database.write("ALTER TABLE decisions RENAME COLUMN ticket TO memo")
    _extend(database)
    database.write(
        "UPDATE checkpoint SET last_part = coalesce((SELECT max(part) FROM checkpoint_policy), 0)"
    )


def _extend(database: Database) -> None:
    for table, columns in _ADDED_COLUMNS.items():
        for name, kind in columns.items():
            database.write(f"ALTER TABLE @{table} ADD COLUMN {name} {kind}")
    create_tables(database, _ADDED_TABLES)
    database.write("INSERT INTO @pruned VALUES (0)")
    database.write(_OUTCOMES)
