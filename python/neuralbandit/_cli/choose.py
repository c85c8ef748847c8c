"""Choose an arm for each row of a table, and write the choices to a file."""

import argparse
import csv
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from neuralbandit._base.files import as_csv, replace_file
from neuralbandit._base.messages import counted
from neuralbandit._cli import agents, tables
from neuralbandit._data.encoding import Columns, load_context
from neuralbandit._data.logs.matching import unmatched_features
from neuralbandit._data.people import read_people
from neuralbandit._data.tables import sources

_COLUMNS = dict.fromkeys(("visitor", "arm", "id"), "TEXT") | {
    "probability": "DOUBLE",
    "held_out": "BOOL",
}
_SAMPLED_ROWS = 100  # to compare with the features that the agent knows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("people", help="a CSV or Parquet file, with a row for each person")
    add("--visitor", required=True, metavar="COLUMN", help="their ids; the rest are features")
    add("--out", required=True, metavar="FILE", help="a .csv or .parquet file to write")
    add("--baseline", metavar="ARM", help="what the hold-out gets (default: a uniform choice)")
    agents.add_place(parser)
    agents.add_settings(parser)
    tables.add_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    out = Path(arguments.out)
    if (as_file := {".csv": as_csv, ".parquet": _as_parquet}.get(out.suffix.lower())) is None:
        raise ValueError(f"--out must end in .csv or .parquet, but is {out}")
    if out.exists() and out.samefile(Path(arguments.people).expanduser()):
        raise ValueError(f"--out would overwrite the people in {out}")
    people = read_people(arguments.people, arguments.visitor, **tables.options(arguments))
    sample = Columns.from_contexts(list(map(load_context, people.contexts[:_SAMPLED_ROWS])))

    def choices() -> Iterator[bytes]:
        """Runs once the file is open, so nothing is recorded if it cannot be."""
        with agents.open_for_batches(arguments) as agent:
            agent.flush()  # so that it knows the features of the last batch
            known = agent._look(lambda: agent._driver.state.named.engine.vocabulary())
            if odd := unmatched_features(known, sample, None, "file"):
                warnings.warn(f"{odd}; a column's name and type must stay the same", stacklevel=1)
            batch = agent.choose_many(people, baseline=arguments.baseline)
        columns = batch.arms, batch.ids, batch.probabilities, batch.held_out
        yield as_file(_COLUMNS, zip(people.visitors, *(c.tolist() for c in columns), strict=True))

    replace_file(out, choices())
    print(f"Wrote {counted(len(people), 'choice')} to {out}.")


def _as_parquet(columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> bytes:
    """By way of a CSV file, since DuckDB takes rows from Python only slowly."""
    with tempfile.TemporaryDirectory(prefix="neuralbandit-") as scratch:
        draft, final = Path(scratch, "draft"), Path(scratch, "final")
        with draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        with closing(sources.connect(Path(scratch))) as database:
            dialect = {"auto_detect": False, "quotechar": '"', "escapechar": '"'}
            database.read_csv(str(draft), columns=columns, **dialect).write_parquet(str(final))
        return final.read_bytes()
