"""Play several policies on the same streams, over several seeds, and compare them."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from neuralbandit._base import checks
from neuralbandit._cli import data, workers
from neuralbandit._cli.policies import POLICIES, policy_named
from neuralbandit._core import simd
from neuralbandit._experiments.comparison import plots, tables
from neuralbandit._experiments.comparison.comparison import Comparison
from neuralbandit._experiments.comparison.driver import CompareError, compare

_POLICIES = ("adaptive", "nb2", "nb3", "linucb", "banditron")
_POLICIES_FOR_CANDIDATES = ("adaptive", "linucb", "contextualthompson")
_SEEDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data.add_arguments(parser)
    add = parser.add_argument
    add(
        "--policy",
        nargs="+",
        action="extend",
        metavar="NAME",
        help=f"any of {', '.join(POLICIES)} (default: {' '.join(_POLICIES)}; "
        f"on {data.FRONT_PAGE}, {' '.join(_POLICIES_FOR_CANDIDATES)})",
    )
    workers.add_arguments(parser, str(_SEEDS))
    add("--folder", metavar="FOLDER", help="keep each finished run here, and resume from them")
    add("--plot", metavar="FILE", help="draw the regret, as .png, .svg or .pdf")
    add("--csv", metavar="FILE", help="write a row for each run")
    add("--save", metavar="FILE", help="write every run, for nb.Comparison.load")
    add("--json", action="store_true", help="print one JSON object")


def execute(arguments: argparse.Namespace) -> None:
    usual = _POLICIES_FOR_CANDIDATES if data.has_candidates(arguments) else _POLICIES
    names = ",".join(arguments.policy or usual).lower().replace(",", " ").split()
    policies = {name: policy_named(name) for name in names}
    seeds = workers.checked_seeds(arguments, _SEEDS)
    _check_outputs(arguments)
    with workers.started(arguments) as n_jobs:
        make_stream = data.stream_maker(arguments)
        try:
            comparison = compare(
                policies, make_stream, seeds=seeds, n_jobs=n_jobs, folder=arguments.folder
            )
        except CompareError as error:
            if error.finished:
                _report(error.finished, arguments)
            raise
    _report(comparison, arguments)


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Before the runs, which may take hours."""
    taken = {Path(arguments.data).expanduser().resolve(): "DATA"}
    folder = None if arguments.folder is None else Path(arguments.folder).expanduser().resolve()
    to_be_made = [] if folder is None else [folder, *folder.parents]
    for option in ("plot", "csv", "save"):
        if (name := getattr(arguments, option)) is None:
            continue
        path = Path(name).resolve()
        if path.is_dir() or path in to_be_made:
            raise ValueError(f"--{option} must name a file, but {name} is a folder")
        if not path.parent.is_dir() and path.parent not in to_be_made:
            raise ValueError(f"cannot write {name}: there is no folder {path.parent}")
        if (owner := taken.setdefault(path, f"--{option}")) != f"--{option}":
            raise ValueError(f"--{option} would overwrite {name}, which is also {owner}")
    if arguments.plot is not None:
        suffix = Path(arguments.plot).suffix.lower()
        checks.one_of("the ending of --plot", suffix, (".png", ".svg", ".pdf"))
        plots.require_matplotlib()


def _report(comparison: Comparison, arguments: argparse.Namespace) -> None:
    if arguments.save is not None:
        comparison.save(arguments.save)
    if arguments.csv is not None:
        comparison.to_csv(arguments.csv)
    if arguments.plot is not None:
        figure = plots.new_figure((9, 8))
        above, below = figure.subplots(2)
        comparison.plot(ax=above)
        comparison.plot("regret_per_round", ax=below)
        figure.savefig(arguments.plot)
    print(json.dumps(_as_data(comparison, arguments.data)) if arguments.json else comparison)


def _as_data(comparison: Comparison, source: str) -> dict[str, Any]:
    last = tables.common_last_rounds(comparison)
    policies: dict[str, dict[str, Any]] = {}
    for name, results in comparison.items():
        policies[name] = {"seeds": len(results), "rounds_per_second": tables.pace(results)}
        for measure, (mean, margin) in tables.summary(results, last).items():
            interval = None if math.isnan(margin) else [mean - margin, mean + margin]
            policies[name] |= {measure: mean, f"{measure}_interval": interval}
    rounds = next(iter(comparison.values()))[0].rounds
    common = {"data": source, "rounds": rounds, "last_rounds": last, "simd": simd()}
    return {**common, "policies": policies}
