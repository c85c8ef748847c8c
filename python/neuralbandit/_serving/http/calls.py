"""Makes the agent's short calls from an event loop."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_Queue = deque[tuple[Any, "asyncio.Future[Any]"]]  # a call or its result, and who awaits it

PATIENCE = 0.02  # seconds: longer than a batch takes, and short enough to stall a health check by
THREADS = 32


class Calls:
    """A call takes microseconds, but seconds if the store hangs, so it cannot run on the loop.

    Yet a thread for each would cost more than the call, in switches and in fights for the GIL. So
    those of one turn of the loop go to a thread together, and the loop briefly stands aside.
    """

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "calls")
        self._waiting: _Queue = deque()
        self._done: _Queue = deque()

    def __call__(self, call: Callable[[], _Result]) -> asyncio.Future[_Result]:
        self._queue(call, answer := asyncio.get_running_loop().create_future())
        return answer

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _queue(self, call: Callable[[], Any], answer: asyncio.Future[Any]) -> None:
        if not self._waiting:
            answer.get_loop().call_soon(self._dispatch)
        self._waiting.append((call, answer))

    def _dispatch(self) -> None:
        batch, self._waiting = self._waiting, deque()
        running = self._threads.submit(self._work, batch)
        if not wait([running], PATIENCE).done:
            asyncio.wrap_future(running).add_done_callback(lambda _: self._answer())
            with suppress(IndexError):  # the rest need not wait behind the slow one
                while True:
                    self._queue(*batch.popleft())
        self._answer()

    def _work(self, batch: _Queue) -> None:
        with suppress(IndexError):  # the loop may take the last one first
            while True:
                call, answer = batch.popleft()
                try:
                    self._done.append((call(), answer))
                except Exception as error:
                    self._done.append((error, answer))

    def _answer(self) -> None:
        while self._done:
            result, answer = self._done.popleft()
            settle = answer.set_exception if isinstance(result, Exception) else answer.set_result
            if not answer.cancelled():
                settle(result)
