"""What the arms pay on each row of a table, and the best policy for that table."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.limits import MAX_ARMS
from neuralbandit._simulation.blocks import Block, reward_table

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]
# For each round: by how many places a drift has moved the arms, and the chance of one place more.
Moves = tuple[Indices | None, Floats | None]


class Payoffs(ABC):
    n_arms: int
    outcomes: NDArray[Any]
    """With the contexts, all that the payoffs depend on."""

    @abstractmethod
    def block(self, contexts: Any, rows: Indices, moves: Moves, rng: np.random.Generator) -> Block:
        """The rounds of these rows. The draws must not depend on where a block begins."""


class Means(Payoffs):
    """Each arm pays 1 with a known chance. The oracle plays the best chance."""

    def __init__(self, means: Any, context_hashes: NDArray[np.uint64]) -> None:
        self.outcomes = _per_arm("means", means, len(context_hashes), chances=True)
        self.n_arms = self.outcomes.shape[1]

    def block(self, contexts: Any, rows: Indices, moves: Moves, rng: np.random.Generator) -> Block:
        shifts, blend = moves
        means = _blended(_shifted(take_rows(self.outcomes, rows), shifts), blend)
        return Block(contexts, (rng.random(means.shape) < means).astype(np.float64), means)


class _Observed(Payoffs):
    """Outcomes that were seen, not drawn. The oracle plays each distinct context's best arm."""

    _oracle: Indices

    def block(self, contexts: Any, rows: Indices, moves: Moves, rng: np.random.Generator) -> Block:
        shifts, blend = moves
        oracle = _moved(self._oracle.take(rows), shifts, self.n_arms)
        if shifts is not None and blend is not None:
            between = blend > 0
            totals = _shifted(self._context_totals(rows[between]), shifts[between])
            oracle[between] = _blended(totals, blend[between]).argmax(axis=1)
            shifts = shifts + (rng.random(len(rows)) < blend)
        return Block(contexts, self._rewards(rows, shifts), oracle=oracle)

    @abstractmethod
    def _rewards(self, rows: Indices, shifts: Indices | None) -> Floats: ...

    @abstractmethod
    def _context_totals(self, rows: Indices) -> NDArray[Any]:
        """What each arm pays over all the rows that have the same context as each of these."""


class Labels(_Observed):
    """The row's label pays 1."""

    def __init__(self, labels: Any, context_hashes: NDArray[np.uint64]) -> None:
        names, self.outcomes = _arms_of(labels, len(context_hashes))
        self.n_arms = len(names)
        self._groups = np.unique(context_hashes, return_inverse=True)[1]
        # Only the pairs of context and label that occur: a full table could be huge.
        self._pairs, self._counts = np.unique(
            self._groups * self.n_arms + self.outcomes, return_counts=True
        )
        pairs = self._pairs[np.lexsort((-self._counts, self._pairs // self.n_arms))]
        most_frequent = pairs[np.unique(pairs // self.n_arms, return_index=True)[1]]
        self._oracle = (most_frequent % self.n_arms)[self._groups]

    def _rewards(self, rows: Indices, shifts: Indices | None) -> Floats:
        arms = _moved(self.outcomes.take(rows), shifts, self.n_arms)
        rewards = np.zeros((len(rows), self.n_arms))
        rewards.ravel()[np.arange(0, rewards.size, self.n_arms) + arms] = 1
        return rewards

    def _context_totals(self, rows: Indices) -> NDArray[Any]:
        wanted = self._groups[rows, None] * self.n_arms + np.arange(self.n_arms)
        found = np.minimum(self._pairs.searchsorted(wanted), len(self._pairs) - 1)
        return np.where(self._pairs[found] == wanted, self._counts[found], 0)


class Rewards(_Observed):
    """Each arm pays what the table says."""

    def __init__(self, rewards: Any, context_hashes: NDArray[np.uint64]) -> None:
        self.outcomes = _per_arm("rewards", rewards, len(context_hashes))
        self.n_arms = self.outcomes.shape[1]
        self._groups = np.unique(context_hashes, return_inverse=True)[1]
        self._totals = np.array([np.bincount(self._groups, paid) for paid in self.outcomes.T]).T
        self._oracle = self._totals.argmax(axis=1)[self._groups]

    def _rewards(self, rows: Indices, shifts: Indices | None) -> Floats:
        return _shifted(take_rows(self.outcomes, rows), shifts)

    def _context_totals(self, rows: Indices) -> NDArray[Any]:
        return self._totals[self._groups[rows]]


def take_rows(X: Any, rows: Indices) -> Any:
    # take() is the faster, but would first copy the whole of an array in any other order.
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) and X.flags.c_contiguous else X[rows]


def _arms_of(labels: Any, n_rows: int) -> tuple[NDArray[Any], Indices]:
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise ValueError(
            f"y must hold one label for each of the {n_rows} contexts, but has shape {labels.shape}"
        )
    try:
        if (missing := labels != labels).any():
            raise ValueError(f"the label of row {missing.argmax()} is missing (NaN)")
        names = np.unique(labels)
        arms = names.searchsorted(labels)  # several times as fast as return_inverse
    except TypeError:
        raise TypeError("labels must sort, so be of one type with none missing") from None
    if len(names) > MAX_ARMS:
        raise ValueError(
            f"y has {len(names):,} distinct labels, but the limit is {MAX_ARMS:,} arms"
        )
    return names, arms.astype(np.int64)


def _per_arm(name: str, values: Any, n_rows: int, *, chances: bool = False) -> NDArray[Any]:
    table = reward_table(name, values, n_rows, None, chances=chances)
    if not 1 <= table.shape[1] <= MAX_ARMS:
        raise ValueError(f"{name} must have 1 to {MAX_ARMS:,} columns, but has {table.shape[1]:,}")
    return table


def _moved(arms: Indices, shifts: Indices | None, n_arms: int) -> Indices:
    return arms if shifts is None else (arms + shifts) % n_arms


def _shifted(table: NDArray[Any], shifts: Indices | None) -> Floats:
    """Each row, rolled to the right by its shift."""
    table = np.asarray(table, dtype=np.float64)
    if shifts is None or len(shifts) == 0:
        return table
    if shifts.min() == shifts.max():  # as in most blocks, and several times as fast
        return np.roll(table, shifts[0], axis=1)
    sources = (np.arange(table.shape[1]) - shifts[:, None]) % table.shape[1]
    return np.take_along_axis(table, sources, axis=1)


def _blended(table: Floats, blend: Floats | None) -> Floats:
    if blend is None:
        return table
    return table + blend[:, None] * (np.roll(table, 1, axis=1) - table)
