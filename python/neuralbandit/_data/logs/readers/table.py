"""A log from a table. A row that cannot be trusted is refused, never skipped."""

import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.limits import MAX_SLOTS
from neuralbandit._base.messages import counted, listed
from neuralbandit._data.encoding import Columns
from neuralbandit._data.logs.decisions import Decisions
from neuralbandit._data.logs.offers import Candidates, Offers
from neuralbandit._data.logs.readers import contexts as wide
from neuralbandit._data.logs.readers.items import Items
from neuralbandit._data.tables.options import (
    MissingColumnError,
    Reference,
    as_list,
    folded,
    reworded,
)
from neuralbandit._data.tables.table import MIN_ID_ROWS, Table, open_table

MAX_ARMS = 10_000


class Roles(NamedTuple):
    """The columns that are not plain features."""

    action: Reference
    reward: Reference
    probability: Reference | float | None  # a float is every row's
    available: Reference | None = None
    time: Reference | None = None
    position: Reference | None = None
    context: Reference | None = None


def read_log(
    source: Any,
    roles: Roles,
    options: dict[str, Any],
    *,
    features: Sequence[Reference] | None = None,
    arms: Sequence[Any] | None = None,
    reward_range: tuple[float, float] | None = None,
    items: Any = None,
    item_key: Reference | None = None,
) -> tuple[Decisions, str, list[str]]:
    """The log, how the table was read, and what was left out."""
    constant, chosen = _constant(roles.probability), None if features is None else as_list(features)
    given = roles._replace(probability=None) if constant else roles
    wanted: dict[str, Any] = {role: at for role, at in given._asdict().items() if at is not None}
    described, contexts = None, None
    if items is not None:
        described = _items(items, roles.action if item_key is None else item_key, options, chosen)
        options = options | {n: described.rest(options.get(n)) for n in ("categorical", "ignore")}
        chosen = chosen and described.rest(chosen)
    elif item_key is not None:
        raise ValueError("item_key names a column of items, which was not given")
    if roles.context is not None:
        source, contexts = wide.lift_contexts(source, roles.context)
    try:
        with open_table(source, options, list(wanted.values())) as table:
            at = {role: table.find(column) for role, column in wanted.items()}
            if len(set(at.values())) < len(at):
                got = listed(list(wanted.values()))
                raise ValueError(f"each role needs a column of its own, got {got}")
            chances = _probabilities(table, at.get("probability"), constant)
            rewards = _rewards(table, at["reward"], reward_range)
            names, offers, offered, played = _actions(
                table, at["action"], at.get("available"), arms
            )
            times = table.times(at["time"]) if "time" in at else None
            positions = _positions(table, at["position"]) if "position" in at else None
            columns = _contexts(table, at, chosen, contexts)
            if times is None and chosen is None and columns.n_rows >= MIN_ID_ROWS:
                times, columns = table.find_times(columns)
            description = table.describe()
    except ValueError as error:
        if roles.probability == 1 and not constant:
            hint = "probability=1 is a column's position; for a constant, write 1.0"
            raise reworded(error, after=f"; {hint}") from None
        if not isinstance(error, MissingColumnError) or error.column != roles.probability:
            raise
        raise ValueError(
            f"{error}; if it was the same in every row, pass that number, such as probability=0.5 "
            "(--probability 0.5), or if it was not recorded, probability=None"
        ) from None
    decisions = Decisions(
        tuple(names),
        Candidates.plain(len(names)),
        offers,
        columns,
        offered,
        played,
        rewards,
        chances,
        times,
        positions,
        offers_are_known="available" in at,
        reward_range=reward_range,
        has_chosen_features=features is not None,
    )
    if "context" in at:
        description += f"; contexts in {table.names[at['context']]!r}"
    if described is None:
        return decisions, description, table.notes
    if both := [c for c in described.claimed if folded(str(c)) in map(folded, table.names)]:
        raise ValueError(f"both the log and items have a column {listed(both)}; rename one")
    descriptions, notes = described.describe(names)
    decisions = replace(decisions, candidates=Candidates(np.arange(len(names)), descriptions))
    description += f"; items described by {counted(len(descriptions.columns), 'value')}"
    return decisions, description, table.notes + notes


def _items(source: Any, key: Reference, options: dict[str, Any], chosen: Any) -> Items:
    try:
        return Items(source, key, options, chosen or ())
    except ValueError as error:
        lacks_key = isinstance(error, MissingColumnError) and error.column == key
        hint = "; pass the one that names the arm as item_key= (--item-key)" * lacks_key
        raise ValueError(f"items: {error}{hint}") from None


