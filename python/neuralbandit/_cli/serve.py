"""Serve an agent over HTTP."""

import argparse
import re

from neuralbandit._base import checks
from neuralbandit._cli import agents
from neuralbandit._serving.http import server

DEFAULT_STORAGE = "sqlite:///neuralbandit.db"
MAX_WORKERS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    stores = f"{agents.STORAGE_HELP} (default: {DEFAULT_STORAGE})"
    add("--storage", default=DEFAULT_STORAGE, metavar="URL", help=stores)
    agents.add_name(parser)
    add("--host", default="127.0.0.1", help="default: 127.0.0.1; any but loopback needs a token")
    add("--port", type=int, default=8000, metavar="P", help="default: 8000; 0 takes a free one")
    add("--workers", type=int, default=1, metavar="N", help="processes (default: 1)")
    add("--token-file", metavar="FILE", help=f"or set {server.TOKEN_VARIABLE} to the token")
    add("--root-path", default="", metavar="/PREFIX", help="under which a proxy serves the routes")
    agents.add_settings(parser)


def execute(arguments: argparse.Namespace) -> None:
    port = checks.integer("--port", arguments.port, 0, 65535)
    workers = checks.integer("--workers", arguments.workers, 1, MAX_WORKERS)
    token = server.find_token(arguments.token_file, arguments.host)
    if not re.fullmatch(r"(/[\w.~-]+)*", root_path := arguments.root_path.rstrip("/")):
        raise ValueError("--root-path must be a plain path, such as /bandit")
    server.serve(agents.options(arguments), arguments.host, port, workers, token, root_path)
