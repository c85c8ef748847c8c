"""All that an agent holds in memory. Serving and recovery change it through the same methods."""

from __future__ import annotations

import logging
import math
import os
from collections import deque
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._agent.arms import Name, Roster
from neuralbandit._agent.backlog import Backlog, Record
from neuralbandit._agent.history import Row, row_of
from neuralbandit._agent.ids import Ids, new_key
from neuralbandit._agent.results import Stats, Tally
from neuralbandit._agent.settings import Settings
from neuralbandit._encoding import Encoder, load_context
from neuralbandit._policies.base import Policy

logger = logging.getLogger("neuralbandit")


@dataclass(slots=True)
class Counts:
    decisions: int = 0
    rewarded: int = 0
    expired: int = 0
    total_reward: float = 0.0
    repeated: int = 0
    late: int = 0
    learnt: int = 0
    dropped: int = 0


@dataclass(slots=True)
class State:
    policy: Policy
    encoder: Encoder
    roster: Roster
    settings: Settings
    seed: int
    declared_arms: list[list[Name]]  # the `arms` that it was created with, and last opened with
    origin: str = field(default_factory=lambda: os.urandom(16).hex())
    ids: Ids = field(default_factory=lambda: Ids(new_key()))
    trained_on: list[Any] = field(default_factory=list)
    counts: Counts = field(default_factory=Counts)
    backlog: Backlog = field(default_factory=Backlog)
    number: int = 0  # of the latest event
    now: float = -math.inf
    expired_through: int = 0  # the number of the latest decision to expire

    # Not stored.
    history: deque[Row] | None = None  # released decisions, if there is no journal
    _latest: tuple[Record, NDArray[np.float64]] | None = None  # a prompt reward reuses the vector
    _has_warned: bool = False

    def advance(self, now: float) -> None:
        """Expires the decisions whose windows have closed."""
        self._set_time(now)
        pending, window = self.backlog.pending, self.settings.reward_window
        while pending:
            oldest = next(iter(pending.values()))
            if now <= oldest.time + window:
                break
            self._expire(oldest)

    def advance_as_recorded(self, now: float, expired_through: int) -> None:
        self._set_time(now)
        pending = self.backlog.pending
        while pending and (oldest := next(iter(pending.values()))).number <= expired_through:
            self._expire(oldest)

    def decide(self, record: Record, x: NDArray[np.float64], encoder: Encoder) -> None:
        self.encoder = encoder
        self.backlog.add(record)
        self._latest = record, x
        self.counts.decisions += 1
        record.arm.decisions += 1
        if record.arm.added:
            self.roster.review(record.arm)
        self.number += 1

    def reward(self, record: Record, reward: float) -> None:
        self.counts.rewarded += 1
        record.arm.rewarded += 1
        self._settle(record, reward)
        self.number += 1

    def apply(self, kind: str, detail: Any) -> None:
        """Any other event. A "tick" only records the time and the expiries."""
        match kind:
            case "repeated":
                self.counts.repeated += 1
            case "late":
                self.counts.late += 1
            case "add_arm":
                self.roster.add(detail, self.number + 1, self.policy)
            case "remove_arm":
                self.roster.remove(detail)
            case "open":
                self.settings = self.settings.updated(detail["settings"])
                self.declared_arms = detail["declared_arms"]
                if detail["dropped_from"] is not None:
                    self.counts.dropped += self.backlog.drop_from(detail["dropped_from"])
        self.number += 1

    def stats(self) -> Stats:
        arms = {
            name: Tally(
                arm.decisions,
                arm.rewarded,
                arm.expired,
                arm.decisions - arm.rewarded - arm.expired,
                arm.total_reward,
            )
            for name, arm in self.roster.by_name.items()
        }
        return Stats(**asdict(self.counts), pending=len(self.backlog.pending), arms=arms)

    def _set_time(self, now: float) -> None:
        if now < self.now:
            self.backlog.rewind(now)
        self.now = now

    def _expire(self, record: Record) -> None:
        self.expired_through = record.number
        self.counts.expired += 1
        record.arm.expired += 1
        self._settle(record, record.default_reward)

    def _settle(self, record: Record, reward: float) -> None:
        self.counts.total_reward += reward
        record.arm.total_reward += reward
        self.backlog.settle(record, reward, self._learn)

    def _learn(self, record: Record, reward: float) -> None:
        if self.history is not None:
            self.history.append(row_of(record, reward))
        slot = record.arm.slot
        if slot is None:
            return
        record.arm.released += 1
        if self.roster.rationed:
            self.roster.review(record.arm)
        if self._latest is not None and self._latest[0] is record:
            x = self._latest[1]
        else:
            x = self.encoder.encode(load_context(record.context))
        low, high = self.settings.reward_range
        try:
            self.policy._engine.learn(
                x, slot, record.probability, record.ticket, (reward - low) / (high - low)
            )
        except ValueError as error:
            # A full table of counts, say. The caller of the moment did nothing wrong.
            if not self._has_warned:
                logger.warning("the agent's policy is refusing to learn: %s", error)
            self._has_warned = True
        else:
            self.counts.learnt += 1
