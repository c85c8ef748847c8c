"""Boils outcomes down to the few hundred numbers that a report shows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._serving.report.lift import Mean, interval, mean_of, typical_reward
from neuralbandit._serving.report.outcomes import Counts, Outcomes
from neuralbandit._serving.report.segments import Segment, find_segments
from neuralbandit._serving.report.timeline import Timeline

MIN_PERIODS, MAX_PERIODS = 12, 72
ROWS_A_PERIOD = 200  # of the smaller group; with fewer, the chart is mostly noise
LISTED_ARMS = 15


@dataclass(frozen=True)
class Arm:
    name: str | int | None  # None for nameless candidates
    share: float  # of the agent's decisions
    mean_reward: float | None
    shares: NDArray[Any]  # in each period


@dataclass(frozen=True)
class Summary:
    name: str
    counts: Counts
    open: int
    changes: list[float]
    budgets: Mapping[str, Any]  # as in `Stats`
    timeline: Timeline | None = None  # None until a window has closed
    are_clicks: bool = False
    agent: Mean | None = None
    holdout: Mean | None = None
    lift: float | None = None
    interval: tuple[float, float] | None = None
    uncompared: int = 0  # decisions made while nobody was held out
    ungraded: int = 0  # the others that have no reward, not even a default
    decisions_by_period: tuple[int, ...] = ()  # the agent's
    agent_by_period: tuple[Mean | None, ...] = ()
    holdout_by_period: tuple[Mean | None, ...] = ()
    arms: tuple[Arm, ...] = ()  # those shown most
    n_arms: int = 0
    segments: list[Segment] = field(default_factory=list)
    features: dict[str, float] = field(default_factory=dict)


def summarise(
    outcomes: Outcomes,
    changes: Iterable[float],
    counts: Counts,
    name: str,
    budgets: Mapping[str, Any],
) -> Summary:
    closed = ~outcomes.is_open
    n_open, noticed = int((~closed).sum()), sorted(map(float, changes))
    if not closed.any():
        return Summary(name, counts, n_open, noticed, budgets)
    times, rewards = outcomes.times[closed], outcomes.rewards[closed].astype(float)
    held, arms, graded = outcomes.held_out[closed], outcomes.arms[closed] + 1, ~np.isnan(rewards)
    clusters = np.where(outcomes.visitors >= 0, outcomes.visitors, -1 - outcomes.requests)
    segments, features = find_segments(outcomes, clusters)
    clusters = clusters[closed]

    # Weights make both groups stand for the same stretch of time, if the hold-out's share changed.
    weights, compared = np.ones(len(times)), np.ones(len(times), bool)
    if outcomes.holdout is not None and held.any():
        share = outcomes.holdout[closed]
        weights, compared = 1 / np.where(held, share, 1 - share), (share > 0) & (share < 1)
    # And a graded decision stands for the ungraded ones of its arm, in its group.
    cells = (arms * 2 + held) * 2 + compared
    weights *= (np.bincount(cells) / np.bincount(cells, graded).clip(1))[cells]

    def mean(rows: NDArray[Any]) -> Mean | None:
        rows = rows[graded[rows]]
        return mean_of(rewards[rows], weights[rows], clusters[rows])

    agent, holdout = (mean(np.flatnonzero(compared & group)) for group in (~held, held))
    smaller = int((held & graded).sum() or graded.sum())
    most_periods = min(max(smaller // ROWS_A_PERIOD, MIN_PERIODS), MAX_PERIODS)
    timeline = Timeline.spanning(float(times.min()), float(times.max()), most_periods)
    periods = timeline.period_of(times)
    by_period = np.split(np.argsort(periods, kind="stable"), np.bincount(periods).cumsum()[:-1])
    known = rewards[graded]
    return Summary(
        name,
        counts,
        n_open,
        noticed,
        budgets,
        timeline,
        are_clicks=bool(((known == 0) | (known == 1)).all()),
        agent=agent,
        holdout=holdout,
        lift=agent.value - holdout.value if agent and holdout else None,
        interval=interval(agent, holdout, typical_reward(known)) if agent and holdout else None,
        uncompared=int((~compared).sum()),
        ungraded=int((compared & ~graded).sum()),
        decisions_by_period=tuple(np.bincount(periods[~held]).tolist()),
        agent_by_period=tuple(mean(rows[~held[rows]]) for rows in by_period),
        holdout_by_period=tuple(mean(rows[held[rows]]) for rows in by_period),
        arms=_most_shown([None, *outcomes.arm_names], arms[~held], rewards[~held], periods[~held]),
        n_arms=int(np.count_nonzero(np.bincount(arms[~held]))),
        segments=segments,
        features=features,
    )


def _most_shown(
    names: list[str | int | None], arms: NDArray[Any], rewards: NDArray[Any], periods: NDArray[Any]
) -> tuple[Arm, ...]:
    if not len(arms):
        return ()
    decisions, per_period = np.bincount(arms), np.bincount(periods)
    # The latest decisions count again, so that today's favourite is there however new it is.
    latest = arms[periods >= np.quantile(periods, 0.9, method="lower")]
    standing = decisions / len(arms) + np.bincount(latest, minlength=len(decisions)) / len(latest)
    listed = []
    for arm in np.argsort(-standing, kind="stable")[: min(LISTED_ARMS, (decisions > 0).sum())]:
        rows = np.flatnonzero(arms == arm)
        shares = np.bincount(periods[rows], minlength=len(per_period)) / per_period.clip(1)
        mean = None if np.isnan(rewards[rows]).all() else float(np.nanmean(rewards[rows]))
        listed.append(Arm(names[arm], len(rows) / len(arms), mean, shares))
    return tuple(listed)
