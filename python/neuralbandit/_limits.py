"""Limits of size. docs/limits.md states them for users."""

import functools
import os
from pathlib import Path

MAX_FEATURES = 100_000_000
MAX_ARMS = 100_000
MAX_MODELS = 1_000
MAX_HIDDEN_UNITS = 65_536
MAX_HIDDEN_LAYERS = 16
MAX_THREADS = 1_024
MAX_ROUNDS = 10**15
MAX_SEED = 2**64 - 1
MAX_SEEDS = 10_000
MAX_JOBS = 100_000

# Leaves room for the interpreter and the data.
_SHARE_OF_MEMORY = 0.8
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class MemoryLimitError(MemoryError, ValueError):
    """A size was refused before it was allocated."""


@functools.cache
def memory_limit() -> float:
    """The most bytes that one policy or trace may take."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        total = min(total, int(limit))
    return _SHARE_OF_MEMORY * total


def require_memory(what: str, size: float, limit: float | None = None) -> None:
    limit = memory_limit() if limit is None else limit
    if size > limit:
        raise MemoryLimitError(
            f"{what} would need {size / 1e9:.1f} GB of memory, "
            f"but the limit is {limit / 1e9:.1f} GB"
        )
