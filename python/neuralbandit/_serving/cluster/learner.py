"""The one thread, among all workers, that takes in their messages, teaches and publishes."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from functools import partial

from neuralbandit._serving import session
from neuralbandit._serving.cluster import inbox, lease, snapshots
from neuralbandit._serving.cluster.intake import Intake
from neuralbandit._serving.session import Result
from neuralbandit._serving.state import State, logger
from neuralbandit._serving.stores import recovery
from neuralbandit._serving.stores.checkpoints import Shelf
from neuralbandit._serving.stores.database import Database, StoreError, as_json
from neuralbandit._serving.stores.housekeeping import Housekeeper, horizon_due

POLL_SECONDS = 0.05
PUBLISH_SECONDS = 0.4
PUBLISHING_SHARE = 0.2  # of the learner's time, at most; a large policy is published less often
IDLE_FOLD_SECONDS = 60.0
MESSAGES_AT_ONCE = 256
WINDOWS_AT_ONCE = 2000
LAGGING_SECONDS = 10.0
LEAST_SHARE = 1 / 64


class Learner:
    def __init__(
        self,
        database: Database,
        clock: Callable[[], float],
        epoch: int,
        outage: tuple[float, float],
    ) -> None:
        """`outage` is when a learner was last at work, and since when this worker has been up."""
        self.epoch, self._read_clock = epoch, clock
        self._outage: tuple[float, float] | None = outage
        self._database, tidying = database.sibling(is_patient=False), database.sibling()
        self._fence = partial(lease.fenced, self._database, epoch)
        self.keeper = Housekeeper(tidying, partial(lease.fenced, tidying, epoch))
        self.gate = threading.Lock()  # held while it works
        self.wake = threading.Event()
        self.failure: BaseException | None = None
        self._intake: Intake | None = None
        self._is_stopping = False
        self._earliest = -math.inf  # no message that is still to be read was posted before this
        self._cycled_at, self._lag = time.monotonic(), 0.0
        self._published, self._publish_due, self._sweep_due = -1, 0.0, -math.inf
        self._fold_due = 0.0
        self._thread = threading.Thread(target=self._run, name="neuralbandit-learner", daemon=True)
        self._thread.start()

    @property
    def has_accounted(self) -> bool:
        """For the time before it took over."""
        return self._outage is None

    @property
    def is_alive(self) -> bool:
        return self.failure is None and not self._is_stopping

    @property
    def state(self) -> State:
        return self._taking_in.state

    def stop(self) -> None:
        self._is_stopping = True
        self.wake.set()

    def finish(self) -> None:
        """Learns what has come, and leaves a checkpoint for its successor."""
        try:
            self._sweep_due = -math.inf
            self.do(lambda: self.keeper.try_checkpoint(self.state))
        finally:
            self.stop()
            self._thread.join(lease.SILENCE_SECONDS)

    def do(self, work: Callable[[], Result]) -> Result:
        """In the caller's thread: catches up, works on the state and the store, and publishes."""
        with self.gate:
            if not self.is_alive:
                raise StoreError(f"this worker has lost the right to learn: {self.failure}")
            refusal = None
            try:
                self._cycle()
                with self.keeper.lock:
                    result = work()
                self._publish()
            except (ValueError, TypeError) as error:
                refusal = error
                if self._intake is None:  # it was the recovery that failed
                    self.failure = error
            except BaseException as error:
                self.failure = error
                raise
        if refusal is not None:
            raise refusal
        return result

    def replace_state(self, state: State) -> None:
        self._intake = Intake(self._database, state)

    def record_tick(self) -> None:
        self._taking_in.record("tick", None)
        self._commit()

    def erase_waiting(self, numbers: list[int]) -> None:
        query = "SELECT id FROM @decisions WHERE number IN $numbers"
        ids = [key for (key,) in self._database.read(query, (as_json(numbers),))]
        with self._fence():
            inbox.close_windows(self._database, ids)
        self._drain()
        self._taking_in.let_go(ids)

    def disconnect(self) -> None:
        self._database.close()
        self.keeper.database.close()

    def interrupt(self) -> None:
        self._database.interrupt()
        self.keeper.database.interrupt()

    @property
    def _taking_in(self) -> Intake:
        if self._intake is None:
            state = recovery.recover(self.keeper.database)
            if state is None:
                raise ValueError(f"{self._database.label} has no checkpoint")
            latest = Shelf(self._database).entries()[-1]
            self.keeper.plan(state, latest.number, latest.time)
            self._intake = Intake(self._database, state)
        return self._intake

    def _run(self) -> None:
        try:
            while self.is_alive:
                with self.gate:
                    self.wake.clear()
                    if self.is_alive:
                        self._cycle()
                self.wake.wait(POLL_SECONDS)
        except Exception as error:
            self.failure = error
            if not self._is_stopping and not isinstance(error, lease.DeposedError):
                logger.warning("the learner has stopped, and will be restarted: %s", error)
        finally:
            with self.gate, self.keeper.lock:
                self.disconnect()

    def _cycle(self) -> None:
        state, database = self.state, self._database
        requests = [token for (token,) in database.read("SELECT token FROM @requests")]
        began = time.monotonic()
        self._pace(began - self._cycled_at)
        self._cycled_at = began
        self._drain()
        now = self._read_clock()
        while self._close_windows(now):
            pass
        self._tidy(now, is_flush=min(requests, default=0) < 0)
        is_wanted = requests or time.monotonic() >= self._publish_due
        if is_wanted and state.progress.number != self._published:
            self._publish()
        if requests:
            with self._fence():
                database.write(
                    "DELETE FROM @requests WHERE token IN $numbers", (as_json(requests),)
                )

    def _close_windows(self, now: float) -> bool:
        """Closes some of those that have passed, and teaches. False once there are none."""
        engine = self.state.engine
        overdue = engine.overdue(now, engine.oldest_pending() + WINDOWS_AT_ONCE)
        if overdue:
            with self._fence():
                inbox.close_windows(self._database, [key for _, key, _ in overdue])
            self._drain()
        self._teach(max(overdue)[0] if overdue else 0)
        self._taking_in.let_go(key for _, key, _ in overdue)
        return bool(overdue) and self.is_alive and engine.oldest_pending() > overdue[0][0]

    def _drain(self) -> None:
        """Takes in every message that has been committed."""
        intake, database = self._taking_in, self._database
        began = self._read_clock()
        last = database.value("SELECT max(id) FROM @inbox")
        while last is not None and (messages := inbox.take(database, last, MESSAGES_AT_ONCE)):
            now, latest = self._read_clock(), intake.state.progress.time
            for _, (kind, posted, content) in messages:
                if self._outage is not None and kind != "open":  # whose settings apply to it
                    self._account_for_outage(posted)
                # A worker's clock is believed only as far as our own bears it out.
                latest = min(max(posted, self._earliest, latest), now)
                try:
                    intake.add(kind, latest, content)
                except ValueError as error:
                    logger.warning("the learner passed over a damaged message: %.200s", error)
            with self._fence():
                taken = as_json([key for key, _ in messages])
                database.write("DELETE FROM @inbox WHERE id IN $numbers", (taken,))
                intake.write()
            self._keep_publishing()
            if len(messages) < MESSAGES_AT_ONCE:
                break
        if self._outage is not None:
            self._account_for_outage(math.inf)
            self._commit()
            self._outage = None
        self._earliest = began

    def _account_for_outage(self, posted: float) -> None:
        """A message shows that some worker was up then, even if none was learning."""
        stopped, resumed = self._outage or (0, 0)
        end = min(posted, resumed)
        self._taking_in.record_outage(end, end - stopped)
        self._outage = max(stopped, end), resumed

    def _teach(self, through: int) -> None:
        state = self.state
        while self.is_alive:
            now, before = self._read_clock(), state.progress
            if not state.engine.is_behind(now, through):
                return
            state.engine.advance(now, 4 * session.LESSONS_A_TURN, through)
            self.record_tick()
            self._keep_publishing()
            if state.progress[2:] == before[2:]:
                return

    def _pace(self, lag: float) -> None:
        """One slow cycle is a burst, to be worked off. Two in a row mean that it cannot keep up."""
        share = before = self.state.header.taught_share
        if min(lag, self._lag) > LAGGING_SECONDS:
            share = max(share / 2, LEAST_SHARE)
            logger.warning(
                "the learner is %.0f s behind, so it will learn from a random %.0f%% of decisions",
                lag,
                100 * share,
            )
        elif lag < LAGGING_SECONDS / 10:
            share = min(share * (1 + lag / LAGGING_SECONDS), 1.0)
        self._lag = lag
        if share != before:
            self._taking_in.record("pace", share)
            self._commit()

    def _tidy(self, now: float, *, is_flush: bool) -> None:
        state, keeper = self.state, self.keeper
        if now >= self._sweep_due:
            self._sweep_due = session.next_sweep(state, now)
            if (horizon := horizon_due(self._database, state, now)) is not None:
                self._taking_in.record("keep", horizon)
                self._commit()
        if is_flush and state.settings.keep is not None:
            with keeper.lock:
                if keeper.needs_sweep(state):
                    keeper.try_checkpoint(state)
        if time.monotonic() > self._fold_due:  # even heartbeats add up
            self._fold_log()
        number, moment, *_ = state.progress
        if number >= keeper.due or moment >= keeper.due_time or keeper.needs_sweep(state):
            keeper.start(state)

    def _commit(self) -> None:
        with self._fence():
            self._taking_in.write()

    def _keep_publishing(self) -> None:
        """In the middle of long work."""
        if time.monotonic() >= self._publish_due + PUBLISH_SECONDS:
            self._publish()

    def _fold_log(self) -> None:
        self._database.fold_log()
        self._fold_due = time.monotonic() + IDLE_FOLD_SECONDS

    def _publish(self) -> None:
        began = time.monotonic()
        lag = max(self._lag, began - self._cycled_at)
        snapshots.publish(self._database, self.state, lag, self._fence)
        self._fold_log()
        self._published = self.state.progress.number
        took = time.monotonic() - began
        self._publish_due = began + max(PUBLISH_SECONDS, took / PUBLISHING_SHARE)
