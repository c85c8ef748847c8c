"""Snapshots: all that choosing and `stats()` need, and no visitor's context.

The ledger is small, and is published often. The policy is published only when that is worth its
bytes, so that writes stay in proportion to learning.
"""

import math
import time
from contextlib import closing
from typing import NamedTuple

from neuralbandit._serving.cluster import lease
from neuralbandit._serving.state import State, logger
from neuralbandit._serving.stores.database import DamagedError, Database
from neuralbandit._serving.stores.images import Capture, Images, Transaction
from neuralbandit._serving.stores.tables import Tables

SHORTEST_SECONDS = 0.3  # between two, unless the policy is young
_LARGEST_SHARE = 0.2  # of the learner's time
_LEDGER_EVENTS, _LEDGER_SECONDS = 100, 5.0
_BYTES_AN_UPDATE = 1000  # so many updates pay for a policy's bytes,
_BYTES_A_SECOND, _POLICY_SECONDS = 1000, 60.0  # as does so much time, though no less than this,
_FRESH_SHARE = 0.2  # and so does this share of all updates since the start, or since a change


class Snapshot(NamedTuple):
    state: State
    serial: int
    lag: float


def load(images: Images, database: Database) -> Snapshot:
    try:
        return _latest(images, database)
    except DamagedError as error:
        logger.warning("%s: %s, so it is made again", database.label, error)
    with closing(database.sibling()) as patient, patient.transaction():
        lease.vacate(patient)
        patient.write("DELETE FROM @snapshot_chunks")
        Publisher(patient, patient.transaction).publish(Tables(patient).recover())
    return _latest(images, database)


def _latest(images: Images, database: Database) -> Snapshot:
    with database.transaction(writing=False):
        serial = database.value("SELECT max(serial) FROM @snapshots") or 0
        state, header = images.load(serial)
    return Snapshot(state, serial, header["lag"])


class Publisher:
    def __init__(self, database: Database, transaction: Transaction) -> None:
        self._images = Images(database, transaction, "snapshot")
        self._number, self._published_at, self._rest_until = -1, 0.0, 0.0
        self._updates, self._policy_at, self._policy_bytes = 0, 0.0, 0
        self._shape: object = None  # what the published policy must agree with
        self._age_from, self._n_changes = 0, math.inf

    def start_afresh(self) -> None:
        self._shape = None

    def is_young(self, state: State) -> bool:
        """Whether a few more updates would be worth publishing."""
        return _FRESH_SHARE * (state.status().updates - self._age_from) < _LEDGER_EVENTS / 10

    def publish(
        self, state: State, lag: float = 0, *, is_asked: bool = False, is_flush: bool = False
    ) -> None:
        """If anything is due. For one who asks, counts are; and for a flush, all."""
        status, now = state.status(), time.monotonic()
        shape = state.named.engine, status.arms_edition, state.settings()
        is_reshaped = self._shape != shape
        if status.n_changes > self._n_changes or (is_reshaped and self._shape is not None):
            self._age_from = status.updates
        self._n_changes = status.n_changes
        n_new = status.updates - self._updates
        is_fresh = n_new > 0 and n_new >= _FRESH_SHARE * (status.updates - self._age_from)
        is_worth = is_fresh or (n_new > 0 and (is_flush or self._is_paid_for(n_new, now)))
        with_policy = is_reshaped or is_worth
        n_events = status.number - self._number
        is_stale = n_events >= _LEDGER_EVENTS or now > self._published_at + _LEDGER_SECONDS
        is_due = with_policy or (n_events > 0 and (is_asked or is_stale))
        shortest = 0 if is_fresh else SHORTEST_SECONDS
        has_rested = now >= max(self._rest_until, self._published_at + shortest)
        if not is_due or not (is_asked or is_flush or has_rested):
            return
        capture = Capture(state, snapshot=True, with_policy=with_policy)
        capture.header["lag"] = lag
        n_bytes = self._images.put(capture)
        self._number, self._published_at = status.number, now
        self._rest_until = now + (time.monotonic() - now) / _LARGEST_SHARE
        if with_policy:
            self._shape, self._updates, self._policy_at = shape, status.updates, now
            self._policy_bytes = n_bytes

    def _is_paid_for(self, n_new: int, now: float) -> bool:
        longest = max(_POLICY_SECONDS, self._policy_bytes / _BYTES_A_SECOND)
        return n_new * _BYTES_AN_UPDATE >= self._policy_bytes or now - self._policy_at >= longest
