"""From an agent to its log, and from a log to an agent."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb
from agents import Clock

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ARMS = ["bag", "hat", "shoe"]
FRANCE = {"country": "FR", "noise": 0.0}


def click_rate(country, arm):
    return 0.8 if arm == ("hat" if country == "FR" else "bag") else 0.1


def explorer(n_features, n_arms, seed):
    return nb.NeuralBandit1(n_features, n_arms, gamma=0.6, bias=True, seed=seed)


def served(rounds, path=None, extras=lambda step: {}):
    """An agent that saw a visitor a second, and heard only of clicks."""
    clock, random = Clock(), np.random.default_rng(0)
    agent = nb.Agent(ARMS, path=path, clock=clock, reward_window=5, policy=explorer, seed=0)
    for step in range(rounds):
        clock.now += 1
        country = ["FR", "US"][random.integers(2)]
        choice = agent.choose({"country": country, "noise": random.normal(), **extras(step)})
        if random.random() < click_rate(country, choice.arm):
            agent.reward(choice.id, 1)
    clock.now += 10
    return agent


@pytest.mark.parametrize("method", ["ips", "snips", "dr"])
def test_an_agents_log_gives_the_true_value_of_other_policies(tmp_path, method):
    with served(2000, tmp_path / "ads.db") as agent:
        log = agent.log()
    in_france = [int(context["country"] == "FR") for context in log.contexts]
    for chances, truth in [(np.eye(3)[in_france], 0.8), ([0, 0, 1], 0.1)]:
        low, high = nb.evaluate(chances, log, method=method, confidence=0.99).interval
        assert truth - 0.15 < low < truth < high < truth + 0.15


def test_an_agent_is_never_scored_on_its_own_decisions_in_silence():
    agent = served(200)
    log = agent.log()
    assert "trained on rows" in nb.evaluate(agent, log[150:]).warnings[0]
    exported = pd.DataFrame(log.contexts).assign(
        action=log.actions, reward=log.rewards, probability=log.probabilities
    )
    assert "200 live decisions" in nb.evaluate(agent, nb.Log.from_table(exported)).warnings[0]


def test_scoring_an_agent_as_it_learns_leaves_it_as_it_was(logged):
    agent = nb.Agent(ARMS, seed=0)
    before = agent.probabilities(FRANCE)
    estimate = nb.evaluate(agent, nb.Log.from_table(logged()), learn=True)
    assert estimate.value > 0.7
    assert estimate.warnings == ()
    assert agent.probabilities(FRANCE) == before


def test_an_agent_warmed_on_a_file_serves_by_name_after_a_restart(logged, tmp_path):
    logged().rename(columns={"reward": "Reward"}).to_csv(tmp_path / "log.csv", index=False)
    log = nb.Log.from_table(tmp_path / "log.csv")
    with nb.Agent(reversed(ARMS), path=tmp_path / "ads.db", seed=0) as agent:
        nb.warm_start(agent, log[:1000])
    with nb.Agent(path=tmp_path / "ads.db") as agent:
        assert agent.probabilities(FRANCE)["hat"] > 0.9
        assert agent.probabilities({"noise": 0.0, "country": "US"})["bag"] > 0.9
        assert "trained on rows" in str(nb.evaluate(agent, log))
        assert "flatters" not in str(nb.evaluate(agent, log[1000:]))


@pytest.mark.parametrize("learner", ["agent", "policy"])
def test_a_log_with_every_kind_of_feature_teaches(learner):
    def extras(step):
        when = datetime(2024, 1, 1) + timedelta(hours=step)
        return {"when": when, "tags": ["x", "y"][: step % 3], "age": step % 7 or None, "new": True}

    log = served(2000, extras=extras).log()
    pupil = nb.Agent(ARMS, seed=0)
    if learner == "policy":
        pupil = nb.AdaptiveBandit(log.n_features, log.n_arms, seed=0)
    nb.warm_start(pupil, log[:1400])
    assert nb.evaluate(pupil, log[1400:]).value > 0.6  # a random player earns a third


def test_an_agent_is_scored_on_a_log_with_an_arm_that_it_has_removed():
    agent = served(300)
    agent.remove_arm("shoe")
    log = agent.log()
    chances = [[*agent.probabilities(context).values(), 0] for context in log.contexts]
    expected = nb.evaluate(chances, log, method="ips").value
    assert nb.evaluate(agent, log, method="ips").value == pytest.approx(expected, rel=1e-4)
