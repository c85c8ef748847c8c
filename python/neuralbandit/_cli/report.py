"""Show what an agent earned. It only reads, so the agent may be running."""

import argparse
import os
import re
from datetime import datetime, timezone
from pathlib import Path

from neuralbandit._cli import agents
from neuralbandit._serving.reporting import report_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("journal", metavar="JOURNAL_OR_URL", help="an agent's path, or its storage")
    agents.add_name(parser)
    add("--since", type=_time, metavar="DATE", help="such as 2026-03-01; UTC unless it says")
    add("--html", metavar="FILE", help="also write the report as a page")


def execute(arguments: argparse.Namespace) -> None:
    if arguments.html and _is_database(Path(arguments.html)):
        raise ValueError(f"--html would overwrite the database {arguments.html}")
    place = arguments.journal
    if "://" not in place and re.search(r"\w\s*=|:.*@", place) and not os.access(place, os.F_OK):
        # It is not repeated, as it may hold a password.
        raise ValueError("that is no file, nor a URL such as postgresql://HOST/DATABASE")
    report = report_of(place, arguments.name, arguments.since)
    if arguments.html:
        report.to_html(arguments.html)
    print(report)


def _time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r:.80} is not like 2026-03-01T09:30") from None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
