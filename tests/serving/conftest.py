import os
import random
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

import neuralbandit as nb
from agents import ARMS, Clock
from neuralbandit._serving import pulse, state

SHARED = ["sqlite", "postgres", "hosted"]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    """On a busy machine, a thread that is kept waiting would pass for a paused process."""
    monkeypatch.setattr(pulse, "PAUSE_SECONDS", 600)


@pytest.fixture(autouse=True)
def seeded_sessions(monkeypatch):
    """A worker's draws follow from its session's number. A forked child needs others."""
    draw, parent = random.Random(0), os.getpid()
    seeded = SimpleNamespace(randbits=lambda count: draw.getrandbits(count) ^ os.getpid() ^ parent)
    monkeypatch.setattr(state, "secrets", seeded)


@pytest.fixture
def impatient():
    """A short `timeout` for a block. A busy machine may need longer to start or serve a worker."""

    @contextmanager
    def within(agent, seconds):
        driver, before = agent._driver, agent._driver._database.timeout
        with driver._lock:
            driver._stated["timeout"] = driver._database.timeout = seconds
        yield
        with driver._lock:
            driver._stated["timeout"] = driver._database.timeout = before

    return within


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ads.db"


@pytest.fixture(params=["memory", "journal"])
def either(request, path):
    """No path, then a path."""
    return path if request.param == "journal" else None


def arguments_for(kind, request):
    if kind in ("postgres", "hosted"):
        return {"storage": request.getfixturevalue(f"{kind}_url")}
    path = request.getfixturevalue("path")
    return {"memory": {}, "journal": {"path": path}, "sqlite": {"storage": f"sqlite:///{path}"}}[
        kind
    ]


@pytest.fixture(params=["memory", "journal", *SHARED])
def anywhere(request):
    """The arguments that put an agent in each kind of place."""
    return arguments_for(request.param, request)


@pytest.fixture(params=["journal", *SHARED])
def stored(request):
    return arguments_for(request.param, request)


@pytest.fixture(params=SHARED)
def shared(request):
    return arguments_for(request.param, request)


@pytest.fixture
def start(shared):
    """Starts a worker, which is closed after the test."""
    with ExitStack() as stack:
        yield lambda arms=ARMS, **options: stack.enter_context(
            nb.Agent(arms, seed=0, **shared, **options)
        )
