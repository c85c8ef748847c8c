"""The routes."""

import asyncio
import gc
import json
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse
from starlette.routing import Route

from neuralbandit._base.errors import DuplicateArmError
from neuralbandit._serving.agent import Agent
from neuralbandit._serving.explanation import Explanation
from neuralbandit._serving.http import bodies, metrics, openapi
from neuralbandit._serving.http.calls import Calls
from neuralbandit._serving.http.route import Endpoint, problem
from neuralbandit._serving.http.server import SETTINGS_VARIABLE
from neuralbandit._serving.results import Stats


def worker_app() -> Starlette:
    place, token, root_path = json.loads(os.environ[SETTINGS_VARIABLE])
    gc.set_threshold(20_000)  # the default has it scan the requests in flight again and again
    return create_app(Agent(**place), token, root_path)


def create_app(agent: Agent, token: str | None, root_path: str = "") -> Starlette:
    """It closes the agent when it stops."""
    calls, reporting, endpoints = Calls(agent), asyncio.Lock(), []

    def route(method: str, path: str) -> Callable[[Callable[..., Any]], None]:
        return lambda work: endpoints.append(Endpoint(method, path, token, work))

    @route("POST", "/choose")
    async def choose(body: bodies.Choose) -> bodies.Choice:
        """Picks one of the things on offer."""
        choice: bodies.Choice = await calls("choose", vars(body))
        return choice

    @route("POST", "/reward")
    async def reward(body: bodies.Reward) -> bodies.Receipt:
        """Rewards a choice, by its id or its visitor. With an id or a time, a repeat is safe."""
        given = {key: value for key, value in vars(body).items() if value is not None}
        if ("id" in given) == ("visitor" in given) or {"id", "arm"} <= given.keys():
            raise ValueError("send either an id, or a visitor and optionally an arm")
        return {"counted": await calls("reward" if "id" in given else "reward_visitor", given)}

    @route("POST", "/rank")
    async def rank(body: bodies.Rank) -> bodies.Ranking:
        """Fills `k` slots, or as many as there are things on offer."""
        return {"choices": await calls("rank", vars(body))}

    @route("POST", "/explain")
    def explain(body: bodies.Offer) -> Explanation:
        """What each thing on offer is expected to earn, and why. Nothing is recorded."""
        return agent.explain(**vars(body))

    @route("PUT", "/arms/{name:path}")
    def put_arm(name: str, body: bodies.Arm) -> None:
        """Adds an arm, or describes it anew. One that exists keeps its reputation."""
        if not name:
            raise ValueError("name the arm in the path, as in /arms/shoes")
        try:  # only the store knows what other workers have just added
            agent.add_arm(arm := _arm_called(agent, name), body.features)
        except DuplicateArmError:
            if body.features is not None:
                agent.describe_arm(arm, body.features)

    @route("DELETE", "/arms/{name:path}")
    def delete_arm(name: str) -> None:
        """Takes an arm out of service. Rewards that are still due for it are accepted."""
        agent.remove_arm(_arm_called(agent, name))

    @route("PUT", "/budgets/{name:path}")
    def put_budget(name: str, body: bodies.Limit) -> None:
        """Sets a budget. One that exists keeps what it has spent."""
        costs = {_arm_called(agent, arm): cost for arm, cost in body.costs.items()}
        agent.set_budget(name, costs, total=body.total, every=body.every, mean=body.mean)

    @route("DELETE", "/budgets/{name:path}")
    def delete_budget(name: str) -> None:
        """Lifts a budget."""
        agent.remove_budget(name)

    @route("GET", "/stats")
    def stats() -> Stats:
        """Counts over all workers."""
        return agent.stats()

    @route("GET", "/report")
    async def report(body: bodies.Since) -> HTMLResponse:
        """What the agent earned, as a page. A browser may give the token as its password."""
        async with reporting:  # each holds the history in memory
            return HTMLResponse(await run_in_threadpool(lambda: agent.report(body.since).to_html()))

    @route("GET", "/metrics")
    def prometheus_metrics() -> PlainTextResponse:
        """In Prometheus's text format."""
        return PlainTextResponse(metrics.scrape(agent), media_type=metrics.CONTENT_TYPE)

    @route("GET", "/health")
    async def health() -> bodies.Health:
        """Answers 200 whatever the status, since this worker can still choose."""
        return {"status": agent._health()}

    description = openapi.describe(endpoints, token is not None, root_path)

    @route("GET", "/openapi.json")
    async def describe() -> JSONResponse:
        return JSONResponse(description)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with agent:
            yield

    # A proxy may or may not strip its prefix, and a redirect could not know its scheme or host.
    routes = [
        Route(prefix + endpoint.path + slash, endpoint, methods=[endpoint.method])
        for slash in ("", "/")
        for prefix in dict.fromkeys((root_path, ""))
        for endpoint in endpoints
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: problem}, lifespan=lifespan)
    app.router.redirect_slashes = False
    return app


def _arm_called(agent: Agent, name: str) -> str | int:
    """Neither a path nor a key in JSON can tell the arm 7 from the arm "7"."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", name):
        arms = agent.arms
        if int(name) in arms and name not in arms:
            return int(name)
    return name
