"""Refusals that a caller acts on. The core raises them too."""


class UnknownArmError(ValueError):
    """No arm has this name, or there is no arm at all."""


class DuplicateArmError(ValueError):
    """An arm has this name already."""


class UnknownBudgetError(ValueError):
    """No budget has this name."""
