import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks

_N_FEATURES, _N_INFORMATIVE, _N_ARMS = 20, 3, 10
_PARETO_SHAPE = 5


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
