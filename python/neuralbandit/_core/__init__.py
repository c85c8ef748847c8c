"""Imports the build of the compiled core that suits this CPU, as `core`."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from neuralbandit._core import _cpu

__all__ = ["core", "simd", "usable_variants"]

_BEST_FIRST = ("avx512", "avx2", "neon", "generic")


def usable_variants() -> list[str]:
    """The instruction sets that were built and that this CPU has, best first."""
    return [
        name
        for name in _BEST_FIRST
        if _cpu.supports(name) and importlib.util.find_spec(f"{__name__}._{name}")
    ]


def _refuse(reason: str) -> NoReturn:
    # The command imports this package before its `main` can catch anything.
    program = sys.orig_argv[-len(sys.argv)] if sys.argv[0] == "-m" else Path(sys.argv[0]).name
    if program == "neuralbandit":
        print(f"neuralbandit: {reason}", file=sys.stderr)
        raise SystemExit(2)
    raise ImportError(reason)


def _pick_variant() -> str:
    usable = usable_variants()
    forced = os.environ.get("NEURALBANDIT_SIMD", "").strip().lower()
    if forced and forced not in usable:
        _refuse(
            f"NEURALBANDIT_SIMD asks for {forced!r}, which this CPU or this build lacks; "
            f"choose from {', '.join(usable)}"
        )
    if not usable:
        _refuse("neuralbandit was built for no instruction set that this CPU has")
    return forced or usable[0]


_VARIANT = _pick_variant()

if TYPE_CHECKING:
    from neuralbandit._core import _generic as core
else:
    core = importlib.import_module(f"{__name__}._{_VARIANT}")


def simd() -> str:
    """The instruction set in use: "generic", "avx2", "avx512" or "neon"."""
    return _VARIANT
