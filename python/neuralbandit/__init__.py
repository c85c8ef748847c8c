"""Contextual bandits with neural networks, for streams that never end and keep changing."""

import importlib
from typing import TYPE_CHECKING

from neuralbandit import baselines, datasets, drift, integrations, reference
from neuralbandit._base.version import __version__
from neuralbandit._core import simd
from neuralbandit._policies.adaptive import AdaptiveBandit
from neuralbandit._policies.base import Policy
from neuralbandit._policies.decision import Decision
from neuralbandit._policies.hooks import Request
from neuralbandit._policies.model import Model
from neuralbandit._policies.native import load
from neuralbandit._policies.neural import NeuralBandit1, NeuralBandit2, NeuralBandit3
from neuralbandit._simulation.blocks import Block
from neuralbandit._simulation.results import Result
from neuralbandit._simulation.runner import run
from neuralbandit._simulation.streams import Stream

# Each of these loads its part of the package when it is first used.
_LAZY = {
    "Agent": "_serving.agent",
    "Batch": "_serving.results",
    "Choice": "_serving.results",
    "Comparison": "_experiments.comparison.comparison",
    "CompareError": "_experiments.comparison.driver",
    "compare": "_experiments.comparison.driver",
    "Estimate": "_data.logs.estimates",
    "evaluate": "_data.logs.evaluation",
    "Log": "_data.logs.log",
    "warm_start": "_data.logs.warm_start",
    "Report": "_serving.report",
}

if TYPE_CHECKING:
    from neuralbandit._data.logs.estimates import Estimate
    from neuralbandit._data.logs.evaluation import evaluate
    from neuralbandit._data.logs.log import Log
    from neuralbandit._data.logs.warm_start import warm_start
    from neuralbandit._experiments.comparison.comparison import Comparison
    from neuralbandit._experiments.comparison.driver import CompareError, compare
    from neuralbandit._serving.agent import Agent
    from neuralbandit._serving.report import Report
    from neuralbandit._serving.results import Batch, Choice
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AdaptiveBandit",
    "Agent",
    "Batch",
    "Block",
    "Choice",
    "CompareError",
    "Comparison",
    "Decision",
    "Estimate",
    "Log",
    "Model",
    "NeuralBandit1",
    "NeuralBandit2",
    "NeuralBandit3",
    "Policy",
    "Report",
    "Request",
    "Result",
    "Stream",
    "__version__",
    "baselines",
    "compare",
    "datasets",
    "drift",
    "evaluate",
    "integrations",
    "load",
    "reference",
    "run",
    "simd",
    "warm_start",
]
