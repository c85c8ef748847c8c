"""What an agent returns."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.exports import exported
from neuralbandit._data.encoding.names import Name

if TYPE_CHECKING:
    import pandas as pd


@exported
@dataclass(frozen=True, slots=True)
class Choice:
    """The arm that an agent chose, its chance of being chosen, and the id to reward it by."""

    id: str
    arm: Name
    probability: float
    position: int = 0
    """Its slot in a ranking. The probability is conditional on the slots before it."""
    held_out: bool = False


def _unpickle_choice(choice: Choice, values: list[Any]) -> None:
    whole = Choice(*values)  # an older pickle lacks the last fields
    for one in fields(Choice):
        object.__setattr__(choice, one.name, getattr(whole, one.name))


Choice.__setstate__ = _unpickle_choice  # type: ignore[attr-defined]


@exported
@dataclass(frozen=True, eq=False)
class Batch:
    """An agent's choices for the rows of a table, in their order."""

    ids: NDArray[np.str_]
    arms: NDArray[Any]
    probabilities: NDArray[np.float64]
    held_out: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.ids)

    def to_frame(self) -> pd.DataFrame:
        """A pandas frame with the columns `id`, `arm`, `probability` and `held_out`."""
        import pandas as pd

        names = "id", "arm", "probability", "held_out"
        return pd.DataFrame(dict(zip(names, vars(self).values(), strict=True)))


@dataclass(frozen=True)
class Tally:
    """Each of the `decisions` is `rewarded`, `expired` or `pending`."""

    decisions: int
    rewarded: int
    expired: int
    pending: int
    total_reward: float
    """Includes the default rewards of expired decisions."""


@dataclass(frozen=True)
class Change:
    """A reaction of the policy to a change in the rewards."""

    round: int
    """How many rewards the policy had learnt from when it reacted."""
    arm: Name | None
    """The arm that had changed, or None if the policy could not pin it on one."""
    time: float
    """When the decisions that it was then learning from were made."""


@dataclass(frozen=True)
class Budget:
    """A budget's terms, and its use: in the current period for a `total`, or ever for a `mean`."""

    spent: float
    price: float
    """The reward that a unit of cost must bring. It is 0 while there is more than enough."""
    total: float | None
    every: float | None
    mean: float | None
    costs: dict[Name, float]
    held_out: int
    """Held-out decisions that cost something. No budget refuses them."""
    forced: int
    """Decisions that cost something, and got the cheapest since nothing on offer was affordable."""
    exempt: float
    """The part of `spent` that went on those two kinds. The rest never exceeds a `total`."""


@dataclass(frozen=True)
class Stats(Tally):
    """Totals over the agent's whole life, removed arms included."""

    repeated: int
    """Rewards ignored because the decision already had one, or had that part."""
    late: int
    """Rewards ignored because the window had closed."""
    learnt: int
    """Decisions that the policy has learnt from."""
    dropped: int
    """Decisions that it will not learn from, because the agent or its store was down."""
    arms: dict[Name, Tally]
    """For each arm in service."""
    changes: list[Change]
    """The latest 1,000, oldest first."""
    sharing: int = 0
    """Recurring features that have lately found no position of their own, and share weights."""
    clipped: int = 0
    """Rewards whose parts added up to something outside `reward_range`."""
    held_out: int = 0
    """Decisions that were held out."""
    unrecorded: int = 0
    """Choices made while a shared store was down. They are not among the `decisions`."""
    skipped: int = 0
    """Decisions passed over by a learner that could not keep up."""
    lag: float = 0.0
    """Seconds by which a shared store's learner is behind its workers."""
    stalled: bool = False
    """Whether a shared store's learner has stopped making progress."""
    rejected: int = 0
    """Workers' messages that the learner could not take in, and has set aside."""
    n_changes: int = 0
    """All the changes that there have been."""
    budgets: dict[str, Budget] = field(default_factory=dict)
