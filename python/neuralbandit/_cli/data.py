"""The options that say which stream to play, shared by the commands."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neuralbandit import datasets
from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_ROUNDS
from neuralbandit._cli import tables
from neuralbandit._simulation.streams import Stream
from neuralbandit.drift import Rotate

MakeStream = Callable[..., Stream]  # takes seed=, and optionally rounds= and drift=

FRONT_PAGE = "front-page"

_SYNTHETIC_ROUNDS = 500_000
_FRONT_PAGE_ROUNDS = 50_000


def _generated(
    problem: Callable[..., Any], *, seed: int, rounds: int | None, drift: Rotate | None
) -> Stream:
    X, means = problem(seed=seed)
    return Stream.from_means(X, means, rounds=rounds or _SYNTHETIC_ROUNDS, drift=drift, seed=seed)


def _front_page(*, seed: int, rounds: int | None, drift: Rotate | None) -> Stream:
    if drift is not None:
        raise ValueError(f"{FRONT_PAGE} changes by itself, so it takes no --rotate")
    return datasets.front_page(rounds=rounds or _FRONT_PAGE_ROUNDS, seed=seed)


def _covertype(features: str) -> MakeStream:
    return functools.partial(Stream.from_labels, *datasets.covertype(features))


_BUILT_IN: dict[str, Callable[[], MakeStream]] = {
    "synthetic": lambda: functools.partial(_generated, datasets.synthetic),
    "clicks": lambda: functools.partial(_generated, datasets.clicks),
    FRONT_PAGE: lambda: _front_page,
    "covertype": lambda: _covertype("binned"),
    "covertype-raw": lambda: _covertype("raw"),
}


def _load(arguments: argparse.Namespace) -> MakeStream:
    name, options = arguments.data, tables.options(arguments)
    is_built_in = name.lower() in _BUILT_IN
    if is_built_in and arguments.label is None:
        if arguments.in_order or options:
            raise ValueError(f"{name} is built in, so the options for reading a file do not apply")
        return _BUILT_IN[name.lower()]()
    if not Path(name).expanduser().exists():
        if is_built_in:
            raise ValueError(f"{name} is built in, so it takes no --label")
        raise ValueError(f"DATA must be a file or one of {', '.join(_BUILT_IN)}, but is {name!r}")
    if arguments.label is None:
        raise ValueError(
            f"say which column of {name} holds the right answer: --label NAME, or a position "
            "(--label 0 is the first, --label -1 the last)"
        )
    table = datasets.read_table(name, label=arguments.label, **options)
    return functools.partial(Stream.from_labels, *table, shuffle=not arguments.in_order)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="?",
        default="synthetic",
        metavar="DATA",
        help=f"a CSV, TSV or Parquet file, or one of {', '.join(_BUILT_IN)} "
        "(default: synthetic, which needs no download)",
    )
    parser.add_argument(
        "--label",
        metavar="COLUMN",
        help="the file's column of right answers: a name, or a position from 0 (-1 is the last)",
    )
    parser.add_argument(
        "--rounds",
        type=int,
        metavar="N",
        help=f"default: one pass over a table, {_FRONT_PAGE_ROUNDS:,} of {FRONT_PAGE}, "
        f"or {_SYNTHETIC_ROUNDS:,} of another generated problem",
    )
    parser.add_argument(
        "--rotate", type=int, metavar="N", help="drift: rotate the arms after every N rounds"
    )
    parser.add_argument(
        "--in-order", action="store_true", help="play a file's rows as they stand, unshuffled"
    )
    tables.add_arguments(parser)


def has_candidates(arguments: argparse.Namespace) -> bool:
    return bool(arguments.data.lower() == FRONT_PAGE and arguments.label is None)


def stream_maker(arguments: argparse.Namespace) -> MakeStream:
    """Loads the data once, and returns a `make_stream(seed=...)`."""
    if arguments.rounds is not None:
        checks.integer("--rounds", arguments.rounds, 1, MAX_ROUNDS)
    drift = None
    if arguments.rotate is not None:
        drift = Rotate(checks.integer("--rotate", arguments.rotate, 1, MAX_ROUNDS))
    return functools.partial(_load(arguments), rounds=arguments.rounds, drift=drift)
