"""The reward model of the doubly robust estimate: cross-fitted ridge regressions.

A prediction is the sum of three parts, each fitted to what those before it leave: the slot's mean,
a regression on the description crossed with the context, and the arm's own on the context.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.encoding import Columns, Encoder
from neuralbandit._data.encoding.encoder import FITTED_LEVELS
from neuralbandit._data.logs.decisions import MAX_ROWS
from neuralbandit._data.logs.leaks import MAX_MODELLED
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.offers import OfferBlock

FOLDS = 3
MAX_TRAINING_ROWS = 100_000  # a linear model gains little from more
MAX_SCORE = 5.0  # standard deviations; beyond them one odd row would steer a prediction
PENALTIES = np.array([1e0, 1e1, 1e2, 1e3, 1e4, 1e5, np.inf])
PRIOR_ROWS = 10  # an arm's or a slot's mean starts from the log's, with the weight of so many rows
# These bound time and memory.
MAX_WIDTH = 1024  # the fullest columns are used, up to this many features
MAX_INPUTS = 256  # more are projected at random
MAX_REGRESSED_ARMS = 1000  # the others, played least, get only a mean
CROSSED_INPUTS = 9, 24  # the principal components of contexts, and of descriptions, to cross

_Matrix = NDArray[np.float64]


class RewardModel:
    """Predicts every candidate's reward in each row, from a fit that never saw the row's reward."""

    def __init__(self, log: Log, seed: int) -> None:
        rows, random = log._decisions, np.random.default_rng(seed)
        self._reward_range, self.mean = log._reward_range, float(rows.rewards.mean())
        self._arms = rows.candidates.arms % (log.n_arms + 1)  # the nameless count as one more
        self._slots = np.zeros(len(log), np.intp) if rows.positions is None else rows.positions
        # A model that used a leak would be both wrong and sure; without, it is only less precise.
        left_out = log._screening.above(MAX_MODELLED)
        self._contexts = _Inputs(rows.columns, random, left_out)
        order = random.permutation(len(log))
        self._folds, sampled = order % FOLDS, np.flatnonzero(order < MAX_TRAINING_ROWS)

        contexts, chosen = self._contexts.of(sampled), rows.chosen[sampled]
        arms, slots = self._arms[chosen], self._slots[sampled]
        regressed = np.argsort(-np.bincount(arms), kind="stable")[:MAX_REGRESSED_ARMS]
        self._columns = np.full(log.n_arms + 1, len(regressed))  # the last column stays 0
        self._columns[regressed] = np.arange(len(regressed))
        self._crosses = None
        if rows.candidates.descriptions.columns:
            descriptions = _Inputs(rows.candidates.descriptions, random, set())
            self._crosses = _Crosses(contexts, descriptions, chosen)

        self._slot_means = np.empty((FOLDS, self._slots.max() + 1))
        self._intercepts = np.empty((FOLDS, log.n_arms + 1))
        self._weights = np.zeros((FOLDS, contexts.shape[1], len(regressed) + 1))
        for fold in range(FOLDS):
            kept = np.flatnonzero(self._folds[sampled] != fold)
            left = rows.rewards[sampled[kept]]
            self._slot_means[fold] = _means(slots[kept], left, self._slot_means.shape[1])
            left = left - self._slot_means[fold, slots[kept]]
            if self._crosses is not None:
                left = left - self._crosses.fit(fold, kept, left)
            self._intercepts[fold] = _means(arms[kept], left, log.n_arms + 1)
            groups = [np.flatnonzero(arms[kept] == arm) for arm in regressed]
            fits = _ridges([(contexts[kept[group]], left[group]) for group in groups])
            for column, (weights, offset) in enumerate(fits):
                self._weights[fold, :, column] = weights
                self._intercepts[fold, regressed[column]] += offset

    def predict(self, block: OfferBlock) -> NDArray[np.float64]:
        """For each place."""
        contexts, folds = self._contexts.of(block.rows), self._folds[block.rows]
        by_column = np.empty((len(contexts), self._weights.shape[2]))
        for fold, weights in enumerate(self._weights):
            held_out = np.flatnonzero(folds == fold)
            by_column[held_out] = contexts[held_out] @ weights
        by_column += self._slot_means[folds, self._slots[block.rows], None]
        arms = self._arms.take(block.candidates)
        row_starts = np.arange(0, by_column.size, by_column.shape[1])
        predicted = by_column.take(block.spread(row_starts) + self._columns.take(arms))
        predicted += self._intercepts.take(block.spread(folds * len(self._columns)) + arms)
        if self._crosses is not None:
            predicted += self._crosses.predict(block, contexts, folds)
        return np.asarray(predicted.clip(*self._reward_range))


class _Inputs:
    """Standardised numbers for any rows of some columns."""

    def __init__(self, columns: Columns, random: np.random.Generator, left_out: set[str]) -> None:
        kept, width = [], 0
        for column in columns.fullest():
            if width < MAX_WIDTH and column.key not in left_out:
                kept.append(column)
                width += min(len(column.levels), FITTED_LEVELS) or 1
        columns = Columns(columns.n_rows, kept)
        encoder = Encoder.fit(columns, scale=True)
        self._view, self._width = encoder.view(columns), encoder.n_features
        self._projection = None
        if self._width > MAX_INPUTS:
            self._projection = random.normal(0, MAX_INPUTS**-0.5, (self._width, MAX_INPUTS))

    def of(self, rows: NDArray[Any]) -> _Matrix:
        if len(rows) > MAX_ROWS:
            parts = np.split(rows, range(MAX_ROWS, len(rows), MAX_ROWS))
            return np.concatenate([self.of(part) for part in parts])
        inputs = np.zeros((len(rows), self._width))
        self._view.add_to(rows, inputs)
        inputs.clip(-MAX_SCORE, MAX_SCORE, out=inputs)
        return inputs if self._projection is None else inputs @ self._projection


class _Crosses:
    """The regression that all candidates share. It is built on the rows that train the model."""

    def __init__(self, contexts: _Matrix, descriptions: _Inputs, chosen: NDArray[Any]) -> None:
        self._descriptions, shown = descriptions, descriptions.of(chosen)
        self._axes = list(map(_principal_axes, (contexts, shown), CROSSED_INPUTS))
        self._training = self._reduced(contexts, 0), self._reduced(shown, 1)
        self._weights = np.zeros((FOLDS, *(side.shape[1] for side in self._training)))

    def _reduced(self, inputs: _Matrix, side: int) -> _Matrix:
        return np.column_stack([np.ones(len(inputs)), inputs @ self._axes[side]])

    def fit(self, fold: int, kept: NDArray[np.intp], rewards: NDArray[Any]) -> NDArray[Any]:
        """Returns its predictions for these rows."""
        contexts, shown = (side[kept] for side in self._training)
        crosses = contexts[:, :, None] * shown[:, None, :]
        crosses = crosses.reshape(len(kept), self._weights[fold].size)
        ((weights, offset),) = _ridges([(crosses, rewards)])
        weights[0] += offset  # the first cross is 1
        self._weights[fold].flat = weights
        predicted: NDArray[Any] = crosses @ weights
        return predicted

    def predict(self, block: OfferBlock, contexts: _Matrix, folds: NDArray[Any]) -> NDArray[Any]:
        slopes = np.einsum("ri,rij->rj", self._reduced(contexts, 0), self._weights[folds])
        distinct, which = np.unique(block.candidates, return_inverse=True)
        shown = self._reduced(self._descriptions.of(distinct), 1)
        predicted: NDArray[Any] = np.einsum("pj,pj->p", block.spread(slopes), shown[which])
        return predicted


def _principal_axes(inputs: _Matrix, count: int) -> NDArray[Any]:
    centred = inputs - inputs.mean(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1][:, -count:]


def _means(groups: NDArray[Any], rewards: NDArray[Any], n_groups: int) -> NDArray[Any]:
    overall = rewards.mean() if len(rewards) else 0.0
    totals = np.bincount(groups, rewards, n_groups) + PRIOR_ROWS * overall
    return totals / (np.bincount(groups, minlength=n_groups) + PRIOR_ROWS)


def _ridges(problems: list[tuple[_Matrix, NDArray[Any]]]) -> list[tuple[NDArray[Any], float]]:
    """For each (inputs, rewards): weights, and the offset that makes its mean prediction 0.

    Generalised cross-validation picks one penalty for them all.
    """
    fits, errors = [], np.zeros(len(PENALTIES))
    for x, y in problems:
        centre, weights = np.zeros(x.shape[1]), np.zeros((x.shape[1], len(PENALTIES)))
        if len(y) and y.min() < y.max():
            centre = x.mean(axis=0)
            x, y = x - centre, y - y.mean()
            spectrum, directions = np.linalg.eigh(x.T @ x)
            spectrum = spectrum.clip(0)[:, None]
            weights = directions @ ((directions.T @ (x.T @ y))[:, None] / (spectrum + PENALTIES))
            freedom = 1 + (spectrum / (spectrum + PENALTIES)).sum(axis=0)
            errors += ((x @ weights - y[:, None]) ** 2).sum(axis=0) / (1 - freedom / len(y)) ** 2
        fits.append((centre, weights))
    best = errors.argmin()
    return [(weights[:, best], -float(centre @ weights[:, best])) for centre, weights in fits]
