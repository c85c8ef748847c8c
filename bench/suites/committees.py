"""The speed of the paper's policies: against peers, against the machine's bound, and by size."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import neuralbandit as nb
from bench.harness import timing
from bench.harness.measurements import POLICIES, Figures, Table, measurement
from bench.harness.rates import seconds_per_value
from bench.harness.results import ROOT
from bench.harness.timing import micros, short
from bench.peers import libraries, vw
from bench.problems.tables import covertype_sample, covertype_stream, one_hot_stream, read_mnist
from neuralbandit._core import usable_variants

COMMITTEES = (nb.NeuralBandit2, nb.NeuralBandit3)
FEATURES, SET_FEATURES, ARMS = 94, 12, 7  # of binned Covertype
IN_SECOND_CACHE = 192 * 1024
RUN, LOOP = "Simulation", "From Python"
RATIOS = [
    (RUN, "NeuralBandit1", "NumPy NeuralBandit1"),
    (RUN, "NeuralBandit2", "NumPy NeuralBandit2"),
    (RUN, "NeuralBandit3", "NumPy NeuralBandit3"),
    (RUN, "NeuralBandit1", "VW `--nn 25`"),
    (RUN, "NeuralBandit2", "VW linear"),
    (LOOP, "NeuralBandit1", "NumPy NeuralBandit1"),
    (LOOP, "NeuralBandit2", "VW linear"),
    (LOOP, "NeuralBandit3", "VW linear"),
    (LOOP, "NeuralBandit2", "River's LinUCB"),
]


def print_times(rounds: int, turns: int) -> None:
    """As JSON, the seconds that a round takes on the instruction set in use."""
    X, y = covertype_sample(rounds)

    def first(share: int) -> tuple[np.ndarray, np.ndarray]:
        return X[: max(100, rounds // share)], y[: max(100, rounds // share)]

    with tempfile.TemporaryDirectory() as folder:
        timers = {
            f"{RUN}: VW linear": vw.driver("", *first(4), Path(folder)),
            f"{RUN}: VW `--nn 25`": vw.driver("--nn 25", *first(40), Path(folder)),
            f"{LOOP}: VW linear": vw.choose_and_learn(vw.LINEAR, *first(50)),
            f"{LOOP}: River's LinUCB": libraries.river(*first(1000)),
        }
        for name, share in {
            "NeuralBandit1": 50,
            "NeuralBandit2": 400,
            "NeuralBandit3": 400,
        }.items():
            ours, numpy = (getattr(m, name)(FEATURES, ARMS, seed=0) for m in (nb, nb.reference))
            few = covertype_stream(max(10, rounds // share))
            timers[f"{RUN}: {name}"] = timing.simulation(ours, covertype_stream(rounds))
            timers[f"{RUN}: NumPy {name}"] = timing.simulation(numpy, few)
            timers[f"{LOOP}: {name}"] = timing.choose_and_learn(ours, *first(20))
            if name == "NeuralBandit1":
                timers[f"{LOOP}: NumPy {name}"] = timing.choose_and_learn(numpy, *first(100))
        print(json.dumps(timing.medians(timers, turns)))


def _as_ratios(times: dict[str, dict[str, float]]) -> Figures:
    if not times:
        return {}

    def ratio(variant: str, way: str, ours: str, peer: str) -> str:
        return short(times[variant][f"{way}: {peer}"] / times[variant][f"{way}: {ours}"])

    best, headings = next(iter(times)), ("Times as fast", "Ours", "Against")
    return {
        "ratios": [
            dict(zip(headings, case, strict=True)) | {v: ratio(v, *case) for v in times}
            for case in RATIOS
        ],
        "times": [
            {"µs a round": name, **{v: micros(times[v][name]) for v in times}}
            for name in sorted(times[best], key=lambda name: (LOOP in name, times[best][name]))
        ],
        "round": micros(times[best][f"{RUN}: NeuralBandit2"]),
        "numpy": ratio(best, RUN, "NeuralBandit2", "NumPy NeuralBandit2"),
        "vw": ratio(best, RUN, "NeuralBandit2", "VW linear"),
    }


@measurement(
    quick={"rounds": 400, "turns": 1, "variants": 1}, timed=True, code=POLICIES, present=_as_ratios
)
def speed(rounds: int = 200_000, turns: int = 5, variants: int = 3) -> dict[str, dict[str, float]]:
    """Seconds a round on binned Covertype, in a process for each instruction set."""
    covertype_sample(rounds)  # so that missing data is noticed here
    code = f"from {__name__} import print_times; print_times({rounds}, {turns})"

    def times(variant: str) -> dict[str, float]:
        environment = os.environ | {"NEURALBANDIT_SIMD": variant}
        output = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT)
        return {name: float(f"{value:.4g}") for name, value in json.loads(output).items()}

    return {variant: times(variant) for variant in usable_variants()[:variants]}


def _work(policy: nb.NeuralBandit2 | nb.NeuralBandit3) -> dict[str, float]:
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


@measurement(quick={"rounds": 400, "turns": 1}, timed=True, code=POLICIES)
def bound(rounds: int = 300_000, turns: int = 5) -> Table:
    """The longer of a round's arithmetic and its memory traffic, at this machine's rates. Only the
    networks' own work counts. The weights move at the rate of the second cache."""
    headings = ("Multiply-adds", "Sigmoids", "Weights read", "Weights updated")

    def row(make_policy: type[nb.NeuralBandit2 | nb.NeuralBandit3]) -> dict[str, str]:
        policy = make_policy(FEATURES, ARMS, seed=0)
        timers = {"round": timing.simulation(policy, covertype_stream(rounds))}
        for kernel in ("multiply_add", "sigmoids"):
            timers[kernel] = functools.partial(seconds_per_value, kernel)
        for kernel in ("reads", "updates"):
            timers[kernel] = functools.partial(seconds_per_value, kernel, IN_SECOND_CACHE)
        each, counts = timing.medians(timers, turns), _work(policy)
        parts = [count * each[kernel] for kernel, count in counts.items()]
        cells = [f"{n:,.0f}: {micros(t)} µs" for n, t in zip(counts.values(), parts, strict=True)]
        bounds = {"Bound": max(sum(parts[:2]), sum(parts[2:])), "Without overlap": sum(parts)}
        return {
            "": make_policy.__name__,
            **dict(zip(headings, cells, strict=True)),
            "Ours": f"{1e6 * each['round']:.2f} µs",
            **{name: f"{micros(t)} µs: {each['round'] / t:.1f}×" for name, t in bounds.items()},
        }

    return [row(make_policy) for make_policy in COMMITTEES]


