"""Who gets what: a tree over the agent's latest choices, pruned to what the rewards bear out.

An agent's choices also follow noise, and keen visitors click more on everything. So a split stays
only if the best arm changes across it: on each side, that side's arm beats the other side's. Under
a budget the dearer arm may be best on both, and it is enough that one side gains more from it.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._serving.report.columns import MIN_VISITORS, Column, read_columns
from neuralbandit._serving.report.outcomes import Outcomes

MAX_ROWS, MAX_BYTES = 120_000, 30 << 20  # of the contexts that are read
MIN_NEWEST, NEWEST = 300, 0.2  # of a segment's latest decisions: these say what it gets now
OWN_RATIO, OWN_SHARE = 5, 0.01  # an arm is one side's if its share there is so much larger
MAX_ARMS, MAX_DEPTH = 20, 5
MIN_GAIN = 0.005  # in Gini impurity, over all decisions; less changes hardly anybody's arm
# A learner stops playing a rival at a few standard errors, so more cannot be asked of one side.
MIN_Z = 1.25
MAX_TAIL = 0.025  # exp(-z² / 2) for both sides together, times the number of tests searched
LATE_STARTS = 3  # how many independent tests the strata after the first amount to
STRATA = 30


@dataclass(frozen=True)
class Segment:
    """Visitors who do best with an arm that others do not. Shares are of the latest decisions."""

    rule: str
    share: float
    arm: str | int
    arm_share: float
    """How often the segment gets that arm."""


class _Leaf(NamedTuple):
    rule: dict[int, NDArray[Any]]  # for each column that it names, the bins that it allows
    rows: NDArray[Any]
    share: float
    arm: int
    arm_share: float
    mix: NDArray[Any]  # each arm's share of its latest decisions

    def own_arms(self, other: "_Leaf") -> NDArray[Any]:
        """Its arm, and those that it gets and the other hardly does: candidates come in kinds."""
        is_own: NDArray[Any] = self.mix > OWN_RATIO * other.mix + OWN_SHARE
        is_own[[self.arm, other.arm, -1]] = True, False, False
        return is_own


def find_segments(
    outcomes: Outcomes, clusters: NDArray[Any], budgets: Mapping[str, Any]
) -> tuple[list[Segment], dict[str, float]]:
    """The segments, largest first, and each key's share in telling them apart."""
    rows = np.flatnonzero((outcomes.positions == 0) & (outcomes.arms >= 0))
    chosen = outcomes.arms[rows][~outcomes.held_out[rows]]
    if len(chosen) < 2 * MIN_VISITORS or chosen.min() == chosen.max():
        return [], {}
    rows = rows[np.argsort(outcomes.times[rows], kind="stable")]
    tree = _Tree(outcomes, rows, clusters, budgets)
    if not tree.is_latest.any():  # everybody has been held out since
        return [], {}
    leaves, gains = tree.grow({}, np.arange(len(tree.arms)), MAX_DEPTH)
    segments = [
        Segment(
            _all_of([tree.columns[at].condition(bins) for at, bins in leaf.rule.items()]),
            leaf.share,
            outcomes.arm_names[tree.favourites[leaf.arm]],
            leaf.arm_share,
        )
        for leaf in sorted(leaves, key=lambda leaf: -leaf.share)
        if leaf.rule
    ]
    return segments, {key: gain / sum(gains.values()) for key, gain in gains.most_common()}


def _all_of(conditions: list[str]) -> str:
    """A comma shows where a list of alternatives ends."""
    return (", and " if any(" or " in each for each in conditions) else " and ").join(conditions)


