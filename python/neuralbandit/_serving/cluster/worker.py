"""One process's part of a shared agent: it chooses from a snapshot, and posts what happens."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from neuralbandit._base.errors import UnknownArmError
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.encoding.names import Name
from neuralbandit._serving import opening
from neuralbandit._serving.calls import MustWait
from neuralbandit._serving.cluster import mailbox, publisher, registry
from neuralbandit._serving.cluster.clock import SharedClock
from neuralbandit._serving.cluster.follower import Follower
from neuralbandit._serving.driver import CLOSED, REMOVE, Driver, Result
from neuralbandit._serving.history import Past
from neuralbandit._serving.learner import Learner
from neuralbandit._serving.results import Stats
from neuralbandit._serving.stores.database import ConflictError, RefusedError, StoreError
from neuralbandit._serving.stores.images import Images
from neuralbandit._serving.stores.tables import Tables

# How long a call that no visitor waits for gives the learner, or longer if that is at work.
OPENING_SECONDS, FLUSH_SECONDS = 30.0, 120.0


class Worker(Driver):
    def __init__(
        self, given: opening.Arguments, url: str, name: str, clock: Callable[[], float]
    ) -> None:
        super().__init__(clock)
        self._database = database = registry.connect(url, name)
        self._stated = given.settings
        database.timeout = self._stated.get("timeout", database.timeout)
        self.place = f"{name!r:.80} in {database.label}"
        self._time, self._own_arms = SharedClock(self.read_clock), given.arms
        self._running: Follower | None = None
        self._is_inherited = False
        self._refused_since = math.inf  # rewards, in an outage
        # Versions: of the arms' claim as last read, as the session knows it, and of the last post.
        self._arms_version = self._arms_seen = self._version = 0
        self._arms_request = 0  # for a snapshot with its own changes of arms
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            registry.prepare(database, name, lambda: opening.new_state(given, self.read_clock()))
            self._begin()
            self._announce(opening.changed_settings(self.state, given))
            on_failure.pop_all()

    def serve(self, call: Any) -> Any:
        if type(call) is tuple:
            return super().serve(call)
        return self._with_current_arms(lambda: super(Worker, self).serve(call))

    def serve_together(self, calls: list[Any]) -> list[Any]:
        if self._arms_request:
            return [MustWait() for _ in calls]
        results = super().serve_together(calls)
        return [MustWait() if isinstance(one, UnknownArmError) else one for one in results]

    def change_arm(self, kind: int, name: Name, features: Any) -> None:
        def change(now: float) -> bool:
            if self._arms_version != self._arms_seen:
                return False
            self.session.change_arm(kind, name, features, now)
            return True

        while True:
            with self._commits.turn:
                if self._transact([core.ARMS_KEY], change):
                    self.session.note_arm(name, kind != REMOVE)
                    self._arms_seen, self._arms_request = self._version, self._follower.ask()
                    return
            if not self._catch_up_with_arms() and self._arms_version != self._arms_seen:
                raise self._unavailable()

    def change_budget(
        self, name: str, costs: dict[Name, float], limit: float, every: float
    ) -> None:
        if not costs:
            self._sync(self._database.timeout)  # another worker may just have set it
        known = self.look(lambda: self.state.engine.stats(None)["budgets"].get(name))
        super().change_budget(name, costs, limit, every)
        # Every start sets it again, perhaps as a new learner reads millions of pending decisions.
        if not known or (known["costs"], known["limit"], known["every"]) != (costs, limit, every):
            self._await_learner(OPENING_SECONDS)

    def look(self, question: Callable[[], Result], *, is_forecast: bool = False) -> Result:
        def ask() -> Result:
            with self.locked():
                return question()

        return self._with_current_arms(ask)

    def flush(self) -> None:
        self._await_learner(is_flush=True)

    def stats(self) -> Stats:
        began, follower = time.monotonic(), self._follower
        is_current = not follower.is_stalled and self._sync(self._database.timeout)
        with self.locked():
            stats, n_unrecorded = self.state.stats(self._time()), self.session.n_unrecorded()
        idleness = follower.seen.idleness if follower.seen else 0
        waited = max(time.monotonic() - min(began, follower.polled_at), idleness)
        return replace(
            stats,
            unrecorded=stats.unrecorded + n_unrecorded,
            lag=max(follower.snapshot.lag, 0 if is_current else waited),
            stalled=follower.is_stalled and follower.outage is None,
        )

    def past(self, since: float, with_texts: bool) -> Past:
        self._await_learner()
        with self.locked():
            past = Past(self.state, self._time(), since)
        return past.read(Tables(self._database), with_texts)

    @contextmanager
    def as_learner(self, erasing: str = "") -> Iterator[Learner]:
        """Takes over the learning, since only the learner has the whole state."""
        if self._follower.outage is not None:
            raise self._unavailable()
        with self._follower.seizing() as feeder:
            learner = feeder.catch_up()
            with learner.slow:
                if erasing:
                    feeder.revoke(erasing)
                yield learner
                if erasing:
                    feeder.revoke(erasing)  # of a decision that was made meanwhile
            feeder.publish()
        self._sync(OPENING_SECONDS)

    def copy_policy(self) -> NamedPolicy:
        self._await_learner()
        with closing(Tables(self._database.sibling())) as store:
            return store.recover().named

    def health(self) -> str:
        follower = self._running
        if self.refusal is not None or (follower and follower.outage is not None):
            return "degraded"
        return "stalled" if follower and follower.is_stalled else "ok"

    def close(self) -> None:
        if self._running is not None:
            with suppress(StoreError, RuntimeError, ValueError, TypeError):
                # Like any batch, an empty one gives back what is left of the budgets.
                self._transact([core.ContextBatch()], lambda _: None)
        with self._commits.turn, self._lock:
            was_open, self.refusal = self.refusal is None, CLOSED
            self._database.close()
        if was_open and self._running is not None:
            self._running.stop()  # without the locks, which a fork takes after the learner's

    @contextmanager
    def forking(self) -> Iterator[None]:
        """No thread may be at work, and no connection open: the child would inherit half of it."""
        while True:
            with ExitStack() as held:
                follower = self._running
                feeder = follower and follower.feeder
                learner = feeder and feeder.learner
                # The slowest first, so that visitors and heartbeats go on while it is waited for.
                locks: Any = (
                    learner and learner.slow,
                    feeder and feeder.gate,
                    follower and follower.gate,
                )
                for lock in filter(None, (*locks, self._commits.turn, self._lock)):
                    held.enter_context(lock)
                is_same = follower is self._running and feeder is (follower and follower.feeder)
                if is_same and learner is (feeder and feeder.learner):
                    self._database.close()
                    for thread in filter(None, (follower, feeder)):
                        thread.disconnect()
                    yield
                    return

    def after_fork_in_child(self) -> None:
        self._make_locks()
        self._running, self._is_inherited = None, True  # its threads start at its first call

    @property
    def _follower(self) -> Follower:
        if self._running is None:
            with self._commits.turn, self.locked():
                if self._running is None:
                    if self._is_inherited:
                        self._begin()
                    self._running = Follower(
                        self._database, self._time, self._snapshot, self._use, self._report_outage
                    )
                    self._arms_request = self._arms_request and self._running.ask()
        return self._running

    def _begin(self) -> None:
        """With a session of its own. A forked child makes do with its parent's snapshot."""
        database = self._database
        with suppress(*[StoreError] * self._is_inherited):
            images = Images(database, database.transaction, "snapshot")
            self._snapshot = publisher.load(images, database)
        self.session = self._snapshot.state.new_session(is_worker=True)
        self._use(self._snapshot)
        if self._is_inherited and self._own_arms:
            self.session.declare(self._own_arms, 0)  # the post that it begins is never sent

    def _use(self, snapshot: publisher.Snapshot) -> None:
        # How this program's calls wait is up to it, whatever a later one has asked for.
        state, settings = snapshot.state, snapshot.state.settings() | self._stated
        if state.named is not getattr(self, "state", state).named:
            with suppress(ValueError):  # encodes the arms' descriptions, so that no visitor waits
                visit = core.Reader(state.named.engine).visit({}, None, None, 0, None, None)
                state.new_session().forecast(visit, True, False, False, 0)
        with self._lock:
            self._snapshot, self.state = snapshot, state
            self.session.attach(state.engine)
            self._database.sync = bool(settings["sync"])
            self._database.timeout = settings["timeout"]

    def _announce(self, changes: dict[str, float]) -> None:
        def announce(now: float) -> bool:
            if changes:
                self.session.configure(changes, now)
            is_news = bool(self._own_arms) and self.session.declare(self._own_arms or {}, now)
            return is_news or bool(changes)

        # Before the follower starts, so that they apply to the downtime that it accounts for.
        is_news = self._commit([core.ARMS_KEY], announce)
        opening.announce(self.state, changes)
        self._follower.check_clock(self._database.timeout)
        if is_news:
            self._sync(OPENING_SECONDS)

    def _sync(self, seconds: float, *, is_flush: bool = False) -> bool:
        if self.refusal is not None:
            raise RuntimeError(self.refusal)
        follower = self._follower
        return follower.wait(follower.ask(is_flush=is_flush), seconds)

    def _await_learner(self, seconds: float = FLUSH_SECONDS, *, is_flush: bool = False) -> None:
        while not self._sync(seconds, is_flush=is_flush):
            follower = self._follower
            # To give up on its own learner's recovery would only be to start that again.
            is_recovering = (feeder := follower.feeder) and feeder.is_alive and not feeder.learner
            if follower.outage is not None or (follower.is_stalled and not is_recovering):
                raise self._unavailable()

    def _unavailable(self) -> StoreError:
        cause = self._follower.outage or "the learner has not answered in time"
        return StoreError(f"{cause}; try again, since a retry counts only once")

    def _with_current_arms(self, work: Callable[[], Result]) -> Result:
        """A worker sees its own changes at once, and another's as soon as a request needs one."""
        follower = self._follower  # which this starts, in a forked child
        if request := self._arms_request:
            follower.wait(request, self._database.timeout)
            self._arms_request = 0 if self._arms_request == request else self._arms_request
        try:
            return work()
        except UnknownArmError:
            with suppress(StoreError):
                self._transact([core.ARMS_KEY], lambda _: None)
            if not self._catch_up_with_arms():
                raise
        return work()

    def _catch_up_with_arms(self) -> bool:
        """With the changes that there had been when their claim was last read. False if none."""
        version, seen = self._arms_version, self._arms_seen
        if version == seen or not self._sync(self._database.timeout):
            return False
        with self._commits.turn, self._lock:
            if self._arms_seen == seen:
                self._arms_seen = version
                self.session.note_arm(None, False)
        return True

    def _serve_group(self, calls: list[Any]) -> list[Any]:
        try:
            return super()._serve_group(calls)
        except RefusedError as error:  # of one of them, so each is tried alone
            return [self._serve_group([one])[0] for one in calls] if len(calls) > 1 else [error]
        except StoreError as error:
            visits = [call for call in calls if type(call) is not tuple]
            with self.locked():
                self.session.begin_post([], 0)
                self.session.set_outage(True)
                choices = iter(self._serve_each(visits, self._time()))
            return [error if type(call) is tuple else next(choices) for call in calls]

    def _transact(self, about: list[Any], work: Callable[[float], Result]) -> Result:
        follower = self._follower
        with self._commits.turn:
            if follower.outage is None:
                try:
                    return self._commit(about, work)
                except RefusedError:
                    raise
                except StoreError as error:
                    with self._lock:
                        self.session.set_outage(True)
                    follower.note_outage(error)
            if any(isinstance(call, (tuple, core.ReportBatch)) for call in about):
                self._refused_since = min(self._refused_since, self._time())
            raise self._unavailable()

    def _commit(self, about: list[Any], work: Callable[[float], Result]) -> Result:
        """If others keep changing its claims first, as a batch's, they are locked out at last."""
        database, began, deadline = self._database, time.monotonic(), math.inf
        while True:
            is_last = time.monotonic() > deadline
            try:
                with database.transaction() if is_last else nullcontext():
                    if is_last:
                        database.lock("claims", time.monotonic() - began)
                    result = self._post(about, work)
                with self._lock:
                    self.session.confirm_post()
                return result
            except BaseException as error:
                self.session.resend_texts()
                if about and isinstance(about[0], core.ContextBatch):
                    with self._lock:  # or its budgets would stay charged for what was drawn
                        self.session.attach(self.state.engine)
                # From the first conflict, since a batch may have taken long to draw.
                deadline = min(deadline, time.monotonic() + database.timeout)
                if is_last or not isinstance(error, ConflictError):
                    raise

    def _post(self, about: list[Any], work: Callable[[float], Result]) -> Result:
        with self.locked():
            self.session.begin_post([], 0)
            wanted = self.session.wanted(about, self._time())
        claims = mailbox.read_claims(self._database, *wanted)
        if core.ARMS_KEY in about:
            self._arms_version = claims[0][2] if claims else 0
        with self.locked():
            self.session.begin_post(claims, self._time.skew)
            result = work(self._time())
            post = mailbox.Post(*self.session.finish_post())
        self._version = post.version
        mailbox.send(self._database, post)
        return result

    def _report_outage(self) -> None:
        """In the follower's thread, once the store answers again."""
        with self._commits.turn:
            self._database.close()
            self.session.resend_texts()  # a crash may have taken commits that did not wait
            since = self._refused_since
            if self.session.n_unrecorded() or since < math.inf:
                self._commit([], lambda now: self.session.report_outage(min(since, now), now))
            with self._lock:
                self.session.set_outage(False)
                self._follower.outage, self._refused_since = None, math.inf
