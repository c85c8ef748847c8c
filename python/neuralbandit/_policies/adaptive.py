"""AdaptiveBandit: the learner that needs no tuning."""

from dataclasses import dataclass
from typing import Any

from neuralbandit._base import checks
from neuralbandit._base.exports import exported
from neuralbandit._core import core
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

    It takes raw, unscaled features, plain arms or described candidates, and rewards of any
    frequency. It explores as much as it needs to, ignores what moves all arms alike, and reacts by
    itself when they change places. Its scores are expected rewards.
    """

    _format_1_widths = (256, 128)  # of the network in a file of that format

    def __init__(self, n_features: int, n_arms: int, *, seed: int | None = None) -> None:
        super().__init__(n_features, n_arms, seed=seed, options={})

    @property
    def changes(self) -> list[Change]:
        """The latest 1,000 reactions to change, oldest first, each with a `round` and an `arm`."""
        records = self._engine.inspect("changes").reshape(-1, 2).tolist()
        return [Change(int(when), None if arm < 0 else int(arm)) for when, arm in records]

    def _upgraded(self, config: dict[str, Any]) -> dict[str, Any]:
        if "_switches" in config:
            switches = dict(config.pop("_switches"))
            first, second = self._format_1_widths
            self._format_1_widths = (
                checks.integer("first_width", switches.get("first_width", first), 64, 4096),
                checks.integer("second_width", switches.get("second_width", second), 64, 4096),
            )
        return config

    def _build_engine(self, setup: core.Setup, n_arms: int) -> core.Engine:
        return core.adaptive_bandit(setup, *self._format_1_widths)
