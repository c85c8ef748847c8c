"""Checks of single arguments. Each returns a plain Python value."""

import math
import numbers
import os
import reprlib
from collections.abc import Collection

import numpy as np

from neuralbandit._base.limits import MAX_SEED


def describe(value: object) -> str:
    return " ".join([type(value).__name__, *reprlib.repr(value).splitlines()])


def integer(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be an integer, but got {describe(value)}")
    if not low <= int(value) <= high:
        shown = int(value) if abs(int(value)) < 10**30 else "far outside that"
        raise ValueError(f"{name} must be between {low:,} and {high:,}, but is {shown}")
    return int(value)


def real(name: str, value: object, low: float, high: float, *, above_low: bool = False) -> float:
    """A number in [low, high], or in (low, high]."""
    if not isinstance(value, (float, int, np.floating, np.integer, np.bool_, numbers.Real)):
        raise TypeError(f"{name} must be a number, but got {describe(value)}")
    interval = "(" if above_low else "["
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} must be in {interval}{low:g}, {high:g}], but is huge") from None
    if not low <= number <= high or (above_low and number == low):
        raise ValueError(f"{name} must be in {interval}{low:g}, {high:g}], but is {number}")
    return number


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, but got {describe(value)}")
    return bool(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(choices)}, but is {reprlib.repr(value)}")


def seed(value: object) -> int:
    """The seed, or a fresh one for None: of 48 bits, which JSON readers hold exactly."""
    if value is None:
        return int.from_bytes(os.urandom(6), "little")
    return integer("seed", value, 0, MAX_SEED)


def check_reward_range(reward_range: tuple[float, float]) -> tuple[float, float]:
    problem = f"reward_range must be (low, high), finite and rising, got {reward_range!r:.80}"
    try:
        low, high = map(float, reward_range)
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if not 0 < high - low < math.inf:
        raise ValueError(problem)
    return low, high
