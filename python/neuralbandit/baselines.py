"""The policies that the paper measures itself against, or builds on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_ARMS, MAX_FEATURES
from neuralbandit._core import core
from neuralbandit._policies import model, neural_options
from neuralbandit._policies.native import NativePolicy

__all__ = [
    "UCB",
    "UCT",
    "Banditron",
    "ContextualThompson",
    "EpochGreedy",
    "Exp3",
    "Exp4",
    "LinUCB",
]

_MAX_ALPHA = 1e6
_MAX_MEMORY = 1e9
_MAX_ADVISERS = 10_000
# Below this, an arm's share of the exploration could round to a probability of 0.
_MIN_GAMMA = 1e-12


def _ridge_options(alpha: float, ridge: float, bias: bool) -> dict[str, Any]:
    return {
        "alpha": checks.real("alpha", alpha, 0, _MAX_ALPHA),
        "ridge": checks.real("ridge", ridge, 1e-12, 1e12),
        "bias": checks.flag("bias", bias),
    }


def _counting_options(alpha: float, max_memory: float) -> dict[str, Any]:
    return {
        "alpha": checks.real("alpha", alpha, 0, _MAX_ALPHA),
        "max_memory": checks.real("max_memory", max_memory, 1, 1e15),
    }


class Banditron(NativePolicy, kind="Banditron", build="banditron"):
    """A perceptron for each arm. Plays the best arm, or with chance `gamma` any arm.

    It is made for rounds in which exactly one arm pays. A round costs in proportion to the
    features that are set.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        gamma: float = 0.05,
        bias: bool = True,
        seed: int | None = None,
    ) -> None:
        options = {"gamma": checks.real("gamma", gamma, 0, 1), "bias": checks.flag("bias", bias)}
        super().__init__(n_features, n_arms, seed=seed, options=options)


class LinUCB(NativePolicy, kind="LinUCB", build="lin_ucb"):
    """A ridge regression for each arm. Plays the best prediction plus `alpha` deviations.

    `bias` adds a feature that is always 1. Memory, and the time to learn, grow with the square of
    the number of features.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        alpha: float = 0.5,
        ridge: float = 1.0,
        bias: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(n_features, n_arms, seed=seed, options=_ridge_options(alpha, ridge, bias))


class ContextualThompson(NativePolicy, kind="ContextualThompson", build="contextual_thompson"):
    """`LinUCB`'s regressions, but each arm's score is drawn around its prediction.

    The draw's standard deviation is `alpha` times the prediction's. `scores` are the predictions.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        alpha: float = 0.2,
        ridge: float = 1.0,
        bias: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(n_features, n_arms, seed=seed, options=_ridge_options(alpha, ridge, bias))


class UCB(NativePolicy, kind="UCB", build="ucb"):
    """One UCB1 for each distinct context, so it suits a few contexts that come back often.

    `alpha` scales UCB1's bonus, and 1 is the published rule. Learning a context that would take
    its counts past `max_memory` bytes raises an error.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        alpha: float = 0.25,
        max_memory: float = _MAX_MEMORY,
        seed: int | None = None,
    ) -> None:
        options = _counting_options(alpha, max_memory)
        super().__init__(n_features, n_arms, seed=seed, options=options)


class UCT(NativePolicy, kind="UCT", build="uct"):
    """`UCB` at the leaves of a tree over binary features, so similar contexts share counts.

    A leaf splits on the next feature after `split_after` rounds. The features are taken in order,
    so put those that matter first.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        alpha: float = 0.25,
        split_after: int = 100,
        max_memory: float = _MAX_MEMORY,
        seed: int | None = None,
    ) -> None:
        options = _counting_options(alpha, max_memory)
        options["split_after"] = checks.integer("split_after", split_after, 1, 10**9)
        super().__init__(n_features, n_arms, seed=seed, options=options)


class Exp3(NativePolicy, kind="Exp3", build="exp3"):
    """Exponential weights over the arms, with a share `gamma` of uniform play. Ignores the context.

    `scores` are the logarithms of the weights, up to a constant.
    """

    def __init__(
        self, n_features: int, n_arms: int, *, gamma: float = 0.05, seed: int | None = None
    ) -> None:
        options = {"gamma": checks.real("gamma", gamma, _MIN_GAMMA, 1)}
        super().__init__(n_features, n_arms, seed=seed, options=options)


class Exp4(NativePolicy, kind="Exp4"):
    """Plays a weighted mixture of experts' advice, with a share `gamma` of uniform play.

    `experts` is a list of `Model`s (default: the paper's 15), each of which advises its best arm
    and learns from every round. For experts of your own, give their number instead: the context
    is then their advice, a weight for each arm from one expert after the other.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        experts: model.Models | int = None,
        gamma: float = 0.02,
        seed: int | None = None,
    ) -> None:
        options: dict[str, Any] = {"gamma": checks.real("gamma", gamma, _MIN_GAMMA, 1)}
        if isinstance(experts, (int, np.integer)):
            options["experts"] = _checked_advisers(experts, n_features, n_arms)
        else:
            options["experts"] = [model.to_data(each) for each in model.checked_models(experts)]
        super().__init__(n_features, n_arms, seed=seed, options=options)

    @property
    def model_probabilities(self) -> NDArray[np.float64]:
        """Each expert's share of the weight."""
        return self._engine.inspect("model_probabilities")

    def _build_engine(self, setup: core.Setup, n_arms: int) -> core.Engine:
        if isinstance(self._options["experts"], int):
            return core.exp4_over_advice(setup, self._options["experts"], self._options["gamma"])
        models = [model.to_core(each) for each in model.checked_models(self._options["experts"])]
        return core.exp4(setup, models, self._options["gamma"])


def _checked_advisers(experts: object, n_features: int, n_arms: int) -> int:
    count = checks.integer("experts", experts, 1, _MAX_ADVISERS)
    n_features = checks.integer("n_features", n_features, 1, MAX_FEATURES)
    n_arms = checks.integer("n_arms", n_arms, 1, MAX_ARMS)
    # Arms that were added later have no advice, so there may be more arms than advised ones.
    if n_features % count or n_features > count * n_arms:
        raise ValueError(
            f"the advice of {count} experts on {n_arms} arms takes {count * n_arms} features, "
            f"but n_features is {n_features}"
        )
    return count


class EpochGreedy(NativePolicy, kind="EpochGreedy"):
    """A network for each arm, which learns from rounds of uniform play alone.

    After the n-th such round come `exploitation * sqrt(n / n_arms)` greedy ones, on average.
    `hidden`, `learning_rate` and `bias` are those of a `Model`.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        hidden: int | tuple[int, ...] = 25,
        learning_rate: float = 0.5,
        bias: bool = True,
        exploitation: float = 0.3,
        seed: int | None = None,
    ) -> None:
        options = neural_options.single_model(hidden, learning_rate, bias)
        options["exploitation"] = checks.real("exploitation", exploitation, 0, 1e6)
        super().__init__(n_features, n_arms, seed=seed, options=options)

    def _build_engine(self, setup: core.Setup, n_arms: int) -> core.Engine:
        (learner,) = neural_options.models_in(self._options)
        return core.epoch_greedy(setup, model.to_core(learner), self._options["exploitation"])
