import pytest
from hypothesis import HealthCheck, settings

from support import SHARED_DATA

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def shared_data(monkeypatch):
    """The folder of public data sets, where there is one."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not here")
    monkeypatch.setenv("NEURALBANDIT_DATA", str(SHARED_DATA))
    return SHARED_DATA


def pytest_addoption(parser):
    parser.addoption("--mutations", type=int, default=25, help="damaged inputs in each fuzz test")
