"""Ids of decisions. They are signed, so an agent knows its own without remembering any."""

from __future__ import annotations

import hashlib
import os
import re

_SESSION_BYTES = 6
_SIGNATURE_BYTES = 8
_FORMAT = re.compile(r"([0-9a-f]{12}([0-9a-f]{12}))([0-9a-f]{16})")


def new_key() -> str:
    return os.urandom(16).hex()


class Ids:
    """An id is a session, the decision's number and a signature of both, in hexadecimal."""

    def __init__(self, key: str) -> None:
        self.key = key
        self._signer = hashlib.blake2s(key=bytes.fromhex(key), digest_size=_SIGNATURE_BYTES)
        # After a power cut or a restored backup, numbers are used again, but ids must not be.
        self._session = os.urandom(_SESSION_BYTES).hex()

    def issue(self, number: int) -> str:
        body = f"{self._session}{number:012x}"
        return body + self._sign(body)

    def number_of(self, decision_id: str) -> int:
        parts = _FORMAT.fullmatch(decision_id)
        if parts is None or self._sign(parts[1]) != parts[3]:
            raise ValueError(f"this agent never issued the id {decision_id!r:.80}")
        return int(parts[2], 16)

    def _sign(self, body: str) -> str:
        signer = self._signer.copy()
        signer.update(body.encode())
        return signer.hexdigest()
