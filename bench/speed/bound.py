"""The least time that a committee's round could take on this machine, and our distance from it.

Only the networks' own work counts: not padding, Exp3, reading the context or the stream.
The weights do not fit in the first cache, so they move at the rate of the second.
"""

import functools

import numpy as np

import neuralbandit as nb
from bench.common import interleaved, print_table
from bench.machine_rates import seconds_per_value
from bench.speed import timers

IN_SECOND_CACHE = 192 * 1024
SET_FEATURES, ARMS = 12, 7


def work(policy: nb.NeuralBandit2 | nb.NeuralBandit3) -> dict[str, float]:
    """The values that each kernel must handle in an average round of the trained policy."""
    widths = np.array([model["hidden"] for model in policy.config["models"]])
    trained = widths.sum()
    # The played arm's drawn network is among the trained ones, so it counts once.
    only_scored = (ARMS - 1) * np.mean(policy.model_probabilities @ widths)
    weights_a_unit = SET_FEATURES + 1
    return {
        "multiply_add": weights_a_unit * (only_scored + 2 * trained) + 2 * trained,
        "sigmoids": only_scored + trained + ARMS - 1 + len(widths),
        "reads": weights_a_unit * only_scored,
        "updates": weights_a_unit * trained,
    }


def row(name: str) -> list[str]:
    policy = getattr(nb, name)(94, ARMS, seed=0)
    timed = {"round": timers.simulation(policy, timers.covertype_stream(300_000))}
    for kernel in ("multiply_add", "sigmoids"):
        timed[kernel] = functools.partial(seconds_per_value, kernel)
    for kernel in ("reads", "updates"):
        timed[kernel] = functools.partial(seconds_per_value, kernel, IN_SECOND_CACHE)
    seconds = interleaved(timed, 9)
    counts = work(policy)
    micros = {kernel: 1e6 * count * seconds[kernel] for kernel, count in counts.items()}
    arithmetic = micros["multiply_add"] + micros["sigmoids"]
    memory = micros["reads"] + micros["updates"]
    ours = 1e6 * seconds["round"]
    return [
        name,
        *(f"{counts[kernel]:,.0f}: {micros[kernel]:.2f} µs" for kernel in counts),
        f"{ours:.2f} µs",
        *(
            f"{bound:.2f} µs: {ours / bound:.1f}×"
            for bound in (max(arithmetic, memory), arithmetic + memory)
        ),
    ]


def main() -> None:
    counted = ["Multiply-adds", "Sigmoids", "Weights read", "Weights updated"]
    header = ["", *counted, "Ours", "Bound (target 2×)", "Without overlap"]
    print_table(header, map(row, ("NeuralBandit2", "NeuralBandit3")))
