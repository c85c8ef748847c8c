"""Limits of size. docs/reference/limits.md states them for users."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

MAX_FEATURES = 100_000_000
MAX_ARMS = 100_000
MAX_SLOTS = 100
MAX_DELAY = 10_000_000
MAX_MODELS = 1_000
MAX_HIDDEN_UNITS = 65_536
MAX_HIDDEN_LAYERS = 16
MAX_THREADS = 1_024
MAX_ROUNDS = 10**15
MAX_REWARD = 1e100  # in a stream, so that totals and their squares stay finite
MAX_SEED = 2**64 - 1
MAX_SEEDS = 10_000
MAX_JOBS = 100_000

# Leaves room for the interpreter and the data.
_SHARE_OF_MEMORY = 0.8
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class MemoryLimitError(MemoryError, ValueError):
    """A size was refused before it was allocated."""


@functools.cache
def memory_limit() -> float:
    """The most bytes that one policy or trace may take."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return _SHARE_OF_MEMORY * min([total, *_group_limits()])


def _group_limits() -> Iterator[int]:
    """Of this process's control groups, of either version, and of all the groups above them."""
    for line in _read(_OWN_GROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            # A container may be told the host's path, but see its own group as the root.
            for group in (own := Path(path.lstrip("/"))), *own.parents:
                if (limit := _read(_GROUPS / controllers / group / name).strip()).isdigit():
                    yield int(limit)


def _read(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def require_memory(what: str, size: float) -> None:
    if size > (limit := memory_limit()):
        raise MemoryLimitError(
            f"{what} would need {size / 1e9:.1f} GB of memory, "
            f"but the limit is {limit / 1e9:.1f} GB"
        )
