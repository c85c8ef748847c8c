"""Turns what users pass as contexts and arms into the few forms that the core reads."""

import numbers
import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.checks import describe

_READ_IN_PLACE = frozenset(map(np.dtype, (np.float64, np.float32, np.uint8, np.bool_)))


class SparseRows(NamedTuple):
    entries: NDArray[np.float64]
    columns: NDArray[np.int64]
    row_starts: NDArray[np.int64]
    n_features: int


Contexts: TypeAlias = NDArray[Any] | SparseRows
Arms: TypeAlias = NDArray[np.int64] | None  # None stands for all


def as_contexts(x: Any) -> Contexts:
    """One row or a matrix of rows. The core checks the shape and the values."""
    if is_sparse(x):
        return _as_sparse_rows(x)
    array = as_numbers("a context", x)
    return array if array.dtype in _READ_IN_PLACE else array.astype(np.float64)


def as_matrix(what: str, values: Any) -> tuple[Contexts, int]:
    """A matrix, and its number of rows."""
    matrix = as_contexts(values if is_sparse(values) else as_numbers(what, values))
    if isinstance(matrix, SparseRows):
        return matrix, len(matrix.row_starts) - 1
    if matrix.ndim != 2:
        raise ValueError(f"{what} must be a matrix, but have shape {matrix.shape}")
    return matrix, len(matrix)


def is_sparse(x: Any) -> bool:
    # Whoever has a sparse matrix has imported SciPy.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(x))


def as_numbers(what: str, values: Any) -> NDArray[Any]:
    """An array of real numbers, copied only if it must be. Text is never parsed."""
    if isinstance(values, np.ma.MaskedArray) and np.any(values.mask):
        raise ValueError(f"{what} has masked values; fill them in first")
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{what} must have rows of equal length") from None
    if array.dtype.kind in "biuf":
        return array
    # A data frame that mixes booleans and numbers arrives as objects.
    for value in array.flat:
        if not isinstance(value, (float, int, np.bool_, numbers.Real)):
            raise TypeError(f"{what} must hold real numbers, but holds {describe(value)}")
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{what} holds a number that is too large") from None


def _as_sparse_rows(x: Any) -> SparseRows:
    if x.ndim > 2:
        raise ValueError(f"expected a row of features or a matrix, but got {x.ndim} dimensions")
    rows = (x if x.ndim == 2 else x.reshape(1, -1)).tocsr()
    if len(rows.indptr) != rows.shape[0] + 1:
        raise ValueError("the sparse matrix is malformed: its row pointers do not match its shape")
    return SparseRows(
        np.ascontiguousarray(as_numbers("a context", rows.data), dtype=np.float64),
        np.ascontiguousarray(rows.indices, dtype=np.int64),
        np.ascontiguousarray(rows.indptr, dtype=np.int64),
        rows.shape[1],
    )


def as_arms(available: Any, name: str = "available") -> NDArray[np.int64]:
    """Arm indices. The core checks that there are some, and that they exist."""
    arms = np.asarray(list(available) if isinstance(available, (set, frozenset)) else available)
    if arms.ndim != 1 or (arms.size and arms.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a sequence of arm indices, but got {describe(available)}")
    return np.ascontiguousarray(arms, dtype=np.int64)
