"""What the benchmarks share: the machine's description, tables, and fair timing."""

import os
import platform
import re
import resource
import statistics
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import neuralbandit as nb


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    cpu = found[1] if found else platform.machine()
    return f"{cpu}, {os.cpu_count()} cores, {nb.simd()}, Python {platform.python_version()}"


def peak_bytes(usage: resource.struct_rusage) -> int:
    """macOS counts the peak memory in bytes, and Linux in kibibytes."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, a row at a time, so that a long benchmark shows its progress."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def interleaved(timers: Mapping[str, Callable[[], float]], repeats: int = 5) -> dict[str, float]:
    """Each timer's median. They take turns, so that a slow spell of the machine hits all alike."""
    times = [{name: timer() for name, timer in timers.items()} for _ in range(repeats)]
    return {name: statistics.median(turn[name] for turn in times) for name in timers}
