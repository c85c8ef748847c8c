"""A feature's index can be given to another, as an agent's vocabulary does."""

import copy
import pickle

import numpy as np
import pytest

import neuralbandit as nb
from support import N_ARMS, X, forget_feature, future, play, problem


def forget(policy, index):
    return forget_feature(policy, False, index)


def test_a_policy_forgets_a_feature_or_says_that_it_cannot(cls, in_core, make):
    policy = make()
    play(policy, 3000 if in_core else 50)
    untouched = copy.deepcopy(policy)
    if cls is nb.baselines.UCB or not in_core:
        assert not forget(policy, 0)
        assert future(policy) == future(untouched)
        return
    assert forget(policy, 0)
    policy, without = pickle.loads(pickle.dumps(policy)), X * [0, 1, 1, 1, 1, 1]
    if cls is nb.baselines.UCT:
        assert len(set(policy.scores(X))) == 1 < len(set(untouched.scores(X)))
        assert policy.scores(without).tolist() == untouched.scores(without).tolist()
    elif cls is not nb.baselines.LinUCB:  # whose scores rise with what it does not know
        np.testing.assert_allclose(policy.scores(X), policy.scores(without), atol=0.05)


@pytest.mark.parametrize("ridge_policy", [nb.baselines.LinUCB, nb.baselines.ContextualThompson])
def test_a_regression_is_left_as_if_the_feature_had_always_been_zero(ridge_policy):
    rng = np.random.default_rng(0)
    policy, twin = (ridge_policy(6, N_ARMS, ridge=0.3) for _ in range(2))
    for kept in ([1, 1, 0, 1, 1, 1], 1):
        for x in rng.normal(size=(100, 6)):
            decision, reward = nb.Decision(rng.integers(N_ARMS), 0.25), rng.random()
            policy.learn(x, decision, reward)
            twin.learn(x * kept, decision, reward)
        if kept != 1:
            forget(policy, 2)
        contexts = problem(20)[0]
        np.testing.assert_allclose(policy.scores(contexts), twin.scores(contexts), atol=1e-10)
