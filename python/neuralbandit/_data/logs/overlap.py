"""Recognises rows that a policy was trained on, even in a log that was read again or sliced.

A mark is a sample, the smallest, of the hashes of the training rows. Where rows repeat, one row
proves nothing, so runs of rows are hashed instead.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.offers import NAMELESS

MARK_VERSION = 1
# An overlap is all but certain to be seen once it should hold ten marked rows: 2% of the training
# rows or 2,560 rows, whichever is fewer.
MIN_MARK_SIZE = 512
ROWS_PER_HASH = 256
RUN = 64  # even two arms and no features make a run this long unique
MIN_MATCHES = 3  # fewer may be coincidence
_ODD = np.uint64(0x9E3779B97F4A7C15)
_CACHED = 1 << 14  # hashes worked on at a time, so that they stay in cache


def mark(log: Log) -> dict[str, Any]:
    rows = _row_hashes(log)
    run = 1 if len(_distinct(rows)) == len(rows) else min(RUN, len(rows))
    smallest = _distinct(_runs(rows, run))[: max(MIN_MARK_SIZE, len(rows) // ROWS_PER_HASH)]
    return {"version": MARK_VERSION, "run": run, "hashes": smallest.tolist()}


def overlaps(marks: Sequence[dict[str, Any]], log: Log) -> bool:
    if not marks:
        return False
    rows = _row_hashes(log)
    runs = {run: _distinct(_runs(rows, run)) for run in {seen["run"] for seen in marks}}
    return any(_shares(seen["hashes"], runs[seen["run"]]) for seen in marks)


def _shares(marked: list[int], runs: NDArray[np.uint64]) -> bool:
    hashes = np.array(marked, np.uint64)
    found = np.searchsorted(runs, hashes, "right") - np.searchsorted(runs, hashes)
    return bool(found.sum() >= min(MIN_MATCHES, len(hashes)))


def _distinct(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """In order. It is many times as quick as np.unique."""
    hashes = np.sort(hashes)
    return np.append(hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]])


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
    names = _of_names([*log.arms, ""])[rows.actions]
    hashes = _mixed(np.where(rows.actions == NAMELESS, rows.played.astype(np.uint64), names))
    for values in (rows.rewards, rows.probabilities):
        if values is not None:
            hashes = _mixed(hashes + _of_numbers(values))
    for column in rows.columns.columns:  # summed, so that their order does not matter
        key = _mixed(_of_names([column.key]))
        levels = _mixed(key + _of_names(column.levels))
        for start in range(0, len(column.values), _CACHED):
            at = slice(start, start + _CACHED)
            part = column.values[at]
            bits = levels[part] if column.levels else _mixed(key + _of_numbers(part))
            if column.rows is None:
                hashes[at] += bits
            else:  # of a list, only the last value counts, and stored marks rely on that
                last = np.diff(column.rows[start : at.stop + 1], append=-1)[: len(bits)] != 0
                hashes[column.rows[at][last]] += bits[last]
    return _mixed(hashes)


def _runs(rows: NDArray[np.uint64], run: int) -> NDArray[np.uint64]:
    hashes = rows[: max(len(rows) - run + 1, 0)].copy()
    for start in range(0, len(hashes), _CACHED):
        part = hashes[start : start + _CACHED]
        for offset in range(start + 1, start + run):
            part *= _ODD
            part += rows[offset : offset + len(part)]
    return hashes >> np.uint64(11)  # 53 bits, which any JSON reader holds exactly
