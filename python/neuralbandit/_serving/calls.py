"""Calls that arrive together share one commit."""

import threading
from collections.abc import Callable
from typing import Any

from neuralbandit._serving.stores.database import StoreError


class MustWait(Exception):
    """The call would have to wait for the learner, so make it alone."""


class _Group:
    __slots__ = ("calls", "done", "results")

    def __init__(self) -> None:
        self.calls: list[Any] = []
        self.results: list[Any] | None = None
        self.done: threading.Event | None = None  # made by the first to wait


class GroupCommit:
    """While one group is being committed the next gathers, and its first caller then commits it.

    So a call waits for at most the one commit that was under way, however many others there are.
    """

    def __init__(self, commit: Callable[[list[Any]], list[Any]]) -> None:
        self._commit = commit
        self.turn = threading.RLock()  # held for a commit
        self._joining, self._gathering = threading.Lock(), _Group()

    def submit(self, calls: list[Any]) -> list[Any]:
        """A result for each, which may be an exception."""
        led = None
        try:
            with self._joining:
                group = self._gathering
                start = len(group.calls)
                if start:
                    done = group.done = group.done or threading.Event()
                else:
                    led = group
                group.calls += calls
            if led is None:
                while group.results is None:
                    done.wait(1)  # Ctrl-C may have kept its leader from saying so
                return group.results[start : start + len(calls)] or [_interrupted() for _ in calls]
            with self.turn:
                with self._joining:
                    self._gathering = _Group()
                try:
                    led.results = self._commit(led.calls)
                except Exception as error:
                    led.results = [error] * len(led.calls)
            return led.results[: len(calls)]
        finally:
            if led is not None:
                led.results = led.results or []
                if self._gathering is led:
                    self._gathering = _Group()
                if led.done is not None:
                    led.done.set()


def _interrupted() -> StoreError:
    return StoreError("the commit that this call shared was interrupted; try again")
