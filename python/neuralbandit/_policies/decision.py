from typing import Any

from neuralbandit import _checks
from neuralbandit._exports import exported
from neuralbandit._limits import MAX_ARMS

_PICKLE_VERSION = 1


@exported
class Decision:
    """The arm that a policy played, and the chance that it would play that arm.

    One from `choose` also carries what its policy needs in order to learn from it later. A bare
    `Decision(arm, probability)`, as from someone else's log, teaches too.
    """

    __slots__ = ("_arm", "_memo", "_probability")

    def __init__(self, arm: int, probability: float) -> None:
        # A policy written in Python makes one a round, so the usual case skips the full checks.
        if type(arm) is not int or not 0 <= arm < MAX_ARMS:
            arm = _checks.integer("arm", arm, 0, MAX_ARMS - 1)
        if type(probability) is not float or not 0 < probability <= 1:
            probability = _checks.real("probability", probability, 0, 1, above_low=True)
        self._arm, self._probability = arm, probability
        self._memo = b""  # packed; see cpp/neuralbandit/policies/memo.hpp

    @property
    def arm(self) -> int:
        return self._arm

    @property
    def probability(self) -> float:
        return self._probability

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Decision):
            return NotImplemented
        return (self._arm, self._probability) == (other._arm, other._probability)

    def __hash__(self) -> int:
        return hash((self._arm, self._probability))

    def __repr__(self) -> str:
        return f"Decision(arm={self._arm}, probability={self._probability})"

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, self._arm, self._probability, self._memo

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != _PICKLE_VERSION:
            raise ValueError(
                "this decision was pickled by a newer neuralbandit; upgrade to read it"
            )
        _, self._arm, self._probability, self._memo = state
