import json
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

import neuralbandit as nb
from serving import BEST
from support import ROOT, run_python

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")


@contextmanager
def service(path):
    """Yields its port, and ends it with kill -9."""
    script = ROOT / "examples" / "ad_service.py"
    command = [sys.executable, script, "--path", path, "--port", "0", "--window", "3600"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if listening := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    break
            assert listening, line
            yield int(listening[1])
        finally:
            process.kill()


def ask(port, method, url, body=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, url, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "null")


def test_the_service_serves_visitors_and_survives_a_kill(path):
    with service(path) as port:
        script = str(ROOT / "examples" / "visitors.py")
        visitors = run_python(script, "--port", str(port), "--visitors", "900")
        assert visitors.returncode == 0, visitors.stderr
        assert ask(port, "POST", "/ads/socks")[0] == 204
        _, choice = ask(port, "POST", "/choose", {"visitor": {}, "available": ["socks"]})
    clicks = sum(map(int, re.findall(r"(\d+) of the last", visitors.stdout)))

    with service(path) as port:
        assert ask(port, "DELETE", "/ads/socks")[0] == 204
        assert ask(port, "POST", "/click", choice) == (200, {"counted": True})
        assert ask(port, "POST", "/click", choice) == (200, {"counted": False})
        assert ask(port, "POST", "/click", {"id": "made up"})[0] == 400
        status, problem = ask(port, "POST", "/choose", {"visitor": {"address": {}}})
        assert (status, "'address'" in problem["detail"]) == (400, True)
        _, stats = ask(port, "GET", "/stats")
    assert (stats["decisions"], stats["rewarded"], stats["repeated"]) == (901, clicks + 1, 1)

    with nb.Agent(path=path, reward_window=1e-6) as agent:  # closes every window
        assert agent.stats().learnt == 900
        visitors = [{"country": country, "hour": 12, "mobile": True} for country in BEST]
        favourites = [agent.probabilities(one)[BEST[one["country"]]] for one in visitors]
    assert min(favourites) > 0.5
