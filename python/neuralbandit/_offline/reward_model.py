"""The reward model of the doubly robust estimate: a cross-fitted ridge regression for each arm."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._encoding import Encoder
from neuralbandit._offline.log import Log

FOLDS = 3
MAX_TRAINING_ROWS = 100_000  # a linear model gains little from more
MAX_INPUTS = 256  # wider contexts are projected at random, which bounds time and memory
MAX_SCORE = 5.0  # standard deviations; beyond them one odd row would steer a prediction
PENALTIES = np.array([1e0, 1e1, 1e2, 1e3, 1e4, 1e5, np.inf])
PRIOR_ROWS = 10  # an arm's mean starts from the log's mean, with the weight of this many rows


class RewardModel:
    """Predicts every arm's reward in each row, from a fit that never saw that row's reward."""

    def __init__(self, log: Log, seed: int) -> None:
        rows, random = log._decisions, np.random.default_rng(seed)
        self._log = log
        self._encoder = Encoder.fit(rows.columns, scale=True)
        width = self._encoder.n_features
        self._projection = None
        if width > MAX_INPUTS:
            self._projection = random.normal(0, MAX_INPUTS**-0.5, (width, MAX_INPUTS))
        order = random.permutation(len(log))
        self._folds, sampled = order % FOLDS, order < MAX_TRAINING_ROWS
        blocks = self._encoder.blocks(rows.columns)
        inputs = np.concatenate([self._inputs(block[sampled[at]]) for at, block in blocks])
        folds, actions, rewards = self._folds[sampled], rows.actions[sampled], rows.rewards[sampled]
        self._fits = [
            _fit(inputs[folds != k], actions[folds != k], rewards[folds != k], log.n_arms)
            for k in range(FOLDS)
        ]

    def _inputs(self, block: NDArray[Any]) -> NDArray[Any]:
        block = block.clip(-MAX_SCORE, MAX_SCORE)
        return block if self._projection is None else block @ self._projection

    def predict(self, at: slice) -> NDArray[np.float64]:
        inputs = self._inputs(
            self._encoder.matrix(self._log._decisions.columns.between(at.start, at.stop))
        )
        predictions = np.empty((len(inputs), self._log.n_arms))
        for fold, (weights, intercepts) in enumerate(self._fits):
            held_out = self._folds[at] == fold
            predictions[held_out] = inputs[held_out] @ weights + intercepts
        return predictions.clip(*self._log._reward_range)


def _fit(
    inputs: NDArray[Any], actions: NDArray[Any], rewards: NDArray[Any], n_arms: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Weights and intercepts. Generalised cross-validation picks one penalty for all arms."""
    overall = rewards.mean() if len(rewards) else 0.0
    centres, means = np.zeros((n_arms, inputs.shape[1])), np.full(n_arms, overall)
    candidates = np.zeros((len(PENALTIES), inputs.shape[1], n_arms))
    errors = np.zeros(len(PENALTIES))
    for arm in np.unique(actions):
        x, y = inputs[actions == arm], rewards[actions == arm]
        means[arm] = (y.sum() + PRIOR_ROWS * overall) / (len(y) + PRIOR_ROWS)
        if y.min() == y.max():
            continue
        centres[arm] = x.mean(axis=0)
        x, y = x - centres[arm], y - y.mean()
        spectrum, directions = np.linalg.eigh(x.T @ x)
        spectrum = spectrum.clip(0)[:, None]
        weights = directions @ ((directions.T @ (x.T @ y))[:, None] / (spectrum + PENALTIES))
        freedom = 1 + (spectrum / (spectrum + PENALTIES)).sum(axis=0)
        errors += ((x @ weights - y[:, None]) ** 2).sum(axis=0) / (1 - freedom / len(y)) ** 2
        candidates[:, :, arm] = weights.T
    best = candidates[errors.argmin()].copy()
    return best, means - (centres * best.T).sum(axis=1)
