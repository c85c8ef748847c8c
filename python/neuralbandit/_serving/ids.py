"""Checks the ids of decisions, which the core issues and signs."""

from __future__ import annotations

import hashlib
import re

from neuralbandit._serving.state import State

_FORMAT = re.compile(r"([0-9a-f]{12}([0-9a-f]{12}))([0-9a-f]{16})")


def number_of(decision_id: str, state: State) -> int:
    """Refuses an id that the agent never issued."""
    parts, engine, key = _FORMAT.fullmatch(decision_id), state.engine, state.header.key
    if parts is None or not (engine.is_signed(decision_id) or parts[3] == _format_1(parts[1], key)):
        raise ValueError(f"this agent never issued the id {decision_id[:80]!r:.80}")
    return int(parts[2], 16)


def _format_1(body: str, key: str) -> str:
    return hashlib.blake2s(body.encode(), key=bytes.fromhex(key), digest_size=8).hexdigest()
