"""Means over seeds, with 95% intervals."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Mean(NamedTuple):
    value: Any
    margin: Any
    """Half the width of Student's 95% interval. NaN from a single seed."""

    def text(self, spec: str) -> str:
        value = format(self.value, spec)
        return value if np.isnan(self.margin) else f"{value} ± {self.margin:{spec.lstrip('+')}}"


def mean_over_seeds(values: ArrayLike) -> Mean:
    """`values` has a row, or a number, for each seed."""
    rows = np.asarray(values, dtype=np.float64)
    mean = rows.mean(axis=0)
    if len(rows) == 1:
        return Mean(mean, mean * np.nan)
    return Mean(mean, _student(len(rows) - 1) * rows.std(axis=0, ddof=1) / np.sqrt(len(rows)))


@functools.cache
def _student(freedom: int) -> float:
    """The 97.5% quantile. With t = √freedom · tan θ, the density of θ is cos θ ^ (freedom - 1)."""
    edges = np.linspace(0, np.pi / 2, 50_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, edges[1:])))
