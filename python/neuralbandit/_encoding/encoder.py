"""The encoder: which position of the vector each number and each category has."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._encoding.columns import DATE_LEVELS, Column, Columns, date_keys, hour_and_weekday
from neuralbandit._encoding.contexts import MAX_MAGNITUDE, Context

FORMAT_VERSION = 1
DEFAULT_WIDTH = 512  # room for dozens of features, and a policy scans it in under a microsecond
MIN_WIDTH = 8
SHARED_FRACTION = 8  # one position in eight is kept for what finds no position of its own
FITTED_LEVELS = 128  # categories of one column of a table that get their own position
FITTED_SHARED = 64  # positions that the rarer ones share
BLOCK_VALUES = 1 << 20  # a block of rows is filled a column at a time, so it should stay in cache
FILLING_THREADS = 2  # NumPy copies without the GIL, and two threads more than halve the time
SPARSE_BLOCK_ROWS = 1 << 16

_Entries = tuple[Any, Any, Any]  # rows, positions and values, as NumPy broadcasts them


class Encoder:
    """Turns contexts into vectors of a fixed length, with no schema.

    A number or a category gets the next free position when it is first seen, and keeps it. A
    feature may hold at most half as many positions as are still free, so an id cannot crowd out
    the others. What gets no position is hashed into the last few, which nothing owns. A context
    that has been learnt therefore encodes the same way for ever.
    """

    def __init__(self, n_features: int = DEFAULT_WIDTH) -> None:
        if n_features < MIN_WIDTH:
            raise ValueError(f"n_features must be at least {MIN_WIDTH}, got {n_features}")
        self.n_features = n_features
        self._n_shared = n_features // SHARED_FRACTION
        self._n_used = 0
        self._numbers: dict[str, tuple[int, float, float]] = {}  # position, centre, scale
        self._categories: dict[str, dict[str, int]] = {}
        self._missing: dict[str, int] = {}  # positions that flag the absence of a number

    @classmethod
    def fit(cls, columns: Columns, *, scale: bool = False) -> Encoder:
        """An encoder just wide enough for these columns, in their order, that learns no more."""
        self = cls()
        self._n_shared = 0
        dates = {column.key for column in columns.columns if column.kind == "date"}
        for column in columns.without_dates():
            if column.kind == "number":
                moments = _moments(column.values) if scale or column.key in dates else (0.0, 1.0)
                self._numbers[column.key] = (self._take(), *moments)
                if len(column.values) < columns.n_rows:
                    self._missing[column.key] = self._take()
            else:
                levels = column.commonest()
                if len(levels) > FITTED_LEVELS:
                    self._n_shared = FITTED_SHARED
                own = sorted(levels[:FITTED_LEVELS], key=lambda level: (level.casefold(), level))
                self._categories[column.key] = {level: self._take() for level in own}
        self._n_used = max(self._n_used, 1)  # a policy needs one feature, even if always zero
        self.n_features = self._n_used + self._n_shared
        return self

    def known(self) -> set[tuple[str, str]]:
        """The (key, kind) of every feature that has a position."""
        return {(key, "number") for key in self._numbers} | {
            (key, "category") for key in self._categories
        }

    # One context at a time

    def encode(self, context: Context, *, learn: bool = False) -> NDArray[np.float64]:
        """The vector of one context. It is the same whether or not new features are remembered."""
        x = self._encode_known(context)
        return self._encode_anything(context, learn)[0] if x is None else x

    def preview(self, context: Context) -> tuple[NDArray[np.float64], Encoder]:
        """The vector, and the encoder that has learnt the context: this one, or a changed copy."""
        x = self._encode_known(context)
        return self._encode_anything(context, False) if x is None else (x, self)

    def _encode_known(self, context: Context) -> NDArray[np.float64] | None:
        """The common case, in one pass that changes nothing: plain values of known features."""
        if type(context) is not dict or self._missing:
            return None
        x = np.zeros(self.n_features)
        numbers, categories = self._numbers, self._categories
        try:
            for key, value in context.items():
                kind = type(value)
                if kind is str:
                    position = categories[key].get(value)
                    if position is not None:
                        x[position] = 1.0
                    elif self._has_room(key):
                        break
                    elif self._n_shared:
                        x[self._shared_position(key, value)] += 1.0
                elif kind is float or kind is int or kind is bool:
                    if not -MAX_MAGNITUDE <= value <= MAX_MAGNITUDE:
                        break
                    position, centre, scale = numbers[key]
                    x[position] = (value - centre) / scale
                elif kind is list and value:
                    levels = categories[key]
                    for level in value:
                        x[levels[level]] = 1.0
                elif value is not None or type(key) is not str:
                    break
            else:
                return x
        except (KeyError, TypeError):
            pass
        return None

    def _encode_anything(
        self, context: Context, learn: bool
    ) -> tuple[NDArray[np.float64], Encoder]:
        numbers: dict[str, float] = {}
        categories: list[tuple[str, str]] = []
        columns = Columns.from_contexts([context]).columns
        for key, kind, value in (
            (column.key, column.kind, column.levels[value] if column.levels else value)
            for column in columns
            for value in column.values.tolist()
        ):
            if kind == "category":
                categories.append((key, value))
                continue
            numbers[key] = value
            if kind == "date":
                parts = (DATE_LEVELS[int(part)] for part in hour_and_weekday(value))
                categories.extend(zip(date_keys(key), parts, strict=True))

        new_numbers = [key for key in numbers if key not in self._numbers and self._n_free]
        new_categories = [
            (key, level)
            for key, level in categories
            if level not in self._categories.get(key, ()) and self._has_room(key)
        ]
        if not (new_numbers or new_categories):
            return self._vector(numbers, categories), self
        encoder = self if learn else self.copy()
        for key in sorted(new_numbers):  # sorted, so that the order of a dict changes nothing
            encoder._admit_number(key)
        for key, level in sorted(new_categories):
            encoder._admit_category(key, level)
        return encoder._vector(numbers, categories), encoder

    def _vector(
        self, numbers: dict[str, float], categories: list[tuple[str, str]]
    ) -> NDArray[np.float64]:
        x = np.zeros(self.n_features)
        for key, level in categories:
            if (position := self._category_position(key, level)) >= 0:
                x[position] += 1.0
        for key, value in numbers.items():
            position, centre, scale = self._number_position(key)
            if position >= 0:
                total = x[position] + (value - centre) / scale  # numbers may share a position
                x[position] = min(max(total, -MAX_MAGNITUDE), MAX_MAGNITUDE)
        for key, position in self._missing.items():
            x[position] = key not in numbers
        return x

    # Many contexts at once

    def learn_columns(self, columns: Columns) -> None:
        """Give positions to the features in these columns, commonest categories first."""
        ranked: list[tuple[int, str, str]] = []
        for column in columns.without_dates():
            if column.kind == "number" and len(column.values):
                self._admit_number(column.key)
            elif column.kind == "category":
                levels = column.commonest()[: self.n_features]
                ranked += [(rank, column.key, level) for rank, level in enumerate(levels)]
        for _, key, level in sorted(ranked):
            self._admit_category(key, level)

    def blocks(self, columns: Columns) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Dense blocks of rows, equal to `encode` of each row once the columns have been learnt."""
        entries = self._entries(columns)
        for rows in _spans(columns.n_rows, self._block_rows):
            yield rows, self._block(rows, entries(rows), np.float64).copy()

    def matrix(self, columns: Columns, dtype: Any = np.float64) -> NDArray[Any]:
        """All the blocks in one array."""
        matrix, entries = np.empty((columns.n_rows, self.n_features), dtype), self._entries(columns)

        def fill(rows: slice) -> None:
            matrix[rows] = self._block(rows, entries(rows), dtype)

        spans = _spans(columns.n_rows, self._block_rows)
        if len(spans) == 1:
            fill(spans[0])
        else:
            with ThreadPoolExecutor(FILLING_THREADS) as pool:
                list(pool.map(fill, spans))
        return matrix

    def sparse_matrix(self, columns: Columns, dtype: Any = np.float64) -> Any:
        """`matrix` as SciPy CSR, without ever being dense."""
        from scipy import sparse

        parts, entries = [], self._entries(columns)
        for rows in _spans(columns.n_rows, SPARSE_BLOCK_ROWS):
            numbered = np.arange(rows.stop - rows.start)
            triples = [np.broadcast_arrays(numbered[at], *rest) for at, *rest in entries(rows)]
            at, positions, values = map(np.concatenate, zip(*triples, strict=True))
            shape = (len(numbered), self.n_features)
            parts.append(sparse.csr_matrix((values, (at, positions)), shape, dtype))
        return sparse.vstack(parts, format="csr")

    @property
    def _block_rows(self) -> int:
        # Odd, or transposing a block would keep hitting the same cache lines.
        return max(BLOCK_VALUES // self.n_features, 256) | 1

    def _block(self, rows: slice, entries: Iterator[_Entries], dtype: Any) -> NDArray[Any]:
        size = rows.stop - rows.start
        transposed = np.zeros((self.n_features, size), dtype)
        for at, positions, values in entries:
            if isinstance(positions, int):
                transposed[positions, at] += values
            else:
                np.add.at(transposed.ravel(), positions * size + at, transposed.dtype.type(values))
        return transposed.T

    def _entries(self, columns: Columns) -> Callable[[slice], Iterator[_Entries]]:
        """Looks each level up once, and returns a function that lists what some rows set."""
        plain = list(columns.without_dates())
        lookups = [
            np.array([self._category_position(column.key, level) for level in column.levels], int)
            for column in plain
        ]

        def entries(rows: slice) -> Iterator[_Entries]:
            yield from ((slice(None), flag, 1.0) for flag in self._missing.values())
            for column, lookup in zip(plain, lookups, strict=True):
                yield from self._column_entries(column.between(rows.start, rows.stop), lookup)

        return entries

    def _column_entries(self, column: Column, lookup: NDArray[Any]) -> Iterator[_Entries]:
        if column.kind == "category":
            positions = lookup[column.values]
            placed = slice(None) if positions.min(initial=0) >= 0 else positions >= 0
            yield column.row_numbers()[placed], positions[placed], 1.0
            return
        rows = slice(None) if column.rows is None else column.rows
        position, centre, scale = self._number_position(column.key)
        if position >= 0:
            yield rows, position, (column.values - centre) / scale
        if column.key in self._missing:
            yield rows, self._missing[column.key], -1.0  # lowers the flag where there is a value

    # Positions

    @property
    def _n_free(self) -> int:
        return self.n_features - self._n_shared - self._n_used

    def _has_room(self, key: str) -> bool:
        return len(self._categories.get(key, ())) < self._n_free // 2

    def _take(self) -> int:
        self._n_used += 1
        return self._n_used - 1

    def _admit_number(self, key: str) -> None:
        if key not in self._numbers and self._n_free:
            self._numbers[key] = (self._take(), 0.0, 1.0)

    def _admit_category(self, key: str, level: str) -> None:
        if level not in self._categories.get(key, ()) and self._has_room(key):
            self._categories.setdefault(key, {})[level] = self._take()

    def _number_position(self, key: str) -> tuple[int, float, float]:
        return self._numbers.get(key) or (self._shared_position(key, ""), 0.0, 1.0)

    def _category_position(self, key: str, level: str) -> int:
        position = self._categories.get(key, {}).get(level)
        return self._shared_position(key, level) if position is None else position

    def _shared_position(self, key: str, level: str) -> int:
        """Where a feature without a position of its own goes, or -1 if there is nowhere."""
        if not self._n_shared:
            return -1
        # CRC-32 is the same in every process, which hash() is not. Its low bits are linear in
        # the text, so similar names would collide in patterns; the multiplication mixes them.
        digest = zlib.crc32(f"{key}\0{level}".encode("utf-8", "surrogatepass"))
        mixed = digest * 0x9E3779B1 & 0xFFFFFFFF
        return self.n_features - 1 - (mixed * self._n_shared >> 32)

    # Storage

    def copy(self) -> Encoder:
        twin = copy.copy(self)
        twin._numbers = dict(self._numbers)
        twin._categories = {key: dict(levels) for key, levels in self._categories.items()}
        return twin

    def to_data(self) -> dict[str, Any]:
        """Plain data, which JSON holds exactly."""
        return {
            "version": FORMAT_VERSION,
            "n_features": self.n_features,
            "n_shared": self._n_shared,
            "n_used": self._n_used,
            "numbers": {key: list(place) for key, place in self._numbers.items()},
            "categories": {key: dict(levels) for key, levels in self._categories.items()},
            "missing": dict(self._missing),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Encoder:
        if data.get("version") != FORMAT_VERSION:
            raise ValueError(
                f"this encoder was saved in format {data.get('version')!r}, but this release "
                f"reads format {FORMAT_VERSION}; upgrade neuralbandit"
            )
        self = cls()
        self.n_features, self._n_shared = data["n_features"], data["n_shared"]
        self._n_used = data["n_used"]
        self._numbers = {key: tuple(place) for key, place in data["numbers"].items()}
        self._categories = {key: dict(levels) for key, levels in data["categories"].items()}
        self._missing = dict(data["missing"])
        return self


def _spans(n_rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def _moments(values: NDArray[Any]) -> tuple[float, float]:
    """The centre and scale that standardise a column. Indicators stay as they are: sparse."""
    low, high = float(values.min()), float(values.max())
    if {low, high} <= {0, 1} and np.isin(values, (0, 1)).all():
        return 0.0, 1.0
    if low == high:
        return low, 1.0
    return float(values.mean()), float(values.std()) or 1.0
