"""Prints, as JSON, our seconds a round and the peers' on the instruction set in use."""

import functools
import json
import tempfile
from pathlib import Path

import neuralbandit as nb
from bench import peers, python_peers
from bench.common import interleaved
from bench.speed import timers

PAPER = ("NeuralBandit1", "NeuralBandit2", "NeuralBandit3")
TURNS = 7


def measure(folder: Path) -> dict[str, float]:
    timed = {}
    for name in PAPER:
        policy = getattr(nb, name)(94, 7, seed=0)
        reference = getattr(nb.reference, name)(94, 7, seed=0)
        few = 4000 if name == "NeuralBandit1" else 600
        timed[f"run/{name}"] = timers.simulation(policy, timers.covertype_stream(300_000))
        timed[f"run/NumPy {name}"] = timers.simulation(reference, timers.covertype_stream(few))
        timed[f"loop/{name}"] = timers.python_loop(policy, 10_000)
        timed[f"loop/NumPy {name}"] = timers.python_loop(reference, few // 2)
    timed["run/VW linear"] = timers.vw_driver("", 50_000, folder)
    timed["run/VW --nn 25"] = timers.vw_driver("--nn 25", 5_000, folder)
    timed["loop/VW linear"] = timers.vw_loop(peers.Learner(7, "linear"), 1000)
    timed["loop/VW linear, private calls"] = timers.vw_loop(peers.LeanLearner(7, "linear"), 4000)
    X, y = timers.covertype()
    for name, timer in python_peers.LINUCB.items():
        timed[f"loop/{name} LinUCB"] = functools.partial(timer, X[:200], y[:200])
    return interleaved(timed, TURNS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder))))
