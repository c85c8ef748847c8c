"""What describes a log's arms: a second table, with one a row, or a dict of dicts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neuralbandit._base.messages import counted, listed
from neuralbandit._data.encoding import Columns
from neuralbandit._data.tables.options import Reference, as_list, folded
from neuralbandit._data.tables.table import open_table

_SHARED_OPTIONS = ("encoding", "decimal", "date_format", "missing")  # the others are of one layout


class Items:
    """`key` is the column that names the arm. `options` and `chosen` are the log's.

    Of the columns that those name, this table takes its own, and `rest` gives the others.
    """

    def __init__(
        self, source: Any, key: Reference, options: dict[str, Any], chosen: Sequence[Reference]
    ) -> None:
        self.claimed: list[Reference] = []
        self._own: set[str] = set()  # the names of its columns, but for the key
        self._rows: dict[str, int] = {}  # of each arm, by its text: a file cannot tell 7 from "7"
        self._notes: list[str] = []
        if isinstance(source, Mapping):
            self._rows = {str(arm): row for row, arm in enumerate(source)}
            self._columns = Columns.from_contexts(list(source.values()))
            return
        if hasattr(source, "iloc") and source.index.name == key and key not in source:
            source = source.reset_index()
        shared = {name: options.get(name) for name in _SHARED_OPTIONS}
        with open_table(source, shared, [key]) as table:
            key = table.names[table.find(key)]
            self._own = {folded(name) for name in table.names if name != key}
        named = {name: as_list(options.get(name)) for name in ("categorical", "ignore")}
        own = {name: list(filter(self._owns, columns)) for name, columns in named.items()}
        self.claimed = [*own["categorical"], *own["ignore"], *filter(self._owns, chosen)]
        if folded(key) in (folded(str(column)) for column in named["categorical"]):
            own["categorical"].append(key)
        with open_table(source, shared | own, [key]) as table:
            at = table.find(key)
            names, codes = table.arm_names(at)
            for row, code in enumerate(codes.tolist()):
                if code < 0 or self._rows.setdefault(str(names[code]), row) != row:
                    problem = "is missing" if code < 0 else f"repeats {listed([names[code]])}"
                    raise ValueError(
                        f"row {table.cells.row_number(row)}: column {key!r} must name each item "
                        f"once, but {problem}"
                    )
            self._columns = table.features(list(filter(self._owns, chosen)) or None, [at])
        self._notes = [f"in items, {note}" for note in table.notes]

    def _owns(self, column: Reference) -> bool:
        return isinstance(column, str) and folded(column) in self._own

    def rest(self, columns: Any) -> list[Reference]:
        return [one for one in as_list(columns) if not self._owns(one)]

    def describe(self, arms: Sequence[Any]) -> tuple[Columns, list[str]]:
        """A row for each of the arms, and what was left out."""
        rows, notes = np.array([self._rows.get(str(arm), -1) for arm in arms]), list(self._notes)
        if (rows < 0).all():
            raise ValueError(
                f"items describes none of the log's arms: it has {listed(list(self._rows), 3)}, "
                f"and the log has {listed(arms, 3)}"
            )
        if absent := [arm for arm, row in zip(arms, rows, strict=True) if row < 0]:
            notes.append(f"items has no row for {listed(absent)}, and so no description")
        if unused := len(self._rows) - int((rows >= 0).sum()):
            notes.append(
                f"left out {counted(unused, 'item')} that the log never names; if they were on "
                "offer, name all the arms in arms="
            )
        # An arm without a row takes one past the last, which holds nothing.
        sparse = (replace(column, rows=column.row_numbers()) for column in self._columns.columns)
        moved = (column.take(np.where(rows < 0, self._columns.n_rows, rows)) for column in sparse)
        return Columns(len(arms), [column for column in moved if len(column.values)]), notes
