"""The rules that judge the paper's claims, on results whose answers are known."""

import math

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._experiments.comparison.runs import Run
from neuralbandit._experiments.paper import claims, experiments
from neuralbandit._simulation.results import Curve
from support import problem

ENDS = np.arange(10_000, 5_000_001, 10_000)


def result(reward):
    """From the reward a round in each window, or in all. The oracle earns 1."""
    earned = np.broadcast_to(reward, ENDS.shape) * 10_000
    totals = np.append(0, earned.cumsum())
    curve = Curve(ENDS, earned, 10_000 - earned)
    return nb.Result(
        5_000_000, totals[-1], 5e6 - totals[-1], 5e6, 0, 1, curve, None, np.append(0, ENDS), totals
    )


def recovering_after(rounds):
    since_drift = (ENDS - 1) % 500_000 + 1
    return np.where((ENDS > 500_000) & (since_drift < rounds), 0.2, 0.8)


def verdicts(experiment, rewards):
    """By claim, for each reading. Seeds differ far more than policies do."""
    runs = {
        name: {
            seed: Run(result(rewards.get(name, 0.5) + luck), (), ())
            for seed, luck in enumerate([-0.01, 0, 0.01])
        }
        for name in experiment.policies
    }
    rows = [
        line.split(" | ")
        for line in claims.as_markdown(experiment, nb.Comparison(runs)).splitlines()
    ]
    return {row[0][2:]: [cell.split("**")[1] for cell in row[1:]] for row in rows[2:]}


@pytest.mark.parametrize("rounds, expected", [(70_000, 70_000), (600_000, math.inf)])
def test_recovery_is_timed_from_each_drift(rounds, expected):
    assert claims.recovery_times([result(recovering_after(rounds))], 500_000) == [expected] * 9


def test_a_lead_is_judged_seed_by_seed_under_each_reading():
    rewards = {"NeuralBandit2 (uncapped)": 0.499, "NeuralBandit2 (default)": 0.501}
    found = verdicts(experiments.synthetic(1), rewards)
    assert found["NeuralBandit2 beats every single model"] == [
        "Does not hold",
        "Unclear",
        "Holds",
    ]


def test_a_stated_reward_holds_only_near_its_figure():
    rewards = {"Banditron": 0.58, "LinUCB": 0.69, "NeuralBandit3 (greedy)": 0.73}
    found = verdicts(experiments.covertype(problem(9), False, 1), rewards)
    assert found["Banditron ends at 0.57"] == ["Holds"] * 3
    assert found["LinUCB ends at 0.72"] == ["Does not hold"] * 3
    assert found["NeuralBandit3 ends at 0.73"] == ["Does not hold", "Holds", "Does not hold"]


def test_claims_on_drift_follow_the_recovery_times():
    times = {"Banditron": 50_000, "LinUCB": 600_000, "NeuralBandit3 (default)": 400_000}
    rewards = {name: recovering_after(rounds) for name, rounds in times.items()}
    found = verdicts(experiments.covertype(problem(9), True, 1), rewards)
    assert found["Banditron recovers in about 50,000 rounds"] == ["Holds"] * 3
    assert found["NeuralBandit3 recovers within 350,000 rounds"][1:] == ["Holds", "Does not hold"]
    assert found["LinUCB does not survive the first drift"] == ["Holds"] * 3
    assert found["ContextualThompson does not survive the first drift"] == ["Does not hold"] * 3
