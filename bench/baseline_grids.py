"""Tunes each baseline for the paper's figures, on a seed that they do not use. About five minutes.

The winners stand in python/neuralbandit/_paper/experiments.py.
"""

from collections.abc import Iterator

import neuralbandit as nb
from bench.common import machine, print_table

GRIDS = {
    "Banditron": ("gamma", (0.005, 0.02, 0.05, 0.15)),
    "LinUCB": ("alpha", (0.1, 0.5, 2, 8)),
    "ContextualThompson": ("alpha", (0.05, 0.2, 0.8, 3)),
    "UCB": ("alpha", (0.01, 0.05, 0.25, 1)),
    "UCT": ("alpha", (0.01, 0.05, 0.25, 1)),
    "Exp3": ("gamma", (0.0005, 0.002, 0.01, 0.05)),
    "Exp4": ("gamma", (0.001, 0.005, 0.02, 0.08)),
    "EpochGreedy": ("exploitation", (0.03, 0.1, 0.3, 1)),
}
ROUNDS, SEED = 2_000_000, 1000


def rows(stream: nb.Stream) -> Iterator[list[str]]:
    for name, (option, values) in GRIDS.items():
        make = getattr(nb.baselines, name)
        rewards = {}
        for value in values:
            policy = make(stream.n_features, stream.n_arms, **{option: value}, seed=SEED)
            rewards[value] = nb.run(policy, stream).mean_reward()
        tried = ", ".join(f"{value:g}: {reward:.4f}" for value, reward in rewards.items())
        yield [name, option, tried, f"{max(rewards, key=rewards.get):g}"]


def main() -> None:
    print(machine())
    X, y = nb.datasets.covertype()
    for drift in (None, nb.drift.Rotate(500_000)):
        stream = nb.Stream.from_labels(X, y, rounds=ROUNDS, drift=drift, seed=SEED)
        print(f"\n{stream}")
        print_table(["Baseline", "Option", "Mean reward for each value", "Best"], rows(stream))


if __name__ == "__main__":
    main()
