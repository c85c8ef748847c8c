"""An agent's settings: their checks and defaults, and the numbers as which they are stored."""

import math
from collections.abc import Mapping
from typing import Any

from neuralbandit._base import checks

Stored = Mapping[str, float]

UNLIMITED = 1e300  # stands for infinity, which JSON lacks
UNSTATED, STATED, SKIPPED = 0, 1, 2  # the `silence`: what is known of `default_reward`

DEFAULTS: Stored = {
    "reward_window": 600.0,
    "has_stated_window": False,
    "default_reward": 0.0,
    "silence": UNSTATED,
    "reward_low": -UNLIMITED,
    "reward_high": UNLIMITED,
    "expire_while_down": False,
    "sync": True,
    "checkpoint_every": 100_000,  # replaying this many events takes about a second
    "holdout": 0.0,
    "keep": UNLIMITED,
    "timeout": 5.0,
    "sticky": 0.0,
}


def to_stored(given: Mapping[str, Any]) -> dict[str, float]:
    """Checks the arguments of `Agent` that are settings. One that is None is left out."""
    stored: dict[str, float] = {}
    for name, value in given.items():
        match name:
            case _ if value is None:
                pass
            case "reward_window" | "keep" | "sticky":
                seconds = checks.real(name, value, 0, math.inf, above_low=name != "sticky")
                stored[name] = min(seconds, UNLIMITED)
            case "timeout":
                stored[name] = checks.real(name, value, 0, 86400, above_low=True)
            case "default_reward" if isinstance(value, str):
                checks.one_of(name, value, ["skip"])
                stored |= {name: 0, "silence": SKIPPED}
            case "default_reward":
                stored |= {name: checks.real(name, value, -UNLIMITED, UNLIMITED), "silence": STATED}
            case "reward_range":
                stored["reward_low"], stored["reward_high"] = _range(value)
            case "holdout":
                stored[name] = checks.real(name, value, 0, 1)
            case "checkpoint_every":
                stored[name] = checks.integer(name, value, 1, 10**12)
            case _:
                stored[name] = checks.flag(name, value)
    return stored | ({"has_stated_window": True} if "reward_window" in stored else {})


def check_together(settings: Stored, *, takes_any_reward: bool) -> None:
    low, high = reward_range(settings)
    if not takes_any_reward and math.isinf(high - low):
        raise ValueError(
            "this policy needs a finite reward_range; only AdaptiveBandit takes any reward"
        )
    if settings["silence"] == STATED:
        checks.real("default_reward", settings["default_reward"], low, high)


def reward_range(settings: Stored) -> tuple[float, float]:
    return _unlimited(settings["reward_low"]), _unlimited(settings["reward_high"])


def as_arguments(settings: Stored) -> dict[str, Any]:
    """As `Agent` takes them, and as its `config` shows them."""
    return {
        "reward_window": _unlimited(settings["reward_window"]),
        "default_reward": "skip" if settings["silence"] == SKIPPED else settings["default_reward"],
        "reward_range": reward_range(settings),
        "expire_while_down": bool(settings["expire_while_down"]),
        "sync": bool(settings["sync"]),
        "checkpoint_every": int(settings["checkpoint_every"]),
        "holdout": settings["holdout"],
        "keep": settings["keep"] if settings["keep"] < UNLIMITED else None,
        "timeout": settings["timeout"],
        "sticky": _unlimited(settings["sticky"]),
    }


def _unlimited(value: float) -> float:
    return value if abs(value) < UNLIMITED else math.copysign(math.inf, value)


def _range(given: Any) -> tuple[float, float]:
    try:
        low, high = (min(max(float(end), -UNLIMITED), UNLIMITED) for end in given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise ValueError(f"reward_range must be (low, high), and rising, got {given!r:.80}")
    return low, high
