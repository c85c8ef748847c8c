"""Vowpal Wabbit, as a policy that `nb.run` can score and as loops to time from Python.

The context goes in namespace `s` and the arm in `a`. `Learner` uses the calls that VW documents.
`LeanLearner` makes the same decisions several times faster, through VW's private compiled module.
"""

import random
import time
from collections.abc import Sequence
from typing import Any

import pylibvw
from numpy.typing import NDArray
from vowpalwabbit import Workspace

import neuralbandit as nb

CONFIGURATIONS = {
    "linear": "--cb_explore_adf --squarecb -q sa",
    "cubic": "--cb_explore_adf --squarecb -q sa --cubic ssa -b 22",
}


def features_text(context: NDArray[Any]) -> str:
    """A dense row in VW's text format, without its zeros."""
    (indices,) = context.nonzero()
    pairs = zip(indices.tolist(), context[indices].tolist(), strict=True)
    return " ".join([f"f{i}" if value == 1 else f"f{i}:{value:.7g}" for i, value in pairs])


class Learner:
    """One VW model. Every `choose` must be followed by its `learn`."""

    def __init__(self, n_arms: int, configuration: str = "cubic", seed: int = 0) -> None:
        self._vw = Workspace(f"{CONFIGURATIONS[configuration]} --quiet")
        self._arm_lines = [f"|a arm{arm}" for arm in range(n_arms)]
        self._arms_text = "\n".join(self._arm_lines)
        self._uniform = random.Random(seed).random
        self._round: list[Any] = []

    def choose(self, features: str) -> tuple[int, float]:
        """An arm and its probability, for features in VW's text format."""
        self._round = [f"shared |s {features}", *self._arm_lines]
        return self._draw(self._vw.predict(self._round))

    def learn(self, arm: int, probability: float, reward: float) -> None:
        self._round[arm + 1] = f"0:{-reward}:{probability} {self._arm_lines[arm]}"
        self._vw.learn(self._round)

    def _draw(self, probabilities: list[float]) -> tuple[int, float]:
        left = self._uniform()
        for arm, probability in enumerate(probabilities):
            left -= probability
            if left < 0:
                return arm, probability
        return probabilities.index(max(probabilities)), max(probabilities)


class LeanLearner(Learner):
    """Parses each round once, and builds no Python wrappers."""

    def choose(self, features: str) -> tuple[int, float]:
        self._round = self._vw._parse(f"shared |s {features}\n{self._arms_text}")
        pylibvw.vw.predict_multi(self._vw, self._round)
        return self._draw(self._round[0].get_action_scores())

    def learn(self, arm: int, probability: float, reward: float) -> None:
        label = f"0:{-reward}:{probability}"
        self._round[arm + 1].set_label_string(self._vw, label, pylibvw.vw.lContextualBandit)
        pylibvw.vw.learn_multi(self._vw, self._round)
        pylibvw.vw._finish_example_multi_ex(self._vw, self._round)


class VowpalWabbit(nb.Policy):
    """For streams in which every arm is always available, and rewards come at once."""

    def __init__(
        self, n_features: int, n_arms: int, *, configuration: str = "cubic", seed: int | None = None
    ) -> None:
        super().__init__(n_features, n_arms, seed=seed, options={"configuration": configuration})
        self._learner = LeanLearner(n_arms, configuration, self.config["seed"])

    def on_choose(self, request: nb.Request) -> nb.Decision:
        arm, probability = self._learner.choose(features_text(request.context))
        return nb.Decision(arm, min(probability, 1.0))

    def on_learn(self, request: nb.Request, decision: nb.Decision, reward: float) -> None:
        self._learner.learn(decision.arm, decision.probability, reward)


def seconds_a_round(
    learner: Learner, texts: Sequence[str], rewards: Sequence[Sequence[float]]
) -> float:
    """Times choose and learn on contexts that are text already. `rewards` has a row per round."""
    choose, learn = learner.choose, learner.learn
    start = time.perf_counter()
    for text, row in zip(texts, rewards, strict=True):
        arm, probability = choose(text)
        learn(arm, probability, row[arm])
    return (time.perf_counter() - start) / len(texts)
