"""A small problem, and ways to compare policies, shared by the tests."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

N_FEATURES, N_ARMS = 6, 4
ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
SHARED_DATA = ROOT.parent / "shared" / "data"
X = np.array([1.0, 0, 1, 1, 0, 0])


def problem(rows, seed=0):
    """Binary contexts; the first two features say which arm pays."""
    contexts = np.random.default_rng(seed).integers(0, 2, (rows, N_FEATURES)).astype(np.float64)
    contexts[:, -1] = 1
    return contexts, (contexts[:, 0] + 2 * contexts[:, 1]).astype(int)


def play(policy, rounds, seed=0, available=None):
    decisions = []
    for x, label in zip(*problem(rounds, seed), strict=True):
        decisions.append(policy.choose(x, available))
        policy.learn(x, decisions[-1], float(decisions[-1].arm == label))
    return decisions


def future(policy):
    """What a copy would do next: equal for policies in the same state, random state included."""
    twin = copy.deepcopy(policy)
    return play(twin, 60, seed=7), twin.scores([*problem(8)[0], X]).tolist()


def run_python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )


def run_bench(*arguments):
    paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    return run_python("-m", "bench", *arguments, PYTHONPATH=os.pathsep.join(paths))


def forget_feature(policy, of_descriptions, index):
    from native import probes  # skips the test where they were not built

    return probes.forget_feature(policy._engine, of_descriptions, index)
