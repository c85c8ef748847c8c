"""From a URL and a name to an agent's tables in a shared store: finding, creating and upgrading."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from neuralbandit._base.files import PathLike
from neuralbandit._core import core
from neuralbandit._data.encoding import load_context
from neuralbandit._serving.cluster import lease, mailbox
from neuralbandit._serving.cluster.publisher import Publisher
from neuralbandit._serving.state import State
from neuralbandit._serving.stores import files, journals, migration, schema
from neuralbandit._serving.stores.database import Database
from neuralbandit._serving.stores.sqlite import Sqlite
from neuralbandit._serving.stores.tables import Tables

VERSION_QUERY = "SELECT version FROM neuralbandit_agents WHERE prefix = ?"

_REGISTRY = """CREATE TABLE IF NOT EXISTS neuralbandit_agents (
    prefix TEXT PRIMARY KEY, name TEXT NOT NULL, version INTEGER NOT NULL)"""
_SHARED_TABLES = {
    **mailbox.TABLES,
    **schema.image_tables("snapshot"),
    "requests": "token INTEGER PRIMARY KEY",  # of workers that wait for the learner to catch up
    "lease": lease.TABLE,
}
_OLD_TABLES = "lease", "waiting", "names", "inbox", "requests", "snapshot", "snapshot_policy"
_ROWS_AT_ONCE = 1000


def connect(url: Any, name: str) -> Database:
    """Nothing is created, or even opened, until it is used."""
    if not isinstance(url, str):
        raise TypeError(f"storage must be a URL in a string, but got {type(url).__name__}")
    # A name is the user's text, so only a plain one becomes part of a statement.
    is_plain = re.fullmatch(r"[a-z0-9]{1,24}", name)
    prefix = f"nb_{name}_" if is_plain else f"nb__{hashlib.sha256(name.encode()).hexdigest()[:20]}_"
    if re.match(r"postgres(ql)?(\+\w+)?://", url):
        from neuralbandit._serving.stores.postgres import Postgres

        return Postgres(url, prefix)
    path = url.removeprefix("sqlite:///")
    if path == url or path in ("", ":memory:"):
        raise ValueError(
            "storage must be a URL: sqlite:///relative.db, sqlite:////absolute/path.db or "
            "postgresql://host/database"
        )
    if (query := re.search(r"\?\w+=[^/]*$", path)) and not Path(path).exists():
        raise ValueError(
            f"an SQLite URL takes no parameters, but has {query[0]!r:.60}; leave that out, and "
            "pass any timeout as timeout="
        )
    return Sqlite(files.check_path(Path(path), files.STORE), files.STORE, prefix)


def version_of(database: Database) -> int:
    """0 if there is no such agent."""
    has_registry = database.has_table("neuralbandit_agents")
    version = has_registry and database.value(VERSION_QUERY, (database.prefix,))
    schema.check_version(database.label, version or 0)
    return version or 0


def prepare(database: Database, name: str, make_state: Callable[[], State]) -> None:
    """Of the workers that call this at once, one creates or upgrades the agent."""
    version = version_of(database)
    state = None if version else make_state()
    if version < schema.VERSION:
        with _changing(database, name) as (store, version):
            if version == 0 and state is not None:
                schema.create(store.database)
                store.append(state)
                store.save(store.capture(state))
                _start_sharing(store, state, state.status().time)
            elif version < schema.VERSION:
                _upgrade(store, version)
    elif isinstance(database, Sqlite):
        database.create_file()  # a backup is not in WAL mode


@contextmanager
def reading(place: PathLike, name: str) -> Iterator[Tables]:
    """A journal, or a store's URL. Nothing is written, so an agent may be running."""
    if "://" not in str(place):
        if files.is_new(path := files.check_path(place, files.JOURNAL)):
            raise FileNotFoundError(f"there is no journal {place}")
        database: Database = Sqlite(path, files.JOURNAL, mode="ro")
    else:
        database = connect(str(place), name).sibling()
    with closing(database):
        version = version_of(database) if database.prefix else database.value("PRAGMA user_version")
        if not version:
            raise ValueError(f"{database.label} holds no agent named {name!r:.80}")
        schema.check_version(database.label, version)
        if version == schema.VERSION:
            yield Tables(database)
        elif isinstance(database, Sqlite):
            with journals.upgraded_copy(database, version) as store:
                yield store
        else:
            raise ValueError(f"{database.label} is of an earlier format; start an agent on it once")


