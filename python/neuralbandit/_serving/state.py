"""All that an agent holds in memory: a policy with its names, and the core's state machine."""

import hashlib
import logging
import secrets
import struct
from functools import partial
from typing import Any, NamedTuple

from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._policies.base import Policy
from neuralbandit._serving import settings
from neuralbandit._serving.results import Budget, Change, Choice, Stats, Tally

logger = logging.getLogger("neuralbandit")


class Identity(NamedTuple):
    """What never changes."""

    seed: int
    key: str  # signs ids
    n_first_arms: int


class Status(NamedTuple):
    number: int  # of the latest event
    time: float
    updates: int
    oldest_held: int  # the oldest decision that is open or unreleased, or else the next event
    unrestored: int  # the first held decision of a checkpoint that still needs its row, or 0
    has_open: bool
    awaits_flush: bool
    arms_edition: int
    n_changes: int
    refusal: str  # why the policy first would not learn


class State:
    def __init__(self, named: NamedPolicy, identity: Identity) -> None:
        self.named, self.identity = named, identity
        self.engine = core.AgentEngine(named.engine)
        self._key = struct.unpack("<2Q", bytes.fromhex(identity.key))

    def record_to(self, history: core.History | None, *, has_claims: bool = False) -> None:
        """From now on its events go to a history or, without one, to its outbox."""
        self.engine.record_to(history, self._key, has_claims)

    def new_session(self, *, is_worker: bool = False) -> core.Session:
        is_old_id = partial(_is_id_of_version_1, bytes.fromhex(self.identity.key))
        session = core.Session(self._key, secrets.randbits(48), is_worker, Choice, is_old_id)
        session.attach(self.engine)
        return session

    def adopt(self, named: NamedPolicy) -> None:
        """Takes a copy of the policy that has been trained since."""
        self.engine.replace_policy(named.engine)
        self.named = named

    def status(self) -> Status:
        return Status(**self.engine.status())

    def settings(self) -> dict[str, float]:
        return {**settings.DEFAULTS, **self.engine.settings()}

    def stats(self, now: float | None = None) -> Stats:
        stats = self.engine.stats(now)
        stats["budgets"] = {name: _budget(**one) for name, one in stats["budgets"].items()}
        stats["arms"] = {name: Tally(**tally) for name, tally in stats["arms"].items()}
        stats["changes"] = [Change(*change) for change in stats["changes"]]
        return Stats(**stats)

    def config(self) -> dict[str, Any]:
        return {
            **settings.as_arguments(self.settings()),
            "seed": self.identity.seed,
            "n_features": self.named.policy.n_features,
            "policy": policy_options(self.named.policy),
        }


def policy_options(policy: Policy) -> dict[str, Any]:
    """What tells this policy from another of its size, as plain data."""
    sizes = ("n_features", "n_arms", "seed")
    options = {name: value for name, value in policy.config.items() if name not in sizes}
    return {"kind": type(policy).__name__, **options}


def _budget(limit: float, every: float, spent: float, **rest: Any) -> Budget:
    terms = (limit, every, None) if every else (None, None, limit)
    # Rounded, or three costs of 0.1 would seem to exceed 0.3.
    return Budget(float(f"{spent:.12g}"), rest.pop("price"), *terms, **rest)


def _is_id_of_version_1(key: bytes, text: str) -> bool:
    return text[24:] == hashlib.blake2s(text[:24].encode(), key=key, digest_size=8).hexdigest()
