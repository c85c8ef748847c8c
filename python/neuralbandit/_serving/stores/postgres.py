"""PostgreSQL, through psycopg's libpq.

It leaves nothing in a session, and asks nothing of the server's settings: each transaction sets
what it needs for itself, statements are not prepared, and results are binary. So it works through a
pooler in transaction mode. Statements go in a pipeline, for one round trip with a deadline.
"""

from __future__ import annotations

import re
import select
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any
from urllib.parse import parse_qsl

try:
    import psycopg
    from psycopg import pq
    from psycopg.adapt import Transformer
except ImportError as error:
    raise ImportError(
        "storage on PostgreSQL needs psycopg: pip install 'psycopg[binary]'"
    ) from error

from neuralbandit._serving.stores.database import (
    PATIENT_SECONDS,
    ConflictError,
    Database,
    RefusedError,
    Step,
    StoreError,
    Values,
)

_PAUSED_SECONDS = 3.0  # a writer that is silent for this long loses its locks
_CREATION_LOCK = 0x4E42414E
_ROWS_AT_ONCE = 5000
# A stricter setting of the server's, such as remote_apply, stays.
_DURABLE = "replace(current_setting('synchronous_commit'), 'off', 'on')"
_SET = (
    "SELECT set_config('statement_timeout', ?, true), set_config('lock_timeout', '0', true), "
    "set_config('idle_in_transaction_session_timeout', ?, true), "
    "set_config('synchronous_commit', {}, true)"
)
# Only an error keeps the rest of a pipeline from committing.
_COUNTED = "WITH changed AS ({} RETURNING 1) SELECT 1 / (count(*) = ?)::int FROM changed"
_CONFLICTS = b"22012", b"40P01"  # that division by zero, and a deadlock
_REFUSALS = b"22", b"23", b"54"  # bad data, a broken constraint, a limit
_ARRAYS = {int: ("bigint", 20), float: ("float8", 701), str: ("text", 25)}