def _constant(probability: Any) -> float | None:
    if not isinstance(probability, Real) or isinstance(probability, Integral):
        return None  # a whole number is a column's position
    if not 0 < float(probability) <= 1:
        raise ValueError(f"a constant probability must be above 0 and at most 1, got {probability}")
    return float(probability)


def _probabilities(table: Table, at: int | None, constant: float | None) -> NDArray[Any] | None:
    if at is None:
        return np.full(table.cells.count(), constant) if constant else None
    chances = table.numbers(at)
    sound = (chances > 0) & (chances <= 1)
    table.require(sound, chances, at, "a probability above 0 and at most 1")
    return chances


def _rewards(table: Table, at: int, limits: tuple[float, float] | None) -> NDArray[Any]:
    rewards = table.rewards(at)
    if limits:
        within = (rewards >= limits[0]) & (rewards <= limits[1])
        table.require(within, rewards, at, f"a reward within {limits}")
    return rewards


def _actions(
    table: Table, action: int, available: int | None, arms: Sequence[Any] | None
) -> tuple[list[Any], Offers, NDArray[np.intp], NDArray[np.intp]]:
    """The arms, the distinct offers, and each row's offer and its action's place in that."""
    names, codes = table.arm_names(action)
    actions = np.array([*names, None], object)[codes]
    expected = "an arm (if a name like 'NA' is real, pass categorical= or --categorical)"
    table.require(codes >= 0, actions, action, expected)
    distinct: dict[tuple[Any, ...] | None, int] = {}
    offered = np.zeros(len(codes), np.intp)
    if available is not None:
        cells = (None if row is None else tuple(row) for row in table.lists(available))
        offered[:] = [distinct.setdefault(row, len(distinct)) for row in cells]
    lists = _offers(list(distinct) or [None], names)
    found = sorted({*names, *(arm for one in lists for arm in one or ())}, key=_order)
    arms = found if arms is None else list(arms)
    index = {str(arm): at for at, arm in enumerate(arms)}
    if len(index) < len(arms):
        raise ValueError(f"arms must not repeat, got {listed(arms)}")
    if unknown := [arm for arm in found if str(arm) not in index]:
        raise ValueError(f"the log has {listed(unknown)}, but arms lists only {listed(arms)}")
    if not 2 <= len(arms) <= MAX_ARMS:
        raise ValueError(
            f"a log needs from 2 to {MAX_ARMS:,} arms, but {table.names[action]!r} has "
            f"{len(arms):,}; check that it names the arm played"
        )
    offers = Offers.of(
        [sorted({index[str(arm)] for arm in (arms if one is None else one)}) for one in lists]
    )
    played = offers.places(offered, np.array([index[str(name)] for name in names])[codes])
    if available is not None:
        shown = listed(lists[offered[played.argmin()]] or ()) or "none"
        table.require(
            played >= 0, actions, action, f"one of the arms in {table.names[available]!r} ({shown})"
        )
    return arms, offers, offered, played


def _positions(table: Table, at: int) -> NDArray[np.intp] | None:
    """A table counts slots from 1, unless one is 0."""
    slots = table.numbers(at)
    first = int(not (slots == 0).any())
    sound = np.isin(slots, np.arange(first, first + MAX_SLOTS))
    expected = f"a position, a whole number from {first} to {first + MAX_SLOTS - 1}"
    table.require(sound, slots, at, expected)
    positions = (slots - first).astype(np.intp)
    return positions if positions.any() else None


def _contexts(
    table: Table, at: dict[str, int], chosen: list[Reference] | None, lifted: list[Any] | None
) -> Columns:
    if chosen is None:
        taken = list(at.values())
        for other, name in enumerate(table.names):
            if (
                folded(name) == "probability"
                and other not in taken
                and table.kind(other) != "ignored"
            ):
                table.notes.append(f"left out {name!r}, which would give the action away")
                taken.append(other)
        columns = table.features(None, taken)
        unread = wide.unread_contexts(table, taken)
    else:
        chosen = [column for column in chosen if table.find(column) != at.get("context")]
        outcomes = [at[role] for role in ("action", "reward", "probability") if role in at]
        columns = table.features(chosen, outcomes)
        left_out = set(range(len(table.names))) - set(map(table.find, chosen))
        unread = wide.unread_contexts(table, list(left_out))
    if "context" in at:
        columns = wide.with_contexts(columns, table, at["context"], lifted)
    if unread and not columns.columns:
        raise ValueError(unread)
    table.notes += [unread] if unread else []
    return columns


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
