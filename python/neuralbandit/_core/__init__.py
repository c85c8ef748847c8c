"""Imports the build of the compiled core that suits this CPU, as `core`."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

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


def _pick_variant() -> str:
    usable = usable_variants()
    forced = os.environ.get("NEURALBANDIT_SIMD", "").strip().lower()
    if forced and forced not in usable:
        raise ImportError(
            f"NEURALBANDIT_SIMD asks for {forced!r}, which this CPU or this build lacks; "
            f"choose from {', '.join(usable)}"
        )
    if not usable:
        raise ImportError("neuralbandit was built for no instruction set that this CPU has")
    return forced or usable[0]


_VARIANT = _pick_variant()

if TYPE_CHECKING:
    from neuralbandit._core import _generic as core
else:
    core = importlib.import_module(f"{__name__}._{_VARIANT}")


def simd() -> str:
    """The instruction set in use: "generic", "avx2", "avx512" or "neon"."""
    return _VARIANT
