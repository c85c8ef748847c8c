import json
import re
from base64 import b64encode
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

import neuralbandit as nb
from neuralbandit._cli import main
from neuralbandit._serving.http.server import TOKEN_VARIABLE, find_token
from running_service import Service, until
from support import ROOT, run_python


def metrics(service):
    families = text_string_to_metric_families(service.ask("GET", "/metrics")[1])
    samples = [sample for family in families for sample in family.samples]
    return {(s.name.removeprefix("neuralbandit_"), *s.labels.values()): s.value for s in samples}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example.com"])
def test_only_loopback_may_do_without_a_token(host, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert [find_token(None, own) for own in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    with pytest.raises(ValueError, match="needs a token"):
        find_token(None, host)
    monkeypatch.setenv(TOKEN_VARIABLE, "")
    with pytest.raises(ValueError, match="must hold a token"):
        find_token(None, host)
    monkeypatch.setenv(TOKEN_VARIABLE, "sesame")
    assert find_token(None, host) == "sesame"


def test_a_token_guards_all_but_health_and_the_description(tmp_path):
    (tmp_path / "token").write_text("\ufeffsesame\r\n", encoding="utf-8")
    with Service(tmp_path, "--token-file", "token") as service:
        paths = service.ask("GET", "/openapi.json")[1]["paths"]
        for header in ["", "Bearer", "Bearer sesam", "Basic sesame", "Bearer sésame"]:
            unguarded = [
                path
                for path, methods in paths.items()
                for method in methods
                if service.ask(method.upper(), path, None, {"Authorization": header})[0] != 401
            ]
            assert unguarded == ["/health"]
        assert service.ask("PUT", "/arms/a", None, {"Authorization": "Bearer sesame"})[0] == 204

        def as_browser(path, password):
            header = f"Basic {b64encode(b'anyone:' + password).decode()}"
            return service.ask("GET", path, None, {"Authorization": header, "Host": "ads.example"})

        assert as_browser("/report", b"sesam")[0] == 401
        assert service.headers["WWW-Authenticate"].startswith("Basic ")
        assert [as_browser(path, b"sesame")[0] for path in ("/report", "/stats")] == [200, 401]
    assert "sesame" not in service.log


def test_visitors_stick_and_silence_may_teach_nothing(tmp_path):
    flags = "--sticky", 60, "--default-reward", "skip", "--timeout", 9
    with Service(tmp_path, "--arms", "a,b", *flags) as service:
        assert len({service.post("/choose", context={}, visitor=7)["id"] for _ in range(5)}) == 1
    with nb.Agent(storage=f"sqlite:///{tmp_path}/neuralbandit.db") as agent:
        assert agent.config["default_reward"] == "skip"


def test_workers_share_one_agent_and_one_set_of_metrics(tmp_path):
    with Service(tmp_path, "--arms", "shoes,bags,hats", "--workers", 2) as service:
        script = ROOT / "examples" / "visitors.py"
        visitors = run_python(script, "--port", str(service.port), "--visitors", "100")
        assert visitors.returncode == 0, visitors.stderr
        clicks = sum(map(int, re.findall(r"(\d+) of the last", visitors.stdout)))
        for _ in range(100):  # a connection each, which either worker may take
            service.post("/reward", id=service.post("/choose", context={})["id"], value=1)
        for seen in [metrics(service) for _ in range(6)]:
            assert (
                seen["decisions_total",] == seen["request_seconds_count", "/choose", "200"] == 200
            )
            assert seen["rewards_total",] == clicks + 100
            assert ("learner_lag_seconds",) in seen
        service.process.terminate()
        assert service.process.wait(60) == 0


def test_what_was_answered_survives_a_kill(tmp_path):
    with Service(tmp_path, "--arms", "a,b") as service:
        choice = service.post("/choose", context={})
    with Service(tmp_path) as service:
        assert service.post("/reward", id=choice["id"], value=1) == {"counted": True}
        assert list(service.ask("GET", "/stats")[1]["arms"]) == ["a", "b"]


def test_sigterm_lets_a_request_finish(tmp_path):
    body = b'{"context": {}}'
    with Service(tmp_path, "--arms", "a,b") as service, service.connect() as connection:
        connection.request("POST", "/choose", body[:5], {"Content-Length": len(body)})
        service.ask("GET", "/health")  # so the first has been read
        service.process.terminate()
        until(lambda: "Waiting for connections" in service.log)
        connection.send(body[5:])
        choice = json.load(connection.getresponse())
        assert service.process.wait(60) == 0
    assert not list(tmp_path.glob("neuralbandit-*"))
    with nb.Agent(storage=f"sqlite:///{tmp_path}/neuralbandit.db") as agent:
        assert agent.reward(choice["id"], 1)


def test_an_outage_invites_retries_and_shows_no_password(tmp_path, postgres_server):
    with Service(tmp_path, "--arms", "a,b", "--storage", postgres_server.url) as service:
        reward = {"id": service.post("/choose", context={})["id"], "value": 1}
        postgres_server.stop()
        assert service.ask("POST", "/reward", reward)[0] == 503
        assert service.headers["Retry-After"] == "1"
        assert service.post("/choose", context={})["arm"] in "ab"
        assert service.ask("GET", "/health") == (200, {"status": "degraded"})
        assert metrics(service)["store_up",] == 0
        postgres_server.start()
        until(lambda: service.ask("POST", "/reward", reward) == (200, {"counted": True}))
    assert urlsplit(postgres_server.url).password not in service.log


@pytest.mark.parametrize(
    "flags", [["--storage", "{}"], ["{}"], ["--port", "{}"], ["--storage", "{}", "--workers", "2"]]
)
def test_a_mistake_on_the_command_line_is_one_line_with_no_password(flags, capsys):
    try:
        status = main(["serve", *(flag.format("nosql://me:hunter2@/db") for flag in flags)])
    except SystemExit as stop:
        status = stop.code
    said = capsys.readouterr().err
    assert status == 2 and said.count("\n") == 1 and "hunter2" not in said
