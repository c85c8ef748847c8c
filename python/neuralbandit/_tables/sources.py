"""Gets a file or a frame into DuckDB, as a table `cells` with columns c0, c1, ...

Users' text reaches SQL only as parameters, which is why the columns go by position.
"""

from __future__ import annotations

import glob
import gzip
import os
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neuralbandit._tables.layout import Layout, load_text
from neuralbandit._tables.options import ReadOptions, Reference, option

_COPY_SIZE = 1 << 20
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst")


def connect(scratch: Path) -> Any:
    try:
        import duckdb
    except ImportError as error:
        raise ImportError(
            "reading tables needs DuckDB and SciPy (the 'tables' extra): pip install duckdb scipy"
        ) from error
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={**offline, "temp_directory": str(scratch / "spill")})
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def load(
    database: Any, source: Any, scratch: Path, options: ReadOptions, wanted: Sequence[Reference]
) -> Layout:
    """`wanted` are the columns that the caller has asked for, which helps to tell a header."""
    if isinstance(source, (str, os.PathLike)):
        return _load_file(database, Path(source).expanduser().absolute(), scratch, options, wanted)
    library = type(source).__module__.partition(".")[0]
    if library == "polars" and type(source).__name__ == "DataFrame":
        import polars

        frame = source.cast({polars.Null: polars.String})  # DuckDB refuses a column of no type
        relation = database.from_arrow(frame.__arrow_c_stream__())  # needs no PyArrow
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        frame = source.set_axis(map(str, range(source.shape[1])), axis=1)
        for name in frame.select_dtypes("category"):  # or DuckDB takes numbered ones for numbers
            frame[name] = frame[name].cat.rename_categories(str)
        relation = database.from_df(frame)
    else:
        raise TypeError(
            f"a table must be a path, or a pandas or Polars DataFrame, got {type(source).__name__}"
        )
    _store(relation)
    return Layout([str(name) for name in source.columns], "a data frame")


def _store(relation: Any) -> None:
    aliases = (f"#{at + 1} AS c{at}" for at in range(len(relation.columns)))
    relation.project(", ".join(aliases)).create("cells")


def _load_file(
    database: Any, path: Path, scratch: Path, options: ReadOptions, wanted: Sequence[Reference]
) -> Layout:
    """The name gives the format. DuckDB reads a plain copy, as it knows few encodings."""
    name, copy = path.name.lower(), scratch / "table"
    if name.endswith(_UNSUPPORTED):
        raise ValueError("this is a workbook or an archive; save the table as CSV or Parquet")
    open_file: Any = gzip.open if name.endswith(".gz") else open
    encoding = options.get("encoding", "utf-8-sig")
    is_parquet = name.removesuffix(".gz").endswith((".parquet", ".pq"))
    mode, reads, writes = ("b", None, None) if is_parquet else ("t", encoding, "utf-8")
    try:
        with (
            open_file(path, "r" + mode, encoding=reads) as file,
            copy.open("w" + mode, encoding=writes) as target,
        ):
            shutil.copyfileobj(file, target, _COPY_SIZE)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip file is damaged or misnamed: {error}") from None
    except UnicodeError:
        raise ValueError(
            f"this is not {options.get('encoding', 'utf-8')} text; name its encoding, such as "
            f"{option('encoding', 'cp1252')} for a Western Windows file, or 'utf-16'; if it is "
            "gzipped or Parquet, end its name in .gz or .parquet"
        ) from None
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None
    if is_parquet:
        relation = database.read_parquet(glob.escape(str(copy)), hive_partitioning=False)
        _store(relation)
        layout = Layout(relation.columns, "Parquet")
    else:
        layout = load_text(database, copy, options, wanted)
    copy.unlink()  # now, before the columns take their own memory: a temporary folder may be in RAM
    return layout
