"""An agent's state as bytes: whole for a checkpoint, or only what choosing needs for a snapshot."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, fields
from typing import Any

from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._policies import file_format
from neuralbandit._policies.native import from_bytes, header_of
from neuralbandit._serving.settings import Settings
from neuralbandit._serving.state import Header, Progress, State
from neuralbandit._serving.stores.database import as_json

VERSION = 2


@dataclass(frozen=True)
class Image:
    """`text` is JSON. The sections are a saved policy, its names, and the ledger."""

    number: int
    time: float
    expired_through: int
    text: str
    sections: list[bytes]
    oldest_needed: int = 0  # of the events that recovery from this would read

    def checksum(self) -> str:
        place = self.number, float(self.time) + 0.0, self.expired_through
        digest = hashlib.sha256(as_json([*place, self.text]).encode())
        for section in self.sections:
            digest.update(section)
        return digest.hexdigest()

    def restore(self, *, snapshot: bool = False, salt: int = 0) -> tuple[State, dict[str, Any]]:
        """The state, whose held decisions still need their rows, and all the plain data."""
        data, whole = json.loads(self.text), b"".join(self.sections)
        if data.get("version", 1) > VERSION:
            raise ValueError("it was written by a later release; upgrade neuralbandit")
        data["settings"] = Settings().updated(data["settings"])
        header = Header(**{key.name: data[key.name] for key in fields(Header) if key.name in data})
        if "version" not in data:
            return self._restore_version_1(whole, header, data), data
        policy_end, names_end = data["ends"]
        policy = from_bytes(whole[:policy_end], snapshot=snapshot)
        named = NamedPolicy.loaded(policy, whole[policy_end:names_end], snapshot=snapshot)
        named.origin, named.trained_on = data["origin"], data["trained_on"]
        state = State(named, header, salt=salt)
        state.engine.read(whole[names_end:], snapshot)
        return state, data

    def _restore_version_1(self, policy: bytes, header: Header, data: dict[str, Any]) -> State:
        reward_range = header.settings.reward_range
        named = NamedPolicy.pinned(from_bytes(policy), reward_range, data["encoder"], grows=True)
        named.origin, named.trained_on = data["origin"], data["trained_on"]
        for name, index, *_ in data["arms"]:
            named.engine.adopt_arm(name, index)
        state = State(named, header)
        state.engine.restore_format_1(data, self.number, self.time, self.expired_through)
        return state


class Capture:
    """Copies the state as quickly as can be. `image()` may follow in another thread."""

    def __init__(
        self,
        state: State,
        buffer: core.Buffer | None = None,
        *,
        snapshot: bool = False,
        **more: Any,
    ) -> None:
        named, header = state.named, state.header
        self.progress: Progress = state.progress
        n_arms, copied, *self._ends = state.engine.capture(buffer or core.Buffer(), snapshot)
        self._bytes, self._policy_header = copied.data, header_of(named.policy, n_arms)
        self._oldest_needed = min(state.engine.oldest_held(), self.progress.number + 1)
        self._data = {
            "version": VERSION,
            **vars(header),
            "settings": vars(header.settings),
            "origin": named.origin,
            "trained_on": named.trained_on,
            **more,
        }

    def image(self) -> Image:
        policy_end, names_end = self._ends
        policy = file_format.pack(self._policy_header, self._bytes[:policy_end])
        size = sum(map(len, policy))
        text = as_json({**self._data, "ends": [size, size + names_end - policy_end]})
        sections = [*policy, self._bytes[policy_end:]]
        return Image(*self.progress[:3], text, sections, self._oldest_needed)
