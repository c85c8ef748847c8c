import copy

import numpy as np

from support import N_ARMS, X, future, play, problem


def test_an_added_arm_can_be_played_and_the_others_forget_nothing(policy):
    before = policy.probabilities(problem(20)[0])
    order = policy.scores(problem(20)[0]).argsort(axis=1, kind="stable")
    assert policy.add_arm() == N_ARMS
    assert policy.n_arms == policy.config["n_arms"] == N_ARMS + 1
    scores = policy.scores(problem(20)[0])
    np.testing.assert_array_equal(scores[:, :N_ARMS].argsort(axis=1, kind="stable"), order)
    after = policy.probabilities(problem(20)[0], range(N_ARMS))
    np.testing.assert_allclose(after[:, :N_ARMS], before, atol=0.05)
    assert play(policy, 5, available=[N_ARMS])[-1].arm == N_ARMS


def test_a_reset_arm_forgets_and_the_others_do_not(policy):
    contexts, others = problem(20)[0], [0, 2, 3]
    play(policy, 50, available=[1])
    before = policy.scores(contexts)
    policy.reset_arm(1)
    after = policy.scores(contexts)
    assert not np.array_equal(after[:, 1], before[:, 1])
    np.testing.assert_array_equal(
        after[:, others].argsort(axis=1, kind="stable"),
        before[:, others].argsort(axis=1, kind="stable"),
    )


def test_a_decision_from_before_a_reset_teaches_nothing(policy):
    stale = policy.choose(X, [1])
    policy.reset_arm(1)
    policy = copy.deepcopy(policy)
    before = future(policy)
    policy.learn(X, stale, 1.0)
    assert future(policy) == before


def test_a_decision_outlives_the_reset_of_another_arm(policy):
    decisions = [policy.choose(X, [2, 3]) for _ in range(100)]
    policy.reset_arm(1)
    before = future(policy)
    for decision in decisions:
        policy.learn(X, decision, 0.25)
    assert future(policy) != before
