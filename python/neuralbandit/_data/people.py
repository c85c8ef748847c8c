"""The people of a batch: a list of dicts, a data frame or a file."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from operator import contains, methodcaller
from typing import Any

import numpy as np

from neuralbandit._base.messages import listed, report_reading
from neuralbandit._core import core
from neuralbandit._data.tables.options import find_column
from neuralbandit._data.tables.table import EmptyTableError, Table, open_table

MAX_ROWS = 10_000_000


def read_people(
    people: Any, visitor: str | None, features: Any = None, **options: Any
) -> core.ContextBatch:
    """Each row's context and visitor. The other arguments are those of `read_table`, for a file."""
    if isinstance(people, core.ContextBatch):
        return people
    batch = core.ContextBatch()
    if isinstance(people, (str, os.PathLike)):
        with (
            suppress(EmptyTableError),
            open_table(people, options, [visitor] if visitor else []) as table,
        ):
            _add_file(batch, table, visitor, features)
            report_reading(people, table.describe(), table.notes, stacklevel=3)
    elif hasattr(people, "columns"):
        _add_frame(batch, people, visitor)
    elif isinstance(people, Sequence):
        _add_dicts(batch, people, visitor)
    else:
        raise TypeError(
            f"people must be a list of dicts, a table or a path, got {type(people).__name__}"
        )
    if visitor is None:
        batch.add_visitors([None] * len(batch), "")
    return batch


def _checked(n_rows: int) -> int:
    if n_rows > MAX_ROWS:
        raise ValueError(f"a batch may have {MAX_ROWS:,} rows, but this has {n_rows:,}; split it")
    return n_rows


def _add_dicts(batch: core.ContextBatch, people: Sequence[Any], visitor: str | None) -> None:
    _checked(len(people))
    if (
        visitor is not None
        and people
        and all(hasattr(kind, "get") for kind in set(map(type, people)))
    ):
        if not any(map(contains, people, repeat(visitor))):
            raise ValueError(
                f"no row has the key {visitor!r}; the first has {listed(list(people[0].keys()))}"
            )
        batch.add_visitors(list(map(methodcaller("get", visitor), people)), visitor)
    batch.add_dicts(list(people), visitor)  # which names any row that is no dict


def _add_frame(batch: core.ContextBatch, frame: Any, visitor: str | None) -> None:
    names = list(frame.columns if hasattr(frame, "dtypes") else frame.column_names)
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"the columns' names must differ, got {listed(names)}")
    n_rows, columns = _checked(len(frame)), {str(name): frame[name] for name in names}
    if visitor is not None:
        name = list(columns)[find_column(list(columns), visitor)]
        batch.add_visitors(_values(columns.pop(name)), name)
    batch.add_columns({name: _frame_cells(column) for name, column in columns.items()}, n_rows)


def _frame_cells(column: Any) -> Any:
    """As ContextBatch takes them: an array of numbers, or values and perhaps each row's index."""
    kind = str(column.type if hasattr(column, "chunks") else column.dtype).lower()
    if (
        re.fullmatch(r"int\d+|float\d*|double", kind)
        and (array := np.asarray(column)).dtype != object
    ):
        return np.ascontiguousarray(array, np.int64 if array.dtype.kind == "i" else float)
    if not re.match(r"(large_)?str(?!uct)|categor|bool", kind):
        return _values(column), None
    # Each distinct value is then made and written once.
    if hasattr(column, "factorize"):
        codes, levels = column.factorize()
    elif hasattr(column, "chunks"):
        encoded = column.combine_chunks().dictionary_encode()
        codes, levels = encoded.indices.fill_null(-1), encoded.dictionary
    else:
        levels = column.drop_nulls().unique()
        codes = column.replace_strict(levels, np.arange(len(levels)), default=-1)
    return _values(levels), np.asarray(codes, np.int64)


def _values(column: Any) -> Any:
    """A list of Python's own, with integers exact."""
    if not hasattr(column, "isna"):
        return column.to_list() if hasattr(column, "to_list") else column.to_pylist()
    dates = getattr(column.array, "to_pydatetime", None)
    values = np.array(dates() if dates else column.astype(object), object)
    values[np.asarray(column.isna())] = None
    return values.tolist()


def _add_file(batch: core.ContextBatch, table: Table, visitor: str | None, features: Any) -> None:
    n_rows = _checked(table.cells.count())
    wanted = range(len(table.names)) if features is None else map(table.find, features)
    used = [at for at in dict.fromkeys(wanted) if table.kind(at) not in ("ignored", "empty")]
    if visitor is not None:
        ids = table.find(visitor)
        batch.add_visitors(table.cells.texts(ids).tolist(), table.names[ids])
        used = [at for at in used if at != ids]
    cells = {table.names[at]: _file_cells(table, at, features is not None) for at in used}
    batch.add_columns(cells, n_rows)


def _file_cells(table: Table, at: int, is_chosen: bool) -> Any:
    if table.holds_vectors(at):
        lengths, values = table.cells.vectors(at)
        return np.split(values, np.cumsum(lengths)[:-1]), None
    if table.holds_tags(at):
        return table.tags(at), None
    if table.kind(at) == "dict":
        return table.cells.stored(at), None
    if len((column := table.column(at)).values):
        table.accept(at, column, is_chosen=is_chosen)
    cells = np.full(table.cells.count(), -1 if column.kind == "category" else np.nan)
    cells[column.row_numbers()] = column.values
    if column.kind == "date":
        return np.round(cells * 1e6).astype("M8[us]").tolist(), None
    return (column.levels, cells) if column.kind == "category" else cells
