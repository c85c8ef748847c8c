"""NeuralBandit1, 2 and 3 (Allesiardo, Féraud and Bouneffouf, 2014)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.exports import exported
from neuralbandit._core import core
from neuralbandit._policies import neural_options
from neuralbandit._policies.model import to_core
from neuralbandit._policies.native import NativePolicy
from neuralbandit._policies.neural_options import Committee, SingleModel


def _core_options(options: dict[str, Any]) -> core.NeuralOptions:
    return core.NeuralOptions(
        [to_core(model) for model in neural_options.models_in(options)],
        options["gamma"],
        options["weighting"] == "greedy",
        options["max_weight"],
        options["threads"],
    )


@exported
class NeuralBandit1(SingleModel, NativePolicy, kind="NeuralBandit1"):
    """One sigmoid network per arm. Plays the best arm, or with chance `gamma` any arm.

    `weighting="inverse"` weights each step by 1/probability, up to `max_weight`. `"greedy"` learns
    from the greedy arm alone. Without `bias`, an all-zero context teaches the first layer nothing.
    Features should be of the order of 1. The result is the same for any number of `threads`.
    """

    def _build_engine(self, setup: core.Setup, n_arms: int) -> core.Engine:
        return core.neural_bandit1(setup, _core_options(self._options))


@exported
class NeuralBandit2(Committee, NativePolicy, kind="NeuralBandit2"):
    """A committee of `models` (default: the paper's 15). Exp3 draws the one that picks the arm.

    `gamma_model` is Exp3's exploration. The other options are those of `NeuralBandit1`.
    """

    @property
    def model_probabilities(self) -> NDArray[np.float64]:
        """Exp3's chance of drawing each model."""
        return self._engine.inspect("model_probabilities")

    def _build_engine(self, setup: core.Setup, n_arms: int) -> core.Engine:
        return core.neural_bandit2(
            setup, _core_options(self._options), self._options["gamma_model"]
        )


@exported
class NeuralBandit3(Committee, NativePolicy, kind="NeuralBandit3"):
    """As `NeuralBandit2`, but each arm has an Exp3 of its own, to draw the model that scores it."""

    @property
    def model_probabilities(self) -> NDArray[np.float64]:
        """The chance of drawing each model: a row for each arm."""
        n_models = len(self._options["models"])
        return self._engine.inspect("model_probabilities").reshape(-1, n_models)

    def _build_engine(self, setup: core.Setup, n_arms: int) -> core.Engine:
        return core.neural_bandit3(
            setup, _core_options(self._options), self._options["gamma_model"]
        )
