"""AdaptiveBandit: the learner that needs no tuning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from neuralbandit._core import core
from neuralbandit._exports import exported
from neuralbandit._policies.native import NativePolicy


@dataclass(frozen=True)
class Change:
    """A reaction to a change in the rewards."""

    round: int
    """How many rewards the policy had learnt from when it reacted."""
    arm: int | None
    """The arm that had changed, or None if the policy could not pin it on one."""


@exported
class AdaptiveBandit(NativePolicy, kind="AdaptiveBandit"):
    """A neural network and a Bayesian linear model, blended by how well each has been forecasting.

    It takes raw, unscaled features and rewards of any frequency, explores as much as it needs to,
    and reacts by itself when the rewards change. Its scores are expected rewards.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        seed: int | None = None,
        _switches: Mapping[str, int] | None = None,
    ) -> None:
        # The switches are for the ablation, and may change in any release.
        options = {"_switches": dict(_switches)} if _switches else {}
        super().__init__(n_features, n_arms, seed=seed, options=options)

    @property
    def changes(self) -> list[Change]:
        """The latest 1,000 reactions to change, oldest first, each with a `round` and an `arm`."""
        records = self._engine.inspect("changes").reshape(-1, 2).tolist()
        return [Change(int(when), None if arm < 0 else int(arm)) for when, arm in records]

    def _build(self, setup: core.Setup, options: dict[str, Any]) -> core.Engine:
        switches = core.AdaptiveOptions()
        for name, value in options.get("_switches", {}).items():
            if name.startswith("_") or not hasattr(switches, name):
                raise ValueError(f"AdaptiveBandit has no switch {name!r}")
            setattr(switches, name, value)
        return core.adaptive_bandit(setup, switches)
