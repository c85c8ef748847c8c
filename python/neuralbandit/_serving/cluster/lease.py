"""The right to learn: one row, whose epoch rises each time that it changes hands.

Its holder keeps counting `beats`. Once they stand still, any worker may take over. Each of a
learner's transactions locks the row and checks the epoch first, so one that was paused and wakes
commits nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from neuralbandit._serving.stores.database import Database, StoreError

BEAT_SECONDS = 0.4
SILENCE_SECONDS = 2.5

# A busy learner is doing a caller's work, such as an erasure, and another caller has to wait.
FREE, HELD, BUSY = 0, 1, 2


class Lease(NamedTuple):
    epoch: int
    status: int
    beats: int
    time: float  # by the agent's clock: when a learner was last known to be at work
    silence: float  # seconds since the last beat, by the database's clock


class DeposedError(StoreError):
    """Another worker has taken over."""


def take(database: Database, seen: Lease, status: int) -> bool:
    """Its epoch is then one higher. It must not have beaten since it was seen."""
    changes = "epoch = epoch + 1, status = ?, beat_at = $now"
    statement = f"UPDATE @lease SET {changes} WHERE epoch = ? AND beats = ?"
    return database.write(statement, (status, seen.epoch, seen.beats)) > 0


def beat(database: Database, epoch: int, status: int, now: float | None) -> bool:
    """`now` is None while the learner has yet to account for the time before it."""
    changes = "beats = beats + 1, beat_at = $now, status = ?, time = coalesce(?, time)"
    return database.write(f"UPDATE @lease SET {changes} WHERE epoch = ?", (status, now, epoch)) > 0


@contextmanager
def fenced(database: Database, epoch: int) -> Iterator[None]:
    with database.transaction():
        if not database.read("SELECT 1 FROM @lease WHERE epoch = ? $holding", (epoch,)):
            raise DeposedError("another worker has taken over the learning; try again")
        yield
