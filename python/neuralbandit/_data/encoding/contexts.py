"""What a dict of features may hold. The core reads plain values, and calls here for the rest."""

import base64
import json
import numbers
import reprlib
import sys
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from neuralbandit._base.checks import describe

Context = Mapping[str, Any]

MAX_MAGNITUDE = 1e16  # the most that a policy accepts
PACKED = "float32_base64"  # the one key of the JSON object that holds a long vector
_MAX_KEYS = 1_000_000  # more than fit in a context


def plain_dict(what: str, features: Any) -> dict[Any, Any]:
    if not _has_items(features):
        is_name = "description" in what and isinstance(features, (str, int))
        advice = "; to offer arms by name, pass available=" if is_name else ""
        raise TypeError(f"{what} must be a dict of features, got {type(features).__name__}{advice}")
    return dict(islice(features.items(), _MAX_KEYS))


def reject_key(what: str, key: Any) -> NoReturn:
    raise TypeError(f"in {what}, feature names must be strings, got {reprlib.repr(key)}")


def plain_value(what: str, key: str, value: Any, max_size: int) -> Any:
    """A value of a built-in type. A date becomes a tuple: its key in JSON, and its text."""
    name = f"feature {key!r:.80}" if what == "a context" else f"in {what}, feature {key!r:.80}"
    if isinstance(value, np.ndarray) and value.size > max_size:
        raise ValueError(
            f"{what} may take 1,000,000 characters as JSON, but {key!r:.80} takes more"
        )
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if _is_missing(value):
        return None
    if isinstance(value, str):
        return value
    if _is_number(value):
        return _number(name, value)
    if isinstance(value, (date, np.datetime64)):
        return _date(name, value)
    if _has_items(value) and (isinstance(value, Mapping) or value.index.inferred_type == "string"):
        return plain_dict(key, value)
    if isinstance(value, (set, frozenset)):
        if all(isinstance(item, str) for item in value):
            return sorted(value)
    elif isinstance(value, (list, tuple)) or getattr(value, "ndim", None) == 1:
        items = list(value)
        if all(isinstance(item, str) for item in items):
            return items
        if all(isinstance(item, Mapping) for item in items):
            return [plain_dict(key, item) for item in items]
        if all(_is_number(item) or _is_missing(item) for item in items):
            return [None if _is_missing(item) else _number(name, item) for item in items]
    raise TypeError(
        f"{name} must be a number, a string, a boolean, a date, None, a dict, a list "
        f"of strings or of dicts, or a vector of numbers, got {describe(value):.80}"
    )


def load_context(text: str) -> dict[str, Any]:
    """The dict that the core wrote as this JSON. It encodes exactly as the original did."""
    if '{"date' not in text and PACKED not in text:
        return dict(json.loads(text))
    return {key: _untagged(value) for key, value in json.loads(text).items()}


def _untagged(value: Any) -> Any:
    if type(value) is not dict:
        return [_untagged(item) for item in value] if type(value) is list else value
    if list(value) in (["date"], ["datetime"]):
        ((kind, written),) = value.items()
        return (date if kind == "date" else datetime).fromisoformat(written)
    if list(value) == [PACKED]:
        return np.frombuffer(base64.b64decode(value[PACKED]), "<f4").tolist()
    # A user's own dict of such a shape is written with an empty key added.
    if list(value) in (["date", ""], ["datetime", ""], [PACKED, ""]) and value[""] is None:
        del value[""]
    return {key: _untagged(item) for key, item in value.items()}


def _has_items(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(value, Mapping) or (pandas is not None and isinstance(value, pandas.Series))


def _is_missing(value: Any) -> bool:
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return bool(np.isnat(value))
    pandas = sys.modules.get("pandas")
    is_na = pandas is not None and (value is pandas.NA or value is pandas.NaT)
    return is_na or value is None or value is np.ma.masked


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, (np.bool_, numbers.Real, Decimal))
    return is_real and not isinstance(value, np.timedelta64)  # NumPy calls its durations real too


def _number(name: str, value: Any) -> float:
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    number = int(value) if isinstance(value, numbers.Integral) else float(value)
    if abs(number) > MAX_MAGNITUDE:
        shown = number if abs(number) < 1e30 or isinstance(number, float) else "far more"
        raise ValueError(
            f"{name} must be at most {MAX_MAGNITUDE:g} in size, got {shown}; if it "
            "is an id, pass it as a string"
        )
    return number


def _date(name: str, value: Any) -> tuple[str, str]:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
        if not isinstance(value, datetime):
            raise ValueError(f"{name} is a date outside the years 1 to 9999")
    if isinstance(value, datetime):
        return "datetime", datetime.isoformat(value)  # without pandas' nanoseconds
    return "date", value.isoformat()
