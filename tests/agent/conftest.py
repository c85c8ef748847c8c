import pytest

from serving import Clock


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
