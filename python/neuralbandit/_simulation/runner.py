"""Hands a stream to the core's round loop, block by block."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._base.limits import MAX_ROUNDS, require_memory
from neuralbandit._core import core
from neuralbandit._policies.base import Policy
from neuralbandit._simulation.blocks import Block, check_block
from neuralbandit._simulation.progress import progress_bar
from neuralbandit._simulation.recorder import Recorder, window_ends
from neuralbandit._simulation.results import Result, Trace
from neuralbandit._simulation.streams import Stream

_TRACE_BYTES_PER_SLOT = 48  # three values, held twice while the blocks are joined
_MAX_SAMPLED_PROBABILITIES = 2000  # a committee with more keeps no history of them


def run(
    policy: Policy, stream: Stream, *, trace: bool = False, progress: bool | None = None
) -> Result:
    """Plays every round of the stream. The policy learns as it goes, and stays trained.

    `trace=True` keeps each round's arm, probability and reward. `progress=None` shows a bar on a
    terminal.
    """
    trace = checks.flag("trace", trace)
    expected = check_match(policy, stream)
    recorder = Recorder(expected)
    sampler = _CommitteeSampler(policy, expected)
    loop = core.RoundLoop()
    traces: list[tuple[NDArray[Any], ...]] = []
    started = time.perf_counter()

    with progress_bar(progress, expected, "rounds") as advance:
        for given in stream.blocks():
            block = check_block(given, policy.n_arms)
            if (size := len(block.rewards)) == 0:
                continue
            records: tuple[NDArray[Any], ...] = (np.empty(size), np.empty(size))
            if trace:
                traces.append(_blank_trace(block, traces, expected))
                records += traces[-1]
            played = 0
            while played < size:
                end = min(size, sampler.next_stop - recorder.rounds)
                reached = loop.play(policy._engine, block, played, end, records)
                sampler.sample_if_due(recorder.rounds + reached)
                advance(reached - played)
                played = reached
            recorder.add(records[0], records[1])
        while not loop.finish(policy._engine):
            pass  # it returns now and then, so that Ctrl-C is noticed

    seconds = time.perf_counter() - started
    if recorder.rounds == 0:
        raise ValueError("the stream has no rounds")
    curve, marks, reward_at_marks = recorder.finish(sampler.samples)
    kept = Trace(*map(np.concatenate, zip(*traces, strict=True))) if trace else None
    return Result(recorder.rounds, *loop.totals(), seconds, curve, kept, marks, reward_at_marks)


def _blank_trace(
    block: Block, earlier: list[tuple[NDArray[Any], ...]], expected: int | None
) -> tuple[NDArray[Any], ...]:
    shape = (len(block.rewards),) if block.attention is None else block.attention.shape
    n_slots = shape[1] if len(shape) > 1 else 1
    if earlier and earlier[0][0].shape[1:] != shape[1:]:
        raise ValueError("with trace=True, the attention of every block must have as many slots")
    require_memory("the trace", _TRACE_BYTES_PER_SLOT * n_slots * (expected or shape[0]))
    return np.empty(shape, np.int64), np.empty(shape), np.empty(shape)


def check_match(policy: Policy, stream: Stream) -> int | None:
    """Returns the stream's length, if it states one."""
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a Policy, but got {checks.describe(policy)}")
    if not hasattr(policy, "_engine"):
        raise TypeError(f"{type(policy).__name__}.__init__ must call super().__init__")
    if not hasattr(stream, "blocks"):
        raise TypeError(f"stream must be a Stream, but got {checks.describe(stream)}")
    for size in ("features", "arms"):
        needed = getattr(policy, f"n_{size}")
        if (given := getattr(stream, f"n_{size}", needed)) != needed:
            raise ValueError(f"the stream has {given} {size}, but this policy has {needed}")
    rounds = getattr(stream, "rounds", None)
    return None if rounds is None else checks.integer("the stream's rounds", rounds, 1, MAX_ROUNDS)


class _CommitteeSampler:
    """Notes a committee's model probabilities at the end of each window."""

    def __init__(self, policy: Any, rounds: int | None) -> None:
        self.samples: list[NDArray[np.float64]] = []
        self._policy = policy
        stops: list[int] = []
        chances = getattr(policy, "model_probabilities", None)
        if rounds and chances is not None and np.size(chances) <= _MAX_SAMPLED_PROBABILITIES:
            stops = window_ends(rounds).tolist()
        self._stops = iter(stops)
        self.next_stop = next(self._stops, 2 * MAX_ROUNDS)

    def sample_if_due(self, rounds: int) -> None:
        if rounds == self.next_stop:
            self.samples.append(np.array(self._policy.model_probabilities))
            self.next_stop = next(self._stops, 2 * MAX_ROUNDS)
