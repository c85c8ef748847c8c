"""Choose an arm for each row of a table, and write the choices to a file."""

import argparse
import csv
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from neuralbandit._base.files import replace_file
from neuralbandit._base.messages import counted
from neuralbandit._cli import agents, tables
from neuralbandit._cli.serve import default_reward
from neuralbandit._data.people import read_people
from neuralbandit._data.tables import sources
from neuralbandit._serving.results import Batch

_SETTINGS = ("reward_window", "default_reward", "holdout", "sticky")
_READ = """read_csv($draft, auto_detect = false, quote = '"', escape = '"', columns = {
    visitor: 'VARCHAR', arm: 'VARCHAR', id: 'VARCHAR', probability: 'DOUBLE', held_out: 'BOOLEAN'
})"""
# An apostrophe keeps a spreadsheet from running text as a formula.
_AS_TEXT = r"regexp_replace(COLUMNS('visitor|arm'), '^(\s*[=+@-])', '''\1')"
_SELECTIONS = {".csv": f"{_AS_TEXT}, * EXCLUDE (visitor, arm)", ".parquet": "*"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("people", help="a CSV or Parquet file, with a row for each person")
    add("--visitor", required=True, metavar="COLUMN", help="their ids; the rest are features")
    add("--out", required=True, metavar="FILE", help="a .csv or .parquet file to write")
    add("--baseline", metavar="ARM", help="what the hold-out gets (default: a uniform choice)")
    agents.add_arguments(parser)
    add = parser.add_argument_group("the agent", "What is left out stays as stored.").add_argument
    add("--arms", metavar="A,B", help="the arms on offer (default: the latest list)")
    add("--reward-window", type=float, metavar="SECONDS", help="needed once; 604800 is a week")
    add("--default-reward", type=default_reward, metavar="VALUE", help="if none comes, or skip")
    add("--holdout", type=float, metavar="SHARE", help="of visitors, such as 0.05 (default: 0)")
    add("--sticky", type=float, metavar="SECONDS", help="for which a visitor keeps their choice")
    tables.add_arguments(parser, has_features=False)


def execute(arguments: argparse.Namespace) -> None:
    out = Path(arguments.out)
    if out.suffix.lower() not in _SELECTIONS:
        raise ValueError(f"--out must end in .csv or .parquet, but is {out}")
    if out.exists() and out.samefile(Path(arguments.people).expanduser()):
        raise ValueError(f"--out would overwrite the people in {out}")
    people = read_people(arguments.people, arguments.visitor, **tables.options(arguments))
    settings = {name: getattr(arguments, name) for name in _SETTINGS}
    arms = [arm.strip() for arm in (arguments.arms or "").split(",") if arm.strip()]

    def choices() -> Iterator[bytes]:
        """Runs once the file is open, so nothing is recorded if it cannot be."""
        with agents.open_agent(arguments, arms=arms or None, **settings) as agent:
            batch = agent.choose_many(people, baseline=arguments.baseline)
        yield _as_file(people.visitors, batch, out.suffix.lower())

    replace_file(out, choices())
    print(f"Wrote {counted(len(people), 'choice')} to {out}.")


def _as_file(visitors: list[str], batch: Batch, suffix: str) -> bytes:
    columns = batch.arms, batch.ids, batch.probabilities, batch.held_out
    with tempfile.TemporaryDirectory(prefix="neuralbandit-") as scratch:
        draft, final = Path(scratch, "draft"), Path(scratch, f"final{suffix}")
        with draft.open("w", encoding="utf-8", newline="") as file:
            rows = zip(visitors, *(column.tolist() for column in columns), strict=True)
            csv.writer(file).writerows(rows)
        with closing(sources.connect(Path(scratch))) as database:
            query = f"CREATE TABLE choices AS SELECT {_SELECTIONS[suffix]} FROM {_READ}"
            database.execute(query, {"draft": str(draft)})
            choices = database.table("choices")
            (choices.write_csv if suffix == ".csv" else choices.write_parquet)(str(final))
        return final.read_bytes()
