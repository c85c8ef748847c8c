from typing import Any, NamedTuple

from neuralbandit._base import checks
from neuralbandit._base.exports import exported
from neuralbandit._base.limits import MAX_ARMS

_PICKLE_VERSION = 2


class Slot(NamedTuple):
    """What a decision among candidates, or in a ranking, has besides."""

    position: int
    arm: int
    """The policy's arm, or -1 for a candidate that has none."""
    # The description that was shown, as a sparse row.
    indices: list[int]
    values: list[float]


@exported
class Decision:
    """The arm that a policy played, and the chance that it would play that arm.

    One from `choose` also carries what its policy needs in order to learn from it later. A bare
    `Decision(arm, probability)`, as from someone else's log, teaches too.
    """

    __slots__ = ("_arm", "_memo", "_probability", "_slot")

    def __init__(self, arm: int, probability: float) -> None:
        # A policy written in Python makes one a round, so the usual case skips the full checks.
        if type(arm) is not int or not 0 <= arm < MAX_ARMS:
            arm = checks.integer("arm", arm, 0, MAX_ARMS - 1)
        if type(probability) is not float or not 0 < probability <= 1:
            probability = checks.real("probability", probability, 0, 1, above_low=True)
        self._arm, self._probability = arm, probability
        self._memo = b""  # packed; see cpp/neuralbandit/policies/memo.hpp
        self._slot: Slot | None = None

    @property
    def arm(self) -> int:
        """For a candidate that was given no arm, the index of its row."""
        return self._arm

    @property
    def probability(self) -> float:
        """In a ranking, it is conditional on the slots before."""
        return self._probability

    @property
    def position(self) -> int:
        """Its slot in a ranking, from 0."""
        return 0 if self._slot is None else self._slot.position

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Decision):
            return NotImplemented
        return self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[int, float, int]:
        return self._arm, self._probability, self.position

    def __repr__(self) -> str:
        position = f", position={self.position}" if self.position else ""
        return f"Decision(arm={self._arm}, probability={self._probability}{position})"

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, self._arm, self._probability, self._memo, *(self._slot or ())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] not in (1, _PICKLE_VERSION):
            raise ValueError(
                "this decision was pickled by a newer neuralbandit; upgrade to read it"
            )
        _, self._arm, self._probability, self._memo, *slot = state
        self._slot = Slot(*slot) if slot else None
