"""Copies a journal into a shared store, with its history, its checkpoints and its pending ids."""

from __future__ import annotations

from contextlib import ExitStack, closing
from itertools import islice

from neuralbandit._base.files import PathLike
from neuralbandit._serving.cluster import inbox, snapshots, stores
from neuralbandit._serving.state import State
from neuralbandit._serving.stores import recovery, schema, sqlite
from neuralbandit._serving.stores.checkpoints import Shelf
from neuralbandit._serving.stores.database import Database, as_json
from neuralbandit._serving.stores.images import Capture

_ROWS_AT_ONCE = 1000


def move(journal: PathLike, url: str, name: str = "default") -> int:
    """Returns how many decisions are pending. The journal is left as it was."""
    path = sqlite.check_path(journal, sqlite.JOURNAL)
    if sqlite.is_new(path):
        raise FileNotFoundError(f"there is no journal {journal}")
    with ExitStack() as stack:
        target = stack.enter_context(closing(stores.connect(url, name).sibling()))
        stack.callback(sqlite.WriterLock(path).release)
        source = stack.enter_context(closing(sqlite.Sqlite(path, sqlite.JOURNAL)))
        source.write("BEGIN IMMEDIATE")  # never committed
        if source.version() == 1:
            schema.migrate_version_1(source)
        state = recovery.recover(source)
        if state is None:
            raise ValueError(f"{journal} holds no agent")
        target.set_sync(True)
        if stores.holds_agent(target) or not stores.create(
            target, name, lambda: _copy(source, target, state)
        ):
            raise ValueError(f"{target.label} already holds an agent named {name!r:.80}")
    return state.stats().pending


def _copy(source: Database, target: Database, state: State) -> None:
    target.write("DELETE FROM @pruned")
    for table in schema.TABLES:
        columns = [row[1] for row in source.read(f"PRAGMA table_info({table})")]
        are_names = [column in ("arm", "name") for column in columns]
        rows = source.stream(f"SELECT * FROM {table} ORDER BY rowid")
        while batch := list(islice(rows, 1 if table == "checkpoint_policy" else _ROWS_AT_ONCE)):
            stored = [
                [
                    target.stored_name(value) if is_name else value
                    for value, is_name in zip(row, are_names, strict=True)
                ]
                for row in batch
            ]
            target.insert(table, columns, stored)
    shelf = Shelf(target)
    shelf.put(Capture(state).image(), {entry for entry in shelf.entries() if entry.is_kept})
    snapshots.publish(target, state)
    query = "SELECT decision, part FROM parts WHERE decision IN $numbers"
    inbox.start(target, state, source.read(query, (as_json(state.engine.held()),)))
