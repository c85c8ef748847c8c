"""A log from a table. A row that cannot be trusted is refused, never skipped."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._offline.decisions import Decisions
from neuralbandit._tables.options import Reference, as_list, counted, listed
from neuralbandit._tables.table import Table, open_table

MAX_ARMS = 10_000


class Roles(NamedTuple):
    """The columns that are not features."""

    action: Reference
    reward: Reference
    probability: Reference
    available: Reference | None
    time: Reference | None


def read_log(
    source: Any,
    roles: Roles,
    options: dict[str, Any],
    *,
    features: Sequence[Reference] | None = None,
    arms: Sequence[Any] | None = None,
    reward_range: tuple[float, float] | None = None,
) -> tuple[Decisions, str, list[str]]:
    """The log, how the table was read, and what was left out."""
    wanted = [column for column in roles if column is not None]
    with open_table(source, options, wanted) as table:
        taken = [table.find(column) for column in wanted]
        if len(set(taken)) < len(taken):
            raise ValueError(f"each role needs a column of its own, got {listed(wanted)}")
        action, reward, probability = taken[:3]

        chances = table.numbers(probability)
        sound = (chances > 0) & (chances <= 1)
        _require(table, sound, chances, probability, "a probability above 0 and at most 1")
        rewards = table.numbers(reward)
        _require(table, np.isfinite(rewards), rewards, reward, "a reward (0 for no click)")
        if reward_range:
            within = (rewards >= reward_range[0]) & (rewards <= reward_range[1])
            _require(table, within, rewards, reward, f"a reward within {reward_range}")

        names, codes = table.arm_names(action)
        actions = np.array([*names, None], object)[codes]
        expected = "an arm (if a name like 'NA' is real, pass categorical= or --categorical)"
        _require(table, codes >= 0, actions, action, expected)
        offers = None
        if roles.available is not None:
            at = table.find(roles.available)
            offers = _offers(table.lists(at), names)
            pairs = zip(actions, offers, strict=True)
            on_offer = np.array([offer is None or arm in offer for arm, offer in pairs])
            shown = listed(offers[on_offer.argmin()] or ()) or "none"
            expected = f"one of the arms in {table.names[at]!r} ({shown})"
            _require(table, on_offer, actions, action, expected)
            names = sorted({*names, *(arm for offer in offers for arm in offer or ())}, key=_order)
        if arms is not None:
            names, actions, offers = _rename(names, list(arms), actions, offers)
        if not 2 <= len(names) <= MAX_ARMS:
            raise ValueError(
                f"a log needs from 2 to {MAX_ARMS:,} arms, but {table.names[action]!r} has "
                f"{len(names):,}; check that it names the arm played"
            )

        times = None if roles.time is None else table.times(table.find(roles.time))
        if times is not None and (np.diff(times) < 0).any():
            table.notes.append("the rows are not in time order; a policy learns them as they stand")
        chosen = None if features is None else as_list(features)
        columns = table.features(chosen, taken if chosen is None else taken[:3])
        description = table.describe()
    decisions = Decisions.of_arms(
        columns, actions.tolist(), rewards, chances, arms=names, available=offers, times=times
    )
    return decisions, description, table.notes


def _require(table: Table, sound: NDArray[Any], values: NDArray[Any], at: int, what: str) -> None:
    if not sound.all():
        row = int(sound.argmin())
        value = values[row : row + 1].tolist()[0]
        others = int((~sound).sum()) - 1
        raise ValueError(
            f"row {table.cells.row_number(row)}: column {table.names[at]!r} must hold {what}, but "
            + ("it is missing" if value is None or value != value else f"holds {value!r}")
            + (f"; {counted(others, 'later row')} too" if others else "")
        )


def _offers(lists: list[Any], names: Sequence[Any]) -> list[Any]:
    """A list in a cell is text, so its items are matched to the arms by how they are written."""
    written = {str(name): name for name in names}
    whole = all(isinstance(name, int) for name in names)

    def named(item: str) -> Any:
        number = re.fullmatch(r"(-?\d+)(\.0+)?", item)
        return written.get(item, int(number[1]) if whole and number else item)

    return [None if row is None else tuple(named(str(item)) for item in row) for row in lists]


def _order(arm: Any) -> tuple[bool, Any]:
    return isinstance(arm, str), arm


def _rename(
    found: list[Any], arms: list[Any], actions: NDArray[Any], offers: list[Any] | None
) -> tuple[list[Any], NDArray[Any], list[Any] | None]:
    written = {str(arm): arm for arm in arms}
    if len(written) < len(arms):
        raise ValueError(f"arms must not repeat, got {listed(arms)}")
    if strangers := [arm for arm in found if str(arm) not in written]:
        raise ValueError(f"the log has {listed(strangers)}, but arms lists only {listed(arms)}")
    if offers is not None:
        offers = [offer and tuple(written[str(arm)] for arm in offer) for offer in offers]
    return arms, np.array([written[str(arm)] for arm in actions], object), offers
