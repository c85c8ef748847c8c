import pytest

from agents import Clock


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
    if kind == "postgres":
        return {"storage": request.getfixturevalue("postgres_url")}
    path = request.getfixturevalue("path")
    return {"memory": {}, "journal": {"path": path}, "sqlite": {"storage": f"sqlite:///{path}"}}[
        kind
    ]


@pytest.fixture(params=["memory", "journal", "sqlite", "postgres"])
def anywhere(request):
    """The arguments that put an agent in each kind of place."""
    return arguments_for(request.param, request)


@pytest.fixture(params=["journal", "sqlite", "postgres"])
def stored(request):
    return arguments_for(request.param, request)


@pytest.fixture(params=["sqlite", "postgres"])
def shared(request):
    return arguments_for(request.param, request)
