"""A column whose cells each hold a whole context."""

import ast
import datetime
import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from neuralbandit._base.messages import listed
from neuralbandit._data.encoding import Columns
from neuralbandit._data.encoding.contexts import PACKED, load_context
from neuralbandit._data.tables.options import Reference, find_column, option
from neuralbandit._data.tables.spellings import NO_NUMBER
from neuralbandit._data.tables.table import Table

_OBJECT = re.compile(r"\{\}|\{[^:=]*[:=].*\}", re.DOTALL)
_DATES: dict[str, Any] = {"datetime.timezone.utc": datetime.timezone.utc} | {
    f"datetime.{name}": getattr(datetime, name)
    for name in ("date", "datetime", "timedelta", "timezone")
}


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
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"column {table.names[at]!r} must hold JSON objects or dicts: {error}"
        ) from None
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
        return load_context(text) if PACKED in text else json.loads(text)
    except (ValueError, RecursionError):
        try:
            return ast.literal_eval(_Constants().visit(ast.parse(text.strip(), mode="eval")))
        except (ValueError, TypeError, SyntaxError, OverflowError, RecursionError, MemoryError):
            return text


class _Constants(ast.NodeTransformer):
    """What Python writes in a dict that is no literal: nan, and dates."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return ast.Constant(_DATES[name]) if (name := ast.unparse(node)) in _DATES else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        named = {str(each.arg): ast.literal_eval(each.value) for each in node.keywords}
        return ast.Constant(ast.literal_eval(node.func)(*map(ast.literal_eval, node.args), **named))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(None) if node.id == "nan" else node
