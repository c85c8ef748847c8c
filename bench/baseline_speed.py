"""LinUCB against its Python peers, each baseline's pace, and Banditron on sparse input."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import neuralbandit as nb
from bench.common import interleaved, machine, print_table
from bench.python_peers import LINUCB, seconds_a_round
from bench.speed.timers import covertype

PEER_ROUNDS, OUR_ROUNDS = 1000, 50_000


def from_python(X: NDArray[Any], y: NDArray[Any]) -> float:
    policy = nb.baselines.LinUCB(X.shape[1], y.max() + 1)

    def play(x: NDArray[Any], label: int) -> None:
        decision = policy.choose(x)
        policy.learn(x, decision, float(decision.arm == label))

    return seconds_a_round(play, list(X), y)


def in_a_run(make_policy: Any, stream: nb.Stream) -> float:
    result = nb.run(make_policy(stream.n_features, stream.n_arms, seed=0), stream, progress=False)
    return result.seconds / result.rounds


def sparse_stream(columns: int, values: int, rows: int = 20_000) -> nb.Stream:
    rng, stride = np.random.default_rng(0), columns // values
    indices = rng.integers(stride, size=(rows, values)) + stride * np.arange(values)
    starts = np.arange(rows + 1) * values
    X = sparse.csr_matrix((np.ones(indices.size), indices.ravel(), starts), (rows, columns))
    return nb.Stream.from_labels(X, rng.integers(7, size=rows), seed=0)


def main() -> None:
    print(machine())
    X, y = (array[:OUR_ROUNDS] for array in covertype())

    timers = {"neuralbandit": partial(from_python, X, y)}
    timers |= {name: partial(f, X[:PEER_ROUNDS], y[:PEER_ROUNDS]) for name, f in LINUCB.items()}
    times = interleaved(timers, repeats=3)
    print_table(
        ["LinUCB, choose and learn from Python", "µs a round", "Against ours (target: 30)"],
        (
            [name, f"{1e6 * t:.1f}", f"{t / times['neuralbandit']:.0f}×"]
            for name, t in times.items()
        ),
    )

    stream = nb.Stream.from_labels(X, y, seed=0)
    makers = {name: getattr(nb.baselines, name) for name in nb.baselines.__all__}
    times = interleaved({name: partial(in_a_run, f, stream) for name, f in makers.items()}, 3)
    print_table(
        ["In nb.run", "µs a round"], ([name, f"{1e6 * t:.1f}"] for name, t in times.items())
    )

    sizes = [(10**4, 50), (10**6, 50), (10**7, 50), (10**6, 500)]
    times = interleaved(
        {
            f"{columns:,} columns, {values} set": partial(
                in_a_run, nb.baselines.Banditron, sparse_stream(columns, values)
            )
            for columns, values in sizes
        },
        repeats=3,
    )
    print_table(
        ["Banditron, sparse", "µs a round"], ([name, f"{1e6 * t:.1f}"] for name, t in times.items())
    )


if __name__ == "__main__":
    main()
