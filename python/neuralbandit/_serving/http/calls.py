"""Makes the agent's short calls from an event loop."""

import asyncio
from typing import Any

from starlette.concurrency import run_in_threadpool

from neuralbandit._serving.agent import Agent
from neuralbandit._serving.calls import MustWait


class Calls:
    """A call waits for the store, so it cannot run on the loop, and a thread for each would cost
    more than the call. So those that arrive during one commit go to a thread together, as the next.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._waiting: dict[asyncio.Future[Any], tuple[str, dict[str, Any]]] = {}
        self._committer: asyncio.Task[None] | None = None

    async def __call__(self, method: str, arguments: dict[str, Any]) -> Any:
        answer = asyncio.get_running_loop().create_future()
        self._waiting[answer] = method, arguments
        self._committer = self._committer or asyncio.create_task(self._commit())
        result = await answer
        if isinstance(result, MustWait):  # alone, and in another pool than the commits'
            return await run_in_threadpool(getattr(self._agent, method), **arguments)
        if isinstance(result, Exception):
            raise result
        return result

    async def _commit(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, {}
            try:
                results = await asyncio.to_thread(self._agent._together, list(batch.values()))
            except Exception as error:
                results = [error] * len(batch)
            for answer, result in zip(batch, results, strict=True):
                if not answer.cancelled():
                    answer.set_result(result)
        self._committer = None
