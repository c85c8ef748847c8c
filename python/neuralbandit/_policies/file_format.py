"""The envelope of a saved policy or comparison. docs/reference/formats.md describes it."""

import hashlib
import json
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from neuralbandit._base.files import PathLike

MAGIC = b"\x89NBANDIT"
VERSION = 2

_PREFIX = struct.Struct("<8sII")  # magic, version, length of the header
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_Parsed = TypeVar("_Parsed")


class Format(NamedTuple):
    magic: bytes
    version: int
    holds: str


_POLICY = Format(MAGIC, VERSION, "policy")


def pack(header: dict[str, Any], state: bytes, form: Format = _POLICY) -> list[bytes]:
    """The file's bytes, in parts, so that a large state is not copied."""
    text = json.dumps(header).encode()
    start = _PREFIX.pack(form.magic, form.version, len(text)) + text
    checksum = hashlib.sha256(start)
    checksum.update(state)
    return [start, state, checksum.digest()]


def read(path: PathLike, parse: Callable[[bytes], _Parsed], form: Format = _POLICY) -> _Parsed:
    with Path(path).open("rb") as file:
        try:
            _check_magic(file.read(len(form.magic)), form)  # before reading gigabytes
            file.seek(0)
            return parse(file.read())
        except ValueError as error:
            raise ValueError(f"cannot load {path}: {error}") from None


def _check_magic(start: bytes, form: Format) -> None:
    if not start or not form.magic.startswith(start[: len(form.magic)]):
        raise ValueError(f"it is not a saved neuralbandit {form.holds}")


def version_of(data: bytes) -> int:
    """Of data that `unpack` has accepted."""
    version: int = _PREFIX.unpack_from(data)[1]
    return version


def unpack(data: bytes, form: Format = _POLICY) -> tuple[Any, memoryview]:
    _check_magic(data, form)
    if len(data) < _PREFIX.size + _CHECKSUM_SIZE:
        raise ValueError("it is truncated")
    _, version, header_size = _PREFIX.unpack_from(data)
    body = memoryview(data)[:-_CHECKSUM_SIZE]
    if hashlib.sha256(body).digest() != data[-_CHECKSUM_SIZE:]:
        raise ValueError("its checksum does not match, so it is truncated or altered")
    if not 1 <= version <= form.version:
        raise ValueError(
            f"it has format version {version}, and this release reads version {form.version}; "
            "upgrade neuralbandit"
        )
    state_start = _PREFIX.size + header_size
    try:
        return json.loads(bytes(body[_PREFIX.size : state_start])), body[state_start:]
    except (ValueError, RecursionError):
        raise ValueError("its header is damaged") from None
