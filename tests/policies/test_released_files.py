"""What the first release stored for the paper's policies."""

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


def test_saving_over_a_folder_says_so(tmp_path):
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        nb.NeuralBandit1(2, 2).save(tmp_path)
