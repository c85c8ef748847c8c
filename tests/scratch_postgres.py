"""A throwaway PostgreSQL server on loopback, for tests and benchmarks.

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
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

URL_VARIABLE = "NEURALBANDIT_TEST_POSTGRES"


def find_programs():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class ScratchPostgres:
    """Runs inside a `with` block, at `url`. `settings` are those of postgresql.conf."""

    def __init__(self, **settings):
        self._settings = settings
        self._programs = find_programs()
        if self._programs is None:
            raise FileNotFoundError("PostgreSQL's server programs are not installed")
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root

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

    def _create(self):
        password = secrets.token_hex(12)
        (self._folder / "password").write_text(password)
        if self._user:
            shutil.chown(self._folder, self._user)
            shutil.chown(self._folder / "password", self._user)
        login = "--username=postgres", "--pwfile=password", "--auth=scram-sha-256"
        self._run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        address = {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": ""}
        with (self._data / "postgresql.conf").open("a") as file:
            file.writelines(f"{k} = '{v}'\n" for k, v in (self._settings | address).items())
        self.url = f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._programs / program, f"--pgdata={self._data}", *arguments],
            cwd=self._folder,
            user=self._user,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = "".join(file.read_text()[-2000:] for file in self._folder.glob("log"))
            raise RuntimeError(f"{program} failed: {done.stderr}{log}")


@contextmanager
def fresh_database(server_url):
    """The URL of an empty database on a server, which is dropped afterwards."""
    import psycopg

    def execute(statement):
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(statement)

    name = f"scratch_{secrets.token_hex(6)}"
    execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        execute(f"DROP DATABASE {name} WITH (FORCE)")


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
