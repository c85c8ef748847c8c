"""Serve an agent over HTTP."""

import argparse
import re

from neuralbandit._base import checks
from neuralbandit._serving.http import server

DEFAULT_STORAGE = "sqlite:///neuralbandit.db"
MAX_WORKERS = 256

_SETTINGS = (
    "name",
    "reward_window",
    "default_reward",
    "reward_range",
    "holdout",
    "keep",
    "sync",
    "sticky",
    "timeout",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--storage",
        default=DEFAULT_STORAGE,
        metavar="URL",
        help=f"sqlite:///FILE or postgresql://HOST/DATABASE (default: {DEFAULT_STORAGE})",
    )
    add("--name", help="which of the store's agents (default: default)")
    add("--host", default="127.0.0.1", help="default: 127.0.0.1; any but loopback needs a token")
    add("--port", type=int, default=8000, metavar="P", help="default: 8000; 0 takes a free one")
    add("--workers", type=int, default=1, metavar="N", help="processes (default: 1)")
    add("--token-file", metavar="FILE", help=f"or set {server.TOKEN_VARIABLE} to the token")
    add("--root-path", default="", metavar="/PREFIX", help="under which a proxy serves the routes")

    add = parser.add_argument_group("the agent", "What is left out stays as stored.").add_argument
    add("--arms", metavar="A,B", help="the arms on offer (default: the latest list)")
    add("--reward-window", type=float, metavar="SECONDS", help="default: 600")
    add("--default-reward", type=default_reward, metavar="VALUE", help="if none comes, or skip")
    add("--reward-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default: any")
    add("--holdout", type=float, metavar="SHARE", help="of visitors, such as 0.05 (default: 0)")
    add("--keep", type=float, metavar="SECONDS", help="of history (default: all)")
    add("--sticky", type=float, metavar="SECONDS", help="for which a visitor keeps their choice")
    add("--timeout", type=float, metavar="SECONDS", help="to wait for the store (default: 5)")
    add(
        "--sync",
        action=argparse.BooleanOptionalAction,
        help="wait for the disk on every call (default)",
    )


def execute(arguments: argparse.Namespace) -> None:
    port = checks.integer("--port", arguments.port, 0, 65535)
    workers = checks.integer("--workers", arguments.workers, 1, MAX_WORKERS)
    token = server.find_token(arguments.token_file, arguments.host)
    if not re.fullmatch(r"(/[\w.~-]+)*", root_path := arguments.root_path.rstrip("/")):
        raise ValueError("--root-path must be a plain path, such as /bandit")
    options = {key: value for key in _SETTINGS if (value := getattr(arguments, key)) is not None}
    arms = [name.strip() for name in (arguments.arms or "").split(",") if name.strip()]
    options |= {"arms": arms or None, "storage": arguments.storage}
    server.serve(options, arguments.host, port, workers, token, root_path)


def default_reward(text: str) -> float | str:
    return text if text == "skip" else float(text)
