"""Gets a file or a frame into DuckDB, as a table `cells` with columns c0, c1, ...

Users' text reaches SQL only as parameters, which is why the columns go by position.
"""

import csv
import glob
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from neuralbandit._base.errors import require_extra
from neuralbandit._base.files import opened
from neuralbandit._base.messages import brief
from neuralbandit._data.tables.layout import Layout, find_layout
from neuralbandit._data.tables.options import ReadOptions, Reference, find_column, option, reworded
from neuralbandit._data.tables.spellings import CODE, PLAIN_NUMBER, THOUSANDS

HEAD_LINES = 500  # enough to see the layout; every row is checked when it is loaded
MAX_REJECTS = 10_000  # DuckDB keeps each line that it cannot read in memory
_QUICK_MISSING = ["?", "NA", "N/A", "n/a", "NULL", "null"]  # common, so read without a detour
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst")


def connect(scratch: Path) -> Any:
    duckdb = require_extra("tables", "reading tables", "duckdb", "duckdb scipy")
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={**offline, "temp_directory": str(scratch / "spill")})
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def load(
    database: Any, source: Any, scratch: Path, options: ReadOptions, wanted: Sequence[Reference]
) -> Layout:
    """`wanted` are the columns that the caller has asked for, which helps to tell a header."""
    if isinstance(source, (str, os.PathLike)):
        return _load_file(database, Path(source), scratch / "table", options, wanted)
    library = type(source).__module__.partition(".")[0]
    if library == "polars" and type(source).__name__ == "DataFrame":
        import polars

        frame = source.cast({polars.Null: polars.String})  # DuckDB refuses a column of no type
        relation = database.from_arrow(frame.__arrow_c_stream__())  # needs no PyArrow
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        relation = _from_pandas(database, source.set_axis(map(str, range(source.shape[1])), axis=1))
    elif library == "pyarrow" and hasattr(source, "column_names"):
        relation = database.from_arrow(source)
    else:
        raise TypeError(
            f"a table must be a path, or from pandas, Polars or Arrow, got {type(source).__name__}"
        )
    _store(relation)
    names = source.column_names if library == "pyarrow" else source.columns
    return Layout([str(name) for name in names], "a data frame")


def _from_pandas(database: Any, frame: Any) -> Any:
    from pandas.api.types import infer_dtype

    for name, column in list(frame.items()):
        if hasattr(column, "sparse"):
            frame[name] = column = column.sparse.to_dense()
        if (kind := infer_dtype(column)) in ("period", "interval"):  # DuckDB has no such types
            frame[name] = column.astype("string")
        elif kind == "categorical":  # or numbered ones become numbers
            frame[name] = column.cat.rename_categories(str)
        elif kind.startswith("mixed"):
            with suppress(TypeError):  # DuckDB refuses True among numbers
                frame[name] = column + 0
    # Or a sample decides the type of a column of objects, and the other values are rounded to it.
    database.execute(f"SET pandas_analyze_sample = {len(frame) + 1}")
    return database.from_df(frame)


def _store(relation: Any) -> None:
    aliases = (f"#{at + 1} AS c{at}" for at in range(len(relation.columns)))
    relation.project(", ".join(aliases)).create("cells")


def _load_file(
    database: Any, path: Path, copy: Path, options: ReadOptions, wanted: Sequence[Reference]
) -> Layout:
    """The name gives the format. DuckDB reads a plain copy, as it knows few encodings."""
    name, encoding = path.name.lower(), options.get("encoding", "utf-8")
    if name.endswith(_UNSUPPORTED):
        raise ValueError("this is a workbook or an archive; save the table as CSV or Parquet")
    try:
        if name.removesuffix(".gz").endswith((".parquet", ".pq")):
            with opened(path) as file, copy.open("wb") as target:
                shutil.copyfileobj(file, target)
            relation = database.read_parquet(glob.escape(str(copy)), hive_partitioning=False)
            _store(relation)
            return Layout(relation.columns, "Parquet")
        with opened(path, "rt", encoding) as file:
            return _load_text(database, file, copy, options, wanted)
    except UnicodeError:
        raise ValueError(
            f"this is not {encoding} text; name its encoding, such as "
            f"{option('encoding', 'cp1252')} for a Western Windows file, or 'utf-16'; if it is "
            "gzipped or Parquet, end its name in .gz or .parquet"
        ) from None
    except (LookupError, csv.Error) as error:  # an unknown encoding, or a huge cell
        raise ValueError(f"the table cannot be read: {error}") from None
    finally:
        copy.unlink(missing_ok=True)  # before the columns take their memory: it may be in RAM


