import importlib
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

import neuralbandit as nb
import scratch_postgres
from scratch_postgres import URL_VARIABLE, ScratchPostgres, find_programs, fresh_database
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


def need(request, found, reason):
    if not found:
        (pytest.fail if request.config.getoption("require_programs") else pytest.skip)(reason)
    return found


@pytest.fixture(scope="session")
def server_url(request):
    """Of the PostgreSQL server that the tests share."""
    reason = f"{URL_VARIABLE} names no server; scripts/test starts one if PostgreSQL is installed"
    return need(request, os.environ.get(URL_VARIABLE), reason)


@pytest.fixture
def postgres_url(server_url):
    """An empty database."""
    with fresh_database(server_url) as url:
        yield url


@pytest.fixture(scope="session")
def pooled(request, server_url):
    need(request, scratch_postgres.find_pooler(), "PgBouncer is not installed")
    with scratch_postgres.pooler(server_url) as through_the_pool:
        yield through_the_pool


@pytest.fixture
def hosted_url(server_url, pooled):
    """An empty database with awkward settings, behind PgBouncer in transaction mode."""
    with fresh_database(server_url, is_awkward=True) as url:
        yield pooled(url)


@pytest.fixture
def postgres_server(request):
    """A server of the test's own, which it may stop and start."""
    need(request, find_programs(), "PostgreSQL is not installed")
    with ScratchPostgres(fsync="off") as server:
        yield server


@pytest.fixture
def chromium(request):
    return need(request, shutil.which("chromium"), "chromium is not installed")


@pytest.fixture
def qemu(request):
    return need(request, shutil.which("qemu-x86_64"), "qemu-user is not installed")


def pytest_configure(config):
    if config.getoption("require_programs"):
        importlib.import_module(f"neuralbandit._core._probes_{nb.simd()}")  # or their tests skip


def pytest_addoption(parser):
    parser.addoption(
        "--require-programs",
        action="store_true",
        help="fail, rather than skip, the tests that need a program such as PostgreSQL",
    )
    parser.addoption("--model-runs", type=int, default=1, help="multiplies the model-based tests")
    parser.addoption("--mutations", type=int, default=25, help="damaged inputs in each fuzz test")
