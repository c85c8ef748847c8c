"""Mean reward of the committees for each cap on the importance weight. About five minutes."""

import itertools

import numpy as np

import neuralbandit as nb
from bench.common import machine, print_table

CAPS = (1, 2, 5, 10)
SEEDS = range(100, 103)


def main() -> None:
    X, y = nb.datasets.covertype()

    def covertype(seed: int, drift: bool) -> nb.Stream:
        rotate = nb.drift.Rotate(500_000) if drift else None
        return nb.Stream.from_labels(X, y, rounds=1_500_000, drift=rotate, seed=seed)

    def synthetic(seed: int, drift: bool) -> nb.Stream:
        rotate = nb.drift.Rotate(200_000) if drift else None
        table = nb.datasets.synthetic(seed=seed)
        return nb.Stream.from_means(*table, rounds=600_000, drift=rotate, seed=seed)

    def row(make_stream, drift: bool, make_policy) -> list[str]:
        rewards = np.zeros(len(CAPS))
        for seed in SEEDS:
            stream = make_stream(seed, drift)
            for i, cap in enumerate(CAPS):
                policy = make_policy(stream.n_features, stream.n_arms, max_weight=cap, seed=seed)
                rewards[i] += nb.run(policy, stream).mean_reward() / len(SEEDS)
        name = make_stream.__name__.capitalize() + (", rotating" if drift else "")
        return [name, make_policy.__name__, *(f"{reward:.3f}" for reward in rewards)]

    print(machine())
    cases = itertools.product(
        (synthetic, covertype), (False, True), (nb.NeuralBandit2, nb.NeuralBandit3)
    )
    print_table(
        ["Stream", "Policy", *(f"Cap {cap}" for cap in CAPS)], itertools.starmap(row, cases)
    )


if __name__ == "__main__":
    main()
