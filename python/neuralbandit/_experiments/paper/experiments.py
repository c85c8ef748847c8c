"""Who plays what in the experiments of Allesiardo, Féraud and Bouneffouf (2014)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from neuralbandit import baselines, datasets
from neuralbandit._experiments.comparison.runs import MakePolicy, MakeStream
from neuralbandit._policies.model import Model
from neuralbandit._policies.neural import NeuralBandit1, NeuralBandit2, NeuralBandit3
from neuralbandit._policies.neural_options import MAX_WEIGHT
from neuralbandit._simulation.streams import Stream
from neuralbandit.drift import Rotate


class Reading(NamedTuple):
    """One way to read the paper's update rule."""

    name: str
    title: str
    options: Mapping[str, Any]


READINGS = (
    Reading("uncapped", "The paper's algorithm box: no cap", {"max_weight": math.inf}),
    Reading("greedy", "The paper's equation: greedy arm only", {"weighting": "greedy"}),
    Reading("default", f"Our default: weight capped at {MAX_WEIGHT:g}", {}),
)

WIDTHS = (1, 5, 25, 50, 100)
COMMITTEES = ("NeuralBandit2", "NeuralBandit3")
TEN_ALIKE = "NeuralBandit3 of ten C=5"
PAPER_BASELINES = ("Banditron", "LinUCB", "ContextualThompson")
OTHER_BASELINES = ("UCB", "UCT", "Exp3", "Exp4", "EpochGreedy")

# The winners of bench/suites/baselines.py: the option, its value without drift, and with it.
_TUNED = {
    "Banditron": ("gamma", 0.02, 0.05),
    "LinUCB": ("alpha", 0.1, 8),
    "ContextualThompson": ("alpha", 0.2, 0.2),
    "UCB": ("alpha", 0.05, 0.25),
    "UCT": ("alpha", 0.25, 1),
    "Exp3": ("gamma", 0.002, 0.0005),
    "Exp4": ("gamma", 0.005, 0.005),
    "EpochGreedy": ("exploitation", 0.3, 0.1),
}

_SYNTHETIC_ROUNDS = 500_000  # the paper's text does not say
_COVERTYPE_ROUNDS, ROUNDS_BETWEEN_DRIFTS = 5_000_000, 500_000


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    policies: Mapping[str, MakePolicy]
    make_stream: MakeStream
    neural: tuple[str, ...]
    """The policies that play once for each reading, under the names that `label` gives."""


def label(policy: str, reading: Reading) -> str:
    return f"{policy} ({reading.name})"


def single(width: int) -> str:
    return f"NeuralBandit1 C={width}"


def synthetic(shorten: int) -> Experiment:
    """Each seed draws a problem of its own. Every length is divided by `shorten`."""
    five_widths = [Model(width) for width in WIDTHS]
    neural: dict[str, MakePolicy] = {
        "NeuralBandit2": partial(NeuralBandit2, models=five_widths),
        "NeuralBandit3": partial(NeuralBandit3, models=five_widths),
        TEN_ALIKE: partial(NeuralBandit3, models=[Model(5)] * 10),
        **{single(width): partial(NeuralBandit1, hidden=width) for width in WIDTHS},
    }
    make_stream = partial(_synthetic_stream, _SYNTHETIC_ROUNDS // shorten)
    title = "the synthetic problem"
    return Experiment("synthetic", title, _in_each_reading(neural), make_stream, tuple(neural))


def covertype(table: tuple[Any, Any], drifts: bool, shorten: int) -> Experiment:
    policies = _in_each_reading({"NeuralBandit2": NeuralBandit2, "NeuralBandit3": NeuralBandit3})
    for name, (option, steady, drifting) in _TUNED.items():
        tuned = {option: drifting if drifts else steady}
        policies[name] = partial(getattr(baselines, name), **tuned)
    every = ROUNDS_BETWEEN_DRIFTS // shorten
    make_stream = partial(
        Stream.from_labels,
        *table,
        rounds=_COVERTYPE_ROUNDS // shorten,
        drift=Rotate(every) if drifts else None,
    )
    title = f"Covertype, labels rotated every {every:,} rounds" if drifts else "Covertype"
    return Experiment("drift" if drifts else "covertype", title, policies, make_stream, COMMITTEES)


def _synthetic_stream(rounds: int, *, seed: int) -> Stream:
    return Stream.from_means(*datasets.synthetic(seed=seed), rounds=rounds, seed=seed)


def _in_each_reading(neural: Mapping[str, MakePolicy]) -> dict[str, MakePolicy]:
    return {
        label(name, reading): partial(make, **reading.options)
        for reading in READINGS
        for name, make in neural.items()
    }
