"""An open table: its columns by name, as features or as names of arms, and how it was read."""

from __future__ import annotations

import json
import os
import re
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.messages import counted, listed
from neuralbandit._data.encoding import MAX_MAGNITUDE, Column, Columns
from neuralbandit._data.tables import sources
from neuralbandit._data.tables.cells import Cells
from neuralbandit._data.tables.layout import Layout
from neuralbandit._data.tables.options import (
    ReadOptions,
    Reference,
    checked,
    find_column,
    option,
    reworded,
)
from neuralbandit._data.tables.spellings import (
    CODE,
    NUMBER_PREFIX,
    NUMBER_WITH_UNIT,
    PLAIN_NUMBER,
    THOUSANDS,
)

MIN_ID_ROWS = 20  # in fewer rows, a real feature may well never repeat
MAX_TYPED_LEVELS = 1000  # beyond this a machine wrote them, and near-duplicates are no typos
RECENT = (10957, 29220)  # the years 2000 to 2049, in days since 1970
SERIAL = "a spreadsheet's serial dates"
TIME_UNITS = {  # how many make a day, and the count on 1 January 1970
    SERIAL: (1, 25569),
    "Unix milliseconds": (86400e3, 0),
    "Unix microseconds": (86400e6, 0),
    "Unix nanoseconds": (86400e9, 0),
}
_ID_NAME = re.compile(r"(?i:(.*[-_ .])?(id|index|key)|unnamed: \d+)|.*[a-z]I[dD]")
_LIKE_NUMBER = re.compile(f"({NUMBER_PREFIX})?{NUMBER_WITH_UNIT}")
_VECTOR = re.compile(r"\[([-+.,\deE\s]|nan|inf|null|none)*\]", re.IGNORECASE)
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\["\\/bfnrt]|\\u[\da-f]{4})*\"""")
_TAGS = re.compile(rf"\[(({_QUOTED.pattern})[,\s]*)*\]|\[[-\d,\s]*\]")  # as JSON, Python or NumPy


class EmptyTableError(ValueError):
    """It has a header, but no rows."""


@contextmanager
def open_table(
    source: Any, options: dict[str, Any], wanted: Sequence[Reference]
) -> Iterator[Table]:
    """Whatever is wrong with the table, here or in the caller's block, is reported by file name."""
    read_options = checked(options)
    prefix = f"{os.fspath(source)}: " if isinstance(source, (str, os.PathLike)) else ""
    with (
        tempfile.TemporaryDirectory(prefix="neuralbandit-") as scratch,
        closing(sources.connect(Path(scratch))) as database,
    ):
        import duckdb

        try:
            layout = sources.load(database, source, Path(scratch), read_options, wanted)
            yield Table(database, layout, read_options)
        except duckdb.OutOfMemoryException as error:
            raise MemoryError(f"{prefix}the table does not fit in memory") from error
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise ValueError(f"{prefix}the table cannot be read: {reason}") from error
        except RuntimeError as error:
            if str(error) != "Query interrupted":  # how DuckDB reports Ctrl-C
                raise
            raise KeyboardInterrupt from None
        except ValueError as error:
            raise reworded(error, prefix) from None


