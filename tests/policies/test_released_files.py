"""Stored policies and decisions: the paper's policies in format 1, and format 2."""

import json
import pickle

import numpy as np
import pytest

import neuralbandit as nb
from support import FIXTURES, X, play

EXPECTED = json.loads((FIXTURES / "paper_policies_v1.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_policy_opens_whole(name):
    policy = nb.load(FIXTURES / f"{name.lower()}_v1.nb")
    assert type(policy) is getattr(nb, name)
    assert json.loads(json.dumps(policy.config)).items() >= EXPECTED[name]["config"].items()
    np.testing.assert_allclose(policy.scores(X), EXPECTED[name]["scores"], atol=1e-5)
    np.testing.assert_allclose(policy.probabilities(X), EXPECTED[name]["probabilities"], atol=1e-5)
    assert len(play(policy, 10)) == 10


def test_a_pickled_decision_still_credits_its_pickled_policys_models():
    policy, decision = pickle.loads((FIXTURES / "policy_and_decision_v1.pickle").read_bytes())
    before = policy.model_probabilities
    policy.learn(X, decision, 1.0)
    assert (policy.model_probabilities != before).all()


FORMAT_2 = json.loads((FIXTURES / "policies_v2" / "expected.json").read_text())


@pytest.mark.parametrize("name", FORMAT_2)
def test_a_policy_of_format_2_opens_whole(name):
    policy, expected = nb.load(FIXTURES / "policies_v2" / f"{name}.nb"), FORMAT_2[name]
    assert type(policy).__name__ == expected["kind"]
    for answer in expected["answers"]:
        got = getattr(policy, answer["method"])(**answer["arguments"])
        np.testing.assert_allclose(got, answer["result"], atol=1e-5)


def test_a_pickled_ranking_still_teaches_what_was_shown_and_where():
    policy, decisions = pickle.loads((FIXTURES / "policy_and_ranking_v2.pickle").read_bytes())
    fresh, offer = nb.baselines.LinUCB(6, 3), {"candidates": [[0, 1.5], [2, 0]], "arms": [2, 1]}
    assert decisions == fresh.rank(X, 2, **offer)
    for old, new in zip(decisions, fresh.rank(X, 2, **offer), strict=True):
        policy.learn(X, old, 1.0)
        fresh.learn(X, new, 1.0)
    np.testing.assert_allclose(policy.scores(X, **offer), fresh.scores(X, **offer))


def test_a_newer_decision_says_to_upgrade():
    with pytest.raises(ValueError, match="upgrade"):
        nb.Decision(0, 1.0).__setstate__((3, 0, 1.0, b""))


def test_saving_over_a_folder_says_so(tmp_path):
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        nb.NeuralBandit1(2, 2).save(tmp_path)