def _load_text(
    database: Any, file: TextIO, copy: Path, options: ReadOptions, wanted: Sequence[Reference]
) -> Layout:
    skipped = options.get("skip_lines", 0)
    lines = [line.lstrip("\ufeff") for line in islice(file, skipped, skipped + HEAD_LINES)]
    layout = find_layout(lines, options, wanted)
    with copy.open("w", encoding="utf-8") as target:
        # DuckDB skips a quoted title of several lines as one, so it gets stand-ins to count.
        target.writelines(["-\n" * (skipped + layout.top_lines), *lines[layout.top_lines :]])
        shutil.copyfileobj(file, target)

    names = [name or f"column{at}" for at, name in enumerate(layout.names)]
    try:
        as_text = {find_column(names, column) for column in (*wanted, *options["categorical"])}
    except ValueError as error:
        hint = f"; it was read as {layout.description}: see separator= and header= (--header)"
        raise reworded(error, after="" if any(layout.names) else hint) from None
    # DuckDB blanks these markers in every column, but a categorical one must keep them.
    markers = [""] if options["categorical"] else ["", *_QUICK_MISSING]
    # Numbers are parsed as they are loaded where that is safe, which is several times quicker.
    plain = {
        at: cells
        for at, column in enumerate(zip(*layout.sample, strict=True))
        if at not in as_text and _are_plain_numbers(cells := set(column) - set(markers))
    }
    if options.get("decimal") != ",":
        layout.has_decimal_points = any("." in "".join(cells) for cells in plain.values())
    # Below the sample, a 1.234 among whole numbers may be a thousand and more.
    usual = "." if layout.has_decimal_points or layout.separator != ";" else ","
    numeric = set(plain) if options.get("decimal", usual) == "." else set()
    _load_rows(database, copy, layout, skipped + layout.top_lines, numeric, markers)
    return layout


def _are_plain_numbers(cells: set[str]) -> bool:
    if all(map(THOUSANDS.fullmatch, cells)) and any("." in cell for cell in cells):
        return False  # 1.234 may be a thousand and more
    # Codes have one width, and those that start with a zero may all be further down.
    if (
        len(widths := set(map(len, cells))) == 1
        and widths != {1}
        and all(map(str.isdecimal, cells))
    ):
        return False
    if any(re.fullmatch(CODE, cell) for cell in cells):
        return False
    return bool(cells) and all(map(PLAIN_NUMBER.fullmatch, cells))


def _load_rows(
    database: Any, path: Path, layout: Layout, skip: int, numeric: set[int], markers: list[str]
) -> None:
    separator, width = layout.separator, len(layout.names)
    types = {f"c{at}": "DOUBLE" if at in numeric else "VARCHAR" for at in range(width)}
    text = [name for name, kind in types.items() if kind == "VARCHAR"]
    query = f"""CREATE OR REPLACE TABLE cells AS FROM read_csv(
        ?, delim = ?, skip = ?, columns = ?, nullstr = ?, auto_detect = false, header = false,
        quote = '"', escape = '"', hive_partitioning = false, store_rejects = true,
        rejects_limit = {MAX_REJECTS} {f", force_not_null = {text}" if text else ""})"""
    database.execute(query, [glob.escape(str(path)), separator, skip, types, markers])
    rejects = database.execute(
        "SELECT line, error_type::VARCHAR, csv_line, column_name FROM reject_errors ORDER BY line"
    ).fetchall()
    database.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
    for line, problem, content, _ in rejects:
        is_blank = not re.sub(r'[\s"]', "", content).strip(separator)
        if problem != "CAST" and (not is_blank or len(rejects) >= MAX_REJECTS):
            raise ValueError(
                f"line {line} does not have {width:,} cells separated by {separator!r} "
                f"({problem.lower()}): {brief(content.strip())}; mend or delete it, or pass "
                "separator= (--separator) or skip_lines= (--skip-lines)"
            )
    # A column with more than plain numbers further down is text, for `Cells` to look into.
    if worded := {int(name[1:]) for _, problem, _, name in rejects if problem == "CAST"}:
        numeric = numeric - worded if len(rejects) < MAX_REJECTS else set()
        _load_rows(database, path, layout, skip, numeric, markers)
