"""An agent for one process, whose learner runs inside its calls: in memory, or with a journal."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from neuralbandit._base.files import PathLike
from neuralbandit._core import core
from neuralbandit._serving import opening
from neuralbandit._serving.driver import BUSY, CLOSED, Driver, Result
from neuralbandit._serving.history import Past
from neuralbandit._serving.learner import Learner, warn_of_dropping
from neuralbandit._serving.pulse import Pulse
from neuralbandit._serving.results import Stats
from neuralbandit._serving.state import State
from neuralbandit._serving.stores import journals
from neuralbandit._serving.stores.database import StoreError
from neuralbandit._serving.stores.store import MemoryStore, Store

_TURN_SECONDS = 0.0001  # locks are not fair: without a pause, no waiting thread would get in
_BEAT_SECONDS = 0.1
_TICK_SECONDS = 5.0  # after a crash, downtime runs from at most this long before it
_FORKED = (
    "this agent belongs to the parent of this forked process; create the agent after the fork, "
    "or give it storage=, which many processes can share"
)


class Inline(Driver):
    """In memory. Each change is one call of the core, so Ctrl-C cannot split it."""

    place = "in memory"

    def __init__(self, given: opening.Arguments, clock: Callable[[], float]) -> None:
        super().__init__(clock)
        history = core.History()
        state = opening.new_state(given, self.read_clock(), history)
        self._start(MemoryStore(history, self._lock), state)

    def _start(self, store: Store, state: State) -> None:
        self.learner = Learner(store, state, self._exclusively)
        self.session = self.learner.session

    @property
    def state(self) -> State:  # type: ignore[override]
        return self.learner.state

    def serve(self, call: Any) -> Any:
        # This spells out _exclusively(), which would add a fifth to its time.
        if self._callers and threading.get_ident() in self._callers:
            raise RuntimeError(BUSY)
        with self._lock:
            if self.refusal is not None:
                raise RuntimeError(self.refusal)
            try:
                self.refusal = BUSY
                now = self.read_clock()
                result = self.session.serve(call, now)
            finally:
                self.refusal = None
        if now >= self.learner.due_time:
            self._maintain()
        return result

    def look(self, question: Callable[[], Result], *, is_forecast: bool = False) -> Result:
        if is_forecast:
            self._catch_up()
        with self.locked():
            return question()

    def flush(self) -> None:
        self._exclusively(self.learner.end_batches)
        self._teach_all()
        with self.learner.slow:
            if self._exclusively(self.learner.maintain):
                self.learner.tidy()

    def stats(self) -> Stats:
        return self.look(lambda: self.state.stats(self.read_clock()), is_forecast=True)

    def past(self, since: float, with_texts: bool) -> Past:
        past = self.look(lambda: Past(self.state, self.read_clock(), since), is_forecast=True)
        return past.read(self.learner.store, with_texts)

    @contextmanager
    def as_learner(self, erasing: str = "") -> Iterator[Learner]:
        self._catch_up()
        with self.learner.slow:
            yield self.learner

    def health(self) -> str:
        return "ok" if self.refusal in (None, BUSY) else "degraded"

    def close(self) -> None:
        with self._lock:
            if self.refusal == BUSY:
                raise RuntimeError(BUSY)
            self.refusal = self.refusal or CLOSED

    def forking(self) -> AbstractContextManager[None]:
        return nullcontext()

    def after_fork_in_child(self) -> None:
        self._make_locks()
        self.learner.slow, self.refusal = threading.Lock(), _FORKED

    def _transact(self, about: list[Any], work: Callable[[float], Result]) -> Result:
        return self._exclusively(work)

    def _exclusively(self, work: Callable[[float], Result]) -> Result:
        with self.locked():
            return work(self.read_clock())

    def _catch_up(self) -> None:
        with suppress(StoreError):  # looking works on a full disk, but then no window closes
            self._teach_all()
            self._maintain()

    def _teach_all(self) -> None:
        while self._exclusively(self.learner.step):
            time.sleep(_TURN_SECONDS)

    def _maintain(self) -> None:
        with suppress(RuntimeError):  # another thread may have closed it
            is_due = self._exclusively(self.learner.maintain)
            self.learner.housekeep(is_due=is_due, in_background=self.learner.store.has_checkpoints)


class Journalled(Inline):
    """The state changes first, and a call returns once its events are committed.

    If they cannot be, the state is stale, and is recovered from the journal when it is next needed.
    """

    def __init__(
        self, given: opening.Arguments, path: PathLike, clock: Callable[[], float]
    ) -> None:
        Driver.__init__(self, clock)
        now = self.read_clock()
        self._journal = journal = journals.Journal(path, lambda: opening.new_state(given, now))
        self.place = f"at {journal.path}"
        self.is_stale = False
        self._down_since = math.inf  # rewards may have been refused from then on
        self._pulse = Pulse(now)
        self._closing = threading.Event()
        with ExitStack() as on_failure:
            on_failure.callback(journal.close)
            state, is_new = journal.open(lambda state: opening.changed_settings(state, given))
            self._start(journal.store, state)
            on_failure.callback(self.learner.archive.close)
            self._reopen(given, is_new=is_new)
            on_failure.pop_all()
        threading.Thread(target=self._beat, name="neuralbandit-heart", daemon=True).start()

    def serve(self, call: Any) -> Any:
        if self._is_durable:
            return Driver.serve(self, call)
        # A commit that does not wait for the disk is not worth sharing.
        return self.enter(self._exclusively, partial(self.session.serve, call))

    def look(self, question: Callable[[], Result], *, is_forecast: bool = False) -> Result:
        def ask() -> Result:
            self._refresh()
            return question()

        return super().look(ask, is_forecast=is_forecast)

    def close(self, *, is_abandoned: bool = False) -> None:
        """One that nobody closed writes nothing more, but lets a checkpoint under way finish."""
        with self.learner.slow:
            if self.refusal is not None:
                return
            try:
                # Neither a full disk nor a broken clock keeps it open.
                with suppress(StoreError, ValueError, TypeError):
                    if not is_abandoned and not self.is_stale:
                        self._exclusively(self._note_closing)
                        self.learner.tidy()
            finally:
                with self._lock:
                    self.refusal = CLOSED
                    self._closing.set()
                    self.learner.archive.close()
                    self._journal.close()

    def health(self) -> str:
        return "degraded" if self.is_stale and self._down_since < math.inf else super().health()

    def after_fork_in_child(self) -> None:
        super().after_fork_in_child()
        self._journal.disown(self.learner.archive)

    def _exclusively(self, work: Callable[[float], Result]) -> Result:
        with self._lock:
            if self.refusal is not None:
                raise RuntimeError(self.refusal)
            now = self.read_clock()
            try:
                if self.is_stale or self._down_since < math.inf or self._pulse.has_stopped():
                    self._resume(now)
                result = work(now)
                self.is_stale = True
                self.learner.store.append(self.learner.state)
                self.is_stale = False
            except StoreError:
                self.is_stale = True
                self._down_since = min(self._down_since, now)
                raise
            return result

    def _refresh(self) -> None:
        if self.is_stale:
            self.learner.replace_state(self._journal.store.recover())
            self.is_stale = False

    def _resume(self, now: float) -> None:
        """Before any window closes, since the rewards of the meantime were refused."""
        if self.is_stale and self._down_since < math.inf:
            self._journal.store.probe()  # so that a disk that is still full costs no recovery
        self._refresh()
        self._feel_pulse(now)
        since, self._down_since = self._down_since, math.inf
        self._record_downtime(max(since, self.state.status().time), now)

    def _record_downtime(self, start: float, end: float) -> None:
        if end > start:
            n_dropped = self.state.stats().dropped
            self.session.interrupt(start, end, 0, 0)
            warn_of_dropping(self.state.stats().dropped - n_dropped, end - start)

    def _feel_pulse(self, now: float) -> None:
        if self._pulse.has_stopped():
            self._down_since = min(self._down_since, self._pulse.reading)
        self._pulse.beat(now)

    def _reopen(self, given: opening.Arguments, *, is_new: bool) -> None:
        def reopen(now: float) -> None:
            stopped = self.state.status().time
            if given.arms:
                self.session.declare(given.arms, now)
            if changes:
                opening.announce(self.state, changes)
                self.session.configure(changes, now)
            if not is_new:
                self._record_downtime(stopped, now)

        changes = opening.changed_settings(self.state, given)
        settings = self.state.settings() | changes
        self._is_durable = settings["sync"]
        for store in self.learner.store, self.learner.archive:
            store.configure(settings)
        self._pulse.beat(self.read_clock())
        self._exclusively(reopen)

    def _note_closing(self, now: float) -> None:
        self.learner.maintain(now, is_forced=True)
        self.session.tick(now, False)  # from which downtime runs

    def _beat(self) -> None:
        number, changed_at = 0, time.monotonic()
        while not self._closing.wait(_BEAT_SECONDS):
            self._feel_pulse(self._pulse.reading)
            if not self._lock.acquire(timeout=_BEAT_SECONDS):
                continue
            # A clock or a disk that fails will tell the next caller so.
            with ExitStack() as held, suppress(Exception):
                held.callback(self._lock.release)
                status, idleness = self.state.status(), time.monotonic() - changed_at
                if status.number != number and not self.is_stale and self.refusal is None:
                    number, changed_at = status.number, time.monotonic()
                    self.learner.housekeep(is_due=self.learner.maintain(status.time))
                elif (status.has_open or self.is_stale) and idleness > _TICK_SECONDS:
                    changed_at = time.monotonic()  # a tick also finds out that a disk has room
                    self.enter(self._exclusively, lambda now: self.session.tick(now, False))
                elif status.has_open and idleness > 2 * _BEAT_SECONDS:
                    self._feel_pulse(self.enter(self.read_clock))
