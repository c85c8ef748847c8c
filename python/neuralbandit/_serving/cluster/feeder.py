"""The one thread, among all workers, that feeds their messages to the learner."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from neuralbandit._serving.cluster import lease, mailbox
from neuralbandit._serving.cluster.publisher import Publisher
from neuralbandit._serving.learner import CLOSINGS_A_TURN, UPDATES_A_TURN, Learner, warn_of_dropping
from neuralbandit._serving.pulse import Pulse
from neuralbandit._serving.state import logger
from neuralbandit._serving.stores.database import Database, DeposedError, RefusedError, as_json
from neuralbandit._serving.stores.tables import Tables

POLL_SECONDS = 0.05
LAGGING_SECONDS = 10.0
LEAST_SHARE = 1 / 64
_MESSAGES_AT_ONCE = 1000
_FEW_MESSAGES, _GATHERING_SECONDS = 20, 1.0  # fewer wait this long, since a commit has its cost
_PEEK = f"""SELECT (SELECT count(*) FROM @requests),
    (SELECT count(*) FROM (SELECT 1 FROM @messages LIMIT {_FEW_MESSAGES}) AS few)"""


class Feeder:
    def __init__(
        self,
        database: Database,
        clock: Callable[[], float],
        pulse: Pulse,
        epoch: int,
        vacancy: tuple[float, float],
        idleness: float,
    ) -> None:
        """`vacancy` is when a learner was last at work, and since when this worker has been up."""
        self.epoch, self._read_clock, self._pulse = epoch, clock, pulse
        self.vacancy: tuple[float, float] | None = vacancy  # until it has been accounted for
        self._database = database
        self._store = Tables(database, partial(lease.fenced, epoch))
        self._publisher = Publisher(database, self._store.transaction)
        self.gate = threading.RLock()  # held while it works
        self.wake = threading.Event()
        self.failure: BaseException | None = None
        self.learner: Learner | None = None
        self._cycled_at = time.monotonic()
        self.worked_at = self._cycled_at - idleness  # a restart is no progress
        self._is_stopping, self._lag = False, 0.0
        self._thread = threading.Thread(target=self._run, name="neuralbandit-learner", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self.failure is None and not self._is_stopping

    def stop(self) -> None:
        self._is_stopping = True
        self.wake.set()

    def finish(self) -> None:
        """Learns what has come, and leaves a checkpoint and a snapshot for its successor."""
        try:
            learner = self.catch_up()
            with learner.slow:
                self.exclusively(partial(learner.maintain, is_forced=True))
                learner.tidy()
            self.publish()
        finally:
            self.stop()
            self._thread.join(lease.SILENCE_SECONDS)

    def catch_up(self) -> Learner:
        learner: Learner = self.exclusively(lambda _: self._cycle())
        return learner

    def publish(self) -> None:
        """All of it, since an erasure changes the policy with no update."""
        self._publisher.start_afresh()
        self.exclusively(lambda _: self._publish(is_flush=True))

    def revoke(self, visitor: str) -> None:
        """Once it returns, no reward can come for the visitor's decisions so far."""
        key = self._learning.state.engine.key_of_visitor(visitor)
        self.exclusively(lambda _: self._shut([key], [key]))

    def exclusively(self, work: Callable[[float], Any]) -> Any:
        """In any thread. A failure that may have left the state ahead of the store ends it."""
        with self.gate:
            if not self.is_alive:
                raise DeposedError(f"this worker has lost the right to learn: {self.failure}")
            try:
                result = work(self._read_clock())
                self._commit()
            except BaseException as error:
                if self.learner is None or not isinstance(error, (ValueError, TypeError)):
                    self.failure = error
                raise
            return result

    def disconnect(self) -> None:
        self._database.close()
        if self.learner is not None:
            self.learner.archive.close()

    @property
    def _learning(self) -> Learner:
        if self.learner is None:
            self.learner = Learner(self._store, self._store.recover(), self.exclusively)
        return self.learner

    def _run(self) -> None:
        try:
            while self.is_alive:
                with self.gate:
                    self.wake.clear()
                    if self.is_alive and self._has_work():
                        self._cycle()
                self.wake.wait(POLL_SECONDS)
        except Exception as error:
            self.failure = error
            if not self._is_stopping and not isinstance(error, DeposedError):
                logger.warning("the learner has stopped, and will be restarted: %s", error)
        finally:
            with self.learner.slow if self.learner else self.gate, self.gate:
                self.disconnect()

    def _has_work(self) -> bool:
        [(n_requests, n_messages)] = self._database.read(_PEEK)
        if n_requests or self.vacancy or time.monotonic() > self._cycled_at + _GATHERING_SECONDS:
            return True
        is_eager = n_messages > 0 and self._publisher.is_young(self._learning.state)
        return is_eager or n_messages >= _FEW_MESSAGES

    def _cycle(self) -> Learner:
        learner, database = self._learning, self._database
        requests = [token for (token,) in database.read("SELECT token FROM @requests")]
        is_flush, began = min(requests, default=0) < 0, time.monotonic()
        for store in self._store, learner.archive:
            store.configure(learner.state.settings())
        self._drain()
        now = self._read_clock()
        if is_flush:
            learner.end_batches(now)
        self._work_off(now)
        is_untidy = learner.maintain(max(now, learner.state.status().time))
        self._pace(time.monotonic() - began)
        self._commit()
        self._publish(is_asked=bool(requests), is_flush=is_flush)
        learner.housekeep(is_due=is_untidy, in_background=not is_flush)
        if requests and self._may_close():
            with self._store.transaction():
                database.write(
                    "DELETE FROM @requests WHERE token IN $numbers", (as_json(requests),)
                )
        self.worked_at = self._cycled_at = time.monotonic()
        return learner

    def _work_off(self, now: float) -> None:
        """Closes and teaches what is due. Under traffic more always is, which waits for a cycle."""
        learner, limit = self._learning, CLOSINGS_A_TURN
        while self._may_close() and learner.state.engine.is_behind(now):
            numbers, claims = learner.state.engine.overdue(now, limit)
            if claims:
                self._shut(claims)
            before = learner.state.status()
            now, limit = max(now, before.time), limit * (len(numbers) >= limit)
            learner.state.engine.advance(now, numbers, UPDATES_A_TURN)
            if not limit and learner.state.status().updates < before.updates + UPDATES_A_TURN:
                return
            self._note_progress()

    def _may_close(self) -> bool:
        """After a pause, no window may close until the follower has said how long it was."""
        return self.is_alive and not self._pulse.has_stopped() and self.vacancy is None

    def _shut(self, claims: list[int], visitors: Sequence[int] = ()) -> None:
        """Every reward that these claims, or these visitors', will ever have is then taken in."""
        with self._store.transaction():
            mailbox.revoke(self._database, claims, visitors)
        self._drain()

    def _drain(self) -> None:
        """Takes in every message that has been committed."""
        learner, vacancy = self._learning, self.vacancy
        n_dropped = learner.state.stats().dropped if vacancy else 0
        if vacancy:
            learner.state.engine.begin_vacancy(*vacancy)
        self._take_in(self._database.value("SELECT max(id) FROM @messages") or 0, _MESSAGES_AT_ONCE)
        if vacancy:
            learner.state.engine.end_vacancy(self._read_clock())
            self._commit()
            warn_of_dropping(learner.state.stats().dropped - n_dropped, vacancy[1] - vacancy[0])
            self.vacancy = None if self.vacancy == vacancy else self.vacancy

    def _take_in(self, last: int, limit: int) -> None:
        """The messages up to this id, so many in each commit."""
        database, learner, ids = self._database, self._learning, [0]
        while ids[-1] < last:
            ids, sizes, messages = mailbox.take(database, last, limit)
            if not ids:
                return
            try:
                learner.state.engine.accept(messages, sizes, self._read_clock())
                with self._store.transaction():
                    mailbox.delete_messages(database, ids)
                    self._commit()
            except RefusedError as error:
                learner.replace_state(self._store.recover())
                if len(ids) == 1:
                    logger.warning("the learner has set aside a message: %s", error)
                    with self._store.transaction():
                        mailbox.set_aside(database, ids[0])
                self._take_in(ids[-1], max(len(ids) // 2, 1))
            self._note_progress()

    def _commit(self) -> None:
        state = self._learning.state
        self._store.append(state)
        if spent := state.engine.take_spent_claims():
            with self._store.transaction():
                mailbox.revoke(self._database, spent)

    def _note_progress(self) -> None:
        """In the middle of long work."""
        if time.monotonic() > max(self.worked_at, self._cycled_at) + 2 * _GATHERING_SECONDS:
            self._publish()
            self.worked_at = time.monotonic()

    def _publish(self, *, is_asked: bool = False, is_flush: bool = False) -> None:
        self._commit()
        lag = max(self._lag, time.monotonic() - self._cycled_at - _GATHERING_SECONDS)
        self._publisher.publish(self._learning.state, lag, is_asked=is_asked, is_flush=is_flush)

    def _pace(self, lag: float) -> None:
        """One slow cycle is a burst, to be worked off. Two in a row mean that it cannot keep up."""
        learner = self._learning
        share = before = learner.state.settings().get("taught_share", 1.0)
        if min(lag, self._lag) > LAGGING_SECONDS:
            share = max(share / 2, LEAST_SHARE)
            logger.warning(
                "the learner is %.0f s behind, so it will learn from a random %.0f%% of decisions",
                lag,
                100 * share,
            )
        elif lag < LAGGING_SECONDS / 10:
            share = min(share * (1 + (time.monotonic() - self._cycled_at) / LAGGING_SECONDS), 1.0)
        self._lag = lag
        if share != before:
            learner.session.configure({"taught_share": share}, learner.state.status().time)
