"""The one interface of every store, and the store of an agent in memory."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from neuralbandit._core import core
from neuralbandit._serving.settings import Stored
from neuralbandit._serving.state import State


class Reading(NamedTuple):
    columns: dict[str, Any]  # as `Past` describes them
    versions: list[Any]  # of arms, in order: the event, name, description and whether in service
    text_of: Callable[[int], tuple[str, str]]  # a description, or an offer's names and overlays
    has_overflowed: bool = False


class Store(ABC):
    """A store keeps facts. It decides nothing: every rule is the core's.

    - Only the learner writes, and only by these methods. One object is for one thread at a time; a
      `sibling` may be used beside it.
    - `append` keeps all of a state's new events or none. Once it has returned they survive a crash
      of the process, and with `sync` a power cut.
    - A read sees whole appends only, and all that had returned before it began.
    - A checkpoint and the events after it give back the state exactly. What is read is checked, so
      damage raises a ValueError and is never believed.
    - Any other failure is a StoreError. Slow work goes in small commits, and may be done again.

    The defaults below suit a store that does not outlive its process.
    """

    has_checkpoints = False

    @abstractmethod
    def bind(self, state: State) -> None:
        """From now on the state's events are for this store."""

    @abstractmethod
    def read_history(
        self, since: float, last: int, unreleased: core.Unreleased, with_texts: bool
    ) -> Reading:
        """The decisions that had been released by the event `last`. Any thread may call it."""

    @abstractmethod
    def first_since(self, start: float, last: int) -> int:
        """The number from which decisions were made at `start` or later; at most `last` + 1."""

    @abstractmethod
    def find_visitor(self, visitor: str, after: int) -> list[int]:
        """Their decisions, or at least the released ones, from a number on."""

    @abstractmethod
    def blank(self, numbers: list[int]) -> None:
        """Takes from these decisions all that tells who the visitor was."""

    @abstractmethod
    def prune(self, before: float, last: int, held: Collection[int]) -> int:
        """Deletes older events up to `last`, which a checkpoint covers; counts the decisions."""

    @abstractmethod
    def pruned_through(self) -> int:
        """Decisions up to this number may be gone."""

    @abstractmethod
    def forget(self, start: float, end: float) -> tuple[State | None, int]:
        """Keeps and returns the state without a span's decisions, if any, and counts them."""

    def sibling(self) -> Store:
        return self

    def latest_checkpoint(self) -> tuple[int, float]:
        return 0, 0.0

    def room_for_capture(self) -> int:
        return 0

    def has_long_log(self) -> bool:
        return False

    def capture(self, state: State, buffer: core.Buffer | None = None) -> Any:
        """A quick copy, which `save` may take its time over."""
        return None

    # fmt: off
    def configure(self, settings: Stored) -> None: ...  # noqa: B027
    def append(self, state: State) -> None: ...  # noqa: B027
    def save(self, captured: Any, *, is_only: bool = False) -> None: ...  # noqa: B027
    def rewrite_checkpoints(self, change: Callable[[State], None]) -> None: ...  # noqa: B027
    def fold_log(self, *, wipe: bool = False) -> None: ...  # noqa: B027
    def close(self) -> None: ...  # noqa: B027
    # fmt: on


class MemoryStore(Store):
    """The latest released decisions, which the core adds itself while `lock` is held."""

    def __init__(self, history: core.History, lock: threading.RLock) -> None:
        self._history, self._lock = history, lock

    def bind(self, state: State) -> None:
        state.record_to(self._history)

    def read_history(
        self, since: float, last: int, unreleased: core.Unreleased, with_texts: bool
    ) -> Reading:
        with self._lock:
            columns, (versions, texts) = self._history.columns(since), self._history.offers()
            is_cut = self._history.has_overflowed and len(columns["times"]) == len(self._history)
        return Reading(columns, versions, texts.__getitem__, is_cut)

    def first_since(self, start: float, last: int) -> int:
        with self._lock:
            return self._history.first_since(start, last)

    def find_visitor(self, visitor: str, after: int) -> list[int]:
        with self._lock:
            return self._history.find_visitor(visitor)

    def blank(self, numbers: list[int]) -> None:
        with self._lock:
            self._history.erase(numbers)

    def prune(self, before: float, last: int, held: Collection[int]) -> int:
        with self._lock:
            return self._history.prune(before, last)

    def pruned_through(self) -> int:
        return self._history.pruned_through

    def forget(self, start: float, end: float) -> tuple[State | None, int]:
        raise ValueError(
            "forget replays an agent's history from a checkpoint, so it needs an agent with path= "
            "or storage="
        )
