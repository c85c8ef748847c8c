"""Boils outcomes down to the few hundred numbers that a report shows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._serving.report.lift import Mean, interval, mean_of, typical_reward
from neuralbandit._serving.report.outcomes import Counts, Outcomes
from neuralbandit._serving.report.segments import find_segments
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


class Summary:
    """Until a window has closed, it has no timeline, and the defaults below stand."""

    timeline: Timeline | None = None
    agent: Mean | None = None
    holdout: Mean | None = None
    lift: float | None = None
    interval: tuple[float, float] | None = None
    uncompared = 0  # decisions made while nobody was held out
    ungraded = 0  # the others that have no reward, not even a default
    arms: tuple[Arm, ...] = ()  # those shown most

    def __init__(
        self,
        outcomes: Outcomes,
        changes: Iterable[float],
        counts: Counts,
        name: str,
        budgets: Mapping[str, Any],  # as in `Stats`
    ) -> None:
        self.name, self.counts, self.budgets = name, counts, budgets
        self.open = int(outcomes.is_open.sum()) + counts.pending
        self.changes = sorted(map(float, changes))
        clusters = np.where(outcomes.visitors >= 0, outcomes.visitors, -1 - outcomes.requests)
        self.segments, self.features = find_segments(outcomes, clusters, budgets)
        if (closed := ~outcomes.is_open).any():
            self._measure(outcomes, closed, clusters[closed])

    def _measure(self, outcomes: Outcomes, closed: NDArray[Any], clusters: NDArray[Any]) -> None:
        times, rewards = outcomes.times[closed], outcomes.rewards[closed].astype(float)
        held, arms, graded = (
            outcomes.held_out[closed],
            outcomes.arms[closed] + 1,
            ~np.isnan(rewards),
        )

        # Weights make both groups stand for the same time, if the hold-out's share changed.
        weights, compared = np.ones(len(times)), np.ones(len(times), bool)
        if outcomes.holdout is not None and held.any():
            share = outcomes.holdout[closed]
            weights, compared = 1 / np.where(held, share, 1 - share), (share > 0) & (share < 1)
        # And a graded decision stands for the ungraded ones of its arm, in its group.
        cells = (arms * 2 + held) * 2 + compared
        weights *= (np.bincount(cells) / np.bincount(cells, graded).clip(1))[cells]
        self.uncompared, self.ungraded = int((~compared).sum()), int((compared & ~graded).sum())

        def mean(rows: NDArray[Any]) -> Mean | None:
            rows = rows[graded[rows]]
            return mean_of(rewards[rows], weights[rows], clusters[rows])

        self.are_clicks = bool(np.isin(rewards[graded], (0, 1)).all())
        self.agent, self.holdout = (mean(np.flatnonzero(compared & one)) for one in (~held, held))
        if self.agent and self.holdout:
            self.lift = self.agent.value - self.holdout.value
            self.interval = interval(self.agent, self.holdout, typical_reward(rewards[graded]))

        smaller = int((held & graded).sum() or graded.sum())
        most_periods = min(max(smaller // ROWS_A_PERIOD, MIN_PERIODS), MAX_PERIODS)
        self.timeline = Timeline.spanning(times, most_periods)
        periods = self.timeline.period_of(times)
        by_period = np.split(np.argsort(periods, kind="stable"), np.bincount(periods).cumsum()[:-1])
        self.decisions_by_period = np.bincount(periods[~held])  # the agent's
        self.agent_by_period = [mean(rows[~held[rows]]) for rows in by_period]
        self.holdout_by_period = [mean(rows[held[rows]]) for rows in by_period]
        names = [None, *outcomes.arm_names]
        self.arms = _most_shown(names, arms[~held], rewards[~held], periods[~held])
        self.n_arms = int(np.count_nonzero(np.bincount(arms[~held])))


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
