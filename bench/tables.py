"""Reading tables: time and memory against pandas, and real tables through the command line.

python -m bench.tables speed [--rows 1000000 10000000] [--repeats 3]
python -m bench.tables files      # the tables in NEURALBANDIT_DATA
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import duckdb  # noqa: F401  (loaded before the clock starts, as pandas is)
import numpy as np
import pandas as pd

import neuralbandit as nb
from bench.common import machine, peak_bytes

DISTINCT_ROWS = 20_000  # written over and over; neither reader caches rows
LABELS = {
    "adult.data.gz": "-1",
    "covtype.data.gz": "-1",
    "electricity.csv.gz": "class",
    "magic04.data.gz": "-1",
    "mushroom.data.gz": "0",
    "pendigits.data.gz": "-1",
    "shuttle.data.gz": "-1",
    "weather.csv.gz": "target",
}
OBD_ROLES = ["--action", "item_id", "--reward", "click", "--probability", "propensity_score"]


def write_table(path: Path, rows: int) -> None:
    """40 columns of numbers, 9 of categories and a label."""
    random = np.random.default_rng(0)
    words = ["alpha", "beta", "gamma", "delta", "omega"]
    frame = pd.DataFrame(
        {f"number{i}": random.normal(0, 100, DISTINCT_ROWS).round(3) for i in range(40)}
        | {f"word{i}": random.choice(words, DISTINCT_ROWS) for i in range(9)}
        | {"label": random.integers(0, 7, DISTINCT_ROWS)}
    )
    header, body = frame.to_csv(index=False).split("\n", 1)
    with path.open("w") as file:
        file.write(header + "\n")
        file.writelines([body] * (rows // DISTINCT_ROWS))


def with_neuralbandit(path: Path) -> np.ndarray:
    return np.asarray(nb.datasets.read_table(path, label="label")[0])


def with_pandas(path: Path) -> np.ndarray:
    """The same result: standardised numbers and one-hot categories, as float32 rows."""
    frame = pd.read_csv(path).drop(columns="label")
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = (numbers - numbers.mean()) / numbers.std(ddof=0)
    return np.ascontiguousarray(pd.get_dummies(frame).to_numpy(np.float32))


READERS = {"read_table": with_neuralbandit, "pandas": with_pandas}


def measure(reader: str, path: Path) -> tuple[float, float, float, np.ndarray]:
    wall, cpu = time.perf_counter(), time.process_time()
    matrix = READERS[reader](path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return wall, cpu, peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 2**30, matrix[-100:]


def speed(sizes: list[int], repeats: int, readers: list[str]) -> None:
    print("| Rows | Reader | Seconds | CPU seconds | Peak GiB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for rows in sizes:
            write_table(path, rows)
            runs: dict[str, list[tuple[float, float, float, np.ndarray]]] = {}
            for reader in readers * repeats:  # in turn, each in a process of its own
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    runs.setdefault(reader, []).append(
                        process.submit(measure, reader, path).result()
                    )
            for reader, results in runs.items():
                wall, cpu, peak, tail = min(results, key=lambda result: result[0])
                np.testing.assert_allclose(tail, runs[readers[0]][0][3], atol=1e-4)
                print(f"| {rows:,} | {reader} | {wall:.1f} | {cpu:.1f} | {peak:.1f} |", flush=True)


def command_line(*arguments: object) -> dict[str, Any]:
    """Prints how the command read its file, and returns its result."""
    command = [sys.executable, "-m", "neuralbandit", *map(str, arguments), "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))


def files() -> None:
    folder = Path(os.environ["NEURALBANDIT_DATA"])
    items = dict.fromkeys(sorted(folder.glob("obd/*/*/item_context.csv.gz")), "item_feature_3")
    for name, label in (LABELS | items).items():
        result = command_line("run", folder / name, "--label", label, "--rounds", 10_000)
        print(f"    mean reward over 10,000 rounds: {result['mean_reward']:.3f}", flush=True)
    for path in sorted(set(folder.glob("obd/*/*/*.csv.gz")) - set(items)):
        logged = command_line("evaluate", path, *OBD_ROLES)["policies"]["logging policy"]
        print(f"    the log earned {logged['dr']['value']:.4f} a round", flush=True)


if __name__ == "__main__":
    print(machine())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "files"])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--readers", nargs="+", choices=list(READERS), default=list(READERS))
    arguments = parser.parse_args()
    if arguments.part == "speed":
        speed(arguments.rows, arguments.repeats, arguments.readers)
    else:
        files()
