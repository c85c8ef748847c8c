"""Estimate what policies would have earned on a log of past decisions."""

import argparse
import json
import re
from dataclasses import asdict
from pathlib import Path

from neuralbandit._base import checks
from neuralbandit._cli import tables
from neuralbandit._cli.policies import DEFAULT_POLICY, POLICIES, policy_named
from neuralbandit._data.logs.estimates import METHODS
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.readers.table import Roles
from neuralbandit._data.logs.readers.vw import looks_like_vw
from neuralbandit._data.logs.scoreboard import Contender, compare_on_log, format_report
from neuralbandit._policies.native import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "log",
        metavar="LOG",
        help="a CSV, TSV or Parquet file with one decision a row, or a Vowpal Wabbit log",
    )
    add("--format", choices=("table", "vw"), help="default: what the first lines look like")
    for role, meaning in [
        ("action", "the arm that was played"),
        ("reward", "what it paid"),
        ("probability", "the chance that it had of being played, or a constant such as 0.25"),
    ]:
        add(f"--{role}", default=role, metavar="COLUMN", help=f"{meaning} (default: {role})")
    add("--available", metavar="COLUMN", help="the arms on offer, separated by | or commas")
    add("--time", metavar="COLUMN", help="when the decision was made; not used as a feature")
    add("--position", metavar="COLUMN", help="the slot in a ranking, from 0 or from 1")
    add("--context", metavar="COLUMN", help="JSON objects, whose keys are features")
    add("--items", metavar="FILE", help="a table that describes the arms, one a row")
    add("--item-key", metavar="COLUMN", help="its column that names the arm (default: --action)")
    add(
        "--policy",
        nargs="+",
        action="extend",
        metavar="NAME",
        help=f"any of {', '.join(POLICIES)}, which learn as they go, or the file of a saved "
        f"policy, scored as it stands (default: {DEFAULT_POLICY})",
    )
    add("--method", choices=METHODS, default="dr", help="the estimate to show (default: dr)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--json", action="store_true", help="print one JSON object, with every estimate")
    tables.add_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    seed = checks.seed(arguments.seed)
    contenders: dict[str, Contender] = {
        name: load(name) if name not in POLICIES and Path(name).is_file() else policy_named(name)
        for name in arguments.policy or [DEFAULT_POLICY]
    }
    log = _read(arguments)
    results = compare_on_log(contenders, log, seed)
    if not arguments.json:
        print(format_report(results, arguments.method))
        return
    policies = {
        name: {method: asdict(estimate) for method, estimate in estimates.items()}
        for name, estimates in results.items()
    }
    summary = {"log": arguments.log, "rows": len(log), "arms": log.n_arms, "seed": seed}
    print(json.dumps({**summary, "policies": policies}))


def _read(arguments: argparse.Namespace) -> Log:
    path = arguments.log
    named = {name: getattr(arguments, name) for name in (*Roles._fields, "items", "item_key")}
    options = named | tables.options(arguments)
    # A pipe can be read only once.
    if arguments.format == "vw" or (
        not arguments.format and Path(path).expanduser().is_file() and looks_like_vw(path)
    ):
        if flags := [name for name, value in options.items() if value not in (None, name)]:
            raise ValueError(
                f"--{flags[0].replace('_', '-')} is for tables, but {path} is read as a Vowpal "
                "Wabbit log; leave it out, or pass --format table"
            )
        return Log.from_vw(path)
    if re.fullmatch(r"\d*\.\d+", arguments.probability):
        options["probability"] = float(arguments.probability)
    return Log.from_table(path, **options)
