"""Arms by name, and the policy's slot that each one occupies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._checks import describe
from neuralbandit._limits import MAX_ARMS
from neuralbandit._policies.base import Policy

Name = str | int

MAX_NAME_LENGTH = 10_000
_SHOWN = 8

# A policy that is hopeful about a new arm plays it until results come in, which takes a window.
# So once this many of its plays wait, the arm is rationed until as many have been learnt from.
TRIAL_PLAYS = 1000
_GOLDEN = 0x9E3779B1  # 2³² over the golden ratio: its multiples spread evenly and have no rhythm

Offer = tuple[tuple[Name, ...], NDArray[np.int64] | None]  # names and slots; None is every slot


@dataclass(slots=True)
class Arm:
    name: Name
    slot: int | None  # None once removed
    added: int = 0  # the number of that event
    decisions: int = 0
    rewarded: int = 0
    expired: int = 0
    total_reward: float = 0.0
    released: int = 0  # of its decisions, for learning


class Roster:
    """The arms in service. A removed arm's slot is reused, so the policy does not keep growing."""

    def __init__(self, arms: Iterable[Arm], n_slots: int) -> None:
        self.by_name = {arm.name: arm for arm in arms}
        self.by_slot = {arm.slot: arm for arm in self.by_name.values()}
        self._n_slots = n_slots
        self._lineup: Offer | None = None
        self.rationed: set[Name] = set()
        for arm in self.by_name.values():
            self.review(arm)

    def find(self, name: Any) -> Arm:
        arm = self.by_name.get(name if type(name) is str else check_name(name))
        if arm is None:
            raise ValueError(f"unknown arm {name!r:.80}; the arms are {listed(self.by_name)}")
        return arm

    def offer(self, available: Any) -> Offer:
        """The arms that a request may play."""
        if available is None:
            return self._lineup or self._line_up()
        slots = {arm.name: arm.slot for arm in map(self.find, _each("available", available))}
        if not slots:
            raise ValueError("available is empty, but at least one arm must be available")
        return tuple(slots), np.array(list(slots.values()), np.int64)

    def ration(self, offer: Offer, n_decisions: int) -> Offer:
        """Leaves each rationed arm in an equal share of the offers that have a tried arm too."""
        if not self.rationed:
            return offer
        names, _ = offer
        withheld = set()
        for name in self.rationed:
            turn = n_decisions + (self.by_name[name].slot or 0)  # newcomers take different turns
            if turn * _GOLDEN % 2**32 >= 2**32 // len(names):
                withheld.add(name)
        if withheld.isdisjoint(names):
            return offer
        if all(self.by_name[name].released < TRIAL_PLAYS for name in names):
            return offer
        return self.offer(name for name in names if name not in withheld)

    def review(self, arm: Arm) -> None:
        """To be called for an arm in service when one of its decisions is made or released."""
        if arm.added and arm.released < TRIAL_PLAYS < arm.decisions - arm.released:
            self.rationed.add(arm.name)
        else:
            self.rationed.discard(arm.name)

    def add(self, name: Name, number: int, policy: Policy) -> None:
        if len(self.by_slot) == self._n_slots:
            slot = policy.add_arm()
            self._n_slots += 1
        else:
            slot = next(slot for slot in range(self._n_slots) if slot not in self.by_slot)
            policy.reset_arm(slot)
        self.by_name[name] = self.by_slot[slot] = Arm(name, slot, number)
        self._lineup = None

    def remove(self, name: Name) -> None:
        arm = self.by_name.pop(name)
        del self.by_slot[arm.slot]
        self.rationed.discard(name)
        arm.slot = self._lineup = None

    def played_in(self, number: int, name: Name) -> Arm:
        """The arm of an earlier decision. Its name may since have passed to a new arm."""
        arm = self.by_name.get(name)
        return arm if arm is not None and arm.added < number else Arm(name, None)

    def slots(self) -> dict[Name, int]:
        return {name: arm.slot for name, arm in self.by_name.items() if arm.slot is not None}

    def to_data(self) -> list[tuple[Any, ...]]:
        return [astuple(arm) for arm in self.by_name.values()]

    def _line_up(self) -> Offer:
        if not self.by_name:
            raise ValueError("every arm has been removed; add one first")
        is_full = len(self.by_slot) == self._n_slots
        slots = None if is_full else np.array(list(self.by_slot), np.int64)
        self._lineup = tuple(self.by_name), slots
        return self._lineup


def check_name(name: Any) -> Name:
    """The name as a plain string or integer that SQLite can hold."""
    if isinstance(name, str):
        if len(name) > MAX_NAME_LENGTH:
            raise ValueError(f"arm {name!r:.80}... is over {MAX_NAME_LENGTH:,} characters long")
        try:
            name.encode()
        except UnicodeEncodeError:
            raise ValueError(f"arm {name!r:.80} is not valid Unicode") from None
        return str.__str__(name)
    if isinstance(name, bool) or not isinstance(name, (int, np.integer)):
        raise TypeError(f"an arm's name must be a string or an integer, but got {describe(name)}")
    if not -(2**63) <= int(name) < 2**63:
        raise ValueError(f"an arm's name must fit in 64 bits or be a string: {describe(name)}")
    return int(name)


def check_names(arms: Any) -> list[Name]:
    names = [check_name(name) for name in _each("arms", arms)]
    if not 1 <= len(names) <= MAX_ARMS:
        raise ValueError(f"an agent starts with 1 to {MAX_ARMS:,} arms, but got {len(names):,}")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"arms must differ, but these are repeated: {listed(repeated)}")
    # A set of strings has another order in every process, and a seed must give the same run.
    return sorted(names, key=repr) if isinstance(arms, (set, frozenset)) else names


def listed(names: Iterable[Name]) -> str:
    names = list(names)
    shown = ", ".join(f"{name!r:.40}" for name in names[:_SHOWN]) or "none"
    return f"{shown} and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else shown


def _each(what: str, names: Any) -> Iterable[Any]:
    if isinstance(names, (str, bytes)) or not isinstance(names, Iterable):
        raise TypeError(f"{what} must be a list of arms' names, but got {describe(names)}")
    return names
