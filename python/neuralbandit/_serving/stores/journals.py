"""A journal's file: its one writer, its creation, and its checks on opening."""

import fcntl
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from neuralbandit._base.files import PathLike
from neuralbandit._serving.state import State
from neuralbandit._serving.stores import files, migration, schema
from neuralbandit._serving.stores.database import DamagedError, StoreError
from neuralbandit._serving.stores.sqlite import Sqlite
from neuralbandit._serving.stores.tables import Tables

_CHECKED_BYTES = 200 << 20  # SQLite checks a file of this size in about a second


class Journal:
    def __init__(self, path: PathLike, make_state: Callable[[], State] | None = None) -> None:
        self.path = files.check_path(path, files.JOURNAL)
        self._database = Sqlite(self.path, files.JOURNAL)
        self.store = Tables(self._database)
        if make_state is None and files.is_new(self.path):
            raise FileNotFoundError(f"there is no journal {path}")
        self._make_state = make_state
        # First, so that bad arguments leave no file.
        self._fresh = make_state() if make_state and files.is_new(self.path) else None
        # A file of its own: closing any descriptor of the journal would release SQLite's locks.
        self._lock = files.lock_file(self.path)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise RuntimeError(
                f"{self.path} is already in use by another agent, in this process or another; a "
                "journal has one writer, so close that agent first, or use storage= in place of "
                "path="
            ) from None

    def open(self, check: Callable[[State], Any]) -> tuple[State, bool]:
        """The state, and whether it is new. One that `check` refuses stays as it was."""
        database = self._database
        database.create_file()
        version = database.value("PRAGMA user_version")
        schema.check_version(database.label, version)
        with database.transaction():
            is_new = version == 0 and not database.has_table("decisions")
            if is_new and self._make_state:
                state = self._fresh or self._make_state()
                schema.create(database)
                self.store.append(state)
                self.store.save(self.store.capture(state))
            else:
                if version < schema.VERSION:
                    migration.migrate(self.store, version)
                self._check_file()
                check(state := self.store.recover())
            if version < schema.VERSION:
                database.write(f"PRAGMA user_version = {schema.VERSION}")
        if version < schema.VERSION:
            files.make_private(self.path)
        return state, is_new

    def close(self) -> None:
        self.store.close()
        if not self._lock.closed:
            fcntl.flock(self._lock, fcntl.LOCK_UN)  # a child just forked may still share it
            self._lock.close()

    def disown(self, *siblings: Any) -> None:
        """In a forked child."""
        self._lock.close()
        files.note_inherited(self.path)
        for database in self._database, *(store.database for store in siblings):
            database.disown()

    def _check_file(self) -> None:
        """Checksums cover the rows that are read. This covers what would hide or misname one."""
        database, problem = self._database, "ok"
        try:
            if self.path.stat().st_size <= _CHECKED_BYTES:
                problem = database.value("PRAGMA quick_check(1)")
            written = {sql for (sql,) in database.read("SELECT sql FROM sqlite_master")}
            if database.translate(schema.OUTCOMES) not in written:
                problem = "the view `outcomes` has been altered"
            for table, columns in schema.TABLES.items():
                if table in ("decisions", "events"):  # an earlier version's have grown by ALTER
                    database.read(schema.select(table, "0"))
                elif database.translate(f"CREATE TABLE @{table} ({columns})") not in written:
                    problem = f"the table `{table}` has been altered"
        except (StoreError, UnicodeError) as error:
            problem = str(error.__cause__ or error)
        if problem != "ok":
            raise DamagedError(f"{self.path} is damaged: {' '.join(str(problem).split())[:200]}")


@contextmanager
def upgraded_copy(database: Sqlite, version: int) -> Iterator[Tables]:
    """For reading a file of an earlier version, which is left as it is."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Sqlite(Path(folder, "copy.db"), files.JOURNAL, database.prefix)
        with closing(files.connect(database.path, "mode=ro")) as source:
            source.execute("PRAGMA busy_timeout = 5000")
            with closing(sqlite3.connect(copy.path)) as target:
                source.backup(target)
        with closing(Tables(copy)) as store:
            with copy.transaction():
                migration.migrate(store, version)
            yield store
