"""Where the table is in a text file: its separator, any title, the header and a row of units."""

from __future__ import annotations

import csv
import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

from neuralbandit._tables.options import (
    ReadOptions,
    Reference,
    brief,
    counted,
    find_column,
    folded,
    listed,
    option,
)
from neuralbandit._tables.spellings import NO_NUMBER, PLAIN_NUMBER, STARTS_AS_NUMBER, THOUSANDS

SEPARATORS = "\t;,|"  # a tie goes to the first, so that commas may be decimal
HEAD_ROWS = 500  # enough to see the layout; every row is checked when it is loaded
MAX_TITLE_ROWS = 30
MAX_REJECTS = 10_000  # DuckDB keeps each line that it cannot read in memory
_QUICK_MISSING = ["?", "NA", "N/A", "n/a", "NULL", "null"]  # common, so read without a detour

_Row = list[str]


@dataclass
class Layout:
    names: list[str]
    description: str
    separator: str = ""
    has_decimal_points: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def is_text(self) -> bool:
        return bool(self.separator)


def load_text(
    database: Any, path: Path, options: ReadOptions, wanted: Sequence[Reference]
) -> Layout:
    skipped = options.get("skip_lines", 0)
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, skipped, skipped + HEAD_ROWS))
    if not any(line.strip() for line in lines):
        raise ValueError("the table is empty")
    # The mark that the most lines hold. Sniffers take decimal commas or a list's for the separator.
    unpadded = [line.replace(",\t", ",").replace(";\t", ";") for line in lines]
    commonest = max(SEPARATORS, key=lambda mark: sum(mark in line for line in unpadded))
    separator = options.get("separator", commonest)

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        head = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise ValueError(f"line {skipped + reader.line_num}: {error}") from None
    if len(head) > 1 and "\n" in "".join(head[-1]):
        head.pop()  # a quoted cell that runs past the sample
    width = mode([len(row) for row in reversed(head) if any(row)] or [1])
    _match_trailing_separators(head, width)
    told = "skip_lines" in options
    start = None if told or options.get("header") is False else _row_naming(head, width, wanted)
    if start is None:
        start = _first_table_row(head, width, told)
    first, *body = [head[start], *(r for r in head[start + 1 :] if len(r) == len(head[start]))]
    if len(first) == 1:
        raise ValueError("the table has one column; name its separator= (--separator)")
    has_header = options.get("header", _is_header(first, body, wanted))

    kind = "tab" if separator == "\t" else repr(separator)
    names = first if has_header else [""] * len(first)
    description = f"separated by {kind}, {'a' if has_header else 'no'} header"
    layout = Layout(names, description, separator)
    if titles := [separator.join(filter(None, row)) for row in head[:start] if any(row)]:
        if has_header:
            layout.description += f" below {counted(len(titles), 'title line')}"
        else:
            layout.notes.append(
                f"skipped {listed(titles, 2)} above the first full row; to keep it, pass "
                + option("skip_lines", 0)
            )
    if not has_header:
        body.insert(0, first)
    elif body and head[start + 1] is body[0] and _is_units(body[0], body[1:], options):
        layout.notes.append(f"skipped a row of units: {listed(list(filter(None, body.pop(0))), 4)}")
        start += 1

    # Numbers are parsed as they are loaded where that is safe, which is several times quicker.
    # DuckDB blanks these markers in every column, but a categorical one must keep them.
    markers = [""] if options["categorical"] else ["", *_QUICK_MISSING]
    named = [name or f"column{at}" for at, name in enumerate(names)]
    try:
        as_text = {find_column(named, column) for column in (*wanted, *options["categorical"])}
    except ValueError as error:
        hint = f"; it was read as {description}: see separator= (--separator), header= (--header)"
        raise ValueError(f"{error}{'' if has_header else hint}") from None
    plain = {
        at: cells
        for at, cells in enumerate(zip(*body, strict=True))
        if at not in as_text
        and options.get("decimal") != ","
        and _are_plain_numbers(cells, markers)
    }
    layout.has_decimal_points = any("." in "".join(cells) for cells in plain.values())
    _load_rows(
        database, path, separator, skipped + start + has_header, len(names), set(plain), markers
    )
    return layout


def _match_trailing_separators(head: list[_Row], width: int) -> None:
    """Some programs end the header with a separator but not the rows, or the other way round."""
    rows_have_one = not any(row[-1] for row in head if len(row) == width)
    for row in head[:MAX_TITLE_ROWS]:
        if not any(row[width:]):
            del row[width:]
        if rows_have_one and len(row) == width - 1:
            row.append("")