class Table:
    """`notes` lists all that was left out, which the caller must pass on to the user."""

    def __init__(self, database: Any, layout: Layout, options: ReadOptions) -> None:
        self.names = [name.strip() or f"column{at}" for at, name in enumerate(layout.names)]
        self.notes = layout.notes
        self._layout, self._options = layout, options
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"more than one column is called {listed(repeated)}; rename them")
        self._categorical = {self.find(column) for column in options["categorical"]}
        self._ignored = {self.find(column) for column in options["ignore"]}
        self._kinds: Counter[str] = Counter()
        self.cells = Cells(database, self.names, options)
        if layout.separator:  # in a frame, a row of missing values is still a row
            self.cells.drop_copies([""] * len(self.names))
            if any(layout.names) and (copies := self.cells.drop_copies(layout.names)):
                self.notes.append(f"left out {counted(copies, 'row')} with the header's cells")
        if not self.cells.count():
            raise EmptyTableError("the table has no rows")
        if self.cells.count() > 2 and self.cells.ends_in_totals():
            self.notes.append("left out the last row, which holds totals")
            self.cells.drop_rows(np.array([-1]))
        self._kind_of = [
            "ignored" if at in self._ignored else self.cells.kind(at)
            for at in range(len(self.names))
        ]
        numeric = [at for at, kind in enumerate(self._kind_of) if kind == "number"]
        self.cells.settle_decimal(numeric, layout.has_decimal_points)

    def find(self, column: Reference) -> int:
        return find_column(self.names, column)

    def kind(self, at: int) -> str:
        """As `Cells.kind`, or what the user has made it: "ignored" or "literal"."""
        return "literal" if at in self._categorical - self._ignored else self._kind_of[at]

    def head(self, at: int) -> list[str]:
        """The first cells of a column, if nobody has said what its text means."""
        return self.cells.head(at) if self.kind(at) in ("category", "dict") else []

    def holds_vectors(self, at: int) -> bool:
        # Lists of whole numbers are more often ids, and stay categories.
        head = self.head(at)
        has_numbers = all(map(_VECTOR.fullmatch, head)) and any("." in cell for cell in head)
        return has_numbers or self.kind(at) == "vector"

    def holds_tags(self, at: int) -> bool:
        head = self.head(at)
        return self.kind(at) == "list" or (bool(head) and all(map(_TAGS.fullmatch, head)))

    def numbers(self, at: int) -> NDArray[np.float64]:
        """A column as numbers or Unix seconds, with NaN where it is missing."""
        if self._kind_of[at] == "date":
            return self.cells.dates(at)
        words = self._kind_of[at] in ("truth", "category")
        return self.cells.numbers(at, words=words, point_is_usual=self._layout.separator != ";")

    def rewards(self, at: int) -> NDArray[np.float64]:
        if self._kind_of[at] == "date":
            raise ValueError(f"column {self.names[at]!r} must hold rewards, but holds dates")
        values = self.numbers(at)
        self.require(np.isfinite(values), values, at, "a reward (0 for no click)")
        return values

    def times(self, at: int) -> NDArray[np.float64]:
        """Unix seconds. Numbers that are recent dates in another unit are converted."""
        values = self.numbers(at)
        for unit, (per_day, in_1970) in TIME_UNITS.items():
            if self._could_count(at, values, unit):
                keep = f"if they are seconds, pass {option('date_format', '%s')}"
                self.notes.append(f"read column {self.names[at]!r} as {unit}; {keep}")
                return np.round((values - in_1970) * (86400 / per_day), 3)  # or 8:00 is 7:59:59.99
        if "date_format" not in self._options and (values // 1e6 == 20).all():
            self.notes.append(f"read {self.names[at]!r} as seconds; write dates as 2024-03-01")
        return values

    def find_times(self, features: Columns) -> tuple[NDArray[np.float64] | None, Columns]:
        """The times that the rows are sorted by, where that matters, and the features to keep.

        Newest first, the past would be taught last. And a policy extrapolates from a rising number.
        """
        for column in features.columns:
            if column.rows is not None or column.key not in self.names or column.kind == "category":
                continue
            days, steps = column.values[0] / 86400 / 1000.0 ** np.arange(4), np.diff(column.values)
            is_unix = column.kind == "number" and ((RECENT[0] <= days) & (days < RECENT[1])).any()
            is_sorted = (steps <= 0).all() or (is_unix and (steps >= 0).all())
            if (is_unix or column.kind == "date") and is_sorted and steps.any():
                self.notes.append(
                    f"took {column.key!r}, which the rows are sorted by, for their times; pass "
                    f"{option('time', column.key)} to confirm, or else features= (--features)"
                )
                self._kinds["number"] -= int(is_unix)
                kept = [one for one in features.columns if one is not column or not is_unix]
                return self.times(self.find(column.key)), Columns(features.n_rows, kept)
        return None, features

    def _could_count(self, at: int, values: NDArray[Any], unit: str) -> bool:
        if self._kind_of[at] != "number" or self._options.get("date_format") == "%s":
            return False
        low, high = (day * TIME_UNITS[unit][0] + TIME_UNITS[unit][1] for day in RECENT)
        return bool(low <= np.nanmin(values) and np.nanmax(values) < high)

    def arm_names(self, at: int) -> tuple[list[Any], NDArray[Any]]:
        """A column's sorted values, as integers if all are whole, and each row's code or -1."""
        literal = at in self._categorical
        levels, codes = self.categories(at)
        if literal or (self.cells.is_text(at) and not self._layout.separator):
            return levels, codes
        if self.cells.is_text(at) and any(map(self._is_grouped, levels)):
            return levels, codes
        if all(re.fullmatch(r"-?(0|[1-9]\d*)([.,]0+)?", level) for level in levels):
            values: list[Any] = [int(re.split("[.,]", level)[0]) for level in levels]
        elif all(map(PLAIN_NUMBER.fullmatch, levels)) and any("." in level for level in levels):
            values = [float(level) for level in levels]
            counts = Counter(values)
            if twins := [one for one in levels if float(one) % 1 and counts[float(one)] > 1]:
                raise ValueError(
                    f"column {self.names[at]!r} has {listed(twins)}, which may be one number or "
                    f"two names; write them alike, or pass {option('categorical', self.names[at])}"
                )
        elif {level.lower() for level in levels} <= {"true", "false"}:
            values = [level.lower() == "true" for level in levels]
        else:
            return levels, codes
        code_of = {value: code for code, value in enumerate(sorted(set(values)))}
        return list(code_of), np.array([*(code_of[value] for value in values), -1])[codes]

    def _is_grouped(self, cell: str) -> bool:
        """Whether it is like 1,000 with a mark that is not this table's decimal mark."""
        decimal = self.cells.decimal or ("," if self._layout.separator == ";" else ".")
        return ("." if decimal == "," else ",") in cell and bool(THOUSANDS.fullmatch(cell))

    def features(self, chosen: Sequence[Reference] | None, taken: Sequence[int]) -> Columns:
        """The chosen columns or, by default, all that are not taken, ignored or ids.

        After the others come each vector's elements, under keys such as "v[0]".
        """
        if chosen is None:
            positions = sorted(set(range(len(self.names))) - {*taken, *self._ignored})
        else:
            positions = list(dict.fromkeys(map(self.find, chosen)))
            if leaks := [self.names[at] for at in positions if at in taken]:
                raise ValueError(f"{listed(leaks)} is an outcome, so it cannot be a feature too")
        n_rows = self.cells.count()
        columns, ids, empty = [], [], []
        vectors = list(filter(self.holds_vectors, positions))
        for at in (at for at in positions if at not in vectors):
            column = self.column(at)
            if chosen is None and at not in self._categorical and self._is_id(at, column, n_rows):
                ids.append(column.key)
            elif len(column.values):
                self.accept(at, column, is_chosen=chosen is not None)
                columns.append(column)
            elif self._layout.names[at].strip():  # a trailing separator makes an unnamed one
                empty.append(column.key)
        if empty:
            self.notes.append(f"left out {listed(empty)}: every value is missing")
        if ids:
            self.notes.append(
                f"left out {listed(ids)}: a different value in nearly every row looks like an id "
                "(to keep it, name it in features= or --features)"
            )
        return Columns(n_rows, columns + [one for at in vectors for one in self._elements(at)])

    def accept(self, at: int, column: Column, *, is_chosen: bool) -> None:
        """Checks a column that has values and is to be a feature, and counts it for `describe`."""
        self._check_size(column, column.key)
        self._check_levels(at, column)
        if not is_chosen and self._could_count(at, column.values, SERIAL):
            self.notes.append(
                f"column {column.key!r} is read as numbers, but could be {SERIAL}; format it as "
                "dates or, to confirm, name it in features= (--features)"
            )
        self._kinds[column.kind] += 1
        self._kinds["missing"] += max(self.cells.count() - len(column.values), 0)

    def _elements(self, at: int) -> Iterator[Column]:
        lengths, values = self.cells.vectors(at)
        key, length = self.names[at], int(lengths[(lengths > 0).argmax()])
        self.require(np.isin(lengths, (0, length)), lengths, at, f"vectors of length {length}")
        matrix = np.full((length, len(lengths)), np.nan)
        matrix[:, lengths > 0] = values.reshape(-1, length or 1).T
        for element, numbers in enumerate(matrix):
            column = Column.where(~np.isnan(numbers), f"{key}[{element}]", "number", numbers)
            if len(column.values):
                self._check_size(column, key)
                yield column
        self._kinds["vector"] += 1

    def require(self, sound: NDArray[Any], values: NDArray[Any], at: int, what: str) -> None:
        """Refuses the first row that is not sound. The column must hold `what`."""
        if not sound.all():
            row = int(sound.argmin())
            value = values[row : row + 1].tolist()[0]
            others, is_missing = int((~sound).sum()) - 1, value is None or value != value
            raise ValueError(
                f"row {self.cells.row_number(row)}: column {self.names[at]!r} must hold {what}, "
                + ("but it is missing" if is_missing else f"but holds {value!r}")
                + (f"; {counted(others, 'later row')} too" if others else "")
            )

    def column(self, at: int) -> Column:
        key, kind = self.names[at], self._kind_of[at]
        if self.holds_tags(at):
            found = Columns.from_contexts([{key: items} for items in self.tags(at)]).columns
            return found[0] if found else Column(key, "category", np.zeros(0, int))
        if kind in ("category", "dict", "ignored") or at in self._categorical:
            levels, codes = self.categories(at)
            return Column.where(codes >= 0, key, "category", codes, levels)
        values = self.numbers(at)
        return Column.where(~np.isnan(values), key, "date" if kind == "date" else "number", values)

    def categories(self, at: int) -> tuple[list[str], NDArray[Any]]:
        """The levels, and each row's code or -1."""
        literal = at in self._categorical
        levels, codes = self.cells.categories(at, literal=literal)
        if not literal and len(levels) <= MAX_TYPED_LEVELS:
            first: dict[str, str] = {}
            for level in levels:
                gist = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
                if first.setdefault(gist, level) != level:
                    self.notes.append(
                        f"column {self.names[at]!r} holds both {listed([first[gist], level])}, "
                        "which count as different values"
                    )
                    break
        return levels, codes

    def tags(self, at: int) -> list[list[str]]:
        """Each row's list, as categories."""
        return [[str(item) for item in row or () if item is not None] for row in self.lists(at)]

    def lists(self, at: int) -> list[Any]:
        """Each row's list, or None. In text, the items are separated by bars, or else by commas."""
        rows = self.cells.stored(at)
        if self._kind_of[at] == "list":
            return rows
        split = {row: _items(text) for row in set(rows) - {None} if (text := str(row).strip())}
        return [split.get(row) for row in rows]

    def _is_id(self, at: int, column: Column, n_rows: int) -> bool:
        values = column.values
        if n_rows < MIN_ID_ROWS or column.kind == "date" or self.holds_tags(at):
            return False
        if column.kind == "category":
            return len(column.levels) > 0.9 * n_rows
        # Whole numbers are ids if they count the rows, or are called so and never repeat.
        if len(values) < n_rows or (values[:MIN_ID_ROWS] != values[:MIN_ID_ROWS].round()).any():
            return False
        if (np.diff(values[:MIN_ID_ROWS]) == 1).all() and (np.diff(values) > 0).all():
            return True
        is_index = at == 0 and not self._layout.names[0] and any(self._layout.names)
        return bool(is_index or _ID_NAME.fullmatch(column.key)) and len(np.unique(values)) == n_rows

    def _check_size(self, column: Column, name: str) -> None:
        if max(column.values.max(), -column.values.min()) > MAX_MAGNITUDE:
            worst = int(np.abs(column.values).argmax())
            raise ValueError(
                f"row {self.cells.row_number(column.row_numbers()[worst])}: "
                f"{column.values[worst]:g} in column {column.key!r} is beyond {MAX_MAGNITUDE:g}; "
                f"mend it, or pass {option('ignore', name)}"
            )

    def _check_levels(self, at: int, column: Column) -> None:
        """Notes on categories that the user did not ask for."""
        if at in self._categorical or not self.cells.is_text(at):
            return
        levels, key = column.levels, column.key
        confirm = f"to confirm that they are categories, pass {option('categorical', key)}"
        words = [level for level in levels if not _LIKE_NUMBER.fullmatch(level)]
        odd = [level for level in words or levels if not PLAIN_NUMBER.fullmatch(level)]
        if odd and len(words) < len(levels) / 2 and not any(re.fullmatch(CODE, c) for c in levels):
            self.notes.append(
                f"column {key!r} mostly holds numbers, but is read as categories because of "
                f"{listed(odd, 3)}; mend these cells or list them in missing= (--missing) or, "
                + confirm
            )
        elif len(levels) > MAX_TYPED_LEVELS:
            self.notes.append(
                f"column {key!r} has {len(levels):,} different values, so the rare ones share "
                f"features; if it is an id, pass {option('ignore', key)} or, {confirm}"
            )

    def describe(self) -> str:
        """How the table was read, and what its features hold once they have been taken."""
        how = self._layout.description + (", decimal commas" if self.cells.decimal == "," else "")
        plurals = {
            "number": "numbers",
            "category": "categories",
            "date": "dates",
            "vector": "vectors",
        }
        kinds = [f"{self._kinds[kind]} of {plurals[kind]}" for kind in plurals if self._kinds[kind]]
        if self._kinds["missing"]:
            kinds.append(counted(self._kinds["missing"], "missing cell"))
        features = f"; feature columns: {', '.join(kinds)}" if kinds else ""
        return f"{counted(self.cells.count(), 'row')} ({how}){features}"


def _items(text: str) -> list[str]:
    if _TAGS.fullmatch(text) and (quoted := _QUOTED.findall(text)):
        return [json.loads(one, strict=False) if one[0] == '"' else one[1:-1] for one in quoted]
    if text[0] + text[-1] in ("[]", "()", "{}"):
        text = text[1:-1]
    items = (item.strip(" '\"") for item in text.split("|" if "|" in text else ","))
    return [item for item in items if item]
