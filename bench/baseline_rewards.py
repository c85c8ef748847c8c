"""The paper's three baselines, at their defaults, on 5 million rounds of Covertype. A minute."""

import neuralbandit as nb
from bench.common import machine, print_table

TARGETS = {"LinUCB": (0.70, 0.75), "ContextualThompson": (0.70, 0.75), "Banditron": (0.55, 1.0)}


def main() -> None:
    print(machine())
    stream = nb.Stream.from_labels(*nb.datasets.covertype(), rounds=5_000_000, seed=0)

    def row(name: str, low: float, high: float) -> list[str]:
        policy = getattr(nb.baselines, name)(stream.n_features, stream.n_arms, seed=0)
        reward = nb.run(policy, stream).mean_reward(last=100_000)
        verdict = "met" if low <= reward <= high else "missed"
        return [name, f"{reward:.3f}", f"{low:.2f} to {high:.2f}: {verdict}"]

    print_table(
        ["Baseline", "Reward in the last 100,000 rounds", "Target"],
        (row(name, *target) for name, target in TARGETS.items()),
    )


if __name__ == "__main__":
    main()
