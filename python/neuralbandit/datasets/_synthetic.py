"""Problems whose means are drawn from a seed."""

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks

_N_FEATURES, _N_INFORMATIVE, _N_ARMS = 20, 3, 10
_PARETO_SHAPE = 5
_N_SEGMENTS, _N_NOISE_FEATURES = 8, 12
_LOWEST_RATE, _HIGHEST_RATE = 0.02, 0.06


def synthetic(
    *, rows: int = 100_000, seed: int | None = 0
) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """The paper's synthetic problem, as `X, means` for `Stream.from_means`.

    Of 20 uniform binary features, the first 3 set the means of the 10 arms, and the rest are
    noise. Each mean is a Pareto draw (minimum 1, shape 5), less 1 and clipped at 1.
    """
    rows = checks.integer("rows", rows, 1, 10_000_000)
    rng = np.random.default_rng(checks.seed(seed))
    # NumPy's pareto() has already subtracted the 1.
    means = np.minimum(rng.pareto(_PARETO_SHAPE, (2**_N_INFORMATIVE, _N_ARMS)), 1.0)
    X = rng.integers(0, 2, (rows, _N_FEATURES), dtype=np.uint8)
    return X, means[X[:, :_N_INFORMATIVE] @ 2 ** np.arange(_N_INFORMATIVE)]


def clicks(
    *, rows: int = 100_000, seed: int | None = 0
) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """Ads with rare clicks, as `X, means` for `Stream.from_means`.

    The first 8 of 20 binary features mark the visitor's segment, and the rest are noise. Each of
    the 10 arms has a click rate for each segment, drawn uniformly between 2% and 6%.
    """
    rows = checks.integer("rows", rows, 1, 10_000_000)
    rng = np.random.default_rng(checks.seed(seed))
    rates = rng.uniform(_LOWEST_RATE, _HIGHEST_RATE, (_N_SEGMENTS, _N_ARMS))
    segments = rng.integers(0, _N_SEGMENTS, rows)
    noise = rng.integers(0, 2, (rows, _N_NOISE_FEATURES), dtype=np.uint8)
    return np.hstack([np.eye(_N_SEGMENTS, dtype=np.uint8)[segments], noise]), rates[segments]
