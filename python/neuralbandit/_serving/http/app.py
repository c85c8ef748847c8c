"""The routes."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from starlette.types import ASGIApp

from neuralbandit._base.version import __version__
from neuralbandit._serving.agent import Agent
from neuralbandit._serving.http import bodies, metrics
from neuralbandit._serving.http.calls import Calls
from neuralbandit._serving.http.route import NEEDS_NO_TOKEN, Route, json_response, with_shortcuts
from neuralbandit._serving.results import Stats

_PROBLEM = {"application/json": {"schema": bodies.Problem.model_json_schema()}}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"content": _PROBLEM, "description": "A mistake, which `detail` names"},
    503: {"content": _PROBLEM, "description": "The store is unavailable; try again"},
}
_NO_FEATURES = bodies.Arm(features=None)


def create_app(agent: Agent, token: str | None) -> ASGIApp:
    """It closes the agent when it stops."""
    calls, reporting = Calls(), asyncio.Lock()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with agent, closing(calls):
            yield

    app = FastAPI(
        title="neuralbandit",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,  # these two pages would load scripts from other hosts
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.token = None if token is None else token.encode()
    app.router.route_class, app.router.responses = Route, _PROBLEMS

    @app.post("/choose", response_model=bodies.Choice)
    async def choose(body: bodies.Choose) -> Response:
        """Picks one of the things on offer."""
        return json_response(await calls(lambda: agent.choose(**vars(body))))

    @app.post("/reward", response_model=bodies.Receipt)
    async def reward(body: bodies.Reward) -> Response:
        """Rewards a choice. It is safe to send again."""
        return json_response({"counted": await calls(lambda: agent.reward(**vars(body)))})

    @app.post("/rank", response_model=bodies.Ranking)
    async def rank(body: bodies.Rank) -> Response:
        """Fills `k` slots, or as many as there are things on offer."""
        return json_response({"choices": await calls(lambda: agent.rank(**vars(body)))})

    @app.put("/arms/{name:path}", status_code=204)
    async def put_arm(name: str, body: bodies.Arm = _NO_FEATURES) -> Response:
        """Adds an arm, or describes it anew. One that exists keeps its reputation."""
        await asyncio.to_thread(_put_arm, agent, name, body.features)
        return Response(status_code=204)

    @app.delete("/arms/{name:path}", status_code=204)
    def delete_arm(name: str) -> None:
        """Takes an arm out of service. Rewards that are still due for it are accepted."""
        try:
            agent.remove_arm(_arm_called(agent, name))
        except ValueError as error:
            raise HTTPException(404, str(error)) from None

    @app.get("/stats", response_model=Stats)
    def stats() -> Response:
        """Counts over all workers."""
        return json_response(agent.stats())

    @app.get("/report", response_class=HTMLResponse)
    async def report(since: Annotated[float | None, Query(description="Unix time")] = None) -> str:
        """What the agent earned, as a page."""
        async with reporting:  # each holds the history in memory
            return await asyncio.to_thread(lambda: agent.report(since=since).to_html())

    @app.get("/metrics", response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        """In Prometheus's text format."""
        return Response(metrics.scrape(agent), media_type=metrics.CONTENT_TYPE)

    @app.get("/health", response_model=bodies.Health)
    async def health() -> Response:
        """Answers 200 even while the store is down, since this worker can still choose."""
        return json_response({"status": "ok" if agent._is_healthy() else "degraded"})

    if token is not None:
        _describe_token(app.openapi())
    return with_shortcuts(app)


def _describe_token(description: dict[str, Any]) -> None:
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}]
    for path in NEEDS_NO_TOKEN:
        description["paths"][path]["get"]["security"] = []


def _arm_called(agent: Agent, name: str) -> str | int:
    """A path cannot tell the arm 7 from the arm "7"."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", name):
        arms = agent.arms
        if int(name) in arms and name not in arms:
            return int(name)
    return name


def _put_arm(agent: Agent, name: str, features: dict[str, Any] | None) -> None:
    if not name:
        raise ValueError("name the arm in the path, as in /arms/shoes")
    arm = _arm_called(agent, name)
    try:
        agent.add_arm(arm, features)  # only the store knows what other workers have just added
    except ValueError as error:
        if not str(error).startswith("there is already an arm"):
            raise
        if features is not None:
            agent.describe_arm(arm, features)
