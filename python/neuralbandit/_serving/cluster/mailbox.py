"""What workers tell the learner, and what they settle among themselves.

The core makes both: `messages`, and `claims` that commit along with them. The learner deletes the
messages that it has taken in, so one that commits late is not missed.
"""

from __future__ import annotations

from itertools import chain
from typing import Any, NamedTuple

from neuralbandit._core import core
from neuralbandit._serving.stores.database import Database, Step, as_json

TABLES = {
    "messages": "id $serial, bytes BLOB NOT NULL",
    "claims": """key INTEGER PRIMARY KEY, visitor INTEGER NOT NULL, version INTEGER NOT NULL,
        value BLOB NOT NULL""",
}
INDEX = "CREATE INDEX @claims_by_visitor ON @claims (visitor) WHERE visitor <> 0"
CLAIM = tuple(core.COLUMNS["claims"])

_BYTES_AT_ONCE = 4 << 20
_BY_KEY = f"SELECT {', '.join(CLAIM)} FROM @claims WHERE key IN $numbers"
_BY_VISITOR = f"SELECT {', '.join(CLAIM)} FROM @claims WHERE visitor <> 0 AND visitor IN $numbers"
# As one row: a thread gives up the GIL for each, and may wait long to get it back.
_TAKE = """SELECT $listed(id || ',' || length(bytes), ','), $joined FROM (
    SELECT id, bytes FROM @messages WHERE id IN (
        SELECT id FROM (
            SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM (
                SELECT id, length(bytes) AS size FROM @messages WHERE id <= ? ORDER BY id LIMIT ?
            ) AS oldest
        ) AS summed WHERE before < ?
    ) ORDER BY id
) AS taken"""


class Post(NamedTuple):
    messages: list[bytearray]
    replaced_keys: list[int]
    replaced_versions: list[int]
    claims: list[list[Any]]
    version: int  # of those


def read_claims(database: Database, keys: list[int], visitors: list[int]) -> list[Any]:
    if not visitors:
        return database.read(_BY_KEY, (as_json(keys),)) if keys else []
    return database.read(f"{_BY_KEY} UNION ALL {_BY_VISITOR}", (as_json(keys), as_json(visitors)))


def send(database: Database, post: Post) -> None:
    """Raises a ConflictError, and sends nothing, if a claim is no longer as it was read."""
    statement = "DELETE FROM @claims WHERE key IN $numbers AND version IN $numbers"
    keys, versions = post.replaced_keys, list(set(post.replaced_versions))
    replacing = [Step(statement, (as_json(keys), as_json(versions)), len(keys))] if keys else []
    claiming = database.insertions("claims", CLAIM, post.claims, "ON CONFLICT DO NOTHING")
    adding = [Step("INSERT INTO @messages (bytes) VALUES (?)", (one,)) for one in post.messages]
    if post.messages:
        database.write_all(chain(replacing, claiming, adding))


def has_arrived(database: Database, post: Post) -> bool:
    """Whether one whose commit went unanswered got through, as far as its claims can tell."""
    found = read_claims(database, [claim[0] for claim in post.claims[:10]], [])
    return any(version == post.version for _, _, version, _ in found)


def take(database: Database, last: int, limit: int) -> tuple[list[int], list[int], bytes]:
    """The oldest messages up to the id `last`: their ids, their sizes and their bytes."""
    [(listed, joined)] = database.read(_TAKE, (last, limit, _BYTES_AT_ONCE))
    numbers = list(map(int, listed.split(","))) if listed else []
    return numbers[::2], numbers[1::2], joined or b""


def delete(database: Database, table: str, keys: list[int]) -> None:
    if keys:
        column = "id" if table == "messages" else "key"
        database.write(f"DELETE FROM @{table} WHERE {column} IN $numbers", (as_json(keys),))


def set_aside(database: Database, message: int) -> None:
    """Leaves in its place one that cannot be read, which the learner counts."""
    database.write("UPDATE @messages SET bytes = ? WHERE id = ?", (b"\xff", message))


def revoke(database: Database, visitor: int) -> None:
    statement = "DELETE FROM @claims WHERE key = ? OR (visitor <> 0 AND visitor = ?)"
    database.write(statement, (visitor, visitor))
