"""A column that was recorded after the decision is named, and an honest one is kept."""

import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb

ROWS = 12_000


def clicks(rates=(0.1, 0.3, 0.2), explore=1.0, seed=0):
    """The logging policy plays the arm of the visitor's segment, unless it explores."""
    random = np.random.default_rng(seed)
    segment = random.integers(3, size=ROWS)
    arm = np.where(random.random(ROWS) < explore, random.integers(3, size=ROWS), segment)
    frame = pd.DataFrame({"segment": np.array(list("xyz"))[segment], "action": arm})
    frame["probability"] = explore / 3 + (1 - explore) * (arm == segment)
    frame["reward"] = 1 * (random.random(ROWS) < np.array(rates)[arm])
    return frame, random


LEAKS = {
    "dwell": lambda f, r: f.reward * r.uniform(20, 60, ROWS),
    "noisy dwell": lambda f, r: r.exponential(5 + 60 * f.reward),
    "exit page": lambda f, r: np.where(f.reward, r.choice(["cart", "item"], ROWS), "home"),
    "click time": lambda f, r: pd.to_datetime(r.uniform(1e9, 2e9, ROWS), unit="s").where(
        f.reward > 0
    ),
    "price": lambda f, r: np.array([40, 9.5, 15])[f.action] * r.uniform(0.9, 1.1, ROWS),
    "title": lambda f, r: np.array(["bag", "hat", "shoe"])[f.action],
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_named_and_can_be_left_out(leak):
    frame, random = clicks()
    log = nb.Log.from_table(frame.assign(**{leak: LEAKS[leak](frame, random)}))
    agent = nb.Agent(range(3), seed=0)
    for call in lambda: nb.evaluate([0, 1, 0], log), lambda: nb.warm_start(agent, log):
        with pytest.raises(ValueError, match=f"column '{leak}'"):
            call()
    assert nb.evaluate([0, 1, 0], log.without(leak)) == nb.evaluate(
        [0, 1, 0], nb.Log.from_table(frame)
    )


@pytest.mark.parametrize("probability", ["probability", None])
def test_a_copy_of_the_reward_is_named_even_if_the_arms_pay_alike(probability):
    frame, random = clicks(rates=(0.2, 0.2, 0.2))
    for reward in frame.reward, random.normal(size=ROWS):
        leaky = frame.assign(reward=reward, taxed=1.2 * reward)
        log = nb.Log.from_table(
            leaky, probability=probability, ignore=[] if probability else "probability"
        )
        with pytest.raises(ValueError, match="'taxed' gives away the reward"):
            nb.warm_start(nb.Agent(range(3)), log)


def test_a_leak_that_no_test_can_show_does_not_move_the_estimate():
    frame, random = clicks(rates=(0.2, 0.2, 0.2))
    frame["reward"] = 1 * (
        random.random(ROWS) < np.where(frame.action == frame.segment.map("xyz".index), 0.4, 0.1)
    )
    frame["dwell"] = random.exponential(5 + 60 * frame.reward)
    best = np.eye(3)[frame.segment.map("xyz".index)]
    low, high = nb.evaluate(best, nb.Log.from_table(frame)).interval
    assert low < 0.4 < high < low + 0.06


@pytest.mark.parametrize("explore", [1.0, 0.3, 0.03])
def test_columns_that_predict_the_reward_or_drove_the_logging_policy_are_kept(explore):
    frame, random = clicks(explore=explore)
    frame["keenness"] = random.random(ROWS)
    frame["reward"] = 1 * (random.random(ROWS) < np.where(frame.keenness > 0.5, 0.9, 0.05))
    frame["spend"] = np.where(frame.segment == "x", 100, 0) + random.random(ROWS)
    log = nb.Log.from_table(frame)
    assert not log._screening.leaks and log.n_features == 5


def test_a_column_that_was_listed_as_a_feature_only_gets_a_warning():
    frame, random = clicks()
    log = nb.Log.from_table(frame.assign(title=LEAKS["title"](frame, random)), features=["title"])
    with pytest.warns(UserWarning, match="'title'"):
        nb.evaluate([0, 1, 0], log, method="ips")
    with pytest.raises(ValueError, match="no feature 'tilte'"):
        log.without("tilte")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["ips", "snips", "dr"])
def test_an_estimate_stays_within_the_range_of_rewards(method):
    frame = pd.DataFrame(
        {
            "action": [0, 1, 1, 1] * 5,
            "reward": [1, 0, 0, 0] * 5,
            "probability": [0.01, 0.99, 0.99, 0.99] * 5,
        }
    )
    estimate = nb.evaluate([1, 0], nb.Log.from_table(frame), method=method)
    assert 0 <= estimate.interval[0] <= estimate.value <= estimate.interval[1] <= 1


@pytest.mark.parametrize("served", [{}, {"keen": "yes"}, {"keen": "no"}], ids=str)
def test_a_warmed_agent_can_use_a_strong_column_and_can_do_without_it(served):
    frame, random = clicks()
    keen = random.random(ROWS) < 0.5
    rates = np.array([[0.2, 0.02, 0.02], [0.5, 0.9, 0.5]])  # and without it, arm 1 is best
    frame["keen"] = np.where(keen, "yes", "no")
    frame["reward"] = random.random(ROWS) < rates[1 * keen, frame.action]
    log, agent = nb.Log.from_table(frame), nb.Agent(range(3), seed=0)
    nb.warm_start(agent, log)
    assert log._screening.shares["keen"] > 0.3
    assert agent.probabilities({"segment": "x", **served})[int(served.get("keen") != "no")] > 0.5


def test_without_probabilities_a_warmed_agent_can_do_without_the_shown_arms_price():
    frame, random = clicks()
    best = frame.segment.map("xyz".index)
    frame["reward"] = random.random(ROWS) < np.where(frame.action == best, 0.15, 0.05)
    frame["price"] = np.array([40, 9.5, 15])[frame.action]
    log = nb.Log.from_table(frame.drop(columns="probability"), probability=None)
    assert log._screening.above(0.5) == {"price"}
    agent = nb.Agent(range(3), seed=0)
    nb.warm_start(agent, log)
    assert all(agent.probabilities({"segment": "xyz"[arm]})[arm] > 0.5 for arm in range(3))
