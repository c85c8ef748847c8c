"""An agent with a journal of its own: check, record the fact, then apply it."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from neuralbandit._base.files import PathLike
from neuralbandit._core import core
from neuralbandit._data.encoding.names import Name
from neuralbandit._serving import ids, opening, session
from neuralbandit._serving.history import Past
from neuralbandit._serving.results import Choice
from neuralbandit._serving.session import Result
from neuralbandit._serving.state import Description, State, logger
from neuralbandit._serving.stores import facts, reading, schema, sqlite
from neuralbandit._serving.stores.checkpoints import Shelf
from neuralbandit._serving.stores.database import StoreError
from neuralbandit._serving.stores.housekeeping import Housekeeper, horizon_due
from neuralbandit._serving.stores.images import Capture
from neuralbandit._serving.stores.recovery import recover

_CONTEXT = schema.DECISION.index("context")
_ADD_DECISION = sqlite.insertion("decisions", schema.DECISION)
_ADD_REWARD = sqlite.insertion("rewards", schema.REWARD)
_ADD_PART = sqlite.insertion("parts", schema.PART)


class JournalSession(session.Session):
    def __init__(
        self, given: opening.Arguments, path: PathLike, clock: Callable[[], float]
    ) -> None:
        resolved = sqlite.check_path(path, sqlite.JOURNAL)
        super().__init__(clock)
        self.place = f"at {resolved}"
        self._database = sqlite.Sqlite(resolved, sqlite.JOURNAL)
        self._keeper_database = self._database.sibling()
        self._keeper = Housekeeper(self._keeper_database)
        self.is_stale = False  # a call stopped half way, so memory may disagree with the journal
        self._is_ahead = False  # the ledger has moved on, and no row says so yet
        self._down_since: float | None = None  # the journal could not be written
        self._sweep_due = -math.inf
        self._period = facts.Period()
        # Bad arguments leave no file.
        fresh = opening.new_state(given) if sqlite.is_new(resolved) else None
        self._writer_lock = sqlite.WriterLock(resolved)
        with ExitStack() as on_failure:
            on_failure.callback(self._release)
            self._open(given, fresh)
            on_failure.pop_all()

    def choose(self, visit: core.Visit) -> list[Choice]:
        return self._recording(self._choose, visit)

    def reward(self, decision_id: str, value: float, part: str) -> bool:
        return self._recording(self._reward, (decision_id, value, part))

    def change_arm(self, kind: str, name: Name, description: Description | None) -> None:
        def change(now: float, _: None) -> None:
            session.check_arm_change(self.state, kind, name, description)
            self._advance(now, core.LESSONS_A_CALL)
            self._record(kind, name, description)

        self._recording(change)

    def look(self, question: Callable[[State], Result]) -> Result:
        return self.call(lambda: question(self._current()))

    def catch_up(self) -> None:
        # Looking works on a full disk, but then no window closes.
        with suppress(StoreError):
            session.in_turns(lambda: self._recording(self._step))

    def flush(self) -> None:
        session.in_turns(lambda: self._recording(self._step))
        with self._keeper.lock:
            if self._keeper.needs_sweep(self.state):
                self._keeper.checkpoint(*self.look(lambda it: (Capture(it), it.header.horizon)))

    def past(self, since: float) -> Past:
        self.catch_up()
        moment = self.look(lambda state: reading.Moment.of(state, self.read_clock()))
        return reading.past(self._database.sibling(), moment, since)

    def prune(self, before: float) -> int:
        self.catch_up()
        with self._keeper.lock:
            capture, held = self.look(lambda state: (Capture(state), state.engine.held()))
            return self._keeper.prune(capture, set(held), before)

    def forget(self, start: float, end: float) -> int:
        def forget(now: float, _: None) -> int:
            self.state, count = self._keeper.forget(self.state, start, end)
            return count

        self.catch_up()
        with self._keeper.lock:
            return self._recording(forget)

    def erase(self, visitor: str) -> int:
        def start(now: float, _: None) -> Callable[[], None]:
            numbers[:] = sorted({*numbers, *self._keeper.find_visitor(visitor, searched)})
            return self._keeper.start_erasing(self.state, numbers)

        searched = self.look(lambda state: state.progress.number)
        with self._keeper.lock:
            numbers = self._keeper.find_visitor(visitor)
            self._recording(start)()
        return len(numbers)

    def teach(self, lesson: session.Lesson) -> None:
        def teach(now: float, _: None) -> None:
            named = self.state.named.copy()
            lesson(named, self.state.progress.number + 1)
            self._record("tick", None)  # so that no decision has the number of those rounds
            self.is_stale = True
            self.state.adopt(named)
            self._keeper.start_afresh(self.state)
            self.is_stale = False

        self.catch_up()
        with self._keeper.lock:
            self._recording(teach)

    def close(self) -> None:
        try:
            if self.is_healthy() and not self.is_stale:
                self._sweep_due = -math.inf
                # The checkpoint's time tells when downtime began.
                self._recording(lambda now, _: self.state.engine.advance(now, 0))
        except (StoreError, ValueError, TypeError):
            pass  # neither a full disk nor a broken clock keeps it open
        with self._keeper.lock:
            super().close()

    def abandon(self) -> None:
        """For an agent that nobody closed: no other may write until its last checkpoint is in."""
        if self.refusal is None:
            with self._keeper.lock:
                self.refusal = session.CLOSED
                self._release()

    def after_fork_in_child(self) -> None:
        super().after_fork_in_child()
        self._keeper = Housekeeper(self._keeper_database)
        self._writer_lock.file.close()
        self._database.disown()
        self._keeper_database.disown()

    def _close(self) -> None:
        try:
            if not self.is_stale and not self._is_ahead:
                self._keeper.try_checkpoint(self.state)
        finally:
            self._release()

    def _release(self) -> None:
        self._keeper_database.close()
        self._database.close()
        self._writer_lock.release()

    def _recording(self, work: Callable[[float, Any], Result], argument: Any = None) -> Result:
        """A call() that writes. It first makes up for any earlier one that could not."""
        with self._lock:
            if self.refusal is not None:
                raise RuntimeError(self.refusal)
            now = None
            try:
                self.refusal = session.BUSY
                now = self.read_clock()
                if self.is_stale or self._is_ahead or self._down_since is not None:
                    self._resume(now)
                result = work(now, argument)
                if now >= self._sweep_due or now >= self._keeper.due_time:
                    self._tidy(now)
                return result
            except StoreError:
                if self._down_since is None:
                    self._down_since = now
                raise
            except (ValueError, TypeError):
                raise  # these come before any change
            except BaseException:
                self.is_stale |= now is not None  # Ctrl-C, say, between a commit and its effect
                raise
            finally:
                self.refusal = None

    def _choose(self, now: float, visit: core.Visit) -> list[Choice]:
        engine, database, period = self.state.engine, self._database, self._period.at(now)
        try:
            rows, descriptions, offer = engine.propose_choice(visit, now, period, False)
        except ValueError:
            self._is_ahead = engine.has_advanced()  # a policy refuses only after its lessons
            raise
        self._is_ahead = True
        try:
            if offer is None and len(rows) == 1:
                database.write(_ADD_DECISION, rows[0])
            else:
                with database.transaction():
                    if offer is not None:
                        facts.add_offer(database, offer, descriptions, now)
                    database.insert("decisions", schema.DECISION, rows)
        except StoreError:
            engine.retract_choice()
            raise
        self._is_ahead = False
        choices = engine.commit_choice(visit, period, False)
        self._keeper.due -= len(descriptions) + len(rows[0][_CONTEXT]) // 1000  # pages of its log
        if rows[-1][0] >= self._keeper.due:
            self._keeper.start(self.state)
        return choices

    def _reward(self, now: float, given: tuple[str, float, str]) -> bool:
        engine, (decision_id, value, part) = self.state.engine, given
        row = engine.propose_reward(decision_id, value, part, now, 0)
        if row is None:
            number = ids.number_of(decision_id, self.state)
            self._advance(now, core.LESSONS_A_CALL)
            self._record(session.why_ignored(self.state, number, now), number)
            return False
        self._is_ahead = True
        if part:
            self._database.write(_ADD_PART, (*row, part))
        else:
            self._database.write(_ADD_REWARD, row)
        self._is_ahead = False
        engine.commit_reward(row[4], value, part)
        if row[0] >= self._keeper.due:
            self._keeper.start(self.state)
        return True

    def _step(self, now: float, _: None) -> bool:
        if not self.state.engine.is_behind(now):
            return False
        self._advance(now, session.LESSONS_A_TURN)
        self._record("tick", None)
        return self.state.engine.is_behind(now)

    def _advance(self, now: float, max_lessons: int) -> None:
        self._is_ahead = True
        self.state.engine.advance(now, max_lessons)

    def _record(self, kind: str, detail: Any, description: Description | None = None) -> None:
        event = facts.Event(self.state, kind, detail, description)
        with self._database.transaction():
            event.write(self._database)
            # The policy may refuse to grow, so it goes before the commit; and it cannot shrink.
            event.apply(self.state)
            self.is_stale = True
        self.is_stale = self._is_ahead = False
        if event.number >= self._keeper.due:
            self._keeper.start(self.state)

    def _current(self) -> State:
        if self.is_stale:
            self.state = recover(self._database) or self.state
            self.is_stale = self._is_ahead = False
        return self.state

    def _resume(self, now: float) -> None:
        state = self._current()
        if self._is_ahead:
            self._record("tick", None)
        if self._down_since is None:
            return
        # Before any window closes: the clicks of the meantime were refused.
        first = state.first_unwatched(now, now - self._down_since, state.settings)
        self._record("gap", {"dropped_from": first, "unrecorded": 0})
        self._down_since = None

    def _tidy(self, now: float) -> None:
        """The call has been recorded by now, so this must not fail it."""
        state = self.state
        is_behind = state.engine.is_behind(now)  # then old decisions are still to be learnt
        if now >= self._sweep_due and (not is_behind or self._sweep_due == -math.inf):
            self._sweep_due = now if is_behind else session.next_sweep(state, now)
            with suppress(StoreError):
                if (horizon := horizon_due(self._database, state, now)) is not None:
                    self._record("keep", horizon)
        is_due = self._keeper.needs_sweep(state) or state.progress.time >= self._keeper.due_time
        if is_due and not self.is_stale:
            self._keeper.start(state)

    def _open(self, given: opening.Arguments, fresh: tuple[State, list[Any]] | None) -> None:
        database = self._database
        version = database.version()
        if version == 0:
            with database.transaction():  # a small one, after which the file is plainly ours
                schema.create(database)
                database.stamp()
        with database.transaction():  # so that a journal that is refused stays as it was
            if version == 1:
                schema.migrate_version_1(database)
                database.stamp()
            recovered, now = recover(database), self.read_clock()
            if recovered is None:
                self.state, descriptions = fresh or opening.new_state(given)
                self.state.engine.advance(now, 0)
                facts.add_founders(database, self.state, descriptions)
            else:
                self.state = recovered
                detail, edited = opening.reopening(recovered, given)
            if recovered is None or version == 1:
                Shelf(database).put(Capture(self.state).image(), set())
        database.use_wal()
        sync = self.state.settings.updated(given.settings).sync
        database.set_sync(sync)
        self._keeper_database.set_sync(sync)
        latest = Shelf(database).entries()[-1]
        self._keeper.plan(self.state, latest.number, latest.time)
        if recovered is not None:
            self._reopen(detail, edited, now)
            self._keeper.plan(self.state, latest.number, latest.time)

    def _reopen(self, detail: dict[str, Any], edited: dict[Name, Description], now: float) -> None:
        state = self.state
        down, n_dropped = now - state.progress.time, state.engine.counts()["dropped"]
        first = state.first_unwatched(now, down, state.settings.updated(detail["settings"]))
        self._advance(now, 0)  # no window closes before the dropping
        for name, description in edited.items():
            self._record("describe_arm", name, description)
        self._record("open", detail | {"dropped_from": first})
        if n_dropped := state.engine.counts()["dropped"] - n_dropped:
            logger.warning(
                "the agent was down for %.0f s, so it will not learn from its last %d decisions; "
                "if rewards wait for it while it is down, pass expire_while_down=True",
                down,
                n_dropped,
            )
