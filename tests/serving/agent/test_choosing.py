import copy
import datetime
import functools
import math
import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest

import neuralbandit as nb
from agents import ARMS, BEST, known_keys, serve
from support import run_python

AWKWARD = ["", " ", "it's", '"', "'); DROP TABLE decisions; --", "😀", "a\0b", "007", "%s {}", "\\"]


def test_it_learns_which_arm_suits_which_context():
    agent = nb.Agent(ARMS, seed=0)
    serve(agent, 500)
    for country, arm in BEST.items():
        assert agent.probabilities({"country": country})[arm] > 0.9


def test_the_reported_probability_is_the_frequency():
    agent = nb.Agent(ARMS, seed=0, policy=nb.baselines.Exp3)
    serve(agent, 100)
    chances = agent.probabilities({})
    choices = [agent.choose({}) for _ in range(3000)]
    assert all(choice.probability == chances[choice.arm] for choice in choices)
    for arm, count in Counter(choice.arm for choice in choices).items():
        assert count / 3000 == pytest.approx(chances[arm], abs=0.035)


def test_awkward_names_and_values_come_back_as_they_were(path):
    arms = [*AWKWARD, 7, "7", -(2**63)]
    context = {text: text for text in AWKWARD} | {
        "list": AWKWARD,
        "half a pair": "\ud83d",
        "none": None,
        "flag": True,
        "big": 2**53 + 1,
        "tiny": 5e-324,
        "when": datetime.datetime(2024, 2, 29, 12, 30),
    }
    with nb.Agent(arms, path=path) as agent:
        choices = [agent.choose(context, [arm]) for arm in arms]
    with nb.Agent(path=path) as agent:
        assert all(agent.reward(choice.id, 1) for choice in choices)
        log = agent.log()
        assert agent.arms == list(agent.stats().arms) == log.actions == arms
    assert [choice.arm for choice in choices] == arms
    assert log.available == [(arm,) for arm in arms]
    assert repr(log.contexts[0]) == repr(context)


def test_changing_a_context_after_the_choice_changes_nothing():
    agent, context = nb.Agent(ARMS), {"tags": ["a"]}
    choice = agent.choose(context)
    context["tags"].append(math.nan)
    agent.choose({})
    agent.reward(choice.id, 1)
    assert agent.log().contexts == [{"tags": ["a"]}]


def test_a_user_id_does_not_drown_the_other_features():
    agent, random = nb.Agent(ARMS, seed=0), np.random.default_rng(0)
    for user in range(3000):
        country = random.choice(list(BEST))
        # The useful feature appears only after the ids have taken all that they can.
        choice = agent.choose({"user": f"u{user}", "country": country if user > 1000 else None})
        agent.reward(choice.id, choice.arm == BEST[country])
    for country, arm in BEST.items():
        assert agent.probabilities({"user": "new", "country": country})[arm] > 0.8


def test_more_numbers_than_positions_are_accepted_at_any_size():
    agent = nb.Agent(ARMS, n_features=8)
    assert agent.reward(agent.choose({f"time {i}": 1e16 for i in range(20)}).id, 1)
    assert agent.stats().learnt == 1


def test_a_seed_gives_the_same_run_in_every_process():
    script = """
import neuralbandit as nb
agent = nb.Agent({"a", "b", "c", "d"}, seed=0, n_features=16)
for i in range(200):
    choice = agent.choose({"user": f"u{i}", "tags": {"x", "y", f"z{i % 9}"}}, {"a", "b", "c"})
    agent.reward(choice.id, choice.arm == "a")
    print(choice.arm, choice.probability)
"""
    first, second = (run_python("-c", script, PYTHONHASHSEED=seed).stdout for seed in "12")
    assert first == second
    assert first.count("\n") == 200


