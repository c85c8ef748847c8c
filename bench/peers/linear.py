"""Thompson sampling, LinUCB and linear Thompson sampling on a job, all their settings at once.

Each arm has a ridge regression of the reward less its running mean, and widths are in units of the
reward's running deviation. A decision is counted after `wait` seconds; a reward that comes later
is still added when it comes. The models are refitted whenever the rounds have grown by a fiftieth.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bench.problems.jobs import Array, Job

GROWTH, LONGEST_STEP = 0.02, 1000
BLIND = 1e12  # a ridge that leaves only the intercept


class Setting(NamedTuple):
    peer: str
    width: float
    ridge: float
    pooling: float = 1
    """How many rounds of prior pull an arm's intercept to the mean of all arms."""

    def __str__(self) -> str:
        ridge = f", ridge {self.ridge:g}" * (self.ridge != BLIND)
        return f"width {self.width:g}{ridge}" + f", pooling {self.pooling:g}" * (self.pooling != 1)


def thompson(*poolings: float) -> list[Setting]:
    return [Setting("Thompson", w, BLIND, p) for w in (0.35, 0.5, 0.7, 1) for p in poolings or [1]]


LINUCB = [Setting("LinUCB", w, r) for w in (0.5, 1, 2) for r in (30, 300, 3000, 10_000)]
LINEAR_THOMPSON = [Setting("Linear Thompson", w, r) for w in (0.15, 0.3, 0.6) for r in (300, 3000)]
GRID = thompson() + LINUCB + LINEAR_THOMPSON


def steps(times: Array, growth: float = GROWTH) -> Iterator[slice]:
    """Rows that are decided on the same knowledge."""
    start = 0
    while start < len(times):
        stop = min(start + min(1 + int(growth * start), LONGEST_STEP), len(times))
        yield slice(start, stop)
        start = stop


def play(job: Job, settings: Sequence[Setting], seed: int, wait: float = 0) -> Array:
    """The arms that each setting plays."""
    rng, (rounds, arms) = np.random.default_rng(seed), job.rewards.shape
    X = np.column_stack([np.ones(rounds), job.features])
    size, shape = X.shape[1], (len(settings), arms)
    widths = np.array([s.width for s in settings])[:, None, None]
    samples = np.array([s.peer != "LinUCB" for s in settings])[:, None, None]
    priors = np.array([np.diag([s.pooling] + [s.ridge] * (size - 1)) for s in settings])[:, None]
    grams, sums = np.zeros((*shape, size, size)), np.zeros((*shape, size))
    squares, played = np.zeros(len(settings)), np.zeros((len(settings), rounds), np.int16)

    paid_row, paid_arm = job.rewards.nonzero()
    heard_at = job.times[paid_row] + np.maximum(job.delays[paid_row, paid_arm], wait)
    order = heard_at.argsort(kind="stable")
    paid_row, paid_arm, heard_at = paid_row[order], paid_arm[order], heard_at[order]
    counted = heard = 0

    def outer(rows: slice) -> Array:
        return (X[rows, :, None] * X[rows, None, :]).reshape(-1, size * size)

    for rows in steps(job.times):
        now = job.times[rows.start]
        due = int(np.searchsorted(job.times, now - wait))
        for first in range(counted, due, LONGEST_STEP):
            part = slice(first, min(first + LONGEST_STEP, due))
            chose = played[:, None, part] == np.arange(arms)[:, None]
            grams += (chose.reshape(-1, chose.shape[2]) @ outer(part)).reshape(grams.shape)
        counted, news = due, slice(heard, heard := int(np.searchsorted(heard_at, now)))
        row, arm = paid_row[news], paid_arm[news]
        paid = (played[:, row] == arm) * job.rewards[row, arm]
        sums += (paid[:, None] * (arm == np.arange(arms)[:, None])) @ X[row]
        squares += (paid**2).sum(axis=1)

        mean = sums[:, :, 0].sum(axis=1) / max(counted, 1)
        deviation = np.sqrt(np.maximum(squares / max(counted, 1) - mean**2, 1e-12))
        inverses = np.linalg.inv(grams + priors)
        weights = inverses @ (sums - mean[:, None, None] * grams[:, :, 0])[..., None]
        spreads = np.sqrt(inverses.reshape(-1, size * size) @ outer(rows).T).reshape(*shape, -1)
        noise = rng.standard_normal(spreads.shape[1:])
        bonus = np.where(samples, noise, 1 + 1e-6 * noise) * spreads  # LinUCB's noise breaks ties
        scores = weights[..., 0] @ X[rows].T + widths * deviation[:, None, None] * bonus
        played[:, rows] = scores.argmax(axis=1)
    return played


def names(settings: Sequence[Setting], waits: Sequence[float]) -> list[tuple[str, str]]:
    """The peer and the setting of each row, when `play` is run for each wait in turn."""
    return [
        (setting.peer, f"{setting}" + f", waits {wait / 3600:g} h" * (wait > 0))
        for wait, setting in itertools.product(waits, settings)
    ]