@measurement(quick={"rounds": 20, "turns": 1}, timed=True, code=POLICIES)
def growth(rounds: int = 10_000, turns: int = 3) -> Table:
    """The time taken when one size is multiplied by ten, on random one-hot contexts."""
    usual = {"Rounds": rounds, "Arms": ARMS, "Models": 15, "Features set": 12, "Features": FEATURES}

    def timer(make_policy: Callable[..., nb.Policy], sizes: dict[str, int]) -> timing.Timer:
        rounds, arms, models, n_set, features = sizes.values()
        committee = make_policy(1, 1).config["models"] * (models // 15)
        policy = make_policy(features, arms, models=committee, seed=0)
        each = timing.simulation(policy, one_hot_stream(features, n_set, arms, rounds))
        return lambda: each() * rounds

    def row(size: str) -> dict[str, str]:
        small = usual | {"Features": 940} if size == "Features set" else usual  # room for 120
        cases = {"small": small, "large": small | {size: 10 * small[size]}}
        cells = {"": f"{size}: {small[size]:,} to {10 * small[size]:,}"}
        for make in COMMITTEES:
            times = timing.medians({k: timer(make, sizes) for k, sizes in cases.items()}, turns)
            cells[make.__name__] = f"{times['large'] / times['small']:.1f}×"
        return cells

    return [row(size) for size in usual]


@measurement(quick={"columns": 1000, "rounds": 50, "turns": 1}, timed=True, code=POLICIES)
def sparse(columns: int = 1_000_000, rounds: int = 5000, turns: int = 3) -> Table:
    """Microseconds a round. The committees have 3 models, since the paper's 15 would need 15 GB."""
    streams = {f"{n} set": one_hot_stream(columns, n, ARMS, rounds) for n in (5, 50, 500)}
    small = {"models": [nb.Model(hidden) for hidden in (1, 5, 25)]}

    def row(make: Callable[..., nb.Policy]) -> dict[str, str]:
        policy = make(columns, ARMS, seed=0, **(small if make in COMMITTEES else {}))
        times = timing.medians({k: timing.simulation(policy, s) for k, s in streams.items()}, turns)
        return {"": make.__name__, **{name: micros(each) for name, each in times.items()}}

    return [row(make) for make in (nb.NeuralBandit1, *COMMITTEES, nb.baselines.Banditron)]


@measurement(quick={"sizes": [100], "rounds": 20, "turns": 1}, timed=True, code=POLICIES)
def threads(sizes: Sequence[int] = (12, 100, 200), rounds: int = 3000, turns: int = 5) -> Table:
    """Two threads against one: by the features set in a round, on MNIST, and for a matrix."""
    images, labels = read_mnist()
    images, rows = images[:rounds] / np.float32(255), min(rounds, 1024)
    digits = nb.Stream.from_labels(images, labels[:rounds], seed=0)

    def playing(make: Callable[..., nb.Policy], stream: nb.Stream, threads: int) -> timing.Timer:
        policy = make(stream.n_features, stream.n_arms, threads=threads, seed=0)
        return timing.simulation(policy, stream)

    def scoring(threads: int) -> timing.Timer:
        policy = nb.NeuralBandit2(images.shape[1], 10, threads=threads, seed=0)
        return lambda: timing.seconds(policy.probabilities, images[:rows]) / rows

    def row(name: str, timer_for: Callable[..., timing.Timer], *case: object) -> dict[str, str]:
        one, two = timing.medians({n: timer_for(*case, n) for n in (1, 2)}, turns).values()
        return {"": name, "One thread, µs": micros(one), "Gain with two": f"{one / two:.1f}×"}

    streams = {n: one_hot_stream(8 * n, n, ARMS, 100 * rounds // n) for n in sizes}
    return [
        *(
            row(f"NeuralBandit2, {n} features set", playing, nb.NeuralBandit2, stream)
            for n, stream in streams.items()
        ),
        *(row(f"{make.__name__}, MNIST", playing, make, digits) for make in COMMITTEES),
        row(f"`probabilities` of {rows:,} MNIST rows, a row", scoring),
    ]
