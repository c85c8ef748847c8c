"""Boils outcomes down to the few hundred numbers that a report shows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._serving.report.lift import Mean, interval, mean_of, typical_reward
from neuralbandit._serving.report.outcomes import Counts, Outcomes
from neuralbandit._serving.report.timeline import Timeline

MIN_PERIODS, MAX_PERIODS = 12, 72
ROWS_A_PERIOD = 200  # of the smaller group; with fewer, the chart is mostly noise
LISTED_ARMS = 15


@dataclass(frozen=True)
class Arm:
    name: str | int | None  # None for nameless candidates
    decisions: int
    mean_reward: float
    shares: NDArray[Any]  # of the agent's decisions in each period


@dataclass(frozen=True)
class Summary:
    name: str
    counts: Counts
    open: int
    changes: list[float]
    timeline: Timeline | None = None  # None until a window has closed
    are_clicks: bool = False
    agent: Mean | None = None
    holdout: Mean | None = None
    lift: float | None = None
    interval: tuple[float, float] | None = None
    uncompared: int = 0  # decisions made while nobody was held out
    agent_by_period: tuple[Mean | None, ...] = ()
    holdout_by_period: tuple[Mean | None, ...] = ()
    arms: tuple[Arm, ...] = ()  # those shown most
    n_arms: int = 0


def summarise(outcomes: Outcomes, changes: Iterable[float], counts: Counts, name: str) -> Summary:
    closed = ~np.asarray(outcomes.is_open, bool)
    n_open, noticed = int((~closed).sum()), sorted(map(float, changes))
    if not closed.any():
        return Summary(name, counts, n_open, noticed)
    times, rewards = outcomes.times[closed], outcomes.rewards[closed].astype(float)
    held, visitors = outcomes.held_out[closed].astype(bool), outcomes.visitors[closed]
    clusters = np.where(visitors >= 0, visitors, -1 - outcomes.requests[closed].astype(np.int64))

    # Weights make both groups stand for the same stretch of time, if the hold-out's share changed.
    weights, compared = np.ones(len(times)), np.ones(len(times), bool)
    if outcomes.holdout is not None and held.any():
        share = outcomes.holdout[closed]
        weights, compared = 1 / np.where(held, share, 1 - share), (share > 0) & (share < 1)

    def mean(rows: NDArray[Any]) -> Mean | None:
        return mean_of(rewards[rows], weights[rows], clusters[rows])

    agent, holdout = mean(compared & ~held), mean(compared & held)
    smaller = int(held.sum()) or len(times)
    most_periods = min(max(smaller // ROWS_A_PERIOD, MIN_PERIODS), MAX_PERIODS)
    timeline = Timeline.spanning(float(times.min()), float(times.max()), most_periods)
    periods = timeline.period_of(times)
    by_period = np.split(np.argsort(periods, kind="stable"), np.bincount(periods).cumsum()[:-1])
    arms = outcomes.arms[closed][~held].astype(np.intp)
    return Summary(
        name,
        counts,
        n_open,
        noticed,
        timeline,
        are_clicks=bool(((rewards == 0) | (rewards == 1)).all()),
        agent=agent,
        holdout=holdout,
        lift=agent.value - holdout.value if agent and holdout else None,
        interval=interval(agent, holdout, typical_reward(rewards)) if agent and holdout else None,
        uncompared=int((~compared).sum()),
        agent_by_period=tuple(mean(rows[~held[rows]]) for rows in by_period),
        holdout_by_period=tuple(mean(rows[held[rows]]) for rows in by_period),
        arms=_most_shown([None, *outcomes.arm_names], arms + 1, rewards[~held], periods[~held]),
        n_arms=int(np.count_nonzero(np.bincount(arms + 1))),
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
        listed.append(Arm(names[arm], len(rows), float(rewards[rows].mean()), shares))
    return tuple(listed)
