import os
import platform
import re
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import neuralbandit as nb


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    cpu = found[1] if found else platform.machine()
    return f"{cpu}, {os.cpu_count()} cores, {nb.simd()}, Python {platform.python_version()}"


def peak_bytes(usage: resource.struct_rusage | None = None) -> int:
    """Of this process, by default. macOS counts in bytes, and Linux in kibibytes."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def in_a_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    """A process starts with its parent's peak memory, so the parent is a small server."""
    context = get_context("forkserver")
    context.set_forkserver_preload(["bench.problems.tables"])  # with it come pandas and SciPy
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(function, *arguments).result()
