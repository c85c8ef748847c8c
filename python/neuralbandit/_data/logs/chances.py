"""What would be played in a log's rows: by a policy, by a fixed rule, or at random."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.encoding.columns import ranges
from neuralbandit._data.logs import matching
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.naming import ANY_NUMBER
from neuralbandit._data.logs.offers import NAMELESS, OfferBlock
from neuralbandit._data.logs.rounds import log_loop

# The chance of each place of a block. Blocks must come in order, since a policy may be learning.
Chances = Callable[[OfferBlock], NDArray[Any]]


def of_policy(
    named: NamedPolicy,
    log: Log,
    owner: Any,
    order: NDArray[np.intp] | None,
    *,
    learn: bool,
    seed: int,
) -> Chances:
    match = matching.match(named, log, owner, scoring=True)
    if (left_out := match.arms == matching.LEFT_OUT).any():
        offers = log._decisions.offers
        is_empty = np.logical_and.reduceat(left_out[offers.members], offers.starts[:-1])
        if (empty := is_empty[log._decisions.offered]).any():
            raise ValueError(
                f"row {empty.argmax() + 1}: the agent has removed every arm that was on offer"
            )
    loop = log_loop(named, log, match, order, number=ANY_NUMBER if learn else 0, seed=seed)
    return lambda block: loop.score(block.turns.start, block.turns.stop)


def uniform(log: Log) -> Chances:
    def chances(block: OfferBlock) -> NDArray[Any]:
        counts, taken = log._decisions.taken_before(block.rows)
        shares = block.spread(1 / (block.sizes - counts))
        shares[np.repeat(block.starts, counts) + taken] = 0
        return shares

    return chances


def of_rule(probabilities: Any, log: Log) -> Chances:
    """They are over the log's arms or, if its candidates are nameless, the places of an offer."""
    offers, arms = log._decisions.offers, log._decisions.candidates.arms
    is_nameless = (arms == NAMELESS)[offers.members]
    if (by_place := is_nameless.any()) and not is_nameless.all():
        raise ValueError(
            "only some of this log's candidates have names, so an array cannot say what to play"
        )
    given = np.asarray(probabilities, float)
    shape = (len(log), int(np.diff(offers.starts).max()) if by_place else log.n_arms)
    if given.shape not in (shape, shape[1:]):
        raise ValueError(f"probabilities must have shape {shape} or {shape[1:]}, got {given.shape}")
    if not ((given >= 0).all() and np.allclose(given.sum(axis=-1), 1, atol=1e-4)):
        raise ValueError("each row of probabilities must be at least 0 and sum to 1")
    table = np.broadcast_to(given, shape)

    def chances(block: OfferBlock) -> NDArray[Any]:
        columns = ranges(0 * block.sizes, block.sizes) if by_place else arms[block.candidates]
        return np.asarray(table[block.spread(block.rows), columns])

    return chances
