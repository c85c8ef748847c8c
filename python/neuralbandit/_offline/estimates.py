"""From importance weights and rewards to a value, an interval and the reasons to doubt them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from numpy.typing import NDArray

from neuralbandit._exports import exported

METHODS = ("dr", "ips", "snips")
MIN_EFFECTIVE_ROWS = 100
MIN_EFFECTIVE_REWARDS = 100  # a rate that rests on this many events is known to about 20%
MIN_COVERED = 0.9  # the mean weight is 1 if the log tries all that the policy would


@exported
@dataclass(frozen=True)
class Estimate:
    """A policy's estimated mean reward a decision, in the log's units."""

    method: str
    value: float
    interval: tuple[float, float]
    confidence: float
    effective_sample_size: float
    rows: int
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        low, high = self.interval
        summary = (
            f"{self.value:.4g} ({self.confidence:.0%} interval {low:.4g} to {high:.4g}; "
            f"{self.method}; {self.effective_sample_size:,.0f} effective rows of {self.rows:,})"
        )
        return "\n".join([summary, *(f"warning: {warning}" for warning in self.warnings)])


def estimate(
    method: str,
    weights: NDArray[Any],
    rewards: NDArray[Any],
    corrections: NDArray[Any],
    reward_range: tuple[float, float],
    confidence: float,
) -> Estimate:
    """`corrections` is what the reward model adds to each row's weighted reward, for "dr"."""
    n, total, squares = len(weights), float(weights.sum()), float(weights @ weights)
    terms = weights * rewards
    if method == "dr":
        terms = terms + corrections
    elif method == "snips":  # its linearisation has the same mean, and the right variance
        ratio = terms.sum() / total if total else rewards.mean()
        terms = ratio + weights * (rewards - ratio) * (n / total if total else 0)
    value = float(terms.mean())
    if not squares:
        doubt = "the log never played an arm that this policy would, so it says nothing about it"
        return Estimate(method, value, reward_range, confidence, 0.0, n, (doubt,))

    z = NormalDist().inv_cdf((1 + confidence) / 2)
    least, most = float(rewards.min()), float(rewards.max())
    if least == most:
        least, most = reward_range
    covered = total / n
    is_short = covered < min(MIN_COVERED, 1 - 3 * weights.std() / math.sqrt(n))

    def reach(room: float) -> float:
        # Wilson's interval, generalised. If the truth lay further out, the log would hold more
        # extreme rewards and the variance would be larger; with rare clicks, that dominates.
        skew = z * z * max(room, 0) * squares / total / n / 2
        unseen = (1 - covered) * (most - least) if is_short else 0.0
        return skew + math.sqrt(z * z * float(terms.var()) / n + skew * skew) + unseen

    interval = (
        min(value, max(value - reach(value - least), reward_range[0])),
        max(value, min(value + reach(most - value), reward_range[1])),
    )
    effective = total * total / squares
    doubts = []
    if is_short:
        doubts.append(
            f"the weights average {covered:.2f} instead of 1: this policy plays arms that the log "
            "seldom or never tried there, so the estimate is biased, and the interval is widened"
        )
    elif covered > max(1 / MIN_COVERED, 1 + 3 * weights.std() / math.sqrt(n)):
        doubts.append(
            f"the weights average {covered:.2f} instead of 1: the logged probabilities are too "
            "small, rows were filtered out, or the policy was trained on these rows"
        )
    if effective < MIN_EFFECTIVE_ROWS:
        doubts.append(f"the effective sample size is only {effective:.0f} of {n:,} rows")
    paid = weights[rewards > least]
    if (events := paid.sum() ** 2 / (paid @ paid) if paid.any() else 0) < MIN_EFFECTIVE_REWARDS:
        count = f"only {len(paid):,} of the log's {n:,} rows were rewarded"
        if round(events) < len(paid):
            count = f"of {len(paid):,} rewarded rows, in effect {events:.0f} count for this policy"
        doubts.append(f"{count}: too few to tell policies apart unless they differ greatly")
    return Estimate(method, value, interval, confidence, effective, n, tuple(doubts))
