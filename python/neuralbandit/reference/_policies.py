"""The paper's three algorithms. Each round does the work that it needs, and no more."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from neuralbandit._base.limits import require_memory
from neuralbandit._policies import neural_options
from neuralbandit._policies.base import Policy
from neuralbandit._policies.decision import Decision
from neuralbandit._policies.hooks import Request
from neuralbandit._policies.model import widths
from neuralbandit._policies.neural_options import Committee, SingleModel
from neuralbandit.reference._parts import Array, Exp3, Networks


def _input(request: Request) -> Array:
    return request.context.astype(np.float32)


class _NeuralBandit(Policy, ABC):
    """What the three share: γ-greedy play, and the weighted step in every model."""

    def __init__(self, n_features: int, n_arms: int, *, seed: int | None, options: dict[str, Any]):
        super().__init__(n_features, n_arms, seed=seed, options=options)
        self._options = options
        models = neural_options.models_in(options)
        sizes = (a * b for model in models for a, b in pairwise((n_features, *widths(model))))
        require_memory("this policy", 4.0 * n_arms * sum(sizes))
        seed = self.config["seed"]
        self._rng = np.random.default_rng([seed, 0])
        self._models = [
            Networks(model, n_features, n_arms, np.random.default_rng(keys))
            for place, model in enumerate(models)
            for keys in [[seed, 1, place] if model.seed is None else [model.seed, 1, 0]]
        ]

    @abstractmethod
    def _draw_scores(self, x: Array, available: Array) -> tuple[Array, Sequence[float]]:
        """The available arms' scores under freshly drawn models, and a memo of the draws."""

    @abstractmethod
    def _credit(self, draws: Sequence[float], reward: float) -> None: ...

    @abstractmethod
    def _greedy_chances(self, x: Array, available: Array) -> Array:
        """Each available arm's chance of being the greedy one, over the draws of models."""

    def on_choose(self, request: Request) -> Decision:
        gamma, available = self._options["gamma"], request.available
        scores, draws = self._draw_scores(_input(request), available)
        greedy = int(available[scores.argmax()])
        chance = self._rng.random()
        arm = greedy if chance >= gamma else int(available[int(chance / gamma * len(available))])

        probability = (1 - gamma) * (arm == greedy) + gamma / len(available)
        request.memo = (probability, arm == greedy, *draws)
        if draws and request.needs_probability:
            probability = min(1.0, self.on_probabilities(request)[arm])
        return Decision(arm, probability)

    def on_learn(self, request: Request, decision: Decision, reward: float) -> None:
        probability, was_greedy, *draws = request.memo or (decision.probability, None)
        if self._options["weighting"] == "greedy" and was_greedy is not None:
            weight = was_greedy / probability
        else:
            weight = min(1 / probability, self._options["max_weight"])
        if weight > 0:
            x = _input(request)
            for networks in self._models:
                networks.train(x, decision.arm, reward, weight)
        if draws:
            self._credit(draws, reward)

    def on_probabilities(self, request: Request) -> Array:
        gamma, available = self._options["gamma"], request.available
        probabilities = np.zeros(self.n_arms)
        greedy_chances = self._greedy_chances(_input(request), available)
        probabilities[available] = (1 - gamma) * greedy_chances + gamma / len(available)
        return probabilities

    def on_add_arm(self) -> None:
        for networks in self._models:
            networks.add_arm()

    def on_reset_arm(self, arm: int) -> None:
        for networks in self._models:
            networks.reset_arm(arm)

    def _all_scores(self, x: Array) -> Array:
        """Arms × models."""
        return np.array([networks.scores(x) for networks in self._models]).T


class NeuralBandit1(SingleModel, _NeuralBandit):
    """One network per arm."""

    def on_scores(self, request: Request) -> Array:
        return self._models[0].scores(_input(request))

    def _draw_scores(self, x: Array, available: Array) -> tuple[Array, Sequence[float]]:
        return self._models[0].scores(x)[available], ()

    def _credit(self, draws: Sequence[float], reward: float) -> None:
        """There is no choice of model to credit."""

    def _greedy_chances(self, x: Array, available: Array) -> Array:
        return np.bincount([self._models[0].scores(x)[available].argmax()], None, len(available))


class _Committee(_NeuralBandit):
    _exp3_per_arm: bool

    def __init__(self, n_features: int, n_arms: int, *, seed: int | None, options: dict[str, Any]):
        super().__init__(n_features, n_arms, seed=seed, options=options)
        n_exp3s = n_arms if self._exp3_per_arm else 1
        self._exp3 = Exp3(n_exp3s, len(self._models), options["gamma_model"])

    @property
    def model_probabilities(self) -> Array:
        probabilities = self._exp3.probabilities()
        return probabilities if self._exp3_per_arm else probabilities.ravel()

    def on_scores(self, request: Request) -> Array:
        weighted = self._all_scores(_input(request)) * self.model_probabilities
        scores: Array = weighted.sum(axis=1)
        return scores


class NeuralBandit2(Committee, _Committee):
    """Exp3 draws a model, and that model picks the arm."""

    _exp3_per_arm = False

    def _draw_scores(self, x: Array, available: Array) -> tuple[Array, Sequence[float]]:
        (model,), (drawn_with,) = self._exp3.draw(np.zeros(1, dtype=int), self._rng)
        return self._models[model].scores(x)[available], (model, drawn_with)

    def _credit(self, draws: Sequence[float], reward: float) -> None:
        model, drawn_with = draws
        self._exp3.credit(0, int(model), drawn_with, reward)

    def _greedy_chances(self, x: Array, available: Array) -> Array:
        greedy_of_each_model = self._all_scores(x)[available].argmax(axis=0)
        return np.bincount(greedy_of_each_model, self.model_probabilities, len(available))


class NeuralBandit3(Committee, _Committee):
    """Each arm's own Exp3 draws the model that scores that arm."""

    _exp3_per_arm = True

    def _draw_scores(self, x: Array, available: Array) -> tuple[Array, Sequence[float]]:
        models, drawn_with = self._exp3.draw(available, self._rng)
        pairs = zip(models.tolist(), available.tolist(), strict=True)
        scores = np.array([self._models[model].forward(x, arm)[0] for model, arm in pairs])
        resets = self._exp3.resets[available]
        return scores, np.concatenate([available, models, drawn_with, resets]).tolist()

    def _credit(self, draws: Sequence[float], reward: float) -> None:
        table = np.reshape(draws, (4, -1))
        arms, models, _, resets = table.astype(int)
        still_the_same_arm = resets == self._exp3.resets[arms]
        self._exp3.credit(arms, models, table[2], reward * still_the_same_arm)

    def _greedy_chances(self, x: Array, available: Array) -> Array:
        scores, drawn = self._all_scores(x)[available], self.model_probabilities[available]
        # Ranks settle ties: of equal scores, the lower arm's is the better.
        ranks = np.argsort(-scores, axis=None, kind="stable").argsort().reshape(scores.shape)
        # beats[k, m, j]: the chance that arm k, scored by model m, beats arm j.
        beats = ((ranks[:, :, None, None] < ranks) * drawn).sum(axis=3)
        beats[np.arange(len(available)), :, np.arange(len(available))] = 1
        chances: Array = (drawn * beats.prod(axis=2)).sum(axis=1)
        return chances

    def on_add_arm(self) -> None:
        super().on_add_arm()
        self._exp3.add_row()

    def on_reset_arm(self, arm: int) -> None:
        super().on_reset_arm(arm)
        self._exp3.reset_row(arm)
