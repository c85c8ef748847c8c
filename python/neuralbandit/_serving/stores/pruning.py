"""Deletes old history, in commits so small that nobody waits long for the lock."""

import time

from neuralbandit._serving.stores.database import Database, as_json
from neuralbandit._serving.stores.images import Images, Transaction

PRUNED_AT_ONCE = 500
PAUSE_SECONDS = 0.0005
_BATCHES_A_FOLD = 40
_MAX_SLOTS = 100

_NEXT = """SELECT min(number) FROM (SELECT min(number) AS number FROM @decisions WHERE number > ?
    UNION ALL SELECT min(number) FROM @events WHERE number > ?) AS firsts"""
# A reward goes with its decision. The latest event stays, since it says which windows have closed.
_OLD_EVENTS = """SELECT number FROM @events e WHERE number BETWEEN ? AND ? AND time < ?
    AND NOT EXISTS (SELECT 1 FROM @decisions WHERE number = e.decision)
    AND number < (SELECT max(number) FROM @events)"""


def prune(
    database: Database, transaction: Transaction, before: float, last: int, held: set[int]
) -> int:
    total, n_batches, after = 0, 0, 0
    checkpoints = Images(database, transaction, "checkpoint")
    while (first := database.value(_NEXT, (after, after))) is not None and first <= last:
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
        if not numbers and not database.read(_OLD_EVENTS, (first, after, before)):
            continue
        with transaction():
            database.write("DELETE FROM @decisions WHERE number IN $numbers", (as_json(numbers),))
            database.write("DELETE FROM @marks WHERE decision IN $numbers", (as_json(numbers),))
            events = [number for (number,) in database.read(_OLD_EVENTS, (first, after, before))]
            database.write("DELETE FROM @events WHERE number IN $numbers", (as_json(events),))
            through = max(numbers, default=0)
            database.write("DELETE FROM @pruned WHERE through < ?", (through,))
            database.write("INSERT INTO @pruned VALUES (?) ON CONFLICT DO NOTHING", (through,))
            newest, older = max(numbers + events), checkpoints.entries()[:-1]
            checkpoints.delete([entry for entry in older if entry.oldest_needed <= newest])
        total, n_batches = total + len(numbers), n_batches + 1
        if n_batches % _BATCHES_A_FOLD == 0:
            database.fold_log()
        time.sleep(PAUSE_SECONDS)
    checkpoints.tidy()
    latest = checkpoints.entries()[-1]
    query = "SELECT arms_as_of, time FROM @decisions ORDER BY number LIMIT 1"
    number, made = (database.read(query) or [(latest.number, latest.time)])[0]
    # In this order, a description outlives its last version by one pruning: a worker whose snapshot
    # is older may yet show it.
    _delete_unused_texts(database, transaction, min(before, made, latest.time))
    with transaction():
        outdated = as_json(_outdated_versions(database, number))
        database.write("DELETE FROM @versions WHERE serial IN $numbers", (outdated,))
    return total


def _delete_unused_texts(database: Database, transaction: Transaction, moment: float) -> None:
    query = "SELECT id FROM @texts WHERE used_until < ? EXCEPT SELECT description FROM @versions"
    keys = [key for (key,) in database.read(query, (moment,))]
    for start in range(0, len(keys), PRUNED_AT_ONCE):
        with transaction():
            values = as_json(keys[start : start + PRUNED_AT_ONCE]), moment
            database.write("DELETE FROM @texts WHERE id IN $numbers AND used_until < ?", values)
        time.sleep(PAUSE_SECONDS)


def _outdated_versions(database: Database, number: int) -> list[int]:
    """Those that a later one had replaced by this event, and those of arms that were gone."""
    query = "SELECT serial, name, in_service, description FROM @versions WHERE number <= ?"
    versions = database.read(f"{query} ORDER BY serial", (number,))
    latest = {name: serial if any(known) else None for serial, name, *known in versions}
    return [serial for serial, name, *_ in versions if serial != latest[name]]
