"""The paper's policies on binned Covertype: speed, reward and peak memory. About five minutes."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator

import neuralbandit as nb
from bench.common import interleaved, machine, peak_bytes, print_table
from bench.speed import timers

ROUNDS = 5_000_000
SEEDS = range(3)


def speed(name: str, target: int) -> list[str]:
    cases = {"core": (nb, 300_000), "reference": (nb.reference, 2000)}
    seconds = interleaved(
        {
            case: timers.simulation(
                getattr(module, name)(94, 7, seed=0), timers.covertype_stream(rounds)
            )
            for case, (module, rounds) in cases.items()
        }
    )
    ratio = seconds["reference"] / seconds["core"]
    return [f"{name} against the reference", f"at least {target}×", f"{ratio:.0f}×"]


def results(make_policy, drift=None) -> Iterator[nb.Result]:
    X, y = timers.covertype()
    for seed in SEEDS:
        stream = nb.Stream.from_labels(X, y, rounds=ROUNDS, drift=drift, seed=seed)
        yield nb.run(make_policy(94, 7, seed=seed), stream)


def spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def peak_memory(rounds: int) -> list[str]:
    """Of the command in a process of its own, loading included."""
    command = f"-m neuralbandit run covertype --policy nb2 --json --rounds {rounds}".split()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
        assert json.load(process.stdout)["rounds"] == rounds
        peak = peak_bytes(os.wait4(process.pid, 0)[2])
    return [f"Peak memory, {rounds:,} rounds", "under 600 MB", f"{peak / 1e6:.0f} MB"]


def rows() -> Iterator[list[str]]:
    # First, since a child process starts with its parent's peak.
    yield from map(peak_memory, (ROUNDS, 10 * ROUNDS))
    yield speed("NeuralBandit2", 80)
    yield speed("NeuralBandit1", 40)
    for make_policy in (nb.NeuralBandit2, nb.NeuralBandit3):
        ends = [result.mean_reward(last=100_000) for result in results(make_policy)]
        yield [f"{make_policy.__name__}, last 100,000", "at least 0.82", spread(ends)]
    rotating = results(nb.NeuralBandit3, nb.drift.Rotate(every=500_000))
    means = [result.mean_reward() for result in rotating]
    yield ["NeuralBandit3, rotating labels, mean", "at least 0.70", spread(means)]


if __name__ == "__main__":
    print(machine())
    print_table(["Binned Covertype", "Target", "Measured"], rows())
