"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class Outcomes:
    """Columns with a row for each decision, in any order."""

    times: NDArray[Any]
    arms: NDArray[Any]  # a position in `arm_names`, or -1 for a nameless candidate
    arm_names: Sequence[str | int]
    rewards: NDArray[Any]  # in the user's units; if none came, the default reward or NaN
    probabilities: NDArray[Any]
    positions: NDArray[Any]  # in a ranking
    contexts: Sequence[str]  # as JSON; only a sample is read
    held_out: NDArray[Any]
    visitors: NDArray[Any]  # a code, or -1
    requests: NDArray[Any]  # the slots of one ranking share a number
    is_open: NDArray[Any]  # even if its reward has come: counting early clicks alone would flatter
    holdout: NDArray[Any] | None = None  # the share being held out at the time, if it has changed


@dataclass(frozen=True)
class Counts:
    late: int = 0  # rewards that came after their window
    lost: int = 0  # decisions whose window passed while the agent was down
    unrecorded: int = 0  # decisions made while the store was down
    skipped: int = 0  # updates that a lagging learner passed over
    clipped: int = 0  # sums of parts that were held to the range
    pending: int = 0  # decisions with no final reward yet, which have no row
