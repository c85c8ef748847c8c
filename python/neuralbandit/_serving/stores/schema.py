"""An agent's tables. The manual's page on formats describes them for those who query them."""

from neuralbandit._core import core
from neuralbandit._serving.stores.database import Database

VERSION = 3

# What the core reads and writes of each table. A checksum of 0 marks a row of an earlier version.
COLUMNS = {
    table: (*core.COLUMNS[table], "checksum")
    for table in ("texts", "decisions", "events", "marks", "versions")
}

_EVENT = """number INTEGER PRIMARY KEY, time REAL NOT NULL, expired_through INTEGER NOT NULL,
    released INTEGER NOT NULL"""
_CHECKSUM = "checksum INTEGER NOT NULL"

# A call writes one row to one table without an index, so its commit is usually a single page.
# Every table has a primary key, without which a server that publishes changes refuses to delete.
TABLES = {
    "decisions": f"""{_EVENT}, id TEXT NOT NULL, arm $name NOT NULL, probability REAL NOT NULL,
        context TEXT NOT NULL, default_reward REAL NOT NULL, memo BLOB NOT NULL,
        random_state INTEGER NOT NULL, position INTEGER NOT NULL, flags INTEGER NOT NULL,
        offer INTEGER NOT NULL, arms_as_of INTEGER NOT NULL, description INTEGER NOT NULL,
        overlay INTEGER NOT NULL, visitor TEXT NOT NULL, reward_window REAL NOT NULL,
        {_CHECKSUM}""",
    "events": f"""{_EVENT}, kind TEXT NOT NULL, detail TEXT NOT NULL, description INTEGER NOT NULL,
        decision INTEGER NOT NULL, given REAL NOT NULL, reward REAL NOT NULL, lag REAL NOT NULL,
        {_CHECKSUM}""",
    "marks": f"""decision INTEGER NOT NULL, flag INTEGER NOT NULL, {_CHECKSUM},
        PRIMARY KEY (decision, flag)""",
    "versions": f"""serial $serial, number INTEGER NOT NULL, name $name NOT NULL,
        description INTEGER NOT NULL, in_service INTEGER NOT NULL, {_CHECKSUM}""",
    "texts": f"""id INTEGER PRIMARY KEY, used_until REAL NOT NULL, text TEXT NOT NULL,
        overlays TEXT NOT NULL, {_CHECKSUM}""",
    "pruned": "through INTEGER PRIMARY KEY",
}


def image_tables(kind: str) -> dict[str, str]:
    return {
        f"{kind}s": f"""serial INTEGER PRIMARY KEY, number INTEGER NOT NULL, time REAL NOT NULL,
            is_kept INTEGER NOT NULL, oldest_needed INTEGER NOT NULL, manifest TEXT NOT NULL,
            {_CHECKSUM}""",
        f"{kind}_chunks": "id INTEGER PRIMARY KEY, bytes BLOB NOT NULL",
    }


TABLES |= image_tables("checkpoint")

# The flags are those of cpp/neuralbandit/agent/record.hpp.
OUTCOMES = """CREATE VIEW @outcomes AS
WITH
    closed (number) AS (
        SELECT max(expired_through) FROM (
            SELECT expired_through FROM @decisions
                WHERE number = (SELECT max(number) FROM @decisions)
            UNION ALL
            SELECT expired_through FROM @events WHERE number = (SELECT max(number) FROM @events)
        ) AS latest
    ),
    latest_rewards AS (
        SELECT decision, max(number) AS number FROM @events WHERE decision > 0 GROUP BY decision
    ),
    marked AS (SELECT decision, CAST(sum(flag) AS INTEGER) AS flags FROM @marks GROUP BY decision),
    joined AS (
        SELECT
            d.*, r.reward, r.time AS reward_time, coalesce(m.flags, 0) AS marks,
            coalesce(r.kind, '') = 'reward' OR d.number <= (SELECT number FROM closed)
                OR coalesce(m.flags, 0) & 64 > 0 AS is_settled
        FROM @decisions d
        LEFT JOIN latest_rewards l ON l.decision = d.number
        LEFT JOIN @events r ON r.number = l.number
        LEFT JOIN marked m ON m.decision = d.number
    )
SELECT
    d.number, d.id, d.time, d.arm, d.probability,
    CASE
        WHEN d.position = 0 THEN d.context
        ELSE (SELECT context FROM @decisions WHERE number = d.number - d.position)
    END AS context,
    (SELECT text FROM @texts WHERE id = d.offer) AS available,
    CASE
        WHEN NOT d.is_settled THEN 'pending' WHEN d.reward IS NULL THEN 'expired' ELSE 'rewarded'
    END AS status,
    CASE
        WHEN d.is_settled AND d.flags & 512 = 0 THEN coalesce(d.reward, d.default_reward)
        WHEN d.is_settled THEN d.reward
    END AS reward,
    d.reward_time,
    d.marks & 32 > 0 AS dropped,
    d.position,
    (SELECT text FROM @texts WHERE id = d.description) AS description,
    (SELECT text FROM @texts WHERE id = d.overlay) AS overlay,
    nullif(d.visitor, '') AS visitor,
    d.flags & 1 > 0 AS held_out,
    d.marks & 2 > 0 AS erased,
    d.marks & 4 > 0 AS forgotten
FROM joined d"""


def create(database: Database) -> None:
    create_tables(database, TABLES)
    database.write(OUTCOMES)


def create_tables(database: Database, tables: dict[str, str]) -> None:
    for table, columns in tables.items():
        database.write(f"CREATE TABLE @{table} ({columns})")


def select(table: str, condition: str) -> str:
    return f"SELECT {', '.join(COLUMNS[table])} FROM @{table} WHERE {condition}"


def check_version(label: str, version: int) -> None:
    if version > VERSION:
        raise ValueError(
            f"the agent in {label} has version {version}, but this release reads version "
            f"{VERSION}; upgrade neuralbandit"
        )
