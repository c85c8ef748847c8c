"""SQLite: connections, telling our files from others, and a journal's one writer."""

from __future__ import annotations

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from neuralbandit._base.checks import describe
from neuralbandit._base.files import PathLike
from neuralbandit._serving.stores import schema
from neuralbandit._serving.stores.database import TIMEOUT_SECONDS, Database, StoreError, Values

_RETRY_SECONDS = 0.0002  # SQLite's own waits grow to 100 ms, and lose every race for the lock
_ROWS_AT_ONCE = 256
_LOG_KEPT_BYTES = 32 << 20  # a checkpoint of the policy swells the WAL; it shrinks back to this

# Files that were open when this process was forked. SQLite's record of its locks on them is wrong.
_inherited: set[Path] = set()


class FileKind(NamedTuple):
    application_id: int
    noun: str
    page_bytes: int  # a commit copies and checksums whole pages, and most rows are far smaller


JOURNAL = FileKind(0x4E42414E, "journal", 1024)  # "NBAN"
STORE = FileKind(0x4E425354, "store", 4096)  # "NBST"


class Sqlite(Database):
    dialect = {  # noqa: RUF012
        "$numbers": "(SELECT value FROM json_each(?))",
        "$texts": "(SELECT value FROM json_each(?))",
        "$greatest": "max",
        "$joined": "group_concat",
        "$holding": "",
        "$name": "",
        "$key": "TEXT PRIMARY KEY",
        "$now": "(julianday('now') * 86400)",
        "$bulk": "BLOB",
        "$serial": "INTEGER PRIMARY KEY",
        "$arms_index": "UNIQUE INDEX @arms_in_service ON @arms (name)",
    }

    def __init__(self, path: Path, kind: FileKind, prefix: str = "", mode: str = "rwc") -> None:
        super().__init__()
        if path in _inherited:
            raise RuntimeError(
                f"this process was forked while its parent had {path} open, so it cannot open it; "
                "create the agent after the fork"
            )
        self.path, self.prefix, self.label = path, prefix, str(path)
        self._kind, self._mode, self._sync = kind, mode, False
        self._cursor: sqlite3.Cursor | None = None

    def write(self, statement: str, values: Values = ()) -> int:
        cursor, deadline = self._cursor or self._connected(), None
        translated = self._translations.get(statement) or self.translate(statement)
        while True:
            try:
                return cursor.execute(translated, values).rowcount
            except sqlite3.Error as error:
                deadline = deadline or time.monotonic() + TIMEOUT_SECONDS
                if str(error) != "database is locked" or time.monotonic() > deadline:
                    raise self._failure(error) from error
            time.sleep(_RETRY_SECONDS)

    def read(self, statement: str, values: Values = ()) -> list[Any]:
        self.write(statement, values)
        with self._reporting():
            return self._connected().fetchall()

    def stream(self, statement: str, values: Values = ()) -> Iterator[Any]:
        with self._reporting():
            rows = self._connected().connection.execute(self.translate(statement), values)
            while batch := rows.fetchmany(1000):
                yield from batch

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Values], conflict: str = ""
    ) -> None:
        # Few statements: a thread gives up the GIL for each, perhaps while it holds the lock.
        start = 0
        with self.transaction():
            while start < len(rows):
                count = min(_ROWS_AT_ONCE, 1 << (len(rows) - start).bit_length() - 1)
                values = list(chain.from_iterable(rows[start : start + count]))
                self.write(insertion(table, tuple(columns), count, conflict), values)
                start += count

    def insert_if_changed(self, change: str, values: Values, into: str, value: str) -> bool:
        with self.transaction():
            has_changed = self.write(change, values) > 0
            if has_changed:
                self.write(f"INSERT INTO {into} VALUES (?)", (value,))
        return has_changed

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        connection = self._connected().connection
        if connection.in_transaction:
            yield
            return
        try:
            self.write("BEGIN IMMEDIATE" if writing else "BEGIN")
            if not writing:
                self.read("PRAGMA schema_version")  # starts the read, and waits if it must
            yield
            self.write("COMMIT")
        finally:
            with self._reporting():
                connection.rollback()  # does nothing after a commit

    def set_sync(self, sync: bool) -> None:
        self._sync = sync
        if self._cursor is None:
            return
        self.write(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
        self.write(f"PRAGMA fullfsync = {int(sync)}")  # on macOS, fsync() stops at the disk's cache

    def sibling(self, *, is_patient: bool = True) -> Sqlite:
        other = Sqlite(self.path, self._kind, self.prefix, self._mode)
        other._sync = self._sync
        return other

    def close(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None:
            cursor.connection.close()

    def disown(self) -> None:
        """In a forked child: never touches the parent's connection."""
        import ctypes

        _inherited.add(self.path)
        # Leaked on purpose. Closing it, even at exit, could fold a stale WAL into the file.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._cursor))

    def fold_log(self, *, wipe: bool = False) -> None:
        if self._connected().connection.in_transaction:
            return
        # The first pass holds up nobody. The last keeps writers out while it copies the little
        # that they have added since, so that they can start the log afresh.
        self.read("PRAGMA wal_checkpoint(PASSIVE)")
        deadline = time.monotonic() + (TIMEOUT_SECONDS if wipe else 0.01)
        while self.value(f"PRAGMA wal_checkpoint({'TRUNCATE' if wipe else 'RESTART'})"):
            if time.monotonic() > deadline:
                if not wipe:
                    return
                raise StoreError(
                    f"another program is reading {self.label}, so what was deleted is still in "
                    "its WAL; call again when that has finished"
                )
            time.sleep(_RETRY_SECONDS)

    def version(self) -> int:
        """0 for a new file."""
        version: int = self.value("PRAGMA user_version")
        _check_version(self.path, self._kind, version)
        return version

    def stamp(self) -> None:
        self.write(f"PRAGMA application_id = {self._kind.application_id}")
        self.write(f"PRAGMA user_version = {schema.VERSION}")

    def use_wal(self) -> None:
        """Only after the first commit, which puts our mark into the file itself."""
        if self.value("PRAGMA journal_mode = WAL") != "wal":
            raise StoreError(f"{self.path} is on a file system without WAL mode; use a local disk")

    def _connected(self) -> sqlite3.Cursor:
        if self._cursor is None:
            with self._reporting():
                self._cursor = _connect(self.path, f"mode={self._mode}").cursor()
            try:
                self.write(f"PRAGMA page_size = {self._kind.page_bytes}")
                self.read("PRAGMA secure_delete = ON")
                self.read("PRAGMA wal_autocheckpoint = 0")  # fold_log() does it, off the hot path
                self.read(f"PRAGMA journal_size_limit = {_LOG_KEPT_BYTES}")
                self.set_sync(self._sync)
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

    def _failure(self, error: sqlite3.Error) -> StoreError:
        return StoreError(
            f"cannot use the {self._kind.noun} {self.path}: {error}; this call recorded nothing"
        )


class WriterLock:
    """A file of its own: closing any descriptor of the journal would release SQLite's locks."""

    def __init__(self, path: Path) -> None:
        self.file = Path(f"{path}-lock").open("ab")  # noqa: SIM115
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.file.close()
            raise RuntimeError(
                f"{path} is already in use by another agent, in this process or another; a "
                "journal has one writer, so close that agent first, or use storage= in place of "
                "path="
            ) from None

    def release(self) -> None:
        fcntl.flock(self.file, fcntl.LOCK_UN)  # a child just forked may still share it
        self.file.close()


@cache
def insertion(table: str, columns: tuple[str, ...], n_rows: int = 1, conflict: str = "") -> str:
    rows = ", ".join([f"({', '.join('?' * len(columns))})"] * n_rows)
    return f"INSERT INTO @{table} ({', '.join(columns)}) VALUES {rows} {conflict}"


def check_path(path: PathLike, kind: FileKind) -> Path:
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"path must be a file's path or None, but got {describe(path)}")
    if os.fspath(path) in ("", ":memory:"):
        raise ValueError(f"path {path!r} names no file; pass path=None for an agent in memory")
    if "://" in os.fspath(path):
        raise ValueError("path must be a file's path; pass a URL as storage=")
    resolved = Path(path).resolve()  # so that a symbolic link finds the same lock
    if not resolved.parent.is_dir():
        raise FileNotFoundError(f"cannot open {path}: there is no folder {resolved.parent}")
    if resolved.exists() and not resolved.is_file():
        raise ValueError(f"cannot open {path}: it is not a regular file")
    if not is_new(resolved) and resolved not in _inherited:
        _check_is_ours(resolved, kind)
    return resolved


def is_new(path: Path) -> bool:
    return not path.exists() or path.stat().st_size == 0


def read_journal(path: Path) -> Sqlite:
    """A connection that cannot write, and that may be used beside a running agent."""
    if is_new(resolved := check_path(path, JOURNAL)):
        raise FileNotFoundError(f"there is no journal {path}")
    database = Sqlite(resolved, JOURNAL, mode="ro")
    if database.version() < schema.VERSION:
        database.close()
        raise ValueError(f"{path} is of an older version; open it once with nb.Agent(path=...)")
    return database


def _connect(path: Path, options: str) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?{options}"
    return sqlite3.connect(uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False)


def _check_is_ours(path: Path, kind: FileKind) -> None:
    """Reads the header without locking, recovering or creating anything."""
    application = version = 0
    try:
        with closing(_connect(path, "mode=ro&immutable=1")) as connection:
            # Accepts a file that is shorter than its header says: the rest may be in the WAL.
            connection.execute("PRAGMA writable_schema = ON")
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
    except sqlite3.OperationalError as error:
        raise StoreError(f"cannot use the {kind.noun} {path}: {error}") from error
    except sqlite3.DatabaseError:
        pass
    if application != kind.application_id:
        advice = {
            JOURNAL.application_id: "it is a journal: pass path=, or run `neuralbandit move`; ",
            STORE.application_id: "it is a shared store: pass storage=; ",
        }.get(application, "")
        raise ValueError(
            f"{path} is not an agent's {kind.noun}; {advice}it has been left as it was"
        )
    _check_version(path, kind, version)


def _check_version(path: Path, kind: FileKind, version: int) -> None:
    if version > schema.VERSION:
        raise ValueError(
            f"{path} is a {kind.noun} of version {version}, but this release reads version "
            f"{schema.VERSION}; upgrade neuralbandit"
        )
