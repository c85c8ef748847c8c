"""The options that say where an agent lives, shared by `choose` and `reward`."""

import argparse
from typing import Any

from neuralbandit._serving.agent import Agent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--storage", metavar="URL", help="sqlite:///FILE or postgresql://HOST/DATABASE")
    add("--path", metavar="FILE", help="a journal, for one process at a time")
    parser.add_argument("--name", default="default", help="which of the store's agents")


def open_agent(arguments: argparse.Namespace, **settings: Any) -> Agent:
    return Agent(path=arguments.path, storage=arguments.storage, name=arguments.name, **settings)
