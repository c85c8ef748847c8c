"""From a URL and a name to an agent's tables in a shared store."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neuralbandit._serving.stores import schema, sqlite
from neuralbandit._serving.stores.database import Database

VERSION_QUERY = "SELECT version FROM neuralbandit_agents WHERE prefix = ?"

_CREATION_LOCK = 0x4E42414E
_REGISTRY = """CREATE TABLE IF NOT EXISTS neuralbandit_agents (
    prefix TEXT PRIMARY KEY, name TEXT NOT NULL, version INTEGER NOT NULL)"""
_TABLES = {
    "inbox": "id $serial, message TEXT NOT NULL",
    "waiting": "id $key, time REAL NOT NULL, parts TEXT NOT NULL DEFAULT ''",
    "names": "key $key",
    "requests": "token INTEGER PRIMARY KEY",
    "lease": """epoch INTEGER PRIMARY KEY, status INTEGER NOT NULL, beats INTEGER NOT NULL,
        beat_at REAL NOT NULL, time REAL NOT NULL""",
}


def connect(url: Any, name: str) -> Database:
    """Nothing is created, or even opened, until it is used."""
    if not isinstance(url, str):
        raise TypeError(f"storage must be a URL in a string, but got {type(url).__name__}")
    # A name is the user's text, so only a plain one becomes part of a statement.
    is_plain = re.fullmatch(r"[a-z0-9]{1,24}", name)
    prefix = f"nb_{name}_" if is_plain else f"nb__{hashlib.sha256(name.encode()).hexdigest()[:20]}_"
    if url.startswith(("postgresql://", "postgres://")):
        from neuralbandit._serving.stores.postgres import Postgres

        return Postgres(url, prefix)
    path = url.removeprefix("sqlite:///")
    if path == url or path in ("", ":memory:"):
        raise ValueError(
            "storage must be a URL: sqlite:///relative.db, sqlite:////absolute/path.db or "
            "postgresql://host/database"
        )
    return sqlite.Sqlite(sqlite.check_path(Path(path), sqlite.STORE), sqlite.STORE, prefix)


def reader(url: str, name: str) -> Database:
    database = connect(url, name)
    if not holds_agent(database):
        database.close()
        raise ValueError(f"{database.label} holds no agent named {name!r:.80}")
    return database


def holds_agent(database: Database) -> bool:
    if isinstance(database, sqlite.Sqlite):
        has_registry = not sqlite.is_new(database.path) and database.version() > 0
    else:
        has_registry = database.value("SELECT to_regclass('neuralbandit_agents')") is not None
    version = database.value(VERSION_QUERY, (database.prefix,)) if has_registry else None
    if version is not None and version > schema.VERSION:
        raise ValueError(newer_version(database, version))
    return version is not None


def newer_version(database: Database, version: int) -> str:
    return (
        f"the agent in {database.label} has version {version}, but this release reads version "
        f"{schema.VERSION}; upgrade neuralbandit"
    )


def create(database: Database, name: str, fill: Callable[[], None]) -> bool:
    """Of the workers that call this at once, one creates the agent. It alone returns True."""
    if isinstance(database, sqlite.Sqlite):
        with database.transaction():  # a small one, after which the file is plainly ours
            database.stamp()
            database.write(_REGISTRY)
        database.use_wal()
    with database.transaction():
        if not isinstance(database, sqlite.Sqlite):
            database.read("SELECT pg_advisory_xact_lock(?)", (_CREATION_LOCK,))
            database.write("SET LOCAL idle_in_transaction_session_timeout = 60000")
            database.write(_REGISTRY)
        registered = "INSERT INTO neuralbandit_agents VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        is_ours = database.write(registered, (database.prefix, name, schema.VERSION)) > 0
        if is_ours:
            schema.create(database)
            schema.create_like_checkpoints(database, "snapshot")
            schema.create_tables(database, _TABLES)
            if not isinstance(database, sqlite.Sqlite):
                for table in "checkpoint_policy", "snapshot_policy":  # weights do not compress
                    database.write(f"ALTER TABLE @{table} ALTER bytes SET STORAGE EXTERNAL")
            fill()
    return is_ours
