"""What every route does around its own work: the token, the body, errors and timing."""

from __future__ import annotations

import hmac
import inspect
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from neuralbandit._serving.http import metrics

MAX_BODY = 4 << 20  # bytes: room for a thousand candidates, each with an embedding of 128 numbers
MAX_DETAIL = 500  # characters
RETRY_SECONDS = 1
NEEDS_NO_TOKEN = {"/health"}

_log = logging.getLogger("uvicorn.error")


def json_response(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")


class Route(APIRoute):
    """An endpoint's `body` is parsed and checked in one pass, several times quicker than FastAPI's
    own way. That parser also refuses JSON that is nested over 200 deep.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        general = super().get_route_handler()
        body = inspect.signature(self.endpoint).parameters.get("body")

        async def handle(request: Request) -> Response:
            started = time.perf_counter()
            try:
                if self.path not in NEEDS_NO_TOKEN:
                    _check_caller(request)
                if body is None:
                    response = await general(request)
                else:
                    checked = body.annotation.model_validate_json(await _read(request) or b"{}")
                    response = await self.endpoint(body=checked, **request.path_params)
            except HTTPException as error:
                response = _problem(error.status_code, error.detail, error.headers)
            except (ValidationError, RequestValidationError) as error:
                response = _problem(400, _mistakes(error))
            except (ValueError, TypeError, ClientDisconnect) as error:
                response = _problem(400, str(error))
            except OSError as error:
                _log.warning("%s: %s", self.path_format, error)
                retry = {"Retry-After": str(RETRY_SECONDS)}
                response = _problem(503, "the store is unavailable; try again", retry)
            elapsed = time.perf_counter() - started
            metrics.latency(self.path_format, response.status_code).observe(elapsed)
            return response

        return handle


def with_shortcuts(app: FastAPI) -> ASGIApp:
    """Sends each POST straight to its route: FastAPI's layers cost about as much as a decision."""
    handlers = {
        route.path: route.get_route_handler()
        for route in app.routes
        if isinstance(route, Route) and route.methods == {"POST"}
    }

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (handle := handlers.get(scope["path"])):
            scope["app"] = app
            response = await handle(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await app(scope, receive, send)

    return serve


def _check_caller(request: Request) -> None:
    headers = dict(request.scope["headers"])
    if (token := request.app.state.token) is not None:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), token):
            detail = "send the service's token in the header 'Authorization: Bearer TOKEN'"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    # Any page can make a browser post a form to loopback, but not JSON.
    is_json = headers.get(b"content-type", b"").lower().startswith(b"application/json")
    if b"origin" in headers and request.method == "POST" and not is_json:
        raise HTTPException(415, "a browser must send 'Content-Type: application/json'")


async def _read(request: Request) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise HTTPException(413, f"the body is over the limit of {MAX_BODY:,} bytes")
    return body


def _mistakes(error: ValidationError | RequestValidationError) -> str:
    return "; ".join(
        f"{'.'.join(str(part)[:40] for part in mistake['loc']) or 'body'}: {mistake['msg']}"
        for mistake in error.errors()[:3]
    )


def _problem(status: int, detail: str, headers: Any = None) -> Response:
    return json_response({"detail": detail[:MAX_DETAIL]}, status, headers)
