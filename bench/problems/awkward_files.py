"""One small table, saved in sixteen awkward ways."""

from collections.abc import Sequence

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
