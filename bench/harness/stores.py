"""Empty stores for an agent, and processes to serve from them."""

import atexit
import functools
import multiprocessing
import runpy
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psycopg

from bench.harness.measurements import Missing
from bench.harness.results import ROOT

MEMORY, JOURNAL, SQLITE, POSTGRES = "In memory", "`path=`", "SQLite store", "PostgreSQL"
SHARED = (SQLITE, POSTGRES)
FORKS = multiprocessing.get_context("fork")

Place = dict[str, Any]
"""The arguments that tell an agent where it lives."""

_scratch = runpy.run_path(str(ROOT / "tests" / "scratch_postgres.py"))
Proxy = runpy.run_path(str(ROOT / "tests" / "loopback_proxy.py"))["Proxy"]


def own_server() -> Any:
    """On loopback, with PostgreSQL's default settings, inside a `with` block."""
    if _scratch["find_programs"]() is None:
        raise Missing("PostgreSQL's server programs are not installed")
    return _scratch["ScratchPostgres"]()


@functools.cache
def postgres_server() -> Any:
    """Until this process ends."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(own_server())


@contextmanager
def empty(kind: str) -> Iterator[Place]:
    if kind == POSTGRES:
        with _scratch["fresh_database"](postgres_server().url) as url:
            yield {"storage": url}
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "agent.db")
        yield {MEMORY: {}, JOURNAL: {"path": file}, SQLITE: {"storage": f"sqlite:///{file}"}}[kind]


def file_of(place: Place) -> Path | None:
    name = str(place.get("path") or place["storage"])
    return None if name.startswith("postgresql:") else Path(name.removeprefix("sqlite:///"))


def query(place: Place, statement: str) -> list[tuple[Any, ...]]:
    """`@` stands before the name of one of the agent's tables."""
    file = file_of(place)
    with closing(sqlite3.connect(file, 30) if file else psycopg.connect(place["storage"])) as link:
        return link.execute(
            statement.replace("@", "" if "path" in place else "nb_default_")
        ).fetchall()


def start(work: Callable[..., object], *arguments: object) -> BaseProcess:
    process = FORKS.Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def kill(process: BaseProcess) -> None:
    process.kill()
    process.join()
    assert process.exitcode == -9, "the process had failed by itself"


def wait_for(event: Any) -> None:
    assert event.wait(120), "a process did not start"
