"""What every route does around its own work: the token, the body, errors and timing."""

import asyncio
import hmac
import inspect
import logging
import time
from base64 import b64decode
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from neuralbandit._base.errors import UnknownArmError, UnknownBudgetError
from neuralbandit._serving.http import metrics
from neuralbandit._serving.http.server import TOKEN_VARIABLE, is_loopback

MAX_BODY = 4 << 20  # bytes: room for a thousand candidates, each with an embedding of 128 numbers
LARGE_BODY = 64 << 10  # these take turns, so that a small request waits behind one at most
BODY_SECONDS = 10
MAX_DETAIL = 500  # characters
NEEDS_NO_TOKEN = {"/health", "/openapi.json"}

_large_turn = asyncio.Lock()


class Endpoint:
    """A function of the path's parameters and of `body`, which for a GET is its query.

    It returns a response, or None for 204, or what to answer as JSON.
    """

    def __init__(self, method: str, path: str, token: str | None, work: Callable[..., Any]) -> None:
        self.method, self.path, self.work = method, path, work
        self.label, self.body = path.replace(":path", ""), work.__annotations__.get("body")
        self._token = token
        self._call = work if inspect.iscoroutinefunction(work) else partial(run_in_threadpool, work)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, request = time.perf_counter(), Request(scope, receive)
        try:
            if self.path not in NEEDS_NO_TOKEN:
                self._admit(dict(scope["headers"]))
            response = await self._answer(request)
        except (HTTPException, ValueError, TypeError, ClientDisconnect, OSError) as error:
            response = await problem(request, error)
        metrics.latency(self.label, response.status_code).observe(time.perf_counter() - started)
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        arguments, content = dict(request.path_params), await _read(request)
        async with _large_turn if len(content) > LARGE_BODY else nullcontext():
            if self.body and self.method == "GET":
                arguments["body"] = self.body.model_validate(dict(request.query_params))
            elif self.body:
                arguments["body"] = self.body.model_validate_json(content or b"{}")
            answer = await self._call(**arguments)
        if answer is None:
            return Response(status_code=204)
        return answer if isinstance(answer, Response) else _json(answer)

    def _admit(self, headers: dict[bytes, bytes]) -> None:
        if self._token is None:
            # Any site can point its own name at loopback, and so have a browser call us.
            if not is_loopback(headers.get(b"host", b"localhost").decode("latin-1")):
                detail = f"without a token, the Host must be localhost; set {TOKEN_VARIABLE}"
                raise HTTPException(403, detail)
        else:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            # A browser repeats a password for any site that asks, so it opens only the report.
            is_page = self.path == "/report"
            if is_page and scheme.lower() == b"basic":
                with suppress(ValueError):
                    scheme, given = b"bearer", b64decode(given).partition(b":")[2]
            is_right = hmac.compare_digest(given.strip(), self._token.encode())
            if scheme.lower() != b"bearer" or not is_right:
                detail = "send the service's token in the header 'Authorization: Bearer TOKEN'"
                challenge = 'Basic realm="The password is the token"' if is_page else "Bearer"
                raise HTTPException(401, detail, {"WWW-Authenticate": challenge})
        # Any page can make a browser post a form to loopback, but not JSON.
        is_json = headers.get(b"content-type", b"").lower().startswith(b"application/json")
        if b"origin" in headers and self.method == "POST" and not is_json:
            raise HTTPException(415, "a browser must send 'Content-Type: application/json'")


async def problem(request: Request, error: Exception) -> Response:
    status, detail, headers = 400, str(error), None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, ValidationError):
        detail = "; ".join(
            f"{'.'.join(str(part)[:40] for part in mistake['loc']) or 'body'}: {mistake['msg']}"
            for mistake in error.errors()[:3]
        )
    elif isinstance(error, UnknownArmError | UnknownBudgetError) and request.method == "DELETE":
        status = 404
    elif isinstance(error, OSError):
        logging.getLogger("uvicorn.error").warning("%s: %s", request.method, error)
        status, detail, headers = 503, "the store is unavailable; try again", {"Retry-After": "1"}
    return _json({"detail": detail[:MAX_DETAIL]}, status, headers)


async def _read(request: Request) -> bytearray:
    body, task = bytearray(), asyncio.current_task()
    assert task is not None
    deadline = task.get_loop().call_later(BODY_SECONDS, task.cancel)  # `wait_for` costs a task
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"the body is over the limit of {MAX_BODY:,} bytes")
        return body
    except asyncio.CancelledError:
        detail = f"the body did not arrive within {BODY_SECONDS} s"
        raise HTTPException(408, detail, {"Connection": "close"}) from None
    finally:
        deadline.cancel()


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")
