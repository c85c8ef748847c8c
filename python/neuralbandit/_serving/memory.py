"""An agent without a store. Each change is one call of the core, so Ctrl-C cannot split it."""

from __future__ import annotations

import math
from collections.abc import Callable

from neuralbandit._core import core
from neuralbandit._data.encoding.names import Name
from neuralbandit._serving import ids, opening, session
from neuralbandit._serving.history import Past
from neuralbandit._serving.results import Choice
from neuralbandit._serving.session import BUSY
from neuralbandit._serving.state import Description


class MemorySession(session.Session):
    place = "in memory"

    def __init__(self, given: opening.Arguments, clock: Callable[[], float]) -> None:
        super().__init__(clock)
        self.state, _ = opening.new_state(given, in_memory=True)
        self._engine = self.state.engine
        self._sweep_due = session.next_sweep(self.state, -math.inf)

    # These two spell out what call() does, which would add a fifth to their time.

    def choose(self, visit: core.Visit) -> list[Choice]:
        with self._lock:
            if self.refusal is not None:
                raise RuntimeError(self.refusal)
            try:
                self.refusal = BUSY
                now = self.read_clock()
                choices: list[Choice] = self._engine.choose(visit, now)
                if now >= self._sweep_due:
                    self._sweep(now)
                return choices
            finally:
                self.refusal = None

    def reward(self, decision_id: str, value: float, part: str) -> bool:
        with self._lock:
            if self.refusal is not None:
                raise RuntimeError(self.refusal)
            try:
                self.refusal = BUSY
                now = self.read_clock()
                if self._engine.reward(decision_id, value, part, now):
                    return True
                self._ignore(decision_id, now)
                return False
            finally:
                self.refusal = None

    def change_arm(self, kind: str, name: Name, description: Description | None) -> None:
        def change() -> None:
            session.check_arm_change(self.state, kind, name, description)
            self._advance(self.read_clock())
            self.state.apply(kind, name, description.features if description else None)

        self.call(change)

    def catch_up(self) -> None:
        session.in_turns(lambda: self.call(self._step))

    def past(self, since: float) -> Past:
        self.catch_up()
        return self.look(lambda state: Past.in_memory(state, since, self.read_clock()))

    def prune(self, before: float) -> int:
        self.catch_up()
        return self.call(self._engine.prune_history, before)

    def forget(self, start: float, end: float) -> int:
        raise ValueError(
            "forget replays an agent's history from a checkpoint, so it needs an agent with path= "
            "or storage="
        )

    def erase(self, visitor: str) -> int:
        return self.call(self._engine.erase_from_history, visitor)

    def teach(self, lesson: session.Lesson) -> None:
        def teach() -> None:
            named = self.state.named.copy()
            lesson(named, self.state.progress.number + 1)
            self.state.apply("tick", None)  # so that no decision has the number of those rounds
            self.state.adopt(named)

        self.catch_up()
        self.call(teach)

    def _close(self) -> None:
        pass

    def _ignore(self, decision_id: str, now: float) -> None:
        number = ids.number_of(decision_id, self.state)
        self._advance(now)
        self.state.apply(session.why_ignored(self.state, number, now), number)

    def _advance(self, now: float) -> None:
        self._engine.advance(now, core.LESSONS_A_CALL)

    def _step(self) -> bool:
        now = self.read_clock()
        if self._engine.is_behind(now):
            self._engine.advance(now, session.LESSONS_A_TURN)
        if self._engine.is_behind(now):
            return True
        if now >= self._sweep_due:
            self._sweep(now)
        return False

    def _sweep(self, now: float) -> None:
        if self._engine.is_behind(now):
            return  # old decisions are still to be learnt
        self._sweep_due = session.next_sweep(self.state, now)
        self._engine.prune_history(now - (self.state.settings.keep or math.inf))
        self._engine.erase_rounds_before(self._engine.history_complete_from())
