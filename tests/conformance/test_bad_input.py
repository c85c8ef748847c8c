import pickle

import numpy as np
import pytest
from scipy import sparse

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, X, future


def with_feature(value):
    return [*X[:-1], value]


def malformed_sparse_row():
    row = sparse.csr_matrix(X)
    row.indices[0] = 10**6
    return row


BAD_CONTEXTS = [
    (X[:-1], ValueError, "5 features.*built for 6"),
    (sparse.csr_matrix(np.ones(7)), ValueError, "7 features.*built for 6"),
    (malformed_sparse_row(), ValueError, "malformed"),
    (with_feature(np.nan), ValueError, "feature 5 is NaN"),
    (with_feature(-np.inf), ValueError, "feature 5 is -inf"),
    (with_feature(1e30), ValueError, "at most 1e\\+16"),
    (with_feature(10**400), ValueError, "too large"),
    (np.empty((0, N_FEATURES)), ValueError, "no rows|matrix of 0"),
    (np.ones((2, 2, N_FEATURES)), ValueError, "3 dimensions"),
    (np.ma.masked_equal(X, 0), ValueError, "masked"),
    (with_feature("1"), TypeError, "real numbers"),
    (with_feature(None), TypeError, "real numbers"),
    (with_feature(1j), TypeError, "real numbers"),
    (None, TypeError, "real numbers"),
]
BAD_AVAILABLE = [
    ([], ValueError, "empty"),
    ([0, N_ARMS], ValueError, "arm 4 is unknown"),
    ([-1], ValueError, "arm -1 is unknown"),
    ([0.5], TypeError, "arm indices"),
    ([True, False, True, True], TypeError, "arm indices"),
    (2, TypeError, "arm indices"),
]
BAD_REWARDS = [
    (-0.1, ValueError),
    (2, ValueError),
    (np.nan, ValueError),
    (np.inf, ValueError),
    ("1", TypeError),
]


def test_a_bad_context_is_refused_and_changes_nothing(policy):
    decision = policy.choose(X)
    before = future(policy)
    calls = [policy.choose, policy.scores, policy.probabilities]
    for x, error, cause in BAD_CONTEXTS:
        for call in [*calls, lambda x: policy.learn(x, decision, 1.0)]:
            with pytest.raises(error, match=cause):
                call(x)
    with pytest.raises(ValueError, match="one context"):
        policy.choose([X, X])
    with pytest.raises(ValueError, match="feature 5 of row 1 is NaN"):
        policy.scores([X, with_feature(np.nan)])
    assert future(policy) == before


def test_bad_arms_and_rewards_are_refused_and_change_nothing(policy):
    decision = policy.choose(X)
    before = future(policy)
    for available, error, cause in BAD_AVAILABLE:
        for call in (policy.choose, policy.probabilities):
            with pytest.raises(error, match=cause):
                call(X, available)
    for reward, error in BAD_REWARDS[2 if isinstance(policy, nb.AdaptiveBandit) else 0 :]:
        with pytest.raises(error, match="reward must be"):
            policy.learn(X, decision, reward)
    with pytest.raises(ValueError, match="arm 4 is unknown"):
        policy.learn(X, nb.Decision(N_ARMS, 0.5), 1.0)
    with pytest.raises(TypeError, match="Decision"):
        policy.learn(X, 1, 1.0)
    for arm in (-1, N_ARMS, 10**30):
        with pytest.raises(ValueError, match="arm must be between 0 and 3"):
            policy.reset_arm(arm)
    assert future(policy) == before


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"n_features": 0}, ValueError),
        ({"n_features": 10**12}, ValueError),
        ({"n_features": 2.5}, TypeError),
        ({"n_arms": -1}, ValueError),
        ({"n_arms": 10**9}, ValueError),
        ({"seed": -1}, ValueError),
        ({"seed": "1"}, TypeError),
    ],
)
def test_a_bad_argument_is_named(make, arguments, error):
    with pytest.raises(error, match=next(iter(arguments))):
        make(**arguments)


def test_the_largest_sizes_are_refused_with_the_memory_needed_or_cost_little(cls, make):
    largest = {"n_features": 100_000_000, "n_arms": 100_000}
    if cls in (nb.baselines.Exp3, nb.baselines.UCB, nb.baselines.UCT):
        assert len(pickle.dumps(make(**largest))) < 3e6
    else:
        with pytest.raises(ValueError, match="GB of memory|at most 1048576 features"):
            make(**largest)
