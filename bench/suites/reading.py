"""Reading tables: time and memory against pandas, awkward files, and real ones."""

import json
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import polars as pl

import neuralbandit as nb
from bench.harness.machine import in_a_fresh_process, peak_bytes
from bench.harness.measurements import Figures, Table, measurement
from bench.harness.timing import seconds
from bench.problems import awkward_files
from bench.problems.tables import OBD_SAMPLES, data_file
from neuralbandit._data.people import read_people

CODE = ("python/neuralbandit/_data/tables", "python/neuralbandit/datasets")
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


def _write_table(path: Path, rows: int) -> None:
    """40 columns of numbers, 9 of categories and a label."""
    distinct = min(rows, DISTINCT_ROWS)
    random = np.random.default_rng(0)
    words = ["alpha", "beta", "gamma", "delta", "omega"]
    frame = pd.DataFrame(
        {f"number{i}": random.normal(0, 100, distinct).round(3) for i in range(40)}
        | {f"word{i}": random.choice(words, distinct) for i in range(9)}
        | {"label": random.integers(0, 7, distinct)}
    )
    header, body = frame.to_csv(index=False).split("\n", 1)
    with path.open("w") as file:
        file.write(header + "\n")
        file.writelines([body] * (rows // distinct))


def _with_neuralbandit(path: Path) -> np.ndarray:
    return np.asarray(nb.datasets.read_table(path, label="label")[0])


def _with_pandas(path: Path) -> np.ndarray:
    """The same result: standardised numbers and one-hot categories, as float32 rows."""
    frame = pd.read_csv(path).drop(columns="label")
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = (numbers - numbers.mean()) / numbers.std(ddof=0)
    return np.ascontiguousarray(pd.get_dummies(frame).to_numpy(np.float32))


def _measure(read: Callable[[Path], np.ndarray], path: Path) -> tuple[float, float, np.ndarray]:
    matrices = []
    taken = seconds(lambda: matrices.append(read(path)))
    return taken, peak_bytes() / 2**30, matrices[0][-100:]


@measurement(quick={"sizes": [200], "turns": 1}, timed=True, code=CODE)
def speed(sizes: Sequence[int] = (1_000_000,), turns: int = 2) -> Table:
    """A CSV file of 40 columns of numbers, 9 of categories and a label. The readers take turns,
    each in a fresh process, and the best turn counts."""
    readers, table = {"`read_table`": _with_neuralbandit, "pandas": _with_pandas}, []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for rows in sizes:
            _write_table(path, rows)
            runs = [
                {name: in_a_fresh_process(_measure, read, path) for name, read in readers.items()}
                for _ in range(turns)
            ]
            np.testing.assert_allclose(*(tail for _, _, tail in runs[0].values()), atol=1e-4)
            best = {name: min(run[name][:2] for run in runs) for name in readers}
            cells = {name: f"{took:.1f} s, {peak:.1f} GiB" for name, (took, peak) in best.items()}
            table.append({"Rows": f"{rows:,}", **cells})
    return table


@measurement(quick={"rows": 200}, timed=True, code=("python/neuralbandit/_data", "cpp/bindings"))
def people(rows: int = 200_000) -> Table:
    """A batch's contexts and visitors, from five columns of text, three of floats, two of integers
    and an id. The best of three turns counts, in CPU time."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {f"word{i}": random.choice(["alpha", "beta", "gamma"], rows) for i in range(5)}
        | {f"real{i}": random.normal(0, 100, rows).round(2) for i in range(3)}
        | {f"count{i}": random.integers(100, size=rows) for i in range(2)}
        | {"id": np.arange(rows)}
    )

    def micros(source: Any) -> str:
        turns = timeit.repeat(
            lambda: read_people(source, "id"), timer=time.process_time, repeat=3, number=1
        )
        return f"{min(turns) / rows * 1e6:.2f}"

    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(csv := Path(folder) / "people.csv", index=False)
        frame.to_parquet(parquet := Path(folder) / "people.parquet")
        polars = pl.from_pandas(frame)
        sources = {"pandas": frame, "Polars": polars, "Arrow": polars.to_arrow()}
        sources |= {"Dicts": frame.to_dict("records"), "CSV": csv, "Parquet": parquet}
        return [{"People": name, "µs a row": micros(source)} for name, source in sources.items()]


def _ages_and_prices(path: Path) -> pd.DataFrame:
    X, _ = nb.datasets.read_table(path, label=-1, scale=False)
    return pd.DataFrame(X[:, [0, -1 - len(awkward_files.CITIES)]])


def _verdict(read: Callable[[Path], Any], path: Path) -> str:
    """Right means every row and no other, with both columns of numbers read as numbers."""
    try:
        frame = read(path)
    except (ValueError, duckdb.Error, pl.exceptions.PolarsError):
        return "error"
    numbers = frame.select_dtypes("number")
    is_right = numbers.shape[1] == 2 and np.array_equal(numbers.iloc[:, 1], awkward_files.PRICES)
    return "right" if is_right else "misread"


@measurement(quick={}, code=CODE)
def awkward() -> Table:
    """Each library is left to work the file out for itself, with whatever detection it has."""
    readers: dict[str, Callable[[Path], Any]] = {
        f"DuckDB {duckdb.__version__}": lambda path: duckdb.read_csv(str(path)).df(),
        f"pandas {pd.__version__}, with its Python engine": lambda path: pd.read_csv(
            path, sep=None, engine="python", skipinitialspace=True
        ),
        f"Polars {pl.__version__}": lambda path: pd.DataFrame(
            pl.read_csv(path, infer_schema_length=None).to_dict()
        ),
        "`read_table`": _ages_and_prices,
    }
    counts: dict[str, Counter[str]] = {name: Counter() for name in readers}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for number, (what, content) in enumerate(awkward_files.FILES.items()):
            path = Path(folder) / f"{number}.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            verdicts = [_verdict(read, path) for read in readers.values()]
            print(f"{what}: {', '.join(verdicts)}")
            for name, verdict in zip(readers, verdicts, strict=True):
                counts[name][verdict] += 1
    return [
        {"Reader": name, **{kind.capitalize(): n[kind] for kind in ("right", "error", "misread")}}
        for name, n in counts.items()
    ]


def _command_line(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "neuralbandit", *map(str, arguments), "--json"]
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


@measurement(quick={"at_most": 1, "rounds": 100}, code=CODE)
def files(at_most: int | None = None, rounds: int = 10_000) -> Figures:
    """Plays each public table from the command line, with no option but its label, and evaluates
    each log with none but its three columns."""
    items = {f"obd/{sample}/item_context.csv.gz": "item_feature_3" for sample in OBD_SAMPLES}
    tables, logs = [*(items | LABELS).items()][:at_most], [*OBD_SAMPLES.values()][:at_most]
    for name, label in tables:
        result = _command_line("run", data_file(name), "--label", label, "--rounds", rounds)
        assert result["rounds"] == rounds
    for name in logs:
        assert (
            "logging policy" in _command_line("evaluate", data_file(name), *OBD_ROLES)["policies"]
        )
    return {"count": str(len(tables) + len(logs))}
