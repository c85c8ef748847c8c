"""DuckDB, Polars and pandas, each left to work a file out for itself, on awkward files."""

from __future__ import annotations

import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import polars as pl

import neuralbandit as nb
from bench.common import print_table

HEADER = ["age", "price", "city", "class"]
CITIES = ["Paris", "São Paulo", "Zürich"]
ROWS = [[f"{20 + i * 7 % 31}", f"{i * 1.25:.2f}", CITIES[i % 3], "ab"[i % 2]] for i in range(300)]
PRICES = [float(row[1]) for row in ROWS]


def text(rows: Sequence[Sequence[str]] = (HEADER, *ROWS), mark: str = ",", end: str = "\n") -> str:
    return "".join(mark.join(row) + end for row in rows)


def with_row(row: Sequence[str], at: int = 200) -> str:
    return text([HEADER, *ROWS[:at], row, *ROWS[at:]])


def with_missing_age(marker: str) -> str:
    return text([HEADER, *ROWS[:200], [marker, *ROWS[200][1:]], *ROWS[201:]])


FILES: dict[str, str | bytes] = {
    "tabs": text(mark="\t"),
    "semicolons": text(mark=";"),
    "decimal commas": text(mark=";").replace(".", ","),
    "byte-order mark": text().encode("utf-8-sig"),
    "Windows line ends": text(end="\r\n"),
    "Windows encoding": text().encode("cp1252"),
    "spaces round cells": text(mark=" , "),
    "no header": text(ROWS),
    "blank row": with_row([]),
    "row of separators": with_row([""] * 4),
    "title": "Sales in May\n\n" + text(),
    "row of units": with_row(["years", "EUR", "", ""], at=0),
    "? for missing": with_missing_age("?"),
    "n/a for missing": with_missing_age("n/a"),
    "short row": with_row(["1", "2"]),
    "long row": with_row(["1", "2", "Paris", "a", "5"]),
}


def with_neuralbandit(path: Path) -> pd.DataFrame:
    X, _ = nb.datasets.read_table(path, label=-1, scale=False)
    return pd.DataFrame(X[:, [0, -1 - len(CITIES)]])


READERS: dict[str, Callable[[Path], Any]] = {
    "DuckDB": lambda path: duckdb.read_csv(str(path)).df(),
    "Polars": lambda path: pd.DataFrame(pl.read_csv(path, infer_schema_length=None).to_dict()),
    "pandas": lambda path: pd.read_csv(path, sep=None, engine="python", skipinitialspace=True),
    "read_table": with_neuralbandit,
}


def verdict(read: Callable[[Path], Any], path: Path) -> str:
    """Right means every row and no other, with both columns of numbers read as numbers."""
    try:
        frame = read(path)
    except (ValueError, duckdb.Error, pl.exceptions.PolarsError):
        return "error"
    numbers = frame.select_dtypes("number")
    is_right = numbers.shape == (len(ROWS), 2) and np.array_equal(numbers.iloc[:, 1], PRICES)
    return "right" if is_right else "misread"


if __name__ == "__main__":
    print(f"DuckDB {duckdb.__version__}, Polars {pl.__version__}, pandas {pd.__version__}")
    warnings.simplefilter("ignore", UserWarning)
    verdicts = {}
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, content) in enumerate(FILES.items()):
            path = Path(folder) / f"{number}.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            verdicts[name] = [verdict(read, path) for read in READERS.values()]
    print_table(["File", *READERS], ([name, *row] for name, row in verdicts.items()))
    print()
    for reader, column in zip(READERS, zip(*verdicts.values(), strict=True), strict=True):
        print(reader, dict(Counter(column)))
