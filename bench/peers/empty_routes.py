"""Routes that do nothing, on the server that the service uses."""

import argparse

import uvicorn
from fastapi import FastAPI, Response

app = FastAPI()


@app.post("/async")
async def on_the_loop() -> None:
    pass


@app.post("/def")
def in_a_thread() -> None:
    pass


async def with_a_bare_route(scope, receive, send) -> None:
    if scope.get("path") == "/bare":
        await Response()(scope, receive, send)
    else:
        await app(scope, receive, send)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int)
    quiet = {"access_log": False, "proxy_headers": False, "server_header": False}  # as ours
    uvicorn.run(with_a_bare_route, host="127.0.0.1", port=parser.parse_args().port, **quiet)
