"""LinUCB in other Python libraries, timed one round at a time.

Each timer takes contexts and labels, puts them in the form that its library reads fastest, and
only then starts the clock. It returns the seconds that a choice and its update take.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from coba.learners import LinUCBLearner
from mabwiser.mab import MAB, LearningPolicy
from numpy.typing import NDArray
from river.bandit import LinUCBDisjoint

Timer = Callable[[NDArray[Any], NDArray[Any]], float]


def seconds_a_round(
    play: Callable[[Any, int], object], contexts: Sequence[Any], y: NDArray[Any]
) -> float:
    labels = y.tolist()
    start = time.perf_counter()
    for context, label in zip(contexts, labels, strict=True):
        play(context, label)
    return (time.perf_counter() - start) / len(labels)


def _mabwiser(X: NDArray[Any], y: NDArray[Any]) -> float:
    arms = list(range(y.max() + 1))
    peer = MAB(arms, LearningPolicy.LinUCB(alpha=1.0))
    peer.fit(arms, [0] * len(arms), np.zeros((len(arms), X.shape[1])))  # it cannot start untrained

    def play(row: NDArray[Any], label: int) -> None:
        arm = peer.predict(row)
        peer.partial_fit([arm], [float(arm == label)], row)

    return seconds_a_round(play, list(X.astype(np.float64)[:, None]), y)


def _river(X: NDArray[Any], y: NDArray[Any]) -> float:
    arms, peer = list(range(y.max() + 1)), LinUCBDisjoint(seed=0)

    def play(context: dict[int, float], label: int) -> None:
        arm = peer.pull(arms, context=context)
        peer.update(arm, context, float(arm == label))

    contexts = [{i: float(row[i]) for i in np.flatnonzero(row).tolist()} for row in X]
    return seconds_a_round(play, contexts, y)


def _coba(X: NDArray[Any], y: NDArray[Any]) -> float:
    """It has one model, of the context crossed with the arm, so its matrix is the largest."""
    arms, peer = [tuple(row) for row in np.eye(y.max() + 1).tolist()], LinUCBLearner()

    def play(context: list[float], label: int) -> None:
        arm, probability = peer.predict(context, arms)[:2]
        peer.learn(context, arm, arm[label], probability)

    return seconds_a_round(play, X.astype(np.float64).tolist(), y)


LINUCB: dict[str, Timer] = {"MABWiser": _mabwiser, "River": _river, "coba": _coba}
