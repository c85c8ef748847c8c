"""An open agent's work, for one caller at a time: check, record the fact, then apply it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from neuralbandit import _checks
from neuralbandit._agent import opening
from neuralbandit._agent.arms import Name, check_name
from neuralbandit._agent.backlog import Record
from neuralbandit._agent.database import JournalError, is_new
from neuralbandit._agent.history import KEPT_IN_MEMORY
from neuralbandit._agent.journal import Journal
from neuralbandit._agent.recovery import recover
from neuralbandit._agent.results import Choice, Stats
from neuralbandit._agent.state import State, logger
from neuralbandit._core import core
from neuralbandit._encoding import Context
from neuralbandit._offline.learner import Learner
from neuralbandit._policies.native import from_bytes, to_bytes

MAX_CONTEXT_LENGTH = 1_000_000  # characters of JSON


class Session:
    state: State

    def __init__(
        self, given: opening.Arguments, path: Path | None, clock: Callable[[], float]
    ) -> None:
        self._clock = clock
        self._read_clock()
        self.journal: Journal | None = None
        self.is_torn = False  # a call stopped half way, so memory may disagree with the journal
        if path is None:
            self.state = opening.new_state(given)
            self.state.history = deque(maxlen=KEPT_IN_MEMORY)
            return
        fresh = opening.new_state(given) if is_new(path) else None  # bad arguments leave no file
        self.journal = Journal(path)
        try:
            self._open(self.journal, given, fresh)
        except BaseException:
            self.journal.database.close()
            raise

    def choose(self, context: Context, available: Any) -> Choice:
        state, journal = self.state, self.journal
        x, encoder = state.encoder.preview(context)
        text = core.context_json(context)
        asked = state.roster.offer(available)
        state.advance(self._read_clock())
        offer, slots = state.roster.ration(asked, state.counts.decisions)

        engine = state.policy._engine
        random_state = 0 if journal is None else engine.random_state()
        slot, probability, ticket = engine.choose(x, slots)
        number, arm = state.number + 1, state.roster.by_slot[slot]
        record = Record(
            number,
            state.now,
            state.ids.issue(number),
            arm,
            probability,
            text,
            state.settings.default_reward,
            ticket,
            offer if journal is None else (),
        )
        if journal is not None:
            is_everyone = available is None and offer is asked[0]
            try:
                journal.decision(state, record, None if is_everyone else offer)
            except JournalError:
                engine.set_random_state(random_state)
                raise
        state.decide(record, x, encoder)
        return Choice(record.id, arm.name, probability)

    def reward(self, decision_id: str, value: Any) -> bool:
        state = self.state
        low, high = state.settings.reward_range
        if type(value) is not float or not low <= value <= high:
            number = float(value) if isinstance(value, Decimal) else value
            value = _checks.real("reward", number, low, high)
        if not isinstance(decision_id, str):
            raise TypeError(f"id must be a choice's .id, but got {_checks.describe(decision_id)}")
        state.advance(self._read_clock())
        record = state.backlog.pending.get(decision_id)
        if record is None:
            # If its window is known to be open, only a reward can have settled it.
            is_open = state.expired_through < state.ids.number_of(decision_id) <= state.number
            self._record("repeated" if is_open else "late", decision_id)
            return False
        if self.journal is not None:
            self.journal.reward(state, record, value)
        state.reward(record, value)
        return True

    def add_arm(self, name: Any) -> None:
        name = check_name(name)
        if name in self.state.roster.by_name:
            raise ValueError(f"there is already an arm {name!r:.80}")
        self.state.advance(self._read_clock())
        if self.journal is None:
            self.state.apply("add_arm", name)
            return
        with self.journal.database.transaction() as connection:
            self.journal.event(self.state, "add_arm", name, connection)
            # The policy may refuse to grow, so it goes before the commit; and it cannot shrink.
            self.state.apply("add_arm", name)
            self.is_torn = True
        self.is_torn = False

    def remove_arm(self, name: Any) -> None:
        name = self.state.roster.find(name).name
        self.state.advance(self._read_clock())
        self._record("remove_arm", name)

    def probabilities(self, context: Context, available: Any) -> dict[Name, float]:
        x, asked = self.state.encoder.encode(context), self.state.roster.offer(available)
        state = self.catch_up()
        _, slots = state.roster.ration(asked, state.counts.decisions)
        chances = state.policy._engine.probabilities(x, slots).tolist()
        return {name: chances[slot] for name, slot in state.roster.slots().items()}

    def stats(self) -> Stats:
        return self.catch_up().stats()

    def catch_up(self) -> State:
        """The state, brought up to the present."""
        state = self.state
        before, expired_through = state.now, state.expired_through
        state.advance(self._read_clock())
        if state.expired_through != expired_through or state.now < before:
            # Looking works on a full disk: the next event to be written carries these expiries.
            with suppress(JournalError):
                self._record("tick", None)
        return state

    def copy_learner(self) -> Learner:
        state = self.catch_up()
        return Learner(
            from_bytes(to_bytes(state.policy)),
            state.encoder.copy(),
            dict(state.roster.slots()),
            state.settings.reward_range,
            list(state.trained_on),
            state.origin,
        )

    def teach(self, lesson: Callable[[Learner], None]) -> None:
        learner = self.copy_learner()
        lesson(learner)
        taught = replace(
            self.state,
            policy=learner.policy,
            encoder=learner.encoder,
            trained_on=learner.trained_on,
        )
        if self.journal is not None:
            self.journal.checkpoint(taught)
        self.state = taught

    def checkpoint(self) -> None:
        state = self.catch_up()
        if self.journal is not None:
            self.journal.try_checkpoint(state)

    def prune(self, before: float, after: int) -> tuple[int, int | None]:
        """As `Journal.prune`."""
        if self.journal is not None:
            return self.journal.prune(before, after)
        old = self.state.history or ()
        self.state.history = deque((row for row in old if row.time >= before), KEPT_IN_MEMORY)
        return len(old) - len(self.state.history), None

    def mend(self) -> None:
        if self.journal is not None:
            self.state = recover(self.journal) or self.state
        self.is_torn = False

    def close(self) -> None:
        if self.journal is None:
            return
        try:
            if not self.is_torn:
                self.state.advance(self._read_clock())  # the checkpoint tells when downtime began
                self.journal.try_checkpoint(self.state)
        finally:
            self.journal.database.close()

    def _open(self, journal: Journal, given: opening.Arguments, fresh: State | None) -> None:
        recovered = recover(journal)
        self.state = state = recovered or fresh or opening.new_state(given)
        now = self._read_clock()
        if recovered is None:
            journal.database.set_sync(state.settings.sync)
            state.advance(now)
            journal.start(state)
            return
        detail, n_dropped = opening.reopening(state, given, now), state.counts.dropped
        journal.database.set_sync(detail["settings"]["sync"])
        down = now - state.now
        state.advance_as_recorded(now, state.expired_through)  # none expires before the dropping
        self._record("open", detail)
        journal.checkpoint_due = journal.checkpointed + state.settings.checkpoint_every
        if n_dropped := state.counts.dropped - n_dropped:
            logger.warning(
                "the agent was down for %.0f s, so it will not learn from its last %d decisions; "
                "if rewards wait for it while it is down, pass expire_while_down=True",
                down,
                n_dropped,
            )

    def _record(self, kind: str, detail: Any) -> None:
        if self.journal is None:
            self.state.apply(kind, detail)
            return
        with self.journal.database.transaction() as connection:
            self.journal.event(self.state, kind, detail, connection)
        self.state.apply(kind, detail)

    def _read_clock(self) -> float:
        now = self._clock()
        if type(now) is float and math.isfinite(now):
            return now
        return _checks.real("the clock's time in seconds", now, -1e300, 1e300)
