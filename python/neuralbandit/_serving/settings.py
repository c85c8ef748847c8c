"""An agent's arguments: their checks, and what happens to them when a journal is reopened."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from neuralbandit._base import checks
from neuralbandit._policies.base import Policy
from neuralbandit._policies.native import KINDS, NativePolicy

MakePolicy = Callable[..., Policy]

MIN_WIDTH, MAX_WIDTH = 8, 1 << 20
ADAPTIVE_WIDTH = 1 << 14  # AdaptiveBandit pays only for the features that it has seen
OTHER_WIDTH = 512  # the other policies pay for every position, and LinUCB for its square


@dataclass(frozen=True)
class Settings:
    reward_window: float = 600.0
    default_reward: float = 0.0
    reward_range: tuple[float, float] = (0.0, 1.0)
    expire_while_down: bool = False
    sync: bool = False
    # Replaying this many events takes about a second.
    checkpoint_every: int = 100_000
    holdout: float = 0.0
    keep: float | None = None

    def updated(self, given: dict[str, Any]) -> Settings:
        """These settings, with the given ones in their place."""
        new = replace(self, **given)
        low, high = checks.check_reward_range(new.reward_range)
        window = checks.real("reward_window", new.reward_window, 0, math.inf, above_low=True)
        keep = math.inf if new.keep is None else new.keep
        keep = checks.real("keep", keep, 0, math.inf, above_low=True)
        return Settings(
            window,
            checks.real("default_reward", new.default_reward, low, high),
            (low, high),
            checks.flag("expire_while_down", new.expire_while_down),
            checks.flag("sync", new.sync),
            checks.integer("checkpoint_every", new.checkpoint_every, 1, 10**12),
            checks.real("holdout", new.holdout, 0, 1),
            None if keep == math.inf else keep,
        )


def check_width(n_features: Any) -> int:
    return checks.integer("n_features", n_features, MIN_WIDTH, MAX_WIDTH)


def build_policy(make: MakePolicy, n_features: int, n_arms: int, seed: int) -> NativePolicy:
    if not callable(make):
        raise TypeError(
            "policy must be a class, such as nb.AdaptiveBandit, or a function that takes "
            f"(n_features, n_arms, seed=...), but got {checks.describe(make)}"
        )
    policy = make(n_features, n_arms, seed=seed)
    if not isinstance(policy, NativePolicy) or type(policy) not in KINDS.values():
        raise TypeError(
            f"an agent needs a built-in policy, but got {type(policy).__name__}; one written in "
            "Python cannot be stored, since loading it would run code"
        )
    if (policy.n_features, policy.n_arms) != (n_features, n_arms):
        raise ValueError(
            f"policy was asked for {n_features} features and {n_arms} arms, but built "
            f"{policy.n_features} and {policy.n_arms}"
        )
    return policy


def policy_options(policy: Policy) -> dict[str, Any]:
    """What tells this policy from another of its size, as plain data."""
    sizes = ("n_features", "n_arms", "seed")
    options = {name: value for name, value in policy.config.items() if name not in sizes}
    return {"kind": type(policy).__name__, **options}
