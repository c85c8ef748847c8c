"""Shares out policies × seeds through joblib, and gathers the runs as they finish."""

import math
import sys
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing

import numpy as np

from neuralbandit._base import checks
from neuralbandit._base.exports import exported
from neuralbandit._base.files import PathLike
from neuralbandit._base.limits import MAX_JOBS, MAX_SEED, MAX_SEEDS
from neuralbandit._experiments.comparison.cluster import Call, play_on_dask
from neuralbandit._experiments.comparison.comparison import Comparison
from neuralbandit._experiments.comparison.runs import (
    MakePolicy,
    MakeStream,
    Outcome,
    Plan,
    Run,
    play,
)
from neuralbandit._experiments.comparison.storage import RunFolder
from neuralbandit._simulation.progress import progress_bar, wants_progress

Task = tuple[str, int]  # a policy's name and a seed


@exported
class CompareError(RuntimeError):
    """Some runs failed. `finished` holds the others."""

    finished: Comparison


class _WorkerTraceback(Exception):
    """Shows where a run failed, which may be in another process."""


def compare(
    policies: Mapping[str, MakePolicy],
    make_stream: MakeStream,
    *,
    seeds: int | Iterable[int] = 20,
    n_jobs: int = -1,
    folder: PathLike | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Plays each policy on each seed's stream, in parallel.

    `policies` maps names to `make_policy(n_features, n_arms, seed=...)`, such as a policy's class,
    and `make_stream(seed=...)` builds a stream. `seeds` is a count, from 0, or a list of seeds.
    `n_jobs` is joblib's, and its active backend is used. With a `folder`, each run is kept as it
    finishes and is not played again. If runs fail, the rest go on, and `CompareError` is raised.
    """
    plan = _checked_plan(policies, make_stream)
    seeds = _checked_seeds(seeds)
    if checks.integer("n_jobs", n_jobs, -MAX_JOBS, MAX_JOBS) == 0:
        raise ValueError("n_jobs must be a number of workers, or -1 for all cores, but is 0")
    progress = wants_progress(progress)
    kept = None if folder is None else RunFolder(folder)

    # Seed by seed, so that an interrupted comparison has some runs of every policy.
    tasks = [(name, seed) for seed in seeds for name in plan.policies]
    runs: dict[Task, Run] = {}
    failures: dict[Task, Outcome] = {}
    first_of_seed: dict[int, Outcome] = {}

    def finished() -> Comparison:
        by_name = {
            name: {seed: runs[name, seed] for seed in seeds if (name, seed) in runs}
            for name in plan.policies
        }
        return Comparison({name: its_runs for name, its_runs in by_name.items() if its_runs})

    try:
        with (
            progress_bar(progress, len(tasks), "runs") as advance,
            closing(_outcomes(plan, tasks, int(n_jobs), kept)) as outcomes,
        ):
            for outcome in outcomes:
                if outcome.run is not None:
                    _check_same_stream(first_of_seed.setdefault(outcome.seed, outcome), outcome)
                    runs[outcome.name, outcome.seed] = outcome.run
                else:
                    failures[outcome.name, outcome.seed] = outcome
                    if progress:
                        print(f"\n{_describe(outcome)}", file=sys.stderr)
                advance(1)
    except BrokenExecutor as cause:
        name, seed = next(task for task in tasks if task not in runs and task not in failures)
        message = (
            "a worker died, perhaps for lack of memory; "
            f"the first run that it left unfinished is {name!r} with seed {seed}"
        )
        raise _error(message, finished(), len(tasks)) from cause
    if failures:
        first = next(failures[task] for task in tasks if task in failures)
        raise _error(_describe(first), finished(), len(tasks)) from _WorkerTraceback(
            f"\n{first.traceback}"
        )
    return finished()


def _outcomes(
    plan: Plan, tasks: Sequence[Task], n_jobs: int, kept: RunFolder | None
) -> Generator[Outcome, None, None]:
    """In the order in which they finish. Only this process touches the folder."""
    damaged = []
    calls = [(name, seed, None if kept is None else kept.keys_for(seed)) for name, seed in tasks]
    for outcome in _play_all(plan, calls, n_jobs):
        if kept is None or outcome.error:
            yield outcome
        elif outcome.run is not None:
            kept.add(outcome.seed, outcome.key, outcome.run)
            yield outcome
        elif (run := kept.get(outcome.seed, outcome.key)) is not None:
            yield outcome._replace(run=run)
        else:
            damaged.append((outcome.name, outcome.seed))
    if damaged:
        yield from _outcomes(plan, damaged, n_jobs, kept)


def _play_all(plan: Plan, calls: Sequence[Call], n_jobs: int) -> Iterable[Outcome]:
    import joblib

    backend, _ = joblib.parallel.get_active_backend()
    if type(backend).__name__ == "DaskDistributedBackend":
        return play_on_dask(backend, plan, calls)
    parallel = joblib.Parallel(
        min(n_jobs, len(calls)), return_as="generator_unordered", batch_size=1, pre_dispatch="all"
    )
    outcomes: Iterable[Outcome] = parallel(joblib.delayed(play)(plan, *call) for call in calls)
    return outcomes


def _check_same_stream(first: Outcome, other: Outcome) -> None:
    assert first.run is not None and other.run is not None
    # These totals depend on the stream alone, so they tell apart streams that have no digest.
    totals = ("rounds", "oracle_reward", "random_reward")
    if first.stream_digest != other.stream_digest or not all(
        math.isclose(getattr(first.run.result, total), getattr(other.run.result, total))
        for total in totals
    ):
        raise ValueError(
            f"{first.name!r} and {other.name!r} met different streams for seed {first.seed}; "
            "make_stream must pass its seed on to everything that it draws at random"
        )


def _describe(failure: Outcome) -> str:
    return f"{failure.name!r} failed with seed {failure.seed}: {failure.error}"


def _error(message: str, finished: Comparison, n_runs: int) -> CompareError:
    n_finished = sum(map(len, finished.values()))
    error = CompareError(f"{message} ({n_finished} of {n_runs} runs finished)")
    error.finished = finished
    return error


def _checked_plan(policies: object, make_stream: object) -> Plan:
    if not isinstance(policies, Mapping):
        raise TypeError(
            "policies must map names to policy classes, such as {'nb2': nb.NeuralBandit2}, "
            f"but got {checks.describe(policies)}"
        )
    if not policies:
        raise ValueError("policies must hold at least one policy")
    for name, make_policy in policies.items():
        if not isinstance(name, str):
            raise TypeError(f"a policy's name must be text, but got {checks.describe(name)}")
        if not callable(make_policy):
            raise TypeError(
                f"each run needs a new policy, so {name!r} must be a class, or a function of "
                f"(n_features, n_arms, seed=...), but got {checks.describe(make_policy)}"
            )
    if not callable(make_stream):
        raise TypeError(
            "each seed needs its own stream, so make_stream must be a function of (seed=...), "
            f"but got {checks.describe(make_stream)}"
        )
    return Plan(dict(policies), make_stream)


def _checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, (int, np.integer, str)) or not isinstance(seeds, Iterable):
        return list(range(checks.integer("seeds", seeds, 1, MAX_SEEDS)))
    listed = [
        checks.integer("a seed", seed, 0, MAX_SEED)
        for _, seed in zip(range(MAX_SEEDS + 1), seeds, strict=False)
    ]
    if not 1 <= len(listed) <= MAX_SEEDS:
        raise ValueError(f"seeds must hold between 1 and {MAX_SEEDS:,} seeds")
    if len(set(listed)) < len(listed):
        raise ValueError("seeds holds a seed twice, which would make the intervals too narrow")
    return listed
