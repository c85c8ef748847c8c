"""Our policies inside other libraries. Each module needs its library, and loads on first use."""

import importlib
from types import ModuleType

__all__ = ["coba", "river"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
