"""Estimates and warm starts where the truth is known. Data comes from NEURALBANDIT_DATA.

python -m bench.offline [coverage] [obd] [warm]
"""

from __future__ import annotations

import os
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import neuralbandit as nb
from bench.common import machine

TRIALS = 200
LOGGED_ROWS = 2000
METHODS = ("ips", "snips", "dr")


def data(name: str) -> Path:
    return Path(os.environ["NEURALBANDIT_DATA"]) / name


def log_of(X: Any, chances: Any, means: Any, random: np.random.Generator) -> nb.Log:
    """Each row plays an arm by `chances`, which pays 1 with the probability in `means`."""
    rows, n_arms = np.arange(len(X)), chances.shape[1]
    arms = (chances.cumsum(axis=1) < random.random((len(X), 1))).sum(axis=1).clip(max=n_arms - 1)
    frame = pd.DataFrame(X).assign(
        action=arms,
        reward=random.random(len(X)) < means[rows, arms],
        probability=chances[rows, arms],
    )
    return nb.Log.from_table(frame, arms=range(n_arms))


def trained(X: Any, y: Any, rounds: int, explore: float, seed: int) -> Any:
    """The probabilities, in every row, of a briefly trained network that explores this much."""
    stream = nb.Stream.from_labels(X, y, rounds=rounds, seed=seed)
    policy = nb.NeuralBandit1(stream.n_features, stream.n_arms, gamma=explore, seed=seed)
    nb.run(policy, stream, progress=False)
    chances = np.asarray(policy.probabilities(X), float)
    return chances / chances.sum(axis=1, keepdims=True)


def coverage() -> None:
    print(f"{TRIALS} logs of {LOGGED_ROWS:,} rows: share covered / root mean squared error / width")
    print(f"| Data | Logging policy | Truth | {' | '.join(METHODS)} |\n{'|---' * 6}|")
    for name, logger, payout in [
        ("pendigits", "uniform", 1.0),
        ("pendigits", "weak network", 1.0),
        ("magic04", "weak network", 1.0),
        ("pendigits", "uniform", 0.04),  # a right answer is clicked 4% of the time
    ]:
        X, y = nb.datasets.read_table(data(f"{name}.data.gz"), label=-1)
        means = payout * (y[:, None] == np.unique(y))
        target = trained(X, y, rounds=20_000, explore=0.1, seed=0)
        logging = np.full_like(target, 1 / target.shape[1])
        if logger != "uniform":
            logging = trained(X, y, rounds=500, explore=0.2, seed=1)
        truth = (target * means).sum(axis=1).mean()
        random = np.random.default_rng(0)
        estimates: dict[str, list[nb.Estimate]] = {method: [] for method in METHODS}
        rows = random.integers(len(X), size=TRIALS * LOGGED_ROWS)  # independent, so cut into logs
        log = log_of(X[rows], logging[rows], means[rows], random)
        for start in range(0, len(rows), LOGGED_ROWS):
            trial = slice(start, start + LOGGED_ROWS)
            for method in METHODS:
                estimates[method].append(
                    nb.evaluate(target[rows[trial]], log[trial], method=method)
                )
        cells = [
            f"{np.mean([e.interval[0] <= truth <= e.interval[1] for e in found]):.1%} / "
            f"{np.sqrt(np.mean([(e.value - truth) ** 2 for e in found])):.4f} / "
            f"{np.mean([e.interval[1] - e.interval[0] for e in found]):.3f}"
            for found in estimates.values()
        ]
        title = name + (", rare clicks" if payout < 1 else "")
        print(f"| {title} | {logger} | {truth:.3f} | {' | '.join(cells)} |", flush=True)


def obd() -> None:
    """The uniform policy on each Open Bandit sample, against the formulas written out."""
    for name in ("random/all/all", "random/men/men", "bts/all/all", "bts/men/men"):
        path = data(f"obd/{name}.csv.gz")
        log = nb.Log.from_table(
            path, action="item_id", reward="click", probability="propensity_score"
        )
        frame = pd.read_csv(path)
        weights = 1 / frame["item_id"].nunique() / frame["propensity_score"].to_numpy()
        paid = weights * frame["click"].to_numpy()
        print(f"{name}: {log}")
        for method, direct in (("ips", paid.mean()), ("snips", paid.sum() / weights.sum())):
            estimate = nb.evaluate(np.full(log.n_arms, 1 / log.n_arms), log, method=method)
            np.testing.assert_allclose(estimate.value, direct, rtol=1e-12)
            print(f"NumPy gives {direct:.4g}; we give {estimate}")


def warm(logged: int = 50_000, live: int = 10_000, seeds: int = 3) -> None:
    X, y = nb.datasets.covertype(features="binned")
    print(f"Mistakes in {live:,} rounds of Covertype, after a uniform log of {logged:,} other rows")
    mistakes: dict[tuple[str, bool], list[float]] = {}
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        past, future = np.split(random.permutation(len(y))[: logged + live], [logged])
        right = np.eye(7)[y]
        contexts = X[past].toarray() if hasattr(X, "toarray") else X[past]
        log = log_of(contexts, np.full((logged, 7), 1 / 7), right[past], random)
        stream = nb.Stream.from_rewards(X[future], right[future], seed=seed)
        for make in (nb.AdaptiveBandit, nb.NeuralBandit2, nb.baselines.LinUCB):
            for is_warm in (False, True):
                policy = make(log.n_features, log.n_arms, seed=seed)
                if is_warm:
                    nb.warm_start(policy, log)
                missed = live - nb.run(policy, stream, progress=False).total_reward
                mistakes.setdefault((make.__name__, is_warm), []).append(missed)
    for (name, is_warm), counts in mistakes.items():
        print(f"{name}, {'warm' if is_warm else 'cold'}: {np.mean(counts):,.0f} {counts}")


if __name__ == "__main__":
    print(machine())
    warnings.simplefilter("ignore", UserWarning)  # each estimate carries its own
    parts = {"coverage": coverage, "obd": obd, "warm": warm}
    for part in sys.argv[1:] or parts:
        parts[part]()
