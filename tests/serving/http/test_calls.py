"""The application in this process, over an agent whose commits the test controls."""

import asyncio
import dataclasses
import json
import threading

import pytest

import neuralbandit as nb
from neuralbandit._serving.calls import MustWait
from neuralbandit._serving.http import route
from neuralbandit._serving.http.app import create_app

CHOOSE = b'{"context": {}}'


@pytest.fixture
def agent():
    with nb.Agent(["a", "b"]) as agent:
        yield agent


def record_batches(agent):
    batches, together = [], agent._together
    agent._together = lambda calls: batches.append(calls) or together(calls)
    return batches


async def ask(app, path, body=b"", finishes=True):
    """The status and the text of the answer. With a body, it is a POST."""
    incoming, sent = asyncio.Queue(), asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body, "more_body": not finishes})
    method = "POST" if body else "GET"
    scope = {"type": "http", "method": method, "path": path, "headers": [], "query_string": b""}
    await app(scope, incoming.get, sent.put)
    return sent.get_nowait()["status"], sent.get_nowait()["body"].decode()


def ask_at_once(agent, *requests):
    async def main(app):
        return await asyncio.gather(*(ask(app, *request) for request in requests))

    return asyncio.run(main(create_app(agent, None)))


def test_calls_share_a_commit_and_each_gets_its_own_answer(agent):
    batches = record_batches(agent)
    bodies = [json.dumps({"context": {}, "available": [arm]}).encode() for arm in "azb"]
    a, z, b = ask_at_once(agent, *(("/choose", body) for body in bodies))
    assert [json.loads(a[1])["arm"], z[0], json.loads(b[1])["arm"]] == ["a", 400, "b"]
    assert [len(batch) for batch in batches] == [3]


def test_large_requests_take_turns_and_let_small_ones_through(agent):
    batches = record_batches(agent)
    large = json.dumps({"context": {"text": "x" * route.LARGE_BODY}}).encode()
    ask_at_once(agent, *[("/choose", large)] * 3, ("/choose", CHOOSE))
    assert [len(batch) for batch in batches] == [2, 1, 1]


def test_callers_who_wait_for_the_learner_hold_up_nobody(agent):
    released, together = threading.Event(), agent._together
    agent._together = lambda calls: [
        MustWait() if c[0] == "rank" else together([c])[0] for c in calls
    ]
    agent.rank = lambda **_: [released.wait(30)]

    async def main(app):
        waiting = asyncio.gather(
            *(ask(app, "/rank", b'{"context": {}, "k": 1}') for _ in range(50))
        )
        assert [(await ask(app, "/choose", CHOOSE))[0] for _ in range(5)] == [200] * 5
        released.set()
        return await waiting

    assert set(asyncio.run(main(create_app(agent, None)))) == {(200, '{"choices":[true]}')}


def test_a_body_that_never_finishes_is_given_up(agent, monkeypatch):
    monkeypatch.setattr(route, "BODY_SECONDS", 0.01)
    assert ask_at_once(agent, ("/choose", CHOOSE, False))[0][0] == 408
    assert agent.stats().decisions == 0


def test_a_stalled_learner_shows_in_health_and_the_metrics(agent, monkeypatch, tmp_path):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    stats = dataclasses.replace(agent.stats(), stalled=True, rejected=2, n_changes=1500)
    agent._health, agent.stats = lambda: "stalled", lambda: stats
    health, (_, metrics) = ask_at_once(agent, ("/health",), ("/metrics",))
    assert health == (200, '{"status":"stalled"}')
    for line in "learner_stalled 1.0", "rejected_messages_total 2.0", "changes_total 1500.0":
        assert f"\nneuralbandit_{line}\n" in metrics
