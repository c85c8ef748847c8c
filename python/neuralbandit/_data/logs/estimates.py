"""From importance weights and rewards to a value, an interval and warnings about them."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

from numpy.typing import NDArray

from neuralbandit._base.exports import exported
from neuralbandit._data.logs.log import Log

METHODS = ("dr", "ips", "snips")
MIN_EFFECTIVE_ROWS = 100
MIN_EFFECTIVE_REWARDS = 100  # a rate that rests on this many events is known to about 20%
MIN_COVERED = 0.9  # the mean weight is 1 if the log tries all that the policy would
MIN_UNLOGGED = 0.001  # less may be the rounding of probabilities


@exported
@dataclass(frozen=True)
class Estimate:
    """A policy's estimated mean reward a decision, in the log's units.

    For a log of rankings, `note` says what is estimated and what that assumes.
    """

    method: str
    value: float
    interval: tuple[float, float]
    confidence: float
    effective_sample_size: float
    rows: int
    warnings: tuple[str, ...]
    note: str | None = None

    def __str__(self) -> str:
        low, high = self.interval
        summary = (
            f"{self.value:.4g} ({self.confidence:.0%} interval {low:.4g} to {high:.4g}; "
            f"{self.method}; {self.effective_sample_size:,.0f} effective rows of {self.rows:,})"
        )
        notes = [f"note: {self.note}"] if self.note else []
        return "\n".join([summary, *notes, *(f"warning: {warning}" for warning in self.warnings)])


class Evidence(NamedTuple):
    """What a log's rows say about one policy."""

    weights: NDArray[Any]  # its chance of the logged arm, over the logged probability
    corrections: NDArray[Any]  # what the reward model adds to each weighted reward, for "dr"
    unlogged: float = 0.0  # the share of its play that goes to arms that the log never tries


def estimate(method: str, evidence: Evidence, log: Log, confidence: float) -> Estimate:
    n, rewards, (low, high) = len(log), log.rewards, log._reward_range
    stands_for = 1.0 if log.weights is None else log.weights / log.weights.mean()
    weights = evidence.weights * stands_for
    total, squares = float(weights.sum()), float(weights @ weights)
    terms = evidence.weights * rewards
    if method == "dr":
        terms = terms + evidence.corrections
    elif method == "snips":  # its linearisation has the same mean, and the right variance
        ratio = weights @ rewards / total if total else rewards.mean()
        terms = ratio + evidence.weights * (rewards - ratio) * (n / total if total else 0)

    def mean_and_error(values: NDArray[Any]) -> tuple[float, float]:
        mean = float((values * stands_for).mean())
        deviations = (values - mean) * stands_for
        return mean, math.sqrt(deviations @ deviations) / n

    unbounded, error = mean_and_error(terms)
    value = min(max(unbounded, low), high)  # nearer the truth, which lies in that range
    if not squares:
        caution = "the log never played an arm that this policy would, so it says nothing about it"
        return Estimate(method, value, (low, high), confidence, 0.0, n, (caution,))

    z = NormalDist().inv_cdf((1 + confidence) / 2)
    least, most = float(rewards.min()), float(rewards.max())
    if least == most:
        least, most = low, high

    def reach(room: float) -> float:
        # Wilson's interval, generalised. If the truth lay further out, the log would hold more
        # extreme rewards and the variance would be larger; with rare clicks, that dominates.
        skew = z * z * max(room, 0) * squares / total / n / 2
        return skew + math.hypot(z * error, skew)

    unseen, cautions = _coverage(*mean_and_error(evidence.weights), evidence.unlogged)
    # Play that the log never shows may pay anything in the range, whatever it was counted as.
    counted = {"ips": (0, 0), "snips": (value, value), "dr": (low, high)}[method]
    below, above = unseen * max(counted[1] - low, 0), unseen * max(high - counted[0], 0)
    interval = (
        min(value, max(min(unbounded, high) - reach(value - least) - below, low)),
        max(value, min(unbounded + reach(most - value) + above, high)),
    )
    effective = total * total / squares
    if effective < MIN_EFFECTIVE_ROWS:
        cautions.append(f"the effective sample size is only {effective:.0f} of {n:,} rows")
    paid = weights[rewards > least]
    if (events := paid.sum() ** 2 / (paid @ paid) if paid.any() else 0) < MIN_EFFECTIVE_REWARDS:
        count = f"only {len(paid):,} of the log's {n:,} rows were rewarded"
        if round(events) < len(paid):
            count = f"of {len(paid):,} rewarded rows, in effect {events:.0f} count for this policy"
        cautions.append(f"{count}: too few to tell policies apart unless they differ greatly")
    return Estimate(method, value, interval, confidence, effective, n, tuple(cautions))


def _coverage(mean_weight: float, error: float, unlogged: float) -> tuple[float, list[str]]:
    """The share of the policy's play that the log does not show, and what to say of the weights."""
    average = f"the weights average {mean_weight:.2f} instead of 1"
    biased = "so the estimate is biased, and the interval is widened"
    if mean_weight < min(MIN_COVERED, 1 - 3 * error):
        cause = "this policy plays arms that the log seldom or never tried there"
        return max(1 - mean_weight, unlogged), [f"{average}: {cause}, {biased}"]
    cautions = []
    if mean_weight > max(1 / MIN_COVERED, 1 + 3 * error):
        cautions.append(
            f"{average}: the logged probabilities are too small, rows were filtered out, or the "
            "policy was trained on these rows"
        )
    if unlogged < MIN_UNLOGGED:
        return 0.0, cautions
    cause = f"this policy gives {unlogged:.1%} of its play to arms that the log never tried"
    return unlogged, [f"{cause}, {biased}", *cautions]
