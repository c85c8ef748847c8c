"""The journal's file: telling ours from others, keeping one writer, and reporting failures."""

from __future__ import annotations

import fcntl
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from neuralbandit._agent import schema
from neuralbandit._checks import describe
from neuralbandit._files import PathLike

PAGE_BYTES = 1024  # a commit copies and checksums whole pages, and most rows are far smaller
WAL_PAGES = 4000  # the file is synced this often, so well under 1% of calls wait for the disk
WAL_KEPT_BYTES = 8 << 20  # a checkpoint of the policy swells the WAL; it shrinks back to this
BUSY_SECONDS = 5.0

# Files that were open when this process was forked. SQLite's record of its locks on them is wrong.
_inherited: set[Path] = set()


class JournalError(OSError):
    """SQLite failed, and the transaction was not committed."""


def check_path(path: PathLike) -> Path:
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"path must be a file's path or None, but got {describe(path)}")
    if os.fspath(path) in ("", ":memory:"):
        raise ValueError(f"path {path!r} names no file; pass path=None for an agent in memory")
    resolved = Path(path).resolve()  # so that a symbolic link finds the same lock
    if not resolved.parent.is_dir():
        raise FileNotFoundError(f"cannot open {path}: there is no folder {resolved.parent}")
    if resolved.exists() and not resolved.is_file():
        raise ValueError(f"cannot open {path}: it is not a regular file")
    return resolved


def is_new(path: Path) -> bool:
    return not path.exists() or path.stat().st_size == 0


@contextmanager
def reader(path: Path) -> Iterator[sqlite3.Connection]:
    """A second connection, which sees one moment and does not hold up the writer."""
    with _reporting(path), closing(_connect(path, "mode=ro")) as connection:
        connection.execute("BEGIN")
        yield connection


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path in _inherited:
            raise RuntimeError(
                f"this process was forked while its parent had {path} open, so it cannot open it; "
                "create the agent after the fork"
            )
        if not is_new(path):
            _check_is_ours(path)
        # A file of its own: closing any descriptor of the journal would release SQLite's locks.
        self._lock_file = Path(f"{path}-lock").open("ab")  # noqa: SIM115
        try:
            self._lock()
            with _reporting(path):
                self._connection = _open_for_writing(path)
        except BaseException:
            self._lock_file.close()
            raise
        self._cursor = self._connection.cursor()

    def write(self, statement: str, values: Sequence[Any] = ()) -> None:
        """Outside a transaction, it commits by itself."""
        try:
            self._cursor.execute(statement, values)
        except sqlite3.Error as error:
            raise _failure(self.path, error) from error

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[sqlite3.Connection]:
        connection = self._connection
        with _reporting(self.path):
            try:
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection
                connection.commit()
            finally:
                connection.rollback()  # does nothing after a commit

    def set_sync(self, sync: bool) -> None:
        self.write(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
        self.write(f"PRAGMA fullfsync = {int(sync)}")  # on macOS, fsync() stops at the disk's cache

    def close(self) -> None:
        self._connection.close()
        fcntl.flock(self._lock_file, fcntl.LOCK_UN)  # a child just forked may still share it
        self._lock_file.close()

    def disown(self) -> None:
        """In a forked child: lets go of the parent's lock, and never touches its connection."""
        import ctypes

        _inherited.add(self.path)
        self._lock_file.close()
        # Leaked on purpose. Closing it, even at exit, could fold a stale WAL into the file.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._connection))

    def _lock(self) -> None:
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RuntimeError(
                f"{self.path} is already in use by another agent, in this process or another; a "
                "journal has one writer, so close that agent first, or share it between threads"
            ) from None


def _connect(path: Path, options: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?{options}",
        uri=True,
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )


def _check_is_ours(path: Path) -> None:
    """Reads the header without locking, recovering or creating anything."""
    with _reporting(path), closing(_connect(path, "mode=ro&immutable=1")) as connection:
        try:
            # Accepts a file that is shorter than its header says: the rest may be in the WAL.
            connection.execute("PRAGMA writable_schema = ON")
            (application,) = connection.execute("PRAGMA application_id").fetchone()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            application = None
        if application != schema.APPLICATION_ID:
            raise ValueError(f"{path} is not an agent's journal; it has been left as it was")
        _check_version(path, connection)


def _check_version(path: Path, connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > schema.VERSION:
        raise ValueError(
            f"{path} is a journal of version {version}, but this release reads version "
            f"{schema.VERSION}; upgrade neuralbandit"
        )
    return version


def _open_for_writing(path: Path) -> sqlite3.Connection:
    connection = _connect(path, "mode=rwc")
    try:
        connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        if _check_version(path, connection) == 0:
            connection.executescript(schema.SCHEMA)  # before WAL, to get our mark into the header
        if connection.execute("PRAGMA journal_mode = WAL").fetchone() != ("wal",):
            raise JournalError(f"{path} is on a file system without WAL mode; use a local disk")
        connection.execute(f"PRAGMA wal_autocheckpoint = {WAL_PAGES}")
        connection.execute(f"PRAGMA journal_size_limit = {WAL_KEPT_BYTES}")
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _failure(path, error) from error


def _failure(path: Path, error: sqlite3.Error) -> JournalError:
    return JournalError(f"cannot use the journal {path}: {error}; this call recorded nothing")
