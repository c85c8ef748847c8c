"""Chooses the positions of a table's numbers and categories. The core's vocabulary fills them."""

from __future__ import annotations

from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._core import core
from neuralbandit._data.encoding.columns import Columns

FORMAT_VERSION = 1
FITTED_LEVELS = 128  # categories of one column of a table that get their own position
FITTED_SHARED = 64  # positions that the rarer ones share
RARE_SHARE = 0.1  # of the rows
MAX_RARE_FLAGS = 256  # more than a table with a few gaps has


class Encoder:
    """Positions that stay as they are. `data` is their stored form, which JSON holds exactly."""

    def __init__(self, data: dict[str, Any]) -> None:
        if data.get("version") != FORMAT_VERSION:
            raise ValueError(
                f"this encoder was saved in format {data.get('version')!r}, but this release "
                f"reads format {FORMAT_VERSION}; upgrade neuralbandit"
            )
        self.data, self.n_features = data, int(data["n_features"])
        self.vocabulary = core.Vocabulary(data, 0, False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.data,)

    @classmethod
    def fit(cls, columns: Columns, *, scale: bool = False, may_be_sparse: bool = False) -> Encoder:
        """An encoder just wide enough for these columns, in their order.

        If it `may_be_sparse` and has many rare numbers, such as counts of words, their absence
        means 0: a flag for each would make every row as long as the list of them.
        """
        numeric = (column for column in columns.columns if column.kind == "number")
        rare = {one.key for one in numeric if len(one.values) < RARE_SHARE * columns.n_rows}
        sparse = rare if may_be_sparse and len(rare) > MAX_RARE_FLAGS else set()
        dates = {column.key for column in columns.columns if column.kind == "date"}
        numbers, categories, missing, n_shared, free = {}, {}, {}, 0, count()
        for column in (part for whole in columns.columns for part in whole.without_dates()):
            if column.kind == "number" and column.key in sparse:
                size = float(np.abs(column.values).max(initial=0)) if scale else 1.0
                numbers[column.key] = [next(free), 0.0, size or 1.0]
            elif column.kind == "number":
                moments = _moments(column.values) if scale or column.key in dates else (0.0, 1.0)
                numbers[column.key] = [next(free), *moments]
                if len(column.values) < columns.n_rows:
                    missing[column.key] = next(free)
            else:
                levels = column.commonest()
                if len(levels) > FITTED_LEVELS:
                    n_shared = FITTED_SHARED
                own = sorted(levels[:FITTED_LEVELS], key=lambda level: (level.casefold(), level))
                categories[column.key] = {level: next(free) for level in own}
        n_used = max(next(free), 1)  # a policy needs one feature, even if always zero
        sizes = {"n_features": n_used + n_shared, "n_shared": n_shared, "n_used": n_used}
        places = {"numbers": numbers, "categories": categories, "missing": missing}
        return cls({"version": FORMAT_VERSION, **sizes, **places})

    def matrix(self, columns: Columns, dtype: Any = np.float64) -> NDArray[Any]:
        matrix = np.zeros((columns.n_rows, self.n_features), dtype)
        self.view(columns).add_to(np.arange(columns.n_rows), matrix)
        return matrix

    def view(self, columns: Columns) -> core.EncodedColumns:
        return core.EncodedColumns(self.vocabulary, columns.for_core())


def _moments(values: NDArray[Any]) -> tuple[float, float]:
    """The centre and scale that standardise a column. Indicators stay as they are: sparse."""
    low, high = float(values.min()), float(values.max())
    if {low, high} <= {0, 1} and np.isin(values, (0, 1)).all():
        return 0.0, 1.0
    if low == high:
        return low, 1.0
    return float(values.mean()), float(values.std()) or 1.0
