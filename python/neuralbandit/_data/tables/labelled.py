"""A labelled table as a bandit problem: encoded contexts, and one right arm a row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.messages import brief, counted, listed, report_reading
from neuralbandit._data.encoding import Encoder
from neuralbandit._data.tables.options import ReadOptions, Reference, as_list, option
from neuralbandit._data.tables.table import MIN_ID_ROWS, Table, open_table

if TYPE_CHECKING:
    from typing_extensions import Unpack

MAX_LABELS = 1000
MAX_DENSE_VALUES = 1 << 28  # a gibibyte of float32; above it, a mostly empty matrix is sparse


def read_table(
    source: Any,
    *,
    label: Reference,
    features: Sequence[Reference] | None = None,
    scale: bool = True,
    **options: Unpack[ReadOptions],
) -> tuple[Any, NDArray[Any]]:
    """Read a CSV, TSV or Parquet file, gzipped or not, or a data frame, as `X, y`.

    `label` and `features` give columns by name, or by position from 0. Categories become
    one-hot, and numbers are standardised unless `scale` is false. `X` is a NumPy array or, if
    that would be over a gibibyte and mostly zeros, a SciPy CSR matrix. `y` holds the labels.

    A row or a column that is left out gets a warning. An ambiguous table gets a ValueError that
    names the option to pass: `encoding`, `separator`, `header`, `skip_lines`, `decimal`,
    `date_format`, `missing`, `categorical` or `ignore`.
    """
    with open_table(source, dict(options), [label]) as table:
        at = table.find(label)
        labels, n_labels = _labels(table, at)
        columns = table.features(None if features is None else as_list(features), [at])
        if not columns.columns:
            raise ValueError("; ".join(["no column is left to learn from", *table.notes]))
        description = table.describe()
    encoder = Encoder.fit(columns, scale=scale)
    size = columns.n_rows * encoder.n_features
    is_sparse = size > max(MAX_DENSE_VALUES, 4 * sum(len(c.values) for c in columns.columns))
    # Unscaled numbers need float64: a Unix time would lose its seconds.
    dtype = np.float32 if scale else np.float64
    if is_sparse:
        from scipy.sparse import csr_matrix

        shape = columns.n_rows, encoder.n_features
        contexts = csr_matrix(encoder.view(columns).sparse(), shape, dtype)
    else:
        contexts = encoder.matrix(columns, dtype)
    description += (
        f"; encoded as {counted(encoder.n_features, 'feature')}; "
        f"label {table.names[at]!r} has {n_labels} values"
    )
    report_reading(source, description, table.notes)
    return contexts, labels


def _labels(table: Table, at: int) -> tuple[NDArray[Any], int]:
    name = table.names[at]
    values, codes = table.arm_names(at)
    if len(values) > MAX_LABELS or len(values) > max(MIN_ID_ROWS, len(codes) / 2):
        raise ValueError(
            f"label {name!r} has {len(values):,} different values in {len(codes):,} rows, and each "
            f"would be an arm (the limit is {MAX_LABELS:,}, and half the rows); choose a column of "
            "classes, or group these values into a few"
        )
    if len(values) < 2:
        raise ValueError(f"label {name!r} needs at least 2 values, got {listed(values) or 'none'}")
    for row, which, suspect in [
        (0, "first", "a header, pass header=True (--header)"),
        (-1, "last", "a row of totals, delete it"),
    ]:
        is_alone = codes[row] >= 0 and (codes == codes[row]).sum() == 1
        if is_alone and len(codes) > 10 * len(values):
            label = brief(values[codes[row]])
            table.notes.append(f"only the {which} row has the label {label}; if it is {suspect}")
    unlabelled = np.flatnonzero(codes < 0)
    if len(unlabelled):
        table.notes.append(
            f"left out {counted(len(unlabelled), 'row')} with no label, the first being row "
            f"{table.cells.row_number(unlabelled[0])} (if a label like 'NA' is real, pass "
            f"{option('categorical', name)})"
        )
        table.cells.drop_rows(unlabelled)
    # NumPy pads strings to the longest, so one long label would be paid for in every row.
    is_long = max(len(str(value)) for value in values) > 32
    return np.array(values, object if is_long else None)[codes[codes >= 0]], len(values)
