"""Gets a file or a frame into DuckDB, as a table `cells` with columns c0, c1, ...

Users' text reaches SQL only as parameters, which is why the columns go by position.
"""

from __future__ import annotations

import glob
import gzip
import io
import os
import shutil
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from neuralbandit._tables.layout import Layout, load_text
from neuralbandit._tables.options import ReadOptions, Reference, option

_COPY_SIZE = 1 << 20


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
        relation = database.from_arrow(source.__arrow_c_stream__())  # needs no PyArrow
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
    import duckdb

    copy = scratch / "table"
    with path.open("rb") as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            magic = stream.peek(4)[:4]
            if magic == b"PK\x03\x04":
                raise ValueError("this is a workbook or a zip archive; save the table as CSV")
            is_plain = stream is raw and path.is_file()
            if magic == b"PAR1" and is_plain:
                return _load_parquet(database, path)
            if magic != b"PAR1":
                if is_plain and "encoding" not in options:
                    # Most files need no copy. If this fails, the copy mends it or says why.
                    with suppress(ValueError, duckdb.Error):
                        return load_text(database, path, scratch, options, wanted)
                _copy_as_utf8(stream, copy, options.get("encoding", "utf-8"))
                return load_text(database, copy, scratch, options, wanted)
            with copy.open("wb") as target:
                shutil.copyfileobj(stream, target, _COPY_SIZE)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"the gzip file is damaged: {error}") from None
    return _load_parquet(database, copy)


def _load_parquet(database: Any, path: Path) -> Layout:
    relation = database.read_parquet(glob.escape(str(path)), hive_partitioning=False)
    _store(relation)
    return Layout(relation.columns, "Parquet")


def _copy_as_utf8(stream: Any, copy: Path, encoding: str) -> None:
    """Python knows every encoding and takes mixed line ends; DuckDB does neither."""
    try:
        with (
            io.TextIOWrapper(stream, encoding) as text,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            target.write(text.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(text, target, _COPY_SIZE)
    except UnicodeError:
        raise ValueError(
            f"this is not {encoding} text; name its encoding, such as "
            f"{option('encoding', 'cp1252')} for a Western Windows file, or 'utf-16'"
        ) from None
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None
