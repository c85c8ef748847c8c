"""What an agent needs of a database. SQLite and PostgreSQL each have a subclass.

One object is one connection, for one thread at a time, and is opened on first use. A statement
outside a transaction commits by itself. Any failure is a StoreError, after which nothing of the
statement or transaction has been committed, unless the connection was lost as it committed.

In a statement, `@` stands before a table's name and `?` for a value. `$numbers` and `$texts` stand
for the members of a JSON list, passed as one value. `$holding` locks the rows that are read.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from neuralbandit._data.encoding.names import Name

Values = Sequence[Any]

TIMEOUT_SECONDS = 5.0  # for a lock, or for an answer


class StoreError(OSError):
    """The database failed, or did not answer in time."""


class Database(ABC):
    label: str  # for messages; it holds no password
    prefix: str  # of the agent's tables
    dialect: dict[str, str]  # the words that differ from SQLite's

    def __init__(self) -> None:
        self._translations: dict[str, str] = {}

    def translate(self, statement: str) -> str:
        if statement not in self._translations:
            translated = statement
            for word, ours in self.dialect.items():
                translated = translated.replace(word, ours)
            self._translations[statement] = translated.replace("@", self.prefix)
        return self._translations[statement]

    @abstractmethod
    def write(self, statement: str, values: Values = ()) -> int:
        """Returns how many rows it changed."""

    @abstractmethod
    def read(self, statement: str, values: Values = ()) -> list[Any]: ...

    @abstractmethod
    def stream(self, statement: str, values: Values = ()) -> Iterator[Any]:
        """For many rows. Only within a transaction."""

    @abstractmethod
    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Values], conflict: str = ""
    ) -> None:
        """`conflict` is an ON CONFLICT clause."""

    @abstractmethod
    def insert_if_changed(self, change: str, values: Values, into: str, value: str) -> bool:
        """As one step: makes a change and, if that touched anything, inserts a value."""

    @abstractmethod
    def transaction(self, *, writing: bool = True) -> AbstractContextManager[None]:
        """One within another is part of it. One that only reads sees one moment."""

    @abstractmethod
    def set_sync(self, sync: bool) -> None:
        """Whether a commit waits for the disk."""

    @abstractmethod
    def sibling(self, *, is_patient: bool = True) -> Database:
        """Another connection to the same tables. A patient one may run long statements."""

    @abstractmethod
    def close(self) -> None:
        """The next use connects again."""

    def interrupt(self) -> None:  # noqa: B027
        """From another thread: fails a statement that waits for a server."""

    def fold_log(self, *, wipe: bool = False) -> None:  # noqa: B027
        """Moves the write-ahead log into the file, where the database leaves that to us."""

    def stored_name(self, name: Name) -> Any:
        return name

    def read_name(self, stored: Any) -> Name:
        name: Name = stored
        return name

    def value(self, statement: str, values: Values = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.read(statement, values)
        return rows[0][0] if rows else None


as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
