"""Curves averaged over seeds. Where runs differ in length, they end with the shortest."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from neuralbandit._experiments.comparison.intervals import Mean, mean_over_seeds
from neuralbandit._simulation.results import Result

MeanCurve = tuple[NDArray[np.int64], Mean]  # the rounds played, and the mean at each

# A rate over fewer rounds is mostly noise, so windows are joined, down to this many points.
_ROUNDS_PER_POINT, _MIN_POINTS = 5_000, 50
_ROUND_STEPS = (1, 2, 5, 10, 20)  # so that no point straddles a drift at a round number


def cumulative_regret(results: Sequence[Result]) -> MeanCurve:
    rounds = np.append(0, _shortest(results))
    return rounds, mean_over_seeds(_regret_after(rounds, results))


def regret_per_round(results: Sequence[Result]) -> MeanCurve:
    """The mean over the rounds since the point before."""
    ends = _shortest(results)
    most = max(1, min(_ROUNDS_PER_POINT // ends[0], len(ends) // _MIN_POINTS))
    width = ends[0] * max(step for step in _ROUND_STEPS if step <= most)
    # What is left over joins the last point: alone, it would end the curve on a spike of noise.
    rounds = np.append(np.arange(0, ends[-1] - width + 1, width), ends[-1])
    return rounds[1:], mean_over_seeds(np.diff(_regret_after(rounds, results)) / np.diff(rounds))


def model_probabilities(name: str, results: Sequence[Result], arm: int | None) -> MeanCurve:
    """A column for each model. A committee with a choice for each arm is averaged over the arms."""
    rounds = _shortest(results)
    per_seed = []
    for result in results:
        chances = result.curve.model_probabilities
        if chances is None:
            raise ValueError(f"{name!r} kept no model probabilities; only committees have them")
        chances = chances.reshape(len(chances), -1, chances.shape[-1] if chances.ndim > 1 else 1)
        chances = chances[result.curve.rounds.searchsorted(rounds)]
        if arm is not None and arm >= chances.shape[1]:
            raise ValueError(f"{name!r} has no choice of model of its own for arm {arm}")
        per_seed.append(chances.mean(axis=1) if arm is None else chances[:, arm])
    return rounds, mean_over_seeds(per_seed)


KINDS: dict[str, Callable[[Sequence[Result]], MeanCurve]] = {
    "cumulative_regret": cumulative_regret,
    "regret_per_round": regret_per_round,
}


def _shortest(results: Sequence[Result]) -> NDArray[np.int64]:
    return min(results, key=lambda result: result.rounds).curve.rounds


def _regret_after(rounds: NDArray[np.int64], results: Sequence[Result]) -> NDArray[np.float64]:
    curves = [result.curve for result in results]
    return np.array(
        [
            np.interp(rounds, np.append(0, curve.rounds), np.append(0, curve.regret.cumsum()))
            for curve in curves
        ]
    )
