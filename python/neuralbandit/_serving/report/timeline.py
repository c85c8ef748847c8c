"""Cuts a stretch of time into round periods, and names them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

import numpy as np
from numpy.typing import NDArray

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 7 * 86400
_UNITS = {WEEK: "week", DAY: "day", HOUR: "hour", MINUTE: "minute", 1: "second"}
_STEPS = (1, 5, 15, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, WEEK)
_A_MONDAY = 4 * DAY
_CALENDAR = (9e8, 9e9)  # other clocks are a simulation's, and are shown as time since the start


@dataclass(frozen=True)
class Timeline:
    first: float
    last: float
    start: float  # of the first period
    step: int
    periods: int

    @classmethod
    def spanning(cls, times: NDArray[Any], most_periods: int) -> Timeline:
        first, last = float(times.min()), float(times.max())
        shortest = (last - first) / min(most_periods, len(np.unique(times)))  # a batch has one time
        step = next((step for step in _STEPS if step >= shortest), None)
        step = step or math.ceil(shortest / WEEK) * WEEK
        origin = (_A_MONDAY if step >= WEEK else 0) if _is_calendar(first, last) else first
        start = first - (first - origin) % step
        # A sliver at the end joins the period before it: alone, its noise would look like news.
        whole = int((last - start) // step)
        is_sliver = 2 * whole * np.mean(times >= start + whole * step) < 1 and whole > 0
        return cls(first, last, start, step, whole + (not is_sliver))

    def period_of(self, times: NDArray[Any]) -> NDArray[Any]:
        return np.asarray((times - self.start) // self.step, np.intp).clip(0, self.periods - 1)

    def position(self, time: float) -> float:
        """From 0 to 1."""
        return min((time - self.start) / (self.step * self.periods), 1)

    def label(self, period: int) -> str:
        """Short, for an axis."""
        time, span = self.start + period * self.step, self.last - self.first
        if self.step >= DAY:
            return self.moment(time, "%b %Y" if span > 400 * DAY else "%d %b")
        clock = "%H:%M:%S" if self.step < MINUTE else "%H:%M"
        return self.moment(time, f"%d %b {clock}" if span > DAY else clock)

    def moment(self, time: float, pattern: str = "%d %b %Y, %H:%M UTC") -> str:
        if _is_calendar(self.first, self.last):
            return datetime.fromtimestamp(time, timezone.utc).strftime(pattern)
        unit = next(unit for unit in _UNITS if unit <= min(self.step, DAY))
        return f"{_UNITS[unit]} {round((time - self.first) / unit, 1):,g}"


def duration(seconds: float) -> str:
    """To follow "every"."""
    unit = next((unit for unit in _UNITS if seconds % unit == 0), 1)
    return _UNITS[unit] if unit == seconds else f"{seconds / unit:,.10g} {_UNITS[unit]}s"


def _is_calendar(first: float, last: float) -> bool:
    return _CALENDAR[0] < first and last < _CALENDAR[1]
