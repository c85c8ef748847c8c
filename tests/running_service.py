"""`neuralbandit serve` in a process of its own, on a free port of loopback."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return result


class Service:
    """Runs inside a `with` block, in `folder`. `program` may be another that runs uvicorn."""

    def __init__(self, folder, *flags, program=("-m", "neuralbandit", "serve"), **environment):
        self._folder, self._log = folder, Path(folder) / "service.log"
        self._command = [sys.executable, *program, "--port", "0", *map(str, flags)]
        self._workers = int(flags[flags.index("--workers") + 1]) if "--workers" in flags else 1
        self._environment = {**os.environ, "TMPDIR": str(folder), **environment}

    def __enter__(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                env=self._environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self.port = int(until(self._address)[1])
            until(self._answers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        """With kill -9, of its workers too."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=60))

    def ask(self, method, path, body=None, headers=()):
        """The status and the answer. `self.headers` are that answer's."""
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        with self.connect() as connection:
            connection.request(method, path, content, dict(headers))
            response = connection.getresponse()
            text, self.headers = response.read().decode(), response.headers
        is_json = text and self.headers["Content-Type"] == "application/json"
        return response.status, json.loads(text) if is_json else text

    def post(self, path, **body):
        status, answer = self.ask("POST", path, body)
        assert status == 200, answer
        return answer

    def _address(self):
        assert self.process.poll() is None, self.log
        is_ready = self.log.count("startup complete") >= self._workers
        return is_ready and re.search(r"http://127\.0\.0\.1:(\d+)", self.log)

    def _answers(self):
        with suppress(ConnectionError):
            return self.ask("GET", "/health")
