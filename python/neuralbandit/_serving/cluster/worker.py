"""One process's part of a shared agent: it chooses from a snapshot, and posts what happens."""

from __future__ import annotations

import math
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from neuralbandit._base.limits import MAX_ARMS
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.encoding.names import Name
from neuralbandit._serving import ids, opening, session
from neuralbandit._serving.cluster import inbox, snapshots, stores
from neuralbandit._serving.cluster.follower import Follower
from neuralbandit._serving.cluster.learner import Learner
from neuralbandit._serving.history import Past
from neuralbandit._serving.results import Choice, Stats
from neuralbandit._serving.session import Result
from neuralbandit._serving.state import Description, State
from neuralbandit._serving.stores import facts, reading, recovery, sqlite
from neuralbandit._serving.stores.checkpoints import Shelf
from neuralbandit._serving.stores.database import TIMEOUT_SECONDS, StoreError
from neuralbandit._serving.stores.images import Capture

# How long a call waits for the learner: one that a visitor waits for, `stats`, and `flush`.
VISITOR_SECONDS, STATS_SECONDS, FLUSH_SECONDS = 1.0, 10.0, 120.0
_QUICK_FAILURE_SECONDS = 0.5


class Worker(session.Session):
    def __init__(
        self, given: opening.Arguments, url: str, name: str, clock: Callable[[], float]
    ) -> None:
        super().__init__(clock)
        self._database = database = stores.connect(url, name)
        self.place = f"{name!r:.80} in {database.label}"
        self._running: Follower | None = None
        self._is_inherited = False
        self._era = self._arms_request = 0
        self._paused, self._period = ExitStack(), facts.Period()
        with ExitStack() as on_failure:
            on_failure.callback(self._close)
            if not stores.holds_agent(database):
                self._create(given, name)
            self._snapshot = snapshots.load(database)
            if isinstance(database, sqlite.Sqlite):
                database.use_wal()
            state = self._snapshot.state
            opening.check_fits(state, replace(given, arms=None))
            database.set_sync(state.settings.updated(given.settings).sync)
            if not opening.arms_fit(state, given.arms):
                self._sync(STATS_SECONDS)  # the snapshot may lack the latest changes
                state = self._latest()
            self.state, self._is_synced = state, state.settings.sync
            self._announce(*opening.reopening(state, given))
            on_failure.pop_all()

    def choose(self, visit: core.Visit) -> list[Choice]:
        return self._with_current_arms(self._choose, visit)

    def probabilities(self, visit: core.Visit) -> dict[Name, float]:
        return self._with_current_arms(lambda: self._latest().engine.probabilities(visit, True))

    def scores(self, visit: core.Visit) -> dict[Name, float]:
        return self._with_current_arms(lambda: self._latest().engine.scores(visit))

    def look(self, question: Callable[[State], Result]) -> Result:
        return self._with_current_arms(lambda: question(self._latest()))

    def reward(self, decision_id: str, value: float, part: str) -> bool:
        def post(has_asked: bool) -> bool | None:
            state, now = self._latest(), self.read_clock()
            ids.number_of(decision_id, state)
            since = -math.inf if has_asked else now - state.settings.reward_window
            if self._write(inbox.post_reward, now, decision_id, value, part, since):
                return True
            made = self._write(inbox.waiting_since, decision_id)
            if made is not None and made < since:
                return None
            self._write(inbox.post, "ignored", now, decision_id)
            return False

        counts = self.call(post, False)
        if counts is None:
            # Late by this worker's clock, but only the learner's closes a window.
            self._sync(TIMEOUT_SECONDS)
            counts = self.call(post, True)
        return bool(counts)

    def change_arm(self, kind: str, name: Name, description: Description | None) -> None:
        def post() -> bool:
            engine = self._latest().engine
            if description:
                engine.check_description(description.features)
            if kind == "add_arm" and engine.n_arms() >= MAX_ARMS:
                raise ValueError(f"an agent can have at most {MAX_ARMS:,} arms")
            has_changed = self._write(inbox.post_arm, self.read_clock(), kind, name, description)
            if has_changed:
                self._arms_request = self._follower.ask()
            return has_changed

        if self.call(post):
            return
        if kind == "add_arm":
            raise ValueError(f"there is already an arm {name!r:.80}")
        self.look(lambda state: state.engine.require_arm(name))
        raise ValueError(f"unknown arm {name!r:.80}")

    def flush(self) -> None:
        self.catch_up(is_flush=True)

    def catch_up(self, *, is_flush: bool = False) -> None:
        if not self._sync(FLUSH_SECONDS, is_flush=is_flush):
            self._require_store()
            raise StoreError(f"the learner has not answered in {FLUSH_SECONDS:.0f} s; try again")

    def stats(self) -> Stats:
        began = time.monotonic()
        is_current = self._sync(STATS_SECONDS)
        follower, stats = self.call(lambda: (self._follower, self._follower.snapshot.stats()))
        outage, began = follower.outage, min(began, follower.polled_at)
        return replace(
            stats,
            unrecorded=stats.unrecorded + (outage.n_unrecorded if outage else 0),
            lag=stats.lag if is_current else max(stats.lag, time.monotonic() - began),
        )

    def past(self, since: float) -> Past:
        self.catch_up()
        moment = self.call(lambda: self._follower.snapshot.moment(self.read_clock()))
        return reading.past(self._database.sibling(), moment, since)

    def copy_policy(self) -> NamedPolicy:
        self.catch_up()
        with closing(self._database.sibling()) as database:
            return (recovery.recover(database) or self.state).named

    def prune(self, before: float) -> int:
        def prune(learner: Learner) -> int:
            state = learner.state
            return learner.keeper.prune(Capture(state), set(state.engine.held()), before)

        return self._as_learner(prune)

    def forget(self, start: float, end: float) -> int:
        def forget(learner: Learner) -> int:
            state, count = learner.keeper.forget(learner.state, start, end)
            learner.replace_state(state)
            return count

        return self._as_learner(forget)

    def erase(self, visitor: str) -> int:
        def erase(learner: Learner) -> int:
            numbers = learner.keeper.find_visitor(visitor)
            learner.erase_waiting(numbers)
            learner.keeper.start_erasing(learner.state, numbers)()
            return len(numbers)

        return self._as_learner(erase)

    def teach(self, lesson: session.Lesson) -> None:
        def teach(learner: Learner) -> None:
            named = learner.state.named.copy()
            lesson(named, learner.state.progress.number + 1)
            learner.record_tick()  # so that no decision has the number of those rounds
            learner.state.adopt(named)
            learner.keeper.start_afresh(learner.state)

        self._as_learner(teach)

    def is_healthy(self) -> bool:
        return super().is_healthy() and (self._running is None or self._running.outage is None)

    def close(self) -> None:
        with self._lock:
            if self.refusal == session.BUSY:
                raise RuntimeError(session.BUSY)
            was_open, self.refusal = self.refusal is None, session.CLOSED
        if was_open:
            self._close()  # without the lock, which a fork takes after the learner's

    def before_fork(self) -> None:
        """No thread may be at work, and no connection open: the child would inherit half of it."""
        while True:
            follower = self._running
            learner = follower and follower.learner
            # The slowest first, so that visitors and heartbeats go on while it is waited for.
            if learner:
                self._paused.enter_context(learner.gate)
                self._paused.enter_context(learner.keeper.lock)
            if follower:
                self._paused.enter_context(follower.gate)
            self._paused.enter_context(self._lock)
            if follower is self._running and learner is (follower and follower.learner):
                break
            self._paused.close()
        self._database.close()
        for thread in follower, learner:
            if thread:
                thread.disconnect()

    def after_fork_in_parent(self) -> None:
        self._paused.close()

    def after_fork_in_child(self) -> None:
        self._paused, self._lock = ExitStack(), threading.RLock()
        if self._running is not None:
            self._snapshot = self._running.snapshot
            self._is_inherited, self._running = True, None  # its threads start at its first call

    @property
    def _follower(self) -> Follower:
        """Only with the lock."""
        if self._running is None:
            if self._is_inherited:
                try:
                    self._snapshot = snapshots.load(self._database)
                except StoreError:
                    self._snapshot = self._snapshot.for_another_process()
            self._running = Follower(self._database, self.read_clock, self._snapshot)
            self._era, self._arms_request = 0, self._arms_request and self._running.ask()
        return self._running

    def _latest(self) -> State:
        self.state = self._follower.snapshot.state
        return self.state

    def _close(self) -> None:
        try:
            if self._running is not None:
                self._running.stop()
        finally:
            self._database.close()

    def _create(self, given: opening.Arguments, name: str) -> None:
        state, descriptions = opening.new_state(given)
        state.engine.advance(self.read_clock(), 0)

        with closing(self._database.sibling()) as database:

            def fill() -> None:
                facts.add_founders(database, state, descriptions)
                Shelf(database).put(Capture(state).image(), set())
                snapshots.publish(database, state)
                inbox.start(database, state)

            database.set_sync(True)
            stores.create(database, name, fill)

    def _announce(self, detail: dict[str, Any], edited: dict[Name, Description]) -> None:
        state, now = self.state, self.read_clock()
        for name, description in edited.items():
            inbox.post_arm(self._database, now, "describe_arm", name, description)
        if opening.is_news(state, detail):
            inbox.post(self._database, "open", now, detail)
            self._sync(STATS_SECONDS)
        self._latest()  # starts the follower, which must not account for an outage before that

    def _sync(self, seconds: float, *, is_flush: bool = False) -> bool:
        follower = self.call(lambda: self._follower)
        return follower.wait(follower.ask(is_flush=is_flush), seconds)

    def _with_current_arms(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """A worker sees its own changes at once, and another's as soon as a request needs one."""
        if self._arms_request:
            follower, request = self.call(lambda: (self._follower, self._arms_request))
            follower.wait(request, TIMEOUT_SECONDS)
            if self._arms_request == request:
                self._arms_request = 0
        try:
            return self.call(work, *arguments)
        except ValueError as error:
            is_about_arms = str(error).startswith(("unknown arm", "nothing is on offer"))
            if not is_about_arms or not self._sync(VISITOR_SECONDS):
                raise
        return self.call(work, *arguments)

    def _choose(self, visit: core.Visit) -> list[Choice]:
        follower = self._follower
        self.state = state = follower.snapshot.state
        now = self.read_clock()
        period = self._period.at(now)
        rows, descriptions, offer = state.engine.propose_choice(visit, now, period, True)
        if follower.outage is None or not follower.count_unrecorded(len(rows)):
            try:
                if offer is not None:
                    self._write(facts.add_offer, offer, descriptions, now)
                self._write(inbox.post_decisions, now, rows)
            except StoreError as error:
                follower.note_outage(error, len(rows), [row[inbox.ID] for row in rows])
            else:
                return state.engine.commit_choice(visit, period, True)
        state.engine.renumber_choice(secrets.randbits(47))  # so that no reward finds a row
        return state.engine.commit_choice(visit, 0, True)

    def _write(self, action: Callable[..., Result], *arguments: Any) -> Result:
        follower, database = self._running or self._follower, self._database
        if follower.outage is not None:
            raise self._unavailable()
        if self._era != follower.era:
            self._era = follower.era
            self._period.end()  # the store may have lost its last commits
            database.close()
        if self.state.settings.sync != self._is_synced:  # another worker may have changed it
            self._is_synced = self.state.settings.sync
            database.close()
            database.set_sync(self._is_synced)
        began = time.monotonic()
        try:
            try:
                return action(database, *arguments)
            except StoreError:
                if time.monotonic() - began > _QUICK_FAILURE_SECONDS:
                    raise
            database.close()  # it may only have been cut while it lay idle
            return action(database, *arguments)
        except StoreError as error:
            follower.note_outage(error)
        raise self._unavailable()

    def _require_store(self) -> None:
        if self._running is not None and self._running.outage is not None:
            raise self._unavailable()

    def _unavailable(self) -> StoreError:
        outage = self._running and self._running.outage
        cause = outage.cause if outage else f"the store {self._database.label} was down"
        return StoreError(f"{cause}; try again, since a retry counts only once")

    def _as_learner(self, work: Callable[[Learner], Result]) -> Result:
        """Takes over the learning, since only the learner has the whole state."""
        follower = self.call(lambda: self._follower)
        self._require_store()
        with follower.seizing() as learner:
            result = learner.do(lambda: work(learner))
        self._sync(STATS_SECONDS)
        return result
