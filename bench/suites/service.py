"""`neuralbandit serve`, under load and under a fuzzer."""

import json
import re
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.harness import stores
from bench.harness.measurements import Missing, Table, measurement
from bench.harness.results import ROOT

Service = runpy.run_path(str(ROOT / "tests" / "running_service.py"))["Service"]

ARMS = ",".join(f"arm{number}" for number in range(10))
CONTEXT = {f"kind{at}": f"value{at}" for at in range(5)} | {f"size{at}": at / 3 for at in range(5)}
EMPTY = {
    "An empty `async def` route": "/async",
    "An empty `def` route": "/def",
    "An empty answer, past FastAPI": "/bare",
}


def program(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent):
        return found
    raise Missing(f"{name} is not installed")


def load(url: str, script: Path, seconds: int, connections: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile of their times in milliseconds."""
    flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--latency", "-s", script]
    said = subprocess.check_output([program("wrk"), *flags, url], text=True)
    assert "Non-2xx" not in said and "Socket errors" not in said, said
    slow, unit = re.search(r"99%\s+([\d.]+)(\w+)", said).groups()
    milliseconds = float(slow) * {"us": 0.001, "ms": 1, "s": 1000}[unit]
    return float(re.search(r"Requests/sec:\s+([\d.]+)", said)[1]), milliseconds


@contextmanager
def fresh_server(route: str, folder: str) -> Iterator[str]:
    """The URL of an empty route, or of /choose on that kind of store."""
    if route in EMPTY:
        with Service(folder, program=[ROOT / "bench" / "peers" / "empty_routes.py"]) as service:
            yield f"http://127.0.0.1:{service.port}{EMPTY[route]}"
        return
    flags = "--arms", ARMS, "--reward-window", 1, "--storage"
    with stores.empty(route) as place, Service(folder, *flags, place["storage"]) as service:
        yield f"http://127.0.0.1:{service.port}/choose"


@measurement(quick={"seconds": 1, "turns": 1, "kinds": [stores.SQLITE]}, timed=True)
def rate(
    seconds: int = 3, turns: int = 3, connections: int = 32, kinds: Sequence[str] = stores.SHARED
) -> Table:
    """One worker under wrk, which shares its machine: 10 arms, five categories and five numbers.
    The window is a second, so the worker learns as it serves. Each route takes its turns on a fresh
    server, and the median is shown.
    """
    program("wrk")
    results = {route: [] for route in (*EMPTY, *kinds)}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "post.lua")
        script.write_text(f"wrk.method = 'POST'\nwrk.body = '{json.dumps({'context': CONTEXT})}'")
        for route in [*results] * turns:
            with fresh_server(route, folder) as url:
                results[route].append(load(url, script, seconds, connections))
    medians = {
        route: [*map(statistics.median, zip(*runs, strict=True))] for route, runs in results.items()
    }
    (first, _), *_ = medians.values()
    return [
        {
            "Route": name if name in EMPTY else f"`/choose`, {name}",
            "Requests a second": f"{per_second:,.0f}",
            "Share of the first": f"{per_second / first:.2f}",
            "99th percentile, ms": f"{slow:.1f}",
        }
        for name, (per_second, slow) in medians.items()
    ]


@measurement(quick={"examples": 1})
def fuzz(examples: int = 200, seed: int = 0) -> Table:
    """Schemathesis sends valid and invalid requests, made from the service's own description. It
    fails on any 5xx, and on an answer that is not as described.
    """
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [program("schemathesis"), "run", "--checks", checks, "--seed", str(seed)]
    flags = "--arms", ARMS, "--holdout", 0.2, "--reward-window", 1
    with tempfile.TemporaryDirectory() as folder, Service(folder, *flags) as service:
        url = f"http://127.0.0.1:{service.port}/openapi.json"
        command += ["--max-examples", str(examples), url]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-5000:] + service.log[-5000:]
        counts = re.findall(
            r'seconds_count{.*status="(\d).*} (.*)', service.ask("GET", "/metrics")[1]
        )
    return [
        {f"{kind}xx": f"{sum(float(n) for k, n in counts if k == kind):,.0f}" for kind in "245"}
    ]
