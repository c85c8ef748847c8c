"""All that an agent holds in memory. Serving and recovery change it through the same methods."""

from __future__ import annotations

import logging
import os
import secrets
import struct
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from neuralbandit._core import core
from neuralbandit._data.encoding import Context, NamedPolicy
from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.results import Change, Choice, Stats, Tally
from neuralbandit._serving.settings import Settings, policy_options

logger = logging.getLogger("neuralbandit")


class Progress(NamedTuple):
    """How far the ledger has got. The row of each event starts with this."""

    number: int  # of the latest event
    time: float
    expired_through: int  # the number of the latest decision to expire
    released: int  # decisions, for learning


class Description(NamedTuple):
    id: int
    json: str
    features: Context


@dataclass
class Header:
    """The part of the state that is plain data."""

    settings: Settings
    seed: int
    declared_arms: list[list[Name]]  # the `arms` that it was created with, and last opened with
    declared_descriptions: list[int] = field(default_factory=list)  # ids, for the last of those
    key: str = field(default_factory=lambda: os.urandom(16).hex())  # signs ids
    taught_share: float = 1.0
    former_holdouts: list[list[float]] = field(default_factory=list)  # each until an event
    horizon: int = 0  # `keep` has done away with the decisions before this one


class State:
    def __init__(
        self, named: NamedPolicy, header: Header, *, in_memory: bool = False, salt: int = 0
    ) -> None:
        self.named, self.header = named, header
        key = struct.unpack("<2Q", bytes.fromhex(header.key))
        session = secrets.randbits(48)
        self.engine = core.AgentEngine(named.engine, key, session, salt, in_memory, Choice)
        self._set_rules()

    @property
    def settings(self) -> Settings:
        return self.header.settings

    @property
    def progress(self) -> Progress:
        return Progress(*self.engine.progress())

    def apply(self, kind: str, detail: Any, features: Context | None = None) -> None:
        """Any event but a decision or a reward. A "tick" only records the ledger's progress."""
        engine, header = self.engine, self.header
        match kind:
            case "add_arm":
                engine.add_arm(detail, features)
            case "describe_arm":
                engine.describe_arm(detail, features)
            case "remove_arm":
                engine.remove_arm(detail)
            case "repeated" | "late":
                engine.add_event({kind: 1}, 0)
            case "gap":
                engine.add_event({"unrecorded": detail["unrecorded"]}, detail["dropped_from"] or 0)
            case "open":
                former, header.settings = self.settings, self.settings.updated(detail["settings"])
                if former.holdout != self.settings.holdout:
                    ended = [self.progress.number, former.holdout]
                    header.former_holdouts = [*header.former_holdouts, ended]
                header.declared_arms = detail["declared_arms"]
                header.declared_descriptions = detail.get("declared_descriptions", [])
                self._set_rules()
                engine.add_event({}, detail["dropped_from"] or 0)
            case "pace":
                header.taught_share = float(detail)
                self._set_rules()
                engine.add_event({}, 0)
            case "keep":
                header.horizon = detail
                engine.erase_rounds_before(detail)
                engine.add_event({}, 0)
            case "tick":
                engine.add_event({}, 0)
            case _:
                raise ValueError(f"{kind!r:.40} is not a kind of event")

    def first_unwatched(self, now: float, seconds_down: float, settings: Settings) -> int | None:
        """The first pending decision that spent over half of its window in an outage.

        Its silence says little. The later ones go with it even if rewarded: keeping the clicks and
        dropping the rest would mislead the policy as badly.
        """
        if settings.expire_while_down or seconds_down <= settings.reward_window / 2:
            return None
        return self.engine.first_unwatched(now, seconds_down, settings.reward_window) or None

    def adopt(self, named: NamedPolicy) -> None:
        """Takes a copy of the policy that has been trained since."""
        self.engine.replace_policy(named.engine)
        self.named = named

    def changes(self) -> list[Change]:
        return [Change(*change) for change in self.engine.changes()]

    def stats(self, changes: list[Change] | None = None) -> Stats:
        counts = self.engine.counts()
        arms = {
            name: Tally(decisions, rewarded, expired, decisions - rewarded - expired, total)
            for name, decisions, rewarded, expired, total in self.engine.tallies()
        }
        pending = counts["decisions"] - counts["rewarded"] - counts["expired"]
        changes = self.changes() if changes is None else changes
        return Stats(**counts, pending=pending, arms=arms, changes=changes)

    def config(self) -> dict[str, Any]:
        policy = self.named.policy
        return {
            **asdict(self.settings),
            "seed": self.header.seed,
            "n_features": policy.n_features,
            "policy": policy_options(policy),
        }

    def _set_rules(self) -> None:
        rules = self.settings.reward_window, self.settings.default_reward, self.settings.holdout
        self.engine.set_rules(*rules, self.header.taught_share)


def read_description(reader: core.Reader, features: Any) -> Description | None:
    """None if there are no features."""
    read = reader.description(features)
    return None if read is None else Description(*read, features)
