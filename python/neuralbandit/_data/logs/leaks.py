"""Finds the columns of a log that were recorded after the decision, from the data alone.

Half of a sample of rows fits a rule on one column, and the other half judges it.

A rule that guesses the logged arm has a mean importance weight of at most 1 if its column came
before the decision, however much the logging policy relied on it. A column that gives away the arm
has more, and so does one that follows the reward wherever arms pay differently.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.encoding import Column, Columns
from neuralbandit._data.logs.decisions import Decisions

MIN_SCORE = 5.0  # standard errors; chance gives this to about one honest column in a million
# Shares of the variance of the rewards' ranks that one column explains, whatever the arm.
REVEALS_CLICKS, REVEALS_AMOUNTS = 0.9, 0.995
MAX_MODELLED = 0.05  # a leak this weak that the weights miss moves "dr" by under a standard error
MAX_RELIED_ON = 0.15  # by a warm start; an honest column seldom explains this much of clicks
MIN_EVENTS = 10  # rewards that are not the commonest
N_EDGES, MAX_LEVELS = 32, 128
# These bound time.
MAX_COLUMNS, MAX_CELLS, SAMPLE_ROWS = 1000, 2_000_000, (5000, 50_000)


class Screening(NamedTuple):
    leaks: dict[str, str]  # what is wrong with each such column
    # The share of the rewards' variance that each explains. One with much may be honest, but no
    # test could show it, so nothing is made to depend on it.
    shares: dict[str, float]

    def above(self, share: float) -> set[str]:
        return {key for key, explained in self.shares.items() if explained > share}


def screen(rows: Decisions) -> Screening:
    found, columns = Screening({}, {}), rows.columns.fullest()[:MAX_COLUMNS]
    if rows.origin is not None or not columns:  # an agent records a context before it decides
        return found
    random = np.random.default_rng(0)
    size = min(len(rows), int(np.clip(MAX_CELLS // len(columns), *SAMPLE_ROWS)))
    sample = np.sort(random.choice(len(rows), size, replace=False))
    judges = random.random(size) < 0.5
    actions = np.where(rows.actions < 0, -1 - rows.played, rows.actions)  # nameless: their place
    arms = np.unique(actions[sample], return_inverse=True)[1]
    equal, is_usual = np.ones(size), arms == np.bincount(arms).argmax()
    weights = equal if rows.probabilities is None else 1 / rows.probabilities[sample]
    # Probabilities that are too small for an arm throughout are no column's fault.
    weights = weights / np.maximum(np.bincount(arms, weights) / size, 1)[arms]
    _, which, ties = np.unique(rows.rewards[sample], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - ties / 2)[which]
    revealing = REVEALS_CLICKS if ties.max() >= size / 2 else REVEALS_AMOUNTS
    for column in columns:
        bins = _bins(column.take(sample), size)
        share = _explained(bins, ranks, equal, judges) if size - ties.max() >= MIN_EVENTS else 0
        if not rows.has_chosen_features:
            # With no probabilities, the shown arm's price looks just like what a fixed rule used.
            told = _explained(bins, is_usual, equal, judges) if rows.probabilities is None else 0
            found.shares[column.key] = told if told > REVEALS_CLICKS else share
        # Unweighted, a logging policy that seldom explores makes its inputs seem to tell all.
        if share > revealing and _explained(bins, ranks, weights, judges) > revealing:
            found.leaks[column.key] = "gives away the reward, whatever the arm"
        elif rows.probabilities is not None and _excess(bins, arms, weights, judges) > MIN_SCORE:
            found.leaks[column.key] = "tells more about the arm than the logged probabilities allow"
    return found


def thinned(rows: Decisions, keys: set[str]) -> Decisions:
    """Without these features in half of the rows, so that a learner can also do without them."""
    is_kept, columns = np.random.default_rng(0).random(len(rows)) < 0.5, []
    for column in rows.columns.columns:
        if column.key in keys:
            kept = is_kept[column.row_numbers()]
            column = replace(column, values=column.values[kept], rows=column.row_numbers()[kept])
        columns.append(column)
    return replace(rows, columns=Columns(len(rows), columns))


def _bins(column: Column, n_rows: int) -> NDArray[np.intp]:
    """Bin 0 is for missing values. A number that is common, such as 0, has a bin to itself."""
    bins, values = np.zeros(n_rows, np.intp), column.values
    if column.kind == "category":
        ranks = np.argsort(np.argsort(-np.bincount(values), kind="stable"))
        bins[column.row_numbers()] = 1 + np.minimum(ranks, MAX_LEVELS)[values]
    elif len(values):
        quantiles = np.sort(values)[np.linspace(0, len(values) - 1, N_EDGES).astype(int)]
        edges, repeats = np.unique(quantiles, return_counts=True)
        above = np.searchsorted(edges, values)
        is_common = np.where(repeats > 1, edges, np.nan)[above] == values
        bins[column.row_numbers()] = 1 + 2 * above + is_common
    return bins


def _explained(bins: Any, values: Any, weights: Any, judges: Any) -> float:
    centred, fitting = values - np.average(values, weights=weights), weights * ~judges
    means = np.bincount(bins, fitting * centred) / np.maximum(np.bincount(bins, fitting), 1e-9)
    judging = weights * judges
    return float(1 - judging @ (centred - means[bins]) ** 2 / max(judging @ centred**2, 1e-9))


def _excess(bins: Any, arms: Any, weights: Any, judges: Any) -> float:
    """By how many standard errors the best guess of the arm has a mean weight over 1."""
    n_bins, n_arms, score = bins.max() + 1, arms.max() + 1, 0.0
    for half in judges, ~judges:
        totals = np.bincount(bins * n_arms + arms, weights * ~half, n_bins * n_arms)
        guesses = totals.reshape(n_bins, n_arms).argmax(axis=1)
        excess = (weights * (guesses[bins] == arms) - 1)[half]
        score += excess.sum() / np.sqrt(2 * max(excess @ excess, 1))
    return score
