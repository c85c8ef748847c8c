"""Report a table of rewards, such as yesterday's orders. Sending one again is safe."""

import argparse
import re
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.messages import counted, report_reading
from neuralbandit._cli import agents, tables
from neuralbandit._data.tables.table import EmptyTableError, Table, open_table
from neuralbandit._serving.agent import VERDICTS

_ALWAYS_SHOWN = 4  # of the verdicts
_NAMES_ZONE = re.compile(r":\d\d.*(Z|UTC|GMT|[+-]\d\d:?(\d\d)?)$")
_ZONE_STEP = 900  # seconds; no zone's offset changes within a quarter of an hour


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rewards", help="a CSV or Parquet file, with a row for each reward")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--visitor", metavar="COLUMN", help="whose each is; it needs --time")
    add("--id", metavar="COLUMN", help="or the id of the choice that earned each")
    add = parser.add_argument
    add("--value", required=True, metavar="COLUMN", help="the rewards")
    add("--time", metavar="COLUMN", help="when each happened")
    add("--time-zone", type=_zone, metavar="ZONE", help="of times that name none (default: UTC)")
    add("--part", metavar="COLUMN", help="what tells rewards apart, such as an order's number")
    agents.add_place(parser)
    tables.add_arguments(parser, has_features=False)


def execute(arguments: argparse.Namespace) -> None:
    if arguments.visitor is not None and arguments.time is None:
        raise ValueError(
            "--visitor needs --time, which says which of their choices earned a reward"
        )
    labels = arguments.id, arguments.visitor, arguments.part
    wanted = [name for name in (arguments.value, arguments.time, *labels) if name is not None]
    columns: list[Any] = [[], [], None, None, None]
    with (
        suppress(EmptyTableError),
        open_table(arguments.rewards, tables.options(arguments), wanted) as table,
    ):
        values = table.rewards(table.find(arguments.value))
        texts = [name and table.cells.texts(table.find(name)) for name in labels]
        columns = [values, *texts, arguments.time and _times(table, arguments)]
        report_reading(arguments.rewards, table.describe(), table.notes)
    with agents.open_for_batches(arguments) as agent:
        counts = np.bincount(agent._reward_many(*columns), minlength=_ALWAYS_SHOWN)
    verdicts = [f"{n:,} {VERDICTS[at]}" for at, n in enumerate(counts) if n or at < _ALWAYS_SHOWN]
    print(f"{counted(len(columns[0]), 'row')}: {', '.join(verdicts)}.")


def _times(table: Table, arguments: argparse.Namespace) -> NDArray[np.float64]:
    times = table.times(at := table.find(arguments.time))
    table.require(np.isfinite(times), times, at, "times")
    if len(times) > 1 and not (times % 86400).any():
        table.notes.append("the times are whole days, so each goes to a choice of the day before")
    is_unix = table.kind(at) == "number" and np.array_equal(times, table.numbers(at))
    if arguments.time_zone is None or is_unix:
        return times
    if _NAMES_ZONE.search(table.cells.head(at)[0]):
        raise ValueError(f"the times in {table.names[at]!r} name their zone; drop --time-zone")
    steps, step_of = np.unique(times // _ZONE_STEP * _ZONE_STEP, return_inverse=True)
    local = [datetime.fromtimestamp(step, timezone.utc) for step in steps]
    true = np.array([one.replace(tzinfo=arguments.time_zone).timestamp() for one in local])
    times += (true - steps)[step_of]
    return times


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise argparse.ArgumentTypeError(f"{name!r:.80} is no zone like Europe/Paris") from None
