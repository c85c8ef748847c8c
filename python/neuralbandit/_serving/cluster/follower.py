"""A worker's background thread: it loads snapshots, reports outages and contends for the lease."""

from __future__ import annotations

import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from neuralbandit._serving.cluster import inbox, lease, snapshots, stores
from neuralbandit._serving.cluster.learner import Learner
from neuralbandit._serving.cluster.lease import Lease
from neuralbandit._serving.cluster.snapshots import Snapshot
from neuralbandit._serving.state import logger
from neuralbandit._serving.stores import schema
from neuralbandit._serving.stores.database import Database, StoreError

POLL_SECONDS = 0.1
EAGER_POLL_SECONDS = 0.004  # while a caller waits for the learner
REST_SECONDS = 5.0  # after a learner has failed for a cause that will not pass

_POLL = (
    f"SELECT epoch, status, beats, time, $now - beat_at, "
    f"({snapshots.CHECKSUM_QUERY}), ({stores.VERSION_QUERY}), "
    "(SELECT count(*) FROM @requests WHERE token = ?) FROM @lease"
)


@dataclass
class Outage:
    since: float
    cause: str
    n_unrecorded: int = 0
    in_doubt: list[str] = field(default_factory=list)  # ids that may yet reach the store


class Follower:
    def __init__(self, database: Database, clock: Callable[[], float], snapshot: Snapshot) -> None:
        self._database, self._read_clock = database.sibling(is_patient=False), clock
        self.snapshot, self.polled_at = snapshot, time.monotonic()
        self.outage: Outage | None = None
        self.era = 0  # counts outages, after each of which a connection may be stale
        self.gate = threading.Lock()  # held while it works
        self.learner: Learner | None = None
        self._up_since = clock()
        self._next_beat = self._rest_until = 0.0
        self._last_epoch = 0  # in which this worker held the lease
        self._status, self._one_seizure = lease.HELD, threading.Lock()
        self._changed = threading.Condition()
        # Requests that the learner catch up are counted, and one token stands for all so far.
        self._asked = self.answered = self._latest_flush = 0
        self._token, self._token_is_for = 0, 0
        self._wake, self._is_stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="neuralbandit-follower", daemon=True)
        self._thread.start()

    def ask(self, *, is_flush: bool = False) -> int:
        """Asks for a snapshot with all that has been posted so far; returns what to wait for."""
        with self._changed:
            self._asked += 1
            self._latest_flush = self._asked if is_flush else self._latest_flush
            return self._asked

    def wait(self, request: int, seconds: float) -> bool:
        self._wake.set()
        with self._changed:
            self._changed.wait_for(
                lambda: self.answered >= request or self.outage or self._is_stopping, seconds
            )
            return self.answered >= request

    def note_outage(
        self, cause: object, n_unrecorded: int = 0, in_doubt: list[str] | None = None
    ) -> None:
        with self._changed:
            if self.outage is None:
                self.outage = Outage(self._read_clock(), str(cause))
                logger.warning("the store is down, and choices go unrecorded: %s", cause)
            if (learner := self.learner) is not None:
                learner.stop()  # it must close no window before it has heard of the gap
            self.outage.n_unrecorded += n_unrecorded
            self.outage.in_doubt += in_doubt or []
            self._changed.notify_all()

    def count_unrecorded(self, count: int) -> bool:
        """False if the outage is over."""
        with self._changed:
            if self.outage is not None:
                self.outage.n_unrecorded += count
            return self.outage is not None

    @contextmanager
    def seizing(self) -> Iterator[Learner]:
        """Makes this worker the learner, whoever that is now, and keeps it so for a while."""
        with self._one_seizure:
            try:
                while (learner := self._try_to_seize()) is None:
                    time.sleep(POLL_SECONDS)
                yield learner
            finally:
                self._status, self._next_beat = lease.HELD, 0.0
                self._wake.set()

    def stop(self) -> None:
        with self.gate:
            learner, self._rest_until = self.learner, math.inf
        if learner is not None and self.outage is None:
            with suppress(OSError, ValueError):
                learner.finish()
        self._is_stopping = True
        self._wake.set()
        self._thread.join(lease.SILENCE_SECONDS)

    def disconnect(self) -> None:
        self._database.close()

    def _run(self) -> None:
        while not self._is_stopping:
            with self.gate:
                self._wake.clear()
                try:
                    self._step()
                except Exception as error:
                    self.note_outage(error)
                    self._database.close()
                    self._drop_learner(is_interrupted=True)
            is_awaited = self._token and self.outage is None
            self._wake.wait(EAGER_POLL_SECONDS if is_awaited else POLL_SECONDS)
        with self.gate, self._changed:
            self._changed.notify_all()
            with suppress(OSError):
                self._resign()
            self._database.close()

    def _step(self) -> None:
        database = self._database
        if self.outage is not None:
            self._poll()  # refuses a newer store before anything is written
            self._end_outage(self.outage)
        if not self._token and self._asked > self.answered:
            token, self._token_is_for = 1 + secrets.randbits(62), self._asked
            if self._latest_flush > self.answered:
                token = -token  # it waits for old history to be deleted, too
            database.write("INSERT INTO @requests VALUES (?)", (token,))
            self._token = token
            if self.learner is not None:
                self.learner.wake.set()
        self._contend(self._poll())

    def _poll(self) -> Lease:
        database = self._database
        [(*held, checksum, version, is_open)] = database.read(_POLL, (database.prefix, self._token))
        if version > schema.VERSION:
            raise StoreError(stores.newer_version(database, version))
        if checksum != self.snapshot.checksum:
            self.snapshot = snapshots.load(database)
        self.polled_at = time.monotonic()
        if self._token and not is_open:
            with self._changed:
                self._token, self.answered = 0, self._token_is_for
                self._changed.notify_all()
            self._wake.set()
        return Lease(*held)

    def _end_outage(self, outage: Outage) -> None:
        now, count, in_doubt = self._read_clock(), outage.n_unrecorded, list(outage.in_doubt)
        inbox.post(self._database, "gap", now, [now - outage.since, count, in_doubt])
        with self._changed:
            self.outage, self.era, self._up_since = None, self.era + 1, now
        if outage.n_unrecorded > count:  # in the moment that the first message took
            inbox.post(self._database, "gap", now, [0, outage.n_unrecorded - count, []])

    def _contend(self, seen: Lease) -> None:
        moment, learner = time.monotonic(), self.learner
        if learner is not None and learner.epoch == seen.epoch and learner.is_alive:
            if moment >= self._next_beat:
                self._beat(learner, self._status)
        elif learner is not None:
            failure = learner.failure
            if isinstance(failure, Exception) and not isinstance(failure, lease.DeposedError):
                is_passing = isinstance(failure, StoreError)
                rest = 2 * POLL_SECONDS if is_passing else REST_SECONDS
                self._rest_until = max(self._rest_until, moment + rest)
            self._resign()
        elif self._is_vacant(seen) and moment >= self._rest_until:
            self._take(seen, lease.HELD)

    def _try_to_seize(self) -> Learner | None:
        with self.gate:
            if self._is_stopping:
                raise StoreError("this agent has been closed")
            seen, learner = self._poll(), self.learner
            if learner is not None and learner.epoch == seen.epoch and learner.is_alive:
                is_ours = self._beat(learner, lease.BUSY)
            else:
                is_open = self._is_vacant(seen) or seen.status != lease.BUSY
                is_ours = is_open and self._take(seen, lease.BUSY)
            self._status = lease.BUSY if is_ours else lease.HELD
            return self.learner if is_ours else None

    def _is_vacant(self, seen: Lease) -> bool:
        is_silent = abs(seen.silence) > lease.SILENCE_SECONDS  # its clock may have been set back
        return is_silent or seen.status == lease.FREE or seen.epoch == self._last_epoch

    def _beat(self, learner: Learner, status: int) -> bool:
        now = self._read_clock() if learner.has_accounted and not learner.failure else None
        self._next_beat = time.monotonic() + lease.BEAT_SECONDS
        return lease.beat(self._database, learner.epoch, status, now)

    def _take(self, seen: Lease, status: int) -> bool:
        if not lease.take(self._database, seen, status):
            return False
        self._drop_learner(is_interrupted=False)
        self._last_epoch, outage = seen.epoch + 1, (seen.time, self._up_since)
        self.learner = Learner(self._database, self._read_clock, self._last_epoch, outage)
        return True

    def _resign(self) -> None:
        learner = self.learner
        self._drop_learner(is_interrupted=False)
        if learner is not None and self.outage is None:
            self._beat(learner, lease.FREE)

    def _drop_learner(self, *, is_interrupted: bool) -> None:
        learner, self.learner = self.learner, None
        if learner is not None:
            learner.stop()
            if is_interrupted:
                learner.interrupt()
