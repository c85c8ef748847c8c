"""Reading and writing files."""

import csv
import gzip
import io
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

FORMULA_STARTS = "=+-@＝＋－＠"


def replace_file(path: PathLike, parts: Iterable[bytes]) -> None:
    """A crash leaves the old contents or the new, never a mixture."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    draft = target.with_name(f".neuralbandit-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def as_csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> bytes:
    """In which text stays text, when a spreadsheet opens it."""
    text = io.StringIO()
    # Text is always quoted, in case a spreadsheet splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _inert(cell: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and (cell.lstrip() or " ")[0] in FORMULA_STARTS
    return f"'{cell}" if is_formula else cell


@contextmanager
def opened(path: PathLike, mode: str = "rb", encoding: str | None = None) -> Iterator[Any]:
    """For reading. It is gzipped if its name says so."""
    open_file: Any = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    try:
        with open_file(Path(path).expanduser(), mode, encoding=encoding) as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip file is damaged or misnamed: {error}") from None
