"""The options that say how to read a file, shared by the commands."""

import argparse
from typing import Any

from neuralbandit._data.tables.options import ReadOptions


def add_arguments(parser: argparse.ArgumentParser, *, has_features: bool = True) -> None:
    add = parser.add_argument_group("reading a file (worked out unless given)").add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    if has_features:
        add("--features", metavar="COLUMN", help="use only these columns", **many)
    add("--ignore", metavar="COLUMN", help="leave out these columns", **many)
    add("--categorical", metavar="COLUMN", help="take these as categories, as written", **many)
    add("--missing", metavar="TEXT", help="more ways of writing a missing value", **many)
    add("--encoding", metavar="NAME", help="default: utf-8")
    add("--separator", metavar="CHARACTER", help="what stands between cells")
    add("--decimal", metavar="MARK", help="'.' or ','")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--skip-lines", type=int, metavar="N", help="lines above the table")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {
        name: getattr(arguments, name, None) for name in (*ReadOptions.__annotations__, "features")
    }
    return {name: value for name, value in given.items() if value is not None}
