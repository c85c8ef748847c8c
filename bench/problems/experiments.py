"""Real randomised trials, headline tests and prompts, as jobs whose rewards come at once.

No person or impression is used twice in a run, so remembering an outcome gains nothing.
"""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd

from bench.problems.jobs import HELD_OUT, Array, Job
from bench.problems.tables import data_file, standardised

LARGE_MODEL_PRICE = 0.125
PEERS_COMPONENTS = 25
HEADLINE_TESTS, FEWEST_IMPRESSIONS = 100, 1000


class _Trial:
    """People with equal features form a stratum. A round is one of them from each arm."""

    def __init__(self, table: pd.DataFrame, features: list[str], arm: str) -> None:
        self._table = table
        self._stratum = table.groupby(features).ngroup().to_numpy()
        self._arm, arms = pd.factorize(table[arm], sort=True)
        self._arms = len(arms)
        strata = table[features].iloc[np.unique(self._stratum, return_index=True)[1]]
        self._contexts = strata.to_dict("records")
        self._features = pd.get_dummies(strata).to_numpy(float)

    def job(self, outcome: str, seed: int, one_for_each: str | None = None) -> Job:
        rng = np.random.default_rng(seed)
        people = rng.permutation(len(self._table))
        if one_for_each:
            groups = self._table[one_for_each].to_numpy()[people]
            people = people[~pd.Index(groups).duplicated()]
        cell = (self._stratum * self._arms + self._arm)[people]
        sizes = np.bincount(cell, minlength=len(self._contexts) * self._arms)
        starts = (sizes.cumsum() - sizes).reshape(-1, self._arms)
        rounds = sizes.reshape(-1, self._arms).min(axis=1)
        stratum = np.repeat(np.arange(len(rounds)), rounds)
        turn = np.arange(len(stratum)) - (rounds.cumsum() - rounds)[stratum]
        matched = people[cell.argsort(kind="stable")][starts[stratum] + turn[:, None]]
        order = rng.permutation(len(stratum))
        return Job.prompt(
            [self._contexts[one] for one in stratum[order]],
            standardised(self._features[stratum[order]]),
            self._table[outcome].to_numpy(float)[matched[order]],
        )


@functools.cache
def _voters() -> _Trial:
    table = pd.read_csv(data_file("voting.csv.gz"))
    table["age"] -= table.age % 5
    features = table.columns.drop(["household", "treatment", "voted"])
    return _Trial(table, list(features), "treatment")


@functools.cache
def _customers() -> _Trial:
    table = pd.read_csv(data_file("hillstrom.csv.gz"))
    features = table.columns.drop(["history", "segment", "visit", "conversion", "spend"])
    return _Trial(table, list(features), "segment")


@functools.cache
def _prompts() -> tuple[Array, Array, Array]:
    graded = pd.read_csv(data_file("routellm.csv.gz"))
    rewards = np.column_stack([graded.mixtral_8x7b, graded.gpt4_1106 - LARGE_MODEL_PRICE])
    embeddings = np.load(data_file("routellm_minilm.npz"))["embeddings"].astype(np.float32)
    embeddings /= np.linalg.norm(embeddings, axis=1)[:, None]
    centred = embeddings - embeddings.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -PEERS_COMPONENTS:]
    return embeddings, standardised(centred @ axes), rewards


def _routing(seed: int) -> list[Job]:
    embeddings, components, rewards = _prompts()
    order = np.random.default_rng(seed).permutation(len(rewards))
    contexts = [{"prompt": embeddings[row]} for row in order]
    return [Job.prompt(contexts, components[order], rewards[order])]


@functools.cache
def _headline_tests() -> list[Array]:
    """The impressions and clicks of each sound test's headlines, in time order."""
    table = pd.read_csv(data_file("upworthy.csv.gz"))
    table = table[table.suspect == 0].sort_values("test", kind="stable")
    firsts = np.flatnonzero(np.diff(table.test)) + 1
    tests = np.split(table[["impressions", "clicks"]].to_numpy(), firsts)
    return [test for test in tests if len(test) > 1 and test[:, 0].min() >= FEWEST_IMPRESSIONS]


def _headlines(seed: int) -> list[Job]:
    """Consecutive tests, each as long as its least shown headline allows."""
    rng, tests, jobs = np.random.default_rng(seed), _headline_tests(), []
    first = rng.integers(len(tests) - HEADLINE_TESTS)
    for test in tests[first : first + HEADLINE_TESTS]:
        visitors = test[:, 0].min()
        clicks = [rng.choice(shown, visitors, replace=False) < clicked for shown, clicked in test]
        jobs.append(Job.prompt([{}] * visitors, np.empty((visitors, 0)), 1.0 * np.array(clicks).T))
    return jobs


EXPERIMENTS: dict[str, Callable[[int], list[Job]]] = {
    "voting": lambda seed: [_voters().job("voted", seed, one_for_each="household")],
    "visits": lambda seed: [_customers().job("visit", seed)],
    "conversions": lambda seed: [_customers().job("conversion", seed)],
    "dollars": lambda seed: [_customers().job("spend", seed)],
    "routing": _routing,
    "headlines": _headlines,
}
"""From a seed to a run: one job, or for headlines a job for each test, whose arms never return."""

# Where responses are rare, a hundred seeds leave an error of a twentieth of the lift.
_SEEDS = {
    "voting": 20,
    "visits": 10,
    "conversions": 100,
    "dollars": 100,
    "routing": 6,
    "headlines": 24,
}


def seeds_of(name: str, share: float, held_out: bool) -> range:
    first = HELD_OUT * held_out
    return range(first, first + max(1, round(share * _SEEDS[name])))


def lift(jobs: list[Job], choices: list[Array]) -> Array:
    """Over a random player, as a share of what that earns."""
    at_random = sum(len(job.means) * job.means.mean() for job in jobs)
    earned = sum(len(j.means) * j.earned(arms) for j, arms in zip(jobs, choices, strict=True))
    return earned / at_random - 1
