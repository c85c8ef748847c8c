"""A worker's background thread: it loads snapshots, ends outages and contends for the lease."""

import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from neuralbandit._serving.cluster import lease, publisher, registry
from neuralbandit._serving.cluster.clock import SharedClock
from neuralbandit._serving.cluster.feeder import Feeder
from neuralbandit._serving.cluster.lease import Lease
from neuralbandit._serving.cluster.publisher import Snapshot
from neuralbandit._serving.pulse import Pulse
from neuralbandit._serving.state import logger
from neuralbandit._serving.stores import schema
from neuralbandit._serving.stores.database import Database, DeposedError, StoreError
from neuralbandit._serving.stores.images import Images

POLL_SECONDS = 0.1
EAGER_POLL_SECONDS = 0.004  # while a caller waits for the learner
REST_SECONDS = 5.0  # after a learner has failed for a cause that will not pass
STALLED_SECONDS = 15.0
_BACKGROUND_SECONDS = 5.0  # how long it and the learner wait for the store

_POLL = (
    f"SELECT {lease.COLUMNS}, (SELECT max(serial) FROM @snapshots), ({registry.VERSION_QUERY}), "
    "(SELECT count(*) FROM @requests WHERE token = ?) FROM @lease"
)


class Follower:
    def __init__(
        self,
        database: Database,
        clock: SharedClock,
        snapshot: Snapshot,
        on_snapshot: Callable[[Snapshot], None],
        report_outage: Callable[[], None],
    ) -> None:
        self._database, self._clock = database.sibling(_BACKGROUND_SECONDS), clock
        self._workers_database = database
        self._database.sync = False  # no call waits for what it writes
        self._snapshots = Images(self._database, self._database.transaction, "snapshot")
        self.snapshot, self._on_snapshot, self._report_outage = snapshot, on_snapshot, report_outage
        self.outage: str | None = None  # its cause
        self.seen: Lease | None = None
        self.gate = threading.Lock()  # held while it works
        self.feeder: Feeder | None = None
        self._up_since = clock.read_own()
        self._pulse = Pulse(self._up_since)
        self._started_at = self.polled_at = time.monotonic()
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

    @property
    def is_stalled(self) -> bool:
        idleness = self.seen.idleness if self.seen else 0
        return min(idleness, time.monotonic() - self._started_at) > STALLED_SECONDS

    def ask(self, *, is_flush: bool = False) -> int:
        """Asks for a snapshot with all that has been posted so far; returns what to wait for."""
        with self._changed:
            self._asked += 1
            self._latest_flush = self._asked if is_flush else self._latest_flush
            return self._asked

    def wait(self, request: int, seconds: float) -> bool:
        self._wake.set()
        return self._wait_until(lambda: self.answered >= request, seconds)

    def check_clock(self, seconds: float) -> None:
        """Waits to learn its skew, if its clock seems far from that of a learner at work."""

        def is_settled() -> bool:
            if (seen := self.seen) is None:
                return False
            gap = abs(self._clock() - seen.time - seen.silence)
            is_alone = self.feeder is not None or self._is_vacant(seen)
            return self._clock.is_checked or is_alone or gap < lease.SILENCE_SECONDS

        self._wait_until(is_settled, seconds)

    def note_outage(self, cause: object) -> None:
        with self._changed:
            if self.outage is None:
                self.outage = str(cause)
                logger.warning("the store is down, and choices go unrecorded: %s", cause)
            if (feeder := self.feeder) is not None:
                feeder.stop()  # it must close no window before it has heard of the gap
            self._changed.notify_all()

    @contextmanager
    def seizing(self) -> Iterator[Feeder]:
        """Makes this worker the learner, whoever that is now, and keeps it so for a while."""
        with self._one_seizure:
            try:
                while (feeder := self._try_to_seize()) is None:
                    time.sleep(POLL_SECONDS)
                yield feeder
            finally:
                self._status, self._next_beat = lease.HELD, 0.0
                self._wake.set()

    def stop(self) -> None:
        with self.gate:
            feeder, self._rest_until = self.feeder, math.inf
        if feeder is not None and self.outage is None:
            with suppress(OSError, ValueError):
                feeder.finish()
        self._is_stopping = True
        self._wake.set()
        self._thread.join(lease.SILENCE_SECONDS)

    def disconnect(self) -> None:
        self._database.close()

    def _wait_until(self, holds: Callable[[], bool], seconds: float) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: holds() or self.outage or self._is_stopping, seconds)
            return holds()

    def _run(self) -> None:
        while not self._is_stopping:
            with self.gate:
                self._wake.clear()
                try:
                    self._step()
                except Exception as error:
                    if not self._workers_database.has_write_lock:  # as for a large batch
                        self.note_outage(error)
                        self._database.close()
                        self._drop_feeder()
            is_awaited = self._token and self.outage is None
            self._wake.wait(EAGER_POLL_SECONDS if is_awaited else POLL_SECONDS)
        with self.gate, self._changed:
            self._changed.notify_all()
            with suppress(OSError, ValueError, TypeError):
                self._resign()
            self._database.close()

    def _step(self) -> None:
        if self.outage is not None:
            self._poll()  # refuses a newer store before anything is written
            self._report_outage()
            self._up_since = self._clock.read_own()
        if not self._token and self._asked > self.answered:
            token, self._token_is_for = 1 + secrets.randbits(62), self._asked
            if self._latest_flush > self.answered:
                token = -token
            self._database.write("INSERT INTO @requests VALUES (?)", (token,))
            self._token = token
            if self.feeder is not None:
                self.feeder.wake.set()
        self._contend(self._poll())

    def _feel_pulse(self) -> None:
        """A worker that was paused could take no rewards, so it was not up."""
        now, skew = self._clock.read_own(), self._clock.skew
        if self._pulse.has_stopped():
            self._up_since = now = self._clock.read_own()  # the pause may have followed the reading
            if (feeder := self.feeder) is not None:
                feeder.vacancy = (feeder.vacancy or (self._pulse.reading - skew,))[0], now - skew
        self._pulse.beat(now)

    def _poll(self) -> Lease:
        database, before = self._database, self._clock.read_own()
        [(*held, serial, version, is_open)] = database.read(_POLL, (database.prefix, self._token))
        schema.check_version(database.label, version)
        seen, moment = Lease(*held), time.monotonic()
        if self.feeder is None:
            self._clock.compare(seen, before)
        else:
            self._clock.slew(moment - self.polled_at)
        if serial != self.snapshot.serial:
            self.snapshot = publisher.load(self._snapshots, database)
            self._on_snapshot(self.snapshot)
        with self._changed:
            self.seen, self.polled_at = seen, moment
            if self._token and not is_open:
                self._token, self.answered = 0, self._token_is_for
                self._wake.set()
            self._changed.notify_all()
        self._feel_pulse()
        return seen

    def _contend(self, seen: Lease) -> None:
        moment, feeder = time.monotonic(), self.feeder
        if feeder is not None and feeder.epoch == seen.epoch and feeder.is_alive:
            if moment >= self._next_beat:
                self._beat(feeder, self._status)
        elif feeder is not None:
            failure = feeder.failure
            if isinstance(failure, Exception) and not isinstance(failure, DeposedError):
                rest = 2 * POLL_SECONDS if isinstance(failure, StoreError) else REST_SECONDS
                self._rest_until = max(self._rest_until, moment + rest)
            self._resign()
        elif self._is_vacant(seen) and moment >= self._rest_until:
            self._take(seen, lease.HELD)

    def _try_to_seize(self) -> Feeder | None:
        with self.gate:
            if self._is_stopping:
                raise StoreError("this agent has been closed")
            seen, feeder = self._poll(), self.feeder
            if feeder is not None and feeder.epoch == seen.epoch and feeder.is_alive:
                is_ours = self._beat(feeder, lease.BUSY)
            else:
                is_open = self._is_vacant(seen) or seen.status != lease.BUSY
                is_ours = is_open and self._take(seen, lease.BUSY)
            self._status = lease.BUSY if is_ours else lease.HELD
            return self.feeder if is_ours else None

    def _is_vacant(self, seen: Lease) -> bool:
        is_silent = abs(seen.silence) > lease.SILENCE_SECONDS  # its clock may have been set back
        return is_silent or seen.status == lease.FREE or seen.epoch == self._last_epoch

    def _beat(self, feeder: Feeder, status: int) -> bool:
        now: float | None = self._clock()
        if feeder.vacancy or feeder.failure or self._pulse.has_stopped():
            now = None  # a successor accounts for the time since the last one
        self._next_beat = time.monotonic() + lease.BEAT_SECONDS
        idleness = time.monotonic() - feeder.worked_at
        return lease.beat(self._database, feeder.epoch, status, now, idleness)

    def _take(self, seen: Lease, status: int) -> bool:
        if not lease.take(self._database, seen, status):
            return False
        self._drop_feeder()
        self._last_epoch, vacancy = seen.epoch + 1, (seen.time, self._up_since - self._clock.skew)
        database = self._database.sibling(6 * _BACKGROUND_SECONDS)
        database.sync = True  # until it has read the settings
        self.feeder = Feeder(
            database, self._clock, self._pulse, self._last_epoch, vacancy, seen.idleness
        )
        return True

    def _resign(self) -> None:
        feeder = self.feeder
        self._drop_feeder()
        if feeder is not None and self.outage is None:
            self._beat(feeder, lease.FREE)

    def _drop_feeder(self) -> None:
        feeder, self.feeder = self.feeder, None
        if feeder is not None:
            feeder.stop()
