"""The options that say which stream to play, shared by the commands."""

import argparse
import functools
from collections.abc import Callable

from neuralbandit import _checks, datasets
from neuralbandit._limits import MAX_ROUNDS
from neuralbandit._simulation.streams import Stream
from neuralbandit.drift import Rotate

MakeStream = Callable[..., Stream]  # takes seed=, and optionally rounds= and drift=

_SYNTHETIC_ROUNDS = 500_000


def _synthetic(*, seed: int, rounds: int | None, drift: Rotate | None) -> Stream:
    X, means = datasets.synthetic(seed=seed)
    return Stream.from_means(X, means, rounds=rounds or _SYNTHETIC_ROUNDS, drift=drift, seed=seed)


def _covertype(features: str) -> MakeStream:
    return functools.partial(Stream.from_labels, *datasets.covertype(features))


_BUILT_IN: dict[str, Callable[[], MakeStream]] = {
    "synthetic": lambda: _synthetic,
    "covertype": lambda: _covertype("binned"),
    "covertype-raw": lambda: _covertype("raw"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="?",
        default="synthetic",
        metavar="DATA",
        help=f"one of {', '.join(_BUILT_IN)} (default: synthetic, which needs no download)",
    )
    parser.add_argument(
        "--rounds",
        type=int,
        metavar="N",
        help=f"default: one pass over a table, or {_SYNTHETIC_ROUNDS:,} of a generated problem",
    )
    parser.add_argument(
        "--rotate", type=int, metavar="N", help="drift: rotate the arms after every N rounds"
    )


def stream_maker(arguments: argparse.Namespace) -> MakeStream:
    """Loads the data once, and returns a `make_stream(seed=...)`."""
    if arguments.rounds is not None:
        _checks.integer("--rounds", arguments.rounds, 1, MAX_ROUNDS)
    drift = None
    if arguments.rotate is not None:
        drift = Rotate(_checks.integer("--rotate", arguments.rotate, 1, MAX_ROUNDS))
    make_stream = _BUILT_IN[_checks.one_of("the data set", arguments.data.lower(), _BUILT_IN)]()
    return functools.partial(make_stream, rounds=arguments.rounds, drift=drift)
