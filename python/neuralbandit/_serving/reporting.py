"""From an agent's past to its report."""

from __future__ import annotations

import math
from array import array
from contextlib import closing
from pathlib import Path

import numpy as np

from neuralbandit._data.encoding.names import Name
from neuralbandit._serving.cluster import stores
from neuralbandit._serving.history import HELD_OUT, NAMELESS, Past
from neuralbandit._serving.report import Counts, Outcomes, Report, build
from neuralbandit._serving.stores import reading, recovery, sqlite


def as_report(past: Past, name: str) -> Report:
    arms: dict[Name, int] = {}
    visitors: dict[str, int] = {}
    values, contexts = array("d"), []
    for row in past.rows:
        arm = -1 if row.flags & NAMELESS else arms.setdefault(row.arm, len(arms))
        visitor = visitors.setdefault(row.visitor, len(visitors)) if row.visitor else -1
        request = row.number - len(row.above)
        values.extend((row.time, row.reward, row.probability, len(row.above)))
        values.extend((arm, visitor, request, row.flags & HELD_OUT))
        contexts.append(row.context)
    times, rewards, probabilities, *codes = np.asarray(values).reshape(-1, 8).T
    positions, played, visited, requests, held_out = (column.astype(np.int64) for column in codes)
    header = past.state.header
    is_open = times + header.settings.reward_window >= past.now
    shares = None
    if header.former_holdouts:
        ends, former = np.transpose(header.former_holdouts)
        shares = np.append(former, header.settings.holdout)[np.searchsorted(ends, requests)]
    outcomes = Outcomes(
        times,
        played,
        list(arms),
        rewards,
        probabilities,
        positions,
        contexts,
        held_out > 0,
        visited,
        requests,
        is_open,
        shares,
    )
    stats = past.stats
    counts = Counts(stats.late, stats.dropped, stats.unrecorded, stats.skipped, stats.clipped)
    return build(outcomes, [change.time for change in stats.changes], counts, name)


def report_of(place: str | Path, name: str = "default", since: float | None = None) -> Report:
    """The report of a journal or a store's URL, as of its latest event. It writes nothing."""
    is_url = "://" in str(place)
    database = stores.reader(str(place), name) if is_url else sqlite.read_journal(Path(place))
    with closing(database):
        state = recovery.recover(database)
        if state is None:
            raise ValueError(f"{database.label} holds no agent")
        start = -math.inf if since is None else since
        moment = reading.Moment.of(state, state.progress.time)
        return as_report(reading.past(database, moment, start), name)
