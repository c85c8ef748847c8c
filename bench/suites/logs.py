"""Estimates and warm starts from logs: where the truth is known, on real clicks, and timed."""

import functools
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

import neuralbandit as nb
from bench.harness import timing
from bench.harness.measurements import Table, measurement
from bench.problems import leaky_logs
from bench.problems.tables import OBD_SAMPLES, data_file, read_covertype

METHODS = ("ips", "snips", "dr")
CASES = [  # the last number is how often a right answer pays
    ("Pen Digits", "pendigits", "Uniform", 1.0),
    ("Pen Digits", "pendigits", "Weak network", 1.0),
    ("MAGIC", "magic04", "Weak network", 1.0),
    ("Pen Digits, rare clicks", "pendigits", "Uniform", 0.04),
]


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Each estimate carries its own."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


def _log_of(X: Any, chances: Any, means: Any, random: np.random.Generator) -> nb.Log:
    """Each row plays an arm by `chances`, which pays 1 with the probability in `means`."""
    rows, n_arms = np.arange(len(X)), chances.shape[1]
    arms = (chances.cumsum(axis=1) < random.random((len(X), 1))).sum(axis=1).clip(max=n_arms - 1)
    frame = pd.DataFrame(X).assign(
        action=arms,
        reward=random.random(len(X)) < means[rows, arms],
        probability=chances[rows, arms],
    )
    return nb.Log.from_table(frame, arms=range(n_arms))


def _trained(X: Any, y: Any, rounds: int, explore: float, seed: int) -> Any:
    """The probabilities, in every row, of a briefly trained network that explores this much."""
    stream = nb.Stream.from_labels(X, y, rounds=rounds, seed=seed)
    policy = nb.NeuralBandit1(stream.n_features, stream.n_arms, gamma=explore, seed=seed)
    nb.run(policy, stream, progress=False)
    chances = np.asarray(policy.probabilities(X), float)
    return chances / chances.sum(axis=1, keepdims=True)


@measurement(quick={"trials": 2, "rows": 200, "training": 200})
def coverage(trials: int = 200, rows: int = 2000, training: int = 20_000) -> Table:
    """How often the 95% interval covers the true value, and the root mean squared error."""

    def row(title: str, file: str, logger: str, payout: float) -> dict[str, str]:
        X, y = nb.datasets.read_table(data_file(f"{file}.data.gz"), label=-1)
        means = payout * (y[:, None] == np.unique(y))
        target = _trained(X, y, rounds=training, explore=0.1, seed=0)
        logging = np.full_like(target, 1 / target.shape[1])
        if logger != "Uniform":
            logging = _trained(X, y, rounds=500, explore=0.2, seed=1)
        truth, random = (target * means).sum(axis=1).mean(), np.random.default_rng(0)
        drawn = random.integers(len(X), size=trials * rows)  # independent, so cut into logs
        log = _log_of(X[drawn], logging[drawn], means[drawn], random)
        parts = [slice(start, start + rows) for start in range(0, len(drawn), rows)]
        cells = {"Data": title, "Logging policy": logger, "True value": f"{truth:.3f}"}
        for method in METHODS:
            found = [nb.evaluate(target[drawn[part]], log[part], method=method) for part in parts]
            covered = np.mean([e.interval[0] <= truth <= e.interval[1] for e in found])
            error = np.sqrt(np.mean([(e.value - truth) ** 2 for e in found]))
            cells[f"`{method}`"] = f"{covered:.1%}, {error:.4f}"
        return cells

    with _without_warnings():
        return [row(*case) for case in CASES]


@measurement(quick={"at_most": 1})
def open_bandit(at_most: int | None = None) -> Table:
    """The uniform policy on each sample. `ips` and `snips` must equal their formulas in NumPy."""

    def row(sample: str, file: str) -> dict[str, str]:
        roles = {"action": "item_id", "reward": "click", "probability": "propensity_score"}
        log, frame = nb.Log.from_table(data_file(file), **roles), pd.read_csv(data_file(file))
        weights = 1 / frame["item_id"].nunique() / frame["propensity_score"].to_numpy()
        paid, uniform = weights * frame["click"].to_numpy(), np.full(log.n_arms, 1 / log.n_arms)
        ips, snips = (nb.evaluate(uniform, log, method=method) for method in METHODS[:2])
        direct = paid.mean(), paid.sum() / weights.sum()
        np.testing.assert_allclose((ips.value, snips.value), direct, rtol=1e-12)
        policy, campaign = sample.split("/")
        return {
            "Logged by": {"random": "Uniform policy", "bts": "Thompson sampling"}[policy],
            "Campaign": campaign,
            "Clicks": str(frame["click"].sum()),
            "Effective rows": f"{weights.sum() ** 2 / (weights**2).sum():,.0f}",
            "`ips`": f"{ips.value:.2%}",
            "95% interval": f"{ips.interval[0]:.2%} to {ips.interval[1]:.2%}",
        }

    with _without_warnings():
        return [row(*item) for item in [*OBD_SAMPLES.items()][:at_most]]