def _row_naming(head: list[_Row], width: int, wanted: Sequence[Reference]) -> int | None:
    """The only row that holds the name of a column that was asked for, if there is one."""
    names = {folded(name) for name in wanted if isinstance(name, str)}
    names = {name for name in names if not STARTS_AS_NUMBER.match(name)}
    rows = [
        at
        for at, row in enumerate(head[:MAX_TITLE_ROWS])
        if len(row) == width and not names.isdisjoint(map(folded, row))
    ]
    return rows[0] if len(rows) == 1 else None


def _first_table_row(head: list[_Row], width: int, told: bool) -> int:
    """Titles are shorter than the table, or padded to its width with empty cells."""
    for at, row in enumerate(head):
        filled = sum(map(bool, row))
        if filled and (told or filled > width / 2 or (len(row) == width and filled > 2)):
            if len(row) == width or told:
                return at
            if filled > 2:
                raise ValueError(
                    f"line {at + 1} has {len(row)} cells but most lines have {width}; if it is the "
                    "header, give it a cell for each column, row names included; "
                    f"if it is a title, pass {option('skip_lines', at + 1)}"
                )
        elif width == 2 and len(row) == 2 and row[1]:  # an unnamed index and one column
            return at
    return next((at for at, row in enumerate(head) if len(row) == width), 0)


def _holds_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in NO_NUMBER]
    return sum(bool(STARTS_AS_NUMBER.match(cell)) for cell in present) > len(present) / 2


def _is_header(first: _Row, body: list[_Row], wanted: Sequence[Reference]) -> bool:
    """Each column votes on whether its first cell is like the others."""
    named = {folded(cell) for cell in first if not STARTS_AS_NUMBER.match(cell)}
    if any(isinstance(column, str) and folded(column) in named for column in wanted):
        return True
    if len(first) > 2 and first == [str(at) for at in range(len(first))]:  # as pandas writes
        return True
    votes = 0
    for cell, cells in zip(first, zip(*body, strict=True), strict=False):
        if cell.lower() in NO_NUMBER:
            continue
        if _holds_numbers(cells):
            votes += -1 if STARTS_AS_NUMBER.match(cell) else 1
        elif cell in cells:
            votes -= 1
        elif len(set(cells)) <= len(cells) / 2:
            votes += 1
    return votes >= 0


def _is_units(row: _Row, body: list[_Row], options: ReadOptions) -> bool:
    filled = [
        (cell, cells)
        for cell, cells in zip(row, zip(*body, strict=True), strict=False)
        if cell.lower() not in NO_NUMBER and cell not in options["missing"]
    ]
    if any(STARTS_AS_NUMBER.match(cell) or cell in cells for cell, cells in filled):
        return False
    return any(_holds_numbers(cells) for _, cells in filled)


def _are_plain_numbers(cells: Sequence[str], markers: list[str]) -> bool:
    present = set(cells) - set(markers)
    if all(map(THOUSANDS.fullmatch, present)) and any("." in cell for cell in present):
        return False  # 1.234 may be a thousand and more
    return bool(present) and all(map(PLAIN_NUMBER.fullmatch, present))


def _load_rows(
    database: Any,
    path: Path,
    separator: str,
    skip: int,
    width: int,
    numeric: set[int],
    markers: list[str],
) -> None:
    types = {f"c{at}": "DOUBLE" if at in numeric else "VARCHAR" for at in range(width)}
    text = [name for name, kind in types.items() if kind == "VARCHAR"]
    query = f"""CREATE OR REPLACE TABLE cells AS FROM read_csv(
        $path, auto_detect = false, header = false, delim = $separator, quote = '"', escape = '"',
        skip = $skip, columns = $types, nullstr = $missing, hive_partitioning = false,
        store_rejects = true, rejects_limit = {MAX_REJECTS}
        {f", force_not_null = {text}" if text else ""})"""
    parameters = {
        "path": glob.escape(str(path)),
        "separator": separator,
        "skip": skip,
        "types": types,
        "missing": markers,
    }
    database.execute(query, parameters)
    rejects = database.execute(
        "SELECT line, error_type::VARCHAR, csv_line, column_name FROM reject_errors ORDER BY line"
    ).fetchall()
    database.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
    for line, problem, content, _ in rejects:
        is_blank = not re.sub(r'[\s"]', "", content).strip(separator)
        if problem != "CAST" and (not is_blank or len(rejects) >= MAX_REJECTS):
            raise ValueError(
                f"line {line} does not have {counted(width, 'cell')} separated by {separator!r} "
                f"({problem.lower()}): {brief(content.strip())}; mend or delete it, or pass "
                "separator= (--separator) or skip_lines= (--skip-lines)"
            )
    # A column with more than plain numbers further down is text, for `Cells` to look into.
    if worded := {int(name[1:]) for _, problem, _, name in rejects if problem == "CAST"}:
        numeric = numeric - worded if len(rejects) < MAX_REJECTS else set()
        _load_rows(database, path, separator, skip, width, numeric, markers)
