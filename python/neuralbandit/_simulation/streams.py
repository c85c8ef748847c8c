from __future__ import annotations

import bisect
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralbandit._base import checks
from neuralbandit._base.contexts import as_contexts, as_numbers, is_sparse
from neuralbandit._base.limits import MAX_FEATURES, MAX_ROUNDS
from neuralbandit._core import core
from neuralbandit._simulation import payoffs
from neuralbandit._simulation.blocks import Block
from neuralbandit.drift import ContextShift, _Drift

# A block is long enough to hide Python's cost, and small enough to stay in the cache.
_BLOCK_ROUNDS = 8192
_BLOCK_VALUES = 2**20

_SHUFFLING, _REWARDS = 1, 2  # each draws from a generator of its own


class Stream:
    """A description of rounds: playing it twice gives the same ones.

    Build one with `from_labels`, `from_means` or `from_rewards`. They keep `X` without copying it,
    so leave it unchanged. `rounds=None` is one pass over the rows; more rounds loop over them.

    To write your own, subclass this: set `n_features`, `n_arms` and, if known, `rounds`, and yield
    `Block`s from `blocks`. Plots mark the `drift_rounds`.
    """

    n_features: int
    n_arms: int
    rounds: int | None = None
    drift_rounds: Sequence[int] = ()

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError(f"{type(self).__name__} does not define blocks()")

    @staticmethod
    def from_labels(
        X: Any,
        y: ArrayLike,
        *,
        rounds: int | None = None,
        shuffle: bool = True,
        drift: _Drift | None = None,
        seed: int | None = None,
    ) -> TableStream:
        """An arm for each distinct label, in sorted order. The row's label pays 1."""
        return TableStream(X, payoffs.Labels, y, rounds, shuffle, drift, seed)

    @staticmethod
    def from_means(
        X: Any,
        means: ArrayLike,
        *,
        rounds: int | None = None,
        shuffle: bool = True,
        drift: _Drift | None = None,
        seed: int | None = None,
    ) -> TableStream:
        """On row i, arm k pays 1 with chance `means[i, k]`."""
        return TableStream(X, payoffs.Means, means, rounds, shuffle, drift, seed)

    @staticmethod
    def from_rewards(
        X: Any,
        rewards: ArrayLike,
        *,
        rounds: int | None = None,
        shuffle: bool = True,
        drift: _Drift | None = None,
        seed: int | None = None,
    ) -> TableStream:
        """On row i, arm k pays `rewards[i, k]`: in [0, 1], unless the policy takes any reward."""
        return TableStream(X, payoffs.Rewards, rewards, rounds, shuffle, drift, seed)


class TableStream(Stream):
    """Loops over the rows of a table, in an order that is drawn once."""

    rounds: int

    def __init__(
        self,
        X: Any,
        make_payoffs: Callable[[Any, NDArray[np.uint64]], payoffs.Payoffs],
        outcomes: Any,
        rounds: int | None,
        shuffle: bool,
        drift: _Drift | None,
        seed: int | None,
    ) -> None:
        if drift is not None and not isinstance(drift, _Drift):
            raise TypeError(f"drift must come from nb.drift, but got {checks.describe(drift)}")
        self._X = _as_matrix(X)
        self._n_rows, self.n_features = self._X.shape
        self.rounds = (
            self._n_rows if rounds is None else checks.integer("rounds", rounds, 1, MAX_ROUNDS)
        )
        self.seed = checks.seed(seed)
        self._shuffle = checks.flag("shuffle", shuffle)
        self._drift = drift
        self._context_hashes = core.row_hashes(as_contexts(self._X))
        self._payoffs = make_payoffs(outcomes, self._context_hashes)
        self.n_arms = self._payoffs.n_arms
        if drift is not None:
            changes = drift._changes(self.rounds)
            self.drift_rounds = changes[: bisect.bisect_left(changes, self.rounds)]
        if isinstance(drift, ContextShift):
            self._comes_late = _above_median(self._X, drift.feature)

    def blocks(self) -> Iterator[Block]:
        rows_of = self._schedule()
        rng = np.random.default_rng([self.seed, _REWARDS])
        row_size = self._X.nnz // self._n_rows if is_sparse(self._X) else self.n_features
        size = max(1, min(_BLOCK_ROUNDS, _BLOCK_VALUES // (row_size + self.n_arms)))
        drift = self._drift or _Drift()
        for first in range(0, self.rounds, size):
            rounds = np.arange(first, min(first + size, self.rounds), dtype=np.int64)
            rows = rows_of(rounds)
            moves = drift._shifts(rounds), drift._blend(rounds)
            yield self._payoffs.block(payoffs.take_rows(self._X, rows), rows, moves, rng)

    def _digest(self) -> str:
        """Equal only for streams of the same rounds, and found without playing them."""
        kind = type(self._payoffs).__name__
        settings = (kind, self._X.shape, self.rounds, self._shuffle, self._drift, self.seed)
        digest = hashlib.sha256(repr(settings).encode())
        digest.update(self._context_hashes.data)
        digest.update(np.ascontiguousarray(self._payoffs.outcomes, dtype=np.float64).data)
        return digest.hexdigest()

    def _schedule(self) -> Callable[[payoffs.Indices], payoffs.Indices]:
        """Returns the function that gives each round's row."""
        order = np.arange(self._n_rows, dtype=np.int64)
        if self._shuffle:
            np.random.default_rng([self.seed, _SHUFFLING]).shuffle(order)
        if not isinstance(self._drift, ContextShift):
            return lambda rounds: order[rounds % len(order)]
        at, is_late = self._drift.at, self._comes_late[order]
        early, late = order[~is_late], order[is_late]
        return lambda rounds: np.where(
            rounds < at, early[rounds % len(early)], late[(rounds - at) % len(late)]
        )

    def __repr__(self) -> str:
        return (
            f"<Stream of {self.rounds:,} rounds, {self.n_features} features, {self.n_arms} arms, "
            f"drift={self._drift}, seed={self.seed}>"
        )


def _as_matrix(X: Any) -> Any:
    matrix: Any = X if is_sparse(X) else as_numbers("X", X)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(f"X must be a matrix with rows and columns, but has shape {matrix.shape}")
    checks.integer("the number of features", matrix.shape[1], 1, MAX_FEATURES)
    return matrix.tocsr() if is_sparse(matrix) else matrix


def _above_median(X: Any, feature: int) -> NDArray[np.bool_]:
    """Splits the rows in two parts, as even as the feature's ties allow."""
    checks.integer("the feature that shifts", feature, 0, X.shape[1] - 1)
    column = X[:, [feature]].toarray()[:, 0] if is_sparse(X) else X[:, feature]
    values, counts = np.unique(column, return_counts=True)
    if len(values) == 1:
        raise ValueError(
            f"feature {feature} is the same in every row, so the contexts cannot shift along it; "
            "give ContextShift another feature"
        )
    cut = values[np.abs(counts.cumsum()[:-1] - len(column) / 2).argmin()]
    return np.asarray(column > cut)
