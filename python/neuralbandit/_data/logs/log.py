"""A record of decisions: what was seen, what was played, how likely that was and what it paid."""

from __future__ import annotations

import os
import reprlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralbandit._base.checks import check_reward_range
from neuralbandit._base.exports import exported
from neuralbandit._base.messages import counted, listed, report_reading
from neuralbandit._data.encoding import Columns, Context, Encoder
from neuralbandit._data.logs.decisions import Decisions, Served
from neuralbandit._data.logs.leaks import Screening, screen
from neuralbandit._data.logs.offers import NAMELESS
from neuralbandit._data.logs.readers.table import Roles, read_log
from neuralbandit._data.logs.readers.vw import read_vw

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from neuralbandit._data.tables.options import ReadOptions, Reference


@exported
class Log:
    """Logged decisions, for `evaluate` and `warm_start`.

    Get one from `Log.from_table`, `Log.from_vw` or `Agent.log`. A slice, such as `log[:5000]`, or
    a mask, such as `log[log.times > start]`, is a log with the same arms and the same encoding.
    """

    _decisions: Decisions
    _encoder: Encoder
    _description_encoder: Encoder | None
    _reward_range: tuple[float, float]
    _scale: bool

    def __init__(self) -> None:
        raise TypeError("a Log comes from Log.from_table(...), Log.from_vw(...) or agent.log()")

    @classmethod
    def from_table(
        cls,
        source: Any,
        *,
        action: Reference = "action",
        reward: Reference = "reward",
        probability: Reference | float | None = "probability",
        features: Sequence[Reference] | None = None,
        available: Reference | None = None,
        time: Reference | None = None,
        position: Reference | None = None,
        context: Reference | None = None,
        items: Any = None,
        item_key: Reference | None = None,
        arms: Sequence[Any] | None = None,
        reward_range: tuple[float, float] | None = None,
        scale: bool = False,
        **options: Unpack[ReadOptions],
    ) -> Log:
        """Read a log from a file or a frame, one decision a row, oldest first.

        `action`, `reward`, `probability`, `available`, `time` and `position` name columns.
        `probability` may also be a float, which is every row's, or None if it was not recorded.
        The features are all the other columns, unless `features` lists them, and the keys of the
        JSON objects or dicts in the column `context`. `items` is a second table that describes
        the arms, named in its column `item_key`: by default, the one called as `action` is.
        It may also be a dict, {arm: features}.
        `arms` fixes the arms and their order; by default they are the sorted actions. Numbers pass
        through as they are unless `scale` is true. The other options are those of
        `datasets.read_table`.
        """
        reading = read_log(
            source,
            Roles(action, reward, probability, available, time, position, context),
            dict(options),
            features=features,
            arms=arms,
            reward_range=None if reward_range is None else check_reward_range(reward_range),
            items=items,
            item_key=item_key,
        )
        return cls._as_read(source, *reading, scale=scale)

    @classmethod
    def from_vw(
        cls,
        path: str | os.PathLike[str],
        reward_range: tuple[float, float] | None = None,
        *,
        arms: Sequence[Any] | None = None,
        scale: bool = False,
    ) -> Log:
        """Read a Vowpal Wabbit log: single-line, multi-line or dsjson, and gzipped if named .gz.

        A reward is minus the cost. Examples without a label are skipped, with a warning that
        counts them. `arms` names the numbered actions of a single-line log, in order.
        """
        reward_range = None if reward_range is None else check_reward_range(reward_range)
        return cls._as_read(path, *read_vw(path, arms, reward_range), scale=scale)

    @classmethod
    def _as_read(cls, source: Any, rows: Decisions, how: str, notes: list[str], scale: bool) -> Log:
        log = cls._of(rows, scale=scale)
        how += f"; encoded as {counted(log.n_features, 'feature')}"
        report_reading(source, how + f"; {log.n_arms} arms" * bool(log.n_arms), notes, 3)
        return log

    @classmethod
    def _from_served(
        cls,
        rows: Sequence[Served],
        *,
        arms: Iterable[Any],
        reward_range: tuple[float, float],
        origin: str,
    ) -> Log:
        """An agent's log. Its arms are `arms`, then the other names that the rows offer."""
        decisions = Decisions.of_served(rows, arms)
        return cls._of(replace(decisions, reward_range=reward_range, origin=origin))

    @classmethod
    def _of(cls, decisions: Decisions, *, scale: bool = False) -> Log:
        self, paid = object.__new__(cls), decisions.rewards
        self._decisions, self._scale = decisions, scale
        self._encoder = Encoder.fit(decisions.columns, scale=scale, may_be_sparse=True)
        self._description_encoder = None
        if (descriptions := decisions.candidates.descriptions).columns:
            self._description_encoder = Encoder.fit(descriptions, scale=scale, may_be_sparse=True)
        seen = paid.min(initial=0), paid.max(initial=1)
        stated = decisions.reward_range or seen
        self._reward_range = tuple(np.where(np.isfinite(stated), stated, seen).tolist())
        return self

    def without(self, *features: str) -> Log:
        """The same decisions without these features, encoded anew."""
        columns = self._decisions.columns.columns
        if absent := sorted(set(features) - {column.key for column in columns}):
            raise ValueError(f"the log has no feature {listed(absent)}")
        kept = Columns(len(self), [column for column in columns if column.key not in features])
        return self._of(replace(self._decisions, columns=kept, contexts=None), scale=self._scale)

    @cached_property
    def _screening(self) -> Screening:
        return screen(self._decisions)

    def __len__(self) -> int:
        return len(self._decisions)

    def __getitem__(self, rows: slice | ArrayLike) -> Log:
        if isinstance(rows, slice) and rows.step in (None, 1):
            start, stop, _ = rows.indices(len(self))
            return self._with(self._decisions.select(slice(start, max(start, stop))))
        mask = np.asarray(rows)
        if mask.ndim != 1 or (mask.dtype != bool and mask.size):
            raise TypeError(
                "a log takes a slice of adjacent rows, like log[:100], or a mask of True and "
                f"False, got {reprlib.repr(rows)}"
            )
        if len(mask) != len(self):
            raise ValueError(f"the mask has {len(mask):,} rows, but the log has {len(self):,}")
        return self._with(self._decisions.select(np.flatnonzero(mask)))

    def _with(self, decisions: Decisions) -> Log:
        other = object.__new__(Log)
        other._scale, other._reward_range = self._scale, self._reward_range
        other._encoder, other._description_encoder = self._encoder, self._description_encoder
        other._decisions = decisions
        return other

    def __repr__(self) -> str:
        return f"<Log of {len(self):,} decisions, {self.n_arms} arms, {self.n_features} features>"

    @property
    def arms(self) -> tuple[Any, ...]:
        """The arms' names. A policy's arm k is `arms[k]`."""
        return self._decisions.arms

    @property
    def n_arms(self) -> int:
        return len(self._decisions.arms)

    @property
    def n_features(self) -> int:
        """The length of an encoded context."""
        return self._encoder.n_features

    @cached_property
    def contexts(self) -> Sequence[Context]:
        """Each row's named features, unencoded."""
        given = self._decisions.contexts
        return self._decisions.columns.to_contexts() if given is None else given.tolist()

    @cached_property
    def actions(self) -> list[Any]:
        """The name of the arm played in each row; for a nameless candidate, its index."""
        played = zip(self._decisions.actions.tolist(), self._decisions.played.tolist(), strict=True)
        return [self._name(arm, place) for arm, place in played]

    @cached_property
    def available(self) -> list[tuple[Any, ...]] | None:
        """The arms on offer in each row, if known."""
        candidates = self._decisions.candidates
        arms, are_plain = candidates.arms.tolist(), candidates.are_plain

        def named(offer: dict[int, int]) -> tuple[Any, ...]:
            places = sorted(offer, key=offer.__getitem__) if are_plain else offer
            return tuple(self._name(arms[offer[place]], place) for place in places)

        return self._for_each_offer(named) if self._decisions.offers_are_known else None

    @cached_property
    def candidates(self) -> list[dict[Any, Context]] | None:
        """Each row's offer, as {arm: description}. None if the arms are only names."""
        candidates = self._decisions.candidates
        if candidates.are_plain:
            return None
        arms, descriptions = candidates.arms.tolist(), candidates.descriptions.to_contexts()
        return self._for_each_offer(
            lambda offer: {
                self._name(arms[one], at): descriptions[one] for at, one in offer.items()
            }
        )

    def _name(self, arm: int, place: int) -> Any:
        return place if arm == NAMELESS else self.arms[arm]

    def _for_each_offer(self, show: Callable[[dict[int, int]], Any]) -> list[Any]:
        """`show({place: candidate})` for each row. Rows with the same offer share the result."""
        offers, offered = self._decisions.offers, self._decisions.offered.tolist()
        counts, places = self._decisions.taken_before(np.arange(len(self)))
        taken = iter(places.tolist())

        @cache
        def shown(offer: int, gone: frozenset[int]) -> Any:
            members = enumerate(offers[offer].tolist())
            return show({place: one for place, one in members if place not in gone})

        rows = zip(offered, counts.tolist(), strict=True)
        return [shown(offer, frozenset(islice(taken, count))) for offer, count in rows]

    @property
    def positions(self) -> NDArray[np.intp] | None:
        """Each row's slot in its ranking, from 0. None if the log has no rankings."""
        return self._decisions.positions

    @property
    def weights(self) -> NDArray[np.float64] | None:
        """How many decisions each row stands for, if some were dropped. None if each is one."""
        return self._decisions.weights

    @property
    def rewards(self) -> NDArray[np.float64]:
        return self._decisions.rewards

    @property
    def probabilities(self) -> NDArray[np.float64] | None:
        """The chance that the logging policy gave to the arm that it played, if known."""
        return self._decisions.probabilities

    @property
    def times(self) -> NDArray[np.float64] | None:
        """The Unix time of each decision, if known."""
        return self._decisions.times

    def encode(
        self, context: Context | None = None, *, candidates: Iterable[Context] | None = None
    ) -> NDArray[np.float64]:
        """A context as a policy built for this log takes it; with none, all the log's rows.

        With `candidates`, a list of descriptions, it is their matrix instead.
        """
        if candidates is not None:
            if context is not None:
                raise ValueError("give a context or candidates, not both")
            if self._description_encoder is None:
                raise ValueError("this log describes no candidates, so it cannot encode any")
            return self._description_encoder.matrix(Columns.from_contexts(list(candidates)))
        if context is None:
            return self._encoder.matrix(self._decisions.columns)
        return self._encoder.vocabulary.encode(context)