class Postgres(Database):
    has_json_names = True
    dialect = {  # noqa: RUF012
        # The planner makes a constant of this, and hashes it. A cast would be parsed for each row.
        "IN $numbers": "= ANY (string_to_array(btrim(?, '[]'), ',')::bigint[])",
        "$joined": "string_agg(bytes, ''::bytea)",
        "$listed": "string_agg",
        "$name": "TEXT",
        "$now": "date_part('epoch', clock_timestamp())",
        "$serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "$holding": "FOR KEY SHARE",
        "INTEGER": "BIGINT",
        "REAL": "DOUBLE PRECISION",
        "BLOB": "BYTEA",
    }

    def __init__(self, url: str, prefix: str) -> None:
        super().__init__()
        self._url, self.prefix, self._options = url, prefix, _parse(url)
        place = ":".join(filter(None, (self._options.get("host"), self._options.get("port"))))
        self.label = f"postgresql://{place}/{self._options.get('dbname', '')}"
        self._connection: psycopg.Connection[Any] | None = None
        self._unsent: list[Step] | None = None  # within a transaction: its start, until it is sent

    def write(self, statement: str, values: Values = ()) -> int:
        return self._run([Step(statement, values)], writing=True).command_tuples or 0

    def read(self, statement: str, values: Values = ()) -> list[Any]:
        result, loader = self._run([Step(statement, values)], writing=False), Transformer()
        loader.set_pgresult(result)
        return loader.load_rows(0, result.ntuples, tuple)

    def write_all(self, steps: Iterable[Step]) -> None:
        if steps := list(steps):
            self._run(steps, writing=True)

    def insertions(
        self, table: str, columns: tuple[str, ...], rows: Sequence[Values], conflict: str = ""
    ) -> Iterator[Step]:
        # Not COPY: the server would wait for ever, holding our locks, if we were paused in one.
        into = f"INSERT INTO @{table} ({', '.join(columns)})"
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            if len(some) == 1:
                yield Step(
                    f"{into} VALUES ({', '.join('?' * len(columns))}) {conflict}", some[0], 1
                )
            else:
                kinds, arrays = zip(*map(_array, zip(*some, strict=True)), strict=True)
                source = f"SELECT * FROM unnest({', '.join(f'?::{kind}[]' for kind in kinds)})"
                yield Step(f"{into} {source} {conflict}", arrays, len(some))

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        if self._unsent is not None:
            yield
            return
        try:
            self._connect()
            self._unsent = self._beginning(writing=writing)
            yield
            self._run([Step("COMMIT", ())], writing=writing)
        except BaseException:
            self.close()  # rolls back, whatever state the connection is in
            raise
        finally:
            self._unsent = None

    def has_table(self, name: str) -> bool:
        # Not to_regclass, which answers from a cache that may be as old as the transaction.
        found = "tablename = ? AND schemaname = ANY (current_schemas(false))"
        return bool(self.read(f"SELECT 1 FROM pg_tables WHERE {found}", (name,)))

    def lock(self, table: str = "", seconds: float = PATIENT_SECONDS) -> None:
        creation = f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})"
        self.write(f"LOCK TABLE @{table} IN EXCLUSIVE MODE" if table else creation)
        pause = "SELECT set_config('idle_in_transaction_session_timeout', ?, true)"
        self.write(pause, (int(1000 * max(seconds, _PAUSED_SECONDS)),))

    def check_encoding(self) -> None:
        encoding = self.value("SELECT current_setting('server_encoding')")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise ValueError(
                f"{self.label} is in {encoding}, which cannot hold every visitor's text; create a "
                "database with ENCODING 'UTF8'"
            )

    def _another(self) -> Postgres:
        return Postgres(self._url, self.prefix)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def _beginning(self, *, writing: bool) -> list[Step]:
        mode = "READ COMMITTED READ WRITE" if writing else "REPEATABLE READ READ ONLY"
        # The server gives up first, so that no statement outlives the call that wanted it.
        limits = max(int(900 * self.timeout), 1), int(1000 * _PAUSED_SECONDS * writing)
        settings = _SET.format(_DURABLE if self.sync else "'off'")
        return [Step(f"BEGIN ISOLATION LEVEL {mode}", ()), Step(settings, limits)]

    def _run(self, steps: list[Step], *, writing: bool) -> pq.abc.PGresult:
        """The result of the last. Outside a transaction, they make one."""
        if self._unsent is None:
            self._connect()
            return self._exchange([*self._beginning(writing=writing), *steps, Step("COMMIT", ())])[
                -2
            ]
        steps, self._unsent = [*self._unsent, *steps], []
        return self._exchange(steps)[-1]

    def _exchange(self, steps: list[Step]) -> list[pq.abc.PGresult]:
        if self._connection is None:
            raise self._failure("the connection was lost")
        line, results = self._connection.pgconn, list[pq.abc.PGresult]()
        try:
            for statement, values, n_rows in steps:
                if n_rows is not None:
                    statement, values = _COUNTED.format(statement), (*values, n_rows)
                formats = [not isinstance(value, (int, float, str)) for value in values]
                sent = [
                    bytes(value) if is_binary else str(value).encode()
                    for value, is_binary in zip(values, formats, strict=True)
                ]
                line.send_query_params(_numbered(self.translate(statement)), sent, None, formats, 1)
            line.pipeline_sync()
            while not results or results[-1].status != pq.ExecStatus.PIPELINE_SYNC:
                while (is_sending := line.flush()) or line.is_busy():
                    if not _is_ready(line, self.timeout, is_sending=is_sending):
                        raise psycopg.OperationalError("it did not answer in time")
                    line.consume_input()
                if (result := line.get_result()) is not None:
                    results.append(result)
                    if result.status == pq.ExecStatus.FATAL_ERROR and line.status:
                        break
            return self._checked(results)[:-1]
        except psycopg.Error as error:
            self.close()
            raise self._failure(error) from None
        except ConflictError:
            self._exchange([Step("ROLLBACK", ())])
            raise
        except BaseException:
            self.close()
            raise

    def _checked(self, results: list[pq.abc.PGresult]) -> list[pq.abc.PGresult]:
        for result in results:
            if result.status == pq.ExecStatus.FATAL_ERROR:
                state = result.error_field(pq.DiagnosticField.SQLSTATE) or b""
                kind = RefusedError if state.startswith(_REFUSALS) else StoreError
                cause = result.error_message.decode(errors="replace")
                raise self._failure(cause, ConflictError if state in _CONFLICTS else kind)
        return results

    def _connect(self) -> None:
        # A server speaks unasked only to say that it is closing the connection.
        if self._connection is not None and not _is_ready(self._connection.pgconn, 0):
            return
        self.close()
        # Keepalives stop a firewall from forgetting an idle connection.
        options: Any = {"connect_timeout": max(int(min(self.timeout, 5)), 2), "keepalives_idle": 30}
        if "," in self._options.get("host", ""):
            options["target_session_attrs"] = "read-write"
        try:
            connection = psycopg.connect(**options | self._options | {"client_encoding": "utf8"})
            connection.pgconn.enter_pipeline_mode()
        except psycopg.Error as error:
            raise self._failure(error) from None
        self._connection = connection

    def _failure(self, cause: object, kind: type[StoreError] = StoreError) -> StoreError:
        line = str(cause).strip().partition("\n")[0][:300]
        return kind(f"cannot use the store {self.label}: {line}")


def _is_ready(line: pq.abc.PGconn, seconds: float, *, is_sending: int = False) -> bool:
    waiting = select.poll()
    waiting.register(line.socket, select.POLLIN | select.POLLOUT * is_sending)
    return bool(waiting.poll(1000 * seconds))


@cache
def _numbered(statement: str) -> bytes:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement).encode()


def _array(values: Sequence[Any]) -> tuple[str, bytes]:
    """A column's type, and its binary form. psycopg's own takes ten times as long."""
    kind, oid = _ARRAYS.get(type(values[0]), ("bytea", 17))
    header = struct.pack(">5i", 1, 0, oid, len(values), 1)
    if kind in ("bigint", "float8"):
        sized = [8] * (2 * len(values))
        sized[1::2] = values
        return kind, header + struct.pack(">" + ("iq" if oid == 20 else "id") * len(values), *sized)
    blobs = map(str.encode, values) if kind == "text" else values
    return kind, header + b"".join([len(blob).to_bytes(4, "big") + blob for blob in blobs])


def _parse(url: str) -> dict[str, Any]:
    """A mistake is never quoted, since part of a password may have been read as a host."""
    url = re.sub(r"^postgres(ql)?\+\w+:", "postgresql:", url)  # SQLAlchemy names its driver there
    query = url.rpartition("@")[2].partition("?")[2]
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()} | {"ssl"}
    for name, _ in parse_qsl(query) if url.count("@") <= 1 else ():
        if name not in known:
            advice = "; for a schema, use options=-csearch_path%3DNAME" if name == "schema" else ""
            raise ValueError(
                f"storage's URL has the parameter {name!r:.40}, which PostgreSQL does not know; "
                f"leave it out{advice}"
            )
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
