"""Ratios to the peers, from a process for each instruction set, and their chart."""

import json
import os
import subprocess
import sys
from pathlib import Path

from bench import python_peers
from bench.common import machine, print_table
from neuralbandit._core import usable_variants

Times = dict[str, float]

WAYS = {"run": "Simulation, without probabilities", "loop": "From Python, with probabilities"}
FASTEST_PEER = "the fastest Python LinUCB"
RATIOS = [
    ("run", "NeuralBandit1", "NumPy NeuralBandit1", 40),
    ("run", "NeuralBandit2", "NumPy NeuralBandit2", 180),
    ("run", "NeuralBandit3", "NumPy NeuralBandit3", 150),
    ("run", "NeuralBandit1", "VW --nn 25", 50),
    ("run", "NeuralBandit2", "VW linear", 1),
    ("loop", "NeuralBandit1", "NumPy NeuralBandit1", 10),
    ("loop", "NeuralBandit2", "VW linear", 5),
    ("loop", "NeuralBandit3", "VW linear", 5),
    ("loop", "NeuralBandit2", "VW linear, private calls", None),
    ("loop", "NeuralBandit2", FASTEST_PEER, None),
]


def measure(variant: str) -> Times:
    command = [sys.executable, "-m", "bench.speed.peer_times"]
    environment = {**os.environ, "NEURALBANDIT_SIMD": variant, "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=environment))


def ratio(times: Times, way: str, ours: str, peer: str) -> str:
    peers = [f"{name} LinUCB" for name in python_peers.LINUCB] if peer == FASTEST_PEER else [peer]
    value = min(times[f"{way}/{name}"] for name in peers) / times[f"{way}/{ours}"]
    return f"{value:.{0 if value >= 10 else 1}f}×"


def draw(times: Times, path: Path) -> None:
    from matplotlib.figure import Figure

    groups = [
        sorted((1e6 * seconds, key.split("/")[1]) for key, seconds in times.items() if way in key)
        for way in ("run/", "loop/")
    ]
    figure = Figure(figsize=(8, 6.5), layout="constrained")
    panels = figure.subplots(2, sharex=True, height_ratios=[len(group) for group in groups])
    for panel, title, group in zip(panels, WAYS.values(), groups, strict=True):
        values, names = zip(*group, strict=True)
        colours = ["#0072b2" if name.startswith("Neural") else "#b0b0b0" for name in names]
        labels = [f"{value:,.{0 if value >= 10 else 1}f}" for value in values]
        panel.bar_label(panel.barh(names, values, color=colours, log=True), labels, padding=3)
        panel.set(xlim=(0.2, 3e6 * max(times.values())), title=title)
        panel.invert_yaxis()
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel(f"µs a round on binned Covertype (log scale)\n{machine()}")
    figure.savefig(path, dpi=100)


def main(chart: Path | None) -> None:
    times = {variant: measure(variant) for variant in usable_variants()}
    best = next(iter(times.values()))
    print_table(
        ["µs a round", *times],
        ([key, *(f"{1e6 * of_set[key]:.2f}" for of_set in times.values())] for key in best),
    )
    print_table(
        ["Way", "Ours", "Against", "Target", *times],
        (
            [*case, f"{target}×" if target else "", *(ratio(t, *case) for t in times.values())]
            for *case, target in RATIOS
        ),
    )
    if chart:
        draw(best, chart)
