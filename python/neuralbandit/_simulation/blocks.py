from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.contexts import Contexts, as_matrix, as_numbers
from neuralbandit._base.limits import MAX_ARMS, MAX_DELAY, MAX_REWARD, MAX_SLOTS


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rounds of a stream: a row per round and, in the tables, a column per arm.

    With `candidates` or `names`, the tables have a column for each candidate on offer instead.
    """

    contexts: Any
    """A matrix, dense or sparse."""
    rewards: NDArray[Any]
    """What each arm would pay: in [0, 1], unless the policy takes any reward."""
    means: NDArray[Any] | None = None
    """Each arm's expected reward, where that is known. Regret is then measured in means."""
    available: NDArray[Any] | None = None
    """True for the arms on offer. None: all of them."""
    _: KW_ONLY
    oracle: NDArray[Any] | None = None
    """The oracle's arm in each round. None: the available arm with the best mean, or reward."""
    candidates: Any = None
    """A matrix, dense or sparse, with a row of features for each candidate of this block."""
    names: NDArray[Any] | None = None
    """An integer for each candidate. Name n plays as arm `n % n_arms`, which it takes over."""
    offers: NDArray[Any] | None = None
    """A table of which candidate stands in each column. None: candidate j stands in column j."""
    attention: NDArray[Any] | None = None
    """Position bias: a factor on the reward of each slot, in one row or one for each round."""
    delays: NDArray[Any] | None = None
    """For each round, how many more are played before its rewards are learnt."""


def reward_table(
    name: str, values: Any, n_rows: int, n_arms: int | None, *, chances: bool = False
) -> NDArray[Any]:
    """Checks a table of rewards or means."""
    low, high = (0, 1) if chances else (-MAX_REWARD, MAX_REWARD)
    table = as_numbers(name, values)
    if table.ndim != 2 or len(table) != n_rows or n_arms not in (None, table.shape[1]):
        raise ValueError(
            f"{name} must have a row for each of the {n_rows} contexts and a column for each "
            f"{'arm' if n_arms is None else f'of the {n_arms} arms'}, but has shape {table.shape}"
        )
    if table.size and not low <= float(table.min()) <= float(table.max()) <= high:
        row, arm = np.argwhere(~((table >= np.array([low])) & (table <= np.array([high]))))[0]
        raise ValueError(
            f"{name} must be in [{low}, {high}], but row {row} has {table[row, arm]} for arm {arm}"
        )
    return table


def check_block(block: object, n_arms: int) -> Block:
    """Returns it with its fields as the core reads them."""
    if not isinstance(block, Block):
        raise TypeError(f"a stream must yield Block objects, but yielded {type(block).__name__}")
    contexts, size = as_matrix("a block's contexts", block.contexts)
    candidates, names, offers, width = _offers(block, size, n_arms)

    def table(name: str) -> NDArray[np.float64]:
        checked = reward_table(name, getattr(block, name), size, width)
        return np.require(checked, np.float64, ["C", "A"])

    attention = _attention(block.attention, size)
    if attention is not None and block.oracle is not None:
        raise ValueError("a block with attention takes no oracle, which names only one arm a round")
    return Block(
        contexts,
        table("rewards"),
        None if block.means is None else table("means"),
        _mask(block.available, size, width),
        oracle=_integers("oracle", block.oracle, (size,), width, "arm indices"),
        candidates=candidates,
        names=names,
        offers=offers,
        attention=attention,
        delays=_integers("delays", block.delays, (size,), MAX_DELAY + 1, "numbers of rounds"),
    )


def _offers(
    block: Block, size: int, n_arms: int
) -> tuple[Contexts | None, NDArray[np.int64] | None, NDArray[np.int64] | None, int]:
    """The candidates, their names, the offers, and the number of columns that the tables need."""
    if block.candidates is not None:
        candidates, count = as_matrix("a block's candidates", block.candidates)
    elif block.names is not None:
        candidates, count = None, int(np.size(block.names))
    elif block.offers is not None:
        raise ValueError("a block's offers point into its candidates or names, but it has neither")
    else:
        return None, None, None, n_arms
    names = _integers("names", block.names, (count,), 2**63, "names")
    width = count
    if block.offers is not None:
        shape = as_numbers("a block's offers", block.offers).shape
        width = shape[-1] if shape else 1
    if size and not 1 <= width <= MAX_ARMS:
        raise ValueError(f"an offer must hold 1 to {MAX_ARMS:,} candidates, but holds {width:,}")
    offers = _integers("offers", block.offers, (size, width), count, "indices of candidates")
    return candidates, names, offers, width


def _attention(attention: Any, size: int) -> NDArray[np.float64] | None:
    if attention is None:
        return None
    factors = as_numbers("a block's attention", attention)
    if factors.ndim == 0 or factors.shape[:-1] not in ((), (size,)):
        raise ValueError(
            "a block's attention must hold a number for each slot, in one row or in one for each "
            f"of the {size} contexts, but has shape {factors.shape}"
        )
    if not 1 <= (n_slots := factors.shape[-1]) <= MAX_SLOTS:
        raise ValueError(f"a block's attention must have 1 to {MAX_SLOTS} slots, but has {n_slots}")
    if not (within := (factors >= 0) & (factors <= 1)).all():
        raise ValueError(f"a block's attention must be in [0, 1], but holds {factors[~within][0]}")
    return np.require(np.broadcast_to(factors, (size, n_slots)), np.float64, ["C", "A"])


def _mask(available: Any, size: int, width: int) -> NDArray[np.uint8] | None:
    if available is None:
        return None
    mask = np.ascontiguousarray(available)
    if mask.dtype != np.bool_ or mask.shape != (size, width):
        raise ValueError(
            f"a block's available must be booleans of shape {(size, width)}, "
            f"but is {mask.dtype} of shape {mask.shape}"
        )
    if not (some := mask.any(axis=1)).all():
        raise ValueError(f"row {some.argmin()} of the block has no available arm")
    return mask.view(np.uint8)


def _integers(
    field: str, values: Any, shape: tuple[int, ...], below: int, meaning: str
) -> NDArray[np.int64] | None:
    if values is None:
        return None
    array = np.asarray(values)
    wanted = f"a block's {field} must hold {' by '.join(map(str, shape))} {meaning} below {below}"
    if array.dtype.kind not in "iu" or array.shape != shape:
        raise ValueError(f"{wanted}, but is {array.dtype} of shape {array.shape}")
    for extreme in (int(array.min()), int(array.max())) if array.size else ():
        if not 0 <= extreme < below:
            raise ValueError(f"{wanted} and from 0, but holds {extreme}")
    return np.require(array, np.int64, ["C", "A"])
