"""Copy an agent's journal into a store that many processes can share."""

import argparse

from neuralbandit._cli import agents
from neuralbandit._serving.cluster.registry import move


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", help="the file that was an agent's path=; stop the agent first")
    parser.add_argument("storage", help=agents.STORAGE_HELP)
    agents.add_name(parser)


def execute(arguments: argparse.Namespace) -> None:
    n_pending = move(arguments.journal, arguments.storage, arguments.name)
    print(
        f"Copied, with {n_pending:,} pending decisions. Open it with storage= from now on; "
        f"{arguments.journal} is unchanged."
    )
