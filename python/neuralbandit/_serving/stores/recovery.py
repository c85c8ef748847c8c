"""Rebuilds an agent's state: a checkpoint, then the events since, as they were recorded."""

from __future__ import annotations

import heapq
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from operator import itemgetter
from typing import Any

from neuralbandit._data.encoding import Context, load_context
from neuralbandit._serving.history import FORGOTTEN
from neuralbandit._serving.state import State
from neuralbandit._serving.stores import schema
from neuralbandit._serving.stores.checkpoints import Entry, Shelf
from neuralbandit._serving.stores.database import Database, as_json

_TIME, _ARM, _CONTEXT, _POSITION, _FLAGS, _DESCRIPTION, _OVERLAY = map(
    schema.DECISION.index, ["time", "arm", "context", "position", "flags", "description", "overlay"]
)
_MARKS = "CAST((SELECT coalesce(sum(flag), 0) FROM @marks WHERE decision = number) AS INTEGER)"
_DECISIONS = "SELECT {} FROM @decisions".format(
    ", ".join(f"flags | {_MARKS}" if name == "flags" else name for name in schema.DECISION)
)
_REWARDS = (
    f"SELECT {', '.join(schema.PROGRESS)}, decision, coalesce(given, reward), '' FROM @rewards"
)
_PARTS = f"SELECT {', '.join(schema.PROGRESS)}, decision, given, part FROM @parts"
_EVENTS = f"SELECT {', '.join(schema.EVENT)} FROM @events"


def recover(
    database: Database, entry: Entry | None = None, forgotten: tuple[float, float] = (0, 0)
) -> State | None:
    """From the latest checkpoint unless told otherwise. None if there is no agent yet."""
    with database.transaction(writing=False):
        with _naming(database, lambda: "its checkpoint"):
            shelf = Shelf(database)
            entries = shelf.entries()
            if not entries:
                used = "SELECT 1 FROM @arms UNION ALL SELECT 1 FROM @events UNION ALL SELECT 1 "
                if database.read(used + "FROM @checkpoint_policy LIMIT 1"):
                    raise ValueError("its checkpoint is missing")
                return None
            state, _ = shelf.read((entry or entries[-1]).serial).restore()
        _Replay(database, state, forgotten).run()
    return state


def description_reader(database: Database) -> Callable[[int], Context | None]:
    @lru_cache(4096)
    def features_of(key: int) -> Context | None:
        if key == 0:
            return None
        text = database.value("SELECT features FROM @descriptions WHERE id = ?", (key,))
        if text is None:
            raise ValueError(f"the description {key} is missing")
        return load_context(text)

    return features_of


class _Replay:
    def __init__(self, database: Database, state: State, forgotten: tuple[float, float]) -> None:
        self._database, self._state, self._forgotten = database, state, forgotten
        self._engine, self._features_of = state.engine, description_reader(database)
        self._page = 0  # the number of the first slot of the page that the engine last read
        self._row = ""

    def run(self) -> None:
        held, number = self._engine.held(), self._state.progress.number
        with _naming(self._database, lambda: self._row):
            missing = set(held)
            query = f"{_DECISIONS} WHERE number IN $numbers ORDER BY number"
            for row in self._database.stream(query, (as_json(held),)):
                self._row = f"row {row[0]} of decisions"
                self._engine.complete_held(*self._decision(row))
                missing.discard(row[0])
            self._row = ""
            if missing:
                raise ValueError(f"decision {min(missing)} is missing")
            for event, table, row in self._events(number, held):
                number, self._row = number + 1, ""
                if event != number:
                    raise ValueError(f"event {number} is missing")
                self._row = f"row {number} of {table}"
                self._replay(table, row)

    def _replay(self, table: str, row: Any) -> None:
        if table == "decisions":
            self._engine.replay_decision(*self._decision(row))
            return
        self._engine.advance_as_recorded(*row[1:4])
        if table == "events":
            self._state.apply(row[4], json.loads(row[5]), self._features_of(row[6]))
        else:
            self._engine.commit_reward(*row[4:])

    def _decision(self, stored: Any) -> tuple[tuple[Any, ...], Any, Any, Any]:
        row = list(stored)
        row[_ARM] = self._database.read_name(row[_ARM])
        if self._forgotten[0] <= row[_TIME] < self._forgotten[1]:
            row[_FLAGS] |= FORGOTTEN
        context, page = None, row[0] - row[_POSITION]
        if page != self._page:
            query = "SELECT context FROM @decisions WHERE number = ?"
            context = load_context(row[_CONTEXT] or self._database.value(query, (page,)))
            self._page = page
        description, overlay = map(self._features_of, (row[_DESCRIPTION], row[_OVERLAY]))
        return tuple(row), context, description, overlay

    def _events(self, after: int, held: list[int]) -> Iterator[tuple[int, str, Any]]:
        """Those that follow the checkpoint, in order, without reading any before it."""

        def rows(table: str, query: str, *values: Any) -> Iterator[tuple[int, str, Any]]:
            for row in self._database.stream(f"{query} ORDER BY number", values):
                yield row[0], table, row

        streams = [
            rows("decisions", f"{_DECISIONS} WHERE number > ?", after),
            rows("events", f"{_EVENTS} WHERE number > ?", after),
        ]
        for table, query in ("rewards", _REWARDS), ("parts", _PARTS):
            earlier = f"{query} WHERE decision IN $numbers AND number > ?"
            streams.append(rows(table, f"{query} WHERE decision > ?", after))
            streams.append(rows(table, earlier, as_json(held), after))
        return heapq.merge(*streams, key=itemgetter(0))


@contextmanager
def _naming(database: Database, row: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:200] if isinstance(error, ValueError) else ""
        is_plain = cause and not row().startswith("row ")
        problem = cause if is_plain else f"{row()} is damaged, or has been altered: {cause}"
        raise ValueError(f"cannot recover from {database.label}: {problem.rstrip(': ')}") from error
