"""PostgreSQL, through psycopg."""

from __future__ import annotations

import itertools
import json
import math
import os
import re
import socket
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

try:
    import psycopg
    from psycopg.pq import ExecStatus
    from psycopg.pq.abc import PGconn
except ImportError as error:
    raise ImportError(
        "storage on PostgreSQL needs psycopg: pip install 'neuralbandit[postgres]'"
    ) from error

from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.stores.database import (
    TIMEOUT_SECONDS,
    Database,
    StoreError,
    Values,
    as_json,
)

_PATIENT_SECONDS = 600.0  # for work in the background, which may read a whole table
_PAUSED_MILLISECONDS = 3000  # a writer that is silent for this long loses its locks
_cursor_numbers = itertools.count()


class Postgres(Database):
    dialect = {  # noqa: RUF012
        # As an array, which the planner takes to be short, and so looks up by index.
        "IN $numbers": "= ANY (ARRAY(SELECT json_array_elements_text(?::json)::bigint))",
        "IN $texts": "= ANY (ARRAY(SELECT json_array_elements_text(?::json)))",
        "$greatest": "greatest",
        "$joined": "string_agg",
        "$name": "TEXT",
        "$key": 'TEXT COLLATE "C" PRIMARY KEY',
        "$now": "date_part('epoch', clock_timestamp())",
        "$bulk": "BYTEA",
        "$serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "$arms_index": "UNIQUE INDEX @arms_in_service ON @arms (md5(name))",
        "$holding": "FOR KEY SHARE",
        "INTEGER": "BIGINT",
        "REAL": "DOUBLE PRECISION",
        "BLOB": "BYTEA",
        "?": "%s",
    }

    def __init__(self, url: str, prefix: str, timeout: float = TIMEOUT_SECONDS) -> None:
        super().__init__()
        self._url, self.prefix, self._timeout, self._sync = url, prefix, timeout, False
        self._options = _parse(url)
        place = ":".join(filter(None, (self._options.get("host"), self._options.get("port"))))
        self.label = f"postgresql://{place}/{self._options.get('dbname', '')}"
        self._cursor: psycopg.Cursor[Any] | None = None
        self._prepared: dict[str, bytes] = {}
        self._is_in_transaction = False
        self._deadline = math.inf

    def write(self, statement: str, values: Values = ()) -> int:
        return self._execute(self.translate(statement), values).rowcount

    def read(self, statement: str, values: Values = ()) -> list[Any]:
        return self._execute(self.translate(statement), values).fetchall()

    def stream(self, statement: str, values: Values = ()) -> Iterator[Any]:
        name = f"rows_{next(_cursor_numbers)}"
        self._execute(f"DECLARE {name} CURSOR FOR {self.translate(statement)}", values, False)
        while batch := self._execute(f"FETCH 1000 FROM {name}", (), False).fetchall():
            yield from batch
        self._execute(f"CLOSE {name}", (), False)

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Values], conflict: str = ""
    ) -> None:
        # Not COPY: the server would wait for ever, holding our locks, if we were paused in one.
        if rows:
            listed, records = (
                ", ".join(columns),
                [dict(zip(columns, row, strict=True)) for row in rows],
            )
            source = f"SELECT {listed} FROM json_populate_recordset(NULL::@{table}, ?::json)"
            text = json.dumps(records, default=lambda blob: f"\\x{blob.hex()}")
            self.write(f"INSERT INTO @{table} ({listed}) {source} {conflict}", (text,))

    def insert_if_changed(self, change: str, values: Values, into: str, value: str) -> bool:
        # A visitor waits for this one, and libpq's own call takes a fraction of a cursor's time.
        line = (self._cursor or self._connect()).connection.pgconn
        self._deadline = time.monotonic() + self._timeout
        try:
            name = self._prepared.get(change) or self._prepare(line, change, into)
            result = line.exec_prepared(name, [str(one).encode() for one in (*values, value)])
            if result.status != ExecStatus.COMMAND_OK:
                raise psycopg.OperationalError(result.error_message.decode(errors="replace"))
            return bool(result.command_tuples)
        except psycopg.Error as error:
            raise self._lost(error) from None
        finally:
            self._deadline = math.inf

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        if self._is_in_transaction:
            yield
            return
        self._execute(
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL idle_in_transaction_session_timeout = {_PAUSED_MILLISECONDS}"
            if writing
            else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            (),
            False,
        )
        try:
            self._is_in_transaction = True
            yield
            self._execute("COMMIT", (), False)
        except BaseException:
            self.close()  # rolls back, whatever state the connection is in
            raise
        finally:
            self._is_in_transaction = False

    def set_sync(self, sync: bool) -> None:
        self._sync = sync
        if self._cursor is not None:
            self._configure()

    def sibling(self, *, is_patient: bool = True) -> Postgres:
        other = Postgres(
            self._url, self.prefix, _PATIENT_SECONDS if is_patient else TIMEOUT_SECONDS
        )
        other._sync = self._sync
        return other

    def close(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None:
            cursor.connection.close()

    def interrupt(self) -> None:
        # psycopg can put no time limit on a server that has stopped answering.
        cursor = self._cursor
        if cursor is not None:
            with (
                suppress(OSError, psycopg.Error),
                socket.socket(fileno=os.dup(cursor.connection.fileno())) as line,
            ):
                line.shutdown(socket.SHUT_RDWR)

    def stored_name(self, name: Name) -> str:
        return as_json(name)  # 7 is not "7", and PostgreSQL's text cannot hold a NUL

    def read_name(self, stored: Any) -> Name:
        name: Name = json.loads(stored)
        return name

    def _execute(
        self, statement: str, values: Values, prepare: bool | None = None
    ) -> psycopg.Cursor[Any]:
        cursor = self._cursor or self._connect()
        self._deadline = time.monotonic() + self._timeout
        try:
            return cursor.execute(statement, values or None, prepare=prepare)
        except psycopg.Error as error:
            raise self._lost(error) from None
        finally:
            self._deadline = math.inf

    def _prepare(self, line: PGconn, change: str, into: str) -> bytes:
        first, *others = self.translate(
            f"WITH changed AS ({change} RETURNING 1) "
            f"INSERT INTO {into} SELECT ? FROM changed LIMIT 1"
        ).split("%s")
        statement = first + "".join(f"${at + 1}{text}" for at, text in enumerate(others))
        name = f"neuralbandit_{len(self._prepared)}".encode()
        result = line.prepare(name, statement.encode())
        if result.status != ExecStatus.COMMAND_OK:
            raise psycopg.OperationalError(result.error_message.decode(errors="replace"))
        self._prepared[change] = name
        return name

    def _lost(self, error: Exception) -> StoreError:
        cause = "it did not answer in time" if time.monotonic() > self._deadline else error
        self.close()
        return self._failure(cause)

    def _connect(self) -> psycopg.Cursor[Any]:
        if self._is_in_transaction:
            raise self._failure("the connection was lost")
        options: Any = {"connect_timeout": int(TIMEOUT_SECONDS), "client_encoding": "utf8"}
        try:
            self._cursor = cursor = psycopg.connect(
                autocommit=True, **options | self._options
            ).cursor()
        except psycopg.Error as error:
            raise self._failure(error) from None
        self._prepared.clear()
        _watchdog.watch(self)
        self._configure()
        return cursor

    def _configure(self) -> None:
        if not self._sync:
            self._execute("SET synchronous_commit = off", (), False)
        else:
            # Keeps a stricter setting of the server's, such as remote_apply.
            self._execute("RESET synchronous_commit", (), False)
            if self.value("SHOW synchronous_commit") == "off":
                self._execute("SET synchronous_commit = on", (), False)

    def _failure(self, cause: object) -> StoreError:
        line = str(cause).strip().partition("\n")[0][:300]
        return StoreError(f"cannot use the store {self.label}: {line}")


class _Watchdog:
    """Cuts off the connections whose statements have run out of time."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock, self._is_running = threading.Lock(), False
        self._watched: weakref.WeakSet[Postgres] = weakref.WeakSet()

    def watch(self, database: Postgres) -> None:
        with self._lock:
            self._watched.add(database)
            if not self._is_running:
                threading.Thread(
                    target=self._run, name="neuralbandit-watchdog", daemon=True
                ).start()
                self._is_running = True

    def _run(self) -> None:
        while self._look():
            time.sleep(0.2)

    def _look(self) -> bool:
        with self._lock:
            connected = [database for database in self._watched if database._cursor is not None]
            for database in connected:
                if time.monotonic() > database._deadline:
                    database.interrupt()
            self._is_running = bool(connected)
            return self._is_running


_watchdog = _Watchdog()


def _parse(url: str) -> dict[str, Any]:
    """A mistake is never quoted, since part of a password may have been read as a host."""
    try:
        options = psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.Error:
        options = None
    if options is not None:
        host, port, name = (str(options.get(key, "")) for key in ("host", "port", "dbname"))
        if "@" not in host + name and re.fullmatch(r"[0-9,]*", port):
            return options
    raise ValueError(
        "storage is not a valid PostgreSQL URL; it looks like postgresql://user:password@host/db, "
        "with any @, / or % in the password percent-encoded"
    )
