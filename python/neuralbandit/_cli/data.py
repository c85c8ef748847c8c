"""The options that say which stream to play, shared by the commands."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from neuralbandit import datasets
from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_ROUNDS
from neuralbandit._cli import tables
from neuralbandit._simulation.streams import Stream
from neuralbandit.drift import Rotate

FRONT_PAGE = "front-page"

_GENERATED = {"synthetic": datasets.synthetic, "clicks": datasets.clicks}
_COVERTYPE_FEATURES = {"covertype": "binned", "covertype-raw": "raw"}
_BUILT_IN = (*_GENERATED, FRONT_PAGE, *_COVERTYPE_FEATURES)
_SYNTHETIC_ROUNDS = 500_000
_FRONT_PAGE_ROUNDS = 50_000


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


def stream_maker(arguments: argparse.Namespace) -> Callable[..., Stream]:
    """Loads the data once, and returns a `make_stream(seed=...)`."""
    name, rounds, drift = arguments.data.lower(), arguments.rounds, None
    if rounds is not None:
        checks.integer("--rounds", rounds, 1, MAX_ROUNDS)
    if arguments.rotate is not None:
        drift = Rotate(checks.integer("--rotate", arguments.rotate, 1, MAX_ROUNDS))
    if name not in _BUILT_IN or arguments.label is not None:
        X, y = _read(arguments.data, arguments.label, tables.options(arguments))
    elif arguments.in_order or tables.options(arguments):
        raise ValueError(f"{name} is built in, so the options for reading a file do not apply")
    elif name in _GENERATED:
        return partial(_generated, _GENERATED[name], rounds or _SYNTHETIC_ROUNDS, drift)
    elif name == FRONT_PAGE:
        if drift is not None:
            raise ValueError(f"{FRONT_PAGE} changes by itself, so it takes no --rotate")
        return partial(datasets.front_page, rounds=rounds or _FRONT_PAGE_ROUNDS)
    else:
        X, y = datasets.covertype(_COVERTYPE_FEATURES[name])
    shuffle = not arguments.in_order
    return partial(Stream.from_labels, X, y, rounds=rounds, shuffle=shuffle, drift=drift)


def _generated(problem: Callable[..., Any], rounds: int, drift: Rotate | None, seed: int) -> Stream:
    X, means = problem(seed=seed)
    return Stream.from_means(X, means, rounds=rounds, drift=drift, seed=seed)


def _read(name: str, label: str | None, options: dict[str, Any]) -> tuple[Any, Any]:
    if not Path(name).expanduser().exists():
        if name.lower() in _BUILT_IN:
            raise ValueError(f"{name} is built in, so it takes no --label")
        raise ValueError(f"DATA must be a file or one of {', '.join(_BUILT_IN)}, but is {name!r}")
    if label is None:
        raise ValueError(
            f"say which column of {name} holds the right answer: --label NAME, or a position "
            "(--label 0 is the first, --label -1 the last)"
        )
    return datasets.read_table(name, label=label, **options)
