"""Checks the arguments of an agent's calls, before any lock is taken."""

import math
from collections.abc import Mapping
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._data.encoding.names import Name, check_name

MAX_LABEL_LENGTH = 1000  # of a visitor, a part or an agent's name
MAX_REWARD = 1e300  # so that no sum of parts overflows
MAX_COSTS = 100_000  # in one budget
MAX_ROWS = 10_000_000


def reward(id: str, value: Any, part: Any = None, time: Any = None) -> tuple[Any, ...]:
    if type(id) is not str and not isinstance(id, str):
        raise TypeError(f"id must be a choice's .id, but got {checks.describe(id)}")
    if not id.isascii():
        raise ValueError(f"this agent never issued the id {id[:80]!r:.80}")
    if type(value) is float and -MAX_REWARD <= value <= MAX_REWARD and part is time is None:
        return id, value, "", None, "", None
    return id, *_outcome(value, part, time), "", None


def visitors_reward(
    visitor: Any, value: Any, part: Any = None, time: Any = None, arm: Any = None
) -> tuple[Any, ...]:
    known_as = label("visitor", visitor_id(visitor))
    return "", *_outcome(value, part, time), known_as, None if arm is None else check_name(arm)


def reward_columns(values: Any, ids: Any, visitors: Any, parts: Any, times: Any) -> tuple[Any, ...]:
    if (ids is None) == (visitors is None):
        raise ValueError("pass either ids or visitors, to say whose each reward is")
    if visitors is not None and times is None:
        raise ValueError("visitors needs times, which say which of their decisions earned each")
    rewards = _numbers("values", values)
    if len(rewards) > MAX_ROWS:
        raise ValueError(f"a batch may have at most {MAX_ROWS:,} rows, but has {len(rewards):,}")
    labels = {"ids": ids, "visitors": visitors, "parts": parts}
    columns: dict[str, Any] = {
        what: None if column is None else _one_dimensional(what, column, object).tolist()
        for what, column in labels.items()
    }
    columns["times"] = None if times is None else _numbers("times", _in_seconds(times))
    for what, column in columns.items():
        if column is not None and len(column) != len(rewards):
            raise ValueError(f"{what} has {len(column):,} rows, but values has {len(rewards):,}")
    return rewards, *columns.values()


def budget(costs: Any, total: Any, every: Any, mean: Any) -> tuple[dict[Name, float], float, float]:
    """The costs, the limit, and the period, which is 0 for a mean."""
    if not isinstance(costs, Mapping):
        raise TypeError(f"costs must be a dict of arms and costs, not {checks.describe(costs)}")
    if not 0 < len(costs) <= MAX_COSTS:
        raise ValueError(f"costs must name 1 to {MAX_COSTS:,} arms, but names {len(costs):,}")
    checked = {check_name(arm): _amount(f"the cost of {arm!r:.80}", costs[arm]) for arm in costs}
    if (total is None) == (mean is None):
        raise ValueError("pass either total, for each period, or mean, for each decision")
    if (total is None) != (every is None):
        raise ValueError("total and every go together, as in total=50, every=86400 for 50 a day")
    if total is None:
        return checked, _amount("mean", mean), 0.0
    return checked, _amount("total", total), checks.real("every", every, 1, 1e12)


def moment(what: str, value: Any) -> float:
    """Seconds by the agent's clock. A datetime without a zone is in UTC."""
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or timezone.utc).timestamp()
    return checks.real(what, value, -math.inf, math.inf)


def visitor_id(visitor: Any) -> str:
    if isinstance(visitor, str):
        return visitor and label("visitor", visitor)  # a missing cookie is no visitor
    if isinstance(visitor, bool) or not hasattr(visitor, "__index__"):
        raise TypeError(f"visitor must be a string or an integer, not {checks.describe(visitor)}")
    return label("visitor", str(int(visitor)))


def label(what: str, text: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a string, but got {checks.describe(text)}")
    is_storable = len(text) <= MAX_LABEL_LENGTH and text.encode(errors="replace").decode() == text
    if not text or not is_storable or "\0" in text:
        raise ValueError(
            f"{what} must be 1 to {MAX_LABEL_LENGTH:,} characters of valid Unicode without NUL, "
            f"but is {text[:60]!r}"
        )
    return str.__str__(text)


def _amount(what: str, value: Any) -> float:
    amount = checks.real(what, float(value) if isinstance(value, Decimal) else value, 0, 1e100)
    if 0 < amount < 1e-100:
        raise ValueError(f"{what} must be 0 or at least 1e-100, but is {amount}")
    return amount


def _outcome(value: Any, part: Any, time: Any) -> tuple[float, str, float | None]:
    value = float(value) if isinstance(value, Decimal) else value
    return (
        checks.real("reward", value, -MAX_REWARD, MAX_REWARD),
        "" if part is None else label("part", part),
        None if time is None else checks.real("time", moment("time", time), -1e299, 1e299),
    )


def _one_dimensional(what: str, column: Any, dtype: Any = None) -> NDArray[Any]:
    array = np.asarray(column, dtype)
    if array.ndim != 1:
        raise TypeError(f"{what} must be a list or a column, but got {checks.describe(column)}")
    return array


def _in_seconds(times: Any) -> NDArray[Any]:
    array = _one_dimensional("times", times)
    if array.dtype.kind == "M":
        return np.asarray((array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    is_dates = array.dtype == object and len(array) and isinstance(array[0], datetime)
    return np.frompyfunc(moment, 2, 1)("times", array) if is_dates else array


def _numbers(what: str, column: Any) -> NDArray[np.float64]:
    array = _one_dimensional(what, column)
    try:
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype}")
        numbers = np.ascontiguousarray(array, np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{what} must be numbers, but {error}") from None
    for row in np.flatnonzero(~(np.abs(numbers) <= MAX_REWARD))[:1]:
        raise ValueError(f"row {row + 1} of {what} must be a finite number, but is {numbers[row]}")
    return numbers
