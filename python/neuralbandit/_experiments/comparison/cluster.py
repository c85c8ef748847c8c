"""Plays runs on the Dask cluster behind joblib's backend.

That backend is not used itself: it waits for ever when a task fails outside the task's function.
"""

import functools
import pickle
from collections.abc import Collection, Generator, Iterable
from concurrent.futures import BrokenExecutor, CancelledError
from typing import Any

from neuralbandit._experiments.comparison.runs import Outcome, Plan, failure, play

Call = tuple[str, int, Collection[str] | None]  # the arguments of `play`, after the plan


class _Parcel:
    """A plan that travels as bytes, so that a worker that cannot open it fails inside a task."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._pickled,)

    @functools.cached_property
    def plan(self) -> Any:
        return pickle.loads(self._pickled)


def _play(parcel: _Parcel, call: Call) -> Outcome:
    return play(parcel.plan, *call)


def play_on_dask(backend: Any, plan: Plan, calls: Iterable[Call]) -> Generator[Outcome, None, None]:
    import cloudpickle
    from distributed import KilledWorker, as_completed

    backend.effective_n_jobs(-1)  # waits for a first worker
    client = backend.client
    submit = functools.partial(client.submit, pure=False, **backend.submit_kwargs)
    parcel = submit(_Parcel, client.scatter(cloudpickle.dumps(plan), hash=False))
    waiting = {submit(_play, parcel, call): call for call in calls}
    try:
        with backend.retrieval_context():
            for future in as_completed(waiting, loop=client.loop):
                name, seed, _ = waiting.pop(future)
                try:
                    outcome = future.result()
                except (CancelledError, KilledWorker) as error:
                    raise BrokenExecutor from error
                except Exception as error:
                    hint = "; every worker must be able to import what the stream and policies use"
                    outcome = failure(name, seed, error, hint)
                yield outcome
    finally:
        client.cancel(list(waiting))
