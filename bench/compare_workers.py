"""`compare` with 2 workers against 1, the workers' start included. About a minute."""

import time
from functools import partial

import neuralbandit as nb
from bench.common import machine, print_table

POLICIES = {"NeuralBandit2": nb.NeuralBandit2, "LinUCB": nb.baselines.LinUCB}
ROUNDS, SEEDS = 250_000, 20


def main() -> None:
    print(machine())
    make_stream = partial(nb.Stream.from_labels, *nb.datasets.covertype(), rounds=ROUNDS)
    seconds, regrets = {}, {}
    for n_jobs in (1, 2):
        start = time.perf_counter()
        comparison = nb.compare(POLICIES, make_stream, seeds=SEEDS, n_jobs=n_jobs, progress=False)
        seconds[n_jobs] = time.perf_counter() - start
        regrets[n_jobs] = [result.regret for results in comparison.values() for result in results]
    print_table(
        ["Workers", "Seconds", "Speed-up (target: 1.7)", "Same results"],
        (
            [n_jobs, f"{took:.1f}", f"{seconds[1] / took:.2f}×", regrets[n_jobs] == regrets[1]]
            for n_jobs, took in seconds.items()
        ),
    )


if __name__ == "__main__":
    main()
