"""How the cost of a round grows with each size, and what a million sparse columns cost."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

import neuralbandit as nb
from bench.common import interleaved, print_table
from bench.speed import timers

USUAL = {"rounds": 30_000, "arms": 7, "models": 15, "set features": 12, "features": 94}
ROWS = 10_000


def sparse_rows(features: int, n_set: int) -> scipy.sparse.csr_array:
    """One column set in each of `n_set` equal groups, as in a one-hot encoding."""
    group = features // n_set
    picks = np.random.default_rng(0).integers(group, size=(ROWS, n_set))
    columns = (picks + group * np.arange(n_set)).ravel()
    starts = np.arange(0, columns.size + 1, n_set)
    return scipy.sparse.csr_array((np.ones(columns.size), columns, starts), (ROWS, features))


def stream_over(X: Any, arms: int, rounds: int) -> nb.Stream:
    """The label follows the first feature set, so there is something to learn."""
    first = np.unique(X.indices[X.indptr[:-1]], return_inverse=True)[1]
    rewards = np.eye(arms)[first % arms]
    return nb.Stream.from_rewards(X, rewards, rounds=rounds, seed=0)


def timer_for(make_policy: Callable[..., nb.Policy], sizes: dict[str, int]) -> timers.Timer:
    """Seconds for all of the rounds."""
    features = sizes["features"]
    X = sparse_rows(features, sizes["set features"])
    stream = stream_over(X, sizes["arms"], sizes["rounds"])
    models = make_policy(1, 1).config["models"] * (sizes["models"] // 15)
    timer = timers.simulation(make_policy(features, sizes["arms"], models=models, seed=0), stream)
    return lambda: timer() * stream.rounds


def tenfold(size: str) -> list[str]:
    cells = [f"{size}: {USUAL[size]:,} to {10 * USUAL[size]:,}"]
    usual = {**USUAL, "features": 940} if size == "set features" else USUAL  # room for 120
    larger = {**usual, size: 10 * usual[size]}
    for make_policy in (nb.NeuralBandit2, nb.NeuralBandit3):
        timed = {"usual": timer_for(make_policy, usual), "larger": timer_for(make_policy, larger)}
        seconds = interleaved(timed, 3)
        cells.append(f"{seconds['larger'] / seconds['usual']:.1f}×")
    return cells


def million_columns(name: str, make_policy: Callable[..., nb.Policy]) -> list[str]:
    policy = make_policy(1_000_000, 7, seed=0)
    timed = {
        str(n_set): timers.simulation(policy, stream_over(sparse_rows(1_000_000, n_set), 7, ROWS))
        for n_set in (5, 50, 500)
    }
    return [name, *(f"{1e6 * seconds:.1f}" for seconds in interleaved(timed, 3).values())]


def main() -> None:
    print_table(["Ten times (target 12×)", "NeuralBandit2", "NeuralBandit3"], map(tenfold, USUAL))
    # The paper's 15 models would take 15 GB here.
    small = [nb.Model(hidden) for hidden in (1, 5, 25)]
    policies = {
        "NeuralBandit1": nb.NeuralBandit1,
        "NeuralBandit2, 3 models": lambda *sizes, seed: nb.NeuralBandit2(
            *sizes, models=small, seed=seed
        ),
        "NeuralBandit3, 3 models": lambda *sizes, seed: nb.NeuralBandit3(
            *sizes, models=small, seed=seed
        ),
        "Banditron": nb.baselines.Banditron,
    }
    print_table(
        ["A million columns, µs a round", "5 set", "50 set", "500 set"],
        (million_columns(*case) for case in policies.items()),
    )
