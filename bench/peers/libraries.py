"""LinUCB in other Python libraries, one round at a time.

Each function takes contexts and labels, puts them in the form that its library reads fastest, and
returns a timer of a choice and its update. The libraries take seconds to import, so each waits
until it is used.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness.timing import Timer, seconds_each


def _timer(play: Callable[[Any, int], object], contexts: Sequence[Any], y: NDArray[Any]) -> Timer:
    rounds = list(zip(contexts, y.tolist(), strict=True))
    return lambda: seconds_each(play, rounds)


def mabwiser(X: NDArray[Any], y: NDArray[Any]) -> Timer:
    from mabwiser.mab import MAB, LearningPolicy

    arms = list(range(y.max() + 1))
    peer = MAB(arms, LearningPolicy.LinUCB(alpha=1.0))
    peer.fit(arms, [0] * len(arms), np.zeros((len(arms), X.shape[1])))  # it cannot start untrained

    def play(row: NDArray[Any], label: int) -> None:
        arm = peer.predict(row)
        peer.partial_fit([arm], [float(arm == label)], row)

    return _timer(play, list(X.astype(np.float64)[:, None]), y)


def river(X: NDArray[Any], y: NDArray[Any]) -> Timer:
    from river.bandit import LinUCBDisjoint

    arms, peer = list(range(y.max() + 1)), LinUCBDisjoint(seed=0)

    def play(context: dict[int, float], label: int) -> None:
        arm = peer.pull(arms, context=context)
        peer.update(arm, context, float(arm == label))

    contexts = [{i: float(row[i]) for i in np.flatnonzero(row).tolist()} for row in X]
    return _timer(play, contexts, y)


def coba(X: NDArray[Any], y: NDArray[Any]) -> Timer:
    """It has one model, of the context crossed with the arm, so its matrix is the largest."""
    from coba.learners import LinUCBLearner

    arms, peer = [tuple(row) for row in np.eye(y.max() + 1).tolist()], LinUCBLearner()

    def play(context: list[float], label: int) -> None:
        arm, probability = peer.predict(context, arms)[:2]
        peer.learn(context, arm, arm[label], probability)

    return _timer(play, X.astype(np.float64).tolist(), y)


LINUCB = {"River": river, "MABWiser": mabwiser, "coba": coba}
