"""What the arms pay on each row of a table, and the oracle that has learnt the table by heart."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neuralbandit._limits import MAX_ARMS
from neuralbandit._simulation.blocks import Block, reward_table

Indices = NDArray[np.int64]


class Payoffs(Protocol):
    n_arms: int

    def block(
        self, contexts: Any, rows: Indices, shifts: Indices | None, rng: np.random.Generator
    ) -> Block:
        """The rounds of these rows, with the arms moved on by `shifts` places."""


class Labels:
    """The row's label pays 1. The oracle plays each distinct context's most frequent label."""

    def __init__(self, labels: Any, context_hashes: NDArray[np.uint64]) -> None:
        names, self._arms = _arms_of(labels, len(context_hashes))
        self.n_arms = len(names)
        groups = np.unique(context_hashes, return_inverse=True)[1]
        pairs, counts = np.unique(groups * self.n_arms + self._arms, return_counts=True)
        pairs = pairs[np.lexsort((-counts, pairs // self.n_arms))]
        most_frequent = pairs[np.unique(pairs // self.n_arms, return_index=True)[1]]
        self._oracle = (most_frequent % self.n_arms)[groups]

    def block(
        self, contexts: Any, rows: Indices, shifts: Indices | None, rng: np.random.Generator
    ) -> Block:
        arms = _moved(self._arms.take(rows), shifts, self.n_arms)
        rewards = np.zeros((len(rows), self.n_arms))
        rewards.ravel()[np.arange(0, rewards.size, self.n_arms) + arms] = 1
        return Block(contexts, rewards, oracle=_moved(self._oracle.take(rows), shifts, self.n_arms))


class Means:
    """Each arm pays 1 with a known chance. The oracle plays the best chance."""

    def __init__(self, means: Any, context_hashes: NDArray[np.uint64]) -> None:
        self._means = _per_arm("means", means, len(context_hashes))
        self.n_arms = self._means.shape[1]

    def block(
        self, contexts: Any, rows: Indices, shifts: Indices | None, rng: np.random.Generator
    ) -> Block:
        means = _rows_of(self._means, rows, shifts)
        return Block(contexts, (rng.random(means.shape) < means).astype(np.float64), means)


class Rewards:
    """Each arm pays what the table says. The oracle plays each distinct context's best average."""

    def __init__(self, rewards: Any, context_hashes: NDArray[np.uint64]) -> None:
        self._rewards = _per_arm("rewards", rewards, len(context_hashes))
        self.n_arms = self._rewards.shape[1]
        groups = np.unique(context_hashes, return_inverse=True)[1]
        totals = np.array([np.bincount(groups, column) for column in self._rewards.T])
        self._oracle = totals.argmax(axis=0)[groups]

    def block(
        self, contexts: Any, rows: Indices, shifts: Indices | None, rng: np.random.Generator
    ) -> Block:
        oracle = _moved(self._oracle.take(rows), shifts, self.n_arms)
        return Block(contexts, _rows_of(self._rewards, rows, shifts), oracle=oracle)


def _arms_of(labels: Any, n_rows: int) -> tuple[NDArray[Any], Indices]:
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise ValueError(
            f"y must hold one label for each of the {n_rows} contexts, but has shape {labels.shape}"
        )
    try:
        if (missing := labels != labels).any():
            raise ValueError(f"the label of row {missing.argmax()} is missing (NaN)")
        names, arms = np.unique(labels, return_inverse=True)
    except TypeError:
        raise TypeError("labels must sort, so be of one type with none missing") from None
    if len(names) > MAX_ARMS:
        raise ValueError(
            f"y has {len(names):,} distinct labels, but the limit is {MAX_ARMS:,} arms"
        )
    return names, arms.astype(np.int64)


def _per_arm(name: str, values: Any, n_rows: int) -> NDArray[Any]:
    table = reward_table(name, values, n_rows, None)
    if not 1 <= table.shape[1] <= MAX_ARMS:
        raise ValueError(f"{name} must have 1 to {MAX_ARMS:,} columns, but has {table.shape[1]:,}")
    return table


def _moved(arms: Indices, shifts: Indices | None, n_arms: int) -> Indices:
    return arms if shifts is None else (arms + shifts) % n_arms


def _rows_of(table: NDArray[Any], rows: Indices, shifts: Indices | None) -> NDArray[np.float64]:
    if shifts is None:
        return np.asarray(table[rows], dtype=np.float64)
    sources = (np.arange(table.shape[1]) - shifts[:, None]) % table.shape[1]
    return np.asarray(table[rows[:, None], sources], dtype=np.float64)
