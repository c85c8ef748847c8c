"""Contextual bandits with neural networks, for streams that never end and keep changing."""

from neuralbandit import baselines, datasets, drift, integrations, reference
from neuralbandit._agent.agent import Agent
from neuralbandit._agent.results import Choice
from neuralbandit._comparison.comparison import Comparison
from neuralbandit._comparison.driver import CompareError, compare
from neuralbandit._core import simd
from neuralbandit._offline.estimates import Estimate
from neuralbandit._offline.evaluation import evaluate
from neuralbandit._offline.log import Log
from neuralbandit._offline.warm_start import warm_start
from neuralbandit._policies.adaptive import AdaptiveBandit
from neuralbandit._policies.base import Policy
from neuralbandit._policies.decision import Decision
from neuralbandit._policies.hooks import Request
from neuralbandit._policies.model import Model
from neuralbandit._policies.native import load
from neuralbandit._policies.neural import NeuralBandit1, NeuralBandit2, NeuralBandit3
from neuralbandit._report import Report
from neuralbandit._simulation.blocks import Block
from neuralbandit._simulation.results import Result
from neuralbandit._simulation.runner import run
from neuralbandit._simulation.streams import Stream
from neuralbandit._version import __version__

__all__ = [
    "AdaptiveBandit",
    "Agent",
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
