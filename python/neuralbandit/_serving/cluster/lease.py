"""The right to learn: one row, whose epoch rises each time that it changes hands.

Its holder keeps beating. Once it falls silent, any worker may take over. Each of a learner's
transactions locks the row and checks the epoch first, so one that was paused and wakes commits
nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from neuralbandit._serving.stores.database import Database, DeposedError

BEAT_SECONDS = 0.5
SILENCE_SECONDS = 2.5

# A busy learner is doing a caller's work, such as an erasure, and another caller has to wait.
FREE, HELD, BUSY = 0, 1, 2

TABLE = """epoch INTEGER PRIMARY KEY, status INTEGER NOT NULL, beats INTEGER NOT NULL,
    beat_at REAL NOT NULL, time REAL NOT NULL, worked_at REAL NOT NULL"""
COLUMNS = "epoch, status, beats, beat_at, time, $now - beat_at, $now - worked_at"


class Lease(NamedTuple):
    epoch: int
    status: int
    beats: int  # that gave a `time`
    beat_at: float  # by the database's clock, like the last two
    time: float  # by the agent's clock: when a learner was last known to be at work
    silence: float  # seconds since the last beat
    idleness: float  # seconds since a learner last made progress


def take(database: Database, seen: Lease, status: int) -> bool:
    """Its epoch is then one higher. It must not have beaten since it was seen."""
    changes = "epoch = epoch + 1, status = ?, beat_at = $now"
    statement = f"UPDATE @lease SET {changes} WHERE epoch = ? AND beat_at = ?"
    return database.write(statement, (status, seen.epoch, seen.beat_at)) > 0


def vacate(database: Database) -> None:
    database.write("UPDATE @lease SET epoch = epoch + 1, status = ?", (FREE,))


def beat(database: Database, epoch: int, status: int, now: float | None, idleness: float) -> bool:
    """`now` is None while the learner has yet to account for the time before it."""
    more = "" if now is None else ", beats = beats + 1, time = ?, worked_at = $now - ?"
    values = (status, epoch) if now is None else (status, now, idleness, epoch)
    statement = f"UPDATE @lease SET beat_at = $now, status = ?{more} WHERE epoch = ?"
    return database.write(statement, values) > 0


@contextmanager
def fenced(epoch: int, database: Database) -> Iterator[None]:
    with database.transaction():
        if not database.read("SELECT 1 FROM @lease WHERE epoch = ? $holding", (epoch,)):
            raise DeposedError("another worker has taken over the learning; try again")
        yield
