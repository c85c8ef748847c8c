"""Run the paper's experiments, and write its figures and their numbers to a folder."""

import argparse
import sys
from pathlib import Path

from neuralbandit import datasets
from neuralbandit._base import checks
from neuralbandit._base.files import replace_file
from neuralbandit._cli import workers
from neuralbandit._experiments.comparison import plots
from neuralbandit._experiments.comparison.driver import compare
from neuralbandit._experiments.paper import claims, experiments, figures

_SEEDS = 20
_QUICK_SEEDS, _QUICK_SHORTENING = 3, 50
_QUICK_NOTE = (
    f"A quick run is {_QUICK_SHORTENING} times shorter than the paper's. It shows that everything "
    "works, and is no test of the claims.\n"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "figures",
        nargs="*",
        metavar="FIGURE",
        help="1 (synthetic), 2 or 3 (Covertype), 4 or 5 (Covertype with drift); default: all",
    )
    add("--quick", action="store_true", help="short runs, which take about a minute in all")
    add(
        "--folder",
        default="figures",
        metavar="FOLDER",
        help="for the figures, and for the runs, so that the command resumes (default: figures)",
    )
    workers.add_arguments(parser, f"{_SEEDS}, or {_QUICK_SEEDS} with --quick")


def execute(arguments: argparse.Namespace) -> None:
    known = [str(number) for number in figures.FIGURES]
    numbers = sorted({int(checks.one_of("FIGURE", n, known)) for n in arguments.figures or known})
    seeds = workers.checked_seeds(arguments, _QUICK_SEEDS if arguments.quick else _SEEDS)
    plots.require_matplotlib()
    folder = Path(arguments.folder).expanduser()
    with workers.started(arguments) as n_jobs:
        chosen = _experiments(numbers, _QUICK_SHORTENING if arguments.quick else 1)
        for position, experiment in enumerate(chosen, 1):
            print(f"Experiment {position} of {len(chosen)}: {experiment.title}", file=sys.stderr)
            comparison = compare(
                experiment.policies,
                experiment.make_stream,
                seeds=seeds,
                n_jobs=n_jobs,
                folder=folder / "runs",
                progress=True,
            )
            for number in numbers:
                if figures.FIGURES[number].experiment == experiment.name:
                    figures.write(number, experiment, comparison, folder)
            comparison.save(folder / f"{experiment.name}.nbr")
            text = f"# Results on {experiment.title}\n\n```text\n{comparison}\n```\n\n"
            text += _QUICK_NOTE if arguments.quick else claims.as_markdown(experiment, comparison)
            replace_file(folder / f"{experiment.name}.md", [text.encode()])
            print(text, flush=True)
    print(f"The figures and their numbers are in {folder}", file=sys.stderr)


def _experiments(numbers: list[int], shorten: int) -> list[experiments.Experiment]:
    names = {figures.FIGURES[number].experiment for number in numbers}
    every = [experiments.synthetic(shorten)]
    if names - {"synthetic"}:
        try:
            table = datasets.covertype()
        except OSError as error:
            raise OSError(f"{error}; 'neuralbandit reproduce 1' needs no data") from error
        every += [experiments.covertype(table, drifts, shorten) for drifts in (False, True)]
    return [experiment for experiment in every if experiment.name in names]
