from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralbandit import _checks
from neuralbandit._contexts import as_contexts, as_numbers, is_sparse
from neuralbandit._core import core
from neuralbandit._limits import MAX_FEATURES, MAX_ROUNDS
from neuralbandit._simulation import payoffs
from neuralbandit._simulation.blocks import Block
from neuralbandit.drift import Rotate

# A block is long enough to hide Python's cost, and small enough to stay in the cache.
_BLOCK_ROUNDS = 8192
_BLOCK_VALUES = 2**20

_SHUFFLING, _REWARDS = 1, 2  # each draws from a generator of its own


class Stream:
    """A description of rounds: playing it twice gives the same ones.

    Build one with `from_labels`, `from_means` or `from_rewards`. They keep `X` without copying it,
    so leave it unchanged. `rounds=None` is one pass over the rows; more rounds loop over them.

    To write your own, subclass this: set `n_features`, `n_arms` and, if known, `rounds`, and yield
    `Block`s from `blocks`.
    """

    n_features: int
    n_arms: int
    rounds: int | None = None

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError(f"{type(self).__name__} does not define blocks()")

    @staticmethod
    def from_labels(
        X: Any,
        y: ArrayLike,
        *,
        rounds: int | None = None,
        shuffle: bool = True,
        drift: Rotate | None = None,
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
        drift: Rotate | None = None,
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
        drift: Rotate | None = None,
        seed: int | None = None,
    ) -> TableStream:
        """On row i, arm k pays `rewards[i, k]`, in [0, 1]."""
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
        drift: Rotate | None,
        seed: int | None,
    ) -> None:
        if drift is not None and not isinstance(drift, Rotate):
            raise TypeError(f"drift must come from nb.drift, but got {_checks.describe(drift)}")
        self._X = _as_matrix(X)
        self._n_rows, self.n_features = self._X.shape
        self.rounds = (
            self._n_rows if rounds is None else _checks.integer("rounds", rounds, 1, MAX_ROUNDS)
        )
        self.seed = _checks.seed(seed)
        self._shuffle = _checks.flag("shuffle", shuffle)
        self._drift = drift
        self._payoffs = make_payoffs(outcomes, core.row_hashes(as_contexts(self._X)))
        self.n_arms = self._payoffs.n_arms

    def blocks(self) -> Iterator[Block]:
        order = np.arange(self._n_rows)
        if self._shuffle:
            np.random.default_rng([self.seed, _SHUFFLING]).shuffle(order)
        rng = np.random.default_rng([self.seed, _REWARDS])
        row_size = self._X.nnz // self._n_rows if is_sparse(self._X) else self.n_features
        size = max(1, min(_BLOCK_ROUNDS, _BLOCK_VALUES // (row_size + self.n_arms)))
        for first in range(0, self.rounds, size):
            count = min(size, self.rounds - first)
            rounds = np.arange(first, first + count, dtype=np.int64)
            rows = order[rounds % self._n_rows]
            shifts = None if self._drift is None else self._drift._shifts(rounds)
            yield self._payoffs.block(_take(self._X, rows), rows, shifts, rng)

    def __repr__(self) -> str:
        return (
            f"<Stream of {self.rounds:,} rounds, {self.n_features} features, {self.n_arms} arms, "
            f"drift={self._drift}, seed={self.seed}>"
        )


def _as_matrix(X: Any) -> Any:
    matrix: Any = X if is_sparse(X) else as_numbers("X", X)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(f"X must be a matrix with rows and columns, but has shape {matrix.shape}")
    _checks.integer("the number of features", matrix.shape[1], 1, MAX_FEATURES)
    return matrix.tocsr() if is_sparse(matrix) else matrix


def _take(X: Any, rows: NDArray[np.int64]) -> Any:
    # take() is the faster, but would first copy the whole of an array in any other order.
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) and X.flags.c_contiguous else X[rows]
