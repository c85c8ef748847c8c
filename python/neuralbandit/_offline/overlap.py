"""Recognises rows that a learner was trained on, even in a log that was read again or sliced.

A mark is a sample, the smallest, of the hashes of the training rows. Where rows repeat, one row
proves nothing, so runs of rows are hashed instead.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._offline.log import Log

MARK_VERSION = 1
# An overlap is all but certain to be seen once it should hold ten marked rows: 2% of the training
# rows or 2,560 rows, whichever is fewer.
MIN_MARK_SIZE = 512
ROWS_PER_HASH = 256
RUN = 64  # even two arms and no features make a run this long unique
MIN_MATCHES = 3  # fewer may be coincidence
_ODD = np.uint64(0x9E3779B97F4A7C15)


def mark(log: Log) -> dict[str, Any]:
    rows = _row_hashes(log)
    run = 1 if len(np.unique(rows)) == len(rows) else min(RUN, len(rows))
    smallest = np.unique(_runs(rows, run))[: max(MIN_MARK_SIZE, len(rows) // ROWS_PER_HASH)]
    return {"version": MARK_VERSION, "run": run, "hashes": smallest.tolist()}


def overlaps(marks: Sequence[dict[str, Any]], log: Log) -> bool:
    if not marks:
        return False
    rows = _row_hashes(log)
    return any(
        np.isin(np.array(seen["hashes"], np.uint64), _runs(rows, seen["run"])).sum()
        >= min(MIN_MATCHES, len(seen["hashes"]))
        for seen in marks
    )


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * _ODD
    return bits


def _of_names(names: Iterable[Any]) -> NDArray[np.uint64]:
    encoded = (str(name).encode("utf-8", "surrogatepass") for name in names)
    return np.fromiter(map(zlib.crc32, encoded), np.uint64)


def _of_numbers(values: NDArray[Any]) -> NDArray[np.uint64]:
    # Rounded, so that a trip through a text file changes nothing.
    return values.astype(np.float32).view(np.uint32).astype(np.uint64)


def _row_hashes(log: Log) -> NDArray[np.uint64]:
    rows = log._decisions
    hashes = _mixed(_of_names(log.arms)[rows.actions])
    for values in (rows.rewards, rows.probabilities):
        if values is not None:
            hashes = _mixed(hashes + _of_numbers(values))
    for column in rows.columns.columns:  # summed, so that their order does not matter
        if column.kind == "category":
            bits = _of_names(column.levels)[column.values]
        else:
            bits = _of_numbers(column.values)
        hashes[column.row_numbers()] += _mixed(_mixed(_of_names([column.key])) + bits)
    return _mixed(hashes)


def _runs(rows: NDArray[np.uint64], run: int) -> NDArray[np.uint64]:
    count = max(len(rows) - run + 1, 0)
    hashes = rows[:count]
    for offset in range(1, run):
        hashes = hashes * _ODD + rows[offset : offset + count]
    return hashes >> np.uint64(11)  # 53 bits, which any JSON reader holds exactly