@measurement(quick={"runs": 1})
def leaks(runs: int = 100, first_seed: int = 1000) -> Table:
    """Each run is another world, whose log holds one leaked column at a time, or none. The best
    rule is scored with the defaults. A column that follows the arm counts only if it is named."""
    kinds = leaky_logs.AFTER_THE_REWARD | leaky_logs.AFTER_THE_ARM | {"": "None"}
    named, covered = Counter[str](), Counter[str]()
    with _without_warnings():
        for seed in range(first_seed, first_seed + runs):
            frame, rule, truth = leaky_logs.world(seed)
            whole = nb.Log.from_table(frame)
            for kind in kinds:
                log = whole.without(*(other for other in kinds if other and other != kind))
                if accused := log._screening.leaks:
                    named[kind] += kind in accused or not kind
                elif kind not in leaky_logs.AFTER_THE_ARM:
                    low, high = nb.evaluate(rule, log).interval
                    covered[kind] += low <= truth <= high
    return [
        {
            "Leaked column": title,
            "A column is named": named[kind],
            "Or the interval covers": covered[kind],
            "Of": runs,
        }
        for kind, title in kinds.items()
    ]


@measurement(quick={"at_most": 1, "parts": 1})
def honest(at_most: int | None = None, parts: int = 9) -> Table:
    """Real logs: each whole, and as random parts of a tenth to nine tenths of its rows."""

    def row(title: str, frame: pd.DataFrame) -> dict[str, Any]:
        log, random = nb.Log.from_table(frame), np.random.default_rng(0)
        shares = np.linspace(0.1, 0.9, parts)
        logs = [log, *(log[random.random(len(log)) < share] for share in shares)]
        accused = sum(bool(one._screening.leaks) for one in logs)
        return {"Log": title, "Rows": f"{len(log):,}", "Accused": accused, "Of": len(logs)}

    with _without_warnings():
        return [row(*item) for item in islice(leaky_logs.real_logs(), at_most)]


@measurement(quick={"logged": 200, "live": 100, "seeds": 1})
def warm_start(logged: int = 50_000, live: int = 10_000, seeds: int = 3) -> Table:
    """Mistakes on binned Covertype, cold or after a uniformly random log of other rows."""
    X, y = read_covertype("binned")
    policies = (nb.AdaptiveBandit, nb.NeuralBandit2, nb.baselines.LinUCB)
    mistakes = np.zeros((len(policies), 2))
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        past, future = np.split(random.permutation(len(y))[: logged + live], [logged])
        log = _log_of(X[past], np.full((logged, 7), 1 / 7), np.eye(7)[y[past]], random)
        stream = nb.Stream.from_rewards(X[future], np.eye(7)[y[future]], seed=seed)
        for make, totals in zip(policies, mistakes, strict=True):
            cold, warm = (make(log.n_features, log.n_arms, seed=seed) for _ in range(2))
            nb.warm_start(warm, log)
            totals += [nb.run(policy, stream, progress=False).regret for policy in (cold, warm)]
    return [
        {"Policy": make.__name__, "Cold": f"{cold:,.0f}", "Warm": f"{warm:,.0f}"}
        for make, (cold, warm) in zip(policies, mistakes / seeds, strict=True)
    ]


@measurement(quick={"rows": 500}, timed=True)
def speed(rows: int = 1_000_000) -> Table:
    """A uniformly random log of `nb.datasets.clicks`, against `nb.run` for as many rounds of it.
    `evaluate` scores the warmed policy as it stands, and then a new one as it learns."""
    X, means = nb.datasets.clicks(rows=rows, seed=0)
    chances = np.full(means.shape, 1 / means.shape[1])
    log = _log_of(X, chances, means, np.random.default_rng(0))
    stream = nb.Stream.from_means(X, means, seed=0)

    def row(make: Callable[..., nb.Policy]) -> dict[str, str]:
        new = functools.partial(make, log.n_features, log.n_arms, seed=0)
        run, warmed = timing.seconds(lambda: nb.run(new(), stream, progress=False)), new()
        times = {
            "`warm_start`": timing.seconds(nb.warm_start, warmed, log),
            "`evaluate`": timing.seconds(nb.evaluate, warmed, log),
            "With `learn=True`": timing.seconds(lambda: nb.evaluate(new(), log, learn=True)),
        }
        cells = {name: f"{taken:.1f} s: {taken / run:.1f}×" for name, taken in times.items()}
        return {"": make.__name__, "`nb.run`": f"{run:.1f} s", **cells}

    with _without_warnings():
        return [row(make) for make in (nb.AdaptiveBandit, nb.NeuralBandit2)]
