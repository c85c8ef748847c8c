"""Starts and stops the workers."""

import json
import os
import re
import signal
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from neuralbandit._serving.agent import Agent
from neuralbandit._serving.opening import NoAgentError

TOKEN_VARIABLE = "NEURALBANDIT_TOKEN"
DRAIN_SECONDS = 20  # leaves time to close the agent in the 30 that Kubernetes allows

SETTINGS_VARIABLE = "_NEURALBANDIT_WORKER"  # how uvicorn's fresh processes learn what to serve
_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?")
_PACKAGES = ("starlette", "uvicorn", "prometheus_client")


def find_token(file: str | None, host: str) -> str | None:
    """From the file, or else the environment. Only loopback may do without."""
    token = (
        os.environ.get(TOKEN_VARIABLE)
        if file is None
        else Path(file).read_text("utf-8-sig", "replace")
    )
    if token is None:
        if not is_loopback(host):
            raise ValueError(
                f"other machines could reach {host!r:.80}, so it needs a token: set "
                f"{TOKEN_VARIABLE}, or pass --token-file"
            )
        return None
    token = token.strip()
    if not token or not all("!" <= character <= "~" for character in token):
        raise ValueError(f"{file or TOKEN_VARIABLE} must hold a token: one word, in ASCII")
    return token


def serve(
    options: dict[str, Any], host: str, port: int, workers: int, token: str | None, root_path: str
) -> None:
    """`options` are the agent's. Returns once a signal has stopped the workers."""
    if not all(map(find_spec, _PACKAGES)):
        raise ImportError(
            "serving needs the 'service' extra: pip install starlette 'uvicorn[standard]' "
            "prometheus-client"
        )
    import uvicorn

    _prepare_agent(options)
    place = {key: options[key] for key in ("storage", "name")}
    with tempfile.TemporaryDirectory(prefix="neuralbandit-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # read when its client is imported
        os.environ[SETTINGS_VARIABLE] = json.dumps([place, token, root_path])
        # A lone worker raises the signal again once it has drained, which would leave the folder.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        uvicorn.run(
            f"{__package__}.app:worker_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )


def _prepare_agent(options: dict[str, Any]) -> None:
    """Before there are workers, so that a mistake is told once. They find its settings stored."""
    try:
        Agent(**options).close()
    except NoAgentError:
        options["arms"] = []
        Agent(**options).close()


def is_loopback(host: str) -> bool:
    """Of a name or an address, which may have a port as in the header Host."""
    return host == "::1" or _LOOPBACK.fullmatch(host.lower()) is not None
