"""The envelope of a saved policy. docs/formats.md describes it."""

import hashlib
import json
import struct
from typing import Any

MAGIC = b"\x89NBANDIT"
VERSION = 1

_PREFIX = struct.Struct("<8sII")  # magic, version, length of the header
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def pack(header: dict[str, Any], state: bytes) -> list[bytes]:
    """The file's bytes, in parts, so that a large state is not copied."""
    text = json.dumps(header).encode()
    start = _PREFIX.pack(MAGIC, VERSION, len(text)) + text
    checksum = hashlib.sha256(start)
    checksum.update(state)
    return [start, state, checksum.digest()]


def check_magic(start: bytes) -> None:
    if not start or not MAGIC.startswith(start[: len(MAGIC)]):
        raise ValueError("it is not a saved neuralbandit policy")


def unpack(data: bytes) -> tuple[Any, memoryview]:
    check_magic(data)
    if len(data) < _PREFIX.size + _CHECKSUM_SIZE:
        raise ValueError("it is truncated")
    _, version, header_size = _PREFIX.unpack_from(data)
    body = memoryview(data)[:-_CHECKSUM_SIZE]
    if hashlib.sha256(body).digest() != data[-_CHECKSUM_SIZE:]:
        raise ValueError("its checksum does not match, so it is truncated or altered")
    if version != VERSION:
        raise ValueError(
            f"it has format version {version}, and this release reads version {VERSION}; "
            "upgrade neuralbandit"
        )
    state_start = _PREFIX.size + header_size
    try:
        return json.loads(bytes(body[_PREFIX.size : state_start])), body[state_start:]
    except (ValueError, RecursionError):
        raise ValueError("its header is damaged") from None
