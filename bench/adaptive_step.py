"""AdaptiveBandit's training step on binned Covertype, against NumPy's BLAS and a measured bound.

NumPy does only the step's eight dense float32 products. The step also finds the losses and runs
the optimisers, but skips the inputs and hidden units that are zero. The bound counts the work that
is left after that, at this machine's rates.
"""

import time

import numpy as np

import neuralbandit as nb
from bench.common import interleaved, machine, print_table
from bench.machine_rates import seconds_per_value
from neuralbandit._core import core

BATCH, N_BATCHES, N_ARMS = 128, 200, 7
RATE = 0.003


def timer(step, steps: int):
    def seconds() -> float:
        start = time.perf_counter()
        step()
        return (time.perf_counter() - start) / steps

    return seconds


def dense_products(inputs: np.ndarray, first: np.ndarray, second: np.ndarray):
    """Forward, backward and the weights' gradients, into arrays that exist already."""
    heads = np.ones((second.shape[1], 2 * N_ARMS), np.float32)
    active = inputs @ first
    hidden = active @ second
    errors = hidden @ heads
    pairs = [(inputs, first), (active, second), (hidden, heads), (errors, heads.T)]
    pairs += [(hidden, second.T), (hidden.T, errors), (active.T, hidden), (inputs.T, active)]
    products = [(left, right, left @ right) for left, right in pairs]

    def step() -> None:
        for _ in range(N_BATCHES):
            for left, right, out in products:
                np.matmul(left, right, out=out)

    return step, sum(left.size * right.shape[1] for left, right in pairs)


def row(X: np.ndarray, y: np.ndarray, passes: int) -> list[str]:
    options, rng = core.AdaptiveOptions(), np.random.default_rng(0)
    wide, narrow = options.first_width, options.second_width
    network = core.adaptive.Network(X.shape[1], N_ARMS, options)
    arms = np.where(rng.random(len(y)) < 0.8, y, rng.integers(0, N_ARMS, len(y)))
    examples = [
        ([(i, 1.0) for i in x.nonzero()[0].tolist()], arm, float(arm == label), False)
        for x, arm, label in zip(X, arms.tolist(), y, strict=True)
    ]
    for start in range(0, len(y), BATCH):
        network.add_batch(examples[start : start + BATCH], 1.0)
    for _ in range(passes):
        network.train(RATE, 0)

    first = np.float32(network.weights(0)).reshape(-1, wide)
    second = np.float32(network.weights(1)).reshape(-1, narrow)[:wide]
    blas, dense = dense_products(X[:BATCH], first, second)
    active = np.mean(X @ first > 0)
    rows_read = 2 * X.sum(axis=1).mean() * wide + 3 * (active * wide + 1 + N_ARMS + 1) * narrow
    products, updated = BATCH * rows_read, first.size + 3 * second.size
    # Each multiply-add reads a float of its own, from matrices that outgrow the first cache.
    working_set = 4 * (updated + BATCH * (wide + 2 * narrow))
    times = interleaved(
        {
            "step": timer(lambda: network.train(0, 0), N_BATCHES),
            "blas": timer(blas, N_BATCHES),
            "arithmetic": lambda: products * seconds_per_value("multiply_add"),
            "traffic": lambda: (
                products * seconds_per_value("reads", working_set)
                + updated * seconds_per_value("updates", working_set)
            ),
        }
    )
    bound = max(times["arithmetic"], times["traffic"])
    return [
        f"{passes * N_BATCHES:,}",
        f"{active:.0%}",
        f"{products / dense:.0%}",
        *(f"{seconds * 1e6:.0f}" for seconds in times.values()),
        f"{times['blas'] / times['step']:.0%}",
        f"{times['step'] / bound:.1f}×",
    ]


def main() -> None:
    X, y = nb.datasets.covertype()
    rows = np.random.default_rng(0).choice(len(y), BATCH * N_BATCHES, replace=False)
    X = np.column_stack([np.ones(len(rows)), X[rows]]).astype(np.float32)
    print(machine())
    header = ["Steps trained", "Units active", "Products not skipped", "Step, µs", "NumPy, µs"]
    header += ["Arithmetic, µs", "Cache traffic, µs", "Of NumPy's rate", "Step over bound"]
    print_table(header, (row(X, y[rows], passes) for passes in (0, 1, 10)))


if __name__ == "__main__":
    main()
