"""Rewards in the user's own unit, and names as a release stored them."""

import base64
import json
import math

import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb
from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from support import FIXTURES


def taught(make, reward_range, pays):
    named = NamedPolicy.growing(make(16, 2, seed=0), reward_range)
    for arm in 0, 1:
        named.engine.add_arm(arm, None)
    for turn in range(400):
        core.named_learn(named.engine, {"n": 1}, turn % 2, 0.5, b"", pays[turn % 2])
    return named


def chances(named):
    return core.named_probabilities(named.engine, {"n": 1}, [0, 1])


@pytest.mark.parametrize("make", [nb.AdaptiveBandit, nb.baselines.LinUCB])
@pytest.mark.parametrize("changed", [(0, 50), (-100, 5000)])
def test_a_changed_range_forgets_nothing_and_is_stored(make, changed):
    named = taught(make, (0, 100), pays=(10, 40))
    before = chances(named)
    named.engine.set_reward_range(changed)
    twin = named.copy()
    assert (chances(twin), twin.reward_range) == (before, changed)
    assert before[1] > 0.8


def test_a_policy_that_needs_a_range_cannot_lose_it():
    named = taught(nb.baselines.LinUCB, (0, 100), pays=(10, 40))
    with pytest.raises(ValueError, match="needs a finite reward_range"):
        named.engine.set_reward_range((0, math.inf))
    assert named.reward_range == (0, 100)


def test_names_of_format_1_keep_their_range_their_arms_and_their_vectors():
    saved = json.loads((FIXTURES / "names_v1.json").read_text())
    named = NamedPolicy.loaded(nb.baselines.LinUCB(16, 2), base64.b64decode(saved["names"]))
    for one in named, named.copy():
        vocabulary = one.engine.vocabulary()
        assert (one.reward_range, list(one.arms)) == ((-10, 30), ["a", "b"])
        assert vocabulary.encode(saved["context"]).tolist() == saved["row"]
        assert not vocabulary.encode({"taste": [0.5]})[np.nonzero(saved["row"])].any()


def test_a_policy_that_takes_any_reward_is_warmed_and_scored_in_the_logs_own_unit():
    random = np.random.default_rng(0)
    arm = random.integers(2, size=4000)
    frame = pd.DataFrame({"n": 1, "action": arm, "reward": random.normal(100 + 50 * arm, 10)})
    log = nb.Log.from_table(frame, probability=0.5)
    policy = nb.AdaptiveBandit(log.n_features, 2, seed=0)
    nb.warm_start(policy, log)
    np.testing.assert_allclose(policy.scores(log.encode({"n": 1})), [100, 150], rtol=0.05)
    larger = nb.Log.from_table(frame.assign(reward=3 * frame.reward - 400), probability=0.5)
    assert nb.evaluate(policy, larger, learn=True).value > 25


def test_a_lifted_range_is_stored():
    named = taught(nb.AdaptiveBandit, (0, 100), pays=(10, 40))
    named.take_any_reward()
    assert named.copy().reward_range == (-math.inf, math.inf)
