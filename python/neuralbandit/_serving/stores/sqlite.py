"""SQLite, in WAL mode."""

from __future__ import annotations

import fcntl
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from neuralbandit._serving.stores import files
from neuralbandit._serving.stores.database import (
    ConflictError,
    DamagedError,
    Database,
    RefusedError,
    Step,
    StoreError,
    Values,
)

_RETRY_SECONDS = 0.0002  # SQLite's own waits grow to 100 ms, and lose every race for the lock
_MAX_VALUES = 999  # in one statement, before SQLite 3.32
_PAGE_BYTES = 1024  # a commit copies and checksums whole pages, and most rows are far smaller
_UNSPILT_PAGES = 100_000  # that a commit may keep in memory; SQLite takes a multiple of 256 for off
_LONG_LOG_BYTES = 4 << 20
_WIPE_SECONDS = 5.0


class Sqlite(Database):
    has_json_names = False
    dialect = {  # noqa: RUF012
        "$numbers": "(SELECT value FROM json_each(?))",
        "$joined": "group_concat(hex(bytes), '')",  # in older versions, a zero byte would end it
        "$listed": "group_concat",
        "$holding": "",
        "$name": "",
        "$now": "(julianday('now') * 86400)",
        "$serial": "INTEGER PRIMARY KEY",
    }

    def __init__(self, path: Path, kind: files.Kind, prefix: str = "", mode: str = "rw") -> None:
        super().__init__()
        files.refuse_inherited(path)
        self.path, self.prefix, self.label = path, prefix, str(path)
        self._kind, self._mode = kind, mode
        self._cursor: sqlite3.Cursor | None = None
        self._is_synced: bool | None = None
        self._is_in_transaction = False  # SQLite may end one itself when a statement fails
        self._is_guarded = False

    def write(self, statement: str, values: Values = ()) -> int:
        cursor = self._cursor if self._is_synced == self.sync else None
        cursor = cursor or self._connected()
        translated = self._translations.get(statement) or self.translate(statement)
        try:
            return cursor.execute(translated, values).rowcount
        except sqlite3.Error as error:
            if self._is_in_transaction:
                raise self._failure(error) from error
        with self.transaction():  # which waits, in case that was only for want of the lock
            return self.write(statement, values)

    def read(self, statement: str, values: Values = ()) -> list[Any]:
        with self.transaction(writing=False), self._reporting():
            return self._connected().execute(self.translate(statement), values).fetchall()

    def write_all(self, steps: Iterable[Step]) -> None:
        with self.transaction():
            for statement, values, n_rows in steps:
                if n_rows not in (self.write(statement, values), None):
                    raise ConflictError(f"another writer of {self.label} came first")

    def insertions(
        self, table: str, columns: tuple[str, ...], rows: Sequence[Values], conflict: str = ""
    ) -> Iterator[Step]:
        # Few statements: a thread gives up the GIL for each, perhaps while it holds the lock.
        start, most = 0, _MAX_VALUES // len(columns)
        while start < len(rows):
            count = min(most, 1 << (len(rows) - start).bit_length() - 1)
            values = list(chain.from_iterable(rows[start : start + count]))
            yield Step(insertion(table, columns, conflict, count), values, count)
            start += count

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        if self._is_in_transaction:
            yield
            return
        connection = self._connected().connection
        try:
            self._is_in_transaction = True
            if writing:
                self._wait_for("BEGIN IMMEDIATE")
                self.has_write_lock = True
            else:
                self.write("BEGIN")
                self._wait_for("PRAGMA schema_version")  # starts the read
            yield
            self.write("COMMIT")
        finally:
            self._is_in_transaction = self.has_write_lock = False
            with self._reporting():
                connection.rollback()  # does nothing after a commit

    def has_table(self, name: str) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE name = ?"
        return not files.is_new(self.path) and bool(self.read(query, (name,)))

    def create_file(self) -> None:
        """Its first commit is a small one without a WAL, after which the file is plainly ours."""
        if files.is_new(self.path):
            files.create(self.path)
            self._wait_for(f"PRAGMA application_id = {self._kind.application_id}")
        if self._wait_for("PRAGMA journal_mode = WAL") != "wal":
            raise StoreError(f"{self.path} is on a file system without WAL mode; use a local disk")
        self.close()  # the next connection finds a WAL to guard

    def _another(self) -> Sqlite:
        return Sqlite(self.path, self._kind, self.prefix, self._mode)

    def close(self) -> None:
        cursor, self._cursor, self._is_synced = self._cursor, None, None
        was_guarded, self._is_guarded = self._is_guarded, False
        with files.unguarding(self.path) if was_guarded else nullcontext():
            if cursor is not None:
                cursor.connection.close()

    def disown(self) -> None:
        """In a forked child: never touches the parent's connection."""
        import ctypes

        # Leaked on purpose. Closing it, even at exit, could fold a stale WAL into the file.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._cursor))
        self._cursor, self._is_guarded = None, False

    def has_long_log(self) -> bool:
        log = Path(f"{self.path}-wal")
        return log.exists() and log.stat().st_size > _LONG_LOG_BYTES

    def fold_log(self, *, wipe: bool = False) -> None:
        if self._is_in_transaction:
            return
        # The first pass holds up nobody. The last keeps writers out while it copies the little that
        # they have added since, so that they can start the log afresh.
        self._checkpoint("PASSIVE")
        deadline = time.monotonic() + (_WIPE_SECONDS if wipe else 0.02)
        while not self._checkpoint("TRUNCATE" if wipe else "RESTART"):
            if time.monotonic() > deadline and wipe:
                raise StoreError(
                    f"another program is reading {self.label}, so what was deleted is still in its "
                    "WAL; call again when that has finished"
                )
            if time.monotonic() > deadline:
                return
            time.sleep(_RETRY_SECONDS)

    def _checkpoint(self, mode: str) -> bool:
        """False if it was kept from finishing."""
        # Before 3.51.3, a writer that starts the log afresh as a checkpoint begins can corrupt the
        # file (sqlite.org/wal.html#walresetbug). None can while the log holds an unfolded commit,
        # so we make one, and lock out the other processes that could fold it.
        with ExitStack() as stack, self._reporting(), suppress(BlockingIOError):
            if self._kind is files.STORE:
                lock = stack.enter_context(files.lock_file(self.path))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.write(f"PRAGMA application_id = {self._kind.application_id}")
            return not self._connected().execute(f"PRAGMA wal_checkpoint({mode})").fetchall()[0][0]
        return False

    def _wait_for(self, statement: str) -> Any:
        """For one that fails only while another connection holds a lock."""
        cursor, deadline = self._cursor or self._connected(), time.monotonic() + self.timeout
        while True:
            try:
                rows = cursor.execute(statement).fetchall()
            except sqlite3.Error as error:
                if type(error) is not sqlite3.OperationalError or time.monotonic() > deadline:
                    raise self._failure(error) from error
                time.sleep(_RETRY_SECONDS)
            else:
                return rows[0][0] if rows else None

    def _connected(self) -> sqlite3.Cursor:
        try:
            if self._cursor is None:
                with self._reporting():
                    self._cursor = files.connect(self.path, f"mode={self._mode}").cursor()
                self._cursor.connection.text_factory = bytes.decode  # whose failure has a type
                self._wait_for(f"PRAGMA page_size = {_PAGE_BYTES}")
                self._wait_for("PRAGMA secure_delete = ON")
                if self._kind is files.STORE:  # halves the time for which a batch holds the lock
                    self._wait_for(f"PRAGMA cache_spill = {_UNSPILT_PAGES}")
                self._wait_for("PRAGMA wal_autocheckpoint = 0")  # fold_log() is off the hot path
                self._wait_for(f"PRAGMA journal_size_limit = {_LONG_LOG_BYTES}")
                self._wait_for("PRAGMA schema_version")  # opens the WAL
                self._is_guarded = files.guard(self.path)
            if self._is_synced != self.sync and not self._is_in_transaction:
                self._wait_for(f"PRAGMA synchronous = {'FULL' if self.sync else 'NORMAL'}")
                # On macOS, fsync() stops at the disk's cache.
                self._wait_for(f"PRAGMA fullfsync = {int(self.sync)}")
                self._is_synced = self.sync
        except BaseException:
            self.close()
            raise
        return self._cursor

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._failure(error) from error
        except UnicodeDecodeError:
            raise DamagedError(f"{self.path} is damaged: some text in it is not UTF-8") from None

    def _failure(self, error: sqlite3.Error) -> Exception:
        if type(error) is sqlite3.DatabaseError:
            return DamagedError(f"{self.path} is damaged: {error}")
        is_refused = isinstance(error, (sqlite3.DataError, sqlite3.IntegrityError))
        return (RefusedError if is_refused else StoreError)(
            f"cannot use the {self._kind.noun} {self.path}: {error}; this call recorded nothing"
        )


@cache
def insertion(table: str, columns: tuple[str, ...], conflict: str = "", n_rows: int = 1) -> str:
    rows = ", ".join([f"({', '.join('?' * len(columns))})"] * n_rows)
    return f"INSERT INTO @{table} ({', '.join(columns)}) VALUES {rows} {conflict}"
