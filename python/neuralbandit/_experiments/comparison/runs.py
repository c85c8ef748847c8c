"""One policy on one seed: what a worker does, and what it sends back."""

import hashlib
import itertools
import traceback
import weakref
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neuralbandit._base.contexts import SparseRows
from neuralbandit._base.version import __version__
from neuralbandit._core import simd
from neuralbandit._experiments.comparison.fingerprint import fingerprint
from neuralbandit._policies.base import Policy
from neuralbandit._policies.native import NativePolicy
from neuralbandit._simulation.blocks import check_block
from neuralbandit._simulation.results import Result
from neuralbandit._simulation.runner import check_match, run
from neuralbandit._simulation.streams import Stream, TableStream

MakePolicy = Callable[..., Policy]
MakeStream = Callable[..., Stream]

_MAX_DRIFT_MARKS = 100  # more would paint a plot grey

_played: weakref.WeakValueDictionary[int, Policy] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Run:
    """A result, with what plots need to know of its policy and stream."""

    result: Result
    drift_rounds: tuple[int, ...]
    model_names: tuple[str, ...]


class Outcome(NamedTuple):
    name: str
    seed: int
    run: Run | None = None
    """None if it failed, or is in the folder already."""
    key: str = ""
    stream_digest: str = ""
    error: str = ""
    traceback: str = ""


@dataclass(frozen=True, eq=False)
class Plan:
    """What all runs share, the data included."""

    policies: Mapping[str, MakePolicy]
    make_stream: MakeStream


def play(plan: Plan, name: str, seed: int, kept: Collection[str] | None) -> Outcome:
    """Plays one run, unless its key is among those `kept`. None: nothing is being kept."""
    try:
        stream = plan.make_stream(seed=seed)
        if not all(hasattr(stream, each) for each in ("n_features", "n_arms", "blocks")):
            raise TypeError(
                "make_stream must return a Stream with n_features and n_arms, "
                f"but returned {type(stream).__name__}"
            )
        policy = plan.policies[name](stream.n_features, stream.n_arms, seed=seed)
        check_match(policy, stream)
        if id(policy) in _played:
            raise ValueError("its maker must build a new policy each time, but returned a used one")
        _played[id(policy)] = policy

        key = digest = ""
        if isinstance(stream, TableStream):
            digest = stream._digest()
        if kept is not None:
            digest = digest or _digest_by_playing(stream)
            key = _key(policy, digest)
            if key in kept:
                return Outcome(name, seed, None, key, digest)
        result = run(policy, stream, progress=False)
        finished = Run(result, _drift_marks(stream), _model_names(policy))
        return Outcome(name, seed, finished, key, digest)
    except Exception as error:
        return failure(name, seed, error)


def failure(name: str, seed: int, error: Exception, hint: str = "") -> Outcome:
    """As text, since not every exception survives pickling."""
    summary = f"{type(error).__name__}: {error}{hint}"
    return Outcome(name, seed, error=summary, traceback="".join(traceback.format_exception(error)))


def _key(policy: Policy, stream_digest: str) -> str:
    kind = f"{type(policy).__module__}.{type(policy).__qualname__}"
    parts = (kind, _policy_digest(policy), stream_digest, __version__, simd())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _policy_digest(policy: Policy) -> str:
    """Covers the state too: a policy may start trained, or keep an option out of its config."""
    if isinstance(policy, NativePolicy):
        checksum = policy._saved_parts()[-1]
        return checksum.hex()
    attributes = {name: value for name, value in vars(policy).items() if name != "_engine"}
    parts = [type(policy), policy.config, *itertools.chain(*sorted(attributes.items()))]
    return repr([fingerprint(part, type(policy).__module__, set()) for part in parts])


def _digest_by_playing(stream: Stream) -> str:
    digest = hashlib.sha256(repr(_drift_marks(stream)).encode())
    for block in stream.blocks():
        fields = vars(check_block(block, stream.n_arms)).values()
        parts = [field if isinstance(field, SparseRows) else [field] for field in fields]
        for part in itertools.chain.from_iterable(parts):
            array = np.ascontiguousarray(() if part is None else part)
            digest.update(repr((array.dtype.str, array.shape)).encode())
            digest.update(array.tobytes())
    return digest.hexdigest()


def _drift_marks(stream: Stream) -> tuple[int, ...]:
    rounds = getattr(stream, "drift_rounds", ())
    return tuple(map(int, rounds)) if len(rounds) <= _MAX_DRIFT_MARKS else ()


def _model_names(policy: Policy) -> tuple[str, ...]:
    config = policy.config
    models: Any = config.get("models", config.get("experts"))
    if not isinstance(policy, NativePolicy) or not isinstance(models, list):
        return ()
    names = [
        f"hidden {each['hidden']}, rate {each['learning_rate']:g}{', bias' if each['bias'] else ''}"
        for each in models
    ]
    if len(set(names)) < len(names):  # as when they differ only in their seeds
        names = [f"model {number}: {name}" for number, name in enumerate(names)]
    return tuple(names)
