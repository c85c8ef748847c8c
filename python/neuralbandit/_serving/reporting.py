"""From an agent's past to its report."""

import math
from pathlib import Path

import numpy as np

from neuralbandit._serving.cluster import registry
from neuralbandit._serving.history import HELD_OUT, NAMELESS, Past
from neuralbandit._serving.report import Counts, Outcomes, Report, build


def as_report(past: Past, name: str) -> Report:
    columns, stats = past.columns, past.stats
    requests, shares = columns["numbers"] - columns["positions"], None
    if past.former_holdouts:
        ends, former = np.transpose(past.former_holdouts)
        shares = np.append(former, past.settings["holdout"])[np.searchsorted(ends, requests)]
    outcomes = Outcomes(
        columns["times"],
        np.where(columns["flags"] & NAMELESS, -1, columns["arms"]),
        columns["names"],
        columns["rewards"],
        columns["probabilities"],
        columns["positions"],
        columns["contexts"],
        columns["flags"] & HELD_OUT > 0,
        columns["visitors"],
        requests,
        columns["times"] + columns["windows"] >= past.now,
        shares,
    )
    counts = Counts(
        stats.late, stats.dropped, stats.unrecorded, stats.skipped, stats.clipped, stats.pending
    )
    return build(outcomes, [change.time for change in stats.changes], counts, name, stats.budgets)


def report_of(place: str | Path, name: str = "default", since: float | None = None) -> Report:
    """The report of a journal or a store's URL, as of its latest event. It writes nothing."""
    with registry.reading(place, name) as store:
        state = store.recover()
        past = Past(state, state.status().time, -math.inf if since is None else since)
        return as_report(past.read(store), name)
