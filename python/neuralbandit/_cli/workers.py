"""The options that say where the runs of a comparison are played, shared by the commands."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from neuralbandit._base import checks
from neuralbandit._base.errors import require_extra
from neuralbandit._base.limits import MAX_JOBS, MAX_SEEDS

_CONNECT_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser, default_seeds: str) -> None:
    add = parser.add_argument
    add("--seeds", type=int, metavar="N", help=f"runs of each policy (default: {default_seeds})")
    add("--jobs", type=int, default=-1, metavar="N", help="workers (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="play on this Dask cluster, not on this machine")


def checked_seeds(arguments: argparse.Namespace, default: int) -> int:
    seeds = default if arguments.seeds is None else arguments.seeds
    return checks.integer("--seeds", seeds, 1, MAX_SEEDS)


@contextmanager
def started(arguments: argparse.Namespace) -> Iterator[int]:
    """Yields the `n_jobs` for `compare`."""
    jobs = -1 if arguments.jobs == -1 else checks.integer("--jobs", arguments.jobs, 1, MAX_JOBS)
    if arguments.scheduler is None:
        yield jobs
        return
    import joblib

    dask = require_extra("cluster", "--scheduler", "distributed")
    with dask.Client(arguments.scheduler, timeout=_CONNECT_SECONDS), joblib.parallel_config("dask"):
        yield jobs
