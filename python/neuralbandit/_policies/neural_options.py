"""The arguments of NeuralBandit1, 2 and 3, shared by the core and the NumPy reference."""

import math
from typing import Any

from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_THREADS
from neuralbandit._policies.base import Policy
from neuralbandit._policies.model import Model, Models, checked_models, to_data

GAMMA = 0.005
GAMMA_MODEL = 0.1
# Chosen from the table of caps in docs/methods/algorithms.md.
MAX_WEIGHT = 2.0


class SingleModel(Policy):
    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        hidden: int | tuple[int, ...] = 25,
        learning_rate: float = 0.1,
        bias: bool = False,
        gamma: float = GAMMA,
        weighting: str = "inverse",
        max_weight: float = MAX_WEIGHT,
        threads: int = 1,
        seed: int | None = None,
    ) -> None:
        options = single_model(hidden, learning_rate, bias)
        options |= _common(gamma, weighting, max_weight, threads)
        super().__init__(n_features, n_arms, seed=seed, options=options)


class Committee(Policy):
    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        models: Models = None,
        gamma: float = GAMMA,
        gamma_model: float = GAMMA_MODEL,
        weighting: str = "inverse",
        max_weight: float = MAX_WEIGHT,
        threads: int = 1,
        seed: int | None = None,
    ) -> None:
        options: dict[str, Any] = {
            "models": [to_data(model) for model in checked_models(models)],
            "gamma_model": checks.real("gamma_model", gamma_model, 0, 1, above_low=True),
        }
        options |= _common(gamma, weighting, max_weight, threads)
        super().__init__(n_features, n_arms, seed=seed, options=options)


def single_model(hidden: int | tuple[int, ...], learning_rate: float, bias: bool) -> dict[str, Any]:
    options = to_data(Model(hidden, learning_rate, bias))
    del options["seed"]
    return options


def _common(gamma: float, weighting: str, max_weight: float, threads: int) -> dict[str, Any]:
    return {
        "gamma": checks.real("gamma", gamma, 0, 1),
        "weighting": checks.one_of("weighting", weighting, ("inverse", "greedy")),
        "max_weight": checks.real("max_weight", max_weight, 1, math.inf),
        "threads": checks.integer("threads", threads, 1, MAX_THREADS),
    }


def models_in(options: dict[str, Any]) -> list[Model]:
    if "models" in options:
        return checked_models(options["models"])
    return [Model(options["hidden"], options["learning_rate"], options["bias"])]
