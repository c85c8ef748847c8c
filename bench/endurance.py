"""A very long run under drift: reward and memory in each tenth. About 15 minutes a policy."""

import argparse
import resource
from collections.abc import Iterator

import numpy as np

import neuralbandit as nb
from bench.common import machine, peak_bytes, print_table

SMALL_MODELS = [nb.Model(hidden, rate) for hidden in (5, 11) for rate in (0.1, 1.0)]
CASES = {
    "nb2": (lambda *sizes: nb.NeuralBandit2(*sizes, models=SMALL_MODELS, seed=0), 1_000_000_000),
    "adaptive": (lambda *sizes: nb.AdaptiveBandit(*sizes, seed=0), 100_000_000),
}
ROTATION = 1_000_000  # a tenth of either run holds whole cycles of the ten arms


def tenths(name: str) -> Iterator[list[str]]:
    make_policy, rounds = CASES[name]
    X, means = nb.datasets.synthetic(seed=0)
    policy = make_policy(X.shape[1], means.shape[1])
    for tenth in range(1, 11):
        drift = nb.drift.Rotate(ROTATION)
        stream = nb.Stream.from_means(X, means, rounds=rounds // 10, drift=drift, seed=tenth)
        result = nb.run(policy, stream)
        peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
        yield [
            f"{tenth * result.rounds:,}",
            f"{result.mean_reward():.4f}",
            f"{result.oracle_reward / result.rounds:.4f}",
            f"{peak / 1e6:.0f} MB",
            "yes" if np.isfinite(policy.scores(X[:1000])).all() else "NO",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/bench endurance", description=__doc__)
    parser.add_argument("policy", choices=CASES)
    name = parser.parse_args().policy
    print(machine())
    print_table(["Rounds", "Mean reward", "Oracle's", "Peak memory", "Finite"], tenths(name))
