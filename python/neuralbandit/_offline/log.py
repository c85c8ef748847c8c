"""A record of decisions: what was seen, what was played, how likely that was and what it paid."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralbandit._encoding import Columns, Context, Encoder
from neuralbandit._exports import exported

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from neuralbandit._tables.options import ReadOptions, Reference


@dataclass(frozen=True)
class Rows:
    """A log's content, with arms as indices."""

    columns: Columns
    actions: NDArray[np.intp]
    rewards: NDArray[np.float64]
    probabilities: NDArray[np.float64]
    times: NDArray[np.float64] | None
    offers: Sequence[tuple[int, ...]]  # the distinct sets of available arms; empty if unknown
    offered: NDArray[np.intp]  # which of them each row had
    contexts: Sequence[Context] | None = None  # as they were passed, if they came as dicts

    def between(self, start: int, stop: int) -> Rows:
        rows = slice(start, stop)
        return replace(
            self,
            columns=self.columns.between(start, stop),
            actions=self.actions[rows],
            rewards=self.rewards[rows],
            probabilities=self.probabilities[rows],
            times=None if self.times is None else self.times[rows],
            offered=self.offered[rows],
            contexts=None if self.contexts is None else self.contexts[rows],
        )


@exported
class Log:
    """Logged decisions, for `evaluate` and `warm_start`.

    Get one from `Log.from_table` or `Agent.log`. A slice, such as `log[:5000]`, is a log with
    the same arms and the same encoding.
    """

    _rows: Rows
    _arms: tuple[Any, ...]
    _encoder: Encoder
    _reward_range: tuple[float, float]
    _origin: str | None

    def __init__(self) -> None:
        raise TypeError("a Log comes from Log.from_table(...) or agent.log()")

    @classmethod
    def from_table(
        cls,
        source: Any,
        *,
        action: Reference = "action",
        reward: Reference = "reward",
        probability: Reference = "probability",
        features: Sequence[Reference] | None = None,
        available: Reference | None = None,
        time: Reference | None = None,
        arms: Sequence[Any] | None = None,
        reward_range: tuple[float, float] | None = None,
        scale: bool = False,
        **options: Unpack[ReadOptions],
    ) -> Log:
        """Read a log from a file or a frame, one decision a row, oldest first.

        `action`, `reward`, `probability`, `available` and `time` name columns. The features are
        all the others, unless `features` lists them. `arms` fixes the arms and their order; by
        default they are the sorted actions. Numbers pass through as they are unless `scale` is
        true. The other options are those of `datasets.read_table`.
        """
        from neuralbandit._offline.reading import Roles, read_log

        roles = Roles(action, reward, probability, available, time)
        log, _, notes = read_log(
            source,
            roles,
            dict(options),
            features=features,
            arms=arms,
            reward_range=reward_range,
            scale=scale,
        )
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return log

    @classmethod
    def _from_records(
        cls,
        contexts: Sequence[Context] | Columns,
        actions: Sequence[Any],
        rewards: ArrayLike,
        probabilities: ArrayLike,
        *,
        arms: Iterable[Any],
        available: Sequence[Iterable[Any] | None] | None = None,
        times: ArrayLike | None = None,
        reward_range: tuple[float, float] | None = None,
        origin: str | None = None,
        scale: bool = False,
    ) -> Log:
        """A log of checked rows. `arms` names every arm; None in `available` stands for all."""
        self = object.__new__(cls)
        self._arms, self._origin = tuple(arms), origin
        index = {arm: position for position, arm in enumerate(self._arms)}
        columns = contexts if isinstance(contexts, Columns) else Columns.from_contexts(contexts)
        offers: dict[tuple[Any, ...], int] = {}
        offered = [
            offers.setdefault(self._arms if offer is None else tuple(offer), len(offers))
            for offer in available or ()
        ]
        self._rows = Rows(
            columns,
            _frozen([index[action] for action in actions], np.intp),
            _frozen(rewards, np.float64),
            _frozen(probabilities, np.float64),
            None if times is None else _frozen(times, np.float64),
            [tuple(sorted({index[arm] for arm in offer})) for offer in offers],
            _frozen(offered or np.zeros(columns.n_rows), np.intp),
            None if isinstance(contexts, Columns) else contexts,
        )
        self._encoder = Encoder.fit(columns, scale=scale)
        paid = self._rows.rewards
        self._reward_range = reward_range or (
            float(paid.min(initial=0)),
            float(paid.max(initial=1)),
        )
        return self

    def __len__(self) -> int:
        return self._rows.columns.n_rows

    def __getitem__(self, rows: slice) -> Log:
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError(f"a log takes a slice of adjacent rows, like log[:100], got {rows!r}")
        start, stop, _ = rows.indices(len(self))
        return self._with(self._rows.between(start, max(start, stop)), self._encoder)

    def _with(self, rows: Rows, encoder: Encoder) -> Log:
        other = object.__new__(Log)
        other._arms, other._origin, other._reward_range = (
            self._arms,
            self._origin,
            self._reward_range,
        )
        other._rows, other._encoder = rows, encoder
        return other

    def __repr__(self) -> str:
        return f"<Log of {len(self):,} decisions, {self.n_arms} arms, {self.n_features} features>"

    @property
    def arms(self) -> tuple[Any, ...]:
        """The arms' names. A policy's arm k is `arms[k]`."""
        return self._arms

    @property
    def n_arms(self) -> int:
        return len(self._arms)

    @property
    def n_features(self) -> int:
        """The length of an encoded context."""
        return self._encoder.n_features

    @cached_property
    def contexts(self) -> Sequence[Context]:
        """Each row's named features, unencoded."""
        return self._rows.contexts or self._rows.columns.to_contexts()

    @cached_property
    def actions(self) -> list[Any]:
        """The name of the arm played in each row."""
        return [self._arms[action] for action in self._rows.actions.tolist()]

    @cached_property
    def available(self) -> list[tuple[Any, ...]] | None:
        """The arms on offer in each row, if known."""
        named = [tuple(self._arms[arm] for arm in offer) for offer in self._rows.offers]
        return [named[offer] for offer in self._rows.offered.tolist()] if named else None

    @property
    def rewards(self) -> NDArray[np.float64]:
        return self._rows.rewards

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """The chance that the logging policy gave to the arm that it played."""
        return self._rows.probabilities

    @property
    def times(self) -> NDArray[np.float64] | None:
        """The Unix time of each decision, if known."""
        return self._rows.times

    def encode(self, context: Context | None = None) -> NDArray[np.float64]:
        """A context as a policy built for this log takes it; with none, all the log's rows."""
        if context is None:
            return self._encoder.matrix(self._rows.columns)
        return self._encoder.encode(context)


def _frozen(values: ArrayLike, dtype: Any) -> NDArray[Any]:
    array = np.array(values, dtype)
    array.flags.writeable = False
    return array
