"""Where the names come from. An agent has its own, and a policy takes those of its first log."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from neuralbandit._core import core
from neuralbandit._data.encoding import Encoder, NamedPolicy
from neuralbandit._data.logs.log import Log
from neuralbandit._policies.base import Policy

NOTE_VERSION = 1
ANY_NUMBER = 1  # a policy learns a numbered decision at once, and only an agent erases by number


@runtime_checkable
class Serving(Protocol):
    """What is needed of an agent."""

    def stats(self) -> Any:
        """Its `learnt` counts the live decisions that have been learnt from."""

    def _copy_policy(self) -> NamedPolicy:
        """A copy that the caller may change without effect on the agent."""

    def _teach(self, update: Callable[[NamedPolicy, int], None]) -> None:
        """Has `update` teach such a copy decisions of a given number, and then adopts it."""


def note_of(policy: Policy, log: Log) -> dict[str, Any]:
    """The names that a warm start has given the policy, or else the log's."""
    if not isinstance(policy, Policy):
        raise TypeError(f"expected a policy or an agent, got {policy!r:.80}")
    note: dict[str, Any] = policy._notes.get("log") or _first_note(policy, log)
    if note["version"] != NOTE_VERSION:
        raise ValueError("this policy was warmed by a later release; upgrade neuralbandit")
    if note["arms"] and policy.n_arms != len(note["arms"]):
        raise ValueError(
            f"this policy has {policy.n_arms} arms, but the log that warmed it named only "
            f"{len(note['arms'])}; an Agent keeps the names of arms that are added"
        )
    if "descriptions" not in note and log._description_encoder is not None:
        return {**note, "descriptions": log._description_encoder.data}
    return note


def named_by(policy: Policy, note: dict[str, Any]) -> NamedPolicy:
    low, high = note["reward_range"]
    named = NamedPolicy.pinned(policy, (low, high), Encoder(note["encoder"]).data, grows=False)
    named.take_any_reward()
    if "descriptions" in note:
        named.engine.pin_descriptions(
            core.Vocabulary(note["descriptions"], policy.config["seed"], False)
        )
    for index, name in enumerate(note["arms"]):
        named.engine.adopt_arm(name, index)
    named.trained_on = list(note["trained_on"])
    return named


def _first_note(policy: Policy, log: Log) -> dict[str, Any]:
    are_plain = log._decisions.candidates.are_plain
    uses_names = are_plain or (log.n_arms > 0 and policy.n_arms > 1)
    if policy.n_features != log.n_features or (uses_names and policy.n_arms != log.n_arms):
        raise ValueError(
            f"the log has {log.n_features} features and {log.n_arms} arms, but this policy was "
            f"built for {policy.n_features} and {policy.n_arms}; build it with log.n_features and "
            + ("log.n_arms" if log.n_arms else "one arm")
        )
    takes_any_reward = NamedPolicy.growing(policy, (0, 1)).engine.takes_any_reward()
    return {
        "version": NOTE_VERSION,
        "encoder": log._encoder.data,
        "arms": [as_name(arm) for arm in log.arms] if uses_names else [],
        "reward_range": [0.0, 1.0] if takes_any_reward else list(log._reward_range),
        "trained_on": [],
    }


def as_name(arm: Any) -> str | int:
    """A table may name its arms by anything, such as a price."""
    return arm if type(arm) is int and abs(arm) < 2**63 else str(arm)
