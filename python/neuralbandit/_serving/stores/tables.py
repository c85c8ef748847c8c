"""A store in SQL tables. A journal and a shared store are both one of these."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from datetime import datetime, timezone
from typing import Any

from neuralbandit._core import core
from neuralbandit._serving.settings import Stored
from neuralbandit._serving.state import State, logger
from neuralbandit._serving.stores import pruning, schema
from neuralbandit._serving.stores.database import DamagedError, Database, StoreError, as_json
from neuralbandit._serving.stores.images import CHUNK_BYTES, Capture, Entry, Images
from neuralbandit._serving.stores.sqlite import insertion
from neuralbandit._serving.stores.store import Reading, Store

Fence = Callable[[Database], AbstractContextManager[None]]

_KEPT_EVERY_SECONDS = 86400.0
_DAYS_KEPT = 7  # besides the oldest checkpoint, from which anything later can be replayed
_GROWTH_BYTES = 12 << 20  # more than the state usually grows between two checkpoints
_ROWS_AT_ONCE = 500
_PROBE_BYTES = 1 << 16
_CONFLICTS = {
    "texts": "ON CONFLICT (id) DO UPDATE SET used_until = excluded.used_until, "
    "text = excluded.text, overlays = excluded.overlays, checksum = excluded.checksum",
    "marks": "ON CONFLICT DO NOTHING",
}
_ADD_ONE = {
    table: insertion(table, columns, _CONFLICTS.get(table, ""))
    for table, columns in schema.COLUMNS.items()
}


class Tables(Store):
    """On a shared store, a `fence` begins each commit, and fails if another is now the learner."""

    has_checkpoints = True

    def __init__(self, database: Database, fence: Fence | None = None) -> None:
        self.database, self._fence, self._json = database, fence, database.has_json_names
        self.checkpoints = Images(database, self.transaction, "checkpoint")

    def transaction(self) -> AbstractContextManager[None]:
        return self.database.transaction() if self._fence is None else self._fence(self.database)

    def sibling(self) -> Tables:
        return Tables(self.database.sibling(), self._fence)

    def configure(self, settings: Stored) -> None:
        self.database.sync = bool(settings["sync"])

    def close(self) -> None:
        self.database.close()

    def bind(self, state: State) -> None:
        state.record_to(None, has_claims=self._fence is not None)
        state.engine.begin_intake(self._find_description, 0, 0)

    def append(self, state: State) -> None:
        taken = state.engine.take_rows(self._json)
        if len(taken) == 1 and len(taken[0][1]) == 1 and self._fence is None:
            self.database.write(_ADD_ONE[taken[0][0]], taken[0][1][0])
            return
        with self.transaction() if taken else nullcontext():
            firsts = [rows[0][0] for table, rows in taken if table in ("decisions", "events")]
            if firsts and self._fence is not None and min(firsts) > self._last_number() + 1:
                raise StoreError(f"{self.database.label} has lost its latest commits")
            while taken:
                for table, rows in taken:
                    columns, conflict = schema.COLUMNS[table], _CONFLICTS.get(table, "")
                    self.database.insert(table, columns, rows, conflict)
                taken = state.engine.take_rows(self._json)

    def probe(self) -> None:
        """Fails unless there is room to write."""
        self.database.write(
            "INSERT INTO @checkpoint_chunks VALUES (0, ?) ON CONFLICT DO NOTHING",
            (bytes(_PROBE_BYTES),),
        )
        self.database.write("DELETE FROM @checkpoint_chunks WHERE id = 0")

    def recover(self) -> State:
        """From the latest checkpoint that is sound."""
        failure = "its checkpoint is missing"
        with self.database.transaction(writing=False):
            for n_damaged, entry in enumerate(reversed(self.checkpoints.entries())):
                try:
                    state, _ = self.checkpoints.load(entry.serial)
                except DamagedError as error:
                    failure = str(error)
                    continue
                if n_damaged:
                    logger.warning(
                        "%s: %s, so an earlier one is used", self.database.label, failure
                    )
                return self._replay(state)
        raise DamagedError(f"cannot recover from {self.database.label}: {failure}")

    def _replay(self, state: State, forgotten: tuple[float, float] = (0, 0)) -> State:
        """Believes the events after a checkpoint as they were recorded, and decides nothing."""
        engine, status, held = state.engine, state.status(), state.engine.held("")
        engine.begin_intake(self._find_description, *forgotten)
        # A slot needs all those above it: the first for its context, and the rest to stick.
        slots = "SELECT number, position FROM @decisions WHERE position > 0 AND number IN $numbers"
        try:
            for rows in self._pages("marks", "decision", status.oldest_held - 1):
                engine.read_rows("marks", rows, self._json)
            for start in range(0, len(held), _ROWS_AT_ONCE):
                wanted = set(some := held[start : start + _ROWS_AT_ONCE])
                for number, position in self.database.read(slots, (as_json(some),)):
                    wanted.update(range(number - position, number))
                listed = as_json(list(wanted))
                self._read(engine, "decisions", "number IN $numbers ORDER BY number", listed)
                engine.restore()
            if missing := state.status().unrestored:
                raise ValueError(f"decision {missing} is missing")
            for start in range(status.number, self._last_number(), _ROWS_AT_ONCE):
                for table in "decisions", "events":
                    span = "number > ? AND number <= ? ORDER BY number"
                    self._read(engine, table, span, start, start + _ROWS_AT_ONCE)
                engine.replay()
        except ValueError as error:
            raise DamagedError(f"cannot recover from {self.database.label}: {error}") from error
        return state

    def read_history(
        self, since: float, last: int, unreleased: core.Unreleased, with_texts: bool
    ) -> Reading:
        history, texts = core.History(), dict[int, tuple[str, str]]()
        with closing(self.sibling()) as store, store.database.transaction(writing=False):
            first = store.database.value(
                "SELECT number FROM @decisions WHERE time >= ? ORDER BY number LIMIT 1", (since,)
            )
            for table, key, condition in (
                ("decisions", "number", f"number <= {last}"),
                ("events", "number", "decision > 0"),
                ("marks", "decision", "TRUE"),
            ):
                for rows in store._pages(table, key, (first or last + 1) - 1, condition):
                    history.read_rows(table, rows, self._json)
            store._read(history, "versions", "TRUE ORDER BY serial")
            history.keep_released(last, unreleased)
            columns, (versions, _) = history.columns(since), history.offers()
            used = "used_until >= ? OR id IN (SELECT description FROM @versions)"
            for rows in store._pages("texts", "id", 1 - 2**63, used, since) if with_texts else ():
                checked = core.checked_rows("texts", rows, False, False, False)
                texts.update((row[0], (row[2], row[3])) for row in checked)

        def text_of(key: int) -> tuple[str, str]:
            if key not in texts:
                raise DamagedError(f"{self.database.label} is damaged: the text {key} is missing")
            return texts[key]

        return Reading(columns, versions, text_of)

    def first_since(self, start: float, last: int) -> int:
        low, high = 0, last + 1
        while low < high:
            middle = (low + high) // 2
            query = "SELECT number, time FROM @decisions WHERE number >= ? ORDER BY number LIMIT 1"
            found = self.database.read(query, (middle,))
            if found and found[0][1] < start:
                low = found[0][0] + 1
            else:
                high = middle
        return low

    def find_visitor(self, visitor: str, after: int) -> list[int]:
        query = "SELECT number FROM @decisions WHERE number > ? AND visitor = ? ORDER BY number"
        return [number for (number,) in self.database.read(query, (after, visitor))]

    def blank(self, numbers: list[int]) -> None:
        query = "SELECT number FROM @events WHERE kind = 'part' AND decision IN $numbers"
        parts = [number for (number,) in self.database.read(query, (as_json(numbers),))]
        for table, keys in ("events", parts), ("decisions", numbers):
            changes = ", ".join(f"{name} = ?" for name in schema.COLUMNS[table][1:])
            for start in range(0, len(keys), _ROWS_AT_ONCE):
                listed = as_json(keys[start : start + _ROWS_AT_ONCE])
                rows = self.database.read(schema.select(table, "number IN $numbers"), (listed,))
                with self.transaction():
                    for number, *row in core.checked_rows(
                        table, rows, self._json, self._json, True
                    ):
                        self.database.write(
                            f"UPDATE @{table} SET {changes} WHERE number = ?", (*row, number)
                        )
                time.sleep(pruning.PAUSE_SECONDS)

    def prune(self, before: float, last: int, held: Collection[int]) -> int:
        return pruning.prune(self.database, self.transaction, before, last, set(held))

    def pruned_through(self) -> int:
        return int(self.database.value("SELECT max(through) FROM @pruned") or 0)

    def forget(self, start: float, end: float) -> tuple[State | None, int]:
        query = "SELECT number FROM @decisions WHERE time >= ? AND time < ? ORDER BY number"
        numbers = [number for (number,) in self.database.read(query, (start, end))]
        entries, first = self.checkpoints.entries(), numbers[0] if numbers else math.inf
        earlier = [
            entry
            for entry in entries
            if entry.number < first and (entry.time <= start or self._is_untrained(entry))
        ]
        if not earlier:
            raise ValueError(
                f"cannot go back to {_shown(start)}: the oldest checkpoint is of "
                f"{_shown(entries[0].time)}, since the history before it has been pruned, or it "
                "followed a warm start or an upgrade; nothing has been changed"
            )
        if not numbers:
            return None, 0
        with self.database.transaction(writing=False):
            state = self._replay(self.checkpoints.load(earlier[-1].serial)[0], (start, end))
        self.bind(state)
        state.engine.exclude(numbers, False, 0)
        survivors = [entry for entry in earlier if entry.is_kept]
        self.checkpoints.put(
            Capture(state), survivors, is_kept=not survivors, along_with=lambda: self.append(state)
        )
        return state, len(numbers)

    def latest_checkpoint(self) -> tuple[int, float]:
        return self.checkpoints.entries()[-1][1:3]

    def room_for_capture(self) -> int:
        size = self.database.value(
            "SELECT length(manifest) FROM @checkpoints ORDER BY serial DESC LIMIT 1"
        )
        n_chunks = size // 20  # each takes that many characters there
        return int(n_chunks * CHUNK_BYTES + min(_GROWTH_BYTES, 4 * n_chunks * CHUNK_BYTES))

    def capture(self, state: State, buffer: core.Buffer | None = None) -> Capture:
        return Capture(state, buffer)

    def save(self, captured: Capture, *, is_only: bool = False) -> None:
        """It takes the place of the latest, but for about one a day."""
        kept = [] if is_only else [entry for entry in self.checkpoints.entries() if entry.is_kept]
        is_kept = not kept or captured.status.time - kept[-1].time >= _KEPT_EVERY_SECONDS
        self.checkpoints.put(captured, {*kept[:1], *kept[-_DAYS_KEPT:]}, is_kept=is_kept)

    def rewrite_checkpoints(self, change: Callable[[State], None]) -> None:
        """All but the latest."""
        for entry in self.checkpoints.entries()[:-1]:
            try:
                with self.database.transaction(writing=False):
                    state, _ = self.checkpoints.load(entry.serial)
            except DamagedError:
                with self.transaction():
                    self.checkpoints.delete([entry])
                continue
            if state.stats().decisions or state.named.trained_on:
                change(state)
                others = set(self.checkpoints.entries()) - {entry}
                is_kept = bool(entry.is_kept)
                self.checkpoints.put(Capture(state), others, is_kept=is_kept, serial=entry.serial)
        self.checkpoints.tidy()

    def fold_log(self, *, wipe: bool = False) -> None:
        self.database.fold_log(wipe=wipe)

    def has_long_log(self) -> bool:
        return self.database.has_long_log()

    def _is_untrained(self, entry: Entry) -> bool:
        """Whether it is the one that the agent was created with."""
        return (
            entry.serial <= 1
            and entry.number <= 2
            and not self.checkpoints.manifest(entry.serial)["trained_on"]
        )

    def _read(self, into: Any, table: str, condition: str, *values: Any) -> None:
        into.read_rows(
            table, self.database.read(schema.select(table, condition), values), self._json
        )

    def _pages(
        self, table: str, key: str, after: int, condition: str = "TRUE", *values: Any
    ) -> Iterator[list[Any]]:
        """A table's rows in the order of their first column, which only `marks` repeats."""
        query = schema.select(table, f"{key} > ? AND ({condition}) ORDER BY {key} LIMIT ?")
        while rows := self.database.read(query, (after, *values, _ROWS_AT_ONCE)):
            yield rows
            if len(rows) < _ROWS_AT_ONCE:
                return
            after = rows[-1][0] - (table == "marks")

    def _last_number(self) -> int:
        query = "SELECT (SELECT max(number) FROM @decisions), (SELECT max(number) FROM @events)"
        return max(number or 0 for number in self.database.read(query)[0])

    def _find_description(self, key: int) -> str:
        rows = self.database.read(schema.select("texts", "id = ?"), (key,))
        checked = core.checked_rows("texts", rows, False, False, False)
        return str(checked[0][2]) if checked else "{}"  # which the core refuses


def _shown(moment: float) -> str:
    if not 1e8 < moment < 1e11:
        return f"time {moment:g}"
    return f"{datetime.fromtimestamp(moment, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
