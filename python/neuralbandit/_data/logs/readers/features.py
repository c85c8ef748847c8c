"""Cells that hold many features: a vector, or a whole context."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from neuralbandit._base.messages import brief, listed
from neuralbandit._data.encoding import MAX_MAGNITUDE, Column, Columns
from neuralbandit._data.tables.options import Reference, find_column, option
from neuralbandit._data.tables.spellings import NO_NUMBER
from neuralbandit._data.tables.table import Table

_OBJECT = re.compile(r"\{\}|\{[^:=]*[:=].*\}", re.DOTALL)
_NUMBERS = re.compile(r"\[([-+.,\deE\s]|nan|inf|null|none)*\]", re.IGNORECASE)


def features(table: Table, chosen: Sequence[Reference] | None, taken: Sequence[int]) -> Columns:
    """As `Table.features`, and after those each vector's elements, under keys such as "v[0]"."""
    wanted = range(len(table.names)) if chosen is None else dict.fromkeys(map(table.find, chosen))
    vectors = [at for at in wanted if at not in taken and _holds_vectors(table, at)]
    others = None if chosen is None else [table.names[at] for at in wanted if at not in vectors]
    plain = table.features(others, [*taken, *vectors])
    elements = [column for at in vectors for column in _elements(table, at)]
    return Columns(plain.n_rows, [*plain.columns, *elements])


def _holds_vectors(table: Table, at: int) -> bool:
    # Lists of whole numbers are more often ids, and stay categories.
    head = table.head(at)
    has_numbers = all(map(_NUMBERS.fullmatch, head)) and any("." in cell for cell in head)
    return has_numbers or table.kind(at) == "vector"


def _elements(table: Table, at: int) -> list[Column]:
    lengths, values = table.cells.vectors(at)
    rows, key = np.flatnonzero(lengths), table.names[at]
    if not len(rows):
        return []
    length = int(lengths[rows[0]])
    if (odd := lengths[rows] != length).any():
        row = rows[odd.argmax()]
        raise ValueError(
            f"row {table.cells.row_number(row)}: the vector in column {key!r} has length "
            f"{lengths[row]}, but those above it have {length}"
        )
    if (unsound := np.abs(values) > MAX_MAGNITUDE).any():
        place, element = divmod(int(unsound.argmax()), length)
        raise ValueError(
            f"row {table.cells.row_number(rows[place])}: element {element} of the vector in column "
            f"{key!r} is not a number of at most {MAX_MAGNITUDE:g} in size; mend it, or pass "
            + option("ignore", key)
        )
    by_element = np.ascontiguousarray(values.reshape(-1, length).T)
    columns = []
    for element, numbers in enumerate(by_element):
        known = ~np.isnan(numbers)
        if known.sum() == len(lengths):
            columns.append(Column(f"{key}[{element}]", "number", numbers))
        elif known.any():
            columns.append(Column(f"{key}[{element}]", "number", numbers[known], rows[known]))
    return columns


def unread_contexts(table: Table, taken: Sequence[int]) -> str | None:
    """A message, if a column that has no role seems to hold whole contexts."""
    for at, name in enumerate(table.names):
        if at not in taken and (head := table.head(at)) and all(map(_OBJECT.fullmatch, head)):
            return (
                f"column {name!r} holds JSON objects or dicts; to read their keys as features, "
                f"pass {option('context', name)}, or else {option('ignore', name)}"
            )
    return None


def lift_contexts(source: Any, column: Reference) -> tuple[Any, list[Any] | None]:
    """A pandas frame without that column's cells, and the cells; for another source, None.

    DuckDB would give the values of unlike dicts one type, and so turn numbers into text.
    """
    if not (hasattr(source, "iloc") and hasattr(source, "columns")):
        return source, None
    at = find_column([str(name).strip() for name in source.columns], column)
    cells = source.iloc[:, at].astype(object)
    emptied = source.copy(deep=False)
    emptied.isetitem(at, 0)
    return emptied, cells.where(cells.notna(), None).tolist()


def with_contexts(others: Columns, table: Table, at: int, cells: list[Any] | None) -> Columns:
    """The features of a column of contexts, then `others`. An empty cell is an empty context."""
    parse = cache(_parse)
    cells = table.cells.stored(at) if cells is None else cells
    contexts: list[Any] = [parse(cell) if isinstance(cell, str) else cell for cell in cells]
    contexts = [{} if context is None else context for context in contexts]
    try:
        columns = Columns.from_contexts(contexts).columns
    except (TypeError, ValueError):
        for row, context in enumerate(contexts):
            if problem := _problem(context):
                where = f"row {table.cells.row_number(row)}: column {table.names[at]!r}"
                raise ValueError(f"{where} {problem}") from None
        raise
    if not columns:
        table.notes.append(f"column {table.names[at]!r} holds no features")
    if twice := sorted({one.key for one in columns} & {one.key for one in others.columns}):
        raise ValueError(
            f"{listed(twice)} is both a column and a key in {table.names[at]!r}; pass "
            + option("ignore", twice[0])
        )
    return Columns(others.n_rows, [*columns, *others.columns])


def _parse(text: str) -> Any:
    """The value that JSON or, as pandas saves a dict, Python writes so; else the text itself."""
    if text.strip().lower() in NO_NUMBER:
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            return ast.literal_eval(_NanIsMissing().visit(ast.parse(text.strip(), mode="eval")))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return text


class _NanIsMissing(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(None) if node.id == "nan" else node


def _problem(context: Any) -> str | None:
    if not isinstance(context, Mapping):
        return f"must hold a JSON object or a dict, but holds {brief(str(context))}"
    try:
        Columns.from_contexts([context])
    except (TypeError, ValueError) as error:
        return f"cannot be a context: {error}"
    return None