class _Tree:
    def __init__(
        self,
        outcomes: Outcomes,
        rows: NDArray[Any],
        clusters: NDArray[Any],
        budgets: Mapping[str, Any],
    ) -> None:
        """Samples the `rows`, which are in order of time."""
        rng = np.random.default_rng(0)
        size = np.mean([len(outcomes.contexts[row] or "") for row in rng.choice(rows, 100)])
        room = min(MAX_ROWS, MAX_BYTES / (size + 1))
        is_latest = rng.random(len(rows)) < room / 3 / len(rows)
        is_latest[: len(rows) // 2] = False
        is_latest &= ~outcomes.held_out[rows]  # they are evidence, but not what the agent does

        rewards = np.where(outcomes.is_open[rows], np.nan, outcomes.rewards[rows])
        is_graded, rewards = ~np.isnan(rewards), _winsorised(rewards)
        # The evidence is in rare clicks, and in exploration: unlikely choices, and early ones.
        odd, early = 1.001 - outcomes.probabilities[rows], 1 / (np.arange(len(rows)) + room / 10)
        priorities = 1 + odd / odd.mean() + early / early.mean()
        priorities *= is_graded * (np.abs(rewards) + np.abs(rewards).mean()) + 1e-9
        chances = np.minimum(priorities * room / priorities.sum(), 1)
        chances[is_latest | (len(rows) <= room)] = 1
        taken = rng.random(len(rows)) < chances

        self.is_latest, self.weights = is_latest[taken], (is_graded / chances)[taken]
        self.times = outcomes.times[rows[taken]]
        self.strata = np.flatnonzero(taken) * STRATA // len(rows)
        self.visitors = np.unique(clusters[rows[taken]], return_inverse=True)[1]
        self.columns = read_columns((outcomes.contexts[row] for row in rows[taken]), self.visitors)
        arms = outcomes.arms[rows[taken]]
        counts = np.bincount(arms[self.is_latest], minlength=len(outcomes.arm_names))
        self.favourites = np.argsort(-counts)[:MAX_ARMS]
        codes = np.full(len(counts), len(self.favourites))  # the last stands for all others
        codes[self.favourites] = np.arange(len(self.favourites))
        self.arms, self.n_arms = codes[arms], len(self.favourites) + 1
        self.charges = [
            sum(each.price * each.costs.get(outcomes.arm_names[at], 0) for each in budgets.values())
            for at in self.favourites
        ]

        # What the features say of all arms alike is taken out, as arms meet different visitors.
        self.residuals = rewards[taken]
        for column in self.columns:
            fifths = -(-5 * column.bins // len(column.labels))
            bins = fifths if column.kind == "number" else column.bins
            self.residuals -= _means(bins, self.residuals, self.weights)

    def grow(
        self, rule: dict[int, NDArray[Any]], rows: NDArray[Any], depth: int
    ) -> tuple[list[_Leaf], Counter[str]]:
        """The leaves under a node, and what the splits on each key gained."""
        latest = rows[self.is_latest[rows]]
        splits = [(*self._split(column, latest), at) for at, column in enumerate(self.columns)]
        for gain, bins, at in sorted(splits, key=lambda split: -split[0]):
            if not depth or gain < MIN_GAIN * self.is_latest.sum():
                break
            column = self.columns[at]
            sides = [
                (side & rule.get(at, True), rows[side[column.bins[rows]]]) for side in (bins, ~bins)
            ]
            if min(len(np.unique(self.visitors[part])) for _, part in sides) < MIN_VISITORS:
                continue
            (left, gains), (right, more) = (
                self.grow(rule | {at: allowed}, part, depth - 1) for allowed, part in sides
            )
            if gains or more or any(self._differ(*pair) for pair in product(left, right)):
                return left + right, Counter({column.key: gain}) + gains + more
            break
        newest = self.times[latest[-max(MIN_NEWEST, int(NEWEST * len(latest))) :]]
        arms = self.arms[latest[np.isin(self.times[latest], newest)]]  # a batch counts whole
        counts = np.bincount(arms, minlength=self.n_arms)[:-1]
        share, arm_share = len(latest) / self.is_latest.sum(), counts.max() / len(arms)
        mix = np.bincount(self.arms[latest], minlength=self.n_arms) / len(latest)
        leaf = _Leaf(rule, rows, float(share), int(counts.argmax()), float(arm_share), mix)
        return [leaf], Counter()

    def _split(self, column: Column, rows: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        """The set of bins that most lowers the Gini impurity of the arms played, and its gain."""
        n_bins = len(column.labels) + 1
        cells = column.bins[rows] * self.n_arms + self.arms[rows]
        table = np.bincount(cells, minlength=n_bins * self.n_arms).reshape(n_bins, -1)
        if column.kind == "number":  # in order, with missing numbers at either end
            ranks = np.array([np.arange(n_bins), np.roll(np.arange(n_bins), 1)])
        else:  # by each arm's share
            ranks = (table / table.sum(1, keepdims=True).clip(1)).T.argsort().argsort()
        left, total = table[ranks.argsort()].cumsum(1), table.sum(0)
        gains = _purity(left) + _purity(total - left) - _purity(total)
        order, last = np.unravel_index(gains.argmax(), gains.shape)
        return float(gains.max()), ranks[order] <= last

    def _differ(self, one: _Leaf, other: _Leaf) -> bool:
        if one.arm == other.arm:
            return False
        leads, errors = np.stack([self._lead(one, other), self._lead(other, one)], 1)
        z = leads / errors
        if self.charges[one.arm] != self.charges[other.arm]:  # at some price, both lead alike
            z[:] = leads.sum(0) / np.hypot(*errors) / np.sqrt(2)
        # Bonferroni's correction. Any stratum may start the count, since tastes may have changed.
        n_rules = float(len(self.columns)) ** max(len(one.rule), len(other.rule))
        n_rules *= max(len(self.favourites) / 3, 1)  # more arms give chance more pairs to pick from
        n_tests = n_rules * np.append(np.full(STRATA - 1, LATE_STARTS), 1)
        min_total = 2 * np.sqrt(np.log(n_tests / MAX_TAIL))
        return bool(np.any((z.min(0) >= MIN_Z) & (z.sum(0) >= min_total)))

    def _lead(self, leaf: _Leaf, rival: _Leaf) -> NDArray[Any]:
        """A leaf's arm's lead over a rival, and its standard error, from each stratum on."""
        spread = np.cov(self.residuals[leaf.rows], aweights=self.weights[leaf.rows] + 1e-9) + 1e-9
        own, own_precision = self._by_stratum(leaf, leaf.own_arms(rival), spread)
        other, precision = self._by_stratum(leaf, rival.own_arms(leaf), spread)
        total, strata = own_precision.sum() + 1e-9, np.count_nonzero(own_precision)
        overall, shared = own_precision @ own / total, 1 / total
        # Rivals are played early. If Cochran's Q finds seasons, compare only within strata.
        if own_precision @ (own - overall) ** 2 > strata + 3 * np.sqrt(strata):
            overall, shared = own, 0
            precision *= own_precision / (precision + own_precision).clip(1e-9)
        lead, weight = np.cumsum(np.fliplr([precision * (overall - other), precision]), 1)
        error = np.sqrt(weight + shared * weight**2 + 1e-9)
        return np.array([lead, error] / weight.clip(1e-9))

    def _by_stratum(self, leaf: _Leaf, arms: Any, spread: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """An arm's mean residual, and the inverse of its variance, that of sampling included."""
        rows = leaf.rows[arms[self.arms[leaf.rows]]]
        strata, weights, values = self.strata[rows], self.weights[rows], self.residuals[rows]
        sampling = weights * (weights - 1) * (values - _means(strata, values, weights)) ** 2
        terms = weights, weights * values, weights * spread + sampling
        size, total, variance = (np.bincount(strata, term, STRATA) for term in terms)
        return total / size.clip(1), size**2 / variance.clip(1e-9)


def _means(groups: NDArray[Any], values: NDArray[Any], weights: NDArray[Any]) -> Any:
    """For each row, the weighted mean of its group."""
    return (np.bincount(groups, weights * values) / np.bincount(groups, weights).clip(1))[groups]


def _purity(counts: NDArray[Any]) -> Any:
    return (counts**2).sum(-1) / counts.sum(-1).clip(1)


def _winsorised(rewards: NDArray[Any]) -> NDArray[Any]:
    """From -1 to 1 around the usual reward, so that a few huge orders cannot drown the rest."""
    known = rewards[~np.isnan(rewards)]
    offsets = np.nan_to_num(rewards - (np.median(known) if len(known) else 0))
    limit = 2 * np.median(np.abs(offsets[offsets != 0])) if offsets.any() else 1
    return np.asarray(offsets.clip(-limit, limit) / limit)
