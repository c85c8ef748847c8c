"""Arms' names, and lists of them. The core reads the plain cases, and calls here for the rest."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from neuralbandit._base.checks import describe
from neuralbandit._base.limits import MAX_ARMS
from neuralbandit._base.messages import listed

Name = str | int

MAX_NAME_LENGTH = 10_000


def check_name(name: Any) -> Name:
    """The name as a plain string or integer that a database can hold."""
    if isinstance(name, str):
        if len(name) > MAX_NAME_LENGTH:
            raise ValueError(f"arm {name[:60]!r}... is over {MAX_NAME_LENGTH:,} characters long")
        try:
            name.encode()
        except UnicodeEncodeError:
            raise ValueError(f"arm {name!r:.80} is not valid Unicode") from None
        return str.__str__(name)
    if isinstance(name, bool) or not isinstance(name, (int, np.integer)):
        raise TypeError(f"an arm's name must be a string or an integer, but got {describe(name)}")
    if not -(2**63) <= int(name) < 2**63:
        raise ValueError("an arm's name must fit in 64 bits, or be a string")
    return int(name)


def listed_names(what: str, names: Any) -> list[Any]:
    if isinstance(names, (str, bytes)) or not isinstance(names, Iterable):
        raise TypeError(f"{what} must be a list of arms' names, but got {describe(names)}")
    if what == "available" and isinstance(names, Mapping) and has_descriptions(names):
        warnings.warn(
            "available uses only the keys of a dict; to use its features, pass it as candidates",
            stacklevel=3,
        )
    return _at_most_max_arms(what, names)


def listed_candidates(candidates: Any) -> dict[Any, Any] | list[Any]:
    if isinstance(candidates, Mapping):
        items = _at_most_max_arms("candidates", candidates.items())
        check_distinct("candidates", [check_name(name) for name, _ in items])
        return dict(items)
    if isinstance(candidates, (str, bytes, set)) or not isinstance(candidates, Iterable):
        raise TypeError(
            "candidates must be a dict of names and their features, or a list of dicts of "
            f"features, but got {describe(candidates)}"
        )
    return _at_most_max_arms("candidates", candidates)


def has_descriptions(arms: Mapping[Any, Any]) -> bool:
    return any(isinstance(value, Mapping) and value for value in islice(arms.values(), MAX_ARMS))


def check_distinct(what: str, names: list[Name]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{what} must differ, but these are repeated: {listed(repeated)}")


def _at_most_max_arms(what: str, items: Iterable[Any]) -> list[Any]:
    taken = list(islice(items, MAX_ARMS + 1))
    if len(taken) > MAX_ARMS:
        raise ValueError(f"too many {what}: there may be at most {MAX_ARMS:,}")
    return taken
