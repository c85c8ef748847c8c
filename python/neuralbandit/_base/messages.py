"""What users are told: their values cut to a readable length, tables of text, and notes."""

import logging
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

reading_logger = logging.getLogger("neuralbandit.reading")


def listed(values: Sequence[Any], most: int = 12) -> str:
    shown = ", ".join(brief(value) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def brief(value: Any) -> str:
    return repr(value[:40] + "..." if isinstance(value, str) and len(value) > 40 else value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table's lines. The first column is set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]


def report_reading(source: Any, how: str, notes: Iterable[str], stacklevel: int = 2) -> None:
    """Logs how a table or a log was read, and warns of each thing that was left out or unclear."""
    name = Path(source).name if isinstance(source, (str, os.PathLike)) else "a frame"
    reading_logger.info("Read %s: %s.", name, how)
    for note in notes:
        warnings.warn(note, stacklevel=stacklevel + 1)
