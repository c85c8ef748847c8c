"""What a context may hold, and how one is written as text."""

from __future__ import annotations

import json
import numbers
import reprlib
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timezone
from decimal import Decimal
from typing import Any, Literal

import numpy as np

Context = Mapping[str, Any]
Kind = Literal["number", "category", "date"]

MAX_MAGNITUDE = 1e16  # the most that a policy accepts
_NUMBERS = (float, int, np.bool_, numbers.Real, Decimal)  # NumPy calls its durations real too
_LISTS = (list, tuple, set, frozenset)


def features_of(context: Context) -> Iterator[tuple[str, Kind, Any]]:
    """Check a context and yield (key, kind, value): a float, a string or Unix seconds."""
    if not isinstance(context, Mapping):
        raise TypeError(f"a context must be a dict of features, got {type(context).__name__}")
    for key, value in context.items():
        if not isinstance(key, str):
            raise TypeError(f"feature names must be strings, got {reprlib.repr(key)}")
        if value is None:
            continue
        if isinstance(value, str):
            yield key, "category", str.__str__(value)
        elif isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64):
            yield key, "number", _number(key, value)
        elif isinstance(value, date):
            yield key, "date", _unix_seconds(key, value)
        elif isinstance(value, _LISTS) and all(isinstance(item, str) for item in value):
            for item in sorted(set(value)):
                yield key, "category", str.__str__(item)
        else:
            raise TypeError(
                f"feature {key!r} must be a number, a string, a boolean, a date, None or a list "
                f"of strings, got {type(value).__name__} {reprlib.repr(value)}"
            )


def _number(key: str, value: Any) -> float:
    if value != value:
        raise ValueError(f"feature {key!r} is NaN; pass None for a missing value")
    if not abs(value if isinstance(value, int) else float(value)) <= MAX_MAGNITUDE:
        raise ValueError(
            f"feature {key!r} must be at most {MAX_MAGNITUDE:g} in size, got "
            f"{reprlib.repr(value)}; if it is an id, pass it as a string"
        )
    return float(value)


def _unix_seconds(key: str, value: date) -> float:
    if value != value:
        raise ValueError(f"feature {key!r} is NaT; pass None for a missing value")
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    # A time without a zone is read as UTC, so that the machine's own zone changes nothing.
    return datetime.timestamp(value if value.tzinfo else value.replace(tzinfo=timezone.utc))


def hour_and_weekday(seconds: Any) -> tuple[Any, Any]:
    """The hour and weekday (Monday is 0) in UTC of one Unix time, or of an array of them."""
    return seconds // 3600 % 24, (seconds // 86400 + 3) % 7


def _to_json(value: Any) -> Any:
    if isinstance(value, datetime):
        return {"datetime": datetime.isoformat(value)}  # without pandas' nanoseconds
    if isinstance(value, date):
        return {"date": value.isoformat()}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, _LISTS):
        return sorted(value)
    return value.item() if isinstance(value, (np.bool_, np.integer)) else float(value)


_JSON = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), default=_to_json, check_circular=False
)


def dump_context(context: Context) -> str:
    """A context that an encoder has accepted, as JSON that is valid Unicode."""
    text = _JSON.encode(context)
    # Half of a surrogate pair is not, and becomes the same escape as JSON's.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def load_context(text: str) -> dict[str, Any]:
    """The inverse of `dump_context`; the result encodes exactly as the original did."""
    context: dict[str, Any] = json.loads(text)
    for key, value in context.items():
        if type(value) is dict:
            ((kind, written),) = value.items()
            context[key] = (date if kind == "date" else datetime).fromisoformat(written)
    return context
