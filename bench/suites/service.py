"""`neuralbandit serve`, under load and under a fuzzer."""

import json
import re
import shutil
import statistics
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.running_service import Service
from tests.scratch_postgres import ScratchPostgres, find_programs

from bench.harness.measurements import Missing, Table, measurement
from bench.harness.results import ROOT

ARMS = ",".join(f"arm{number}" for number in range(10))
CONTEXT = {f"kind{at}": f"value{at}" for at in range(5)} | {f"size{at}": at / 3 for at in range(5)}
EMPTY = "An empty `async def` route"


def program(name: str) -> str:
    if found := shutil.which(name):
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


@measurement(quick={"seconds": 1, "turns": 1, "postgres": False}, timed=True)
def rate(seconds: int = 4, turns: int = 3, connections: int = 32, postgres: bool = True) -> Table:
    """One worker under wrk, which shares its machine: 10 arms, five categories and five numbers.
    The window is a second, so the worker learns as it serves. Each route takes its turns on a fresh
    server, and the median is shown.
    """
    program("wrk")
    empty = {"program": [ROOT / "bench" / "peers" / "empty_routes.py"]}
    ours = ["--arms", ARMS, "--reward-window", 1]
    with ExitStack() as stack:
        script = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "post.lua"
        script.write_text(f"wrk.method = 'POST'\nwrk.body = '{json.dumps({'context': CONTEXT})}'")
        routes = {
            EMPTY: ("/async", [], empty),
            "An empty `def` route": ("/def", [], empty),
            "`/choose` on SQLite": ("/choose", ours, {}),
        }
        if postgres and find_programs():
            storage = stack.enter_context(ScratchPostgres()).url
            routes["`/choose` on PostgreSQL"] = "/choose", [*ours, "--storage", storage], {}
        results = {name: [] for name in routes}
        for _ in range(turns):
            for name, (path, flags, options) in routes.items():
                with tempfile.TemporaryDirectory() as own, Service(own, *flags, **options) as on:
                    url = f"http://127.0.0.1:{on.port}{path}"
                    results[name].append(load(url, script, seconds, connections))
    medians = {name: [*map(statistics.median, zip(*results[name], strict=True))] for name in routes}
    return [
        {
            "Route": name,
            "Requests a second": f"{per_second:,.0f}",
            "Share of the first": f"{per_second / medians[EMPTY][0]:.2f}",
            "99th percentile, ms": f"{slow:.1f}",
        }
        for name, (per_second, slow) in medians.items()
    ]


@measurement(quick={"examples": 1})
def fuzz(examples: int = 300, seed: int = 0) -> Table:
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
