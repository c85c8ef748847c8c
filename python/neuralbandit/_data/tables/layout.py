"""Where the table is in a text file: its separator, any title, the header and a row of units."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mode

from neuralbandit._base.messages import counted, listed
from neuralbandit._data.tables import spellings
from neuralbandit._data.tables.options import ReadOptions, Reference, folded, option
from neuralbandit._data.tables.spellings import NO_NUMBER, STARTS_AS_NUMBER

SEPARATORS = "\t;,|"
MAX_TITLE_ROWS = 30

_Row = list[str]


@dataclass
class Layout:
    names: list[str]
    description: str
    separator: str = ""  # only text has one
    top_lines: int = 0  # above the first row of data
    sample: list[_Row] = field(default_factory=list)
    has_decimal_points: bool = False
    notes: list[str] = field(default_factory=list)


def find_layout(lines: list[str], options: ReadOptions, wanted: Sequence[Reference]) -> Layout:
    """From the first lines below `skip_lines`. `wanted` are the columns that were asked for."""
    if not any(line.strip() for line in lines):
        raise ValueError("the table is empty")
    names = {folded(n) for n in wanted if isinstance(n, str) and not STARTS_AS_NUMBER.match(n)}
    separator = options.get("separator") or _separator(lines, names)
    head, first_lines, width = _split(lines, separator)
    _match_trailing_separators(head, width)
    told = "skip_lines" in options
    naming = [at for at in _rows_naming(head, names) if len(head[at]) == width]
    if len(naming) == 1 and not told and options.get("header", True):
        start = naming[0]
    else:
        start = _first_table_row(head, first_lines, width, told)
    first, *body = [row for row in head[start:] if len(row) == len(head[start])]
    if len(first) < 2 and not _rows_naming([first], names):
        raise ValueError("the table has one column; name its separator= (--separator)")
    has_header = options.get(
        "header", bool(_rows_naming([first], names)) or _is_header(first, body)
    )

    kind = "tab" if separator == "\t" else repr(separator)
    description = f"separated by {kind}, {'a' if has_header else 'no'} header"
    layout = Layout(first if has_header else [""] * len(first), description, separator)
    titles = [separator.join(filter(None, row)) for row in head[:start] if any(row)]
    if titles and has_header:
        layout.description += f" below {counted(len(titles), 'title line')}"
    elif titles:
        keep = f"to keep it, pass {option('skip_lines', 0)}"
        layout.notes.append(f"skipped {listed(titles, 2)} above the first full row; {keep}")
    if not has_header:
        body.insert(0, first)
    elif body and head[start + 1] is body[0] and _is_units(body[0], body[1:], options):
        layout.notes.append(f"skipped a row of units: {listed(list(filter(None, body.pop(0))), 4)}")
        start += 1
    layout.top_lines, layout.sample = first_lines[start + has_header], body
    return layout


def _split(lines: list[str], separator: str) -> tuple[list[_Row], list[int], int]:
    """The rows, the number of lines above each, and the commonest width."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, first_lines = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        first_lines.append(reader.line_num)
    if len(rows) > 1 and "\n" in "".join(rows[-1]):
        rows.pop()  # a quoted cell that runs past the sample
    return rows, first_lines, mode([len(row) for row in reversed(rows) if any(row)] or [1])


def _separator(lines: list[str], names: set[str]) -> str:
    """Not left to a sniffer, which takes decimal commas or a list's marks for the separator."""
    bare = [re.sub(r'"[^"]*"|(?<=[,;])\t', "", line) for line in lines]
    merits, heads = {}, {}
    for mark in SEPARATORS:
        try:
            heads[mark], _, width = _split(lines, mark)
        except csv.Error:  # to the wrong mark, a wide line is one huge cell
            heads[mark], width = [], 0
        fitting = sum(len(row) == width for row in heads[mark])
        holding = sum(mark in line for line in bare)
        merits[mark] = bool(_rows_naming(heads[mark], names)), holding, fitting
    best, *rivals = [mark for mark in SEPARATORS if merits[mark] == max(merits.values())]
    if best == ";" and "," in rivals:
        cells = (re.sub(r"[^\w.,]", "", cell) for row in heads[";"] for cell in row if "," in cell)
        if not all(re.fullmatch(spellings.ANY_NUMBER, cell) for cell in cells):
            raise ValueError(
                "both commas and semicolons split every line evenly; "
                f"pass {option('separator', ',')} or {option('separator', ';')}"
            )
    return best


def _match_trailing_separators(head: list[_Row], width: int) -> None:
    """Some programs end the header with a separator but not the rows, or the other way round."""
    rows_have_one = not any(row[-1] for row in head if len(row) == width)
    for row in head[:MAX_TITLE_ROWS]:
        if not any(row[width:]):
            del row[width:]
        if rows_have_one and len(row) == width - 1:
            row.append("")


def _rows_naming(head: list[_Row], names: set[str]) -> list[int]:
    top = head[:MAX_TITLE_ROWS]
    return [at for at, row in enumerate(top) if not names.isdisjoint(map(folded, row))]


def _first_table_row(head: list[_Row], first_lines: list[int], width: int, told: bool) -> int:
    """Titles are shorter than the table, or padded to its width with empty cells."""
    for at, row in enumerate(head):
        filled = sum(map(bool, row))
        if filled and (told or filled > width / 2 or (len(row) == width and filled > 2)):
            if len(row) == width or told:
                return at
            if filled > 2:
                raise ValueError(
                    f"line {first_lines[at] + 1} has {len(row)} cells but most lines have {width}; "
                    "if it is the header, give it a cell for each column, row names included; "
                    f"if it is a title, pass {option('skip_lines', first_lines[at + 1])}"
                )
        elif width == 2 and len(row) == 2 and row[1]:  # an unnamed index and one column
            return at
    return next((at for at, row in enumerate(head) if len(row) == width), 0)


def _holds_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in NO_NUMBER]
    return sum(bool(STARTS_AS_NUMBER.match(cell)) for cell in present) > len(present) / 2


def _is_header(first: _Row, body: list[_Row]) -> bool:
    """Each column votes on whether its first cell is like the others."""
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
    if any(len(set(cells)) == len(cells) and not _holds_numbers(cells) for _, cells in filled):
        return False  # it has an id, so it is somebody's row
    # A column that has no unit may have a dash.
    return any(_holds_numbers(cells) for _, cells in filled) if filled else "-" in row
