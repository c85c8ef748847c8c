"""Runs in a file, or in a folder of them. docs/reference/formats.md describes it."""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._base.files import PathLike, replace_file
from neuralbandit._base.limits import MAX_REWARD, MAX_ROUNDS, MAX_SEED, MAX_SLOTS
from neuralbandit._experiments.comparison.runs import Run
from neuralbandit._policies import file_format
from neuralbandit._simulation.results import Curve, Result

Runs = Mapping[str, Mapping[int, Run]]  # by the policy's name, then by seed

FORMAT = file_format.Format(b"\x89NBRESLT", 1, "comparison")
_TOTALS = ("total_reward", "regret", "oracle_reward", "random_reward", "seconds")
_MAX_TOTAL = 2 * MAX_REWARD * MAX_SLOTS * MAX_ROUNDS
_COUNTS, _FLOATS = np.dtype("<i8"), np.dtype("<f8")
_RUN_FILE = re.compile(r"seed-([0-9]+)-([0-9a-f]+)\.nbr")


def write(path: PathLike, runs: Runs) -> None:
    entries, parts = [], []
    for name, by_seed in runs.items():
        for seed, run in by_seed.items():
            result, curve = run.result, run.result.curve
            chances = curve.model_probabilities
            entries.append(
                {
                    "policy": name,
                    "seed": seed,
                    **{total: getattr(result, total) for total in _TOTALS},
                    "drift_rounds": run.drift_rounds,
                    "model_names": run.model_names,
                    "windows": len(curve.rounds),
                    "marks": len(result._marks),
                    "models": None if chances is None else chances.shape[1:],
                }
            )
            floats = (curve.reward, curve.regret, result._reward_at_marks, chances)
            parts += [each.astype(_COUNTS).tobytes() for each in (curve.rounds, result._marks)]
            parts += [each.astype(_FLOATS).tobytes() for each in floats if each is not None]
    replace_file(path, file_format.pack({"runs": entries}, b"".join(parts), FORMAT))


def read(path: PathLike) -> Runs:
    return file_format.read(path, lambda data: _parse(*file_format.unpack(data, FORMAT)), FORMAT)


class _Arrays:
    """Hands out the arrays that follow the header, and trusts none of them."""

    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def rounds(self, count: int) -> NDArray[np.int64]:
        values = self._take(_COUNTS, (count,), 0, MAX_ROUNDS)
        _require(bool((np.diff(values) > 0).all()), "its rounds are out of order")
        return values

    def floats(self, *shape: int) -> NDArray[np.float64]:
        return self._take(_FLOATS, shape, -_MAX_TOTAL, _MAX_TOTAL)

    def _take(
        self, dtype: np.dtype[Any], shape: tuple[int, ...], low: float, high: float
    ) -> NDArray[Any]:
        count = math.prod(checks.integer("a size", each, 1, sys.maxsize) for each in shape)
        _require(count * dtype.itemsize <= len(self.rest), "it ends too soon")
        values = np.frombuffer(self.rest, dtype, count).reshape(shape).copy()
        self.rest = self.rest[values.nbytes :]
        _require(bool(((low <= values) & (values <= high)).all()), "a value is out of range")
        return values


def _parse(header: Any, state: memoryview) -> Runs:
    arrays = _Arrays(state)
    runs: dict[str, dict[int, Run]] = {}
    try:
        for entry in _list_of(dict, header["runs"]):
            (name,) = _list_of(str, [entry["policy"]])
            seed = checks.integer("a seed", entry["seed"], 0, MAX_SEED)
            _require(seed not in runs.setdefault(name, {}), "it lists a run twice")
            runs[name][seed] = _parse_run(entry, arrays)
    except (KeyError, TypeError):
        raise ValueError("its header is damaged") from None
    _require(not arrays.rest, "it is longer than its header says")
    return runs


def _parse_run(entry: dict[str, Any], arrays: _Arrays) -> Run:
    windows, models = entry["windows"], entry["models"]
    ends, marks = arrays.rounds(windows), arrays.rounds(entry["marks"])
    _require(ends[0] > 0 and marks[0] == 0 and marks[-1] == ends[-1], "its rounds do not agree")
    rounds = int(ends[-1])
    reward, regret = arrays.floats(windows), arrays.floats(windows)
    reward_at_marks = arrays.floats(len(marks))
    chances = None
    if models is not None:
        _require(len(_list_of(int, models)) <= 8, "its header is damaged")
        chances = arrays.floats(windows, *models)
    totals = {name: checks.real(name, entry[name], -_MAX_TOTAL, _MAX_TOTAL) for name in _TOTALS}
    _require(totals["seconds"] >= 0, "a value is out of range")
    result = Result(
        rounds=rounds,
        curve=Curve(ends, reward, regret, chances),
        trace=None,
        _marks=marks,
        _reward_at_marks=reward_at_marks,
        **totals,
    )
    drift_rounds = (
        checks.integer("a round of drift", each, -MAX_ROUNDS, MAX_ROUNDS)
        for each in _list_of(int, entry["drift_rounds"])
    )
    return Run(result, tuple(drift_rounds), tuple(_list_of(str, entry["model_names"])))


def _list_of(kind: type, values: Any) -> list[Any]:
    if not isinstance(values, list) or not all(isinstance(each, kind) for each in values):
        raise TypeError
    return values


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


class RunFolder:
    """Finished runs, a file each, named by seed and by a key that covers all that shaped them."""

    def __init__(self, path: PathLike) -> None:
        self._path = Path(path).expanduser()
        if self._path.is_file():
            raise NotADirectoryError(f"cannot keep runs in {path}: it is a file, not a folder")
        self._path.mkdir(parents=True, exist_ok=True)
        self._keys: dict[int, set[str]] = defaultdict(set)
        for file in self._path.iterdir():
            if found := _RUN_FILE.fullmatch(file.name):
                self._keys[int(found[1])].add(found[2])

    def keys_for(self, seed: int) -> frozenset[str]:
        """Those that were there at the start, less any that proved damaged."""
        return frozenset(self._keys[seed])

    def add(self, seed: int, key: str, run: Run) -> None:
        write(self._file(seed, key), {key: {seed: run}})

    def get(self, seed: int, key: str) -> Run | None:
        """None if the file is damaged or gone, so that the run must be played again."""
        try:
            return read(self._file(seed, key))[key][seed]
        except (ValueError, KeyError, FileNotFoundError):
            self._keys[seed].discard(key)
            return None

    def _file(self, seed: int, key: str) -> Path:
        return self._path / f"seed-{seed}-{key}.nbr"
