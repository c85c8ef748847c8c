"""Many contexts, unencoded, stored by feature so that NumPy can work on them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from neuralbandit._core import core
from neuralbandit._data.encoding.contexts import Context

Kind = Literal["number", "category", "date"]

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_DATE_LEVELS = [f"{number:02}" for number in range(24)]


@dataclass(frozen=True)
class Column:
    """The values of one kind that one feature takes.

    `values` holds numbers, Unix seconds, or indices into `levels`. `rows` says, in rising order,
    which row each belongs to: a missing value skips a row and a list repeats one. None stands
    for one value a row.
    """

    key: str
    kind: Kind
    values: NDArray[Any]
    rows: NDArray[np.intp] | None = None
    levels: Sequence[str] = ()

    @classmethod
    def where(
        cls, known: NDArray[Any], key: str, kind: Kind, values: Any, levels: Sequence[str] = ()
    ) -> Column:
        """From a value for every row, of which only the `known` count."""
        rows = None if known.all() else np.flatnonzero(known)
        return cls(key, kind, values if rows is None else values[rows], rows, levels)

    def take(self, rows: NDArray[np.intp] | slice) -> Column:
        """The same feature in these rows, which may be in any order, renumbered from 0."""
        if self.rows is None:
            return replace(self, values=self.values[rows])
        if isinstance(rows, slice):
            kept = slice(*np.searchsorted(self.rows, [rows.start, rows.stop]))
            return replace(self, values=self.values[kept], rows=self.rows[kept] - rows.start)
        firsts = np.searchsorted(self.rows, rows)
        counts = np.searchsorted(self.rows, rows, "right") - firsts
        renumbered = np.repeat(np.arange(len(rows)), counts)
        return replace(self, values=self.values[ranges(firsts, counts)], rows=renumbered)

    def without_dates(self) -> Iterator[Column]:
        """Itself or, for dates, their Unix time, hour and weekday (Monday is 0), in UTC."""
        if self.kind != "date":
            yield self
            return
        yield replace(self, kind="number")
        hours, weekdays = self.values // 3600 % 24, (self.values // 86400 + 3) % 7
        for part, codes in ("hour", hours), ("weekday", weekdays):
            yield Column(
                f"{self.key}.{part}", "category", codes.astype(np.int8), self.rows, _DATE_LEVELS
            )

    def row_numbers(self) -> NDArray[np.intp]:
        return np.arange(len(self.values)) if self.rows is None else self.rows

    def commonest(self) -> list[str]:
        """The levels that occur, commonest first; ties go by name, so row order is irrelevant."""
        counts = np.bincount(self.values, minlength=len(self.levels)).tolist()
        ranked = sorted((-n, level) for n, level in zip(counts, self.levels, strict=True) if n)
        return [level for _, level in ranked]

    def python_values(self) -> list[Any]:
        values: list[Any] = self.values.tolist()
        if self.kind == "category":
            return [self.levels[code] for code in values]
        if self.kind == "date":
            return [_EPOCH + timedelta(seconds=seconds) for seconds in values]
        return values


@dataclass(frozen=True)
class Columns:
    """`n_rows` contexts. A feature with values of two kinds has two columns."""

    n_rows: int
    columns: Sequence[Column]

    @classmethod
    def from_contexts(cls, contexts: Sequence[Context]) -> Columns:
        return cls.from_core(*core.columns_of(contexts))

    @classmethod
    def from_core(cls, n_rows: int, parsed: list[Any]) -> Columns:
        columns = []
        for key, kind, values, rows, levels in sorted(parsed, key=lambda column: column[:2]):
            if not len(rows):  # the first rows, one value each
                rows = None if len(values) == n_rows else np.arange(len(values))
            columns.append(Column(key, kind, values, rows, levels))
        return cls(n_rows, columns)

    def to_contexts(self) -> list[dict[str, Any]]:
        contexts: list[dict[str, Any]] = [{} for _ in range(self.n_rows)]
        for column in self.columns:
            rows = column.row_numbers()
            holds_lists = bool((rows[1:] == rows[:-1]).any())
            for row, value in zip(rows.tolist(), column.python_values(), strict=True):
                if holds_lists:
                    contexts[row].setdefault(column.key, []).append(value)
                else:
                    contexts[row][column.key] = value
        return contexts

    def take(self, rows: NDArray[np.intp] | slice) -> Columns:
        n_rows = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        return Columns(n_rows, [column.take(rows) for column in self.columns])

    def fullest(self) -> list[Column]:
        """Those with the most values first."""
        return sorted(self.columns, key=lambda column: -len(column.values))

    def for_core(self) -> tuple[int, list[tuple[Any, ...]]]:
        """The rows' count, and each column's key, the key that gave it, values, rows and levels."""
        return self.n_rows, [
            (
                part.key,
                column.key,
                np.ascontiguousarray(part.values, float if part.kind == "number" else np.int32),
                None if part.rows is None else np.ascontiguousarray(part.rows, np.int64),
                None if part.kind == "number" else part.levels,
            )
            for column in self.columns
            for part in column.without_dates()
        ]


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.intp]:
    """The ranges of integers with these starts and lengths, end to end."""
    shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return np.asarray(np.arange(len(shifts)) + shifts, np.intp)
