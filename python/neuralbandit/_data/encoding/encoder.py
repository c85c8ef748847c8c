"""The encoder of a table: which position of the vector each number and each category has."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._core import core
from neuralbandit._data.encoding.columns import Column, Columns
from neuralbandit._data.encoding.contexts import Context

FORMAT_VERSION = 1
FITTED_LEVELS = 128  # categories of one column of a table that get their own position
FITTED_SHARED = 64  # positions that the rarer ones share
RARE_SHARE = 0.1  # of the rows
MAX_RARE_FLAGS = 256  # more than a table with a few gaps has
BLOCK_VALUES = 1 << 20  # a block of rows is filled a column at a time, so it should stay in cache
FILLING_THREADS = 2  # NumPy copies without the GIL, and two threads more than halve the time
SPARSE_BLOCK_ROWS = 1 << 16

_Entries = tuple[Any, Any, Any]  # rows, positions and values, as NumPy broadcasts them


class Encoder:
    """Positions that are fitted to a table, and then stay as they are.

    The categories that get no position are hashed into the last few, which nothing owns.
    `to_data()` pins a vocabulary of the core to the same positions.
    """

    def __init__(self) -> None:
        self.n_features = 0
        self._n_shared = 0
        self._n_used = 0
        self._numbers: dict[str, tuple[int, float, float]] = {}  # position, centre, scale
        self._categories: dict[str, dict[str, int]] = {}
        self._missing: dict[str, int] = {}  # positions that flag the absence of a number

    @classmethod
    def fit(cls, columns: Columns, *, scale: bool = False, may_be_sparse: bool = False) -> Encoder:
        """An encoder just wide enough for these columns, in their order.

        If it `may_be_sparse` and has many rare numbers, such as counts of words, their absence
        means 0: a flag for each would make every row as long as the list of them.
        """
        self = cls()
        numbers = (column for column in columns.columns if column.kind == "number")
        rare = {one.key for one in numbers if len(one.values) < RARE_SHARE * columns.n_rows}
        sparse = rare if may_be_sparse and len(rare) > MAX_RARE_FLAGS else set()
        dates = {column.key for column in columns.columns if column.kind == "date"}
        for column in columns.without_dates():
            if column.kind == "number" and column.key in sparse:
                size = float(np.abs(column.values).max(initial=0)) if scale else 1.0
                self._numbers[column.key] = (self._take(), 0.0, size or 1.0)
            elif column.kind == "number":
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

    def encode(self, context: Context) -> NDArray[np.float64]:
        return self._vocabulary.encode(context)

    @cached_property
    def _vocabulary(self) -> core.FixedVocabulary:
        return core.FixedVocabulary(self.to_data())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_vocabulary"}

    def matrix(self, columns: Columns, dtype: Any = np.float64) -> NDArray[Any]:
        """`encode` of every row."""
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

    def _take(self) -> int:
        self._n_used += 1
        return self._n_used - 1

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
