"""The options of NeuralBandit1, 2 and 3, shared by the core's policies and the NumPy reference."""

import math
from typing import Any

from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_THREADS
from neuralbandit._policies.model import Model, Models, checked_models, to_data

GAMMA = 0.005
GAMMA_MODEL = 0.1
# Chosen from the table of caps in docs/algorithms.md.
MAX_WEIGHT = 2.0


def single_model(hidden: int | tuple[int, ...], learning_rate: float, bias: bool) -> dict[str, Any]:
    options = to_data(Model(hidden, learning_rate, bias))
    del options["seed"]
    return options


def committee(models: Models, gamma_model: float) -> dict[str, Any]:
    return {
        "models": [to_data(model) for model in checked_models(models)],
        "gamma_model": checks.real("gamma_model", gamma_model, 0, 1, above_low=True),
    }


def common(gamma: float, weighting: str, max_weight: float, threads: int) -> dict[str, Any]:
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
