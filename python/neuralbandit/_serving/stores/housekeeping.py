"""The slow work on a store, done on a connection of its own while the agent goes on serving."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Collection
from datetime import datetime, timezone

from neuralbandit._core import core
from neuralbandit._serving.history import ERASED, FORGOTTEN
from neuralbandit._serving.state import State, logger
from neuralbandit._serving.stores import pruning, recovery
from neuralbandit._serving.stores.checkpoints import KEPT_EVERY_SECONDS, Shelf, Transaction
from neuralbandit._serving.stores.database import Database, StoreError, as_json
from neuralbandit._serving.stores.images import Capture

EVENTS_A_FOLD = 4000  # of SQLite's log into its file
RETRIES_PER_CHECKPOINT = 4
_GROWTH_BYTES = 12 << 20  # more than the state usually grows between two checkpoints
_BLANKED_AT_ONCE = 200


class Housekeeper:
    """Its other methods are for whoever holds `lock`, which a job in the background holds too."""

    def __init__(self, database: Database, transaction: Transaction | None = None) -> None:
        self.database, self.lock = database, threading.Lock()
        self._transaction = transaction or database.transaction
        self._is_shared = transaction is not None
        self._shelf = Shelf(database, self._transaction)
        self.due = 0  # the number of the event at which to call `start` next
        self.due_time = math.inf  # or the time
        self._checkpoint_due, self._swept = 0, 0
        self._buffer = core.Buffer()

    def plan(self, state: State, number: int, moment: float) -> None:
        """The latest checkpoint is of this event and time."""
        self._checkpoint_due = number + state.settings.checkpoint_every
        self.due = min(self._checkpoint_due, state.progress.number + EVENTS_A_FOLD)
        self.due_time = moment + KEPT_EVERY_SECONDS

    def needs_sweep(self, state: State) -> bool:
        return state.header.horizon > self._swept

    def start(self, state: State) -> None:
        """Starts what is due in a thread, unless one is at work."""
        if not self.lock.acquire(blocking=False):
            return
        try:
            number, now, *_ = state.progress
            horizon, capture = state.header.horizon, None
            if number >= self._checkpoint_due or now >= self.due_time or self.needs_sweep(state):
                capture = Capture(state, self._buffer)
                self.plan(state, number, now)
            self.due = min(self._checkpoint_due, number + EVENTS_A_FOLD)
            retry = number + state.settings.checkpoint_every // RETRIES_PER_CHECKPOINT
            job = threading.Thread(
                target=self._work,
                name="neuralbandit-housekeeper",
                args=(capture, horizon, retry),
                daemon=self._is_shared,  # whose server may hang, and whose successor will do it
            )
        except BaseException:
            self.lock.release()
            raise
        try:
            job.start()
        except RuntimeError:  # no thread can start, as when Python is exiting
            job.run()

    def checkpoint(self, capture: Capture, horizon: int) -> None:
        """Also deletes what `keep` has done away with."""
        self._shelf.add(capture.image())
        if horizon > self._swept:
            pruning.prune(self.database, self._transaction, math.inf, horizon - 1, ())
            self._rewrite_older(lambda state: state.engine.erase_rounds_before(horizon))
            self.database.fold_log(wipe=True)
            self._swept = horizon

    def try_checkpoint(self, state: State) -> None:
        """A checkpoint only shortens recovery, so its failure is no reason to fail a call."""
        try:
            self.checkpoint(Capture(state), state.header.horizon)
        except StoreError as error:
            logger.warning("a checkpoint failed: %s", error.__cause__ or error)

    def start_afresh(self, state: State) -> None:
        """For a state that no replay could reach, so that older checkpoints are of no use."""
        self._shelf.put(Capture(state).image(), set())
        self.plan(state, *state.progress[:2])

    def prune(self, capture: Capture, held: Collection[int], before: float) -> int:
        self._shelf.add(capture.image())  # only what a checkpoint covers can go
        last = capture.progress.number
        return pruning.prune(self.database, self._transaction, before, last, held)

    def forget(self, state: State, start: float, end: float) -> tuple[State, int]:
        """The state without a span's lessons, and how many decisions the span held."""
        database, span = self.database, "FROM @decisions WHERE time >= ? AND time < ?"
        with database.transaction(writing=False):
            query = f"SELECT min(number), count(*) {span}"
            [(first, count)] = database.stream(query, (start, end))
        entries = self._shelf.entries()
        earlier = [
            entry
            for entry in entries
            if entry.number == 0 or (entry.time <= start and entry.number < (first or math.inf))
        ]
        if not earlier:
            raise ValueError(
                f"cannot go back to {_shown(start)}: the oldest checkpoint is of "
                f"{_shown(entries[0].time)}, since the history before it has been pruned, or it "
                "followed a warm start or an upgrade; nothing has been changed"
            )
        if not count:
            return state, 0
        replayed = recovery.recover(database, earlier[-1], (start, end)) or state

        def mark() -> None:
            marks = f"SELECT number, {FORGOTTEN} {span} AND number >= ? ON CONFLICT DO NOTHING"
            database.write(f"INSERT INTO @marks {marks}", (start, end, first))

        survivors = {entry for entry in earlier if entry.is_kept}
        self._shelf.put(
            Capture(replayed).image(), survivors, is_kept=not survivors, along_with=mark
        )
        return replayed, count

    def find_visitor(self, visitor: str, after: int = 0) -> list[int]:
        with self.database.transaction(writing=False):
            query = "SELECT number FROM @decisions WHERE number > ? AND visitor = ? ORDER BY number"
            return [number for (number,) in self.database.stream(query, (after, visitor))]

    def start_erasing(self, state: State, numbers: list[int]) -> Callable[[], None]:
        """Erases decisions from the state. What it returns, which is slow, does so in the store.

        Their rows are blanked last, so that after a crash they can be found and erased again.
        """
        # Nobody knows any more whose the pruned decisions were.
        horizon = self.database.value("SELECT through FROM @pruned")
        if not numbers and not horizon:
            return lambda: self.database.fold_log(wipe=True)

        def wipe(kept: State) -> None:
            kept.engine.exclude(numbers, True)
            kept.engine.erase_rounds_before(horizon + 1)

        with self._transaction():
            marks = [(number, ERASED) for number in numbers]
            self.database.insert("marks", ("decision", "flag"), marks, "ON CONFLICT DO NOTHING")
        wipe(state)
        capture = Capture(state)

        def finish() -> None:
            self._shelf.add(capture.image())
            self._rewrite_older(wipe)
            for start in range(0, len(numbers), _BLANKED_AT_ONCE):
                self._blank(numbers[start : start + _BLANKED_AT_ONCE])
            self.database.fold_log(wipe=True)

        return finish

    def _work(self, capture: Capture | None, horizon: int, retry: int) -> None:
        try:
            if capture is not None:
                self.checkpoint(capture, horizon)
            else:
                self._buffer.prepare(self._shelf.latest_size() + _GROWTH_BYTES)
            self.database.fold_log()
        except (OSError, ValueError) as error:
            logger.warning(
                "a checkpoint failed, and will be tried again: %s", error.__cause__ or error
            )
            if capture is not None:
                self._checkpoint_due = self.due = retry
        finally:
            self.lock.release()

    def _rewrite_older(self, change: Callable[[State], None]) -> None:
        for entry in self._shelf.entries()[:-1]:
            state, _ = self._shelf.read(entry.serial).restore()
            if entry.number > 0 or state.named.trained_on:  # or else it has learnt nothing
                change(state)
                others = set(self._shelf.entries()) - {entry}
                image = Capture(state).image()
                self._shelf.put(image, others, is_kept=bool(entry.is_kept), serial=entry.serial)

    def _blank(self, numbers: list[int]) -> None:
        """With text of the same length, so that SQLite moves no row and leaves no copy behind."""
        database = self.database
        query = "SELECT number, id, context, visitor FROM @decisions WHERE number IN $numbers"
        rows = database.read(query, (as_json(numbers),))
        with self._transaction():
            for number, decision_id, context, visitor in rows:
                blank = context and "{}".ljust(len(context.encode()))
                database.write(
                    "UPDATE @decisions SET id = ?, context = ?, visitor = ? WHERE number = ?",
                    ("0" * len(decision_id), blank, " " * len(visitor.encode()), number),
                )
        time.sleep(0.0005)


def horizon_due(database: Database, state: State, now: float) -> int | None:
    """The detail of a "keep" event, if there are decisions that have grown too old."""
    if state.settings.keep is None:
        return None
    first = pruning.first_since(database, now - state.settings.keep, state.progress.number)
    horizon = min(first, state.engine.oldest_held())
    return horizon if horizon > state.header.horizon else None


def _shown(moment: float) -> str:
    if not 1e8 < moment < 1e11:
        return f"time {moment:g}"
    return f"{datetime.fromtimestamp(moment, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
