"""An ad service. Run it with `python examples/ad_service.py`, then `python examples/visitors.py`.

It has no authentication, so it listens on loopback only.
"""

import argparse
import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

import neuralbandit as nb

FIRST_ADS = ["shoes", "bags", "hats"]


class Visit(BaseModel):
    visitor: dict[str, Any]
    available: list[str] | None = None


class Click(BaseModel):
    id: str


def create_app(path: str, reward_window: float) -> FastAPI:
    agent: nb.Agent

    async def keep_up() -> None:
        # Closes windows during lulls, so that the next visitor does not wait for the learning.
        while True:
            await asyncio.sleep(1)
            await asyncio.to_thread(agent.stats)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        nonlocal agent
        with nb.Agent(FIRST_ADS, path=path, reward_window=reward_window) as agent:
            timer = asyncio.create_task(keep_up())
            yield
            timer.cancel()

    app = FastAPI(title="Ads", lifespan=lifespan)

    @app.exception_handler(ValueError)
    @app.exception_handler(TypeError)
    def bad_request(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, status_code=400)

    @app.post("/choose")
    def choose(visit: Visit) -> dict[str, Any]:
        choice = agent.choose(visit.visitor, visit.available)
        return {"id": choice.id, "ad": choice.arm}

    @app.post("/click")
    def click(click: Click) -> dict[str, bool]:
        return {"counted": agent.reward(click.id, 1.0)}

    @app.post("/ads/{name}", status_code=204)
    def add_ad(name: str) -> None:
        agent.add_arm(name)

    @app.delete("/ads/{name}", status_code=204)
    def remove_ad(name: str) -> None:
        agent.remove_arm(name)

    @app.get("/stats")
    def stats() -> Any:
        return agent.stats()

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--path", default="ads.db", help="the journal (default: ads.db)")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")
    parser.add_argument("--window", type=float, default=1.0, help="seconds to wait for a click")
    arguments = parser.parse_args()
    app = create_app(arguments.path, arguments.window)
    uvicorn.run(app, host="127.0.0.1", port=arguments.port, access_log=False)


if __name__ == "__main__":
    main()