def move(journal: PathLike, url: str, name: str = "default") -> int:
    """Copies a journal, which is left as it was. Returns how many decisions are pending."""
    with (
        closing(connect(url, name)) as target,
        closing(journals.Journal(journal)),
        reading(journal, name) as source,
        _changing(target, name) as (store, version),
    ):
        if version:
            raise ValueError(f"{target.label} already holds an agent named {name!r:.80}")
        state = source.recover()
        schema.create(store.database)
        for table in schema.TABLES:
            _copy(source.database, store.database, table)
        store.save(store.capture(state))
        _start_sharing(store, state, state.status().time)
    return state.stats().pending


@contextmanager
def _changing(database: Database, name: str) -> Iterator[tuple[Tables, int]]:
    """A transaction in which nobody else creates or upgrades the agent, and its version before."""
    with closing(database.sibling()) as patient:
        patient.sync = True
        if isinstance(patient, Sqlite):
            patient.create_file()
        with patient.transaction():
            patient.lock()
            if (version := version_of(patient)) == 0:
                patient.check_encoding()
                if not patient.has_table("neuralbandit_agents"):
                    patient.write(_REGISTRY)
            yield Tables(patient), version
            patient.write(
                "INSERT INTO neuralbandit_agents VALUES (?, ?, ?) "
                "ON CONFLICT (prefix) DO UPDATE SET version = excluded.version",
                (patient.prefix, name, schema.VERSION),
            )
        if isinstance(patient, Sqlite):
            files.make_private(patient.path)


def _start_sharing(store: Tables, state: State, time: float, epoch: int = 1) -> None:
    """`time` is when a learner was last at work."""
    database = store.database
    schema.create_tables(database, _SHARED_TABLES)
    database.write(mailbox.INDEX)
    database.insert("claims", mailbox.CLAIM, state.engine.claims())
    database.write("INSERT INTO @lease VALUES (?, 0, 0, 0, ?, $now)", (epoch, time))
    Publisher(database, database.transaction).publish(state)


def _copy(source: Database, target: Database, table: str) -> None:
    columns = schema.COLUMNS.get(table) or tuple(
        row[1] for row in source.read(f"PRAGMA table_info({table})")
    )
    query = (
        f"SELECT rowid, {', '.join(columns)} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    )
    after = -(2**63)
    while found := source.read(query, (after, _ROWS_AT_ONCE)):
        after, rows = found[-1][0], [row[1:] for row in found]
        if table in schema.COLUMNS:
            rows = core.checked_rows(table, rows, False, target.has_json_names, False)
        target.insert(table, columns, rows)


def _upgrade(store: Tables, version: int) -> None:
    """Workers of version 2 that are still running find their tables gone, as in an outage."""
    database = store.database
    if not isinstance(database, Sqlite):
        database.write(f"LOCK TABLE {', '.join(f'@{table}' for table in _OLD_TABLES)}")
    messages = database.read("SELECT message FROM @inbox ORDER BY id")
    [(stopped, epoch)] = database.read("SELECT time, epoch FROM @lease")
    for table in _OLD_TABLES:
        database.write(f"DROP TABLE @{table}")
    migration.migrate(store, version)
    state = store.recover()
    store.bind(state)
    session = state.new_session()
    for (message,) in messages:
        kind, posted, content = json.loads(message)
        stopped = max(stopped, posted, state.status().time)
        try:
            _take_old_message(state, session, kind, max(posted, state.status().time), content)
        except ValueError:
            session.interrupt(stopped, stopped, 0, 1)
    session.tick(state.status().time, False)
    store.append(state)
    _start_sharing(store, state, stopped, epoch + 1)  # which fences out a learner still running


def _take_old_message(
    state: State, session: core.Session, kind: str, now: float, content: Any
) -> None:
    if kind == "decisions":
        for slot, row in enumerate(content, 1):
            at, window = (
                [state.status().number + slot, now, 0, 0],
                state.settings()["reward_window"],
            )
            whole = [*at, *row[4:9], bytes.fromhex(row[9]), *row[10:], window, 0]
            state.engine.read_rows("decisions", [whole], False)
        state.engine.replay()
    elif kind == "reward":
        session.serve((*content, None, "", None), now)
    elif kind == "open":
        session.configure(migration.converted(content["settings"]), now)
    elif kind == "gap":
        session.interrupt(now - content[0], now, content[1], 0)
    elif kind.endswith("_arm"):
        change = ["add_arm", "describe_arm", "remove_arm"].index(kind)
        session.change_arm(change, content[0], content[1] and load_context(content[1]), now)
