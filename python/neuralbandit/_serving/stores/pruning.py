"""Deletes old history, in commits so small that nobody waits long for the lock."""

from __future__ import annotations

import time
from collections.abc import Collection

from neuralbandit._serving.stores import facts
from neuralbandit._serving.stores.checkpoints import Shelf, Transaction
from neuralbandit._serving.stores.database import Database, as_json

PRUNED_AT_ONCE = 500
_BATCHES_A_FOLD = 40
_MAX_SLOTS = 100
_PAUSE_SECONDS = 0.0005


def first_since(database: Database, start: float, last: int) -> int:
    """The number from which decisions were made at `start` or later; at most `last` + 1."""
    low, high = 0, last + 1
    while low < high:
        middle = (low + high) // 2
        query = "SELECT number, time FROM @decisions WHERE number >= ? ORDER BY number LIMIT 1"
        found = database.read(query, (middle,))
        if found and found[0][1] < start:
            low = found[0][0] + 1
        else:
            high = middle
    return low


def prune(
    database: Database, transaction: Transaction, before: float, last: int, held: Collection[int]
) -> int:
    """Deletes events up to `last`, which a checkpoint must cover, and counts the decisions."""
    total, n_batches, after, shelf = 0, 0, 0, Shelf(database, transaction)
    while (first := _first_event(database, after)) is not None and first <= last:
        after = min(first + PRUNED_AT_ONCE, last)
        query = "SELECT number, position, time FROM @decisions WHERE number BETWEEN ? AND ?"
        rows = database.read(query, (first, after + _MAX_SLOTS))
        # A page goes whole or not at all, since its first slot has the context.
        needed = {number - slot for number, slot, _ in rows if number in held or number > last}
        numbers = [
            number
            for number, slot, made in rows
            if made < before and first <= number - slot <= after and number - slot not in needed
        ]
        query = "SELECT number FROM @events WHERE number BETWEEN ? AND ? AND time < ?"
        events = [number for (number,) in database.read(query, (first, after, before))]
        if not numbers and not events:
            continue
        with transaction():
            _delete(database, numbers, events)
            newest = max(numbers + events)
            shelf.delete([entry for entry in shelf.entries()[:-1] if entry.oldest_needed <= newest])
        total, n_batches = total + len(numbers), n_batches + 1
        if n_batches % _BATCHES_A_FOLD == 0:
            database.fold_log()
        time.sleep(_PAUSE_SECONDS)
    shelf.tidy()
    _delete_unused(database, transaction, before)
    return total


def _first_event(database: Database, after: int) -> int | None:
    first: int | None = database.value(
        "SELECT min(number) FROM (SELECT min(number) AS number FROM @decisions WHERE number > ? "
        "UNION ALL SELECT min(number) FROM @events WHERE number > ?) AS firsts",
        (after, after),
    )
    return first


def _delete(database: Database, decisions: list[int], events: list[int]) -> None:
    listed = (as_json(decisions),)
    database.write("DELETE FROM @decisions WHERE number IN $numbers", listed)
    for table in "rewards", "parts", "dropped", "marks":
        database.write(f"DELETE FROM @{table} WHERE decision IN $numbers", listed)
    database.write("DELETE FROM @events WHERE number IN $numbers", (as_json(events),))
    database.write(
        "UPDATE @pruned SET through = $greatest(through, ?)", (max(decisions, default=0),)
    )


def _delete_unused(database: Database, transaction: Transaction, before: float) -> None:
    """The arms, offers and descriptions that no remaining decision can refer to."""
    latest = Shelf(database).entries()[-1]
    oldest = database.read("SELECT number, time FROM @decisions ORDER BY number LIMIT 1")
    number, made = oldest[0] if oldest else (latest.number + 1, latest.time)
    gone = _outdated_versions(database, number)
    with transaction():
        for version in gone:
            database.write("DELETE FROM @versions WHERE number = ? AND name = ?", version[:2])
        # A worker may not have heard yet that these are outdated.
        database.write(
            "UPDATE @descriptions SET used_until = $greatest(used_until, ?) WHERE id IN $numbers",
            (made + facts.PERIOD_SECONDS, as_json([version[2] for version in gone])),
        )
        database.write("DELETE FROM @arms WHERE removed < ?", (number,))
    current = {key for (key,) in database.read("SELECT description FROM @versions")}
    unused_by = min(before, made, latest.time)
    for table in "offers", "descriptions":
        with database.transaction(writing=False):
            found = database.stream(f"SELECT id FROM @{table} WHERE used_until < ?", (unused_by,))
            keys = [key for (key,) in found if key not in current]
        for start in range(0, len(keys), PRUNED_AT_ONCE):
            with transaction():
                database.write(
                    f"DELETE FROM @{table} WHERE id IN $numbers AND used_until < ?",
                    (as_json(keys[start : start + PRUNED_AT_ONCE]), unused_by),
                )
            time.sleep(_PAUSE_SECONDS)


def _outdated_versions(database: Database, number: int) -> list[tuple[int, object, int]]:
    """Those that a later one, or the arm's removal, had replaced before this event."""
    query = "SELECT name, max(removed) FROM @arms WHERE removed < ? GROUP BY name"
    replaced_at = dict(database.read(query, (number,)))
    query = "SELECT number, name, description FROM @versions WHERE number < ? ORDER BY number"
    versions = database.read(query, (number,))
    for described, name, _ in versions:
        replaced_at[name] = max(replaced_at.get(name, 0), described)
    return [version for version in versions if version[0] < replaced_at[version[1]]]
