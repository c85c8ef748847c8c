"""Refusals that a caller acts on. The core raises them too."""

import importlib
from typing import Any


class UnknownArmError(ValueError):
    """No arm has this name, or there is no arm at all."""


class DuplicateArmError(ValueError):
    """An arm has this name already."""


class UnknownBudgetError(ValueError):
    """No budget has this name."""


def require_extra(extra: str, purpose: str, module: str, packages: str = "") -> Any:
    """Imports a module that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f"pip install {packages or module}"
        raise ImportError(f"{purpose} needs the {extra!r} extra: {advice}") from error