@pytest.mark.parametrize(
    ("call", "error", "named"),
    [
        (lambda a, _: a.choose({"age": math.inf}), ValueError, "'age'"),
        (lambda a, _: a.choose({"user": {"id": b"1"}}), TypeError, "'user.id'"),
        (lambda a, _: a.choose({"tags": [1, "a"]}), TypeError, "'tags'"),
        (lambda a, _: a.choose({"stay": np.timedelta64(3, "s")}), TypeError, "'stay'"),
        (lambda a, _: a.choose({5: 1}), TypeError, "5"),
        (lambda a, _: a.choose([1.0]), TypeError, "dict"),
        (lambda a, _: a.choose({"a": 1, "body": "x" * 10**6}), ValueError, "'body'"),
        (lambda a, _: a.choose({"new": 1}, ["shoes", "socks"]), ValueError, "'socks'"),
        (lambda a, _: a.choose({"new": 1}, []), ValueError, "empty"),
        (lambda a, _: a.choose({}, "shoes"), TypeError, "list of arms"),
        (lambda a, _: a.choose({}, [["shoes"]]), TypeError, "['shoes']"),
        (lambda a, _: a.probabilities({}, ["socks"]), ValueError, "'socks'"),
        (lambda a, id: a.reward(id, 1.5), ValueError, "1.5"),
        (lambda a, id: a.reward(id, math.nan), ValueError, "nan"),
        (lambda a, id: a.reward(id, "1"), TypeError, "'1'"),
        (lambda a, id: a.reward(id, None), TypeError, "None"),
        (lambda a, _: a.reward("nonsense", 1), ValueError, "'nonsense'"),
        (lambda a, id: a.reward(id + "\n", 1), ValueError, "never issued"),
        (lambda a, id: a.reward(id[:23] + "0" + id[24:], 1), ValueError, "never issued"),
        (lambda a, _: a.reward(nb.Agent(ARMS, seed=0).choose({}).id, 1), ValueError, "never"),
        (lambda a, _: a.reward(3, 1), TypeError, "int 3"),
        (lambda a, _: a.add_arm("shoes"), ValueError, "'shoes'"),
        (lambda a, _: a.add_arm(1.5), TypeError, "1.5"),
        (lambda a, _: a.add_arm(2**63), ValueError, "64 bits"),
        (lambda a, _: a.add_arm("\ud800"), ValueError, "Unicode"),
        (lambda a, _: a.remove_arm("socks"), ValueError, "'socks'"),
        (lambda a, _: a.prune(before="yesterday"), TypeError, "before"),
        (lambda a, _: copy.deepcopy(a), TypeError, "path"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_trace(either, call, error, named):
    with nb.Agent(ARMS, seed=0, path=either, reward_range=(0, 1)) as agent:
        twin = nb.Agent(ARMS, seed=0)
        twin.choose({})
        with pytest.raises(error, match=re.escape(named)):
            call(agent, agent.choose({}).id)
        assert agent.stats() == twin.stats()
        assert known_keys(agent) == []
        assert [c.arm for c in serve(agent, 20)] == [c.arm for c in serve(twin, 20)]


class Mine(nb.NeuralBandit1):
    pass


@pytest.mark.parametrize(
    ("arguments", "error", "named"),
    [
        ({"arms": None}, ValueError, "list of arms"),
        ({"arms": range(10**9)}, ValueError, "at most 100,000"),
        ({"holdout": 1.5}, ValueError, "holdout"),
        ({"keep": 0}, ValueError, "keep"),
        ({"storage": "sqlite:///ads.db"}, ValueError, "not both"),
        ({"arms": "ab"}, TypeError, "list"),
        ({"arms": 3}, TypeError, "list"),
        ({"arms": ["a", "a"]}, ValueError, "'a'"),
        ({"reward_window": 0}, ValueError, "reward_window"),
        ({"reward_range": (1, 1)}, ValueError, "reward_range"),
        ({"reward_range": (1, 5), "default_reward": 0}, ValueError, "default_reward"),
        ({"reward_range": (0, math.inf), "policy": nb.NeuralBandit1}, ValueError, "finite"),
        ({"default_reward": "ignore"}, ValueError, "skip"),
        ({"arms": {"a": {"price": 3}, "b": {"price": math.inf}}}, ValueError, "'b'.*'price'"),
        ({"timeout": 0}, ValueError, "timeout"),
        ({"sticky": -1}, ValueError, "sticky"),
        ({"seed": -1}, ValueError, "seed"),
        ({"n_features": 2}, ValueError, "n_features"),
        ({"sync": "yes"}, TypeError, "sync"),
        ({"clock": 5}, TypeError, "clock"),
        ({"clock": lambda: math.nan}, ValueError, "clock"),
        ({"clock": datetime.datetime.now}, TypeError, "clock"),
        ({"policy": nb.AdaptiveBandit(3, 3)}, TypeError, "must be a class"),
        ({"policy": nb.reference.NeuralBandit1}, TypeError, "built-in"),
        ({"policy": Mine}, TypeError, "built-in"),
        ({"policy": lambda *_, seed: nb.AdaptiveBandit(3, 3)}, ValueError, "512 features"),
    ],
)
def test_bad_arguments_leave_no_file(path, arguments, error, named):
    with pytest.raises(error, match=named):
        nb.Agent(**{"arms": ARMS, "path": path, **arguments})
    assert not list(path.parent.iterdir())


def test_rewards_may_be_revenue(clock):
    agent = nb.Agent(ARMS, seed=0, reward_range=(-10, 200), default_reward=-1, clock=clock)
    paid = {"shoes": Decimal("30.5"), "bags": np.float32(150)}
    for _ in range(600):
        clock.now += 100
        choice = agent.choose({})
        if choice.arm in paid:
            agent.reward(choice.id, paid[choice.arm])
    assert agent.probabilities({})["bags"] > 0.9
    assert set(agent.log().rewards) == {30.5, 150, -1}


def test_a_policy_that_refuses_a_context_records_nothing(either):
    with nb.Agent(ARMS, path=either, policy=nb.baselines.UCT) as agent:
        with pytest.raises(ValueError, match="binary"):
            agent.choose({"age": 40})
        assert agent.stats().decisions == 0
        assert known_keys(agent) == []


def test_a_policy_that_is_full_is_reported_and_serving_goes_on(caplog):
    agent = nb.Agent(ARMS, policy=functools.partial(nb.baselines.UCB, max_memory=20_000))
    for age in range(1000):
        assert agent.reward(agent.choose({"age": age}).id, 1)
    assert 0 < agent.stats().learnt < 1000
    assert caplog.text.count("refusing to learn") == 1
