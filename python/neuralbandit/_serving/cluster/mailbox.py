"""What workers tell the learner, and what they settle among themselves.

The core makes both: `messages`, and `claims` that commit along with them. The learner deletes the
messages that it has taken in, so one that commits late is not missed.
"""

import json
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, chain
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
_KEYS_AT_ONCE = 10_000  # each statement has to fit in a call's timeout
# Each as one row: a thread gives up the GIL for every row, and may wait long to get it back.
_OLDEST = """SELECT $listed(id || ',' || size, ',') FROM (
    SELECT id, length(bytes) AS size FROM @messages WHERE id <= ? ORDER BY id LIMIT ?) AS oldest"""
_JOINED = "SELECT $joined FROM (SELECT bytes FROM @messages WHERE id IN $numbers ORDER BY id) AS it"


class Post(NamedTuple):
    messages: list[bytearray]
    replaced_keys: list[int]
    replaced_versions: list[int]
    claims: list[list[Any]]
    version: int  # of those


def read_claims(database: Database, keys: list[int], visitors: list[int]) -> list[Any]:
    """A batch lists its sticky visitors first in both, so all of one's claims are read together."""
    claims = []
    for start in range(0, max(len(keys), len(visitors)), _KEYS_AT_ONCE):
        some = slice(start, start + _KEYS_AT_ONCE)
        condition, values = _condition(keys[some], visitors[some])
        claims += database.read(f"SELECT {', '.join(CLAIM)} FROM @claims WHERE {condition}", values)
    return claims


def send(database: Database, post: Post) -> None:
    """Raises a ConflictError, and sends nothing, if a claim is no longer as it was read."""
    statement = "DELETE FROM @claims WHERE key IN $numbers AND version IN $numbers"
    replacing = []
    for start in range(0, len(post.replaced_keys), _KEYS_AT_ONCE):
        some = slice(start, start + _KEYS_AT_ONCE)
        keys, versions = post.replaced_keys[some], list(set(post.replaced_versions[some]))
        replacing.append(Step(statement, (as_json(keys), as_json(versions)), len(keys)))
    claiming = database.insertions("claims", CLAIM, post.claims, "ON CONFLICT DO NOTHING")
    adding = [Step("INSERT INTO @messages (bytes) VALUES (?)", (one,)) for one in post.messages]
    if post.messages:
        database.write_all(chain(replacing, claiming, adding))


def take(database: Database, last: int, limit: int) -> tuple[list[int], list[int], bytes]:
    """The oldest messages up to the id `last`: their ids, their sizes and their bytes."""
    with database.transaction(writing=False):
        numbers = json.loads(f"[{database.value(_OLDEST, (last, limit)) or ''}]")
        count = bisect(list(accumulate(numbers[1::2])), _BYTES_AT_ONCE) + 1
        ids, sizes = numbers[::2][:count], numbers[1::2][:count]
        joined = database.value(_JOINED, (as_json(ids),)) or b""
    return ids, sizes, bytes.fromhex(joined) if type(joined) is str else joined


def delete_messages(database: Database, ids: list[int]) -> None:
    database.write("DELETE FROM @messages WHERE id IN $numbers", (as_json(ids),))


def set_aside(database: Database, message: int) -> None:
    """Leaves in its place one that cannot be read, which the learner counts."""
    database.write("UPDATE @messages SET bytes = ? WHERE id = ?", (b"\xff", message))


def revoke(database: Database, keys: Sequence[int], visitors: Sequence[int] = ()) -> None:
    """Deletes claims, until a worker has not put one back in the same moment."""
    condition, values = _condition(keys, visitors)
    while database.read(f"SELECT 1 FROM @claims WHERE {condition} LIMIT 1", values):
        database.write(f"DELETE FROM @claims WHERE {condition}", values)


def _condition(keys: Sequence[int], visitors: Sequence[int]) -> tuple[str, tuple[str, ...]]:
    if not visitors:
        return "key IN $numbers", (as_json(keys),)
    either = "key IN $numbers OR (visitor <> 0 AND visitor IN $numbers)"
    return either, (as_json(keys), as_json(visitors))
