"""Turns workers' messages into events: applied to the state at once, and written a batch later."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from neuralbandit._base.limits import MemoryLimitError
from neuralbandit._core import core
from neuralbandit._data.encoding import load_context
from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.cluster import inbox
from neuralbandit._serving.history import FORGOTTEN
from neuralbandit._serving.session import why_ignored
from neuralbandit._serving.state import Description, State, logger, read_description
from neuralbandit._serving.stores import facts, recovery, schema
from neuralbandit._serving.stores.database import Database

_ARM, _CONTEXT, _DESCRIPTION, _OVERLAY = map(
    schema.DECISION.index, ["arm", "context", "description", "overlay"]
)
_REWARDED_KEPT = 100_000  # a repeat of an older reward is counted as late


class Intake:
    def __init__(self, database: Database, state: State) -> None:
        self._database, self.state = database, state
        self._reader = core.Reader(state.named.engine)
        self._features_of = recovery.description_reader(database)
        # A worker cannot know the number that its decision will get.
        self._pending = {key: number for number, key, _ in state.engine.pending()}
        self._rewarded: OrderedDict[str, int] = OrderedDict()  # lately, to tell a repeat
        self._clear()

    def add(self, kind: str, now: float, content: Any) -> None:
        """`now` is by the learner's clock."""
        if kind == "decisions":
            self._add_decisions(now, content)
        elif kind == "reward":
            self._add_reward(now, *content)
        else:
            self.state.engine.advance_as_recorded(now, *self.state.progress[2:])
            if kind == "ignored":
                number = self._pending.get(content) or self._rewarded.get(content, 0)
                self.record(why_ignored(self.state, number, now), number)
            elif kind == "open":
                self.record(kind, content)
            elif kind == "gap":
                self._add_gap(now, *content)
            else:
                self._change_arm(kind, *content)

    def record(self, kind: str, detail: Any, description: Description | None = None) -> None:
        event = facts.Event(self.state, kind, detail, description)
        event.apply(self.state)
        self._events.append(event)

    def record_outage(self, end: float, seconds: float, n_unrecorded: int = 0) -> None:
        first = self.state.first_unwatched(end, seconds, self.state.settings)
        if first or n_unrecorded:
            self.record("gap", {"dropped_from": first, "unrecorded": n_unrecorded})
        if first:
            logger.warning(
                "the agent was down for %.0f s, so it will not learn from its last decisions; if "
                "rewards wait for it while it is down, pass expire_while_down=True",
                seconds,
            )

    def write(self) -> None:
        """Within a transaction."""
        database = self._database
        database.insert("decisions", schema.DECISION, self._decisions)
        database.insert("rewards", schema.REWARD, self._rewards)
        database.insert("parts", schema.PART, self._parts)
        database.insert("events", schema.EVENT, [event.row for event in self._events])
        database.insert("marks", ("decision", "flag"), self._voided, "ON CONFLICT DO NOTHING")
        for event in self._events:
            event.write_effects(database)
        for name in self._refused:
            inbox.disown_arm(database, name)
        self._clear()

    def let_go(self, ids: Iterable[str]) -> None:
        """They can no longer be rewarded."""
        for key in ids:
            self._pending.pop(key, None)

    def _clear(self) -> None:
        self._decisions: list[Any] = []
        self._rewards: list[Any] = []
        self._parts: list[Any] = []
        self._events: list[facts.Event] = []
        self._voided: list[tuple[int, int]] = []
        self._refused: list[Name] = []

    def _add_decisions(self, now: float, rows: list[list[Any]]) -> None:
        engine = self.state.engine
        context: Any = load_context(rows[0][_CONTEXT])
        shown = [
            (self._features_of(row[_DESCRIPTION]), self._features_of(row[_OVERLAY])) for row in rows
        ]
        number, _, expired_through, released = engine.progress()
        for row, (description, overlay) in zip(rows, shown, strict=True):
            number += 1
            row[:4] = number, now, expired_through, released
            row[inbox.MEMO] = bytearray.fromhex(row[inbox.MEMO])
            engine.replay_decision(tuple(row), context, description, overlay)
            row[_ARM], context = self._database.stored_name(row[_ARM]), None
            self._decisions.append(row)
            self._pending[row[inbox.ID]] = number

    def _add_reward(self, now: float, decision_id: str, value: float, part: str) -> None:
        engine, number = self.state.engine, self._pending.get(decision_id)
        row = number and engine.propose_reward(decision_id, value, part, now, number)
        if not row:
            self.add("ignored", now, decision_id)
            return
        engine.commit_reward(row[4], value, part)
        if part:
            self._parts.append((*row, part))
            return
        self._rewards.append(row)
        self._rewarded[decision_id] = self._pending.pop(decision_id)
        if len(self._rewarded) > _REWARDED_KEPT:
            self._rewarded.popitem(last=False)

    def _add_gap(self, now: float, seconds: float, n_unrecorded: int, in_doubt: list[str]) -> None:
        # These were given up on, but reached the store after all. Nobody has their ids.
        numbers = sorted(self._pending[key] for key in in_doubt if key in self._pending)
        self.state.engine.exclude(numbers, False)
        self._voided += [(number, FORGOTTEN) for number in numbers]
        self.record_outage(now, seconds, n_unrecorded - len(numbers))

    def _change_arm(self, kind: str, name: Name, text: str | None) -> None:
        try:
            self.record(kind, name, read_description(self._reader, text and load_context(text)))
        except (ValueError, MemoryLimitError) as error:
            logger.warning("the learner refused %s(%.80r): %s", kind, name, error)
            if kind == "add_arm":
                self._refused.append(name)
