"""Two threads against one: by the size of a round, on MNIST, and for a matrix of contexts."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import neuralbandit as nb
from bench.adaptive_problems import read_mnist
from bench.common import interleaved, print_table
from bench.speed import growth, timers


def mnist(rows: int) -> tuple[np.ndarray, np.ndarray] | None:
    folder = Path(os.environ.get("NEURALBANDIT_DATA", ".")) / "mnist"
    if not folder.is_dir():
        return None
    images, labels = read_mnist()
    return images[:rows] / np.float32(255), labels[:rows]


def compare(name: str, timer_for: Callable[[int], timers.Timer]) -> list[str]:
    one, two = interleaved({str(threads): timer_for(threads) for threads in (1, 2)}, 7).values()
    return [name, f"{1e6 * one:.1f}", f"{1e6 * two:.1f}", f"{one / two:.2f}×"]


def playing(make_policy: Callable[..., nb.Policy], stream: nb.Stream):
    return lambda threads: timers.simulation(
        make_policy(stream.n_features, stream.n_arms, threads=threads, seed=0), stream
    )


def scoring(X: np.ndarray, threads: int) -> timers.Timer:
    policy = nb.NeuralBandit2(X.shape[1], 10, threads=threads, seed=0)

    def timer() -> float:
        started = time.perf_counter()
        policy.probabilities(X)
        return (time.perf_counter() - started) / len(X)

    return timer


def rows() -> Iterator[list[str]]:
    for n_set in (12, 25, 50, 100, 200):
        stream = growth.stream_over(growth.sparse_rows(8 * n_set, n_set), 7, 300_000 // n_set)
        yield compare(f"NeuralBandit2, {n_set} features set", playing(nb.NeuralBandit2, stream))
    if (data := mnist(5000)) is None:
        yield ["MNIST: not in the folder NEURALBANDIT_DATA, as mnist/train-*-ubyte.gz", "", "", ""]
        return
    stream = nb.Stream.from_labels(*data, seed=0)
    for make_policy in (nb.NeuralBandit2, nb.NeuralBandit3):
        yield compare(f"{make_policy.__name__}, MNIST (target 1.5×)", playing(make_policy, stream))
    yield compare("`probabilities` of 1,024 MNIST rows", lambda n: scoring(data[0][:1024], n))


def main() -> None:
    print_table(["µs a round or a row", "1 thread", "2 threads", "Gain"], rows())
