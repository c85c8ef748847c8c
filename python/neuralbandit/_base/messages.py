"""Users' values in messages, cut to a readable length."""

from collections.abc import Sequence
from typing import Any


def listed(values: Sequence[Any], most: int = 12) -> str:
    shown = ", ".join(brief(value) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def brief(value: Any) -> str:
    return repr(value[:40] + "..." if isinstance(value, str) and len(value) > 40 else value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
