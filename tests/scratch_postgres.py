"""A throwaway PostgreSQL server on loopback, and a pooler, for tests and benchmarks.

    python tests/scratch_postgres.py COMMAND...

runs a command with such a server's URL in NEURALBANDIT_TEST_POSTGRES, unless that is set already.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

URL_VARIABLE = "NEURALBANDIT_TEST_POSTGRES"
USER = "nobody" if os.geteuid() == 0 else None  # neither program runs as root

# Hosts and administrators really set each of these.
AWKWARD_SETTINGS = {
    "extra_float_digits": 0,
    "bytea_output": "escape",
    "default_transaction_isolation": "serializable",
    "synchronous_commit": "off",
    "standard_conforming_strings": "off",
    "array_nulls": "off",
    "datestyle": "German",
    "timezone": "Asia/Kathmandu",
    "client_min_messages": "error",
    "lock_timeout": 1,
}


def find_programs():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


def find_pooler():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class ScratchPostgres:
    """Runs inside a `with` block, at `url`. `settings` are those of postgresql.conf."""

    def __init__(self, password=None, **settings):
        self.password, self._settings = password or secrets.token_hex(12), settings
        self._programs = find_programs()
        if self._programs is None:
            raise FileNotFoundError("PostgreSQL's server programs are not installed")

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="neuralbandit-postgres-"))
        self._data = self._folder / "data"
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if (self._data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "--log=log")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash: the next start has to recover."""
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def restart_as_standby(self):
        self.stop()
        (self._data / "standby.signal").touch()
        self.start()

    def _create(self):
        (self._folder / "password").write_text(self.password)
        if USER:
            shutil.chown(self._folder, USER)
            shutil.chown(self._folder / "password", USER)
        login = "--username=postgres", "--pwfile=password", "--auth=scram-sha-256"
        self._run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        port = free_port()
        address = {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": ""}
        with (self._data / "postgresql.conf").open("a") as file:
            file.writelines(f"{k} = '{v}'\n" for k, v in (self._settings | address).items())
        self.url = f"postgresql://postgres:{self.password}@127.0.0.1:{port}/postgres"

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._programs / program, f"--pgdata={self._data}", *arguments],
            cwd=self._folder,
            user=USER,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = "".join(file.read_text()[-2000:] for file in self._folder.glob("log"))
            raise RuntimeError(f"{program} failed: {done.stderr}{log}")


def execute(url, *statements):
    """As another program would. Returns the rows of the last."""
    import psycopg

    with psycopg.connect(url, autocommit=True, client_encoding="utf8") as link:
        for statement in statements:
            cursor = link.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def fresh_database(server_url, *, is_awkward=False):
    """The URL of an empty database on a server, which is dropped afterwards."""
    name = f"scratch_{secrets.token_hex(6)}"
    url = urlsplit(server_url)._replace(path=f"/{name}").geturl()
    options = "ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0" * is_awkward
    execute(server_url, f"CREATE DATABASE {name} {options}")
    try:
        if is_awkward:
            settings = (
                f"ALTER DATABASE {name} SET {k} = '{v}'" for k, v in AWKWARD_SETTINGS.items()
            )
            execute(url, "CREATE PUBLICATION everything FOR ALL TABLES", *settings)
        yield url
    finally:
        execute(server_url, f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def pooler(server_url):
    """PgBouncer in transaction mode. Gives what turns a database's URL into that of its pool."""
    server, port = urlsplit(server_url), free_port()
    with tempfile.TemporaryDirectory(prefix="neuralbandit-pgbouncer-") as folder:
        Path(folder, "users").write_text(f'"{server.username}" "{server.password or ""}"\n')
        Path(folder, "ini").write_text(
            f"[databases]\n* = host={server.hostname} port={server.port or 5432}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )
        if USER:
            shutil.chown(folder, USER)
        address = f"{server.netloc.rpartition('@')[0]}@127.0.0.1:{port}"
        with subprocess.Popen([find_pooler(), "--quiet", "ini"], cwd=folder, user=USER) as process:
            try:
                _wait_for(port, process)
                yield lambda url: urlsplit(url)._replace(netloc=address).geturl()
            finally:
                process.kill()


def _wait_for(port, process):
    while process.poll() is None:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.01)
    raise RuntimeError("PgBouncer did not start")


def main(command):
    if URL_VARIABLE in os.environ:
        return subprocess.call(command)
    if find_programs() is None:
        print("PostgreSQL is not installed, so the tests that need it are skipped.", flush=True)
        return subprocess.call(command)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped
    with ScratchPostgres(fsync="off", max_connections=200) as server:
        return subprocess.call(command, env={**os.environ, URL_VARIABLE: server.url})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
