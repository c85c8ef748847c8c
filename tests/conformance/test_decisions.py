import copy
import pickle

import numpy as np
import pytest
from scipy import sparse, stats

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, X, future, play, problem


def test_a_decision_has_the_probability_that_probabilities_reports(policy):
    for x, label in zip(*problem(100), strict=True):
        expected = policy.probabilities(x)
        decision = policy.choose(x)
        assert decision.probability == expected[decision.arm] > 0
        assert expected.sum() == pytest.approx(1)
        policy.learn(x, decision, decision.arm == label)


@pytest.mark.parametrize("available", [None, [3, 0, 2]])
def test_probabilities_match_observed_frequencies(make, in_core, available):
    policy = make()
    play(policy, 20)
    draws = 10_000 if in_core else 2000
    expected, counts = np.zeros((2, N_ARMS))
    for _ in range(draws):  # pending decisions may move the probabilities
        expected += policy.probabilities(X, available)
        counts[policy.choose(X, available).arm] += 1
    low, high = stats.binom.interval(1 - 1e-6, draws, expected / draws)
    assert ((low <= counts) & (counts <= high)).all()


@pytest.mark.parametrize("available", [[2], (3, 1), np.array([0, 2, 2]), range(2), {1, 2}])
def test_only_available_arms_are_played(policy, available):
    assert {decision.arm for decision in play(policy, 100, available=available)} <= set(available)
    probabilities = policy.probabilities(X, available)
    assert probabilities[list(set(available))].sum() == pytest.approx(1)
    assert not np.delete(probabilities, list(available)).any()


def test_a_policy_with_one_arm_plays_it(make):
    decisions = play(make(n_arms=1), 20)
    assert [decision.arm for decision in decisions] == [0] * 20
    assert [decision.probability for decision in decisions] == pytest.approx([1] * 20)


def test_a_matrix_gives_what_its_rows_give(policy):
    contexts = problem(150)[0]
    for matrix in (contexts, sparse.csr_matrix(contexts), np.asfortranarray(contexts)):
        np.testing.assert_allclose(
            policy.scores(matrix), [policy.scores(x) for x in contexts], atol=1e-5
        )
        np.testing.assert_allclose(
            policy.probabilities(matrix, [0, 1, 3]),
            [policy.probabilities(x, [0, 1, 3]) for x in contexts],
            atol=1e-3,
        )


def test_looking_changes_nothing(policy):
    before = future(policy)
    for x in (X, problem(20, seed=3)[0]):
        policy.scores(x)
        policy.probabilities(x, [1, 2])
    assert future(policy) == before


def test_the_same_seed_gives_the_same_run(make):
    assert play(make(), 200) == play(make(), 200)


def test_a_fresh_seed_is_recorded_in_a_config_that_rebuilds_the_policy(cls, make):
    policy = make(seed=None)
    assert policy.config["seed"] != make(seed=None).config["seed"]
    assert play(cls(**policy.config), 100) == play(policy, 100)


@pytest.mark.parametrize("trace", [False, True])
def test_run_makes_the_decisions_of_a_python_loop(make, trace):
    looped, driven = make(), make()
    decisions = play(looped, 400)
    result = nb.run(driven, nb.Stream.from_labels(*problem(400), shuffle=False), trace=trace)
    assert future(driven) == future(looped)
    if trace:
        assert list(map(nb.Decision, result.trace.arms, result.trace.probabilities)) == decisions


def read_only(x):
    return np.frombuffer(x.tobytes())


FORMS = {
    "float32": lambda x: x.astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "big-endian": lambda x: x.astype(">f8"),
    "int": lambda x: x.astype(np.int64),
    "bool": lambda x: x.astype(bool),
    "list": lambda x: x.tolist(),
    "sliced": lambda x: np.repeat(x[::-1], 2)[::-2],
    "Fortran row": lambda x: np.asfortranarray([x, x])[1],
    "read-only": read_only,
    "sparse matrix": sparse.csr_matrix,
    "sparse array": lambda x: sparse.coo_array(x[None]),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_form_of_a_context_does_not_matter(make, form):
    plain, policy = make(), make()
    expected = play(plain, 30)
    for x, label, same in zip(*problem(30), expected, strict=True):
        decision = policy.choose(form(x))
        assert decision == same
        policy.learn(form(x), decision, float(decision.arm == label))
    np.testing.assert_array_equal(policy.scores(form(X)), plain.scores(X), strict=True)


def test_late_rewards_teach_the_same_after_a_reload(policy):
    contexts, labels = problem(40)
    decisions = [policy.choose(x) for x in contexts]
    untaught = future(policy)
    reloaded, reloaded_decisions = pickle.loads(pickle.dumps((policy, decisions)))
    for i in np.random.default_rng(0).permutation(40):
        reward = float(decisions[i].arm != labels[i])
        policy.learn(contexts[i], decisions[i], reward)
        reloaded.learn(contexts[i], reloaded_decisions[i], reward)
    assert future(reloaded) == future(policy) != untaught


def test_a_late_reward_teaches_the_arm_that_earned_it(make):
    paid = make()
    decisions = [paid.choose(X, [1, 2]) for _ in range(200)]
    for _ in range(20):
        paid.choose(1 - X, [0, 3])
    unpaid = copy.deepcopy(paid)
    for decision in reversed(decisions):
        paid.learn(X, decision, 1.0)
        unpaid.learn(X, decision, 0.0)
    arm = decisions[0].arm
    assert paid.scores(X)[arm] > unpaid.scores(X)[arm]


def test_a_bare_decision_teaches(make):
    paid, unpaid = make(), make()
    for _ in range(100):
        paid.learn(X, nb.Decision(2, 1 / N_ARMS), 1.0)
        unpaid.learn(X, nb.Decision(2, 1 / N_ARMS), 0.0)
    assert paid.scores(X)[2] > unpaid.scores(X)[2]


def test_another_policys_decision_counts_as_a_bare_one(policy):
    other = nb.NeuralBandit3(N_FEATURES, N_ARMS, seed=5)
    twin = copy.deepcopy(policy)
    for x in problem(10)[0]:
        decision = other.choose(x)
        policy.learn(x, decision, 1.0)
        twin.learn(x, nb.Decision(decision.arm, decision.probability), 1.0)
    assert future(policy) == future(twin)
