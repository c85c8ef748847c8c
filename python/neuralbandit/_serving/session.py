"""An open agent's work. It lets in one caller at a time; each kind of agent fills in the rest."""

from __future__ import annotations

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from neuralbandit._base import checks
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.history import Past
from neuralbandit._serving.results import Choice, Stats
from neuralbandit._serving.state import Description, State

Result = TypeVar("Result")
Lesson = Callable[[NamedPolicy, int], None]

LESSONS_A_TURN = 256  # while catching up: a millisecond or two, and then other threads get in
_TURN_SECONDS = 0.0001  # locks are not fair: without a pause, no waiting thread would get in
_SWEEPS_KEPT = 24  # history outlives `keep` by this fraction of it,
_LONGEST_SWEEP = 86400.0  # or by this many seconds

CLOSED = "this agent is closed"
BUSY = "this agent was called from within one of its own calls, as by a signal handler or a clock"
_FORKED = (
    "this agent belongs to the parent of this forked process; create the agent after the fork, "
    "or give it storage=, which many processes can share"
)


class Session(ABC):
    state: State
    place: str  # for repr()

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.read_clock()
        self._lock = threading.RLock()  # reentrant, so that a nested call fails instead of hanging
        self.refusal: str | None = None
        self._slow_callers: set[int] = set()

    def call(self, work: Callable[..., Result], *arguments: Any) -> Result:
        with self._lock:
            if self.refusal is not None:
                raise RuntimeError(self.refusal)
            try:
                self.refusal = BUSY
                return work(*arguments)
            finally:
                self.refusal = None

    @contextmanager
    def slow_call(self) -> Iterator[None]:
        """Around one that lets other threads in, but would deadlock with itself."""
        thread = threading.get_ident()
        if thread in self._slow_callers:
            raise RuntimeError(BUSY)
        try:
            self._slow_callers.add(thread)
            yield
        finally:
            self._slow_callers.discard(thread)

    def read_clock(self) -> float:
        now = self._clock()
        if type(now) is float and -1e300 <= now <= 1e300:
            return now
        return checks.real("the clock's time in seconds", now, -1e300, 1e300)

    @abstractmethod
    def choose(self, visit: core.Visit) -> list[Choice]: ...

    @abstractmethod
    def reward(self, decision_id: str, value: float, part: str) -> bool: ...

    @abstractmethod
    def change_arm(self, kind: str, name: Name, description: Description | None) -> None: ...

    @abstractmethod
    def catch_up(self) -> None:
        """Learns all that is due."""

    @abstractmethod
    def past(self, since: float) -> Past:
        """The released decisions."""

    @abstractmethod
    def prune(self, before: float) -> int: ...

    @abstractmethod
    def forget(self, start: float, end: float) -> int: ...

    @abstractmethod
    def erase(self, visitor: str) -> int: ...

    @abstractmethod
    def teach(self, lesson: Lesson) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    def look(self, question: Callable[[State], Result]) -> Result:
        """Answers from the state as it is, without catching up."""
        return self.call(lambda: question(self.state))

    def probabilities(self, visit: core.Visit) -> dict[Name, float]:
        self.catch_up()
        return self.look(lambda state: state.engine.probabilities(visit, False))

    def scores(self, visit: core.Visit) -> dict[Name, float]:
        self.catch_up()
        return self.look(lambda state: state.engine.scores(visit))

    def stats(self) -> Stats:
        self.catch_up()
        return self.look(State.stats)

    def flush(self) -> None:
        self.catch_up()

    def copy_policy(self) -> NamedPolicy:
        self.catch_up()
        return self.look(lambda state: state.named.copy())

    def is_healthy(self) -> bool:
        return self.refusal in (None, BUSY)

    def close(self) -> None:
        with self._lock:
            if self.refusal == BUSY:
                raise RuntimeError(BUSY)
            if self.refusal is None:
                self.refusal = CLOSED
                self._close()

    def before_fork(self) -> None:  # noqa: B027
        pass

    def after_fork_in_parent(self) -> None:  # noqa: B027
        pass

    def after_fork_in_child(self) -> None:
        self._lock, self.refusal = threading.RLock(), _FORKED


def in_turns(call: Callable[[], bool]) -> None:
    """Repeats a call for as long as it returns True, and lets other threads in between."""
    while call():
        time.sleep(_TURN_SECONDS)


def check_arm_change(state: State, kind: str, name: Name, description: Description | None) -> None:
    if kind != "add_arm":
        state.engine.require_arm(name)
    elif state.engine.has_arm(name):
        raise ValueError(f"there is already an arm {name!r:.80}")
    if description:
        state.engine.check_description(description.features)


def why_ignored(state: State, number: int, now: float) -> str:
    """The kind of event for a reward that does not count."""
    # If its window is not known to have closed, only a reward can have settled it.
    is_open = state.progress.expired_through < number <= state.progress.number
    return "repeated" if is_open and not state.engine.is_overdue(number, now) else "late"


def next_sweep(state: State, now: float) -> float:
    """When to look again for history that is older than `keep`."""
    keep = state.settings.keep
    return math.inf if keep is None else now + min(keep / _SWEEPS_KEPT, _LONGEST_SWEEP)
