"""A link to a server on loopback that can be slow, be cut, or go silent."""

import socket
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Proxy:
    """Runs inside a `with` block, at `url`. `latency` is that of a round trip, in seconds."""

    def __init__(self, url, latency=0.0):
        parts, self.latency = urlsplit(url), latency
        self._server = parts.hostname, parts.port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=200)
        address = f"{parts.netloc.rpartition('@')[0]}@127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = parts._replace(netloc=address).geturl()
        self._sockets, self._lock = set(), threading.Lock()
        self._is_cut, self._may_pass = False, threading.Event()
        self._may_pass.set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError), self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
        self.drop_connections()

    def drop_connections(self):
        with self._lock:
            for end in self._sockets:
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def cut(self):
        self._is_cut = True
        self.drop_connections()
        try:
            yield
        finally:
            self._is_cut = False

    @contextmanager
    def silent(self):
        """What is sent meanwhile is lost, along with its connection."""
        self._may_pass.clear()
        try:
            yield
        finally:
            self.drop_connections()
            self._may_pass.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(self._server) as server:
            with self._lock:
                if self._is_cut:
                    return
                self._sockets |= {client, server}
            answers = threading.Thread(target=self._carry, args=(server, client), daemon=True)
            answers.start()
            self._carry(client, server)
            answers.join()
            with self._lock:
                self._sockets -= {client, server}

    def _carry(self, source, target):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                time.sleep(self.latency / 2)
                self._may_pass.wait()
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
