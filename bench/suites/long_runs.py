"""Reward and memory over millions of rounds."""

import itertools
import json
import os
import subprocess
import sys
from collections.abc import Sequence

import numpy as np

import neuralbandit as nb
from bench.harness.machine import in_a_fresh_process, peak_bytes
from bench.harness.measurements import POLICIES, Table, measurement
from bench.problems.tables import data_file, read_covertype

COMMITTEES = (nb.NeuralBandit2, nb.NeuralBandit3)
CAPS = (1, 2, 5, 10)


def _covertype(rounds: int, rotates: bool, seed: int) -> nb.Stream:
    X, y = (array[: 100 * rounds] for array in read_covertype("binned"))
    drift = nb.drift.Rotate(500_000) if rotates else None
    return nb.Stream.from_labels(X, y, rounds=rounds, drift=drift, seed=seed)


def _synthetic(rounds: int, rotates: bool, seed: int) -> nb.Stream:
    drift = nb.drift.Rotate(200_000) if rotates else None
    table = nb.datasets.synthetic(seed=seed)
    return nb.Stream.from_means(*table, rounds=rounds, drift=drift, seed=seed)


def _play(make_policy: type[nb.Policy], stream: nb.Stream, **options: object) -> nb.Result:
    policy = make_policy(stream.n_features, stream.n_arms, seed=stream.seed, **options)
    return nb.run(policy, stream, progress=False)


@measurement(quick={"rounds": 500, "seeds": 1}, slow=True, code=POLICIES)
def committees(rounds: int = 5_000_000, seeds: int = 3) -> Table:
    """Binned Covertype with the defaults: the mean and range of the seeds."""

    def row(make: type[nb.Policy], rotates: bool) -> dict[str, str]:
        span = {} if rotates else {"last": min(rounds, 100_000)}
        results = (_play(make, _covertype(rounds, rotates, seed)) for seed in range(seeds))
        means = [result.mean_reward(**span) for result in results]
        what = "all rounds, labels rotating every 500,000" if rotates else "the last 100,000"
        spread = f"{np.mean(means):.3f} ({min(means):.3f} to {max(means):.3f})"
        return {"": f"{make.__name__}, {what}", "Mean reward": spread}

    return [*(row(make, False) for make in COMMITTEES), row(nb.NeuralBandit3, True)]


def _peak_of_the_command(rounds: int) -> int:
    command = f"-m neuralbandit run covertype --policy nb2 --json --rounds {rounds}".split()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
        assert json.load(process.stdout)["rounds"] == rounds
        return peak_bytes(os.wait4(process.pid, 0)[2])


@measurement(quick={"lengths": [100]}, slow=True, code=POLICIES)
def memory(lengths: Sequence[int] = (5_000_000, 50_000_000)) -> Table:
    """Of `neuralbandit run covertype --policy nb2`, loading included."""
    data_file("covtype.data.gz")
    peaks = {n: in_a_fresh_process(_peak_of_the_command, n) for n in lengths}
    return [
        {"Rounds": f"{n:,}", "Peak memory": f"{peak / 1e6:.0f} MB"} for n, peak in peaks.items()
    ]


@measurement(quick={"covertype": 100, "synthetic": 100, "seeds": 1}, slow=True, code=POLICIES)
def weight_caps(covertype: int = 1_500_000, synthetic: int = 600_000, seeds: int = 3) -> Table:
    """The committees' mean reward for each cap on the importance weight, from seed 100 on."""
    streams = {"Synthetic": (_synthetic, synthetic), "Covertype": (_covertype, covertype)}

    def row(name: str, rotates: bool, make: type[nb.Policy]) -> dict[str, str]:
        build, rounds = streams[name]
        played = [build(rounds, rotates, 100 + seed) for seed in range(seeds)]
        cells = {"Stream": name + ", rotating" * rotates, "Policy": make.__name__}
        for cap in CAPS:
            rewards = [_play(make, stream, max_weight=cap).mean_reward() for stream in played]
            cells[f"Cap {cap}"] = f"{np.mean(rewards):.3f}"
        return cells

    return list(itertools.starmap(row, itertools.product(streams, (False, True), COMMITTEES)))


def _endure(name: str, rounds: int) -> Table:
    X, means = nb.datasets.synthetic(seed=0)
    small = [nb.Model(hidden, rate) for hidden in (5, 11) for rate in (0.1, 1.0)]
    options = {"models": small} if name == "NeuralBandit2" else {}
    policy, rewards, peaks = (
        getattr(nb, name)(X.shape[1], means.shape[1], seed=0, **options),
        [],
        [],
    )
    for tenth in range(1, 11):
        drift = nb.drift.Rotate(max(1, min(1_000_000, rounds // 100)))  # whole cycles in a tenth
        stream = nb.Stream.from_means(X, means, rounds=rounds // 10, drift=drift, seed=tenth)
        rewards.append(nb.run(policy, stream, progress=False).mean_reward())
        peaks.append(peak_bytes() / 1e6)
        assert np.isfinite(policy.scores(X[:1000])).all()
    return [
        {
            "": name,
            "Rounds": f"{rounds:,}",
            "Reward in the first tenth": f"{rewards[0]:.3f}",
            "Worst later tenth": f"{min(rewards[1:]):.3f}",
            "Last tenth": f"{rewards[-1]:.3f}",
            "Peak memory, first and last tenth": f"{peaks[0]:.0f} MB, {peaks[-1]:.0f} MB",
        }
    ]


@measurement(quick={"rounds": 1000}, slow=True, code=POLICIES)
def committee_endurance(rounds: int = 1_000_000_000) -> Table:
    """The synthetic problem with rotating arms. The committee has four models of 5 and 11 units."""
    return in_a_fresh_process(_endure, "NeuralBandit2", rounds)


@measurement(quick={"rounds": 1000}, slow=True, code=POLICIES)
def adaptive_endurance(rounds: int = 100_000_000) -> Table:
    """The synthetic problem, whose arms rotate a hundred times or every million rounds."""
    return in_a_fresh_process(_endure, "AdaptiveBandit", rounds)
