"""What the stores need of a database. SQLite and PostgreSQL each have a subclass.

One object is one connection, for one thread at a time, and is opened on first use. A statement
outside a transaction commits by itself. After a failure nothing of the statement or transaction has
been committed, unless the connection was lost as it committed.

In a statement, `@` stands before a table's name and `?` for a value. `IN $numbers` takes a list of
integers, passed as one value. `$holding` locks the rows that are read.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

Values = Sequence[Any]

PATIENT_SECONDS = 600.0  # for work in the background, which may read a whole table


class StoreError(OSError):
    """The database failed, or did not answer in time."""


class RefusedError(StoreError):
    """The database will never take these values."""


class ConflictError(StoreError):
    """Another writer changed the rows first."""


class DeposedError(StoreError):
    """This worker is no longer the learner."""


class DamagedError(ValueError):
    """What is stored is not what was written."""


class Step(NamedTuple):
    statement: str
    values: Values
    n_rows: int | None = None  # that it must change, or else there is a conflict


class Database(ABC):
    label: str  # for messages; it holds no password
    prefix: str  # of the agent's tables
    dialect: dict[str, str]
    has_json_names: bool  # since a column of text cannot tell 7 from "7", or hold a NUL
    has_write_lock = False  # which keeps out every other writer, however long it takes

    def __init__(self) -> None:
        self.timeout = 5.0  # for a lock, or for an answer
        self.sync = True  # whether a commit waits for the disk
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
    def write_all(self, steps: Iterable[Step]) -> None:
        """All or none, in one round trip."""

    @abstractmethod
    def insertions(
        self, table: str, columns: tuple[str, ...], rows: Sequence[Values], conflict: str = ""
    ) -> Iterator[Step]:
        """Each with its count of rows. `conflict` is an ON CONFLICT clause."""

    @abstractmethod
    def transaction(self, *, writing: bool = True) -> AbstractContextManager[None]:
        """One within another is part of it. One that only reads sees one moment."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def _another(self) -> Database: ...

    @abstractmethod
    def close(self) -> None:
        """The next use connects again."""

    def sibling(self, timeout: float = PATIENT_SECONDS) -> Database:
        """Another connection to the same tables."""
        other = self._another()
        other.timeout, other.sync = timeout, self.sync
        return other

    def lock(self, table: str = "", seconds: float = PATIENT_SECONDS) -> None:  # noqa: B027
        """Keeps out a table's other writers, or else those who would create or upgrade an agent.

        For the rest of a transaction, which may pause for so long. SQLite's has the whole file.
        """

    def fold_log(self, *, wipe: bool = False) -> None:  # noqa: B027
        """Moves the write-ahead log into the file, where the database leaves that to us."""

    def check_encoding(self) -> None:  # noqa: B027
        """Refuses a database that cannot hold all text."""

    def has_long_log(self) -> bool:
        return False

    def insert(
        self, table: str, columns: tuple[str, ...], rows: Sequence[Values], conflict: str = ""
    ) -> None:
        steps = self.insertions(table, columns, rows, conflict)
        self.write_all(Step(statement, values) for statement, values, _ in steps)

    def value(self, statement: str, values: Values = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.read(statement, values)
        return rows[0][0] if rows else None


as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
