"""An open agent's work, wherever it lives. A driver says where calls are committed, and by whom."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from neuralbandit._base import checks
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.calls import GroupCommit
from neuralbandit._serving.history import Past
from neuralbandit._serving.learner import Learner
from neuralbandit._serving.results import Stats
from neuralbandit._serving.state import State
from neuralbandit._simulation.progress import progress_bar

Result = TypeVar("Result")

ADD, DESCRIBE, REMOVE = range(3)  # changes of arms, as the core numbers them
CLOSED = "this agent is closed"
BUSY = "this agent was called from within one of its own calls, as by a signal handler or a clock"
_ROWS_AT_ONCE = 2000  # of a batch, between looks at Ctrl-C


class Driver(ABC):
    """A call is a `core.Visit`, or a reward's id, value, part, time, visitor and arm."""

    state: State
    session: core.Session
    place: str  # for repr()

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.read_clock()
        self.refusal: str | None = None
        self._make_locks()

    def _make_locks(self) -> None:
        self._lock = threading.RLock()  # reentrant, so that a nested call fails instead of hanging
        self._callers: set[int] = set()
        self._commits = GroupCommit(self._serve_group)

    def read_clock(self) -> float:
        now = self._clock()
        if type(now) is float and -1e299 <= now <= 1e299:
            return now
        return checks.real("the clock's time in seconds", now, -1e299, 1e299)

    def enter(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Around a whole call, which lets other threads in but would deadlock with itself."""
        thread = threading.get_ident()
        if thread in self._callers:
            raise RuntimeError(BUSY)
        try:
            self._callers.add(thread)
            return work(*arguments)
        finally:
            self._callers.discard(thread)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock:
            if self.refusal is not None:
                raise RuntimeError(self.refusal)
            yield

    def serve(self, call: Any) -> Any:
        """A visit's choices, or whether a reward counted."""
        [result] = self.enter(self._commits.submit, [call])
        if isinstance(result, Exception):
            raise result
        return result

    def serve_together(self, calls: list[Any]) -> list[Any]:
        return self.enter(self._commits.submit, calls) if calls else []

    def choose_many(self, rows: core.ContextBatch, offer: core.Visit) -> tuple[Any, ...]:
        def draw(now: float) -> tuple[Any, ...]:
            try:
                self.session.begin_batch(rows, offer, now)
                with progress_bar(None if len(rows) > 50_000 else False, len(rows), "rows") as step:
                    for start in range(0, len(rows), _ROWS_AT_ONCE):
                        self.session.draft_rows(rows, start, start + _ROWS_AT_ONCE, offer, now)
                        step(min(_ROWS_AT_ONCE, len(rows) - start))
                return self.session.commit_batch(now)
            finally:
                self.session.abandon_batch()

        self.flush()  # closes the batch before
        return self._transact([rows], draw)

    def forecast(self, visit: core.Visit, scores: bool, chances: bool, intervals: bool) -> Any:
        """Within a `look`."""
        return self.session.forecast(visit, scores, chances, intervals, self.read_clock())

    def reward_many(self, reports: core.ReportBatch) -> bytes:
        return self._transact([reports], lambda now: self.session.reward_many(reports, now))

    def change_arm(self, kind: int, name: Name, features: Any) -> None:
        self._transact(
            [core.ARMS_KEY], lambda now: self.session.change_arm(kind, name, features, now)
        )

    def change_budget(
        self, name: str, costs: dict[Name, float], limit: float, every: float
    ) -> None:
        """Without costs it is removed, and without a period its limit is a mean."""
        self._transact([], lambda now: self.session.change_budget(name, costs, limit, every, now))

    def _serve_group(self, calls: list[Any]) -> list[Any]:
        return self._transact(calls, lambda now: self._serve_each(calls, now))

    def _serve_each(self, calls: list[Any], now: float) -> list[Any]:
        results: list[Any] = []
        for call in calls:
            try:
                results.append(self.session.serve(call, now))
            except ValueError as error:  # which comes before any change
                results.append(error)
        return results

    @abstractmethod
    def _transact(self, about: list[Any], work: Callable[[float], Result]) -> Result:
        """Does work(now) on the session, alone, and commits its facts. It may be done again."""

    @abstractmethod
    def look(self, question: Callable[[], Result], *, is_forecast: bool = False) -> Result:
        """Answers from the state or the session, alone."""

    @abstractmethod
    def flush(self) -> None:
        """Returns once all that is due has been learnt, and the session chooses with it."""

    @abstractmethod
    def stats(self) -> Stats: ...

    @abstractmethod
    def past(self, since: float, with_texts: bool) -> Past: ...

    def copy_policy(self) -> NamedPolicy:
        return self.look(lambda: self.state.named.copy(), is_forecast=True)

    @abstractmethod
    def as_learner(self, erasing: str = "") -> AbstractContextManager[Learner]:
        """The learner, caught up, for work on the whole state. `erasing` is a visitor."""

    @abstractmethod
    def health(self) -> str:
        """One of "ok", "degraded" and "stalled". It never waits."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def forking(self) -> AbstractContextManager[None]:
        """Held by the parent while it forks."""

    @abstractmethod
    def after_fork_in_child(self) -> None: ...
