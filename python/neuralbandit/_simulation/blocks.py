from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._contexts import Contexts, SparseRows, as_contexts, as_numbers


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rounds of a stream: a row per round and, in the tables, a column per arm."""

    contexts: Any
    """A matrix, dense or sparse."""
    rewards: NDArray[Any]
    """What each arm would pay, in [0, 1]."""
    means: NDArray[Any] | None = None
    """Each arm's expected reward, where that is known. Regret is then measured in means."""
    available: NDArray[Any] | None = None
    """True for the arms on offer. None: all of them."""
    _: KW_ONLY
    oracle: NDArray[Any] | None = None
    """The oracle's arm in each round. None: the available arm with the best mean, or reward."""


def reward_table(name: str, values: Any, n_rows: int, n_arms: int | None) -> NDArray[Any]:
    """Checks a table of rewards or means."""
    table = as_numbers(name, values)
    if table.ndim != 2 or len(table) != n_rows or n_arms not in (None, table.shape[1]):
        raise ValueError(
            f"{name} must have a row for each of the {n_rows} contexts and a column for each "
            f"{'arm' if n_arms is None else f'of the {n_arms} arms'}, but has shape {table.shape}"
        )
    if table.size and not (table.min() >= 0 and table.max() <= 1):
        row, arm = np.argwhere(~((table >= 0) & (table <= 1)))[0]
        raise ValueError(
            f"{name} must be in [0, 1], but row {row} has {table[row, arm]} for arm {arm}"
        )
    return table


def for_core(block: Any, n_arms: int) -> tuple[int, Contexts, tuple[NDArray[Any] | None, ...]]:
    """Checks a block, or any object with its fields. Returns its length, contexts and tables."""
    if not hasattr(block, "contexts") or not hasattr(block, "rewards"):
        raise TypeError(f"a stream must yield Block objects, but yielded {type(block).__name__}")
    contexts = as_contexts(block.contexts)
    if isinstance(contexts, SparseRows):
        size = len(contexts.row_starts) - 1
    elif contexts.ndim == 2:
        size = len(contexts)
    else:
        raise ValueError(f"a block's contexts must be a matrix, but have shape {contexts.shape}")

    def table(name: str) -> NDArray[np.float64]:
        checked = reward_table(name, getattr(block, name), size, n_arms)
        return np.require(checked, np.float64, ["C", "A"])

    means = None if getattr(block, "means", None) is None else table("means")
    available = _mask(getattr(block, "available", None), size, n_arms)
    oracle = _oracle(getattr(block, "oracle", None), size, n_arms)
    return size, contexts, (table("rewards"), means, available, oracle)


def _mask(available: Any, size: int, n_arms: int) -> NDArray[np.uint8] | None:
    if available is None:
        return None
    mask = np.ascontiguousarray(available)
    if mask.dtype != np.bool_ or mask.shape != (size, n_arms):
        raise ValueError(
            f"a block's available must be booleans of shape {(size, n_arms)}, "
            f"but is {mask.dtype} of shape {mask.shape}"
        )
    if not (some := mask.any(axis=1)).all():
        raise ValueError(f"row {some.argmin()} of the block has no available arm")
    return mask.view(np.uint8)


def _oracle(oracle: Any, size: int, n_arms: int) -> NDArray[np.int64] | None:
    if oracle is None:
        return None
    arms = np.asarray(oracle)
    if (
        arms.dtype.kind not in "iu"
        or arms.shape != (size,)
        or ((arms < 0) | (arms >= n_arms)).any()
    ):
        raise ValueError(f"a block's oracle must hold {size} arm indices below {n_arms}")
    return np.require(arms, np.int64, ["C", "A"])
